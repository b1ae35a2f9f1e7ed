"""The layout of a filter's whole memory: one record, so that a kernel call passes one argument."""

from typing import Any

import numpy as np

Core = Any  # a record of dtype CORE, as numba sees it

# Offsets in the error state. The last three model a velocity prior's slow errors. A state vector
# holds a quaternion, so there every later block lies one place further on.
D_ATTITUDE, D_VELOCITY, D_POSITION, D_GYRO_BIAS, D_ACCEL_BIAS = 0, 3, 6, 9, 12
D_WANDER, D_SCALE, D_DIRECTION = 15, 18, 19
D_RECENT = 20  # the part of the position error that arose lately; it has a covariance but no value
BASE_SIZE, SLOW_SIZE, FULL_SIZE = 15, 5, 24  # one spare, since a multiple of four vectorises better

TICKS_PER_SECOND = 10  # how often the covariance is propagated and the prior is asked
LEVELLING_TIME = 1.0  # s
LONG_GAP = 0.25  # s; interpolating across a longer gap is worse than coasting
LONGEST_COAST = 6.0  # s; a longer gap is more likely a pause than more of the same motion
RECENT_TIME = 10.0  # s
HISTORY_TIME = 3.0  # s; how far back a measurement may reach
HISTORY_ROWS = 4096  # a power of two that holds HISTORY_TIME at 1 kHz
LOOK_AHEAD = 0.25  # s; how far past the newest sample a measurement may lie

# Rows of a `span`, the integrals that give the error transition across a stretch of time. With R the
# attitude and a = R·f, they are ∫a, the columns of A = ∫R and of ∫a×A, and then the integrals of those.
SPAN_FORCE, SPAN_TURN, SPAN_LEVER, SPAN_ROWS = 0, 1, 4, 7

CORE = np.dtype(
    [
        ("x", "f8", FULL_SIZE + 1),
        ("t", "f8"),
        ("samples", "i8"),
        ("typical_step", "f8"),
        ("long_gaps", "i8"),  # in a row
        ("tick_origin", "f8"),
        ("next_tick", "f8"),
        ("levelling", "?"),
        ("levelling_until", "f8"),
        ("up_b", "f8", 3),  # the sum of specific force while levelling, in today's sensor axes
        ("span", "f8", (2 * SPAN_ROWS, 3)),
        ("span_time", "f8"),
        ("P", "f8", (FULL_SIZE, FULL_SIZE)),  # valid at t − span_time
        ("gravity", "f8"),
        ("noise_power", "f8", BASE_SIZE),  # squared densities, by error state
        ("has_prior", "?"),
        ("white_share", "f8"),
        ("independent", "?"),
        ("slow_basis", "f8", (SLOW_SIZE, 3)),  # the offset per unit of each slow error
        ("slow_sigma", "f8", SLOW_SIZE),
        ("slow_time", "f8", SLOW_SIZE),
        ("recover_after", "f8"),
        ("prior_threshold", "f8"),
        ("prior_gate", "f8", 2),
        ("prior_trusted_until", "f8"),
        ("prior_end", "f8"),
        ("prior_outcome", "i8"),  # of its latest interval; negative before the first
        ("prior_nis", "f8"),
        ("moved_at", "f8"),
        ("moved_sample", "i8"),
        ("history", "f8", (HISTORY_ROWS, 8)),  # t, gyro, accel, and whether the step to it coasted
    ],
    align=True,
)

# What became of a measurement.
ACCEPTED, RECOVERED, OUTLIER, TOO_OLD, TOO_NEW = range(5)
