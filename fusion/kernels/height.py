"""The ground: a weak constraint on the height, for when the sensors hold the horizontal motion alone."""

from fusion.kernels import layout, tuning
from fusion.kernels.buffers import Buffer, vector_at
from fusion.kernels.earth import vertical
from fusion.kernels.gaussian_sum import hypothesis
from fusion.kernels.jit import helper, inline
from fusion.kernels.layout import D_POSITION, D_VELOCITY, SIZE, VALUE, Filter
from fusion.kernels.vectors import dot


@helper
def note_what_is_held(f: Filter, row: Buffer, may_hold_height: bool) -> None:
    """After a sensor's update: whether it holds the motion at all, and whether it holds its vertical part."""
    H, m = hypothesis(f, 0).H, int(row[SIZE])
    for i in range(m):
        v, p = vector_at(H[i], D_VELOCITY), vector_at(H[i], D_POSITION)
        whole, upward = dot(v, v) + dot(p, p), v[2] ** 2 + p[2] ** 2
        if whole > 0.0:
            f.clock.aided_t = f.clock.t
            has_say = may_hold_height and row[VALUE + m + i * (m + 1)] < layout.NO_SAY**2
            if has_say and tuning.SIGNIFICANCE**2 * upward > whole:
                f.clock.height_t = f.clock.t


@inline
def needs_ground(f: Filter) -> bool:
    """At a tick. The ground lies at the height where the vertical speed was lost, and holds once a second."""
    own, e = f.alignment, hypothesis(f, 0)
    if not f.clock.aided_t > f.clock.height_t + tuning.RECENT_TIME:
        own.on_ground = False
    elif not own.on_ground and e.P[D_VELOCITY + 2, D_VELOCITY + 2] > tuning.LOST_SPEED**2:
        own.on_ground, own.floor = True, vertical(f.earth[:], vector_at(e.x, D_POSITION + 1))[1]
    return bool(own.on_ground and f.clock.ticks % layout.WINDOW_TICKS == 0)
