"""Users' input as the arrays that the package relies on, or a refusal if it is plainly something else."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.transform import Rotation

Array = NDArray[np.float64]

_RATE_TOLERANCE = 0.9  # clocks run a little slow, and loggers drop samples
_HIGHEST_RATE = 20_000.0  # Hz
_COARSEST_STAMPS = 0.125  # s
_ONES = np.ones(3)
_FASTEST_TURNING = 10.0  # rad/s, for half of a recording; a runner's hand reaches 4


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


def typical_step(t: Array) -> float:
    """The mean step, gaps aside; 0 if none. The median would be fooled by loggers that stamp in bursts."""
    early = t[:100_000]
    steps = np.diff(np.sort(early[np.isfinite(early)]))
    if not steps.any():
        return 0.0
    return float(steps[steps <= 3 * np.quantile(steps[steps > 0], 0.9, method="lower")].mean())


def sample_rate(t: Array) -> float:
    return 1 / (typical_step(t[:10_000]) or np.nan)


def check_rate(t: Array, lowest: float, needed_by: str) -> None:
    stamps = t[:1000]
    steps = stamps[1:] - stamps[:-1]
    # Nearly every log is plainly fine, and a short one is filtered in less time than the full test takes.
    longest = min(1 / lowest, _COARSEST_STAMPS)
    if not len(steps) or (len(steps) / _HIGHEST_RATE <= stamps[-1] - stamps[0] and steps.max() <= longest):
        return
    rate = sample_rate(t)
    if not _RATE_TOLERANCE * lowest <= rate <= _HIGHEST_RATE:
        checked_times("t", t)
        raise ValueError(
            f"the IMU rate is {rate:.3g} Hz, and {needed_by} needs {lowest:g} to {_HIGHEST_RATE:g} Hz. "
            "Check that t is in seconds and was never held in float32, or log faster."
        )
    if not steps.any() or np.median(steps[steps > 0]) > _COARSEST_STAMPS:
        raise ValueError(
            f"many samples share each stamp; expected stamps finer than {_COARSEST_STAMPS} s. "
            "Keep their fractions, or space the samples evenly."
        )


def check_units(t: Array, gyro: Array, accel: Array, gravity: float) -> None:
    if t[-1] - t[0] < 2.0:
        return
    rows = slice(None, None, len(t) // 250 + 1)
    rate, force = _typical_size(gyro[rows]), _typical_size(accel[rows])
    if gravity and not 0.5 * gravity < force < 4 * gravity:
        raise ValueError(
            f"accel typically measures {force:.3g}; expected about {gravity:.1f}. "
            "Give it in m/s², not in g, and with gravity left in."
        )
    if rate > _FASTEST_TURNING:
        raise ValueError(
            f"gyro typically measures {rate:.3g}; expected under {_FASTEST_TURNING:g}. "
            "Give it in rad/s, not deg/s."
        )


def _typical_size(vectors: Array) -> float:
    squares, middle = (vectors * vectors) @ _ONES, len(vectors) // 2
    squares.partition(middle)
    return float(squares[middle]) ** 0.5
