"""Where the filter departs from the textbook's gain, and why."""

import math

from fusion.kernels.jit import helper
from fusion.kernels.layout import (
    D_ADDED,
    D_ATTITUDE,
    D_POSITION,
    D_RECENT,
    D_YAW,
    PLAIN,
    WORLD_POSITION,
    Core,
)
from fusion.kernels.rotations import Buffer, subtract, vector_at
from fusion.kernels.simd import add_row

_LOST_HEADING = math.pi  # rad, standard deviation


@helper
def restrain_gain(f: Core, gain: Buffer, m: int, dead_reckoning: bool) -> None:
    """`gain` is transposed, and Joseph's form allows any."""
    P = f.P
    for k in range(m):
        row = gain[k]
        # After hours without a heading, an update would turn it by radians, which no linear one survives.
        # And before there is motion, only noise could tell it.
        if f.awaits_motion or (dead_reckoning and P[D_YAW, D_YAW] > _LOST_HEADING**2):
            turn = row[D_YAW] / P[D_YAW, D_YAW]
            for i in range(f.size):
                original = i % (f.size // 2) if f.smoothing else i
                if original == D_ATTITUDE or f.nature[original] != PLAIN:
                    for j in range(i, i + 3):
                        row[j] -= turn * P[D_YAW, j]
        # At a steady speed, the accelerometer's noise would pass for news of a wheel's size, and shrink it.
        for i in range(D_ADDED, f.states):
            if dead_reckoning and f.needs_fixes[i] and P[i, i] > 0.0:
                add_row(gain, k, -row[i] / P[i, i], P, i, f.size)
        # News of the gyro's bias would bend the whole past track, and after some minutes each update would
        # throw the position by metres. So only the recent part is corrected, unless the past is to be redone.
        if dead_reckoning and not f.smoothing:
            old = subtract(vector_at(row, D_POSITION), vector_at(row, D_RECENT))
            for i in range(f.states):
                if f.nature[i] == WORLD_POSITION:
                    for j in range(3):
                        row[i + j] -= old[j]
