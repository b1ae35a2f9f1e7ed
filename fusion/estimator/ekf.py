"""The filter that users hold."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from fusion._checks import Array, check_rate, check_units, checked, require_type
from fusion.diagnostics import REASONS, Diagnostics
from fusion.estimator import memory, yaw_gsf
from fusion.estimator.batch import filter_log, usable_series
from fusion.estimator.checkpoint import read_filter, write_filter
from fusion.estimator.filter import Filter
from fusion.estimator.initialization import new_setup, remounted, start_at
from fusion.estimator.platforms import on_platform
from fusion.estimator.replay import Journal
from fusion.estimator.rts import smooth_log
from fusion.estimator.scheduler import Series
from fusion.geodesy import checked_origin
from fusion.kernels import algorithm, api, layout, tuning
from fusion.measurements import platforms
from fusion.measurements.base import Measurement, UpdateResult, check_measurement
from fusion.measurements.calibration import Calibration
from fusion.measurements.gnss import Gnss
from fusion.measurements.mean_velocity import MeanVelocity, VelocityPrior
from fusion.mounting import UNMOUNTED, Mounting
from fusion.noise import GRAVITY, ImuNoise, PriorErrors
from fusion.priors import running
from fusion.priors.learned_speed import LearnedSpeed
from fusion.recording import Recording, check_recording, from_initial
from fusion.state import State
from fusion.trajectory import Trajectory

LOWEST_RATE = 10.0  # Hz
LONGEST_FORECAST = 1.0  # s
_UNCALIBRATED = Calibration()
_new_result, _ndarray = tuple.__new__, np.ndarray  # live calls count their look-ups


class EKF:
    """An error-state Kalman filter over attitude, velocity, position and both IMU biases.

    Feed it live with `predict` and `update`, or give `run` a whole recording: the trajectory is the same.

    prior: a learned velocity model, which the filter runs and fuses by itself.
    platform: "car", for anything on wheels that does not move sideways, or "multirotor". The filter then
        uses that machine's motion model, with the IMU mounted any way up.
    learned_speed: whether a car's speed is learnt from its vibration while aided, and fused in outages.
        An earlier filter's `learned_speed` starts it warm.
    initial: the IMU's known start. Without it the filter levels itself during the first second.
    noise: an `ImuNoise`, or the name of a preset. By default the prior's own; else the platform's or
        "consumer" without a prior, and with one "phone", though the covariance allows for a bare chip's gyro.
    mounting: where the IMU sits on the body that lever arms, wheels, headings and poses refer to.
        In `run`, by default, the recording's own.
    calibration: what `fusion.calibrate` found on an earlier log of this rig: its delays, its mounting
        unless one is given, and its platform unless that or a prior is.
    planar: the body stays on one level floor.
    rest: a very quiet IMU means standing still. By default, only with a prior, wheels or a platform.
    origin: the latitude, longitude and height of the frame's zero. By default, the first GNSS fix.
    gate: the share of good measurements that pass the outlier test; 1 passes everything.
    recover_after: a sensor rejected for this many seconds, and over three times in a row, is believed again.
    gravity: in m/s². By default 9.80665, and the local one once the frame is tied to the Earth.
    live: load or compile all that live calls need now, so that none stalls later. `run` alone needs less.
    """

    def __init__(
        self,
        prior: VelocityPrior | None = None,
        *,
        platform: str | None = None,
        learned_speed: LearnedSpeed | bool = True,
        initial: State | None = None,
        noise: ImuNoise | str | None = None,
        prior_errors: PriorErrors | None = None,
        mounting: Mounting | None = None,
        calibration: Calibration | None = None,
        planar: bool = False,
        rest: bool | None = None,
        origin: ArrayLike | None = None,
        gate: float = 0.999,
        recover_after: float = 2.0,
        gravity: float | None = None,
        live: bool = True,
    ) -> None:
        if has_prior := prior is not None:
            running.check_prior(prior)
        if not 0 < gate <= 1:
            raise ValueError(f"gate is {gate}; expected a probability such as 0.999, not a χ² value.")
        if not recover_after >= 0:
            raise ValueError(f"recover_after is {recover_after}; expected seconds, zero or more.")
        require_type("calibration", calibration := calibration or _UNCALIBRATED, Calibration)
        platform = platforms.checked_platform(platform or (None if has_prior else calibration.platform))
        noise = noise or _own(prior, "noise", ImuNoise)
        bare_gyro_bias = ImuNoise.preset("consumer").gyro_bias if has_prior and not noise else 0.0
        noise = noise or ("phone" if has_prior else platforms.NOISE[platform] if platform else "consumer")
        noise = ImuNoise.preset(noise) if isinstance(noise, str) else noise
        require_type("noise", noise, ImuNoise, "A preset's name will do too.")
        if initial is not None:
            require_type("initial", initial, State)
        errors = prior_errors or _own(prior, "errors", PriorErrors) or PriorErrors()
        require_type("prior_errors", errors, PriorErrors)
        require_type("mounting", mounting := mounting or calibration.mounting or UNMOUNTED, Mounting)
        place = None if origin is None else checked_origin(origin)

        settings = {
            "gravity": GRAVITY if gravity is None else float(checked("gravity", gravity)),
            "local_gravity": gravity is None,
            "recover_after": recover_after,
            "planar": planar,
            "rest": layout.REST_WITH_SPEED if rest is None else layout.REST_ON if rest else layout.REST_OFF,
            "bare_gyro_bias": bare_gyro_bias,
        }
        setup = new_setup(initial, noise, errors if has_prior else None, mounting, place, gate, **settings)
        setup = replace(setup, calibration=calibration) if calibration.delays else setup
        setup = on_platform(setup, platform, learned_speed)
        self._open(prior, Journal(Filter(setup)), live)

    def _open(self, prior: VelocityPrior | None, journal: Journal, live: bool) -> None:
        self._prior, self._journal, self._filter = prior, journal, journal.filter
        self._calibration = journal.filter.setup.calibration
        self._live_prior = None if prior is None else running.LivePrior(prior)
        self._record: np.ndarray | None = None  # while set, calls may go straight to the kernels
        if live:
            _rehearse()
            running.rehearse(prior)

    def predict(self, t: float, gyro: ArrayLike, accel: ArrayLike) -> None:
        """Take one IMU sample, and run the prior if it is due."""
        g: Any = gyro
        a: Any = accel
        record = self._record
        if record is None:
            record = self._resume(t, gyro, accel)
        try:
            wx, wy, wz = g.tolist() if type(g) is _ndarray else g
            fx, fy, fz = a.tolist() if type(a) is _ndarray else a
            status = self._take_sample(record, t := float(t), wx, wy, wz, fx, fy, fz)  # numbers alone pass
        except (TypeError, ValueError):
            status = algorithm.REFUSED
        if status or t >= self._journal.wake_at:
            if status == algorithm.REFUSED:
                raise self._refusal(t, gyro, accel)
            self._record = None
            self._journal.keep_up(t)
            if status and self._live_prior:
                self._ask(self._live_prior)
            self._record = record

    def update(self, measurement: Measurement) -> UpdateResult:
        """Fuse a measurement at its own time, up to 3 s back. For a series, the last sample's result."""
        outcome, record = layout.UNPREPARED, self._record
        if self._calibration and isinstance(measurement, Measurement):
            measurement = self._calibration.corrected(measurement, live=True)
        if record is not None and isinstance(measurement, Measurement):
            slot = self._filter.slots.get((measurement.name, measurement.kernel_model))
            if slot is not None:
                outcome, nis = self._journal.take(slot, measurement, measurement.packed_rows.copy())
        if outcome < 0:
            check_measurement(measurement)
            if len(measurement) == 0:
                raise ValueError(f"{measurement!r} is empty; expected at least one sample.")
            self._whole_filter()
            self._record = None
            with self._journal.undoing_on_error():
                for row in range(len(measurement)):
                    outcome, nis = self._journal.fuse_sample(measurement[row])
            self._record = record
        return _new_result(UpdateResult, (outcome <= layout.RECOVERED, REASONS[outcome], nis))

    def run(
        self,
        recording: Recording,
        measurements: Iterable[Measurement] = (),
        *,
        smooth: bool = False,
        odometry: bool = False,
    ) -> Trajectory:
        """Filter a whole recording afresh, from its IMU and exactly these measurements.

        Each row is what a live filter knew at that sample or, with `smooth`, what the whole recording says
        of it. `odometry` adds the jump-free track. The live filter is left untouched.
        """
        check_recording(recording)
        setup = self._filter.setup
        if recording.mounting and setup.mounting is UNMOUNTED:
            setup = remounted(setup, recording.mounting)
        recording, filter = from_initial(recording, setup.initial), Filter(setup, keeps_moves=True)
        check_rate(recording.t, LOWEST_RATE, "the filter")
        if setup.initial is None:
            check_units(recording.t, recording.gyro, recording.accel, setup.gravity)
        series = usable_series(filter, recording, measurements)
        intervals = None if self._prior is None else running.run_prior(self._prior, recording, setup.gravity)
        if intervals:
            series.insert(0, Series(layout.PRIOR, None, _as_priors(intervals)))
        return (smooth_log if smooth else filter_log)(filter, recording, series, odometry)

    @property
    def state(self) -> State:
        """The IMU's state at the newest sample: a copy, with its covariance. `.body` is the body's."""
        return self._present(float(self._filter.state.clock["t"]))

    def state_at(self, t: float) -> State:
        """The state up to 1 s ahead, if the IMU's last reading holds, or up to 3 s back, as it seems now."""
        t, now = float(checked("t", t)), float(self._filter.state.clock["t"])
        in_reach = now - layout.HISTORY_TIME <= t <= now + LONGEST_FORECAST and self._journal.checkpoints
        if not (in_reach or t == now):
            raise ValueError(
                f"t is {t}; expected at most {layout.HISTORY_TIME:g} s before the newest sample, at {now}, "
                f"or {LONGEST_FORECAST:g} s after it."
            )
        return self._present(t)

    @property
    def map_from_odom(self) -> tuple[Rotation, Array]:
        """The turn and then the shift from odometry to the world: ROS's transform from `map` to `odom`."""
        w, z, *places = self._whole_filter().state.alignment["odometry"].tolist()
        turn = Rotation.from_quat([0.0, 0.0, -z, w])
        return turn, places[:3] - turn.apply(places[3:])

    @property
    def odometry(self) -> State:
        """`state` in a frame where its position and heading never jump, and so drift without bound."""
        frame = self._filter.state.alignment["odometry"]
        state = self.state.moved(np.array([frame[0], 0.0, 0.0, frame[1]]), frame[2:5], frame[5:])
        state.origin = None
        return state

    @property
    def ready(self) -> bool:
        """False while the filter levels itself: in its first second, and in the one after a long gap."""
        return not self._filter.state.alignment["levelling"]

    @property
    def heading_found(self) -> bool:
        """Whether the heading in the world's frame is known, to about 10°."""
        return bool(api.heading_found(self._filter.state.record))

    @property
    def at_rest(self) -> bool:
        return bool(self._filter.state.shared["stationarity"]["resting"])

    @property
    def prior_unfamiliar(self) -> bool:
        """Whether the prior found its latest interval unlike anything that it was trained on."""
        return bool(self._filter.state.shared["unfamiliar"])

    @property
    def prior_result(self) -> UpdateResult | None:
        """What became of the prior's latest interval; None before its first."""
        sensor = self._filter.state.sensors[layout.PRIOR]
        outcome, nis = int(sensor["report"][layout.OUTCOME]), float(sensor["report"][layout.NIS])
        result = UpdateResult(outcome <= layout.RECOVERED, REASONS[outcome], nis)
        return result if sensor["counts"].any() else None

    @property
    def learned_speed(self) -> LearnedSpeed:
        """What the live filter has learnt of a car's speed so far."""
        return LearnedSpeed(self._filter.state.speed_model.tobytes())

    @property
    def diagnostics(self) -> Diagnostics:
        return Diagnostics.of(self._filter.state.shared, self._filter.slots, self._filter.refused)

    def save(self, path: str | PathLike[str]) -> None:
        """Write all that the live filter and its prior remember to an HDF5 file, for `EKF.load`."""
        self._whole_filter()
        live = self._live_prior
        write_filter(path, self._journal, live.heard if live else 0, live.savable().memory() if live else {})

    @classmethod
    def load(cls, path: str | PathLike[str], prior: VelocityPrior | None = None) -> EKF:
        """A filter that goes on exactly as the saved one would. Pass the prior that it had."""
        if prior is not None:
            running.check_prior(prior)
        journal, heard, remembered = read_filter(path)
        if journal.filter.setup.has_prior != (prior is not None):
            had = "a prior; pass the same one" if prior is None else "no prior; pass none"
            raise ValueError(f"the filter in {path} had {had}.")
        ekf = cls.__new__(cls)
        ekf._open(prior, journal, live=True)
        if live := ekf._live_prior:
            live.savable().restore(remembered)
            live.heard = heard
        return ekf

    def __getstate__(self) -> dict[str, Any]:
        self._whole_filter()
        return vars(self) | {"_record": None, "_take_sample": None}  # `_resume` finds them again

    def _whole_filter(self) -> Filter:
        if self._journal.is_torn:
            raise RuntimeError(
                "this filter was interrupted while it undid an interrupted call, and cannot go on. "
                "Load a saved one, or make a new one."
            )
        return self._filter

    def _present(self, t: float) -> State:
        filter = self._whole_filter()
        leader, *others = filter.state.hypotheses
        state = filter.state_at(leader, t, with_covariance=True)
        if others and state.covariance is not None:
            state.covariance[layout.D_YAW, layout.D_YAW] += yaw_gsf.spread(filter)
        return state

    def _resume(self, t: float, gyro: ArrayLike, accel: ArrayLike) -> np.ndarray:
        """Before the first sample, and before the one that follows an exception."""
        state = self._whole_filter().state
        self._take_sample = memory.live_kernels()[0]
        if not state.clock["samples"]:
            t, rate, force = float(checked("t", t)), checked("gyro", gyro, 3), checked("accel", accel, 3)
            if not math.isfinite(np.vdot(rate, rate) + np.vdot(force, force)):
                raise self._refusal(t, gyro, accel)
            start_at(state, self._filter.setup, t, force)
            if t < state.clock["t"]:
                raise self._refusal(t, gyro, accel)
            self._journal.begin()
        else:
            self._record = state.record
        return state.record

    def _ask(self, prior: running.LivePrior) -> None:
        state = self._filter.state
        samples, prior.heard = state.samples(prior.heard), int(state.clock["samples"])
        if intervals := prior.push(*memory.columns_of(samples)):
            self._journal.fuse_intervals(_as_priors(intervals))

    def _refusal(self, t: float, gyro: ArrayLike, accel: ArrayLike) -> ValueError:
        try:
            checked("t", t), checked("gyro", gyro, 3), checked("accel", accel, 3)
        except ValueError as error:
            return error
        clock = self._filter.state.clock
        if t < clock["t"] and (clock["samples"] or self._filter.setup.initial):
            return ValueError(f"time runs backwards: t = {t} follows {clock['t']}. Feed samples in order.")
        if clock["long_gaps"] >= layout.MOST_LONG_GAPS:
            return ValueError(f"t = {t} follows yet another long gap; expected seconds, at 10 Hz or more.")
        return ValueError(f"the sample {gyro}, {accel} is too large to integrate; check its units.")


