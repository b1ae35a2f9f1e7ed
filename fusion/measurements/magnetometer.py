"""The magnetic field."""

from __future__ import annotations

import math
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from fusion._checks import Array, checked
from fusion.kernels import layout
from fusion.measurements.added_state import AddedState
from fusion.measurements.built_in import BuiltIn

_NOISE = 2.0  # µT; it also stands for soft iron and for a stamp that is a little off
_RATE = 10.0  # Hz; more samples bring the same errors again
_STRENGTHS = (5.0, 5000.0)  # µT, hard iron included
_FIRST_DISTORTION = 5.0  # µT
_FIELD_WALK = 0.02  # µT/√s


class _Logged(Protocol):
    """What is needed of a `Recording`, which holds measurements and so cannot be imported here."""

    @property
    def t(self) -> Array: ...

    @property
    def mag(self) -> Array | None: ...


class Magnetometer(BuiltIn):
    """The field in µT, in the IMU's axes. The filter learns the local field and the hard iron as it goes.

    declination: radians east of true north at which the field points; 0 for magnetic north. With it, the
        world's y axis points north. Without it, the field only keeps the heading from drifting.
    hard_iron: the spread of the offset that is fixed to the sensor, in µT.
    distortion: the spread of what buildings add, in µT, which changes over `distortion_time` seconds.
        By default it is learnt from how the field's strength and dip vary.
    """

    model, sizes, components = layout.MAGNETIC_FIELD, (3,), "x, y, z"
    options = ("declination", "hard_iron", "distortion", "distortion_time")
    declination: float | None
    hard_iron: float
    distortion: float | None
    distortion_time: float

    def __init__(
        self,
        t: ArrayLike,
        value: ArrayLike,
        sigma: ArrayLike | None = None,
        *,
        declination: float | None = None,
        hard_iron: float = 30.0,
        distortion: float | None = None,
        distortion_time: float = 2.0,
        **options: Any,
    ) -> None:
        super().__init__(
            t, value, _NOISE if sigma is None and options.get("cov") is None else sigma, **options
        )
        if (
            len(self)
            and not _STRENGTHS[0] < (size := np.median(np.hypot.reduce(self.value, 1))) < _STRENGTHS[1]
        ):
            raise ValueError(
                f"the field measures {size:.3g}; expected about 50. Give it in µT, not T, nT or gauss."
            )
        if declination is not None:
            if abs(declination := float(checked("declination", declination))) > math.pi:
                raise ValueError(f"declination is {declination}; expected radians.")
            self.packed_rows[:, layout.DECLINATION] = declination
        self.packed_rows[:, layout.LEARNS_DISTORTION] = distortion is None
        self._set_options(
            declination=declination,
            hard_iron=hard_iron,
            distortion=distortion,
            distortion_time=distortion_time,
        )

    @classmethod
    def of(cls, recording: _Logged, **options: Any) -> Magnetometer:
        """A recording's `mag`, ten times a second. Zeros, which stand for no reading, are left out."""
        if recording.mag is None:
            raise ValueError("this recording has no magnetometer.")
        read = np.flatnonzero(recording.mag.any(axis=1))
        rows = read[np.unique(np.floor(recording.t[read] * _RATE), return_index=True)[1]]
        return cls(recording.t[rows], recording.mag[rows], **options)

    def _added_states(self) -> dict[str, AddedState]:
        compass = self.declination is not None
        self.observes = layout.SEES_TILT | (layout.SEES_HEADING | layout.SEES_HEADING_AT_REST) * compass
        nature = "plain" if compass else "vector"
        if compass:
            field = {"field_east": AddedState(0.0, 0.0), "field_north_up": AddedState((20.0, -40.0))}
        else:
            field = {"field": AddedState(np.zeros(3), walk=_FIELD_WALK, takes_jumps=True, nature=nature)}
        spread = _FIRST_DISTORTION if self.distortion is None else self.distortion
        states = field | {
            "distortion": AddedState(np.zeros(3), spread, 0.0, self.distortion_time, compass, nature),
            "hard_iron": AddedState(np.zeros(3), self.hard_iron),
        }
        return {f"{self.name}.{part}": state for part, state in states.items()}
