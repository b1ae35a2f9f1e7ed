"""Horizontal errors of a trajectory, and their summary over a set of recordings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from scipy.spatial.transform import Rotation

from fusion._checks import Array
from fusion.evaluation.alignment import overlapping_truth, required, start_transform
from fusion.trajectory import LONGEST_TRUTH_STEP, Trajectory

# RoNIN's code, and so the papers' tables, average the squares over both axes instead of adding them.
CONVENTIONS = {"euclidean": 1.0, "ronin": 1 / math.sqrt(2)}
RTE_TIME, STEP_TIME = 60.0, 1.0  # s
CHI2_95 = -2 * math.log(0.05)


@dataclass(frozen=True)
class Scores:
    """Errors in metres. A figure that does not apply is NaN."""

    ate: float
    rte: float
    step_error: float
    distance_ratio: float
    coverage: float  # the share of truth's rows inside the estimate's 95% ellipse
    convention: str

    def __str__(self) -> str:
        step = "" if math.isnan(self.step_error) else f", step error {self.step_error:.2f} m"
        return (
            f"ATE {self.ate:.2f} m, RTE {self.rte:.2f} m{step}, "
            f"distance ratio {self.distance_ratio:.2f} ({self.convention})"
        )


def evaluate(
    estimate: Trajectory, truth: Trajectory | None, *, convention: str = "euclidean", align: bool = True
) -> Scores:
    """Score an estimate at truth's times, after giving it truth's start position and heading.

    An estimate from a run with global aiding is never aligned.
    """
    if convention not in CONVENTIONS:
        raise ValueError(f"convention is {convention!r}; expected one of {', '.join(CONVENTIONS)}.")
    truth, estimate = overlapping_truth(estimate, truth), estimate.in_one_frame()
    turn, shift = start_transform(estimate, truth) if align else (Rotation.identity(), np.zeros(3))
    t, unit = truth.t, CONVENTIONS[convention]
    R = turn.as_matrix()[:2, :2]
    error = estimate.position_at(t)[:, :2] @ R.T + (shift - truth.position)[:, :2]
    duration = t[-1] - t[0]
    if duration > RTE_TIME:
        rte = _drift(t, error, RTE_TIME)
    else:
        rte = _rms(error[-1:] - error[0]) * RTE_TIME / duration
    dense = not truth.waypoints and np.median(np.diff(t)) <= LONGEST_TRUTH_STEP + 1e-9
    seconds = np.arange(t[0], t[-1] + 1e-9, 1.0)
    true_length = _path_length(truth.position_at(seconds))
    return Scores(
        ate=unit * _rms(error),
        rte=unit * rte,
        step_error=unit * _drift(t, error, STEP_TIME) if dense and duration > STEP_TIME else math.nan,
        distance_ratio=_path_length(estimate.position_at(seconds)) / true_length if true_length else math.nan,
        coverage=_coverage(estimate, t, error @ R),
        convention=convention,
    )


def stands_still(truth: Trajectory | None) -> Trajectory:
    """The estimate that never leaves the true start: the score to beat in a small room."""
    truth = required(truth)
    position = truth.position[[0, 0]]
    return Trajectory(truth.t[[0, -1]], position, origin_ns=truth.origin_ns, anchored=True)


def summarize(scores: Sequence[Scores]) -> Scores:
    """A set's figures: the mean over its recordings, or the median for the distance ratio."""

    def over_set(name: str) -> float:
        values = [value for one in scores if not math.isnan(value := getattr(one, name))]
        return float((np.median if name == "distance_ratio" else np.mean)(values)) if values else math.nan

    figures = {one.name: over_set(one.name) for one in fields(Scores) if one.name != "convention"}
    return Scores(**figures, convention=scores[0].convention)


def _rms(error: Array) -> float:
    return float(np.sqrt(np.vdot(error, error) / len(error)))


def _drift(t: Array, error: Array, span: float) -> float:
    rows = t + span <= t[-1]
    later = np.column_stack([np.interp(t[rows] + span, t, axis) for axis in error.T])
    return _rms(later - error[rows])


def _path_length(position: Array) -> float:
    return float(np.linalg.norm(np.diff(position[:, :2], axis=0), axis=1).sum())


def _coverage(estimate: Trajectory, t: Array, error: Array) -> float:
    """`error` is in the estimate's own axes, as its covariance is."""
    if estimate.position_cov is None:
        return math.nan
    rows = np.minimum(np.searchsorted(estimate.t, t), len(estimate) - 1)
    xx, xy, yy = (estimate.position_cov[rows, i, j] + 1e-12 * (i == j) for i, j in ((0, 0), (0, 1), (1, 1)))
    x, y = error.T
    return float(np.mean(yy * x * x - 2 * xy * x * y + xx * y * y <= CHI2_95 * (xx * yy - xy * xy)))
