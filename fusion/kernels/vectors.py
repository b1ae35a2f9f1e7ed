"""Vectors as tuples, which stay in registers."""

import math

from fusion.kernels.jit import inline

Vector = tuple[float, float, float]

ZERO = (0.0, 0.0, 0.0)
AXES = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))


@inline
def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inline
def subtract(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inline
def scaled(k: float, a: Vector) -> Vector:
    return k * a[0], k * a[1], k * a[2]


@inline
def add_scaled(a: Vector, k: float, b: Vector) -> Vector:
    return a[0] + k * b[0], a[1] + k * b[1], a[2] + k * b[2]


@inline
def blend(a: Vector, b: Vector, share: float) -> Vector:
    return add_scaled(a, share, subtract(b, a))


@inline
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def unit(a: Vector) -> Vector:
    direction: Vector = scaled(1.0 / math.sqrt(dot(a, a)), a)
    return direction


@inline
def without(direction: Vector, a: Vector) -> Vector:
    """`a`, less its part along a unit vector."""
    part: Vector = add_scaled(a, -dot(direction, a), direction)
    return part
