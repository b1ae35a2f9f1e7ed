"""The records that the kernels work on, and the rows that they read and write.

A whole filter is one `FILTER` record, so that a call from Python passes one argument.
"""

from typing import Any

import numpy as np

from fusion.kernels.tuning import AVERAGING_TIME, HYPOTHESES, TICK_RATE

# Records of the dtypes below, as numba sees them.
Filter = Any
Estimate = Any
Sensor = Any

# The error state begins with these blocks; `estimator.error_state` places all others after them.
# A state vector holds a quaternion, so there every later block lies one place further on.
D_ATTITUDE, D_VELOCITY, D_POSITION, D_GYRO_BIAS, D_ACCEL_BIAS, BASE_SIZE = 0, 3, 6, 9, 12, 15
D_YAW = D_ATTITUDE + 2
PLAIN, WORLD_VECTOR, WORLD_POSITION, WORLD_ATTITUDE = range(4)  # how three states turn with the world
GRAVITY, EARTH_RATE = 9.80665, 7.292115e-5  # m/s² and rad/s
LEAST_RANGE = 1.9 * GRAVITY  # the narrowest accelerometers clip just above this
NO_SAY = 1e3  # m, or m/s; a component with this standard deviation only fills its place
WINDOW_TICKS = round(AVERAGING_TIME * TICK_RATE)

# Limits, which bound memory and time.
MOST_STATES, MOST_IMU_TERMS = 80, 30
CAPACITY = 2 * MOST_STATES  # the smoother clones each state
LARGEST_MODEL, MOST_COMPONENTS = 6, 100  # components of a model in the kernels, and of any
HISTORY_TIME, HISTORY_SAMPLES = 3.0, 4096  # how far back a measurement may reach, in s and in samples
LOOK_AHEAD = 0.25  # s; how far past the newest sample it may lie
SHORTEST_DELAY, LONGEST_DELAY = -1.0, 2.0  # s; more is an offset between clocks
QUEUE_ROWS = 32  # samples that may wait for the moment that they describe
BUFFER_ROWS = 4 * HISTORY_SAMPLES  # a replay starts further back, and reaches back again from there
MOST_LONG_GAPS = 10  # in a row; more means that the stamps are not seconds

SPAN_ROWS = 9  # `transition` says what a span holds
_SPAN = (2 * SPAN_ROWS + 3 * MOST_IMU_TERMS, 3)

# A sample of a measurement is a row: these columns, then its value, then its covariance.
TIME, KIND, SIZE, LEVER_ARM, EXTRA, VALUE = 0, 1, 2, 3, 6, 9
START, UNFAMILIAR = EXTRA, EXTRA + 1  # for an interval
DECLINATION, LEARNS_DISTORTION = EXTRA, EXTRA + 1  # for a magnetic field
NEW_ORIGIN = EXTRA  # for a fix from which on the frame is tied to another place on the Earth
THRUST = EXTRA  # for rotor drag
LASTING_SIGMA = EXTRA  # for the learned speed
ORIGIN_LATITUDE, ORIGIN_HEIGHT = EXTRA + 1, EXTRA + 2  # for a receiver's fix
# Its kind names its model. Saved filters hold these numbers.
IN_PYTHON, POSITION, VELOCITY, POSE, HEADING, RANGE, HEIGHT, MEAN_VELOCITY = range(8)
BODY_VELOCITY, SIDE_SLIP, ZERO_RATE, RELATIVE_POSE, MAGNETIC_FIELD, PRIOR_VELOCITY = range(8, 14)
GYRO_BIAS, ON_FLOOR, ON_GROUND, ROTOR_DRAG, GROUND_SPEED = range(14, 19)  # the filter's own measurements

