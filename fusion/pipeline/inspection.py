"""What a log holds, and what a run would make of it."""

from dataclasses import dataclass

import numpy as np

from fusion.arrays import Array
from fusion.ekf import EKF, rest_periods
from fusion.io.streams import gap_length
from fusion.noise import GRAVITY
from fusion.pipeline.planning import ON_FOOT, plan_for, why_not_on_foot
from fusion.pipeline.settings import PriorLoader, Settings
from fusion.pipeline.wheel_mounting import roll_pitch_yaw
from fusion.recording import Recording

_SMALLEST_RANGES = {"gyro": np.radians(125), "accel": 2 * GRAVITY}  # chips double these
_SHARP, _BLURRED = 0.002, 0.08  # shares of the range; calibration and resampling blur its end


@dataclass(frozen=True)
class Inspection:
    """`gaps` and `rests` are rows of start and end, in seconds from the first sample.

    `clipped` gives, by sensor, how many samples sit at the end of its range, and where that is.
    `unfamiliar` is the share of the motion that is unlike the pedestrian prior's training, if it was run.
    """

    recording: Recording
    gaps: Array
    rests: Array
    clipped: dict[str, tuple[int, float]]
    unfamiliar: float | None
    verdict: str
    plan: str
    notes: tuple[str, ...]

    def __str__(self) -> str:
        r, info = self.recording, self.recording.info
        rows = [("format", r.format), ("topics", info.get("topics")), ("platform", info.get("platform"))]
        rows += [("IMU", f"{len(r)} samples over {r.duration:.1f} s at {r.rate:.1f} Hz")]
        rows += [("clock", f"starts at {r.origin_ns / 1e9 + r.t[0]:.3f} s")]
        for name, unit, values in (
            ("gyro", "rad/s", r.gyro),
            ("accel", "m/s2", r.accel),
            ("magnetometer", "µT", r.mag),
        ):
            if values is not None:
                sizes, logged = np.linalg.norm(values, axis=1), info.get(f"{name}_unit", unit)
                rows += [
                    (
                        name,
                        f"typically {np.median(sizes):.3g} and at most {sizes.max():.3g} {unit}"
                        + f", logged in {logged}" * (logged != unit),
                    )
                ]
        rows += [(one.name, f"{len(one)} samples of {type(one).__name__}") for one in r.measurements]
        if r.mounting:
            rows += [
                ("mounting", f"{roll_pitch_yaw(r.mounting.rotation)}, at {r.mounting.offset.round(3)} m")
            ]
        if r.truth:
            rows += [
                (
                    "truth",
                    f"{len(r.truth)} rows, {'with' if r.truth.attitude_wxyz is not None else 'no'} attitude",
                )
            ]
        clipping = [f"{name}: {count} samples at ±{end:.3g}" for name, (count, end) in self.clipped.items()]
        rows += [
            ("gaps", _spells(self.gaps)),
            ("clipping", "; ".join(clipping) or "none"),
            ("at rest", _spells(self.rests)),
        ]
        rows += [
            (f"{ON_FOOT} prior", self.verdict),
            ("a run", self.plan),
            *(("note", one) for one in self.notes),
        ]
        return "\n".join(f"{name:<17} {text}" for name, text in rows if text)


def inspect(recording: Recording, load_prior: PriorLoader) -> Inspection:
    t = recording.t - recording.t[0]
    before = np.flatnonzero(np.diff(t) > gap_length(t))
    clipped = {
        name: found
        for name, least in _SMALLEST_RANGES.items()
        if (found := _clipping(getattr(recording, name), least))[0]
    }
    notes, rests = list(recording.notes), np.empty((0, 2))
    try:
        plan = plan_for(recording, Settings())
        described = f"fuses {plan}" + "; nothing holds the position" * (not plan.is_held)
        notes += plan.notes
        rests = rest_periods(recording) - recording.t[0]
    except ValueError as error:
        described = f"stops: {error}"
    gaps = np.column_stack([t[before], t[before + 1]])
    return Inspection(
        recording, gaps, rests, clipped, *_suitability(recording, load_prior), described, tuple(notes)
    )


def _suitability(recording: Recording, load_prior: PriorLoader) -> tuple[float | None, str]:
    if reason := why_not_on_foot(recording):
        return None, f"does not suit: {reason}"
    try:
        diagnostics = EKF(load_prior(ON_FOOT), live=False).run(recording).diagnostics
    except ValueError as error:
        return None, f"does not suit: {error}"
    verdict = "does not suit" if diagnostics.prior_out_of_depth else "suits"
    return (
        diagnostics.unfamiliar,
        f"{verdict}: {diagnostics.unfamiliar:.0%} of the motion is unlike its training",
    )


def _clipping(values: Array, least_range: float) -> tuple[int, float]:
    """Unlike a true peak, the end of a range is reached more often than the values just below it."""
    rows, end = np.zeros(len(values), bool), 0.0
    for side in (one for axis in values.T for one in (axis, -axis) if one.max() >= 0.9 * least_range):
        shortfall, doublings = 1 - side / side.max(), np.log2(side.max() / least_range)
        usual = abs(doublings - round(doublings)) < 0.1
        for band, fewest in [(_SHARP, 4), (_BLURRED, 30)] if usual else [(_SHARP, 10)]:
            at_end = shortfall < band
            if at_end.sum() >= max(fewest, 2 * np.sum(~at_end & (shortfall < 2 * band))):
                rows, end = rows | at_end, max(end, float(side.max()))
                break
    return int(rows.sum()), end


def _spells(spells: Array) -> str:
    if not len(spells):
        return "none"
    listed = ", ".join(f"{start:.2f} to {end:.2f} s" for start, end in spells[:5]) + ", …" * (len(spells) > 5)
    return f"{len(spells)}, {np.diff(spells).sum():.2f} s in all: {listed}"
