"""A filter's memory, as one copy or, while its heading is sought, several."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fusion._checks import Array
from fusion.estimator import anchoring, error_state
from fusion.estimator.anchoring import Hypothesis
from fusion.estimator.error_state import Core
from fusion.estimator.initialization import Setup
from fusion.kernels import api, layout
from fusion.measurements.base import Measurement
from fusion.measurements.gnss import Gnss
from fusion.state import ERROR_SIZE, State

PRIOR_BLOCKS = {
    "prior_scale": slice(layout.D_SCALE, layout.D_SCALE + 1),
    "prior_direction": slice(layout.D_DIRECTION, layout.D_DIRECTION + 1),
}


class Ledger(NamedTuple):
    """What all copies have in common. It is replaced, never changed, so a snapshot can share it."""

    blocks: Mapping[str, slice]  # of the added states
    solved: tuple[str, ...] = ()  # the unknown ones that a sample has set, in this frame
    pinned: tuple[bool, ...] = (False, False, False)  # the axes of position that a sensor has given
    oriented: bool = False
    start: tuple[float, ...] | None = None  # until the heading is first found: t, x and y of the first fix
    probation: tuple[int, float, int] | None = None  # an unconfirmed first fix: slot, time, and moves so far
    ranges: tuple[tuple[float, ...], ...] = ()  # t, range and beacon, while too few to tell the position


class Snapshot(NamedTuple):
    contents: list[bytes]
    copies: list[Hypothesis]
    ledger: Ledger


class Bank:
    def __init__(self, setup: Setup, keeps_moves: bool = False) -> None:
        self.setup, self.origin = setup, setup.origin
        self.copies = [Hypothesis(error_state.thaw(error_state.empty_core(), setup.core))]
        self.ledger = Ledger(PRIOR_BLOCKS if setup.has_prior else {})
        self.slots: dict[tuple[str, int], int] = {}  # by name and kind
        self.refused: Counter[tuple[int, int]] = Counter()  # by slot and outcome, before they got this far
        self.keeps_moves = keeps_moves

    @property
    def core(self) -> Core:
        """The leader's."""
        return self.copies[0].core

    @property
    def anchored(self) -> bool:
        return any(self.ledger.pinned[:2])

    def slot(self, measurement: Measurement) -> int:
        key = measurement.name, measurement.kernel_model
        if key not in self.slots:
            if len(self.slots) == layout.MOST_SENSORS - layout.FIRST_SENSOR:
                raise ValueError(
                    f"{measurement.name!r} is one name too many; the filter tells {len(self.slots)} sensors "
                    "apart. Give all of a sensor's samples the same name."
                )
            self.slots[key] = layout.FIRST_SENSOR + len(self.slots)
        return self.slots[key]

    def localised(self, measurement: Measurement) -> Measurement:
        """GNSS in metres. The first fix may set the origin, so any that come without a lock are left out."""
        if not isinstance(measurement, Gnss):
            return measurement
        fixes = measurement if self.setup.origin else measurement.locked()
        if len(fixes):
            self.origin = self.origin or fixes.first_fix
        local = fixes.local(self.origin or (0.0, 0.0, 0.0))
        self.refused[self.slot(local), layout.NOT_READY] += len(measurement) - len(fixes)
        return local

    def snapshot(self) -> Snapshot:
        return Snapshot([error_state.frozen(copy.core) for copy in self.copies], self.copies, self.ledger)

    def restore(self, snapshot: Snapshot) -> None:
        """Go back, but keep the recent samples."""
        at_hand = [copy.core for copy in self.copies]
        at_hand += [error_state.twin(self.core) for _ in snapshot.contents[len(at_hand) :]]
        self.copies = [
            copy._replace(core=error_state.thaw(core, content))
            for core, content, copy in zip(at_hand, snapshot.contents, snapshot.copies, strict=False)
        ]
        self.ledger = snapshot.ledger

    def state_at(self, core: Core, t: float, with_covariance: bool = False) -> State:
        """Looking changes nothing, not even by rounding."""
        states = int(core["states"][0])
        x, covariance = np.empty(states + 4), None
        before = error_state.frozen(core) if with_covariance else None
        api.look(core, t, x, with_covariance)
        if before:
            covariance = core["P"][0, :states, :states].copy()
            error_state.thaw(core, before)
        state = State.from_filter(t, x, self.ledger.blocks, covariance)
        state.mounting, state.origin = self.setup.mounting, self.origin
        return state

    def present(self, t: float) -> State:
        """The leader's state for users, with the doubt that its rivals cast on the heading."""
        state = self.state_at(self.core, t, with_covariance=True)
        if len(self.copies) > 1 and state.covariance is not None:
            state.covariance[2, 2] += anchoring.heading_doubt(self.copies)
        return state

    def out_of_reach(self, t: float) -> int:
        """Zero, or the reason why the history does not cover `t`."""
        return int(api.out_of_reach(self.core, t))

    def odometry_pose(self) -> Array:
        pose = np.empty(7)
        api.swap_odometry(self.core, pose, False)
        return pose

    def keep_odometry(self, pose: Array) -> None:
        for copy in self.copies:
            api.swap_odometry(copy.core, pose.copy(), True)

    def linearize(self, core: Core, sample: Measurement) -> tuple[Array, Array]:
        """The residual, and the Jacobian by all the filter's states."""
        residual, narrow = sample.linearize(0, self.state_at(core, float(sample.t[0])))
        jacobian = np.zeros((sample.dimension, core["states"][0]))
        jacobian[:, :ERROR_SIZE] = narrow[:, :ERROR_SIZE]
        for name in sample.states:
            jacobian[:, self.ledger.blocks[name]] = narrow[:, sample.jacobian_blocks[name]]
        return residual.copy(), jacobian