# What a sensor observes, which is all that the filter knows of its meaning.
SEES_PLACE = 1  # position, or velocity in the world's axes
SEES_HEADING = 2  # turning or shifting the world sideways would change its readings
SEES_HEADING_AT_REST = 4  # it needs no motion for that
SEES_TILT = 8  # so it waits while the filter levels itself
SEES_DISTANCE = 16  # from a beacon
SEES_SPEED = 32  # in the body's axes: the filter dead reckons on it
SEES_FORWARD_SPEED = 64  # so it can tell a smooth cruise from rest
FIX = SEES_PLACE | SEES_HEADING

# What became of a measurement, and the row that reports it.
OUTCOMES = ACCEPTED, RECOVERED, OUTLIER, TOO_OLD, TOO_NEW, NOT_READY, REPEATED, WAITING, SUSPENDED = tuple(
    range(9)
)
DUE, UNPREPARED, OUT_OF_SEQUENCE = -1, -2, -3  # on the way there
OUTCOME, NIS, INNOVATION, COST, REPORT_SIZE = 1, 2, 3, 3 + LARGEST_MODEL, 4 + LARGEST_MODEL

# The row that each tick adds to a run's log, after its time.
LOG_BIASES, LOG_SCALE, LOG_DIRECTION, LOG_FOUND, LOG_STILL, LOG_SIZE = 1, 7, 8, 9, 10, 11

SPARE = HYPOTHESES  # the place of an estimate to look ahead or back with
REPEATED_STAMPS, TINY_STEPS, GAPS, LONG_GAPS = range(4)
# Slots in `sensors`. The user's lie from `FIRST_SENSOR` up to `PLATFORM`. Saved filters hold these numbers.
PRIOR, ZUPT, ZARU, FLOOR, FIRST_SENSOR, PLATFORM, LEARNED_SPEED, SLOTS = 0, 1, 2, 3, 4, 68, 69, 70
USERS = slice(FIRST_SENSOR, PLATFORM)
LOCAL, UNOBSERVED, SEARCHING, ALIGNED = range(4)  # the heading; `estimator.alignment` has the diagram
REST_OFF, REST_ON, REST_WITH_SPEED = range(3)


def _record(*fields: Any) -> np.dtype:
    return np.dtype(list(fields), align=True)


SETTINGS = _record(
    ("gravity", "f8"),
    ("local_gravity", "?"),  # it follows latitude and height, once those are known
    ("phone_gyro_bias", "f8"),  # `bare_gyro` chooses between these two standard deviations
    ("bare_gyro_bias", "f8"),  # or 0, if the gyro's grade is known
    ("scale_sigmas", "f8", 2),  # of the gyro's and the accelerometer's scale factors
    ("mounting", "f8", 7),  # IMU to body (w, x, y, z), then the IMU's place on the body
    ("knocks", "f8"),
    ("recover_after", "f8"),
    ("planar", "?"),
    ("rest", "i1"),
    ("platform", "i1"),
    ("is_mounted", "?"),  # the user has given the mounting
)

# All measurements stamped up to `previous_t`, and all of a prior's intervals up to `previous_tick_t`, were
# fused before the newest sample was taken. Any that are stamped later follow it.
CLOCK = _record(
    ("t", "f8"),
    ("previous_t", "f8"),
    ("samples", "i8"),
    ("typical_step", "f8"),
    ("previous_tick_t", "f8"),  # `tick_t` as of the previous sample
    ("long_gaps", "i8"),  # in a row
    ("odd_steps", "i8", 4),
    ("ticks", "i8"),
    ("tick_samples", "i8"),  # how many had been taken by the latest tick
    ("tick_length", "i8"),  # and since the one before
    ("tick_origin", "f8"),
    ("tick_t", "f8"),  # of the latest sample that was a tick
    ("next_tick", "f8"),
    ("newest_measurement", "f8"),
    ("newest_interval", "f8"),  # of those that wait for ticks
    ("speed_t", "f8"),  # of the latest measurement of speed
    ("forward_speed_t", "f8"),
    ("fix_t", "f8"),  # of the latest fix of position or velocity that was fused
    ("altimeter_t", "f8"),  # of the latest from a sensor of height alone
    ("clipped_t", "f8"),  # of the latest sample in which the accelerometer may have clipped
    ("aided_t", "f8"),  # of the latest that held position or velocity
    ("height_t", "f8"),  # and their vertical part
)

