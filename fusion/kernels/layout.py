"""The layout of a filter's whole memory: one record, so that a kernel call passes one argument."""

from typing import Any

import numpy as np

Core = Any  # a record of dtype CORE, as numba sees it
Sensor = Any  # likewise, of dtype SENSOR

# Offsets in the error state. A state vector holds a quaternion, so there every later block lies one
# place further on. A filter that needs no more stops at BASE_SIZE.
D_ATTITUDE, D_VELOCITY, D_POSITION, D_GYRO_BIAS, D_ACCEL_BIAS = 0, 3, 6, 9, 12
D_YAW = D_ATTITUDE + 2
D_WANDER, D_SCALE, D_DIRECTION = 15, 18, 19  # a velocity prior's slow errors
D_RECENT = 20  # the part of the position error that arose lately; it has a covariance but no value
D_ADDED = 23  # the states that sensors bring
BASE_SIZE, SLOW_SIZE, MOST_STATES = 15, 5, 52
CAPACITY = 2 * MOST_STATES  # the smoother keeps a copy of each

# What the three states from some offset on are, which decides how they turn with the world.
PLAIN, WORLD_VECTOR, WORLD_POSITION, WORLD_ATTITUDE = range(4)

TICKS_PER_SECOND = 10  # how often the covariance is propagated and the prior is asked
LEVELLING_TIME = 1.0  # s
LONG_GAP = 0.25  # s; interpolating across a longer gap is worse than coasting
LONGEST_COAST = 6.0  # s; a longer gap is more likely a pause than more of the same motion
RECENT_TIME = 10.0  # s
HISTORY_TIME = 3.0  # s; how far back a measurement may reach
HISTORY_SAMPLES = 4096  # likewise
HISTORY_ROWS = 4 * HISTORY_SAMPLES  # a replay starts further back, and reaches back again from there
LOOK_AHEAD = 0.25  # s; how far past the newest sample a measurement may lie
VAGUE_HEADING = 0.8  # rad, standard deviation; no linear update finds the heading from here
SURE_HEADING = 0.2  # rad, standard deviation
QUIET_BLOCKS = 10  # ticks

# Rows of a `span`, the integrals that give the error transition across a stretch of time. With R the
# attitude and a = R·f, they are ∫a, the columns of A = ∫R and of ∫a×A, and then the integrals of those.
SPAN_FORCE, SPAN_TURN, SPAN_LEVER, SPAN_ROWS = 0, 1, 4, 7

# A sample of a measurement is a row: these columns, then its value, then its covariance.
TIME, KIND, SIZE, LEVER_ARM, EXTRA, VALUE = 0, 1, 2, 3, 6, 9
START, UNFAMILIAR, DELIVERED = EXTRA, EXTRA + 1, EXTRA + 2  # for an interval
DECLINATION, LEARNS_DISTORTION = EXTRA, EXTRA + 1  # for a magnetic field
(
    IN_PYTHON,
    POSITION,
    VELOCITY,
    POSE,
    HEADING,
    RANGE,
    HEIGHT,
    MEAN_VELOCITY,
    # The rest say nothing of where the sensor is.
    BODY_VELOCITY,
    SIDE_SLIP,
    ZERO_RATE,
    RELATIVE_POSE,
    MAGNETIC_FIELD,
) = range(13)
LARGEST_MODEL, MOST_COMPONENTS = 6, 100  # components of a model in the kernels, and of any

# What became of a measurement, and the row that reports it.
OUTCOMES = ACCEPTED, RECOVERED, OUTLIER, TOO_OLD, TOO_NEW, NOT_READY = tuple(range(6))
NEEDS_CARE = -1
OUTCOME, NIS, INNOVATION, REPORT_SIZE = 1, 2, 3, 3 + LARGEST_MODEL

# The row that each tick adds to a run's log, after its time.
LOG_GYRO_BIAS = 1
LOG_ACCEL_BIAS = 4
LOG_SCALE = 7
LOG_DIRECTION = 8
LOG_FOUND = 9
LOG_QUIET = 10
LOG_SIZE = 11

REPEATED_STAMPS, TINY_STEPS, GAPS, LONG_GAPS = range(4)
PRIOR, REST, REST_RATE, FLOOR, FIRST_SENSOR, MOST_SENSORS = 0, 1, 2, 3, 4, 68  # slots in `sensors`

