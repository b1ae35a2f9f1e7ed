"""When a filter takes on the frame of a global sensor. `anchoring` has the geometry.

A filter that starts by itself puts its origin and heading wherever it began. The first measurement that fixes
an axis moves the origin. Heading may be 180° off, which no linear update can mend. So unless one sample tells
it, the filter waits for motion, and then splits into copies that face different ways for fixes to weed out.
"""

import math
from collections.abc import Sequence

import numpy as np

from fusion._checks import Array
from fusion.estimator import added_states, anchoring, error_state
from fusion.estimator.anchoring import Hypothesis
from fusion.estimator.yaw_gsf import Bank
from fusion.kernels import api, layout
from fusion.measurements.base import Measurement
from fusion.measurements.beacon import Range, trilaterate
from fusion.measurements.built_in import BuiltIn
from fusion.state import BLOCKS, State
from fusion.trajectory import FrameMove

_RANGES_TOGETHER = 2.0  # s
_TRILATERATED_SIGMA = 2.0  # m
_POSITION = layout.D_POSITION + np.arange(3)


def ties_frame(sample: Measurement) -> bool:
    """Whether it may. What an unknown state can explain says nothing of the frame."""
    if sample.kernel_model == layout.IN_PYTHON:
        return all(state.sigma is not None for state in sample.states.values())
    return isinstance(sample, BuiltIn) and sample.ties_frame


def adopt(bank: Bank, sample: Measurement) -> bool:
    """Take on as much of the sample's frame as it reveals. False if it cannot be used yet."""
    ledger, setup = bank.ledger, bank.setup
    if ledger.oriented and all(ledger.pinned) and len(bank.copies) == 1 and not _is_vague(bank):
        return True
    own_origin = setup.initial is None or (bank.origin is not None and setup.origin is None)
    state = bank.state_at(bank.core, float(sample.t[0]))
    residual, jacobian = bank.linearize(bank.core, sample)
    pinned, located = anchoring.pinned_axes(jacobian), None
    if isinstance(sample, Range):
        pinned = np.full(3, not bank.anchored)
        if own_origin and not bank.anchored and (located := _locate(bank, sample, state)) is None:
            return False
    sees_heading = (
        pinned[:2].any() or isinstance(sample, Range) or anchoring.sees_heading(sample, state, residual)
    )
    angle, opens = sample.heading_error(state), sees_heading and not ledger.oriented
    if opens:
        bank.ledger = bank.ledger._replace(oriented=True)
        bank.core["heading_known"] = True
        if setup.initial is None:
            anchoring.open_heading(bank.core)
            bank.ledger = bank.ledger._replace(start=(float(bank.core["t"][0]), 0.0, 0.0))
    if angle is not None and (_is_vague(bank) or len(bank.copies) > 1):
        _turn(bank, [angle], 0.9 * layout.VAGUE_HEADING)
        bank.ledger = bank.ledger._replace(start=None)

    new = pinned & ~np.array(ledger.pinned)
    if own_origin and new.any():
        move_origin(bank, sample, new, located)
        if located is None and new[:2].any():
            bank.ledger = bank.ledger._replace(probation=(bank.slot(sample), float(sample.t[0]), 0))
    bank.ledger = bank.ledger._replace(pinned=tuple((pinned | ledger.pinned).tolist()))

    if sees_heading:
        by_attitude = jacobian[:, BLOCKS["attitude"]].any() and sample.kernel_model == layout.IN_PYTHON
        _seek_heading(bank, by_attitude or api.moves_enough(bank.core))
    return True


def _seek_heading(bank: Bank, it_shows: bool) -> None:
    if it_shows and _is_vague(bank):
        _turn(bank, anchoring.HEADINGS, anchoring.HEADING_SIGMA)
    elif not it_shows and len(bank.copies) > 1 and (_is_vague(bank) or anchoring.idle(bank.copies)):
        _turn(bank, [0.0], anchoring.UNKNOWN_SIGMA)


def _is_vague(bank: Bank) -> bool:
    return anchoring.heading_variance(bank.core) > layout.VAGUE_HEADING**2


def _locate(bank: Bank, sample: Range, state: State) -> Array | None:
    newest = (state.t, float(sample.value[0, 0]), *sample.beacon[0].tolist())
    kept = [
        one for one in bank.ledger.ranges if one[0] > state.t - _RANGES_TOGETHER and one[2:] != newest[2:]
    ]
    ranges = np.array([*kept, newest])
    located = trilaterate(ranges[:, 2:], ranges[:, 1], state.position[2])
    bank.ledger = bank.ledger._replace(ranges=(*kept, newest) if located is None else ())
    return located


def _turn(bank: Bank, angles: Sequence[float], sigma: float) -> None:
    """Replace all copies by the leader, turned by each of `angles`."""
    leader, start = bank.copies[0], bank.ledger.start
    error_state.catch_up(leader.core)
    content, copies = error_state.frozen(leader.core), list[Hypothesis]()
    # A heading that was once known is still the likeliest, for all its doubt.
    variance = math.inf if start else anchoring.heading_variance(leader.core)
    for angle in angles:
        core = error_state.thaw(error_state.twin(leader.core), content) if copies else leader.core
        anchoring.turn(core, angle, sigma)
        core["searching"], core["awaits_motion"] = len(angles) > 1, False
        core["cost"] = math.remainder(angle, math.tau) ** 2 / variance
        copy = leader._replace(core=core)
        if start:
            # The track from before the first fix turns too, about where that fix was.
            pivot = complex(*start[1:])
            shift = pivot * (1 - np.exp(1j * angle))
            copy = _moved(bank, copy, FrameMove(start[0], angle, np.array([shift.real, shift.imag, 0.0])))
            copy = copy._replace(start_turn=leader.start_turn + angle)
        copies.append(copy)
    bank.copies = copies
    _forget_frame(bank)


def move_origin(bank: Bank, sample: Measurement, axes: np.ndarray, located: Array | None = None) -> None:
    """Put the position along `axes` where the sample says, or at `located`."""
    axes = axes & (True, True, located is not None or not bank.setup.planar)
    if not axes.any():
        return
    copies, columns = [], _POSITION[axes]
    for copy in bank.copies:
        error_state.catch_up(copy.core)
        shift, copy.core["pinned_at"] = np.zeros(3), copy.core["t"]
        if located is None:
            residual, jacobian = bank.linearize(copy.core, sample)
            shift[axes] = added_states.solve_for(copy.core, columns, jacobian, residual, sample.cov[0])
        else:
            shift[axes] = located[axes] - copy.core["x"][0, columns + 1]
            added_states.start_afresh(copy.core, columns, shift[axes], _TRILATERATED_SIGMA**2)
        copy.core["floor"] += shift[2]
        copies.append(_moved(bank, copy, FrameMove(float(copy.core["t"][0]), 0.0, shift)))
    bank.copies = copies
    if bank.ledger.start and axes[:2].any():
        east, north = bank.core["x"][0, _POSITION[:2] + 1].tolist()
        bank.ledger = bank.ledger._replace(start=(float(bank.core["t"][0]), east, north))
    _forget_frame(bank)


def _moved(bank: Bank, copy: Hypothesis, move: FrameMove) -> Hypothesis:
    return copy._replace(moves=(*copy.moves, move)) if bank.keeps_moves else copy


def _forget_frame(bank: Bank) -> None:
    """What sensors had learnt in the old frame, they learn again."""
    bank.ledger = bank.ledger._replace(solved=())
    for copy in bank.copies:
        copy.core["sensors"]["routine"], copy.core["sensors"]["marked_at"] = 0, np.nan
