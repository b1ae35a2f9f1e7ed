"""Consider (Schmidt) states: what an update allows for, but may not change."""

import math

from fusion.kernels import layout
from fusion.kernels.buffers import Buffer, vector_at
from fusion.kernels.covariance import dead_reckons
from fusion.kernels.jit import helper
from fusion.kernels.layout import D_ATTITUDE, D_POSITION, D_YAW, Estimate, Filter, Sensor
from fusion.kernels.magnetic import FIELD_STATES, knows_better
from fusion.kernels.simd import add_row
from fusion.kernels.vectors import subtract


@helper
def restrict_gain(f: Filter, e: Estimate, sensor: Sensor, row: Buffer) -> None:
    """For a sample of m components, the first m rows of `f.work` hold the transposed gain."""
    P, blocks, m = e.P, f.blocks, int(row[layout.SIZE])
    reckoning = dead_reckons(f) and not sensor.observes & layout.SEES_PLACE
    smoothing = blocks.size > blocks.states
    if knows_better(f, e, sensor, row):  # then it only learns the field
        for i in range(blocks.size):
            original = i % (blocks.size // 2) if smoothing else i
            for k in range(m * (not 0 <= original - sensor.first_state < FIELD_STATES)):
                f.work[k, i] = 0.0
        return
    # Before there is motion, only noise could tell the heading. And once it could be anything, an update
    # would turn it by radians, which no linear one survives.
    keeps_heading = f.alignment.heading == layout.UNOBSERVED or (reckoning and P[D_YAW, D_YAW] > math.pi**2)
    for k in range(m):
        gain = f.work[k]
        if keeps_heading:
            turn = gain[D_YAW] / P[D_YAW, D_YAW]
            for i in range(blocks.size):
                original = i % (blocks.size // 2) if smoothing else i
                if original == D_ATTITUDE or blocks.nature[original] != layout.PLAIN:
                    for j in range(i, i + 3):
                        gain[j] -= turn * P[D_YAW, j]
        # At a steady speed, the accelerometer's noise would pass for news of a wheel's size, and shrink it.
        for i in range(layout.BASE_SIZE, blocks.states):
            if reckoning and blocks.needs_fixes[i] and P[i, i] > 0.0:
                add_row(f.work, k, -gain[i] / P[i, i], P, i, blocks.size)
        # News of the gyro's bias would bend the whole past track, and after some minutes each update would
        # throw the position by metres. So only the recent part is corrected, unless the past is to be redone.
        if reckoning and not smoothing:
            old = subtract(vector_at(gain, D_POSITION), vector_at(gain, blocks.recent))
            for i in range(blocks.states):
                if blocks.nature[i] == layout.WORLD_POSITION:
                    for j in range(3):
                        gain[i + j] -= old[j]
