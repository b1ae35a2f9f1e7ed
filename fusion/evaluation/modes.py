"""The three ways to get a trajectory, side by side."""

from collections.abc import Iterable
from typing import Any

from fusion.dead_reckoning import dead_reckon, strapdown, sum_velocities
from fusion.estimator.ekf import EKF
from fusion.evaluation.metrics import Scores, evaluate, stands_still
from fusion.measurements.base import Measurement
from fusion.measurements.mean_velocity import VelocityPrior
from fusion.noise import ImuNoise
from fusion.priors.running import Replay, run_prior
from fusion.recording import Recording
from fusion.trajectory import Trajectory

STANDS_STILL, STRAPDOWN, NETWORK, FUSED = "stands still", "strapdown", "network only", "fused"


def three_modes(
    recording: Recording,
    prior: VelocityPrior | None,
    measurements: Iterable[Measurement] = (),
    *,
    noise: ImuNoise | str | None = None,
    device_attitude: bool = False,
    smooth: bool = False,
    **settings: Any,
) -> dict[str, Trajectory]:
    """Strapdown, network only and fused, with the network run once.

    Only the filter gets `measurements`, `smooth`, and `settings`, which are more of `EKF`'s keywords.
    """
    network = {}
    if prior is not None:
        intervals = run_prior(prior, recording)
        if device_attitude:
            network[NETWORK] = dead_reckon(recording, prior, device_attitude=True)
        else:
            network[NETWORK] = sum_velocities(recording, intervals, prior)
        prior = Replay(intervals, prior)
    fused = EKF(prior, noise=noise, live=False, **settings).run(recording, measurements, smooth=smooth)
    return {STRAPDOWN: strapdown(recording), **network, FUSED: fused}


def score_modes(modes: dict[str, Trajectory], truth: Trajectory | None, convention: str) -> dict[str, Scores]:
    """Each mode's scores, after those of standing still."""
    estimates = {STANDS_STILL: stands_still(truth)} | modes
    return {mode: evaluate(estimate, truth, convention=convention) for mode, estimate in estimates.items()}
