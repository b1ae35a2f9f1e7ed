"""What a log holds, and what a run would make of it."""

import numpy as np

from fusion._checks import Array
from fusion.estimator.ekf import EKF, rest_periods
from fusion.io.conditioning.streams import gap_length
from fusion.measurements.calibration import Calibration
from fusion.noise import GRAVITY
from fusion.pipeline.planning import ON_FOOT, plan_for, why_not_on_foot
from fusion.pipeline.settings import PriorLoader, Settings
from fusion.recording import Recording

_SMALLEST_RANGES = {"gyro": np.radians(125), "accel": 2 * GRAVITY}  # chips double these
_SHARP, _BLURRED = 0.002, 0.08  # shares of the range; calibration and resampling blur its end


class Inspection:
    """`gaps` and `rests` are rows of start and end, in seconds from the first sample.

    `clipped` gives, by sensor, how many samples sit at the end of its range, and where that is.
    """

    def __init__(self, recording: Recording, load_prior: PriorLoader) -> None:
        self.recording, self.notes = recording, list(recording.notes)
        t = recording.t - recording.t[0]
        before = np.flatnonzero(np.diff(t) > gap_length(t))
        self.gaps, self.rests = np.column_stack([t[before], t[before + 1]]), np.empty((0, 2))
        ends = {name: _clipping(getattr(recording, name), least) for name, least in _SMALLEST_RANGES.items()}
        self.clipped = {name: (count, end) for name, (count, end) in ends.items() if count}
        self.calibration = Calibration()
        try:
            plan = plan_for(recording, Settings(), load_prior)
            self.plan = f"fuses {plan}" + "; nothing holds the position" * (not plan.is_held)
            self.notes, self.calibration = self.notes + list(plan.notes), plan.calibration
            self.rests = rest_periods(recording) - recording.t[0]
        except ValueError as error:
            self.plan = f"stops: {error}"
        self.verdict = _suitability(recording, self.calibration.platform, load_prior)

    def __str__(self) -> str:
        r, info = self.recording, self.recording.info
        rows = [
            ("format", r.format),
            ("topics", info.get("topics")),
            ("platform", info.get("platform")),
            ("IMU", f"{len(r)} samples over {r.duration:.1f} s at {r.rate:.1f} Hz"),
            ("clock", f"starts at {r.origin_ns / 1e9 + r.t[0]:.3f} s"),
            ("gyro", _sizes(r.gyro, "rad/s", info.get("gyro_unit"))),
            ("accel", _sizes(r.accel, "m/s2", info.get("accel_unit"))),
            ("magnetometer", None if r.mag is None else _sizes(r.mag, "µT")),
            *((one.name, f"{len(one)} samples of {type(one).__name__}") for one in r.measurements),
        ]
        if mounting := r.mounting:
            rows.append(("mounting", f"{mounting.angles}, at {mounting.offset.round(3)} m"))
        if truth := r.truth:
            attitude = "no attitude" if truth.attitude_wxyz is None else "with attitude"
            rows.append(("truth", f"{len(truth)} rows, {attitude}"))
        clipping = [f"{name}: {count} samples at ±{end:.3g}" for name, (count, end) in self.clipped.items()]
        rows += [
            ("gaps", _spells(self.gaps)),
            ("clipping", "; ".join(clipping) or "none"),
            ("at rest", _spells(self.rests)),
            (f"{ON_FOOT} prior", self.verdict),
            ("calibration", str(self.calibration)),
            ("a run", self.plan),
            *(("note", one) for one in self.notes),
        ]
        return "\n".join(f"{name:<17} {text}" for name, text in rows if text)


def _suitability(recording: Recording, platform: str | None, load_prior: PriorLoader) -> str:
    if reason := why_not_on_foot(recording, platform):
        return f"does not suit: {reason}"
    try:
        diagnostics = EKF(load_prior(ON_FOOT), live=False).run(recording).diagnostics
    except ValueError as error:
        return f"does not suit: {error}"
    verdict = "does not suit" if diagnostics.prior_out_of_depth else "suits"
    return f"{verdict}: {diagnostics.unfamiliar:.0%} of the motion is unlike its training"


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


def _sizes(vectors: Array, unit: str, logged_in: str | None = None) -> str:
    sizes = np.linalg.norm(vectors, axis=1)
    converted = f", logged in {logged_in}" if logged_in not in (None, unit) else ""
    return f"typically {np.median(sizes):.3g} and at most {sizes.max():.3g} {unit}{converted}"


def _spells(spells: Array) -> str:
    if not len(spells):
        return "none"
    listed = ", ".join(f"{start:.2f} to {end:.2f} s" for start, end in spells[:5]) + ", …" * (len(spells) > 5)
    return f"{len(spells)}, {np.diff(spells).sum():.2f} s in all: {listed}"
