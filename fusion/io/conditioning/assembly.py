"""From a file's streams to a recording: repaired, on one clock, and in SI units."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from fusion._checks import Array, from_wxyz, typical_step
from fusion.io.conditioning import aiding, stamps, unit_detection, units
from fusion.io.conditioning.streams import TABLES, Log, Stream, as_trajectory, gap_length, tidied, tracked
from fusion.recording import Recording

_RATES = (1.0, 25_000.0)  # Hz
_MOST_RATE, _MOST_FORCE = 400.0, 5000.0  # rad/s, m/s²
_WORST_TILT = np.radians(25)
_LONGEST_HOLD = 1.0  # s that a magnetometer may be silent
_EARTH_FIELD = (10.0, 50.0, 1000.0)  # µT: the least, the usual, and the most with an offset from iron


def assemble(
    log: Log, gyro_unit: str | float | None, accel_unit: str | float | None, accel_sign: int | None
) -> Recording:
    """A unit or sign that is None is inferred."""
    streams, notes = log.streams, log.notes
    imu = _imu(log)
    origin_ns = stamps.origin_for(imu.stamps)
    t = imu.seconds(origin_ns)
    _check_clock(t, notes)
    gyro, accel = imu.values[:, :3], imu.values[:, 3:]
    accel_unit = accel_unit or unit_detection.accel_unit(t, gyro, accel, streams["accel"].unit, notes)
    accel = accel * (units.size("accel", accel_unit) * (accel_sign or _accel_sign(log, accel)))
    gyro_unit = gyro_unit or unit_detection.gyro_unit(
        t, gyro, accel, streams["gyro"].unit, log.likely_gyro_unit, notes
    )
    gyro = gyro * units.size("gyro", gyro_unit)
    # Binary logs have no checksums, so damage can pass for a number. Many such would be a wrong unit.
    rates, forces = (np.einsum("ij,ij->i", one, one) for one in (gyro, accel))
    wild = (rates > _MOST_RATE**2) | (forces > _MOST_FORCE**2)
    if 0 < wild.mean() < 0.02:
        notes.append(f"the IMU has {wild.sum()} samples beyond any sensor's range, left out.")
        imu, t, gyro, accel = imu[~wild], t[~wild], gyro[~wild], accel[~wild]
    recording = Recording(
        t,
        gyro,
        accel,
        mag=_magnetometer(streams["magnetometer"], imu, notes) if "magnetometer" in streams else None,
        attitude=_attitude(streams["attitude"], imu, accel) if "attitude" in streams else None,
        origin_ns=origin_ns,
        mounting=log.mounting,
        info=log.info | {"gyro_unit": str(gyro_unit), "accel_unit": str(accel_unit)},
    )
    recording = replace(recording, measurements=tuple(aiding.measurements(log, recording)))
    if "truth" in streams:
        try:
            recording = with_truth(recording, streams["truth"], notes)
        except ValueError as error:
            notes.append(f"{error} It is left out.")
    return recording


def _accel_sign(log: Log, accel: Array) -> int:
    """Physics cannot show it: with every sign reversed, a log is that of the mirrored motion."""
    if log.accel_sign is None:
        raise ValueError(
            "nothing shows which phone this is from, so the sign of its acceleration is unknown. Give "
            "--accel-sign -1 for an iPhone, or 1 for Android or an export that its app has standardised."
        )
    if log.accel_sign < 0:
        log.notes.append("accel is negated, since an iPhone reports the opposite of specific force.")
    elif log.format in TABLES and accel[:, 2].mean() < -0.5 * unit_detection.typical_size(accel):
        log.notes.append(
            "accel is negative along z, which is taken to point down. If it points up, as on an iPhone "
            "held face up, give --accel-sign -1."
        )
    return log.accel_sign


def _imu(log: Log) -> Stream:
    """Gyro and accel side by side, at the stamps of the faster, while both ran."""
    parts = [log.streams[kind] for kind in ("gyro", "accel", "gravity") if kind in log.streams]
    usable = [np.isfinite(part.values).all(axis=1) for part in parts]
    together = all(np.array_equal(part.stamps, parts[0].stamps) for part in parts)
    if together and np.all(usable, axis=0).sum() >= 0.9 * np.any(usable, axis=0).sum():
        imu = Stream("the IMU", parts[0].stamps, np.hstack([part.values for part in parts]))
        imu = tidied(_without_blanks(imu), log.notes, steady=True)
    else:
        imu = _aligned([tidied(part, log.notes, steady=True) for part in parts], log.notes)
    if len(parts) == 3:
        imu = replace(imu, values=np.hstack([imu.values[:, :3], imu.values[:, 3:6] + imu.values[:, 6:]]))
        log.notes.append(f"accel lacks gravity, so {parts[2].name} is added to it.")
    return imu


def _without_blanks(imu: Stream) -> Stream:
    """Some loggers write zeros until the sensor answers. No real IMU reads zero on all six axes."""
    blank = np.asarray(~imu.values.any(axis=1))
    return replace(imu, values=np.where(blank[:, None], np.nan, imu.values)) if 0 < blank.mean() < 1 else imu


def _aligned(parts: list[Stream], notes: list[str]) -> Stream:
    gyro, accel = parts[:2]
    gyro_step, accel_step = (typical_step(one.seconds(one.stamps[0])) for one in (gyro, accel))
    clock = accel.stamps if 1.5 * accel_step < gyro_step else gyro.stamps
    shared = clock[np.all([part.covers(clock) for part in parts], axis=0)]
    spans = f"gyro runs {_span(gyro.stamps)} and accel {_span(accel.stamps)}"
    if len(shared) < 2:
        raise ValueError(f"{spans}, so they do not overlap; expected one clock for both.")
    longest, both = max(np.ptp(one.stamps) for one in parts) / 1e9, np.ptp(shared) / 1e9
    if both < longest - 1 or len(shared) < 0.95 * len(clock):
        hint = " Are they from the same recording?" if both < longest / 2 else ""
        notes.append(f"{spans}: only the {len(shared)} samples over {both:.1f} s with both are kept.{hint}")
    return Stream("the IMU", shared, np.hstack([part.at(shared) for part in parts]))


def _span(ns: stamps.Stamps) -> str:
    return f"from {ns[0] / 1e9:.2f} to {ns[-1] / 1e9:.2f} s"


def _check_clock(t: Array, notes: list[str]) -> None:
    step = typical_step(t)
    if len(t) < 2 or not _RATES[0] <= 1 / step <= _RATES[1]:
        found = f"samples are {step:.3g} s apart" if step else "there is one distinct stamp"
        raise ValueError(
            f"{found}; expected {_RATES[0]:g} to {_RATES[1]:g} Hz. Check --time-unit, or give --rate."
        )
    steps = np.diff(t)
    if (gaps := steps > gap_length(t)).any():
        longest = f"the longest is {steps.max():.2f} s, at {t[steps.argmax()] - t[0]:.1f} s"
        notes.append(f"the IMU has {gaps.sum()} gap{'s' * int(gaps.sum() > 1)}, not filled; {longest}.")


def _magnetometer(field: Stream, imu: Stream, notes: list[str]) -> Array | None:
    """In µT at the IMU's stamps, and zero where it was silent. A field in no known unit is scaled."""
    field = tidied(field[np.flatnonzero(np.nan_to_num(field.values).any(axis=1))], notes)
    if not len(field):
        return None
    typical = unit_detection.typical_size(field.values)
    least, usual, most = _EARTH_FIELD
    if not least < typical * (size := units.size("mag", field.unit or "uT")) < most:
        fitting = (one for one in ("T", "gauss", "nT") if 20 < typical * units.size("mag", one) < 70)
        size = units.size("mag", unit) if (unit := next(fitting, None)) else usual / typical
        reading = f"read as {unit}" if unit else f"scaled to {usual:g} µT"
        notes.append(f"the magnetometer typically measures {typical:.3g}: {reading}.")
    heard = field.covers(imu.stamps, _LONGEST_HOLD)
    for end in field.stamps[[0, -1]]:
        heard |= np.abs(imu.stamps - end) < 0.1 * _LONGEST_HOLD * 1e9
    if heard.mean() < 0.9:
        notes.append(f"{field.name} is silent for {1 - heard.mean():.0%} of the IMU's time.")
    return field.at(imu.stamps) * (size * heard[:, None]) if heard.any() else None


