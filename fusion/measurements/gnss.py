"""Satellite fixes."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fusion._checks import Array, checked
from fusion.geodesy import Origin, check_degrees, checked_origin, to_geodetic, to_local
from fusion.kernels import layout
from fusion.measurements.added_state import AddedState
from fusion.measurements.base import delay_state
from fusion.measurements.built_in import BuiltIn
from fusion.measurements.position import Position, Velocity
from fusion.state import State

CORRELATION_TIME = 60.0  # s; the geometry and the reflections that make a fix's error last for 20 to 200
_USUAL_DELAY = delay_state(0.0, 0.3)  # receivers and their links take 0.1 to 0.7 s


class Gnss(BuiltIn):
    """The antenna's latitude and longitude in degrees and, if known, its height in metres.

    The noise is the whole error, in metres east, north and up. The filter learns how much of it is white, and
    how much lasts for `correlation_time` seconds; with 0, it is all white. It also learns the `delay`, unless
    that is given. The filter's `origin`, by default the first fix, places the local frame.
    """

    model, sizes = layout.POSITION, (2, 3)
    components = "latitude, longitude and height, or the first two alone"
    options, stamp_delay, sealed = ("correlation_time",), _USUAL_DELAY, True

    def __init__(
        self,
        t: ArrayLike,
        value: ArrayLike,
        sigma: ArrayLike | None = None,
        *,
        correlation_time: float = CORRELATION_TIME,
        **options: Any,
    ) -> None:
        super().__init__(t, value, sigma, **options)
        check_degrees(self.name, self.value)
        if not 0 <= correlation_time < np.inf:
            raise ValueError(
                f"correlation_time is {correlation_time}; expected seconds, or 0 for white errors."
            )
        self.correlation_time = correlation_time

    @property
    def first_fix(self) -> Origin:
        return checked_origin([*self.value[0], 0.0][:3])

    def locked(self) -> Gnss:
        """Without the fixes at exactly 0°, 0°, which receivers give until they have a lock."""
        return self[np.flatnonzero(self.value[:, :2].any(axis=1))]

    def local(self, origin: Origin) -> Position:
        """These fixes in metres east, north and up of `origin`."""
        fixes = Position.__new__(Position)
        fixes.name, fixes.dimension, fixes.packed_rows = self.name, self.dimension, self.packed_rows.copy()
        fixes.packed_rows[:, layout.KIND], fixes.value = Position.kernel_model, to_local(self.value, origin)
        return fixes

    def in_frame(self, origin: Origin) -> GnssInFrame:
        """These fixes as the filter takes them."""
        fixes = GnssInFrame.__new__(GnssInFrame)
        vars(fixes).update(vars(self), packed_rows=self.packed_rows.copy(), stamp_delay=self.stamp_delay)
        rows = fixes.packed_rows
        rows[:, layout.KIND], rows[:, layout.ORIGIN_LATITUDE], rows[:, layout.ORIGIN_HEIGHT] = (
            layout.POSITION,
            origin[0],
            origin[2],
        )
        fixes.value[:, :2] = to_local(self.value[:, :2], origin)
        fixes.value[:, 2:] -= origin[2]
        return fixes

    def predict(self, state: State) -> Array:
        origin = state.origin or self.first_fix
        antenna = Position(
            0.0, np.zeros(3), 1.0, lever_arm=self.packed_rows[0, layout.LEVER_ARM : layout.EXTRA]
        )
        return to_geodetic(antenna.predict(state), origin)[: self.dimension]


class GnssInFrame(Position):
    """Fixes as x and y of the point below the antenna at the origin's height, and the height above that."""

    options, is_receiver = Gnss.options, True

    def __init__(self, *arrays: ArrayLike, correlation_time: float, **options: Any) -> None:
        super().__init__(*arrays, **options)
        self.correlation_time = correlation_time

    @property
    def states(self) -> dict[str, AddedState]:  # type: ignore[override]
        """The kernels give the error each fix's variance."""
        return {f"{self.name}.error": _lasting_error(self.correlation_time)} if self.correlation_time else {}


@cache
def _lasting_error(time: float) -> AddedState:
    return AddedState(np.zeros(3), 0.0, time=time, nature="vector")


class GnssVelocity(Velocity):
    """The antenna's velocity in m/s: east, north and, if known, up. Its `delay` is learnt, unless given."""

    is_receiver, stamp_delay = True, _USUAL_DELAY

    @classmethod
    def from_course(
        cls, t: ArrayLike, speed: ArrayLike, course_deg: ArrayLike, sigma: ArrayLike, **options: Any
    ) -> GnssVelocity:
        """From speed over ground and course, clockwise from north, as receivers report them."""
        course = np.radians(checked("course_deg", course_deg, *np.shape(t)))
        east_north = checked("speed", speed, *np.shape(t)) * np.array([np.sin(course), np.cos(course)])
        return cls(t, east_north.T, sigma, **options)
