"""Checked conversion of users' input into the arrays that the rest of the package relies on."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.transform import Rotation

Array = NDArray[np.float64]


def checked(name: str, value: ArrayLike, *shape: int | None) -> Array:
    """`value` as a finite, contiguous float64 array of `shape`, where None allows any length."""
    try:
        array = np.asarray(value, np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} is not an array of numbers: {error}") from None
    if array.shape != shape and not _fits(array.shape, shape):
        expected = str(shape).replace("None", "N")
        hint = " Transpose it: one row per sample." if _fits(array.shape[::-1], shape) else ""
        raise ValueError(f"{name} has shape {array.shape}; expected {expected}.{hint}")
    # A sum of squares is finite only if every term is, and it is several times quicker than isfinite.
    if not math.isfinite(np.vdot(array, array)) and not np.isfinite(array).all():
        row = np.argwhere(~np.isfinite(array))[0][0] if array.ndim else ()
        where = f"{name}[{row}]" if array.ndim else name
        raise ValueError(f"{where} is {array[row]}; expected finite numbers. Drop or repair that sample.")
    return array if array.flags.carray else array.copy()  # numba compiles anew for a read-only array


def _fits(found: tuple[int, ...], shape: tuple[int | None, ...]) -> bool:
    return len(found) == len(shape) and all(n in (None, m) for n, m in zip(shape, found, strict=True))


def checked_times(name: str, value: ArrayLike) -> Array:
    """Time stamps that never run backwards. A repeated stamp is a step of no length."""
    t = checked(name, value, None)
    backwards = t[1:] < t[:-1]
    if backwards.any():
        i = int(backwards.argmax()) + 1
        raise ValueError(
            f"time runs backwards: {name}[{i}] = {t[i]} follows {t[i - 1]}. Sort the samples by time."
        )
    return t


def checked_starts(start: ArrayLike, end: Array) -> Array:
    """The starts of intervals that end at `end`."""
    starts = checked("start", np.array(start, ndmin=1), len(end))
    if (empty := starts >= end).any():
        i = empty.argmax()
        raise ValueError(f"an interval runs from {starts[i]} to {end[i]}; expected start < end.")
    return starts


def checked_covariance(name: str, value: ArrayLike, *shape: int | None, definite: bool = True) -> Array:
    """Symmetric positive definite (or semi-definite) matrices in the last two axes."""
    cov = checked(name, value, *shape)
    size = np.abs(cov).max(axis=(-2, -1))
    symmetric = np.abs(cov - cov.swapaxes(-2, -1)).max(axis=(-2, -1)) <= 1e-5 * size
    smallest = np.linalg.eigvalsh(cov)[..., 0]
    if not (symmetric & (smallest > 0 if definite else smallest >= -1e-9 * size)).all():
        raise ValueError(
            f"{name} is not a covariance: expected a symmetric, positive "
            f"{'definite' if definite else 'semi-definite'} matrix of variances."
        )
    return cov


def require_type(name: str, value: object, kind: type, hint: str = "") -> None:
    if not isinstance(value, kind):
        raise TypeError(
            f"{name} is a {type(value).__name__}; expected a fusion.{kind.__name__}. {hint}".strip()
        )


def to_wxyz(name: str, attitude: Rotation | ArrayLike, *count: int) -> Array:
    """The quaternions of `count` rotations. Bare arrays are refused, since their order is a guess."""
    if not isinstance(attitude, Rotation):
        raise TypeError(
            f"{name} is a {type(attitude).__name__}; expected a scipy Rotation, "
            "such as Rotation.from_quat(xyzw)."
        )
    return checked(name, np.roll(attitude.as_quat(), 1, axis=-1), *count, 4)


def from_wxyz(quaternions: ArrayLike) -> Rotation:
    return Rotation.from_quat(np.roll(np.asarray(quaternions, np.float64), -1, axis=-1))
