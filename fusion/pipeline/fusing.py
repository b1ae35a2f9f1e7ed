"""From a recording to its tracks and scores."""

import copy
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fusion._checks import Array
from fusion.diagnostics import MODELS, Diagnostics, SensorReport
from fusion.evaluation.alignment import align
from fusion.evaluation.metrics import Scores
from fusion.evaluation.modes import FUSED, score_modes, three_modes
from fusion.io import hdf5
from fusion.io.conditioning import unit_detection
from fusion.kernels import layout
from fusion.pipeline.planning import Plan, plan_for
from fusion.pipeline.settings import PriorLoader, Settings
from fusion.recording import Recording
from fusion.trajectory import Trajectory

_LARGEST_SIGMA = 5.0  # m; a track that nothing holds is refused once its sigma has grown past this
_FIT_TIME = 10.0  # s
_CHECK_SPEED = "Check that it is not stuck, and its sign, units and mounting."
_BRIEF = 8.0  # s; a sensor that is left out for less has merely had a bad moment


@dataclass(frozen=True)
class Fused:
    """`shown` holds each mode's track as it is scored and plotted; `alignment` says how it was placed."""

    plan: Plan
    trajectory: Trajectory
    shown: dict[str, Trajectory]
    scores: dict[str, Scores]
    alignment: str
    cautions: tuple[str, ...]
    seconds: float


def fuse(recording: Recording, settings: Settings, load_prior: PriorLoader) -> Fused:
    if recording.format == hdf5.FORMAT and not settings.reading.gyro_unit:  # other readers have checked
        unit_detection.gyro_unit(recording.t, recording.gyro, recording.accel, "rad/s", None, [])

    def run(plan: Plan) -> dict[str, Trajectory]:
        return three_modes(
            recording,
            load_prior(plan.prior) if plan.prior else None,
            plan.measurements,
            noise=plan.noise,
            device_attitude=settings.device_attitude,
            smooth=settings.smooth,
            mounting=plan.mounting,
            planar=settings.planar,
            rest=plan.rest,
            platform=plan.platform,
            learned_speed=settings.learned_speed,
        )

    plan, began = plan_for(recording, settings, load_prior), time.perf_counter()
    modes = run(plan)
    if settings.prior is None and modes[FUSED].diagnostics.prior_out_of_depth:
        unaided = plan_for(recording, replace(settings, prior="none"))
        if unaided.is_held:  # nobody asked for the prior, and the other sensors do better without it
            plan = replace(unaided, unsuited="the motion is unlike the pedestrian prior's training")
            modes = run(plan)
    seconds, trajectory = time.perf_counter() - began, modes[FUSED]
    cautions = tuple(_cautions(trajectory, plan))
    if (truth := recording.truth) is None or len(truth) < 2:
        shown = {FUSED: trajectory} if trajectory.oriented else modes  # the others have their own frame
        return Fused(plan, trajectory, shown, {}, "", cautions, seconds)
    placed = {mode: _placed(one, truth) for mode, one in modes.items()}
    shown = {mode: one for mode, (one, _) in placed.items()}
    scores = score_modes(shown, truth, settings.convention)
    return Fused(plan, trajectory, shown, scores, placed[FUSED][1], cautions, seconds)


def _cautions(trajectory: Trajectory, plan: Plan) -> list[str]:
    assert trajectory.position_cov is not None
    cautions, diagnostics = [], trajectory.diagnostics
    sigma = float(np.sqrt(np.trace(trajectory.position_cov[-1, :2, :2])))
    if not plan.is_held:
        drift = f"nothing holds the position, which is uncertain by {sigma:.3g} m at the end"
        if plan.unsuited and sigma > _LARGEST_SIGMA:
            raise ValueError(
                f"the pedestrian prior does not suit, since {plan.unsuited}. Without one, {drift}. "
                "Add fixes or wheel speeds, name the machine with --platform, choose another with --prior, "
                "or give --prior none to have that track all the same."
            )
        cautions.append(f"{drift}.")
    if plan.platform:
        cautions += _platform_cautions(plan, plan.platform, diagnostics, sigma)
    if diagnostics.prior_out_of_depth:
        cautions.append(
            f"the prior {plan.prior} was out of distribution: {diagnostics.unfamiliar:.0%} of the motion is "
            "unlike its training, so do not trust this track. Choose another with --prior, train one, or "
            "name the machine with --platform."
        )
    for name in plan.calibration.refuted:
        cautions.append(f"{name} is left out, since the fixes fit better without it. {_CHECK_SPEED}")
    for name, sensor in diagnostics.sensors.items():
        cautions += [] if sensor.is_internal else _faults(name, sensor, float(trajectory.t[0]))
    return cautions


def _platform_cautions(plan: Plan, platform: str, diagnostics: Diagnostics, sigma: float) -> Iterator[str]:
    model = diagnostics.sensors.get(MODELS[platform])
    counts = model.counts if model else Counter()
    if counts["outlier"] + counts["suspended"] > counts["accepted"]:
        yield f"the motion does not fit the model of a {platform}. Try another --platform, or none."
    if replace(plan, platform=None).is_held:
        return
    drift = f"holds the position, which is uncertain by {sigma:.3g} m at the end"
    if not counts["accepted"] and sigma > _LARGEST_SIGMA:
        raise ValueError(
            f"nothing {drift}. The model of a {platform} needs a start from rest or a corner, and the log "
            "shows neither. Add fixes or wheel speeds."
        )
    yield f"only the model of a {platform} {drift}."


def _faults(name: str, sensor: SensorReport, began: float) -> Iterator[str]:
    if spell := _longest(sensor.t - began, sensor.reason == layout.REPEATED):
        yield f"{name} is stuck {spell}: it repeats itself while the machine moves. Those rows are left out."
    if spell := _longest(sensor.t - began, sensor.reason == layout.SUSPENDED):
        yield f"{name} disagrees with the fixes and the IMU {spell}, and is left out there. {_CHECK_SPEED}"
    gated = sensor.reason <= layout.OUTLIER
    if gated.sum() >= 10 and (share := sensor.accepted[gated].mean()) < 0.7:
        yield f"only {share:.0%} of {name} fitted. Check its units, clock and mounting."


def _longest(t: Array, holds: np.ndarray) -> str:
    """The longest spell, if it is worth a word."""
    edges = np.flatnonzero(np.diff(holds, prepend=False, append=False)).reshape(-1, 2)
    start, end = max(t[edges - (0, 1)].tolist(), key=lambda spell: spell[1] - spell[0], default=(0, 0))
    return f"from {start:.0f} to {end:.0f} s" if end - start > _BRIEF else ""


def _placed(estimate: Trajectory, truth: Trajectory) -> tuple[Trajectory, str]:
    """In truth's frame. North and a first fix's place say nothing of that frame, though local fixes do."""
    if estimate.anchored and estimate.origin is None:
        return estimate, "not aligned, since the fixes share truth's frame"
    free = copy.copy(estimate.in_one_frame())
    free.anchored = free.oriented = False
    if estimate.origin is not None:
        return align(free, truth, fit_seconds=np.inf), "turned and shifted to fit the whole of truth"
    if truth.attitude_wxyz is None:
        return align(free, truth, fit_seconds=_FIT_TIME), f"fitted to truth's first {_FIT_TIME:g} s"
    return align(free, truth), "given truth's start position and heading"
