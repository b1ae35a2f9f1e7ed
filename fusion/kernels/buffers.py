"""Between arrays and the tuples that the kernels compute with."""

from typing import Any

from fusion.kernels.jit import inline
from fusion.kernels.rotations import Quaternion
from fusion.kernels.vectors import Vector

Buffer = Any  # an array, as numba sees it


@inline
def vector_at(array: Buffer, i: int) -> Vector:
    return array[i], array[i + 1], array[i + 2]


@inline
def put_vector(array: Buffer, i: int, v: Vector) -> None:
    array[i], array[i + 1], array[i + 2] = v


@inline
def quaternion_at(array: Buffer, i: int) -> Quaternion:
    return array[i], array[i + 1], array[i + 2], array[i + 3]


@inline
def put_quaternion(array: Buffer, i: int, q: Quaternion) -> None:
    array[i], array[i + 1], array[i + 2], array[i + 3] = q


@inline
def vector_row(array: Buffer, row: int) -> Vector:
    return array[row, 0], array[row, 1], array[row, 2]


@inline
def put_vector_row(array: Buffer, row: int, v: Vector) -> None:
    array[row, 0], array[row, 1], array[row, 2] = v


@inline
def quaternion_row(array: Buffer, row: int) -> Quaternion:
    return array[row, 0], array[row, 1], array[row, 2], array[row, 3]


@inline
def put_quaternion_row(array: Buffer, row: int, q: Quaternion) -> None:
    array[row, 0], array[row, 1], array[row, 2], array[row, 3] = q
