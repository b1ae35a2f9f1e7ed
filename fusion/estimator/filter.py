"""One pass of the filter: its error state, and what Python keeps beside it."""

import math
from collections import Counter
from typing import Any, NamedTuple

from fusion._checks import Array
from fusion.estimator.error_state import ErrorState
from fusion.estimator.georeference import Georeference
from fusion.estimator.initialization import Setup
from fusion.estimator.memory import Frozen
from fusion.kernels import layout
from fusion.kernels.tuning import HYPOTHESES
from fusion.measurements.base import Measurement
from fusion.measurements.gnss import Gnss
from fusion.state import State
from fusion.trajectory import FrameMove


class Frame(NamedTuple):
    """What sensors have told of the world's frame. It is replaced, never changed, so snapshots share it."""

    pinned: tuple[bool, ...] = (False, False, False)  # the axes of position that a sensor has given
    oriented: bool = False
    solved: tuple[str, ...] = ()  # the unknown states that a sample has set, in this frame
    start: tuple[float, ...] | None = None  # t, x and y of the first fix, about which the earlier track turns
    probation: tuple[int, float, int] | None = None  # an unconfirmed first fix: slot, time, and moves so far
    ranges: tuple[tuple[float, ...], ...] = ()  # t, range and beacon, while too few to tell the position


class Lineage(NamedTuple):
    """What a hypothesis makes of the past, which only whole runs need."""

    start_turn: float = 0.0
    moves: tuple[FrameMove, ...] = ()
    nodes: Any = None  # the smoother's newest, and the earlier ones in the same form


class Snapshot(NamedTuple):
    frozen: Frozen
    blocks: Any
    frame: Frame


class Filter:
    def __init__(self, setup: Setup, keeps_moves: bool = False) -> None:
        self.setup, self.state, self.frame = setup, ErrorState(setup.frozen, setup.blocks), Frame()
        if setup.learned_speed:
            self.state.speed_model[:], self.state.speed_model["next_second"] = setup.learned_speed.record, 0
        self.georeference = Georeference(setup.origin, is_given=setup.origin is not None)
        self.lineages = [Lineage()] * HYPOTHESES if keeps_moves else []
        self.slots: dict[tuple[str, int], int] = {}  # by name and kind
        self.refused: Counter[tuple[int, int]] = Counter()  # by slot and outcome, before they got this far

    @property
    def leader(self) -> int:
        return self.state.hypotheses[0]

    def slot(self, measurement: Measurement) -> int:
        key = measurement.name, layout.POSITION if isinstance(measurement, Gnss) else measurement.kernel_model
        if key not in self.slots:
            if len(self.slots) == layout.PLATFORM - layout.FIRST_SENSOR:
                raise ValueError(
                    f"{measurement.name!r} is one name too many; the filter tells {len(self.slots)} sensors "
                    "apart. Give all of a sensor's samples the same name."
                )
            self.slots[key] = layout.FIRST_SENSOR + len(self.slots)
        return self.slots[key]

    def snapshot(self) -> Snapshot:
        return Snapshot(self.state.frozen(), self.state.blocks, self.frame)

    def restore(self, snapshot: Snapshot) -> None:
        """Go back, but keep the recent samples."""
        self.state.thaw(snapshot.frozen)
        self.state.blocks, self.frame = snapshot.blocks, snapshot.frame

    def forget_frame(self) -> None:
        """What sensors had learnt in the old frame, they learn again."""
        self.frame, sensors = self.frame._replace(solved=()), self.state.sensors[layout.USERS]
        sensors["settled_size"], sensors["cloned_t"] = 0, math.nan

    def state_at(self, index: int, t: float, with_covariance: bool = False) -> State:
        state = self.state.at(index, t, with_covariance)
        state.mounting, state.origin = self.setup.mounting, self.georeference.origin
        state.earth = self.state.earth.copy()
        return state

    def linearize(self, index: int, sample: Measurement) -> tuple[Array, Array]:
        return sample.linearize(0, self.state_at(index, self.sampled_at(index, sample)))

    def sampled_at(self, index: int, sample: Measurement) -> float:
        """Its stamp, less the delay that a hypothesis has learnt."""
        block = sample.stamp_delay and self.state.blocks.get(f"{sample.name}.delay")
        delay = self.state.vector(index)[block.start + 1] if block else 0.0
        return float(sample.t[0] - min(max(delay, layout.SHORTEST_DELAY), layout.LONGEST_DELAY))
