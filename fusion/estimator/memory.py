"""A filter's record as Python handles it: views of its parts, snapshots, and the kernels that take it."""

from collections.abc import Callable
from functools import cache, cached_property, partial
from struct import Struct
from typing import Any

import numpy as np

from fusion._checks import Array
from fusion.kernels import algorithm, api, layout
from fusion.kernels.jit import entry_point
from fusion.kernels.outputs import Outputs
from fusion.kernels.tuning import HYPOTHESES

Frozen = tuple[bytes, ...]  # what is shared, and then each hypothesis; not the recent samples

NO_ROWS = np.empty((0, 0))
NO_OUTPUTS = Outputs(*[NO_ROWS] * 8, np.empty((0, 3, 3)))  # type: ignore[call-arg]


def _offset(record: np.dtype, name: str) -> int:
    return int(record.fields[name][1])  # type: ignore[index]


_ESTIMATES, _SHARED_BYTES = _offset(layout.FILTER, "estimates"), layout.SHARED.itemsize
_STRIDE, _MEAN_BYTES, _ROW_BYTES = layout.ESTIMATE.itemsize, layout.MEAN.itemsize, 8 * layout.CAPACITY
_SIZE = (_offset(layout.FILTER, "blocks") + _offset(layout.BLOCK_TABLE, "size")) // 8
_CLOCK, _TIMES = _offset(layout.FILTER, "clock"), Struct("ddqdd")
_ROW_MASK = layout.BUFFER_ROWS - 1


class Memory:
    def __init__(self, frozen: Frozen = ()) -> None:
        self.record = np.empty(1, layout.FILTER)
        self._bytes = self.record.view(np.uint8).data
        self._words = self._bytes.cast("q")  # which begin with the count and the order of the hypotheses
        np.frombuffer(self._bytes, np.uint8, _ESTIMATES + _MEAN_BYTES)[:] = 0
        self.shared = f = self.record[0]
        self.clock, self.alignment, self.sensors = f["clock"], f["alignment"], f["sensors"]
        self.table, self._estimates, self._imu = f["blocks"], f["estimates"], f["imu"]
        self.earth, self.speed_model = f["earth"], self.record["speed_model"]
        self._imu[-1] = 0.0  # it stands for the sample before the first
        self._words[0] = 1
        if frozen:
            self.thaw(frozen)

    @property
    def hypotheses(self) -> list[int]:
        """Their places among the estimates, the leader's first."""
        return self._words[1 : 1 + self._words[0]].tolist()

    def _span(self, index: int) -> slice:
        first = _ESTIMATES + index * _STRIDE
        return slice(first, first + _MEAN_BYTES + _ROW_BYTES * self._words[_SIZE])

    def shared_part(self) -> bytes:
        return self._bytes[:_SHARED_BYTES].tobytes()

    def times(self) -> tuple[float, float, int, float, float]:
        """The clock's first five fields, in one quick read."""
        return _TIMES.unpack_from(self._bytes, _CLOCK)

    @cached_property
    def take_measurement(self) -> Callable[..., api.Taken]:
        return partial(live_kernels()[1], self.record)

    def frozen(self) -> Frozen:
        return self.shared_part(), *[self._bytes[self._span(i)].tobytes() for i in self.hypotheses]

    def thaw(self, frozen: Frozen) -> None:
        self._bytes[:_SHARED_BYTES] = frozen[0]
        for index, content in zip(self.hypotheses, frozen[1:], strict=True):
            self._bytes[self._span(index)] = content

    def _copy(self, source: int, target: int) -> None:
        self._bytes[self._span(target)] = self._bytes[self._span(source)]

    def split(self, count: int) -> None:
        """Replace all hypotheses by `count` copies of the leader, in the first places."""
        leader = self.hypotheses[0]
        for index in range(count):
            self._copy(leader, index)
        self.shared["count"], self.shared["order"] = count, range(HYPOTHESES)

    def samples(self, first: int = 0) -> Array:
        """The buffered samples from this running number on: t, gyro, accel, and whether each coasted."""
        rows: Array = self._imu.take(self._rows(first), axis=0)
        return rows

    def put_samples(self, rows: Array) -> None:
        self._imu[self._rows(int(self.clock["samples"]) - len(rows))] = rows

    def _rows(self, first: int) -> np.ndarray:
        stop = int(self.clock["samples"])
        return np.arange(max(first, stop - layout.BUFFER_ROWS, 0), stop) & _ROW_MASK

    def odometry_pose(self) -> Array:
        api.swap_odometry(self.record, pose := np.empty(7), False)
        return pose

    def keep_odometry(self, pose: Array) -> None:
        api.swap_odometry(self.record, pose, True)


def columns_of(samples: Array) -> tuple[Array, Array, Array]:
    return samples[:, 0].copy(), samples[:, 1:4].copy(), samples[:, 4:7].copy()


@cache
def live_kernels() -> tuple[Callable[..., int], Callable[..., api.Taken]]:
    record = Memory().record
    take_sample = entry_point(api.take_sample, record, *[0.0] * 7)
    return take_sample, entry_point(api.take_measurement, record, 0, NO_ROWS, 0)


@cache
def run_kernel() -> Callable[..., Any]:
    log = algorithm.Log(np.empty(0), NO_ROWS, NO_ROWS, np.empty((0, 2), np.int64), 0, np.empty(0))
    return entry_point(algorithm.run, Memory().record, log, NO_OUTPUTS, np.zeros(3, np.int64), 0, 0)
