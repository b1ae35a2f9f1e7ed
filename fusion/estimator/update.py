"""Python's part in an update: entering a new sensor, aligning to it, and linearizing a user's model."""

import numpy as np

from fusion._checks import Array
from fusion.estimator import alignment, initialization
from fusion.estimator.error_state import ErrorState
from fusion.estimator.filter import Filter
from fusion.kernels import api, layout
from fusion.measurements.base import Measurement
from fusion.measurements.mean_velocity import MeanVelocity
from fusion.measurements.observability import observed_by

_BITS = 1 << np.arange(layout.D_GYRO_BIAS)


def prepare(filter: Filter, sample: Measurement, slot: int) -> int:
    """Do what the kernels cannot for a measurement of one sample. The verdict is `DUE` or `NOT_READY`."""
    state = filter.state
    if (size := sample.dimension) > layout.MOST_COMPONENTS:
        raise ValueError(f"{sample.name} has {size} components; expected {layout.MOST_COMPONENTS} at most.")
    models = _linearized(filter, sample)
    if models:
        _probe_if_new(filter, sample, slot, models[0][1])
    realigns = api.alignment_step(state.record, slot, sample.packed_rows)[0]
    if realigns or any(name not in state.blocks for name in sample.states):
        pose = state.odometry_pose()
        if not _enter(filter, sample, slot):
            return layout.NOT_READY
        sensor = state.sensors[slot]
        is_global = sensor["observes"] & (layout.SEES_PLACE | layout.SEES_HEADING)
        if is_global and not alignment.align(filter, sample, slot):
            return layout.NOT_READY
        _solve_unknown_states(filter, sample)
        on_probation = filter.frame.probation and filter.frame.probation[0] == slot
        sensor["settled_size"] = 0 if on_probation else size
        state.keep_odometry(pose)
        models = _linearized(filter, sample)
    for index, model in zip(state.hypotheses, models, strict=False):
        state.put_model(index, sample, *model)
    return layout.DUE


def _linearized(filter: Filter, sample: Measurement) -> list[tuple[Array, Array]]:
    """A model in Python, for each hypothesis, once its states are there."""
    if sample.kernel_model != layout.IN_PYTHON or not filter.state.blocks.keys() >= sample.states.keys():
        return []
    if sample.states:  # they may decay
        filter.state.propagate()
    return [filter.linearize(index, sample) for index in filter.state.hypotheses]


def _probe_if_new(filter: Filter, sample: Measurement, slot: int, jacobian: Array) -> None:
    """One sensor's samples may differ in what they observe: a reading of one axis at a time, say."""
    sensor, depends_on = filter.state.sensors[slot], int(jacobian[:, : len(_BITS)].any(axis=0) @ _BITS)
    if depends_on & ~sensor["depends_on"]:
        sensor["depends_on"], sensor["settled_size"] = sensor["depends_on"] | depends_on, 0
        sensor["observes"] |= observed_by(sample, filter.state_at(filter.leader, float(sample.t[0])))


def _enter(filter: Filter, sample: Measurement, slot: int) -> bool:
    """Describe the sensor to the kernels, and add its states. False if it must wait for levelling."""
    state, sensor = filter.state, filter.state.sensors[slot]
    if not sensor["observes"]:
        sensor["observes"] = observed_by(sample, filter.state_at(filter.leader, float(sample.t[0])))
    if sensor["observes"] & layout.SEES_TILT and state.alignment["levelling"]:
        return False
    known = [name in state.blocks for name in sample.states]
    if sample.kernel_model != layout.IN_PYTHON and any(known) and not all(known):
        raise ValueError(f"{sample.name} came with other options before. Keep them, or give it another name.")
    errors = sample.errors if isinstance(sample, MeanVelocity) else None
    for name, block in sample.states.items():
        if name not in state.blocks:
            state.add(name, block, paced=errors is not None)
        elif (size := state.blocks[name].stop - state.blocks[name].start) != block.size:
            raise ValueError(f"{sample.name} gives {name!r} {block.size} numbers, but that state has {size}.")
    if sensor["observes"] & layout.SEES_SPEED:
        initialization.add_recent_position(state)
    if sensor["observes"] & layout.FIX == layout.FIX:
        initialization.add_scale_factors(state, filter.setup)
    _add_delay(state, sample, sensor)
    sensor["is_receiver"] = sample.is_receiver
    sensor["first_state"] = next((state.blocks[name].start for name in sample.states), 0)
    sensor["threshold"] = initialization.nis_threshold(filter.setup.gate, sample.dimension)
    sensor["patience"] = state.shared["settings"]["recover_after"]
    if errors:
        initialization.describe_prior(sensor, errors, sensor["first_state"], filter.setup.gate)
    return True


def _add_delay(state: ErrorState, sample: Measurement, sensor: np.void) -> None:
    """Position follows the delay of its first sensor, and velocity that of its own, or else the same."""
    table, name = state.table, f"{sample.name}.delay"
    if sample.stamp_delay:
        if name not in state.blocks:
            state.add(name, sample.stamp_delay)
        sensor["delay_state"] = state.blocks[name].start
    if sample.kernel_model in (layout.POSITION, layout.POSE, layout.RANGE):
        table["position_delay"] = table["position_delay"] or sensor["delay_state"]
    sensor["holds_velocity"] = (
        sample.kernel_model == layout.VELOCITY or sensor["observes"] & layout.SEES_FORWARD_SPEED
    )
    holders = state.sensors["delay_state"][state.sensors["holds_velocity"]]
    table["velocity_delay"] = holders.min() if len(holders) else table["position_delay"]


def _solve_unknown_states(filter: Filter, sample: Measurement) -> None:
    state, solved = filter.state, filter.frame.solved
    unknown = [name for name, block in sample.states.items() if block.sigma is None and name not in solved]
    if unknown:
        own = np.r_[tuple(sample.jacobian_blocks[name] for name in unknown)]
        for index in state.hypotheses:
            residual, jacobian = filter.linearize(index, sample)
            state.solve_for(index, state.columns(sample)[own], jacobian[:, own], residual, sample.cov[0])
        filter.frame = filter.frame._replace(solved=(*solved, *unknown))