def _attitude(wxyz: Stream, imu: Stream, accel: Array) -> Rotation | None:
    """The device's own estimate, if it is one in our convention. Nothing needs it, so nothing is noted."""
    wxyz = tidied(wxyz[np.abs(np.linalg.norm(wxyz.values, axis=1) - 1) < 0.05], [])
    if len(wxyz) < 2 or wxyz.covers(imu.stamps).mean() < 0.95:
        return None
    flips = np.cumprod(np.where(np.sum(wxyz.values[1:] * wxyz.values[:-1], axis=1) < 0, -1, 1))
    attitude = from_wxyz(replace(wxyz, values=wxyz.values * np.append(1, flips)[:, None]).at(imu.stamps))
    rows = slice(None, None, len(imu) // 20_000 + 1)
    return attitude if _is_upright(attitude[rows], accel[rows]) else None


def _is_upright(attitude: Rotation, accel: Array) -> bool:
    """Whether these attitudes turn specific force to the vertical, on average."""
    up = attitude.apply(accel).mean(axis=0)
    return bool(up[2] > np.cos(_WORST_TILT) * np.linalg.norm(up) > 0.6 * np.linalg.norm(accel, axis=1).mean())


def with_truth(recording: Recording, truth: Stream, notes: list[str]) -> Recording:
    truth = tracked(truth, notes)
    t, ours = truth.seconds(recording.origin_ns), recording.t
    inside = np.flatnonzero((t >= ours[0]) & (t <= ours[-1]))
    if len(inside) < 2:
        raise ValueError(
            f"{truth.name} runs {_span(truth.stamps)}, and the IMU {_span(stamps.of(recording))}; "
            "expected one clock for both."
        )
    if truth.values.shape[1] >= 7:
        rows = inside[:: len(inside) // 20_000 + 1]
        accel = recording.accel[np.searchsorted(ours, t[rows])]
        if not _is_upright(from_wxyz(truth.values[rows, 3:7]), accel):
            notes.append(
                f"the attitude in {truth.name} does not fit the IMU's tilt, so only its position is kept."
            )
            truth = replace(truth, values=truth.values[:, :3])
    return replace(recording, truth=as_trajectory(truth, recording.origin_ns))
