"""How a filter is doing, or did: by sensor, and through time."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fusion._checks import Array
from fusion.kernels import layout

REASONS = (
    "accepted",
    "recovered",
    "outlier",
    "too old",
    "ahead of the IMU",
    "not ready",
    "repeated",
    "waiting",
    "suspended",
)
INTERNAL = {
    "prior": layout.PRIOR,
    "rest": layout.ZUPT,
    "zero rate": layout.ZARU,
    "learned speed": layout.LEARNED_SPEED,
}
MODELS = {"car": "non-holonomic constraint", "multirotor": "rotor drag"}
_STEPS = ("repeated stamps", "tiny steps", "gaps", "long gaps")
OUT_OF_DEPTH = 0.3  # the share of unfamiliar intervals from which a track is not to be trusted


@dataclass(frozen=True)
class SensorReport:
    """`counts` is by `UpdateResult.reason`. `mean_nis`, per component of the accepted, should be near 1.

    The arrays have a row for each sample of a run, or for a live filter's latest. An innovation is measured
    minus predicted, in its first six components. `delay` is the last estimate and its sigma,
    where that is a state. `cost` is twice the negative log likelihood of each fix.
    """

    counts: Counter[str]
    mean_nis: float
    t: Array
    innovation: Array
    nis: Array
    reason: np.ndarray  # an index into `REASONS`
    is_internal: bool  # the prior, or one of the filter's own constraints
    delay: tuple[float, float] | None
    cost: Array

    @property
    def accepted(self) -> np.ndarray:
        return np.asarray(self.reason <= layout.RECOVERED)

    def __str__(self) -> str:
        counts = ", ".join(f"{count} {reason}" for reason, count in self.counts.items())
        return counts if math.isnan(self.mean_nis) else f"{counts}; mean NIS {self.mean_nis:.2f}"


@dataclass(frozen=True)
class Diagnostics:
    """`steps` counts the IMU's odd steps. `unfamiliar` is the share of intervals new to the prior.

    `log` has a row for each tenth of a second of a run, which the properties read; a live filter keeps none.
    `platform` has the last estimate and the sigma of each state of the platform's model.
    """

    sensors: dict[str, SensorReport]
    steps: dict[str, int]
    unfamiliar: float
    log: Array
    platform: dict[str, tuple[Array, Array]]

    @classmethod
    def of(
        cls,
        shared: np.void,
        slots: Mapping[tuple[str, int], int],
        refused: Mapping[tuple[int, int], int],
        reports: Mapping[int, Array] | None = None,
        log: Array | None = None,
    ) -> Diagnostics:
        sensors = {}
        names: Counter[str] = Counter()
        own = INTERNAL | {"floor" if shared["settings"]["planar"] else "ground": layout.FLOOR}
        platform = layout.PLATFORMS[shared["settings"]["platform"]]
        own |= {MODELS[platform]: layout.PLATFORM} if platform in MODELS else {}
        for name, slot in [*((name, slot) for (name, _), slot in sorted(slots.items())), *own.items()]:
            sensor = shared["sensors"][slot]
            counts = sensor["counts"] + [refused.get((slot, outcome), 0) for outcome in layout.OUTCOMES]
            if counts.any():
                latest = sensor["report"][None][: int(sensor["counts"].any())]
                rows = (reports or {}).get(slot, latest).copy()
                innovation, accepted = rows[:, layout.INNOVATION : layout.COST], int(counts[layout.ACCEPTED])
                names[name] += 1  # models of different kinds may share one
                sensors[name if names[name] == 1 else f"{name} ({names[name]})"] = SensorReport(
                    Counter(
                        {reason: int(count) for reason, count in zip(REASONS, counts, strict=True) if count}
                    ),
                    float(sensor["nis_sum"]) / accepted if accepted else math.nan,
                    rows[:, layout.TIME],
                    innovation[:, ~np.isnan(innovation).all(axis=0)],
                    rows[:, layout.NIS],
                    rows[:, layout.OUTCOME].astype(np.int8),
                    slot in own.values(),
                    (float(sensor["delay"][0]), math.sqrt(sensor["delay"][1]))
                    if sensor["delay_state"]
                    else None,
                    rows[:, layout.COST],
                )
        intervals = int(shared["sensors"]["counts"][layout.PRIOR].sum())
        return cls(
            sensors,
            dict(zip(_STEPS, shared["clock"]["odd_steps"].tolist(), strict=True)),
            int(shared["unfamiliar_intervals"]) / max(intervals, 1),
            np.empty((0, layout.LOG_SIZE)) if log is None else log,
            _by_block(shared["platform"]["learnt"], layout.PLATFORM_BLOCKS.get(platform, {})),
        )

    @property
    def prior_out_of_depth(self) -> bool:
        return self.unfamiliar >= OUT_OF_DEPTH

    @property
    def t(self) -> Array:
        return self.log[:, layout.TIME]

    @property
    def gyro_bias(self) -> Array:
        return self.log[:, layout.LOG_BIASES : layout.LOG_BIASES + 3]

    @property
    def accel_bias(self) -> Array:
        return self.log[:, layout.LOG_BIASES + 3 : layout.LOG_BIASES + 6]

    @property
    def prior_scale(self) -> Array:
        """By what share the prior overstates the speed."""
        return self.log[:, layout.LOG_SCALE]

    @property
    def prior_direction(self) -> Array:
        """By how many radians it points to the left."""
        return self.log[:, layout.LOG_DIRECTION]

    @property
    def heading_found_at(self) -> float | None:
        found = np.flatnonzero(self.log[:, layout.LOG_FOUND])
        return float(self.t[found[0]]) if len(found) else None

    def __str__(self) -> str:
        lines = [f"{name}: {sensor}" for name, sensor in self.sensors.items()]
        if odd := [f"{count} {name}" for name, count in self.steps.items() if count]:
            lines.append(f"IMU: {', '.join(odd)}")
        if self.heading_found_at is not None:
            lines.append(f"heading known from t = {self.heading_found_at:.1f} s")
        if self.prior_out_of_depth:
            lines.append(f"the prior is out of distribution on {self.unfamiliar:.0%} of the motion")
        return "\n".join(lines)


def _by_block(learnt: Array, sizes: Mapping[str, int]) -> dict[str, tuple[Array, Array]]:
    blocks = np.split(learnt, np.cumsum([*sizes.values()], dtype=int), axis=1)
    return {name: (one[0].copy(), np.sqrt(one[1])) for name, one in zip(sizes, blocks, strict=False)}
