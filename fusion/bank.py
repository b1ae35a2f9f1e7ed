"""A filter's memory, as one copy or, while its heading is sought, several; and fusing a sample with care.

The kernels take routine samples by themselves. One comes here when it may change the frame or the set of
states, or when its model is in Python.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fusion import added_states, anchoring, cores
from fusion.anchoring import Hypothesis
from fusion.arrays import Array
from fusion.cores import Core
from fusion.kernels import calls, memory
from fusion.measurements.base import Measurement
from fusion.measurements.beacon import Range, trilaterate
from fusion.measurements.built_in import BuiltIn
from fusion.measurements.gnss import Gnss
from fusion.startup import Setup, nis_threshold
from fusion.state import ERROR_SIZE, State
from fusion.trajectory import FrameMove

_PROBATION = 5.0  # s in which a first fix may still turn out to be an outlier
_RANGES_TOGETHER = 2.0  # s
_TRILATERATED_SIGMA = 2.0  # m
_POSITION = memory.D_POSITION + np.arange(3)
PRIOR_BLOCKS = {
    "prior_scale": slice(memory.D_SCALE, memory.D_SCALE + 1),
    "prior_direction": slice(memory.D_DIRECTION, memory.D_DIRECTION + 1),
}


class Ledger(NamedTuple):
    """What all copies have in common. It is replaced, never changed, so a snapshot can share it."""

    blocks: Mapping[str, slice]  # of the added states
    solved: tuple[str, ...] = ()  # the unknown ones that a sample has set, in this frame
    pinned: tuple[bool, ...] = (False, False, False)  # the axes of position that a sensor has given
    oriented: bool = False
    probation: tuple[str, float] | None = (
        None  # a sensor whose first fix no other has confirmed, and until when
    )
    ranges: tuple[tuple[float, ...], ...] = ()  # t, range and beacon, while too few to tell the position


class Snapshot(NamedTuple):
    contents: list[bytes]
    copies: list[Hypothesis]
    ledger: Ledger


class Bank:
    def __init__(self, setup: Setup, keeps_moves: bool = False) -> None:
        self.setup, self.origin = setup, setup.origin
        self.copies = [Hypothesis(cores.thaw(cores.empty_core(), setup.core))]
        self.ledger = Ledger(PRIOR_BLOCKS if setup.has_prior else {})
        self.slots: dict[str, int] = {}
        self.refused: Counter[tuple[str, int]] = Counter()  # by sensor and outcome, before they got this far
        self._keeps_moves = keeps_moves

    @property
    def core(self) -> Core:
        """The leader's."""
        return self.copies[0].core

    @property
    def anchored(self) -> bool:
        return any(self.ledger.pinned[:2])

    def slot(self, name: str) -> int:
        if name not in self.slots:
            if len(self.slots) == memory.MOST_SENSORS - memory.FIRST_SENSOR:
                raise ValueError(
                    f"{name!r} is one name too many; the filter tells {len(self.slots)} sensors apart. "
                    "Give all of a sensor's samples the same name."
                )
            self.slots[name] = memory.FIRST_SENSOR + len(self.slots)
        return self.slots[name]

    def localised(self, measurement: Measurement) -> Measurement:
        if not isinstance(measurement, Gnss) or not len(measurement):
            return measurement
        self.origin = self.origin or measurement.first_fix
        return measurement.local(self.origin)

    def snapshot(self) -> Snapshot:
        return Snapshot([cores.frozen(copy.core) for copy in self.copies], self.copies, self.ledger)

    def restore(self, snapshot: Snapshot) -> None:
        """Go back, but keep the recent samples."""
        at_hand = [copy.core for copy in self.copies]
        at_hand += [cores.twin(self.core) for _ in snapshot.contents[len(at_hand) :]]
        self.copies = [
            Hypothesis(cores.thaw(core, content), copy.start_turn, copy.moves)
            for core, content, copy in zip(at_hand, snapshot.contents, snapshot.copies, strict=False)
        ]
        self.ledger = snapshot.ledger

    def state_at(self, core: Core, t: float, with_covariance: bool = False) -> State:
        """Looking changes nothing, not even by rounding."""
        states = int(core["states"][0])
        x, covariance = np.empty(states + 4), None
        before = cores.frozen(core) if with_covariance else None
        calls.look(core, t, x, with_covariance)
        if before:
            covariance = core["P"][0, :states, :states].copy()
            cores.thaw(core, before)
        state = State.from_filter(t, x, self.ledger.blocks, covariance)
        state.mounting, state.origin = self.setup.mounting, self.origin
        return state

    def out_of_reach(self, t: float) -> int:
        """Zero, or the reason why the history does not cover `t`."""
        return int(calls.out_of_reach(self.core, t))

    def odometry_pose(self) -> Array:
        pose = np.empty(7)
        calls.swap_odometry(self.core, pose, False)
        return pose

    def keep_odometry(self, pose: Array) -> None:
        for copy in self.copies:
            calls.swap_odometry(copy.core, pose.copy(), True)

    def fuse(self, sample: Measurement) -> Array:
        """Fuse a measurement of one sample, and return its report."""
        slot, t, pose = self.slot(sample.name), float(sample.t[0]), self.odometry_pose()
        if sample.size > memory.MOST_COMPONENTS:
            raise ValueError(
                f"{sample.name} has {sample.size} components; split it into {memory.MOST_COMPONENTS}s."
            )
        if sample.needs_tilt and self.core["levelling"][0]:
            return self._put_off(sample, slot)
        self._make_room(sample)
        ties_frame = self._ties_frame(sample) and not self.out_of_reach(t)
        if ties_frame and not self._adopt_frame(sample):
            return self._put_off(sample, slot)
        name, until = self.ledger.probation or ("", -math.inf)
        before = self.snapshot() if name == sample.name and t > until - _PROBATION else None
        outcomes = self._update(sample, slot)
        if before and t < until and min(outcomes) == memory.OUTLIER:
            # Either fix may be the wild one. Follow the newer, until two agree.
            self.restore(before)
            self._move_origin(sample, anchoring.pinned_axes(self._linearize(self.core, sample)[1]))
            self._update(sample, slot)
        elif before:
            self.ledger = self.ledger._replace(probation=None)
        if ties_frame and len(self.copies) > 1:
            self.copies = anchoring.survivors(self.copies)
        self._note_routine(sample, slot)
        self.keep_odometry(pose)
        report: Array = self.core["sensors"]["report"][0, slot].copy()
        return report

    def _ties_frame(self, sample: Measurement) -> bool:
        if isinstance(sample, BuiltIn) and sample.kind != memory.IN_PYTHON:
            return sample.ties_frame
        # What an unknown state can explain says nothing of the frame.
        return sample.kind == memory.IN_PYTHON and all(
            one.sigma is not None for one in sample.states.values()
        )

    def _put_off(self, sample: Measurement, slot: int) -> Array:
        report = np.full(memory.REPORT_SIZE, np.nan)
        report[[memory.TIME, memory.OUTCOME]] = sample.t[0], memory.NOT_READY
        is_mark = sample.kind == memory.RELATIVE_POSE and sample.table[0, memory.START] == sample.t[0]
        for copy in self.copies:
            copy.core["newest_measurement"] = sample.t[0]
            copy.core["sensors"]["report"][0, slot] = report
            copy.core["sensors"]["counts"][0, slot, memory.NOT_READY] += not is_mark
        return report

    def _make_room(self, sample: Measurement) -> None:
        if isinstance(sample, BuiltIn) and sample.measures_speed and not self.core["dead_reckons"][0]:
            for copy in self.copies:
                added_states.grow(copy.core, memory.D_ADDED)
                copy.core["dead_reckons"] = True
        for name, state in sample.states.items():
            blocks = self.ledger.blocks
            if name not in blocks:
                first = max(int(self.core["states"][0]), memory.D_ADDED)
                self.ledger = self.ledger._replace(blocks={**blocks, name: slice(first, first + state.size)})
                for copy in self.copies:
                    self.catch_up(copy.core)
                    added_states.add(copy.core, self.ledger.blocks[name], state)
            elif (size := blocks[name].stop - blocks[name].start) != state.size:
                raise ValueError(
                    f"{sample.name} gives the state {name!r} {state.size} numbers, but it has {size}."
                )

    def _linearize(self, core: Core, sample: Measurement) -> tuple[Array, Array]:
        """The residual, and the Jacobian by all the filter's states."""
        residual, narrow = sample.linearize(0, self.state_at(core, float(sample.t[0])))
        jacobian = np.zeros((sample.size, core["states"][0]))
        jacobian[:, :ERROR_SIZE] = narrow[:, :ERROR_SIZE]
        for name in sample.states:
            jacobian[:, self.ledger.blocks[name]] = narrow[:, sample.blocks[name]]
        return residual.copy(), jacobian

    def _update(self, sample: Measurement, slot: int) -> list[int]:
        unknown = [
            name
            for name, one in sample.states.items()
            if one.sigma is None and name not in self.ledger.solved
        ]
        first_state = self.ledger.blocks[next(iter(sample.states))].start if sample.states else 0
        outcomes = []
        for core, *_ in self.copies:
            if unknown:
                self.catch_up(core)
                residual, jacobian = self._linearize(core, sample)
                columns = np.r_[tuple(self.ledger.blocks[name] for name in unknown)]
                added_states.solve_for(core, columns, jacobian, residual, sample.cov[0])
            sensor = core["sensors"][0, slot]
            sensor["first_state"], sensor["threshold"] = (
                first_state,
                nis_threshold(self.setup.gate, sample.size),
            )
            residual, jacobian = cores.NO_NUMBERS, cores.NO_ROWS
            if sample.kind == memory.IN_PYTHON:
                residual, jacobian = self._linearize(core, sample)
                sensor["sees_heading"] = anchoring.depends_on_frame(core, jacobian)
            else:
                sensor["sees_heading"] = self._ties_frame(sample)
            outcomes.append(calls.take_measurement(core, slot, sample.table, jacobian, residual, True)[0])
        if unknown:
            self.ledger = self.ledger._replace(solved=(*self.ledger.solved, *unknown))
        return outcomes

    def _note_routine(self, sample: Measurement, slot: int) -> None:
        ledger, ties_frame = self.ledger, self._ties_frame(sample)
        settled = not ties_frame or (ledger.oriented and ledger.probation is None)
        for copy in self.copies:
            sensor = copy.core["sensors"][0, slot]
            sensor["routine"] = sample.kind, sample.size * (settled and sample.kind != memory.IN_PYTHON)

    def _adopt_frame(self, sample: Measurement) -> bool:
        """Take on as much of the sample's frame as it reveals. False if it cannot be used yet."""
        ledger, own_start = self.ledger, self.setup.initial is None
        own_origin = own_start or (self.origin is not None and self.setup.origin is None)
        vague = (
            anchoring.heading_variance(self.core) > memory.VAGUE_HEADING**2 and not self.core["smoothing"][0]
        )
        searching = len(self.copies) > 1
        if ledger.oriented and all(ledger.pinned) and not vague and not searching:
            return True
        state = self.state_at(self.core, float(sample.t[0]))
        residual, jacobian = self._linearize(self.core, sample)
        pinned, located = anchoring.pinned_axes(jacobian), None
        if isinstance(sample, Range):
            pinned = np.full(3, not self.anchored)
            if own_origin and not self.anchored and (located := self._locate(sample, state)) is None:
                return False
        if self.setup.planar:
            pinned[2] = False

        if pinned[:2].any() or isinstance(sample, Range) or anchoring.sees_heading(sample, state, residual):
            angle, unoriented = sample.heading_error(state), own_start and not ledger.oriented
            if unoriented or vague or (searching and angle is not None):
                self._turn(angle)
            self.ledger = self.ledger._replace(oriented=True)
            for copy in self.copies:
                copy.core["heading_known"] = True
        new = pinned & ~np.array(ledger.pinned)
        if own_origin and new.any():
            self._move_origin(sample, new, located)
            if located is None and new[:2].any():
                self.ledger = self.ledger._replace(probation=(sample.name, float(sample.t[0]) + _PROBATION))
        self.ledger = self.ledger._replace(pinned=tuple((pinned | ledger.pinned).tolist()))
        return True

    def _locate(self, sample: Range, state: State) -> Array | None:
        newest = (state.t, float(sample.value[0, 0]), *sample.beacon[0].tolist())
        kept = [
            one for one in self.ledger.ranges if one[0] > state.t - _RANGES_TOGETHER and one[2:] != newest[2:]
        ]
        ranges = np.array([*kept, newest])
        located = trilaterate(ranges[:, 2:], ranges[:, 1], state.position[2])
        self.ledger = self.ledger._replace(ranges=(*kept, newest) if located is None else ())
        return located

    def _turn(self, angle: float | None) -> None:
        """Turn the leader by `angle`, or without one split it into copies that face every way."""
        leader, first_time = self.copies[0], not self.ledger.oriented or len(self.copies) > 1
        self.catch_up(leader.core)
        f, content = leader.core[0], cores.frozen(leader.core)
        pivot, t = f["x"][_POSITION + 1] * self.anchored, float(f["t"])
        angles = np.arange(anchoring.HEADINGS) * 2 * anchoring.HEADING_SIGMA if angle is None else [angle]
        self.copies = []
        for turn in angles:
            core = cores.thaw(cores.twin(leader.core), content) if self.copies else leader.core
            sigma = anchoring.HEADING_SIGMA if angle is None else 0.9 * memory.VAGUE_HEADING
            anchoring.turn_world(core, turn, pivot, sigma)
            core["searching"], core["cost"] = angle is None, 0.0
            copy = Hypothesis(core, leader.start_turn + turn * first_time, leader.moves)
            self.copies.append(copy if self.ledger.oriented else self._moved(copy, t, turn, np.zeros(3)))
        self._forget_frame()

    def _move_origin(self, sample: Measurement, axes: np.ndarray, located: Array | None = None) -> None:
        if self.setup.planar:
            axes = axes & (True, True, False)
        moved, columns = [], _POSITION[axes]
        for copy in self.copies:
            self.catch_up(copy.core)
            shift = np.zeros(3)
            if located is None:
                residual, jacobian = self._linearize(copy.core, sample)
                shift[axes] = added_states.solve_for(copy.core, columns, jacobian, residual, sample.cov[0])
            else:
                shift[axes] = located[axes] - copy.core["x"][0, columns + 1]
                added_states.start_afresh(copy.core, columns, shift[axes], _TRILATERATED_SIGMA**2)
            moved.append(self._moved(copy, float(copy.core["t"][0]), 0.0, shift))
        self.copies = moved
        self._forget_frame()

    def _moved(self, copy: Hypothesis, t: float, turn: float, shift: Array) -> Hypothesis:
        return copy._replace(moves=(*copy.moves, FrameMove(t, turn, shift))) if self._keeps_moves else copy

    def _forget_frame(self) -> None:
        """What sensors had learnt in the old frame, they learn again."""
        self.ledger = self.ledger._replace(solved=())
        for copy in self.copies:
            copy.core["sensors"]["routine"], copy.core["sensors"]["marked_at"] = 0, np.nan

    @staticmethod
    def catch_up(core: Core) -> None:
        """Bring the covariance up to the newest sample."""
        calls.look(core, core["t"][0], np.empty(ERROR_SIZE + 4), True)
