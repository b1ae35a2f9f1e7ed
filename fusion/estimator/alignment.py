"""How a filter that started by itself takes on the frame of a global sensor.

It levels itself, and puts the origin and the heading wherever it began. The first measurement that fixes an
axis moves the origin along it. The heading may be 180° off, which no linear update can mend:

    LOCAL ──a sensor sees the heading──▶ UNOBSERVED ──motion──▶ SEARCHING ──one hypothesis left──▶ ALIGNED
                                           │  ▲  ▲────────rest──────┘                               ▲  │
                                           │  └──────────────── its variance outgrows linearity ────┼──┘
                                           └─────────────────── one sample tells it ────────────────┘
"""

from dataclasses import replace

import numpy as np

from fusion._checks import Array
from fusion.estimator import yaw_gsf
from fusion.estimator.error_state import FLOOR
from fusion.estimator.filter import Filter, Frame
from fusion.geodesy import earth_at
from fusion.kernels import api, gaussian_sum, layout, tuning
from fusion.kernels.layout import D_POSITION
from fusion.measurements.base import Measurement
from fusion.measurements.beacon import trilaterate
from fusion.measurements.observability import heading_error, pinned_axes
from fusion.state import BLOCKS, State
from fusion.trajectory import FrameMove, Trajectory


def align(filter: Filter, sample: Measurement, slot: int) -> bool:
    """Take on as much of the sample's frame as it reveals. False if it cannot be used yet."""
    observes, t, setup = filter.state.sensors[slot]["observes"], float(sample.t[0]), filter.setup
    now = filter.state_at(filter.leader, t)
    jacobian = sample.linearize(0, now.on_flat_earth())[1]
    axes, pinned, located = pinned_axes(sample, jacobian), np.array(filter.frame.pinned), None
    own_origin = setup.initial is None or (now.origin is not None and setup.origin is None)
    if sample.kernel_model == layout.POSITION and sample.packed_rows[0, layout.NEW_ORIGIN]:
        pinned[:] = False
    if observes & layout.SEES_DISTANCE:
        axes = np.full(3, not pinned[:2].any())
        if own_origin and axes.any() and (located := _locate(filter, sample, now, jacobian)) is None:
            return False

    if observes & layout.SEES_HEADING and not filter.frame.oriented:
        _open_heading(filter)
    if _search_step(filter, sample, slot) == gaussian_sum.TURN:
        if (angle := heading_error(sample, now, jacobian)) is not None:
            yaw_gsf.turn(filter, angle)
        elif len(filter.state.hypotheses) == 1:
            yaw_gsf.split(filter)

    if sample.is_receiver and sample.kernel_model == layout.POSITION:
        filter.state.earth[:] = earth_at(
            *sample.packed_rows[0, [layout.ORIGIN_LATITUDE, layout.ORIGIN_HEIGHT]]
        )
    elif setup.origin and observes & layout.SEES_HEADING:
        filter.state.earth[:] = earth_at(setup.origin[0], setup.origin[2])
    if own_origin and (new := axes & ~pinned).any():
        _move_origin(filter, sample, new, located)
        if located is None and new[:2].any():
            filter.frame = filter.frame._replace(probation=(slot, t, 0))
    elif filter.frame.probation and filter.frame.probation[0] == slot:
        _try_fix(filter, sample, axes, *filter.frame.probation)
    filter.frame = filter.frame._replace(pinned=tuple((axes | pinned).tolist()))

    if (step := _search_step(filter, sample, slot)) == gaussian_sum.SPLIT:
        yaw_gsf.split(filter)
    elif step == gaussian_sum.COLLAPSE:
        yaw_gsf.collapse(filter)
    return True


def _open_heading(filter: Filter) -> None:
    filter.frame, filter.state.alignment["heading"] = filter.frame._replace(oriented=True), layout.ALIGNED
    if filter.setup.initial is None:
        filter.frame = filter.frame._replace(start=(float(filter.state.clock["t"]), 0.0, 0.0))
        filter.state.open_heading(tuning.UNKNOWN_HEADING)


def _search_step(filter: Filter, sample: Measurement, slot: int) -> int:
    return int(api.alignment_step(filter.state.record, slot, sample.packed_rows)[1])


def _try_fix(filter: Filter, sample: Measurement, axes: Array, slot: int, since: float, moves: int) -> None:
    """If the next fix disagrees with the first, either may be wild. Follow the newer until two agree."""
    state = filter.state
    nis = min(state.nis(index, sample, *filter.linearize(index, sample)) for index in state.hypotheses)
    in_time = sample.t[0] < since + tuning.RECENT_TIME and moves <= tuning.OUTLIER_RUN
    if disagrees := in_time and nis > state.sensors[slot]["threshold"]:
        _move_origin(filter, sample, axes)
    filter.frame = filter.frame._replace(probation=(slot, since, moves + 1) if disagrees else None)