# The table of state blocks, with a row for each error state.
BLOCK_TABLE = _record(
    ("states", "i8"),  # how many are in use
    ("size", "i8"),  # the same, with the smoother's clones
    ("recent", "i8"),  # where the recent part of the position error lies, or 0
    ("position_delay", "i8"),  # where the delay of the sensor that holds the position lies, or 0
    ("velocity_delay", "i8"),  # likewise
    ("coupled", "i8"),  # no state from here on changes the navigation errors
    ("imu_term_count", "i8"),
    ("imu_terms", "i2", (MOST_IMU_TERMS, 3)),  # a state, the channel that errs, the one that it multiplies
    ("decay_rate", "f8", MOST_STATES),
    ("mean", "f8", MOST_STATES),  # what a state decays to
    ("nature", "i1", MOST_STATES),
    ("paced", "u1", MOST_STATES),  # it moves with its sensor's samples, not with the IMU's
    ("takes_jumps", "u1", MOST_STATES),
    ("needs_fixes", "u1", MOST_STATES),
    ("awaits_fixes", "u1", MOST_STATES),
)

ALIGNMENT = _record(
    ("levelling", "?"),
    ("levelling_until", "f8"),
    ("heading", "i1"),
    ("was_aligned", "?"),
    ("pinned_t", "f8"),  # when a fix last set the origin
    ("floor", "f8"),
    ("on_ground", "?"),
    ("odometry", "f8", 8),  # the turn from the world to odometry (w, z), and one point in both frames
)

STATIONARITY = _record(
    ("moving_t", "f8"),  # when a speed sensor last showed motion
    ("motion", "f8"),  # the IMU's scatter, as a multiple of the most that stillness allows
    ("resting", "?"),
    ("next_zaru_tick", "i8"),
    ("next_constraint", "i8"),  # a slot
)

PLATFORMS, (NO_PLATFORM, CAR, MULTIROTOR) = ("none", "car", "multirotor"), range(3)
PLATFORM_BLOCKS = {  # the states that their models add, and the sizes
    "car": {"misalignment": 2, "axle": 1, "slip": 1},
    "multirotor": {"wind_push": 3, "drag": 2, "quadratic_drag": 1, "thrust_tilt": 2},
}
PLATFORM_STATES = 8  # at most
BANDS, SPEED_LABELS = 12, 8  # for each channel of the IMU; and seconds whose speeds wait to be learnt
FEATURES = 6 * BANDS + 1

_PLATFORM = _record(
    ("next_slot", "i8"),  # of its measurement that is still due at this tick, or 0
    ("has_axes", "?"),
    ("axes", "f8", 7),  # as a mounting: x along a car's travel, or z along a multirotor's thrust
    ("axis", "f8", 3),  # the recent mean of that direction, in the IMU's axes
    ("axis_ticks", "i8"),
    ("vibration", "f8", 2),  # of the gyro and the accelerometer, as the power of white noise
    ("aliased", "f8"),  # the share of that vibration which integrates as white noise does
    ("noise_power", "f8", D_GYRO_BIAS),  # the process noise that turns and vibration add
    ("learnt", "f8", (2, PLATFORM_STATES)),  # its states as last estimated, and their variances
    # A car's.
    ("refuted_ticks", "i8"),  # of driving, since its constraint was suspended
    ("turn_ticks", "i8"),  # `first_turn` explains these three
    ("turn_means", "f8", (3, 3)),
    ("turn_square", "f8"),
    ("rocking", "f8"),  # rad/s, about level axes
    ("idling", "f8", 2),  # the logarithm of the scatter that a stop allows, over that which stillness does
    ("quiet_ticks", "i8"),  # in a row
    ("smooth_ticks", "f8"),  # lately, in which it was quiet and yet moved
    ("top_speed", "f8"),  # lately; 0 if it has not clearly moved since it stood
    ("speeds", "f8", SPEED_LABELS),  # each second's, or 0 if it is not known
    ("speed_samples", "i8", SPEED_LABELS),  # how many samples had been taken by then
    # A multirotor's.
    ("start", "f8", (2, PLATFORM_STATES)),  # as `learnt`, before anything was
    ("earlier_wind", "f8", 3),
    ("gust_power", "f8"),  # of the wind's random walk
    ("drag_variance", "f8"),  # of its innovations
)

