"""Driving a filter through samples and measurements that are all at hand, as a live one would meet them."""

from collections.abc import Sequence

import numpy as np

from fusion._checks import Array
from fusion.estimator import error_state, update
from fusion.estimator.yaw_gsf import Bank
from fusion.kernels import layout
from fusion.kernels.api import AFTER
from fusion.kernels.propagation import REFUSED
from fusion.measurements.base import Measurement


class RefusedSampleError(ValueError):
    pass


class Playback:
    """A measurement is fused after the first sample that is not earlier. Ties keep their order.

    `tables` holds the rows of each of `measurements`. Rows outside `limits` are left out.
    """

    def __init__(
        self,
        bank: Bank,
        samples: tuple[Array, Array, Array],
        intervals: Array,
        measurements: Sequence[Measurement],
        tables: Sequence[Array],
        limits: tuple[float, float] = (-np.inf, np.inf),
    ) -> None:
        self._bank, self._measurements = bank, measurements
        self.events, pool, self.series = (
            error_state.NO_EVENTS,
            error_state.NO_NUMBERS,
            error_state.NO_EVENTS[:, 0],
        )
        if tables:
            pool = np.concatenate(tables, axis=None)
            counts, widths = np.array([table.shape for table in tables]).T
            series = np.repeat(np.arange(len(tables)), counts)
            places = np.cumsum(widths[series]) - widths[series]
            order = np.argsort(pool[places], kind="stable")
            times = pool[places[order]]
            inside = slice(np.searchsorted(times, limits[0]), np.searchsorted(times, limits[1], side="right"))
            after = np.minimum(np.searchsorted(samples[0], times[inside]) + 1, len(samples[0]))
            slots = np.array([bank.slot(measurement) for measurement in measurements])
            self.series = series[order[inside]]
            self.events = np.column_stack([after, slots[self.series], places[order[inside]]])
        self._inputs = *samples, intervals, self.events, pool
        self.reports = np.empty((len(self.events), layout.REPORT_SIZE))
        self.outputs, self.logs = (
            error_state.NO_OUTPUTS,
            (error_state.NO_ROWS, error_state.NO_ROWS, self.reports),
        )
        self.cursor = np.zeros(3, np.int64)  # the next sample, interval and event
        self._kernel = error_state.log_kernel()

    def play(self, stop: int | None = None) -> None:
        """Go on until `stop` samples are taken, short of the measurements that follow; or to the end."""
        bank, events, pool = self._bank, self.events, self._inputs[-1]
        stop = len(self._inputs[0]) + 1 if stop is None else stop
        while True:
            for rival in bank.copies[1:]:
                self._kernel(
                    rival.core,
                    self._inputs,
                    error_state.NO_OUTPUTS,
                    error_state.NO_LOGS,
                    self.cursor.copy(),
                    stop,
                )
            if self._kernel(bank.core, self._inputs, self.outputs, self.logs, self.cursor, stop) == REFUSED:
                raise RefusedSampleError(
                    "a sample is too large to integrate, or gap follows gap; check the units."
                )
            row, _, event = self.cursor.tolist()
            if row >= stop or event == len(events) or events[event, AFTER] > row:
                return
            measurement, place = self._measurements[self.series[event]], events[event, 2]
            sample = measurement.with_table(pool[None, place : place + measurement.packed_rows.shape[1]])
            self.reports[event] = update.fuse(bank, sample)
            self.cursor[2] += 1