def _locate(filter: Filter, sample: Measurement, now: State, jacobian: Array) -> Array | None:
    """Keep each beacon's latest range until they tell the position. The gradient leads from the beacon."""
    distance = float(sample.value[0, 0])
    beacon = now.position - (distance - sample.residual_in(0, now)[0]) * jacobian[0, BLOCKS["position"]]
    kept = [
        one
        for one in filter.frame.ranges
        if one[0] > now.t - layout.HISTORY_TIME and np.linalg.norm(beacon - one[2:]) > tuning.BEACON_SPREAD
    ]
    ranges = np.array([*kept, (now.t, distance, *beacon)])
    located = trilaterate(ranges[:, 2:], ranges[:, 1], now.position[2])
    filter.frame = filter.frame._replace(ranges=tuple(map(tuple, ranges.tolist())) if located is None else ())
    return located


def _move_origin(filter: Filter, sample: Measurement, axes: np.ndarray, located: Array | None = None) -> None:
    """Put the position along `axes` where the sample says, or at `located`."""
    state, t = filter.state, float(filter.state.clock["t"])
    axes = axes & (True, True, located is not None or not state.shared["settings"]["planar"])
    if not axes.any():
        return
    columns, state.alignment["pinned_t"] = D_POSITION + np.flatnonzero(axes), t
    if located is not None:
        state.free_floor()
    for index in state.hypotheses:
        shift = np.zeros(3)
        if located is None:
            for _ in range(3 if state.earth[0] else 1):  # far from the origin, the ground curves away
                residual, jacobian = filter.linearize(index, sample)
                shift[axes] += state.solve_for(index, columns, jacobian[:, columns], residual, sample.cov[0])
                shift[2] += (
                    state.return_to_floor(index)
                    if state.earth[0] and state.shared["settings"]["planar"]
                    else 0.0
                )
        else:
            shift[axes] = (located - state.at(index, t).position)[axes]
            state.reset(index, columns, shift[axes], (tuning.LOST_SPEED * layout.HISTORY_TIME) ** 2)
        if filter.lineages:
            old = filter.lineages[index]
            filter.lineages[index] = old._replace(moves=(*old.moves, FrameMove(t, 0.0, shift)))
    if filter.frame.start and axes[:2].any():
        filter.frame = filter.frame._replace(start=(t, *state.at(filter.leader, t).position[:2].tolist()))
    filter.forget_frame()


def restarted(first_pass: Filter, track: Trajectory) -> Filter:
    """A new filter that starts in the frame which a pass has found, so that its corrections stay small."""
    filter, found = Filter(replace(first_pass.setup, origin=track.origin), keeps_moves=True), first_pass.frame
    filter.frame, state = Frame(found.pinned, found.oriented), filter.state
    if found.oriented and filter.setup.initial is None:
        _open_heading(filter)
        state.alignment["was_aligned"] = True  # so a new search favours the heading that was found
        state.turn(0, first_pass.lineages[first_pass.leader].start_turn, tuning.UNKNOWN_HEADING)
    if first_pass.state.shared["is_bare"]:
        state.shared["is_bare"], sigma = True, state.shared["settings"]["bare_gyro_bias"]
        state.reset(0, np.r_[BLOCKS["gyro_bias"]], np.zeros(3), sigma**2)
    for name in ("has_axes", "axes", "idling"):
        state.shared["platform"][name] = first_pass.state.shared["platform"][name]
    state.speed_model[:], state.speed_model["next_second"] = (
        first_pass.state.speed_model,
        2**62,
    )  # all is learnt
    if FLOOR in first_pass.state.blocks:
        state.free_floor()
    if any(found.pinned) and track.frame_moves:
        joined, axes = track.in_one_frame(), np.flatnonzero(found.pinned)
        assert joined.position_cov is not None
        settled = int(np.searchsorted(joined.t[:-1], max(move.t for move in track.frame_moves)))
        variance = tuning.SIGNIFICANCE**2 * joined.position_cov[[0, settled]].max(axis=0).diagonal()
        shift = joined.position[0] - State.from_vector(0.0, state.vector(0)).position
        state.reset(0, D_POSITION + axes, shift[axes], variance[axes])
        state.earth[:] = first_pass.state.earth
        if state.earth[0] and state.shared["settings"]["planar"] and FLOOR not in state.blocks:
            state.alignment["floor"] = first_pass.state.alignment["floor"]
            state.return_to_floor(0)
    return filter
