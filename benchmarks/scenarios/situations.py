"""A case is one clip with its measurements. Each step takes a case and a generator, and returns another."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

import fusion
import sim
from benchmarks.scenarios.prior import Replay
from fusion.geodesy import to_geodetic, to_local
from sim.aiding import ZURICH

WARM_UP = 15.0  # s at the start of a clip in which the filter finds the fixes' frame, and is not scored


@dataclass(frozen=True)
class Case:
    recording: fusion.Recording  # with its truth, which the estimator is never given
    prior: Replay | None = None
    measurements: tuple[fusion.Measurement, ...] = ()
    anchored: bool = False  # fixes give the estimate truth's frame
    scored: tuple[float, float] = (-np.inf, np.inf)
    axes: tuple[int, ...] = (0, 1)
    delay: float = 0.0  # s from a stamp to its arrival, live
    origin: tuple[float, float, float] | None = None  # given to the filter
    platform: str | None = None  # likewise


def clip(recording, prior, seconds, rng):
    """From a random start. Between waypoints the path is unknown, so such a recording is kept whole."""
    if not recording.truth.waypoints:
        first, last = recording.truth.t[[0, -1]]
        seconds = min(seconds, 0.85 * (last - first))
        start = rng.uniform(first, last - seconds)
        recording = recording.between(start, start + seconds)
    return Case(recording, prior and prior.since(recording.t[0]))


def platform(case, rng, name="car"):
    return replace(case, platform=name)


def fixes(case, rng, sigma=2.0):
    """The receiver's own where there are any. Else 1 Hz from truth, in a frame that is turned and shifted."""
    recording, truth = case.recording, case.recording.truth
    if logged := [
        one for one in recording.measurements if isinstance(one, fusion.Gnss | fusion.GnssVelocity)
    ]:
        return _adding(case, *logged, anchored=True)
    turn = Rotation.from_rotvec([0, 0, rng.uniform(-np.pi, np.pi)])
    position = turn.apply(truth.position) + rng.normal(0, 100, 3)
    velocity = None if truth.velocity is None else turn.apply(truth.velocity)
    recording = replace(
        recording, truth=fusion.Trajectory(truth.t, position, velocity, turn * truth.attitude)
    )
    return _adding(case, sim.position_fixes(recording, 1.0, sigma, rng), recording=recording, anchored=True)


def receiver(case, rng, rate=1.0, sigma=2.0, delay=(0.0, 0.0), frozen=0, **options):
    """GNSS from truth, whose errors wander, in a frame that is turned. A freeze lasts 10 to 30 s."""
    recording = fixes(replace(case, recording=replace(case.recording, measurements=())), rng).recording
    recording = replace(
        recording, info={key: one for key, one in recording.info.items() if "origin" not in key}
    )
    options |= {"delay": rng.uniform(*delay), "frozen": _spells(case, rng, frozen, 10.0, 30.0)}
    series = sim.gnss_fixes(recording, rate, sigma, rng, correlation_time=20 * 10 ** rng.random(), **options)
    return _adding(case, series, recording=recording, anchored=True)


def far_from_origin(case, rng):
    """The drive as a level motion 150 km into a journey, with a barometer."""
    motion = sim.Ride(
        sim.replay(case.recording.truth), case.recording.t[0] - 1e4, case.recording.t[0] - 5e3, (30, 0, 0)
    )
    recording = sim.record(sim.OnEarth(motion, ZURICH), rate=50, imu="consumer", seed=rng)
    heights = fusion.Barometer(*sim.barometer(recording, 2.0, seed=rng))
    return _adding(
        case, sim.gnss_fixes(recording, 1, 1, rng), heights, recording=recording, anchored=True, origin=ZURICH
    )


def upright(case, _):
    """An IMU with z down is turned over, as a user would say by its mounting."""
    recording, flip = case.recording, (1, -1, -1) if case.recording.accel[:, 2].mean() < 0 else (1, 1, 1)
    return replace(
        case, recording=replace(recording, gyro=recording.gyro * flip, accel=recording.accel * flip)
    )


def constraint(case, _):
    """The non-holonomic constraint alone."""
    return _adding(case, fusion.NoSideSlip(np.arange(*case.recording.t[[0, -1]], 0.1)))


def bad_gyro(case, rng):
    """A bare chip: its gyro is 0.5 to 2°/s off."""
    axis = rng.standard_normal(3)
    bias = np.radians(rng.uniform(0.5, 2)) * axis / np.linalg.norm(axis)
    recording = replace(case.recording, gyro=case.recording.gyro + bias)
    return replace(case, recording=recording, prior=Replay.of(recording))


