"""The filter that users hold."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import cache
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from fusion._checks import Array, check_rate, check_units, checked, require_type
from fusion.diagnostics import Diagnostics
from fusion.estimator import anchoring, error_state
from fusion.estimator.batch import filter_log, listed
from fusion.estimator.error_state import NO_NUMBERS, NO_ROWS
from fusion.estimator.initialization import UP, Setup, new_core, remounted, start_at
from fusion.estimator.replay import Journal
from fusion.estimator.rts import smooth_log
from fusion.estimator.yaw_gsf import Bank
from fusion.geodesy import checked_origin
from fusion.kernels import layout, propagation
from fusion.measurements.base import REASONS, Measurement, UpdateResult, check_measurement
from fusion.measurements.gnss import Gnss
from fusion.measurements.mean_velocity import VelocityPrior
from fusion.measurements.pose import RelativePose
from fusion.mounting import UNMOUNTED, Mounting
from fusion.noise import GRAVITY, ImuNoise, PriorErrors
from fusion.priors import running
from fusion.recording import Recording, check_recording, from_initial
from fusion.state import State
from fusion.trajectory import Trajectory

LOWEST_RATE = 10.0  # Hz
LONGEST_FORECAST = 1.0  # s
_new_result = tuple.__new__


class EKF:
    """An error-state Kalman filter over attitude, velocity, position and both IMU biases.

    Feed it live with `predict` and `update`, or give `run` a whole recording: the trajectory is the same.

    prior: a learned velocity model, which the filter runs and fuses by itself.
    initial: the IMU's known start. Without it the filter levels itself during the first second.
    noise: an `ImuNoise`, or the name of a preset. By default the prior's own; else "phone" with a prior,
        and "consumer" without one.
    mounting: where the IMU sits on the body that lever arms, wheels, headings and poses refer to.
        In `run`, by default, the recording's own.
    planar: the body stays on one level floor.
    rest: a very quiet IMU means standing still. By default, only with a prior or wheels.
    origin: the latitude, longitude and height of the frame's zero. By default, the first GNSS fix.
    gate: the share of good measurements that pass the outlier test; 1 passes everything.
    recover_after: a sensor rejected for this many seconds, and over three times in a row, is believed again.
    live: load or compile all that live calls need now, so that none stalls later. `run` alone needs less.
    """

    def __init__(
        self,
        prior: VelocityPrior | None = None,
        *,
        initial: State | None = None,
        noise: ImuNoise | str | None = None,
        prior_errors: PriorErrors | None = None,
        mounting: Mounting | None = None,
        planar: bool = False,
        rest: bool | None = None,
        origin: ArrayLike | None = None,
        gate: float = 0.999,
        recover_after: float = 2.0,
        gravity: float = GRAVITY,
        live: bool = True,
    ) -> None:
        if prior is not None:
            running.check_prior(prior)
        if not 0 < gate <= 1:
            raise ValueError(f"gate is {gate}; expected a probability such as 0.999, not a χ² value.")
        if not recover_after >= 0:
            raise ValueError(f"recover_after is {recover_after}; expected seconds, zero or more.")
        noise = noise or _own(prior, "noise", ImuNoise) or ("consumer" if prior is None else "phone")
        noise = ImuNoise.preset(noise) if isinstance(noise, str) else noise
        require_type("noise", noise, ImuNoise, "A preset's name will do too.")
        if initial is not None:
            require_type("initial", initial, State)
        errors = prior_errors or _own(prior, "errors", PriorErrors) or PriorErrors()
        require_type("prior_errors", errors, PriorErrors)
        require_type("mounting", mounting := mounting or UNMOUNTED, Mounting)
        gravity = float(checked("gravity", gravity))
        place = None if origin is None else checked_origin(origin)

        has_prior = prior is not None
        core = new_core(initial, noise, errors if has_prior else None, mounting, gate)
        core["gravity"], core["recover_after"], core["planar"] = gravity, recover_after, planar
        core["watches_rest"], core["wheels_allow_rest"] = has_prior if rest is None else rest, rest is None
        self._open(
            prior,
            Setup(error_state.frozen(core), initial, mounting, place, gate, gravity, has_prior, planar),
            live,
        )

    def _open(self, prior: VelocityPrior | None, setup: Setup, live: bool) -> None:
        self._prior, self._bank = prior, Bank(setup)
        self._journal = Journal(self._bank)
        self._stream = None if prior is None else prior.open()
        self._heard = 0  # samples that the prior has seen
        self._settle()
        if live:
            _rehearse()
            running.rehearse(prior)

    def _settle(self) -> None:
        """Note what the quick paths need. They serve a filter that has begun and is one copy."""
        begun, copies = bool(self._journal.checkpoints), self._bank.copies
        self._core = copies[0].core if begun and len(copies) == 1 else None
        self._wake_at = self._journal.wake_at
        if begun:
            self._take_sample, self._take_measurement = error_state.live_kernels()

    def predict(self, t: float, gyro: ArrayLike, accel: ArrayLike) -> None:
        """Take one IMU sample, and run the prior if it is due."""
        g: Any = gyro
        a: Any = accel
        try:
            wx, wy, wz = g.tolist() if type(g) is np.ndarray else g
            fx, fy, fz = a.tolist() if type(a) is np.ndarray else a
            t, core = float(t), self._core
            if core is not None:
                status = self._take_sample(core, t, wx, wy, wz, fx, fy, fz)  # which refuses all but numbers
            else:
                readings = [float(reading) for reading in (wx, wy, wz, fx, fy, fz)]
        except (TypeError, ValueError):
            raise self._refusal(t, gyro, accel) from None
        if core is None:
            status = self._take_slowly(t, *readings)
        if status:
            if status == propagation.REFUSED:
                raise self._refusal(t, gyro, accel)
            self._tick(t)
        if t >= self._wake_at:
            try:
                self._journal.keep_up(t)
            finally:
                self._settle()

    def update(self, measurement: Measurement) -> UpdateResult:
        """Fuse a measurement at its own time, up to 3 s back. For a series, the last sample's result."""
        if isinstance(measurement, Measurement) and (core := self._core) is not None:
            table = measurement.packed_rows.copy()
            slot = self._bank.slots.get((measurement.name, measurement.kernel_model))
            if slot is not None and measurement.kernel_model != layout.RELATIVE_POSE:
                outcome, nis, t = self._take_measurement(core, slot, table, NO_ROWS, NO_NUMBERS, False)
                if outcome != layout.NEEDS_CARE:
                    self._journal.entries.append((t, False, measurement, table))
                    return _new_result(UpdateResult, (outcome <= layout.RECOVERED, REASONS[outcome], nis))
        check_measurement(measurement)
        if len(measurement) == 0:
            raise ValueError(f"{measurement!r} is empty; expected at least one sample.")
        try:
            with self._journal.undoing_on_error():
                return [self._update_slowly(measurement[row]) for row in range(len(measurement))][-1]
        finally:
            self._settle()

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
        setup, series = self._bank.setup, listed(measurements)
        if recording.mounting and setup.mounting is UNMOUNTED:
            setup = remounted(setup, recording.mounting)
        recording = from_initial(recording, setup.initial)
        check_rate(recording.t, LOWEST_RATE, "the filter")
        if setup.initial is None:
            check_units(recording.t, recording.gyro, recording.accel, setup.gravity)
        intervals = None if self._prior is None else running.run_prior(self._prior, recording, setup.gravity)
        through = smooth_log if smooth else filter_log
        return through(Bank(setup, keeps_moves=True), recording, series, intervals, odometry)

    @property
    def state(self) -> State:
        """The IMU's state at the newest sample: a copy, with its covariance. `.body` is the body's."""
        return self._bank.present(self._bank.core["t"].item())

    def state_at(self, t: float) -> State:
        """The state up to 1 s ahead, if the IMU's last reading holds, or up to 3 s back, as it seems now."""
        bank, t = self._bank, float(checked("t", t))
        now = bank.core["t"].item()
        if not now - layout.HISTORY_TIME <= t <= now + LONGEST_FORECAST or (
            t != now and not self._journal.checkpoints
        ):
            raise ValueError(
                f"t is {t}; expected at most {layout.HISTORY_TIME:g} s before the newest sample, at {now}, "
                f"or {LONGEST_FORECAST:g} s after it."
            )
        return bank.present(t)

    @property
    def map_from_odom(self) -> tuple[Rotation, Array]:
        """The turn and then the shift from odometry to the world: ROS's transform from `map` to `odom`."""
        w, z, *places = self._bank.core["odometry"][0].tolist()
        turn = Rotation.from_quat([0.0, 0.0, -z, w])
        return turn, places[:3] - turn.apply(places[3:])

    @property
    def odometry(self) -> State:
        """`state` in a frame where its position and heading never jump, and so drift without bound."""
        frame = self._bank.core["odometry"][0]
        state = self.state.moved(np.array([frame[0], 0.0, 0.0, frame[1]]), frame[2:5], frame[5:])
        state.origin = None
        return state

    @property
    def ready(self) -> bool:
        """False while the filter levels itself: in its first second, and in the one after a long gap."""
        return not self._bank.core["levelling"][0]

    @property
    def heading_found(self) -> bool:
        """Whether the heading in the world's frame is known, to about 10°."""
        f = self._bank.core[0]
        sure = anchoring.heading_variance(self._bank.core) < layout.SURE_HEADING**2
        return bool(f["heading_known"] and not f["searching"] and sure)

    @property
    def at_rest(self) -> bool:
        return bool(self._bank.core["resting"][0])

    @property
    def prior_unfamiliar(self) -> bool:
        """Whether the prior found its latest interval unlike anything that it was trained on."""
        return bool(self._bank.core["unfamiliar"][0])

    @property
    def prior_result(self) -> UpdateResult | None:
        """What became of the prior's latest interval; None before its first."""
        sensor = self._bank.core["sensors"][0, layout.PRIOR]
        return _result_of(sensor["report"]) if sensor["counts"].any() else None

    @property
    def diagnostics(self) -> Diagnostics:
        return Diagnostics.of(self._bank.core[0], self._bank.slots, self._bank.refused)

    def save(self, path: str | PathLike[str]) -> None:
        """Write all that the live filter and its prior remember to an HDF5 file, for `EKF.load`."""
        from fusion.estimator.checkpoint import write_filter

        write_filter(path, self._bank, self._journal, self._stream, self._heard)

    @classmethod
    def load(cls, path: str | PathLike[str], prior: VelocityPrior | None = None) -> EKF:
        """A filter that goes on exactly as the saved one would. Pass the prior that it had."""
        from fusion.estimator.checkpoint import SavedFilter

        if prior is not None:
            running.check_prior(prior)
        saved, ekf = SavedFilter(path), cls.__new__(cls)
        ekf._open(prior, saved.setup, True)
        ekf._heard = saved.restore(ekf._bank, ekf._journal, ekf._stream)
        ekf._settle()
        return ekf

    def _take_slowly(self, t: float, *readings: float) -> int:
        if not self._journal.checkpoints:
            if not math.isfinite(t + sum(reading * reading for reading in readings)):
                return propagation.REFUSED
            start_at(self._bank.core, self._bank.setup.initial, t, np.array(readings[3:]))
            if t < self._bank.core["t"][0]:
                return propagation.REFUSED
            self._journal.begin()
        for copy in self._bank.copies:
            status = error_state.live_kernels().take_sample(copy.core, t, *readings)
        return status

    def _update_slowly(self, sample: Measurement) -> UpdateResult:
        bank, origin = self._bank, self._bank.origin
        if not len(sample := bank.localised(sample)):
            return UpdateResult(False, REASONS[layout.NOT_READY], math.nan)
        slot, begun = bank.slot(sample), self._journal.checkpoints or bank.setup.initial
        outcome = bank.out_of_reach(float(sample.t[0])) if begun else layout.TOO_NEW
        if not outcome and isinstance(sample, RelativePose):
            start = float(sample.start[0])
            if bank.core["sensors"]["marked_at"][0, slot] != start and not bank.out_of_reach(start):
                self._journal.fuse(sample.marks(start), is_mark=True)
        if not outcome and (report := self._journal.fuse(sample)) is not None:
            if isinstance(sample, RelativePose):  # the next step most likely starts here
                self._journal.fuse(sample.marks(sample.t), is_mark=True)
            return _result_of(report)
        outcome, bank.origin = outcome or layout.TOO_OLD, origin
        bank.refused[slot, outcome] += 1
        return UpdateResult(False, REASONS[outcome], math.nan)

    def _tick(self, t: float) -> None:
        intervals = None
        try:
            if self._stream is not None:
                core = self._bank.core
                first, self._heard = self._heard, core["samples"].item()
                intervals = running.push(self._stream, *error_state.samples_of(core, first, self._heard))
        except ValueError as error:
            raise ValueError(
                f"the sample was taken, but the prior failed and is skipped this once: {error}"
            ) from error
        finally:
            self._journal.tick(t, intervals)

    def _refusal(self, t: float, gyro: ArrayLike, accel: ArrayLike) -> ValueError:
        try:
            checked("t", t), checked("gyro", gyro, 3), checked("accel", accel, 3)
        except ValueError as error:
            return error
        f = self._bank.core[0]
        if t < f["t"] and (f["samples"] or self._bank.setup.initial):
            return ValueError(f"time runs backwards: t = {t} follows {f['t']}. Feed samples in order.")
        if f["long_gaps"] >= propagation.MOST_LONG_GAPS:
            return ValueError(
                f"t = {t} is yet another long gap after {f['t']}; expected seconds, at 10 Hz or more."
            )
        return ValueError(f"the sample {gyro}, {accel} is too large to integrate; check its units.")


