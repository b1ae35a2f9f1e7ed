"""Where the IMU sits on a robot."""

from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from fusion._checks import checked, to_wxyz


class Mounting:
    """The IMU's pose in the body's frame: x forward, y left, z up.

    `rotation` turns IMU axes into body axes, and `offset` is the IMU's place in body axes, in metres.
    In ROS terms, it is the transform with parent `base_link` and child `imu_link`.
    """

    def __init__(self, rotation: Rotation | None = None, offset: ArrayLike = (0.0, 0.0, 0.0)) -> None:
        self.rotation = Rotation.identity() if rotation is None else rotation
        self.offset = checked("offset", offset, 3).copy()
        self.vector = np.concatenate([to_wxyz("rotation", self.rotation), self.offset])

    @property
    def angles(self) -> str:
        """As `--mount-rpy` takes them."""
        (xx, xy, _), (yx, yy, _), (zx, zy, zz) = self.rotation.as_matrix()
        pitch = np.arctan2(-zx, np.hypot(zy, zz))
        upright = np.hypot(zy, zz) < 1e-6  # then roll and yaw are the same turn
        angles = (
            (0, pitch, np.arctan2(-xy, yy)) if upright else (np.arctan2(zy, zz), pitch, np.arctan2(yx, xx))
        )
        return "roll {}°, pitch {}°, yaw {}°".format(*np.rint(np.degrees(angles)).astype(int))

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """The default stays the default in a copy, which lets a recording's own mounting replace it."""
        return "UNMOUNTED" if self is UNMOUNTED else super().__reduce_ex__(protocol)

    def __repr__(self) -> str:
        degrees = self.rotation.as_rotvec(degrees=True).round(1)
        return f"Mounting(rotation vector {degrees}°, offset {self.offset.round(3)} m)"


UNMOUNTED = Mounting()
