"""The search for the heading: a Gaussian-sum filter whose hypotheses start out facing different ways."""

import math

from fusion.kernels import layout, tuning
from fusion.kernels.covariance import dead_reckons
from fusion.kernels.jit import helper, inline
from fusion.kernels.layout import D_VELOCITY, D_YAW, Estimate, Filter, Sensor

CARRY_ON, SPLIT, COLLAPSE, TURN = range(4)
SPACING = math.tau / tuning.HYPOTHESES


@inline
def hypothesis(f: Filter, rank: int) -> Estimate:
    """The one of rank 0 leads, and gives the output."""
    return f.estimates[f.order[rank]]


@inline
def heading_found(f: Filter) -> bool:
    return bool(
        f.alignment.heading == layout.ALIGNED and hypothesis(f, 0).P[D_YAW, D_YAW] < tuning.FOUND_HEADING**2
    )


@inline
def is_still(f: Filter) -> bool:
    return bool(f.stationarity.motion < 1.0)


@inline
def _is_nonlinear(f: Filter) -> bool:
    """Whether the heading may be too far off for a linear update."""
    return bool(hypothesis(f, 0).P[D_YAW, D_YAW] > SPACING**2)


@helper
def _is_observable(f: Filter) -> bool:
    """Whether enough of the velocity rests on the heading for fixes to judge it."""
    if f.clock.t == f.alignment.pinned_t:  # nothing has happened since the origin was set
        return False
    P, explained, total = hypothesis(f, 0).P, 0.0, 0.0
    for i in range(D_VELOCITY, D_VELOCITY + 2):
        explained += P[i, D_YAW] ** 2 / P[D_YAW, D_YAW]
        total += P[i, i]
    # Without dead reckoning the velocity is always uncertain, and a small share of it must do.
    share = 1.0 if dead_reckons(f) else tuning.OBSERVABLE_SHARE
    least = share * (tuning.SLOWEST_SPEED**2 + total - explained)
    return bool(not is_still(f) and explained / P[D_YAW, D_YAW] > least)


@helper
def search_step(f: Filter, sensor: Sensor) -> int:
    """What the search must do before a sample of this sensor is fused."""
    if not (sensor.observes & layout.SEES_HEADING and (f.count > 1 or _is_nonlinear(f))):
        return CARRY_ON
    if sensor.observes & layout.SEES_HEADING_AT_REST:
        return TURN
    if _is_observable(f):
        return SPLIT if _is_nonlinear(f) else CARRY_ON
    # Hypotheses that have learnt nothing, and will not while all stays still, only drift apart by chance.
    idle = is_still(f) and f.count == tuning.HYPOTHESES
    for k in range(f.count):
        idle &= abs(hypothesis(f, k).cost - hypothesis(f, 0).cost) < tuning.CLEAR_LEAD
    return COLLAPSE if f.count > 1 and (idle or _is_nonlinear(f)) else CARRY_ON


@inline
def note_observability(f: Filter) -> None:
    """Before an update by a sensor that sees the heading."""
    if f.count == 1:
        f.alignment.heading = layout.UNOBSERVED if _is_nonlinear(f) else layout.ALIGNED


@helper
def reweigh(f: Filter) -> None:
    """Let the likeliest lead. Prune those that are far less likely, and merge those that agree with it."""
    best = 0
    for k in range(f.count):
        if hypothesis(f, k).cost < hypothesis(f, best).cost:
            best = k
    if hypothesis(f, best).cost < hypothesis(f, 0).cost - tuning.CLEAR_LEAD:
        f.order[0], f.order[best] = f.order[best], f.order[0]
    leader, kept = hypothesis(f, 0), 1
    for k in range(1, f.count):
        e, agreement = hypothesis(f, k), 0.0
        for i in range(4):
            agreement += e.x[i] * leader.x[i]
        if abs(agreement) < math.cos(0.5 * tuning.FOUND_HEADING) and e.cost < leader.cost + tuning.PRUNE_COST:
            f.order[kept] = f.order[k]
            kept += 1
    f.count = kept
    if kept == 1:
        f.alignment.heading, f.alignment.was_aligned = layout.ALIGNED, True
