"""Putting an estimate into truth's clock and frame, using nothing but truth's start."""

import numpy as np
from scipy.spatial.transform import Rotation

from fusion._checks import Array, require_type
from fusion.trajectory import Trajectory

HEADING_TIME = 2.0  # s
_END_SLACK = 0.05  # s that truth may reach past either end of the estimate


def required(truth: Trajectory | None) -> Trajectory:
    if truth is None:
        raise ValueError("there is no truth to score against.")
    require_type("truth", truth, Trajectory, "Pass recording.truth.")
    return truth


def overlapping_truth(estimate: Trajectory, truth: Trajectory | None) -> Trajectory:
    """The rows of truth that the estimate covers, on the estimate's clock."""
    truth = required(truth)
    t = truth.t + (truth.origin_ns - estimate.origin_ns) / 1e9
    covered = slice(
        np.searchsorted(t, estimate.t[0] - _END_SLACK),
        np.searchsorted(t, estimate.t[-1] + _END_SLACK, side="right"),
    )
    if covered.stop - covered.start < 2 or np.ptp(t[covered]) == 0:
        raise ValueError(
            f"truth runs from {t[0]} to {t[-1]} s and the estimate from {estimate.t[0]} to "
            f"{estimate.t[-1]} s; expected them to overlap by two rows or more. Put both on one clock."
        )
    rows = truth[covered]
    rows.t, rows.origin_ns = t[covered], estimate.origin_ns
    return rows


def heading_between(truth: Rotation, estimate: Rotation) -> float:
    """The turn about the vertical that takes the estimated attitudes to the true ones."""
    x, y, _ = (truth * estimate.inv()).apply([1.0, 0.0, 0.0]).mean(axis=0)
    return float(np.arctan2(y, x))


def start_transform(
    estimate: Trajectory, truth: Trajectory, fit_seconds: float = 0.0
) -> tuple[Rotation, Array]:
    """The turn and then the shift that give the estimate truth's start heading and position."""
    if estimate.anchored:
        return Rotation.identity(), np.zeros(3)
    if estimate.oriented:
        return Rotation.identity(), truth.position[0] - estimate.position_at(truth.t[:1])[0]
    if fit_seconds:
        early = truth.t[: max(np.searchsorted(truth.t, truth.t[0] + fit_seconds, side="right"), 2)]
        true, estimated = (one.position_at(early) @ np.array([1, 1j, 0]) for one in (truth, estimate))
        heading = np.angle(np.vdot(estimated - estimated.mean(), true - true.mean()))
        turn = Rotation.from_rotvec([0, 0, heading])
        return turn, (truth.position_at(early) - turn.apply(estimate.position_at(early))).mean(axis=0)
    if truth.attitude_wxyz is None or estimate.attitude_wxyz is None:
        raise ValueError(
            f"{'truth' if truth.attitude_wxyz is None else 'the estimate'} has no attitude, so the start "
            "heading is unknown. If both share a frame already, pass align=False."
        )
    early = truth.t[truth.t <= truth.t[0] + HEADING_TIME]
    heading = heading_between(truth.attitude_at(early), estimate.attitude_at(early))
    turn = Rotation.from_rotvec([0, 0, heading])
    return turn, truth.position[0] - turn.apply(estimate.position_at(truth.t[:1])[0])


def align(estimate: Trajectory, truth: Trajectory | None, *, fit_seconds: float = 0.0) -> Trajectory:
    """The estimate as the scorer sees it: moved to the true start, and turned to the true start heading.

    `fit_seconds` instead fits the track to that much of truth's, as the papers do for PDR and IONet.
    """
    estimate = estimate.in_one_frame()
    turn, shift = start_transform(estimate, overlapping_truth(estimate, truth), fit_seconds)
    R = turn.as_matrix()
    return Trajectory(
        estimate.t,
        estimate.position @ R.T + shift,
        None if estimate.velocity is None else estimate.velocity @ R.T,
        None if estimate.attitude is None else turn * estimate.attitude,
        None if estimate.position_cov is None else R @ estimate.position_cov @ R.T,
        origin_ns=estimate.origin_ns,
        anchored=True,
    )
