"""The odometry frame, in which the pose never jumps: each correction moves the frame instead."""

import math

from fusion.kernels.buffers import put_vector, vector_at
from fusion.kernels.gaussian_sum import hypothesis
from fusion.kernels.jit import helper, inline
from fusion.kernels.layout import Filter
from fusion.kernels.rotations import Quaternion, compose, inverse, rotate
from fusion.kernels.strapdown import navigation_of
from fusion.kernels.vectors import Vector, add, subtract

_IN_WORLD, _IN_ODOMETRY = 2, 5


@inline
def _turn_to_odometry(f: Filter) -> Quaternion:
    return f.alignment.odometry[0], 0.0, 0.0, f.alignment.odometry[1]


@helper
def odometry_pose(f: Filter) -> tuple[Quaternion, Vector]:
    q, _, p = navigation_of(hypothesis(f, 0).x)
    moved = rotate(_turn_to_odometry(f), subtract(p, vector_at(f.alignment.odometry, _IN_WORLD)))
    return compose(_turn_to_odometry(f), q), add(moved, vector_at(f.alignment.odometry, _IN_ODOMETRY))


@helper
def keep_odometry(f: Filter, attitude: Quaternion, position: Vector) -> None:
    """Move the frame so that the present state has this position and heading in it."""
    q, _, p = navigation_of(hypothesis(f, 0).x)
    w, _, _, z = compose(attitude, inverse(q))
    length = math.sqrt(w * w + z * z)
    if length > 0.0:
        f.alignment.odometry[0], f.alignment.odometry[1] = w / length, z / length
    put_vector(f.alignment.odometry, _IN_WORLD, p)
    put_vector(f.alignment.odometry, _IN_ODOMETRY, position)
