"""How a robot's prior does on logs that it was not trained on, and how well a covariance fits."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from fusion._checks import Array
from fusion.evaluation.alignment import align, overlapping_truth
from fusion.evaluation.metrics import evaluate
from fusion.evaluation.modes import three_modes
from fusion.measurements.mean_velocity import VelocityPrior
from fusion.recording import Recording
from fusion.trajectory import Trajectory
from learned.training.stamps import in_gap

_VELOCITY_TIME = 0.1  # s; over less, truth's noise would count as speed
_DEGREES = 20.0  # of freedom: a few wild errors should widen the covariance, but not decide it


def mean_velocities(truth: Trajectory, within: Array) -> tuple[Array, Array]:
    """Instants in the span of `within` and outside truth's gaps, and truth's velocity about each."""
    edges = np.arange(max(truth.t[0], within[0]), min(truth.t[-1], within[-1]), _VELOCITY_TIME)
    t = edges[1:] - _VELOCITY_TIME / 2
    known = ~in_gap(t, truth.t)
    return t[known], np.diff(truth.position_at(edges), axis=0)[known] / _VELOCITY_TIME


def velocity_rmse(aligned: Trajectory, truth: Trajectory, axes: int = 3) -> float:
    """In m/s, over the first `axes` of x, y and z."""
    assert aligned.velocity is not None
    t, true = mean_velocities(truth, aligned.t)
    error = np.column_stack([np.interp(t, aligned.t, axis) for axis in aligned.velocity.T]) - true
    return float(np.sqrt(np.square(error[:, :axes]).sum(axis=1).mean()))


def surprise(error: Array, cov: Array) -> float:
    """Student's negative log likelihood, but for a constant, as a mean over the rows."""
    squared = (error * np.linalg.solve(cov, error[..., None])[..., 0]).sum(axis=1)
    tails = (_DEGREES + error.shape[1]) * np.log1p(squared / _DEGREES)
    return float(np.mean(tails + np.linalg.slogdet(cov)[1]) / 2)


def mode_scores(prior: VelocityPrior, recordings: Sequence[Recording]) -> dict[str, dict[str, float]]:
    """Each mode's figures from the IMU alone, as means over the recordings."""
    rows = defaultdict(list)
    for recording in recordings:
        for mode, estimate in three_modes(recording, prior).items():
            rows[mode].append(_figures(estimate, overlapping_truth(estimate, recording.truth)))
    return {
        mode: {name: float(np.mean([row[name] for row in table])) for name in table[0]}
        for mode, table in rows.items()
    }


def _figures(estimate: Trajectory, truth: Trajectory) -> dict[str, float]:
    scores, aligned = evaluate(estimate, truth), align(estimate, truth)
    each_second = truth.position_at(np.append(np.arange(truth.t[0], truth.t[-1]), truth.t[-1]))[:, :2]
    travelled = np.linalg.norm(np.diff(each_second, axis=0), axis=1).sum()
    final = np.linalg.norm(aligned.position_at(truth.t[-1:])[0, :2] - each_second[-1])
    figures = {
        "velocity RMSE, m/s": velocity_rmse(aligned, truth),
        "in x and y": velocity_rmse(aligned, truth, axes=2),
        "ATE, m": scores.ate,
        "final error, %": float(100 * final / max(travelled, 1.0)),
    }
    return figures if estimate.position_cov is None else figures | {"in 95% ellipse": scores.coverage}