def rest_periods(recording: Recording) -> Array:
    """The starts and ends, (N, 2), of the spells of a second or more in which the IMU lay quiet."""
    log = EKF(rest=True, live=False).run(recording).diagnostics.log
    edges = np.flatnonzero(np.diff(log[:, layout.LOG_STILL], prepend=0, append=0)).reshape(-1, 2)
    ends = log[edges[:, 1] - 1, layout.TIME]
    starts = log[edges[:, 0], layout.TIME] - tuning.AVERAGING_TIME
    apart = starts[1:] > ends[:-1]  # a spell begins a second before it is noticed, so two may touch
    return np.column_stack([[*starts[:1], *starts[1:][apart]], [*ends[:-1][apart], *ends[-1:]]])


@cache
def _rehearse() -> None:
    """Take each live path once."""
    ekf = EKF(live=False)
    for t in (0.0, 0.01, 0.02):
        ekf.predict(t, (0.0, 0.0, 0.0), (0.0, 0.0, GRAVITY))
        ekf.update(Gnss(t / 2, (1.0, 1.0, 0.0), 1.0))
    _ = ekf.odometry, ekf.state.body.geodetic, ekf.heading_found


def _own(prior: VelocityPrior | None, name: str, kind: type) -> Any:
    """A setting that the prior carries with it, if any."""
    setting = getattr(prior, name, None)
    return setting if isinstance(setting, kind) else None


def _as_priors(intervals: MeanVelocity) -> Array:
    """Its rows, to be fused with the filter's `prior_errors`."""
    table = intervals.packed_rows.copy()
    table[:, layout.KIND] = layout.PRIOR_VELOCITY
    return table
