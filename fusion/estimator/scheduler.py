"""Putting measurements in the order in which the filter takes them, and driving the kernels through a log."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fusion._checks import Array
from fusion.estimator import memory
from fusion.estimator.filter import Filter
from fusion.estimator.update import prepare
from fusion.kernels import algorithm, layout
from fusion.measurements.base import Measurement

Samples = tuple[Array, Array, Array]  # t, gyro and accel


class Series(NamedTuple):
    """Rows of one sensor, and their model. The filter's own prior needs none."""

    slot: int
    model: Measurement | None
    table: Array


class RefusedSampleError(ValueError):
    pass


class Schedule:
    """A measurement is fused after the first sample that is not earlier; a prior's, after the first tick.

    Ties keep their order, but clones go last. Intervals after `last_tick` do not wait for one.
    """

    def __init__(self, filter: Filter, samples: Samples, series: Sequence[Series], last_tick: float = np.inf):
        self._filter, self._series, pool, intervals = filter, series, np.empty(0), 0
        self._sources, self.events = np.empty(0, int), np.empty((0, 2), np.int64)
        if series:
            pool = np.concatenate([one.table for one in series], axis=None)
            slots, counts, widths = np.array([(one.slot, *one.table.shape) for one in series]).T
            sources = np.repeat(np.arange(len(series)), counts)
            places = np.cumsum(widths[sources]) - widths[sources]
            t, kind = pool[places], pool[places + layout.KIND]
            clones = (kind == layout.RELATIVE_POSE) & (pool[places + layout.START] == t)
            waits = (kind == layout.PRIOR_VELOCITY) & (t <= last_tick)
            order, intervals = np.lexsort((clones, t, ~waits)), int(np.count_nonzero(waits))
            self._sources = sources[order]
            self.events = np.column_stack([slots[self._sources], places[order]])
        self._log = algorithm.Log(*samples, self.events, intervals, pool)
        self.reports = np.full((len(self.events), layout.REPORT_SIZE), np.nan)  # a clone's stays so
        self.outputs = memory.NO_OUTPUTS._replace(reports=self.reports)
        self.cursor = np.array([0, 0, intervals])

    def play(self, stop: int = -1) -> None:
        """Go on until `stop` samples are taken, short of the measurements that follow; or to the end."""
        record, run, verdict = self._filter.state.record, memory.run_kernel(), layout.UNPREPARED
        while (event := run(record, self._log, self.outputs, self.cursor, stop, verdict)) >= 0:
            slot, model, table = self._series[self._sources[event]]
            place = self.events[event, algorithm.PLACE]
            assert model is not None
            sample = model.with_table(self._log.pool[None, place : place + table.shape[1]])
            verdict = prepare(self._filter, sample, slot)
        if event == algorithm.REFUSED:
            raise RefusedSampleError("a sample is too large to integrate, or gap follows gap; check units.")

    @property
    def last_report(self) -> Array:
        """That of the last series' last row."""
        report: Array = self.reports[self._sources == len(self._series) - 1][-1]
        return report