def rest_periods(recording: Recording) -> Array:
    """The starts and ends, (N, 2), of the spells of a second or more in which the IMU lay quiet."""
    log = EKF(rest=True, live=False).run(recording).diagnostics.log
    edges = np.flatnonzero(np.diff(log[:, layout.LOG_QUIET], prepend=0, append=0)).reshape(-1, 2)
    ends = log[edges[:, 1] - 1, layout.TIME]
    starts = log[edges[:, 0], layout.TIME] - layout.QUIET_BLOCKS / layout.TICKS_PER_SECOND
    apart = starts[1:] > ends[:-1]  # a spell begins a second before it is noticed, so two may touch
    return np.column_stack(
        [starts[:1].tolist() + starts[1:][apart].tolist(), [*ends[:-1][apart], *ends[-1:]]]
    )


@cache
def _rehearse() -> None:
    """Take each live path once."""
    ekf = EKF(live=False)
    for t in (0.0, 0.01, 0.02):
        ekf.predict(t, 0.0 * UP, GRAVITY * UP)
        ekf.update(Gnss(t / 2, (1.0, 1.0, 0.0), 1.0))
    _ = ekf.odometry, ekf.state.body.geodetic


def _own(prior: VelocityPrior | None, name: str, kind: type) -> Any:
    """A setting that the prior carries with it, if any."""
    setting = getattr(prior, name, None)
    return setting if isinstance(setting, kind) else None


def _result_of(report: Array) -> UpdateResult:
    outcome = int(report[layout.OUTCOME])
    return UpdateResult(outcome <= layout.RECOVERED, REASONS[outcome], float(report[layout.NIS]))