# It learns only from seconds that no late measurement can change, so replays and snapshots leave it alone.
SPEED_MODEL = _record(
    ("labels", "i8"),
    ("next_second", "i8"),  # of this drive
    ("centre", "f8", FEATURES),
    ("weights", "f8", FEATURES),
    ("older_weights", "f8", FEATURES),  # these are scored, since an outage too finds its weights old
    ("covariance", "f8", (FEATURES, FEATURES)),
    ("speed_range", "f8", 2),
    ("moments", "f8", (3, 3)),  # weighted sums of the products of 1, the speed, and what was foreseen
)

SENSOR = _record(
    ("observes", "i2"),
    ("depends_on", "i2"),  # for a model in Python: a bit for each navigation error that it has depended on
    ("first_state", "i2"),  # of those that it adds, or 0
    ("delay_state", "i2"),  # or 0
    ("settled_size", "i2"),  # rows of this size add no state, and set none
    ("threshold", "f8"),  # of the gate
    ("patience", "f8"),  # s of outliers, after which it is believed
    ("white_share", "f8"),  # of a prior's covariance
    ("slip_power", "f8"),
    ("turn_noise", "f8"),
    ("shock_noise", "f8"),
    ("independent", "?"),
    ("is_receiver", "?"),  # of GNSS: its axes are the local east, north and up, and it may repeat itself
    ("holds_velocity", "?"),
    ("is_frozen", "?"),  # the machine has moved on since its output last changed
    ("last_value", "f8", 2),
    ("changed_t", "f8"),
    ("fused_t", "f8"),
    ("cloned_t", "f8"),  # of the pose that its states hold
    ("mean_speed", "f8", 3),  # lately, in its own standard deviations
    ("mean_speed_variance", "f8"),
    ("mean_miss", "f8", 3),  # likewise, its innovation
    ("suspended", "f8"),  # s for which it must agree before it is fused again
    ("counts", "i8", len(OUTCOMES)),
    ("nis_sum", "f8"),  # per degree of freedom, of the accepted
    ("delay", "f8", 2),  # as last estimated, and its variance
    ("report", "f8", REPORT_SIZE),
)

_QUEUE = _record(
    ("first", "i8"),
    ("length", "i8"),
    ("slots", "i2", QUEUE_ROWS),
    ("repeats", "u1", QUEUE_ROWS),
    ("events", "i8", QUEUE_ROWS),  # their numbers in the log, for the reports
    ("rows", "f8", (QUEUE_ROWS, VALUE + 12)),
)

_GATE = _record(
    ("outliers", "i8"),  # in a row
    ("outliers_since", "f8"),
    ("has_jumped", "?"),  # they began with a step
    ("early_miss", "f8"),  # the squared innovation, half-way through its patience
    ("disagreed_t", "f8"),  # when it was last believed against the gate
    ("wander", "f8"),  # `receiver` explains these two
    ("wander_gain", "f8"),
)

