"""`fusion.calibrate`."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from fusion.calibration import clock
from fusion.calibration.delays import FAR, Trials, likelihood_gain
from fusion.calibration.platform import platform_of
from fusion.calibration.travel import travel_mounting
from fusion.calibration.wheels import checked_mounting, signed, wheels_of
from fusion.kernels.layout import TIME
from fusion.kernels.tuning import PRUNE_COST, SIGNIFICANCE
from fusion.measurements.base import Measurement
from fusion.measurements.beacon import Range
from fusion.measurements.calibration import Calibration, Delay
from fusion.measurements.gnss import Gnss, GnssVelocity
from fusion.measurements.heading import Heading
from fusion.measurements.mean_velocity import VelocityPrior
from fusion.measurements.pose import Pose
from fusion.measurements.position import Position, Velocity
from fusion.measurements.stored import can_store
from fusion.measurements.wheels import BodyVelocity, NoSideSlip
from fusion.mounting import Mounting
from fusion.recording import Recording, check_recording

_LONGEST = 900.0  # s; of a longer log, the stretch with the most turning is used


def calibrate(
    recording: Recording, prior: VelocityPrior | None = None, *, mounting: Mounting | None = None
) -> Calibration:
    """What a log shows of its platform, its mounting, and its sensors' delays of up to a minute.

    It uses the IMU and `recording.measurements`, never truth. With a `prior`, a walk shows its clocks too.
    A `mounting` that you give is taken as it is; the log's own is checked.
    """
    check_recording(recording)
    notes: list[str] = []
    recording = replace(recording, measurements=joined(recording.measurements))
    series, found = list(recording.measurements), mounting or recording.mounting
    if wheels := wheels_of(recording):
        series[series.index(wheels)] = mended = signed(recording, wheels, found, [])
        found = mounting or checked_mounting(recording, mended, found, notes)
    places = [one for one in series if isinstance(one, Gnss | Position | Pose | Range)]
    fixes = [*places, *(one for one in series if isinstance(one, Velocity | Heading))]
    speeds = [one for one in series if isinstance(one, BodyVelocity | NoSideSlip)]
    free = [one.name for one in (*fixes, *speeds) if not (_is_stated(one) or isinstance(one, NoSideSlip))]
    trials = Trials(_liveliest(recording), found, speeds, prior)

    rough = _offsets(trials, [one for one in fixes if one.name in free])
    fine: dict[str, Delay] = {}
    refuted: tuple[str, ...] = ()
    # Places first and by themselves, since a receiver's velocity would pass its own errors on to their delay.
    for group in [places] * (0 < len(places) < len(fixes)) + [fixes] * bool(fixes):
        learnt, track = trials.learn(group, rough | fine, [name for name in free if name not in fine])
        fine |= learnt
    if speeds:
        left = [name for name in free if name not in fine]
        learnt, aided = trials.learn([*fixes, *speeds], rough | fine, left)
        if (
            places
            and likelihood_gain(trials.run(fixes, rough | fine, left), aided, places[0].name) > PRUNE_COST
        ):
            refuted, learnt = ((wheels or speeds[0]).name,), {}
        fine |= {name: one for name, one in learnt.items() if abs(one.seconds) < FAR / 2 or name in rough}
    trials.speeds = [one for one in speeds if one.name not in refuted]
    platform = platform_of(trials, fixes, rough | fine, track) if places else None
    if fixes and not (found or wheels) and (platform == "car" or not (prior or platform)):
        found = travel_mounting(track)

    notes += [
        f"the motion does not show whether {one.name} keeps the IMU's clock, or is up to "
        f"{clock.LARGEST_OFFSET:g} s off it. Its stamps are taken to be right to a second."
        for one in places
        if one.name in free and one.name not in rough | fine and not isinstance(one, Range)
    ]
    # A sensor that does not learn its delay is most likely on time, and a rough estimate must not spoil that.
    learning = {one.name for one in series if one.stamp_delay}
    clear = {
        name: one
        for name, one in fine.items()
        if name in learning or abs(one.seconds) > SIGNIFICANCE * one.sigma
    }
    far = {name: one for name, one in rough.items() if abs(one.seconds) > FAR}
    return Calibration(far | clear, found, tuple(notes), refuted, platform)


def joined(series: Iterable[Measurement]) -> tuple[Measurement, ...]:
    """One series for each built-in sensor that has samples, in time order."""
    parts: dict[object, list[Measurement]] = {}
    for one in filter(len, series):
        parts.setdefault((type(one), one.name, one.dimension) if can_store(one) else id(one), []).append(one)
    return tuple(map(_in_one, parts.values()))


def _in_one(pieces: list[Measurement]) -> Measurement:
    if len(pieces) == 1:
        return pieces[0]
    table = np.concatenate([one.packed_rows for one in pieces])
    return pieces[0].with_table(table[np.argsort(table[:, TIME], kind="stable")])


def _is_stated(sensor: Measurement) -> bool:
    """Whether the user has given its delay."""
    delay = sensor.stamp_delay
    return delay is not type(sensor).stamp_delay and not (delay and delay.sigma)


def _offsets(trials: Trials, fixes: list[Measurement]) -> dict[str, Delay]:
    """A receiver's velocity is on the clock of its fixes."""
    receiver = next((one for one in fixes if isinstance(one, Gnss)), None)
    offsets: dict[str, Delay | None] = {}
    for one in fixes:
        offsets[one.name] = (
            offsets[receiver.name] if receiver and isinstance(one, GnssVelocity) else trials.offset(one)
        )
    return {name: offset for name, offset in offsets.items() if offset}


def _liveliest(recording: Recording) -> Recording:
    bare = Recording(recording.t, recording.gyro, recording.accel)
    if bare.duration <= _LONGEST:
        return bare
    rows = slice(None, None, max(round(bare.rate), 1))
    t, turned = bare.t[rows], np.cumsum(np.linalg.norm(bare.gyro[rows], axis=1))
    start = t[np.argmax(np.interp(t + _LONGEST, t, turned) - turned)]
    return bare.between(start, start + _LONGEST)
