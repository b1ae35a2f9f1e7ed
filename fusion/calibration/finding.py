"""`fusion.calibrate`."""

from dataclasses import replace

import numpy as np

from fusion.calibration import clock
from fusion.calibration.delays import FIXES, clock_offsets, is_given, misfit, refined
from fusion.calibration.travel import travel_mounting
from fusion.calibration.wheels import checked_mounting, signed, wheels_of
from fusion.kernels.tuning import SIGNIFICANCE
from fusion.measurements.base import Measurement
from fusion.measurements.calibration import Calibration, Delay
from fusion.measurements.mean_velocity import VelocityPrior
from fusion.measurements.wheels import BodyVelocity, NoSideSlip
from fusion.mounting import Mounting
from fusion.recording import Recording, check_recording
from fusion.trajectory import Trajectory

_LONGEST = 900.0  # s; of a longer log, the stretch with the most turning is used
_FAR = 1.0  # s; a larger offset must also prove itself in the filter


def calibrate(
    recording: Recording, prior: VelocityPrior | None = None, *, mounting: Mounting | None = None
) -> Calibration:
    """What a log shows of its sensors' delays, clock offsets of up to a minute included, and of its mounting.

    It uses the IMU and `recording.measurements`, never truth. With a `prior`, a walk shows its clocks too.
    A `mounting` that you give is taken as it is; the log's own is checked.
    """
    check_recording(recording)
    notes: list[str] = []
    series = [one for one in recording.measurements if len(one) and isinstance(one, FIXES | BodyVelocity | NoSideSlip)]
    imu, found = _liveliest(recording), mounting or recording.mounting
    if wheels := wheels_of(recording):
        series[series.index(wheels)] = wheels = signed(recording, wheels, found, [])
        found = mounting or checked_mounting(recording, wheels, found, notes)
    calibration = Calibration(mounting=found)
    if fixes := [one for one in series if isinstance(one, FIXES)]:
        delays, track = _of_fixes(imu, series, fixes, calibration, prior, notes)
        calibration = Calibration(delays, found or (None if wheels or prior else travel_mounting(track)))
    if wheels or calibration.delays:  # once more, from close by
        delays = refined(imu, series if wheels else fixes, replace(calibration, mounting=found))[0]
        far = {name: one for name, one in calibration.delays.items() if abs(one.seconds) > _FAR}
        calibration = replace(calibration, delays=far | delays)
    learning = {one.name for one in series if one.stamp_delay}
    # Most other sensors are on time, and a rough estimate must not spoil their stamps.
    delays = {
        name: one
        for name, one in calibration.delays.items()
        if name in learning or abs(one.seconds) > SIGNIFICANCE * one.sigma
    }
    return Calibration(delays, calibration.mounting, tuple(notes))


def _of_fixes(
    imu: Recording,
    series: list[Measurement],
    fixes: list[Measurement],
    base: Calibration,
    prior: VelocityPrior | None,
    notes: list[str],
) -> tuple[dict[str, Delay], Trajectory]:
    offsets = clock_offsets(imu, series, prior, base.mounting)
    offsets = {one.name: offsets[one.name] for one in fixes if one.name in offsets and not is_given(one, fixes)}
    start = {name: Delay(-one.seconds, one.sigma) for name, one in offsets.items() if one.is_clear}
    far = [name for name, one in start.items() if abs(one.seconds) > _FAR]
    delays, track = refined(imu, fixes, replace(base, delays=start), prior if far else None)
    if far:
        unmoved = refined(imu, fixes, base, prior)
        if misfit(unmoved[1], far[0]) < misfit(track, far[0]):
            (delays, track), start, offsets[far[0]] = unmoved, {}, clock.UNKNOWN
    if unknown := [name for name, one in offsets.items() if not (one.revealed or name in start)]:
        notes.append(
            f"the motion does not show whether {' and '.join(unknown)} keeps the IMU's clock, or is up to "
            f"{clock.LARGEST_OFFSET:g} s off it. Its stamps are taken to be within a second."
        )
    return start | delays, track


def _liveliest(recording: Recording) -> Recording:
    bare = Recording(recording.t, recording.gyro, recording.accel)
    if bare.duration <= _LONGEST:
        return bare
    rows = slice(None, None, max(round(bare.rate), 1))
    t, turned = bare.t[rows], np.cumsum(np.linalg.norm(bare.gyro[rows], axis=1))
    start = t[np.argmax(np.interp(t + _LONGEST, t, turned) - turned)]
    return bare.between(start, start + _LONGEST)
