"""Poses from motion capture, a map, or another odometry."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from fusion._checks import Array, checked, checked_starts, checked_times, to_wxyz
from fusion.kernels import layout
from fusion.measurements.added_state import AddedState
from fusion.measurements.built_in import BuiltIn

_COMPONENTS = "x, y, z and a rotation vector"
_CLONE = {
    "position": AddedState(np.zeros(3), 0.0, nature="position"),
    "attitude": AddedState(np.zeros(3), 0.0, nature="attitude"),
}


def _joined(t: ArrayLike, position: ArrayLike, attitude: Rotation) -> Array:
    to_wxyz("attitude", attitude, *np.shape(t))
    return np.concatenate([checked("position", position, *np.shape(t), 3), attitude.as_rotvec()], axis=-1)


class Pose(BuiltIn):
    """The body's position and attitude in the world's frame.

    The noise has six components: metres along the world's axes, then radians about them.
    """

    model, sizes, components = layout.POSE, (6,), _COMPONENTS
    observes = layout.SEES_PLACE | layout.SEES_HEADING | layout.SEES_HEADING_AT_REST | layout.SEES_TILT

    def __init__(
        self,
        t: ArrayLike,
        position: ArrayLike,
        attitude: Rotation,
        sigma: ArrayLike | None = None,
        **options: Any,
    ) -> None:
        super().__init__(t, _joined(t, position, attitude), sigma, **options)


class RelativePose(BuiltIn):
    """How the body moved from `start` to `end`, in its own axes at `start`, by an odometry that drifts.

    The noise has six components, metres and then radians, in those axes. Intervals may not overlap.
    """

    model, sizes, components = layout.RELATIVE_POSE, (6,), _COMPONENTS
    observes, sealed, spans_time = layout.SEES_SPEED | layout.SEES_TILT, True, True

    def __init__(
        self,
        start: ArrayLike,
        end: ArrayLike,
        translation: ArrayLike,
        rotation: Rotation,
        sigma: ArrayLike | None = None,
        **options: Any,
    ) -> None:
        super().__init__(end, _joined(end, translation, rotation), sigma, **options)
        if self.stamp_delay:
            raise ValueError(f"{self.name} cannot learn a delay. Subtract it from start and end.")
        self.packed_rows[:, layout.START] = starts = checked_starts(start, self.t)
        if (early := starts[1:] < self.t[:-1]).any():
            i = early.argmax()
            raise ValueError(
                f"an interval starts at {starts[i + 1]}, before the last one ends at {self.t[i]}. "
                "Overlapping intervals share their errors; give the motion from each pose to the next."
            )
        self._set_options()

    @classmethod
    def from_poses(
        cls,
        t: ArrayLike,
        position: ArrayLike,
        attitude: Rotation,
        sigma: ArrayLike | None = None,
        **options: Any,
    ) -> RelativePose:
        """The steps between an odometry's poses, in any frame. The noise is that of one step."""
        times = checked_times("t", t)
        if len(times) < 2:
            raise ValueError(f"there are {len(times)} poses; a step needs two.")
        moved, back = np.diff(_joined(times, position, attitude)[:, :3], axis=0), attitude[:-1].inv()
        return cls(times[:-1], times[1:], back.apply(moved), back * attitude[1:], sigma, **options)

    def _added_states(self) -> dict[str, AddedState]:
        return {f"{self.name}.start_{part}": state for part, state in _CLONE.items()}

    def clones(self, t: ArrayLike) -> RelativePose:
        """Intervals of no length, which tell the filter to clone its pose at these times."""
        clones = self[np.zeros(np.size(t), int)]
        clones.t = clones.packed_rows[:, layout.START] = t
        return clones

    @property
    def start(self) -> Array:
        return self.packed_rows[:, layout.START]