SENSOR = np.dtype(
    [
        ("routine", "i2", 2),  # the kind and size of row that needs no care from Python
        ("first_state", "i2"),
        ("sees_heading", "?"),
        ("threshold", "f8"),
        ("outliers", "i8"),  # in a row
        ("outliers_since", "f8"),
        ("recovered_at", "f8"),
        ("marked_at", "f8"),  # the time of the pose that its states hold
        ("counts", "i8", len(OUTCOMES)),
        ("nis_sum", "f8"),  # per degree of freedom, of the accepted
        ("report", "f8", REPORT_SIZE),
    ],
    align=True,
)

# All that a filter knows, but for its covariance and its recent samples.
HEADER = [
    ("x", "f8", CAPACITY + 1),
    ("states", "i8"),  # how many are in use
    ("size", "i8"),  # the same, with the smoother's copies
    ("t", "f8"),
    ("previous_t", "f8"),
    ("samples", "i8"),
    ("typical_step", "f8"),
    ("long_gaps", "i8"),  # in a row
    ("odd_steps", "i8", 4),
    ("tick_origin", "f8"),
    ("tick_is_new", "?"),  # its updates are still to come
    ("next_tick", "f8"),
    ("ticks", "i8"),
    ("levelling", "?"),
    ("levelling_until", "f8"),
    ("up_b", "f8", 3),  # the sum of specific force while levelling, in today's sensor axes
    ("span", "f8", (2 * SPAN_ROWS, 3)),
    ("span_time", "f8"),
    ("gravity", "f8"),
    ("mounting", "f8", 7),  # IMU to body (w, x, y, z), then the IMU's place on the body
    ("odometry", "f8", 8),  # the turn from the world to odometry (w, z), and one point in both frames
    ("noise_power", "f8", MOST_STATES),  # squared densities, by error state
    ("decay_rate", "f8", MOST_STATES),
    ("resting_value", "f8", MOST_STATES),  # what a state decays to
    ("nature", "i1", MOST_STATES),
    ("takes_jumps", "u1", MOST_STATES),
    ("needs_fixes", "u1", MOST_STATES),
    ("dead_reckons", "?"),  # something measures speed all the time
    ("smoothing", "?"),
    ("heading_known", "?"),
    ("awaits_motion", "?"),  # fixes come, but cannot yet tell the heading
    ("pinned_at", "f8"),
    ("searching", "?"),  # this is one of several copies
    ("cost", "f8"),  # twice the negative log likelihood of all measurements
    ("newest_measurement", "f8"),
    ("recover_after", "f8"),
    ("surprise", "f8"),  # by how much fixes have lately disagreed more than they should
    ("noise_factor", "f8"),  # what that makes of the IMU's white noise power
    ("has_prior", "?"),
    ("independent", "?"),
    ("white_share", "f8"),
    ("slip_power", "f8"),
    ("slow_basis", "f8", (SLOW_SIZE, 3)),  # the offset per unit of each slow error
    ("slow_sigma", "f8", SLOW_SIZE),
    ("slow_time", "f8", SLOW_SIZE),
    ("prior_trusted_until", "f8"),
    ("prior_end", "f8"),
    ("unfamiliar_intervals", "i8"),
    ("unfamiliar", "?"),
    ("planar", "?"),
    ("floor", "f8"),
    ("watches_rest", "?"),
    ("wheels_allow_rest", "?"),  # nobody has said whether to watch
    ("creep", "f8"),  # the wheels' recent mean speed, in their own sigmas
    ("quiet", "?"),
    ("resting", "?"),
    ("next_bias_tick", "i8"),
    ("block_start", "i8"),  # a sample's number
    ("blocks", "i8"),
    ("block_means", "f8", (QUIET_BLOCKS, 6)),
    ("sensors", SENSOR, MOST_SENSORS),
]

# The covariance follows at once, so that a checkpoint is the record's first bytes.
CORE = np.dtype(
    [
        *HEADER,
        ("P", "f8", (CAPACITY, CAPACITY)),  # valid at t − span_time
        # Scratch space.
        ("change", "f8", (9, BASE_SIZE)),
        ("later_change", "f8", (9, BASE_SIZE)),
        ("past_span", "f8", (2 * SPAN_ROWS, 3)),
        ("columns", "f8", (D_ADDED + 1, D_ADDED + 1)),
        ("offset_jacobian", "f8", (D_RECENT, 3)),
        ("H", "f8", (LARGEST_MODEL, CAPACITY)),
        ("residual", "f8", LARGEST_MODEL),
        ("root", "f8", (3, 3)),
        ("R", "f8", 9),
        # These two are written before they are read, and so need no clearing.
        ("work", "f8", (3 * MOST_COMPONENTS + 1, CAPACITY)),
        ("history", "f8", (HISTORY_ROWS, 8)),  # t, gyro, accel, and whether the step to it coasted
    ],
    align=True,
)
