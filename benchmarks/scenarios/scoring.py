"""One run's error and coverage."""

import numpy as np
from scipy.stats import chi2

import fusion
from benchmarks.scenarios.situations import WARM_UP
from fusion.geodesy import to_geodetic, to_local
from sim.aiding import origin_of

STEP = 0.7  # s between readings of the state; not 1, so that they fall at every phase between fixes
LEVELLED = 1.5  # s; a run without fixes is aligned from here on, when its attitude means something
ALIGNED = 5.0  # s; and it is scored from here on


def samples_of(case):
    """The IMU's rows at which the state is read."""
    t, truth = case.recording.t, case.recording.truth
    times = np.arange(t[0] + LEVELLED, truth.t[-1], STEP)
    if truth.waypoints:
        times = np.concatenate([times[:3], truth.t[truth.t > times[2]]])
    return np.unique(np.searchsorted(t, times).clip(max=len(t) - 1))


def misses(case, track):
    """The times that are scored, and the errors and their covariances there."""
    t, truth = track.t, case.recording.truth
    true = truth.position_at(t)
    if not case.anchored:
        unaligned = fusion.Trajectory(t, track.position, None, track.attitude, track.position_cov)
        track = fusion.align(unaligned, fusion.Trajectory(t, true, attitude=truth.attitude_at(t)))
    elif track.origin is not None:
        true = to_local(to_geodetic(true, origin_of(case.recording)), track.origin)
    tracked = np.searchsorted(truth.t, t - 0.1) < np.searchsorted(truth.t, t + 0.1)  # truth has a row nearby
    settled = case.recording.t[0] + (WARM_UP if case.anchored else ALIGNED)
    rows = tracked & (t >= max(settled, case.scored[0])) & (t <= case.scored[1])
    axes = case.axes
    return t[rows], (true - track.position)[np.ix_(rows, axes)], track.position_cov[np.ix_(rows, axes, axes)]


def score(case, track):
    """The root mean square error in metres, and the share of truth inside the 95% ellipse or interval."""
    _, miss, cov = misses(case, track)
    nees = np.sum(miss * np.linalg.solve(cov, miss[..., None])[..., 0], axis=1)
    if not (len(nees) and np.isfinite(nees).all()):
        raise FloatingPointError("the estimate is not finite, or no row is scored.")
    return np.sqrt(np.mean(np.sum(miss**2, axis=1))), np.mean(nees <= chi2.ppf(0.95, len(case.axes)))
