"""A filter's memory as Python handles it: an array of one `CORE` record, and the kernels that take it."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from fusion._checks import Array
from fusion.kernels import api, layout
from fusion.kernels.jit import entry_point

Core = np.ndarray

HEADER = np.dtype(layout.HEADER, align=True)
_ROW_BYTES = 8 * layout.CAPACITY
_HEADER_BYTES = HEADER.itemsize
_SIZE_FIELD = layout.CORE.fields["size"][1] // 8  # type: ignore[index]
_CLEARED = layout.CORE.fields["work"][1] // 8  # type: ignore[index]
_ROW_MASK = layout.HISTORY_ROWS - 1

NO_ROWS, NO_NUMBERS = np.empty((0, 0)), np.empty(0)
NO_EVENTS = np.empty((0, 3), np.int64)
NO_OUTPUTS = (NO_ROWS, NO_ROWS, NO_ROWS, np.empty((0, 3, 3)), NO_ROWS, NO_ROWS)
NO_LOGS = (NO_ROWS, NO_ROWS, NO_ROWS)


def empty_core() -> Core:
    core = np.empty(1, layout.CORE)
    words = np.frombuffer(core)
    words[:_CLEARED] = words[-8:] = 0.0  # the last row stands for the sample before the first
    return core


def frozen(core: Core) -> bytes:
    """All but the recent samples."""
    words = np.frombuffer(core, np.int64)
    return words[: (_HEADER_BYTES + _ROW_BYTES * words[_SIZE_FIELD]) // 8].tobytes()


def header_of(core: Core) -> np.void:
    """A copy of all but the covariance and the recent samples."""
    header: np.void = np.frombuffer(np.frombuffer(core, np.uint8, _HEADER_BYTES).copy(), HEADER)[0]
    return header


def thaw(core: Core, content: bytes) -> Core:
    np.frombuffer(core, np.uint8)[: len(content)] = np.frombuffer(content, np.uint8)
    return core


def catch_up(core: Core) -> None:
    """Bring the covariance up to the newest sample."""
    api.look(core, core["t"][0], np.empty(layout.BASE_SIZE + 4), True)


def history_rows(first: int, stop: int) -> np.ndarray:
    """Where the samples with these running numbers are kept."""
    return np.arange(max(first, stop - layout.HISTORY_ROWS, 0), stop) & _ROW_MASK


def samples_of(core: Core, first: int, stop: int) -> tuple[Array, Array, Array]:
    rows = core["history"][0].take(history_rows(first, stop), axis=0)
    return rows[:, 0].copy(), rows[:, 1:4].copy(), rows[:, 4:7].copy()


def twin(core: Core) -> Core:
    """A new core with the same recent samples, those that a replay has yet to take again included."""
    other, rows = empty_core(), slice(core["samples"].item() + 2 * layout.HISTORY_SAMPLES)
    other["history"][0, rows] = core["history"][0, rows]
    return other


class LiveKernels(NamedTuple):
    take_sample: Callable[..., int]
    take_measurement: Callable[..., tuple[int, float, float]]


@cache
def live_kernels() -> LiveKernels:
    core = empty_core()
    return LiveKernels(
        entry_point(api.take_sample, core, *[0.0] * 7),
        entry_point(api.take_measurement, core, 0, NO_ROWS, NO_ROWS, NO_NUMBERS, False),
    )


@cache
def log_kernel() -> Callable[..., Any]:
    inputs = NO_NUMBERS, NO_ROWS, NO_ROWS, NO_ROWS, NO_EVENTS, NO_NUMBERS
    return entry_point(api.take_log, empty_core(), inputs, NO_OUTPUTS, NO_LOGS, np.zeros(3, np.int64), 0)
