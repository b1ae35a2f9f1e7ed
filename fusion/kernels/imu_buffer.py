"""Carrying the present state back through the recent samples, to the time of a measurement."""

from fusion.kernels.covariance import accumulate, accumulate_coast, transition
from fusion.kernels.jit import helper, inline
from fusion.kernels.layout import (
    ACCEPTED,
    HISTORY_ROWS,
    HISTORY_SAMPLES,
    HISTORY_TIME,
    LOOK_AHEAD,
    TOO_NEW,
    TOO_OLD,
    Core,
)
from fusion.kernels.rotations import Buffer, Vector, add, add_scaled, blend, compose, exp, scaled
from fusion.kernels.strapdown import Navigation, Sample, navigation_of, step, unbiased

_LONGEST_TURN = 0.5  # s


@inline
def remember(f: Core, t: float, gyro: Vector, accel: Vector, coasted: bool) -> None:
    history, row = f.history, f.samples & (HISTORY_ROWS - 1)
    history[row, 0] = t
    history[row, 1], history[row, 2], history[row, 3] = gyro
    history[row, 4], history[row, 5], history[row, 6] = accel
    history[row, 7] = coasted
    f.samples += 1
    f.previous_t, f.t = f.t, t


@inline
def recalled(f: Core, index: int) -> Sample:
    """The sample with this running number, less the biases as they are now estimated."""
    h, row = f.history, index & (HISTORY_ROWS - 1)
    return unbiased(f.x, (h[row, 1], h[row, 2], h[row, 3]), (h[row, 4], h[row, 5], h[row, 6]))


@helper
def coast(navigation: Navigation, old: Sample, new: Sample, dt: float) -> Navigation:
    """A step at constant velocity. The rates at the ends of a long gap say little of its middle."""
    q, v, p = navigation
    turning_time = min(max(dt, -_LONGEST_TURN), _LONGEST_TURN)
    return compose(q, exp(scaled(0.5 * turning_time, add(old[0], new[0])))), v, add_scaled(p, dt, v)


@helper
def reach(f: Core, t: float) -> int:
    """Whether the history covers time `t`."""
    if f.samples == 0:
        return ACCEPTED if t == f.t else TOO_NEW if t > f.t else TOO_OLD
    if t > f.t + LOOK_AHEAD:
        return TOO_NEW
    oldest = f.history[max(f.samples - HISTORY_SAMPLES, 0) & (HISTORY_ROWS - 1), 0]
    return TOO_OLD if t < max(oldest - LOOK_AHEAD, f.t - HISTORY_TIME) else ACCEPTED


@helper
def rewind(f: Core, t: float, change: Buffer) -> tuple[Navigation, Vector]:
    """The navigation state and the angular rate at time `t`.

    `change` gets Φ − I from the present errors to the errors then. Beyond either end of the history the
    nearest sample is held.
    """
    span, navigation, now, index = f.past_span, navigation_of(f.x), f.t, f.samples - 1
    old = recalled(f, index)
    while now != t:
        coasted = f.history[index & (HISTORY_ROWS - 1), 7] != 0.0
        then, new = t, old
        if t < now and index > max(f.samples - HISTORY_SAMPLES, 0):
            index -= 1
            then, new = f.history[index & (HISTORY_ROWS - 1), 0], recalled(f, index)
            if then < t:
                share = (now - t) / (now - then)
                then, new = t, (blend(old[0], new[0], share), blend(old[1], new[1], share))
        if coasted:
            moved = coast(navigation, old, new, then - now)
            accumulate_coast(span, then - now)
        else:
            moved = step(navigation, old, new, then - now, f.gravity)
            accumulate(span, navigation, moved, then - now, f.gravity)
        navigation, now, old = moved, then, new
    transition(span, t - f.t, change)
    return navigation, old[0]
