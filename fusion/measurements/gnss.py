"""Satellite fixes."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fusion._checks import Array, checked
from fusion.geodesy import Origin, check_degrees, checked_origin, to_geodetic, to_local
from fusion.kernels import layout
from fusion.measurements.built_in import BuiltIn
from fusion.measurements.position import Position, Velocity
from fusion.state import State


class Gnss(BuiltIn):
    """The antenna's latitude and longitude in degrees and, if known, its height in metres.

    The noise is in metres east, north and up. The filter's `origin`, by default the first fix, places the
    local frame.
    """

    model, sizes = layout.POSITION, (2, 3)
    components = "latitude, longitude and height, or the first two alone"

    sealed = True

    def __init__(
        self, t: ArrayLike, value: ArrayLike, sigma: ArrayLike | None = None, **options: Any
    ) -> None:
        super().__init__(t, value, sigma, **options)
        check_degrees(self.name, self.value)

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

    def predict(self, state: State) -> Array:
        origin = state.origin or self.first_fix
        antenna = Position(
            0.0, np.zeros(3), 1.0, lever_arm=self.packed_rows[0, layout.LEVER_ARM : layout.EXTRA]
        )
        return to_geodetic(antenna.predict(state), origin)[: self.dimension]


class GnssVelocity(Velocity):
    """The antenna's velocity in m/s: east, north and, if known, up."""

    @classmethod
    def from_course(
        cls, t: ArrayLike, speed: ArrayLike, course_deg: ArrayLike, sigma: ArrayLike, **options: Any
    ) -> GnssVelocity:
        """From speed over ground and course, clockwise from north, as receivers report them."""
        course = np.radians(checked("course_deg", course_deg, *np.shape(t)))
        east_north = checked("speed", speed, *np.shape(t)) * np.array([np.sin(course), np.cos(course)])
        return cls(t, east_north.T, sigma, **options)
