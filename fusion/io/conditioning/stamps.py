"""Stamps as whole nanoseconds, and getting them from a table's time column."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fusion._checks import Array, typical_step
from fusion.io.conditioning import units
from fusion.recording import Recording
from fusion.trajectory import Trajectory

Stamps = NDArray[np.int64]
NO_STAMP = np.iinfo(np.int64).min

_UNITS = ("s", "ms", "us", "ns")
_RECENT_DATES = (0.9e18, 4e18)  # ns since 1970: the years 1998 to 2096
_SURE_RATES = (15.0, 4000.0)  # Hz. The units lie 1000 apart, so at most one gives a rate in between.
_COUNTER_SIZES = (2**16, 2**24, 2**32)


class Times(NamedTuple):
    """A time column, as `origin + offsets`, since a float64 cannot hold an epoch time's nanoseconds.

    `unit` is set where the cells themselves show it, as dates do.
    """

    origin: int
    offsets: Array
    unit: str | None = None


def of(series: Recording | Trajectory) -> Stamps:
    return np.rint(series.t * 1e9).astype(np.int64) + series.origin_ns


def origin_for(stamps: Stamps) -> int:
    """Zero while float seconds keep the nanoseconds, so that `t` is the file's own."""
    return int(stamps[0]) if abs(stamps[0]) > 10**15 else 0


def is_date(ns: float) -> bool:
    return bool(_RECENT_DATES[0] < ns < _RECENT_DATES[1])


def date_unit(times: Times) -> str | None:
    """The unit in which the stamps are recent dates, if they rise no more slowly than a sensor's do."""
    step = typical_step(times.offsets)
    for unit in _UNITS:
        size = units.size("time", unit)
        if is_date(times.origin * size) and step * size < 60e9:
            return unit
    return None


def infer_unit(times: Times) -> str:
    """The one unit that gives a rate that an IMU could have."""
    step = typical_step(times.offsets)
    if not step:
        raise ValueError("the stamps never change. If the samples are evenly spaced, give --rate.")
    rates = {unit: 1e9 / units.size("time", unit) / step for unit in _UNITS}
    if abs(step - 1) < 0.01 and not np.nanmax(times.offsets % 1):
        raise ValueError(
            "the time column rises by 1 a row, so it may count rows, seconds or milliseconds. "
            "Give --rate for a counter, or else --time-unit."
        )
    for unit, rate in rates.items():
        if (4.5 if unit == "s" else _SURE_RATES[0]) <= rate <= _SURE_RATES[1]:
            return unit
    likely = " or ".join(f"{rate:.4g} Hz in {unit}" for unit, rate in rates.items() if 0.01 < rate < 3e4)
    raise ValueError(
        f"the time column rises by {step:.4g} a row, which is {likely or 'no likely rate'}, "
        "and the file does not name its unit. Give --time-unit."
    )


def unit_beside(times: Times, duration: float, usual: str | float) -> str | float:
    """For a slow sensor: a unit in which it lasts about the IMU's `duration`. The IMU's is `usual`."""
    known = times.offsets[np.isfinite(times.offsets)]
    span = np.ptp(np.quantile(known, [0.02, 0.98])) / 1e9 if len(known) else 0.0
    fitting = (
        one for one in (usual, *_UNITS) if duration / 200 < span * units.size("time", one) < 5 * duration
    )
    return date_unit(times) or next(fitting, usual)


def in_ns(times: Times, unit: str | float) -> Stamps:
    size = units.size("time", unit)
    origin = times.origin * int(size) if size.is_integer() else round(times.origin * size)
    if abs(origin) > 4.5e18:
        raise ValueError(f"the stamp {times.origin} is too large to be in {unit}. Give --time-unit.")
    offsets = unwrapped(times)
    known = np.abs(offsets) < 4.5e18 / size
    return np.where(known, np.rint(np.where(known, offsets, 0) * size).astype(np.int64) + origin, NO_STAMP)


def unwrapped(times: Times) -> Array:
    """A microcontroller's clock or a packet counter starts again from zero when its bits run out."""
    known = np.flatnonzero(np.abs(times.offsets) < 2**33)
    counts = times.offsets[known]
    steps = np.diff(counts)
    for size in _COUNTER_SIZES:
        wraps = np.abs(steps + size) < min(size / 100, 100 * typical_step(counts[:1000]))
        if wraps.any() and counts.max() + times.origin < size:
            offsets = times.offsets.copy()
            offsets[known[1:]] += size * np.cumsum(wraps)
            return offsets
    return times.offsets
