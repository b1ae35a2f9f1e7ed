"""Starting and ending the Gaussian-sum filter over the heading. `kernels.gaussian_sum` runs it."""

import math
from collections.abc import Sequence

import numpy as np

from fusion.estimator.filter import Filter
from fusion.kernels import layout, tuning
from fusion.kernels.gaussian_sum import SPACING
from fusion.trajectory import FrameMove


def split(filter: Filter) -> None:
    _replace_hypotheses(filter, [k * SPACING for k in range(tuning.HYPOTHESES)], SPACING / 2)


def collapse(filter: Filter) -> None:
    """Go back to waiting for motion."""
    _replace_hypotheses(filter, [0.0], tuning.UNKNOWN_HEADING)


def turn(filter: Filter, angle: float) -> None:
    """Take up a heading that one sample tells, near enough for that sample's update to do the rest."""
    _replace_hypotheses(filter, [angle], SPACING / 2)
    filter.state.alignment["was_aligned"] = True


def _replace_hypotheses(filter: Filter, angles: Sequence[float], sigma: float) -> None:
    """By the leader, turned by each of `angles`."""
    state, leader = filter.state, filter.leader
    start = None if state.alignment["was_aligned"] else filter.frame.start
    state.propagate()
    # A heading that was once known is still the likeliest, however uncertain.
    variance = math.inf if start else state.covariance(leader)[layout.D_YAW, layout.D_YAW]
    state.split(len(angles))
    filter.forget_frame()
    state.alignment["heading"] = layout.SEARCHING if len(angles) > 1 else layout.ALIGNED
    filter.lineages = filter.lineages[leader : leader + 1] * tuning.HYPOTHESES
    for index, angle in enumerate(angles):
        state.turn(index, angle, sigma, math.remainder(angle, math.tau) ** 2 / variance)
        if start and filter.lineages:  # the track from before the first fix turns too, about where that was
            shift, old = complex(*start[1:]) * (1 - np.exp(1j * angle)), filter.lineages[index]
            move = FrameMove(start[0], angle, np.array([shift.real, shift.imag, 0.0]))
            filter.lineages[index] = old._replace(start_turn=old.start_turn + angle, moves=(*old.moves, move))


def spread(filter: Filter) -> float:
    """The variance that the other hypotheses add to the leader's heading."""
    attitudes, costs = (
        np.array([filter.state.vector(i)[:4] for i in filter.state.hypotheses]),
        filter.state.costs(),
    )
    angles = 2 * np.arccos(np.abs(attitudes @ attitudes[0]).clip(max=1.0))
    return float(np.average(angles**2, weights=np.exp(-0.5 * (costs - costs.min()))))