def bad_scale(case, rng):
    """Each of the accelerometer's axes is up to 5% off."""
    return replace(
        case, recording=replace(case.recording, accel=case.recording.accel * rng.uniform(0.95, 1.05, 3))
    )


def bad_wheels(case, rng):
    """The speed reads zero for 10 to 40 s, and has no sign."""
    spell = _spells(case, rng, 1, 10.0, 40.0)
    speed = fusion.WheelSpeed(*sim.wheel_odometry(case.recording, 10.0, 0.05, rng, stuck=spell, signed=False))
    return _adding(case, speed, fusion.NoSideSlip(speed.t))


def wheels(case, rng):
    """Speed and the non-holonomic constraint at 10 Hz; the robot's own wheels where it has them."""
    if logged := [one for one in case.recording.measurements if isinstance(one, fusion.WheelSpeed)]:
        speed = logged[0][np.unique(np.floor(10 * logged[0].t), return_index=True)[1]]
    else:
        speed = fusion.WheelSpeed(*sim.wheel_odometry(case.recording, 10.0, 0.03, rng))
    return _adding(case, speed, fusion.NoSideSlip(speed.t))


def magnetometer(case, rng, magnets=0, soft_iron=0.0):
    """The recording's own where it has one. Each magnet adds 30 µT for 1 to 15 s."""
    recording = case.recording
    if recording.mag is None:
        recording = sim.with_magnetometer(
            recording, seed=rng, hard_iron=5.0, soft_iron=soft_iron, distortion=1.0
        )
    spells = _spells(case, rng, magnets, 1.0, 15.0)
    added = sim.with_magnetometer(recording, 0.0, rng, field=(0, 0, 0), disturbances=spells).mag
    return _adding(case, fusion.Magnetometer.of(replace(recording, mag=recording.mag + added)))


def barometer(case, _):
    """The recording's own, and height is what is scored."""
    logged = [one for one in case.recording.measurements if isinstance(one, fusion.Barometer)]
    return _adding(case, *logged, axes=(2,))


def outage(case, rng, seconds=30.0):
    """No fixes for a spell near the end, by their true times and until 1 s after it. Only it is scored."""
    end = case.recording.t[-1] - rng.uniform(5, 20)
    start, lag = end - seconds, float(case.recording.info.get("gnss_lag_s", 0))
    kept = tuple(
        one[(one.t + lag < start) | (one.t + lag > end + 1)]
        if isinstance(one, fusion.Position | fusion.Gnss | fusion.GnssVelocity)
        else one
        for one in case.measurements
    )
    return replace(case, measurements=kept, scored=(start, end))


def multipath(case, rng):
    """One drawn fix in twenty is wild, and twice they all jump for 3 to 10 s. Each is 10 to 40 m off."""
    *others, clean = case.measurements
    value, wild = to_local(clean.value, ZURICH), np.flatnonzero(rng.random(len(clean)) < 0.05)
    jumps = [(clean.t >= start) & (clean.t < end) for start, end in _spells(case, rng, 2, 3.0, 10.0)]
    for rows in (*wild, *jumps):
        angle = rng.uniform(-np.pi, np.pi)
        value[rows, :2] += rng.uniform(10, 40) * np.array([np.cos(angle), np.sin(angle)])
    return replace(
        case, measurements=(*others, fusion.Gnss(clean.t, to_geodetic(value, ZURICH), cov=clean.cov))
    )


def gaps(case, rng):
    """The IMU drops out three times for 0.1 to 3 s. The network meets the gaps too, so it runs again."""
    whole, kept = case.recording, np.ones(len(case.recording), bool)
    for start, end in _spells(case, rng, 3, 0.1, 3.0):
        kept &= (whole.t < start) | (whole.t > end)
    cut = replace(
        whole, t=whole.t[kept], gyro=whole.gyro[kept], accel=whole.accel[kept], mag=None, attitude=None
    )
    return replace(case, recording=cut, prior=case.prior and Replay.of(cut))


def late(case, rng):
    return replace(case, delay=rng.uniform(0.2, 1.0))


def _adding(case, *measurements, **changes):
    return replace(case, measurements=(*case.measurements, *measurements), **changes)


def _spells(case, rng, count, shortest, longest):
    """Starts after the warm-up, one in each equal part of the clip, and ends a log-uniform time later."""
    first, last = case.recording.t[0] + WARM_UP, case.recording.t[-1] - 5
    starts = first + (last - first) * (np.arange(count) + rng.uniform(0, 0.7, count)) / max(count, 1)
    return np.column_stack([starts, starts + shortest * (longest / shortest) ** rng.random(count)])
