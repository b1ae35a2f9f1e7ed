"""Velocity in the body's own axes: wheels, a Doppler log, optical flow."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from fusion.kernels import layout
from fusion.measurements.added_state import AddedState
from fusion.measurements.built_in import BuiltIn

CHASSIS = {
    "misalignment": AddedState(np.zeros(2), 0.1, awaits_fixes=True),  # rad; of travel, to the left and up
    "axle": AddedState(0.0, 1.0, awaits_fixes=True),  # m behind
    "slip": AddedState(0.0, 0.005, awaits_fixes=True),  # rad for each m/s² of a turn
}


class BodyVelocity(BuiltIn):
    """Forward, left and, if known, up, in m/s. `scale` is the spread of a relative error to learn."""

    sizes: ClassVar[tuple[int, ...]] = (2, 3)
    model, components = layout.BODY_VELOCITY, "forward, left and up, or the first two alone"
    observes, options = layout.SEES_SPEED | layout.SEES_FORWARD_SPEED, ("scale",)
    scale: float

    def __init__(
        self,
        t: ArrayLike,
        value: ArrayLike,
        sigma: ArrayLike | None = None,
        *,
        scale: float = 0.0,
        **options: Any,
    ) -> None:
        super().__init__(t, value, sigma, **options)
        if not 0 <= scale < 1:
            raise ValueError(f"scale is {scale}; expected the spread of a relative error, such as 0.02.")
        self._set_options(scale=scale)

    def _added_states(self) -> dict[str, AddedState]:
        return {f"{self.name}.scale": AddedState(0.0, self.scale, needs_fixes=True)} if self.scale else {}


class WheelSpeed(BodyVelocity):
    """Forward speed in m/s, negative in reverse. Fuse `NoSideSlip` too, which holds the other two axes."""

    sizes, components = (1,), "one speed"

    def __init__(
        self,
        t: ArrayLike,
        value: ArrayLike,
        sigma: ArrayLike | None = None,
        *,
        scale: float = 0.02,
        **options: Any,
    ) -> None:
        super().__init__(t, value, sigma, scale=scale, **options)


class NoSideSlip(BuiltIn):
    """At times `t`, the body moves neither sideways nor off the ground.

    That holds between the wheels that do not steer: the body's origin, or else `lever_arm`. Where there are
    fixes, the filter learns by how much that place and the mounting are off, and how far the tyres slip.
    """

    model, sizes, components = layout.SIDE_SLIP, (2,), "left and up"
    observes = layout.SEES_SPEED

    def __init__(self, t: ArrayLike, sigma: ArrayLike = 0.1, **options: Any) -> None:
        super().__init__(t, np.zeros((*np.shape(t), 2)), sigma, **options)
        self._set_options()

    def _added_states(self) -> dict[str, AddedState]:
        return {f"{self.name}.{part}": state for part, state in CHASSIS.items()}
