"""The filter that users hold."""

import math
from collections.abc import Iterable
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fusion.arrays import checked, require_type
from fusion.batch import filter_log, schedule
from fusion.kernels import advance, memory
from fusion.measurements.base import Measurement, UpdateResult, check_measurement
from fusion.measurements.mean_velocity import PriorStream, VelocityPrior, packed
from fusion.noise import GRAVITY, ImuNoise, PriorErrors
from fusion.plausibility import check_rate, check_recording, check_units
from fusion.priors import running
from fusion.recording import Recording
from fusion.startup import from_initial, new_core, start_at
from fusion.state import ERROR_SIZE, State
from fusion.trajectory import Trajectory
from fusion.updating import Updater, nis_threshold, result_of

LOWEST_RATE = 10.0  # Hz


class EKF:
    """An error-state Kalman filter over attitude, velocity, position and both IMU biases.

    Feed it live with `predict` and `update`, or give `run` a whole recording: the trajectory is the same.

    prior: a learned velocity model, which the filter runs and fuses by itself.
    initial: a known start. Without it the filter levels itself during the first second.
    noise: an `ImuNoise`, or the name of a preset.
    gate: the share of good measurements that pass the outlier test; 1 passes everything.
    recover_after: a sensor rejected for this many seconds, and over three times in a row, is believed again.
    """

    def __init__(
        self,
        prior: VelocityPrior | None = None,
        *,
        initial: State | None = None,
        noise: ImuNoise | str = "phone",
        prior_errors: PriorErrors | None = None,
        gate: float = 0.999,
        recover_after: float = 2.0,
        gravity: float = GRAVITY,
    ) -> None:
        if prior is not None:
            running.check_prior(prior)
        if not 0 < gate <= 1:
            raise ValueError(f"gate is {gate}; expected a probability such as 0.999, not a χ² value.")
        if not recover_after >= 0:
            raise ValueError(f"recover_after is {recover_after}; expected seconds, zero or more.")
        noise = ImuNoise.preset(noise) if isinstance(noise, str) else noise
        require_type("noise", noise, ImuNoise, "A preset's name will do too.")
        if initial is not None:
            require_type("initial", initial, State)
        require_type("prior_errors", prior_errors or PriorErrors(), PriorErrors)
        self._prior, self._initial, self._gate = prior, initial, gate
        self._fresh_core = new_core(
            initial,
            noise,
            None if prior is None else prior_errors or PriorErrors(),
            float(checked("gravity", gravity)),
        )
        self._fresh_core["recover_after"] = recover_after
        self._fresh_core["prior_threshold"] = nis_threshold(gate, 3)

        self._live = self._fresh_updater()
        self._started = False
        self._stream = None if prior is None else prior.open()
        self._unheard: list[tuple[float, ...]] = []  # samples that the prior has yet to see

    def predict(self, t: float, gyro: ArrayLike, accel: ArrayLike) -> None:
        """Take one IMU sample, and run the prior if it is due."""
        g: Any = gyro
        a: Any = accel
        try:
            wx, wy, wz = g.tolist() if type(g) is np.ndarray else g
            fx, fy, fz = a.tolist() if type(a) is np.ndarray else a
            sample = float(t), float(wx), float(wy), float(wz), float(fx), float(fy), float(fz)
        except (TypeError, ValueError):
            raise self._refusal(t, gyro, accel) from None
        if not self._started:
            self._start(sample)
        for copy in self._live.copies:
            status = advance.take_sample(copy.core, *sample)
        if status == advance.REFUSED:
            raise self._refusal(t, gyro, accel)
        if self._stream is not None:
            self._unheard.append(sample)
            if status == advance.TICKED:
                self._consult(self._stream)

    def update(self, measurement: Measurement) -> UpdateResult:
        """Fuse a measurement at its own time, up to 3 s back. For a series, the last sample's result."""
        check_measurement(measurement)
        if len(measurement) == 0:
            raise ValueError(f"{measurement!r} is empty; expected at least one sample.")
        if not self._started and self._initial is None:
            return result_of(memory.TOO_NEW)
        if len(measurement) == 1:
            return self._live.update(measurement, 0)
        trial = deepcopy(self._live)  # a user's model may fail half-way through
        results = [trial.update(measurement, row) for row in range(len(measurement))]
        self._live = trial
        return results[-1]

    def run(self, recording: Recording, measurements: Iterable[Measurement] = ()) -> Trajectory:
        """Filter a whole recording afresh, from its IMU and exactly these measurements.

        Each row is what a live filter knew at that sample. The live filter is left untouched.
        """
        check_recording(recording)
        recording, gravity = from_initial(recording, self._initial), self._fresh_core["gravity"][0]
        check_rate(recording, LOWEST_RATE, "the filter")
        updater = self._fresh_updater()
        if self._initial is None:
            check_units(recording, gravity)
        start_at(updater.copies[0].core, self._initial, recording.t[0], recording.accel[0])
        events = schedule(recording.t, measurements)
        intervals = None if self._prior is None else running.run_prior(self._prior, recording, gravity)
        return filter_log(updater, recording, events, intervals)

    @property
    def state(self) -> State:
        """The best estimate at the newest sample: a copy, with its covariance."""
        t, vector, covariance = advance.snapshot(self._live.copies[0].core)
        return State.from_vector(t, vector, covariance[:ERROR_SIZE, :ERROR_SIZE])

    @property
    def ready(self) -> bool:
        """False while the filter levels itself: in its first second, and in the one after a long gap."""
        return not self._live.copies[0].core["levelling"][0]

    @property
    def prior_result(self) -> UpdateResult | None:
        """What became of the prior's latest interval; None before its first."""
        f = self._live.copies[0].core[0]
        return None if f["prior_outcome"] < 0 else result_of(int(f["prior_outcome"]), float(f["prior_nis"]))

    def _consult(self, stream: PriorStream) -> None:
        block, self._unheard = np.array(self._unheard), []
        try:
            intervals = running.push(stream, block[:, 0].copy(), block[:, 1:4].copy(), block[:, 4:].copy())
        except ValueError as error:
            raise ValueError(
                f"the sample was taken, but the prior failed and is skipped this once: {error}"
            ) from error
        if intervals:
            arrays = packed(intervals)
            for copy in self._live.copies:
                advance.take_intervals(copy.core, *arrays)

    def _fresh_updater(self) -> Updater:
        return Updater(self._fresh_core.copy(), self._gate, own_frame=self._initial is None)

    def _start(self, sample: tuple[float, ...]) -> None:
        t = sample[0]
        if not math.isfinite(t + sum(reading * reading for reading in sample[1:])):
            raise self._refusal(t, sample[1:4], sample[4:])
        start_at(self._live.copies[0].core, self._initial, t, np.array(sample[4:]))
        self._started = True

    def _refusal(self, t: float, gyro: ArrayLike, accel: ArrayLike) -> ValueError:
        try:
            checked("t", t), checked("gyro", gyro, 3), checked("accel", accel, 3)
        except ValueError as error:
            return error
        if self._started and t < self.state.t:
            return ValueError(f"time runs backwards: t = {t} follows {self.state.t}. Feed samples in order.")
        if self._live.copies[0].core["long_gaps"][0] >= advance.MOST_LONG_GAPS:
            return ValueError(
                f"t = {t} is yet another long gap after {self.state.t}; expected seconds, at 10 Hz or more."
            )
        return ValueError(f"the sample {gyro}, {accel} is too large to integrate; check its units.")
