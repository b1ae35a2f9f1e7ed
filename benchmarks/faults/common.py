"""Running a log as `fusion run` or the library does, and scoring it on the map."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.stats import chi2

import fusion
import learned
from benchmarks.scenarios.sources import CORPUS
from fusion.geodesy import to_geodetic, to_local
from fusion.pipeline.fusing import fuse
from fusion.pipeline.settings import Settings
from sim.aiding import origin_of

load_prior = cache(learned.load)
ELLIPSE = chi2.ppf(0.95, 2)  # the NEES on the edge of the 95% ellipse
SETTLING = 20.0  # s at the start that are not scored


def corpus(*patterns):
    return [fusion.read(path) for pattern in patterns for path in sorted(CORPUS.glob(f"{pattern}.h5"))]


def as_command(recording, measurements, **settings):
    """The track of `fusion run`, which is told nothing but the IMU and these measurements."""
    bare = fusion.Recording(recording.t, recording.gyro, recording.accel)
    return fuse(replace(bare, measurements=measurements), Settings(**settings), load_prior).trajectory


def as_library(recording, measurements, smooth=False):
    on_foot = recording.info.get("platform") == "pedestrian"
    return fusion.EKF(load_prior("pedestrian") if on_foot else None).run(
        recording, measurements, smooth=smooth
    )


def misses(track, recording, t):
    """The horizontal distance from truth at times `t`, and its NEES."""
    track, true = track.in_one_frame(), recording.truth.position_at(t)
    if track.origin:
        true = to_geodetic(true, origin_of(recording))
        found = to_geodetic(track.position_at(t), track.origin)
        miss = to_local(true[:, :2], track.origin) - to_local(found[:, :2], track.origin)
    else:
        miss = (true - track.position_at(t))[:, :2]
    cov = track.position_cov[np.searchsorted(track.t, t).clip(max=len(track) - 1), :2, :2]
    nees = np.sum(miss * np.linalg.solve(cov, miss[..., None])[..., 0], axis=1)
    return np.linalg.norm(miss, axis=1), nees


def scored(track, recording, start=-np.inf, end=np.inf):
    """The RMS error and the coverage, at about ten of truth's own rows a second."""
    t = recording.truth.t
    t = t[(t >= max(track.t[0] + SETTLING, start)) & (t <= min(track.t[-1], end))]
    distances, nees = misses(track, recording, t[np.unique(t // 0.097, return_index=True)[1]])
    return rms(distances), np.mean(nees <= ELLIPSE)


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))


def receiver_of(recording):
    return [one for one in recording.measurements if isinstance(one, fusion.Gnss | fusion.GnssVelocity)]
