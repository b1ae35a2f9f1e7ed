"""The pedestrian prior, run once for many filters."""

from functools import cache

import numpy as np

import fusion
import learned

_load = cache(learned.load)


class Replay:
    """A velocity prior that hands out known intervals, each once its end has come."""

    def __init__(self, intervals: fusion.MeanVelocity):
        self._intervals, self._given = intervals, 0

    @classmethod
    def of(cls, recording):
        return cls(_load("pedestrian").open().push(recording.t, recording.gyro, recording.accel))

    def since(self, t):
        return Replay(self._intervals[self._intervals.start >= t])

    def open(self):
        return Replay(self._intervals)

    def push(self, t, gyro, accel):
        first, self._given = self._given, int(np.searchsorted(self._intervals.end, t[-1], side="right"))
        return self._intervals[first : self._given] if self._given > first else None
