"""From a recording to its tracks and scores."""

import copy
import time
from dataclasses import dataclass, replace

import numpy as np

from fusion.evaluation.alignment import align
from fusion.evaluation.metrics import Scores
from fusion.evaluation.modes import FUSED, score_modes, three_modes
from fusion.io import hdf5
from fusion.io.conditioning import unit_detection
from fusion.pipeline.planning import Plan, plan_for
from fusion.pipeline.settings import PriorLoader, Settings
from fusion.recording import Recording
from fusion.trajectory import Trajectory

_LARGEST_SIGMA = 5.0  # m; a track that nothing holds is refused once its sigma has grown past this
_FIT_TIME = 10.0  # s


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
        )

    plan, began = plan_for(recording, settings), time.perf_counter()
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
                "Add fixes or wheel speeds, choose another with --prior, "
                "or give --prior none to have that track all the same."
            )
        cautions.append(f"{drift}.")
    if diagnostics.prior_out_of_depth:
        cautions.append(
            f"the prior {plan.prior} was out of distribution: {diagnostics.unfamiliar:.0%} of the motion is "
            "unlike its training, so do not trust this track. Choose another with --prior, or train one."
        )
    for name, sensor in diagnostics.sensors.items():
        if not sensor.is_internal and len(sensor.accepted) >= 10 and (share := sensor.accepted.mean()) < 0.7:
            cautions.append(f"only {share:.0%} of {name} fitted. Check its units, clock and mounting.")
    return cautions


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