# What all hypotheses have in common.
SHARED = _record(
    ("count", "i8"),  # of hypotheses
    ("order", "u8", HYPOTHESES),  # their places in `estimates`, the likeliest first
    ("clock", CLOCK),
    ("settings", SETTINGS),
    ("earth", "f8", 4),
    ("blocks", BLOCK_TABLE),
    ("alignment", ALIGNMENT),
    ("stationarity", STATIONARITY),
    ("platform", _PLATFORM),
    ("queue", _QUEUE),
    ("is_bare", "?"),
    ("bare_error", "f8", BASE_SIZE),  # one standard deviation of what a bare gyro may add to the errors
    ("bare_axis", "f8", 3),  # that is their covariance with the gyro's bias, times this
    ("curl_variance", "f8"),  # and beyond that to each horizontal axis of position
    ("has_prior", "?"),
    ("slip_power", "f8"),
    ("vibration_power", "f8"),  # of the accelerometer, as if it were white noise
    ("unfamiliar", "?"),
    ("unfamiliar_intervals", "i8"),
    ("sensors", SENSOR, SLOTS),
)

# One hypothesis, but for its covariance.
MEAN = _record(
    ("x", "f8", CAPACITY + 1),
    ("span", "f8", _SPAN),
    ("span_time", "f8"),
    ("earth_accel", "f8", 3),  # gravity and Coriolis as of the last tick, less a flat Earth's gravity
    ("up_b", "f8", 3),  # the sum of specific force while levelling, in today's sensor axes
    ("noise_power", "f8", MOST_STATES),  # squared densities, by error state
    ("offset_basis", "f8", (MOST_STATES, 3)),  # a prior's velocity error per unit of each of its states
    ("cost", "f8"),  # twice the negative log likelihood, during a search
    ("excess_nis", "f8"),
    ("gyro_noise_cut", "f8"),  # the logarithm of that by which its power is divided, while fixes come
    ("noise_factor", "f8"),  # on the IMU's white noise power
    ("gates", _GATE, SLOTS),
)


def _fields(record: np.dtype) -> list[Any]:
    return [(name, record[name]) for name in record.names or ()]


# What lasts from call to call comes first in each record, so that a snapshot is its first bytes.
ESTIMATE = _record(
    *_fields(MEAN),
    ("P", "f8", (CAPACITY, CAPACITY)),  # valid at t − span_time
    # The update under way.
    ("H", "f8", (MOST_COMPONENTS, CAPACITY)),
    ("residual", "f8", MOST_COMPONENTS),
    ("noise_scale", "f8"),  # the sample's covariance is multiplied by this
    ("added_noise", "f8", MOST_COMPONENTS),  # and then its diagonal grows by these
    ("outcome", "i8"),
    ("nis", "f8"),
    ("sample_cost", "f8"),
)

SCRATCH = _record(
    ("change", "f8", (9, MOST_STATES)),
    ("later_change", "f8", (9, MOST_STATES)),
    ("span", "f8", _SPAN),
    ("columns", "f8", (MOST_STATES, 16)),
    ("offset_jacobian", "f8", (8, 3)),
    ("root", "f8", (3, 3)),
    ("step", "f8", (5, 3)),  # a step's mean axes and readings, for the IMU terms
    ("channels", "f8", (2, 6)),  # a sample before and after those terms
    ("row", "f8", VALUE + 12),  # a measurement that the filter makes for itself
    ("clone_for", "i8"),  # the slot of the sensor that has left such a row, or 0
    ("starts_reckoning", "?"),  # these four speak of the sample under way
    ("is_repeat", "?"),
    ("has_waited", "?"),
    ("waited_event", "i8"),
    ("sample", "f8", (3, 3)),  # a live call's log of one sample, or of one measurement
    ("event", "i8", (1, 2)),
    ("cursor", "i8", 3),
    ("no_matrices", "f8", (1, 3, 3)),
)

FILTER = _record(
    *_fields(SHARED),
    ("scratch", SCRATCH),
    ("speed_model", SPEED_MODEL),
    # These are written before they are read, and so need no clearing.
    ("estimates", ESTIMATE, HYPOTHESES + 1),
    ("work", "f8", (3 * MOST_COMPONENTS + 1, CAPACITY)),
    ("imu", "f8", (BUFFER_ROWS, 8)),  # t, gyro, accel, and whether the step to it coasted
)
