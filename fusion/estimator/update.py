"""Fusing a sample that the kernels cannot take by themselves.

It may change the frame or the set of states, or have to decide between copies, or have its model in Python.
"""

import numpy as np

from fusion._checks import Array
from fusion.estimator import added_states, alignment, anchoring, error_state
from fusion.estimator.initialization import nis_threshold
from fusion.estimator.yaw_gsf import Bank
from fusion.kernels import api, layout
from fusion.measurements.base import Measurement
from fusion.measurements.built_in import BuiltIn
from fusion.measurements.wheels import BodyVelocity

_PROBATION, _MOST_MOVES = 16.0, 4  # s and times in which a first fix may still turn out to be an outlier


def fuse(bank: Bank, sample: Measurement) -> Array:
    """Fuse a measurement of one sample, and return its report."""
    slot, pose = bank.slot(sample), bank.odometry_pose()
    if api.can_take(bank.core, slot, sample.packed_rows):
        for copy in bank.copies:
            api.take_measurement(
                copy.core, slot, sample.packed_rows, error_state.NO_ROWS, error_state.NO_NUMBERS, True
            )
    elif not _fuse_with_care(bank, sample, slot):
        _put_off(bank, sample, slot)
    sensor = bank.core["sensors"][0, slot]
    if len(bank.copies) > 1 and sensor["sees_heading"]:
        bank.copies = anchoring.survivors(bank.copies)
        if len(bank.copies) == 1:
            bank.ledger = bank.ledger._replace(start=None)
    bank.keep_odometry(pose)
    report: Array = bank.core["sensors"]["report"][0, slot].copy()
    return report


def _fuse_with_care(bank: Bank, sample: Measurement, slot: int) -> bool:
    """False if the sample cannot be used yet."""
    if sample.dimension > layout.MOST_COMPONENTS:
        raise ValueError(
            f"{sample.name} has {sample.dimension} components; expected {layout.MOST_COMPONENTS} at most."
        )
    if sample.needs_tilt and bank.core["levelling"][0]:
        return False
    _make_room(bank, sample)
    t, ties_frame = float(sample.t[0]), alignment.ties_frame(sample)
    on_trial, since, moves = bank.ledger.probation or (-1, t, 0)
    if ties_frame and not bank.out_of_reach(t) and not alignment.adopt(bank, sample):
        return False
    before = bank.snapshot() if on_trial == slot else None
    outcomes = _update(bank, sample, slot)
    if before and t < since + _PROBATION and moves < _MOST_MOVES and min(outcomes) == layout.OUTLIER:
        # Either fix may be the wild one. Follow the newer, until two agree.
        bank.restore(before)
        alignment.move_origin(bank, sample, anchoring.pinned_axes(bank.linearize(bank.core, sample)[1]))
        bank.ledger = bank.ledger._replace(probation=(slot, since, moves + 1))
        _update(bank, sample, slot)
    elif before:
        bank.ledger = bank.ledger._replace(probation=None)
    settled = not ties_frame or (bank.ledger.oriented and bank.ledger.probation is None)
    for copy in bank.copies:
        routine = settled and sample.kernel_model != layout.IN_PYTHON
        copy.core["sensors"]["routine"][0, slot] = sample.kernel_model, sample.dimension * routine
    return True


def _put_off(bank: Bank, sample: Measurement, slot: int) -> None:
    report = np.full(layout.REPORT_SIZE, np.nan)
    report[[layout.TIME, layout.OUTCOME]] = sample.t[0], layout.NOT_READY
    is_mark = (
        sample.kernel_model == layout.RELATIVE_POSE and sample.packed_rows[0, layout.START] == sample.t[0]
    )
    for copy in bank.copies:
        copy.core["newest_measurement"] = sample.t[0]
        copy.core["sensors"]["report"][0, slot] = report
        copy.core["sensors"]["counts"][0, slot, layout.NOT_READY] += not is_mark


def _make_room(bank: Bank, sample: Measurement) -> None:
    if isinstance(sample, BuiltIn) and sample.measures_speed and not bank.core["dead_reckons"][0]:
        for copy in bank.copies:
            added_states.grow(copy.core, layout.D_ADDED)
            copy.core["dead_reckons"] = True
    if isinstance(sample, BodyVelocity) and bank.core["wheels_allow_rest"][0]:
        for copy in bank.copies:
            copy.core["watches_rest"] = True
    known = [name in bank.ledger.blocks for name in sample.states]
    if isinstance(sample, BuiltIn) and any(known) and not all(known):
        raise ValueError(f"{sample.name} came with other options before. Keep them, or give it another name.")
    for name, state in sample.states.items():
        blocks = bank.ledger.blocks
        if name not in blocks:
            first = max(int(bank.core["states"][0]), layout.D_ADDED)
            bank.ledger = bank.ledger._replace(blocks={**blocks, name: slice(first, first + state.size)})
            for copy in bank.copies:
                error_state.catch_up(copy.core)
                added_states.add(copy.core, bank.ledger.blocks[name], state)
        elif (size := blocks[name].stop - blocks[name].start) != state.size:
            raise ValueError(
                f"{sample.name} gives the state {name!r} {state.size} numbers, but it has {size}."
            )


def _update(bank: Bank, sample: Measurement, slot: int) -> list[int]:
    blocks, solved = bank.ledger.blocks, bank.ledger.solved
    unknown = [name for name, state in sample.states.items() if state.sigma is None and name not in solved]
    outcomes = []
    for core, *_ in bank.copies:
        if unknown:
            error_state.catch_up(core)
            residual, jacobian = bank.linearize(core, sample)
            columns = np.r_[tuple(blocks[name] for name in unknown)]
            added_states.solve_for(core, columns, jacobian, residual, sample.cov[0])
        sensor = core["sensors"][0, slot]
        sensor["first_state"] = next((blocks[name].start for name in sample.states), 0)
        sensor["threshold"] = nis_threshold(bank.setup.gate, sample.dimension)
        if sample.kernel_model == layout.IN_PYTHON:
            residual, jacobian = bank.linearize(core, sample)
            sensor["sees_heading"] = anchoring.depends_on_frame(core, jacobian)
        else:
            residual, jacobian = error_state.NO_NUMBERS, error_state.NO_ROWS
            sensor["sees_heading"] = alignment.ties_frame(sample)
        outcomes.append(api.take_measurement(core, slot, sample.packed_rows, jacobian, residual, True)[0])
    if unknown:
        bank.ledger = bank.ledger._replace(solved=(*solved, *unknown))
    return outcomes
