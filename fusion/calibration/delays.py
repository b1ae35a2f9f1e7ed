"""Each sensor's delay: a search over a minute either way, and then the filter's own state."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.integrate import cumulative_trapezoid

from fusion.calibration import clock
from fusion.diagnostics import SensorReport
from fusion.estimator.ekf import EKF
from fusion.measurements.base import Measurement, delay_state
from fusion.measurements.calibration import Delay
from fusion.measurements.gnss import Gnss
from fusion.measurements.mean_velocity import VelocityPrior
from fusion.measurements.pose import Pose
from fusion.measurements.position import Position, Velocity
from fusion.measurements.wheels import NoSideSlip
from fusion.mounting import Mounting
from fusion.priors.running import Replay, run_prior
from fusion.recording import Recording
from fusion.trajectory import Trajectory

FAR = 1.0  # s; a larger delay is an offset between clocks
_SEARCHED = 0.3  # s; the sigma from which a delay starts
_SHOWN = 0.1  # s; under this sigma, the motion has shown it
_MOST_SENSORS = 8  # each takes a state
_SETTLING = 3  # fixes, whose cost is that of finding the frame
_SHORTEST_PROOF = 20.0  # s; a shorter run is still finding its heading
_CLEAR_GAIN = 25.0  # in twice the log likelihood


@dataclass
class Trials:
    """Runs of the filter on one stretch of a log. `speeds` or the prior may dead reckon it."""

    imu: Recording
    mounting: Mounting | None
    speeds: Sequence[Measurement]
    prior: VelocityPrior | None

    @cached_property
    def _replayed(self) -> Replay | None:
        return None if self.prior is None else Replay(run_prior(self.prior, self.imu), self.prior)

    def run(
        self,
        series: Sequence[Measurement],
        delays: Mapping[str, Delay],
        free: Collection[str] = (),
        reckons: bool = False,
        platform: str | None = None,
    ) -> Trajectory:
        """With `delays` taken out of the stamps. The sensors named in `free` learn what is left of theirs.

        A platform takes the place of the prior, and of `NoSideSlip`.
        """
        moved, t = [], self.imu.t
        speeds = [one for one in self.speeds if reckons and not (platform and isinstance(one, NoSideSlip))]
        for one in [*series, *speeds]:
            one = one.shifted(-delays[one.name].seconds if one.name in delays else 0.0)
            if one.name in [*free][:_MOST_SENSORS] or one.name in delays:
                one.stamp_delay = delay_state(0.0, _SEARCHED * (one.name in free))
            moved.append(one[(one.t >= t[0]) & (one.t <= t[-1])])
        prior = self._replayed if reckons and not platform else None
        return EKF(prior, platform=platform, mounting=self.mounting, live=False).run(self.imu, moved)

    def learn(
        self, series: Sequence[Measurement], delays: Mapping[str, Delay], free: Collection[str]
    ) -> tuple[dict[str, Delay], Trajectory]:
        """The delays in `free` that the motion shows. One that is far from its start is learnt again."""
        found: dict[str, Delay] = {}
        for _ in range(2):
            start = {**delays, **found}
            track = self.run(series, start, free)
            sensors = track.diagnostics.sensors.items()
            reports = {name: one.delay for name, one in sensors if name in free and _fits(one)}
            left = {name: one for name, one in reports.items() if one and one[1] < _SHOWN}
            found = {name: Delay(start.get(name, (0.0,))[0] + one[0], one[1]) for name, one in left.items()}
            if all(abs(one[0]) < _SHOWN for one in left.values()):
                break
        return found, track

    def offset(self, fixes: Measurement) -> Delay | None:
        """How late a sensor of position or velocity is, roughly, or None if the motion does not show it.

        A shift that the search finds must also make the fixes likelier to the filter than none does.
        """
        best, gain, unmoved, reckons = None, _CLEAR_GAIN, None, bool(self.prior or self.speeds)
        for offset in self._searches(fixes):
            delay = Delay(-offset.seconds, min(offset.sigma, FAR))
            if abs(delay.seconds) <= FAR:
                if offset.revealed and best is None:
                    return delay._replace(seconds=-offset.applied)
                continue
            unmoved = unmoved or self.run([fixes], {}, [fixes.name], reckons)
            moved = self.run([fixes], {fixes.name: delay}, [fixes.name], reckons)
            gained = likelihood_gain(moved, unmoved, fixes.name, delay.seconds)
            if gained > gain or (math.isnan(gained) and offset.revealed):
                best, gain = delay, gained
                if offset.revealed:
                    break
        return best

    def _searches(self, fixes: Measurement) -> Iterator[clock.Offset]:
        if (path := _path_of(fixes)) is not None:
            yield clock.from_positions(self.imu, path)
            yield clock.from_positions(self.imu, path, rough=True)
            if self.prior or self.speeds:  # slow motion hides in the accelerometer's errors
                yield clock.from_paths(self.run([], {}, reckons=True), path)


def _fits(sensor: SensorReport) -> bool:
    """A sensor that is often rejected has some other fault, which its delay would stand in for."""
    counts = sensor.counts
    return is_seldom_rejected(sensor) and counts["recovered"] < _SETTLING + counts["accepted"] / 100


def is_seldom_rejected(sensor: SensorReport) -> bool:
    return sensor.counts["outlier"] + sensor.counts["suspended"] < sensor.counts["accepted"] / 4


def likelihood_gain(track: Trajectory, other: Trajectory, name: str, earlier: float = 0.0) -> float:
    """Twice the log likelihood ratio of the fixes that both had, or NaN if those are few.

    In `track` they are that much `earlier`.
    """
    ours, theirs = (one.diagnostics.sensors.get(name) for one in (track, other))
    if ours is None or theirs is None:
        return math.nan
    stamps = (ours.t + earlier)[_SETTLING:].round(4), theirs.t[_SETTLING:].round(4)
    common, rows, same_rows = np.intersect1d(*stamps, return_indices=True)
    if not len(common) or np.ptp(common) < _SHORTEST_PROOF:
        return math.nan
    return float(np.nansum(theirs.cost[_SETTLING:][same_rows] - ours.cost[_SETTLING:][rows]))


def _path_of(fixes: Measurement) -> Trajectory | None:
    """Where a sensor says that the machine went, on that sensor's clock."""
    if isinstance(fixes, Gnss):
        fixes = fixes.locked()
        return Trajectory(fixes.t, fixes.local(fixes.first_fix).value) if len(fixes) else None
    if isinstance(fixes, Velocity):
        return Trajectory(fixes.t, cumulative_trapezoid(fixes.value, fixes.t, axis=0, initial=0))
    return Trajectory(fixes.t, fixes.value[:, :3]) if isinstance(fixes, Position | Pose) else None
