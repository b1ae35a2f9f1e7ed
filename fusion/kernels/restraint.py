"""Where the filter departs from the textbook's gain and covariance, and why."""

import math

from fusion.kernels.jit import helper
from fusion.kernels.memory import (
    D_ACCEL_BIAS,
    D_ADDED,
    D_ATTITUDE,
    D_GYRO_BIAS,
    D_POSITION,
    D_RECENT,
    D_VELOCITY,
    PLAIN,
    WORLD_POSITION,
    Core,
)
from fusion.kernels.rotations import Buffer, dot, subtract, vector_at

_YAW = D_ATTITUDE + 2
_LOST_HEADING = math.pi  # rad, standard deviation
_DOUBT = 100.0  # times the squared disagreement


@helper
def restrain_gain(f: Core, gain: Buffer, m: int) -> None:
    """For dead reckoning's updates. `gain` is transposed, and Joseph's form allows any."""
    P = f.P
    for k in range(m):
        row = gain[k]
        # After hours without a heading, an update would turn it by radians, which no linear one survives.
        if P[_YAW, _YAW] > _LOST_HEADING**2:
            turn = row[_YAW] / P[_YAW, _YAW]
            for i in range(f.states):
                if i == D_ATTITUDE or f.nature[i] != PLAIN:
                    for j in range(i, i + 3):
                        row[j] -= turn * P[_YAW, j]
        # News of the gyro's bias would bend the whole past track, and after some minutes each update would
        # throw the position by metres. So only the recent part is corrected, unless the past is to be redone.
        if not f.smoothing:
            old = subtract(vector_at(row, D_POSITION), vector_at(row, D_RECENT))
            for i in range(f.states):
                if f.nature[i] == WORLD_POSITION:
                    for j in range(3):
                        row[i + j] -= old[j]


@helper
def widen(f: Core, H: Buffer, residual: Buffer, m: int) -> None:
    """Admit that the state is wrong by as much as a sensor says, in whatever it sees best."""
    P, own_fault = f.P, False
    miss = 0.0
    for i in range(m):
        miss += residual[i] ** 2
    for j in range(D_ADDED, f.states):
        sensitivity = 0.0
        for i in range(m):
            sensitivity += H[i, j] ** 2
        if f.takes_jumps[j] and sensitivity > 0.0:
            P[j, j] += _DOUBT * miss / sensitivity
            own_fault = True
    if own_fault:
        return
    for i in range(m):
        for block in (D_POSITION, D_VELOCITY, D_ATTITUDE, D_GYRO_BIAS, D_ACCEL_BIAS):
            seen = vector_at(H[i], block)
            if dot(seen, seen) > 1e-12:
                doubt = (residual[i] ** 2 if block == D_ATTITUDE else _DOUBT * miss) / dot(seen, seen) ** 2
                for j in range(3):
                    for k in range(3):
                        P[block + j, block + k] += doubt * seen[j] * seen[k]
                break
    # Whatever drove the state away may still be at work.
    for j in range(3):
        P[D_VELOCITY + j, D_VELOCITY + j] += 1.0
        P[D_ATTITUDE + j, D_ATTITUDE + j] += 0.05**2
