"""The error state: where each block lies, and all that Python does to the mean and the covariance.

A block is declared as an `AddedState`, and `add` enters it in the table that the kernels read. Methods that
take an `index` act on that hypothesis.
"""

import math
from collections.abc import Mapping

import numpy as np
from scipy.spatial.transform import Rotation

from fusion._checks import Array, from_wxyz, to_wxyz
from fusion.estimator.memory import Frozen, Memory
from fusion.geodesy import to_geodetic
from fusion.kernels import api, layout
from fusion.kernels.layout import BASE_SIZE, D_POSITION, D_YAW, SPARE
from fusion.measurements.added_state import CHANNELS, NATURES, AddedState
from fusion.measurements.base import Measurement
from fusion.noise import ImuNoise
from fusion.state import BLOCKS, State

UP = np.array([0.0, 0.0, 1.0])
RECENT, FLOOR = "(recent position)", "(floor)"
SCALE_BLOCKS = "gyro_scale", "accel_scale"
_MOST_ADDED = 40  # by sensors; the rest of the room is the prior's and the filter's own
_OWN = ("(", "platform.", "prior_", *SCALE_BLOCKS)
_DIFFUSE = 1e5  # stands for infinity, in units of the variance that one sample leaves


class ErrorState(Memory):
    """`blocks` places the states that follow the first 15. It is replaced, never changed."""

    def __init__(self, frozen: Frozen = (), blocks: Mapping[str, slice] | None = None) -> None:
        super().__init__(frozen)
        self.blocks = blocks or {}
        if not frozen:
            e, table = self._estimates[0], self.table
            table["states"] = table["size"] = table["coupled"] = BASE_SIZE
            table["nature"][[layout.D_VELOCITY, D_POSITION]] = layout.WORLD_VECTOR, layout.WORLD_POSITION
            e["P"][:BASE_SIZE], e["noise_factor"] = 0.0, 1.0
            e["gates"]["disagreed_t"], e["gates"]["wander_gain"] = -np.inf, 1.0

    def __reduce__(self) -> tuple[type, tuple[Frozen, Mapping[str, slice]], tuple[Array, np.ndarray]]:
        return ErrorState, (self.frozen(), self.blocks), (self.samples(), self.speed_model.copy())

    def __setstate__(self, rest: tuple[Array, np.ndarray]) -> None:
        self.put_samples(rest[0])
        self.speed_model[:] = rest[1]

    def start(self, vector: Array, covariance: Array, noise: ImuNoise) -> None:
        e = self._estimates[0]
        densities = noise.gyro, noise.accel, 0.0, noise.gyro_bias_walk, noise.accel_bias_walk
        e["x"][: BASE_SIZE + 1], e["P"][:BASE_SIZE, :BASE_SIZE] = vector, covariance
        e["noise_power"][:BASE_SIZE] = np.repeat(densities, 3) ** 2

    def add(self, name: str, state: AddedState, *, paced: bool = False) -> None:
        """`paced` blocks are a prior's, and move on with its intervals."""
        table, first = self.table, int(self.table["states"])
        block, terms = slice(first, first + state.size), int(table["imu_term_count"])
        blocks = {**self.blocks, name: block}
        added = sum(at.stop - at.start for key, at in blocks.items() if not key.startswith(_OWN))
        if added > _MOST_ADDED or block.stop > layout.MOST_STATES:
            raise ValueError(f"the sensors add {added} states; the filter has room for {_MOST_ADDED}.")
        if terms + len(state.imu_terms) > layout.MOST_IMU_TERMS:
            raise ValueError(f"{name} adds IMU terms, and the filter has room for {layout.MOST_IMU_TERMS}.")
        self.propagate()
        variance = (state.sigma or 0.0) ** 2
        for e in map(self._estimates.__getitem__, self.hypotheses):
            e["P"][table["size"] : block.stop] = 0.0
            e["P"][block, block], e["x"][1:][block] = variance * np.eye(state.size), state.value
            e["noise_power"][block] = state.walk**2 + 2 * variance / state.time
        table["states"], table["size"] = block.stop, max(table["size"], block.stop)
        table["mean"][block], table["decay_rate"][block] = state.value, 1 / state.time
        table["nature"][first], table["paced"][block] = NATURES.index(state.nature), paced
        table["takes_jumps"][block], table["needs_fixes"][block] = state.takes_jumps, state.needs_fixes
        table["awaits_fixes"][block] = state.awaits_fixes
        for k, channels in enumerate(state.imu_terms):
            table["imu_terms"][terms + k] = first + k, *map(CHANNELS.index, channels)
            table["imu_term_count"], table["coupled"] = terms + k + 1, block.stop
        if name == RECENT:
            table["recent"] = first
        self.blocks = blocks

    def propagate(self) -> None:
        """Bring each covariance up to the newest sample."""
        for index in self.hypotheses:
            if self._estimates[index]["span_time"]:
                api.look(self.record, index, self.clock["t"], np.empty(BASE_SIZE + 4), True)

    def at(self, index: int, t: float, with_covariance: bool = False) -> State:
        """Looking changes nothing, not even by rounding."""
        states = int(self.table["states"])
        x, covariance = np.empty(states + 4), None
        if with_covariance:
            self._copy(index, SPARE)
        api.look(self.record, SPARE if with_covariance else index, t, x, with_covariance)
        if with_covariance:
            covariance = self._estimates[SPARE]["P"][:states, :states].copy()
        return State.from_filter(t, x, self.blocks, covariance)

    def vector(self, index: int) -> Array:
        """The state vector itself: a quaternion, and then a number for each error state from the fourth."""
        x: Array = self._estimates[index]["x"][: self.table["states"] + 1]
        return x

    def covariance(self, index: int) -> Array:
        P: Array = self._estimates[index]["P"][: self.table["states"], : self.table["states"]].copy()
        return P

    def costs(self) -> Array:
        costs: Array = self._estimates["cost"][self.hypotheses]
        return costs

    def columns(self, sample: Measurement) -> np.ndarray:
        """The error states to which the columns of a model's Jacobian belong."""
        return np.r_[(slice(BASE_SIZE), *(self.blocks[name] for name in sample.states))]

    def put_model(self, index: int, sample: Measurement, residual: Array, jacobian: Array) -> None:
        """Hand the kernels a model that was linearized in Python."""
        e, m = self._estimates[index], len(residual)
        e["residual"][:m], e["H"][:m] = residual, 0.0
        e["H"][:m, self.columns(sample)] = jacobian

    def nis(self, index: int, sample: Measurement, residual: Array, jacobian: Array) -> float:
        self.at(index, float(sample.t[0]), with_covariance=True)
        P = self._estimates[SPARE]["P"][np.ix_(*[self.columns(sample)] * 2)]
        return float(residual @ np.linalg.solve(jacobian @ P @ jacobian.T + sample.cov[0], residual))

    def solve_for(self, index: int, states: np.ndarray, H: Array, residual: Array, R: Array) -> Array:
        """Set these states to what one sample says, forget all else of them, and return their shift."""
        solver = np.linalg.pinv(H)
        shift: Array = solver @ residual
        self.reset(index, states, shift, _DIFFUSE * np.trace(solver @ R @ solver.T))
        return shift

    def reset(self, index: int, states: np.ndarray, shift: Array, variance: float | Array) -> None:
        """Move these states, and make their errors independent of all others."""
        self.propagate()
        e = self._estimates[index]
        e["x"][states + 1] += shift
        e["P"][states, :] = e["P"][: self.table["size"], states] = 0.0
        e["P"][states, states] = variance
        if (height := D_POSITION + 2) in states:  # a planar body's floor is wherever the frame puts the body
            self.alignment["floor"] += shift[states == height].sum() * (index == self.hypotheses[0])
            if floor := self.sensors[layout.FLOOR]["first_state"]:
                e["P"][floor] = e["P"][height]
                e["P"][: self.table["size"], floor] = e["P"][: self.table["size"], height]

    def return_to_floor(self, index: int) -> float:
        """After a move along the tangent plane, which the ground falls away from. Returns the step up."""
        position, (_, sine, cosine, height) = self._estimates[index]["x"][1:][BLOCKS["position"]], self.earth
        above = to_geodetic(position, (math.degrees(math.atan2(sine, cosine)), 0.0, height))[2] - height
        position[2] += (step := float(self.alignment["floor"] - above))
        return step

    def free_floor(self) -> None:
        """Estimate a planar body's floor too, from the next `reset` of the height on."""
        if self.shared["settings"]["planar"] and FLOOR not in self.blocks:
            self.add(FLOOR, AddedState(0.0, 0.0))
            self.sensors[layout.FLOOR]["first_state"] = self.blocks[FLOOR].start

    def _world_blocks(self) -> list[tuple[slice, bool]]:
        """Those that turn with the world, and whether each is an attitude."""
        nature = self.table["nature"][: self.table["states"]]
        return [(slice(i, i + 3), nature[i] == layout.WORLD_ATTITUDE) for i in np.flatnonzero(nature)]

    def open_heading(self, sigma: float) -> None:
        """Admit that the lone hypothesis's whole world may be turned about its origin."""
        self.propagate()
        e, direction = self._estimates[self.hypotheses[0]], np.zeros(self.table["size"])
        direction[D_YAW] = 1.0
        for block, is_attitude in self._world_blocks():
            direction[block] = UP if is_attitude else np.cross(UP, e["x"][1:][block])
        _replace_heading_error(e["P"], np.eye(len(direction)), direction, sigma)

    def turn(self, index: int, angle: float, sigma: float, cost: float = 0.0) -> None:
        """Turn the heading, and know it to `sigma`.

        Of each world vector, only the part turns that rests on the heading: what fixes have pinned stays put.
        The covariance says which part that is.
        """
        e, size, rotation = self._estimates[index], self.table["size"], Rotation.from_rotvec(angle * UP)
        R, x, follows = rotation.as_matrix(), e["x"][1:], e["P"][D_YAW, :size] / e["P"][D_YAW, D_YAW]
        e["x"][:4], e["cost"] = to_wxyz("attitude", rotation * from_wxyz(e["x"][:4])), cost
        J, direction, velocity = np.eye(size), np.zeros(size), x[BLOCKS["velocity"]].copy()
        J[BLOCKS["attitude"], BLOCKS["attitude"]], direction[D_YAW] = R, 1.0
        for block, is_attitude in self._world_blocks():
            J[block, block] = R
            if is_attitude:
                x[block], direction[block] = (rotation * Rotation.from_rotvec(x[block])).as_rotvec(), UP
            else:
                part = np.array([follows[block.start + 1], -follows[block.start], 0.0])
                x[block] += (R @ part - part) * (block.start != self.table["recent"])
                direction[block] = R @ (-part[1], part[0], 0.0)
        if delay := self.table["position_delay"]:  # it moves the position along the new velocity
            J[BLOCKS["position"], delay] = x[BLOCKS["velocity"]] - R @ velocity
        if size > self.table["states"]:  # the smoother's clones hold errors, not values
            direction[size // 2 :] = follows[size // 2 :]
            x[size // 2 : size] += math.remainder(angle, math.tau) * follows[size // 2 :]
        _replace_heading_error(e["P"], J, direction, sigma)
        rows = slice(self.table["states"])
        e["offset_basis"][rows] = J[rows, rows] @ e["offset_basis"][rows] @ R.T

    def make_room_for_clones(self, states: int) -> None:
        """For the smoother: a clone of each of the `states` that there will be, which only updates move."""
        self._estimates[self.hypotheses[0]]["P"][self.table["size"] : 2 * states] = 0.0
        self.table["size"] = 2 * states

    def renew_clones(self, index: int) -> tuple[Array, Array]:
        """Clone the present errors. Returns the old clones' mean, and their joint covariance with those."""
        e, size = self._estimates[index], self.table["size"]
        now, clones = slice(size // 2), slice(size // 2, size)
        mean, P = e["x"][1:][clones].copy(), e["P"][:size, :size].copy()
        e["x"][1:][clones] = 0.0
        e["P"][clones, clones] = e["P"][now, clones] = e["P"][clones, now] = P[now, now]
        return mean, P


def _replace_heading_error(P: Array, J: Array, direction: Array, sigma: float) -> None:
    """After the map `J`, take the old heading error out of every state, and put a fresh one in."""
    P, J = P[: len(J), : len(J)], J - np.outer(direction, J[D_YAW])
    P[:] = J @ P @ J.T + sigma**2 * np.outer(direction, direction)


def unpacked(frozen: Frozen) -> tuple[np.ndarray, np.ndarray, Array]:
    """A snapshot as records with named fields: what is shared, the hypotheses, and their covariances."""
    shared = np.frombuffer(frozen[0], layout.SHARED)
    means = np.concatenate([np.frombuffer(content, layout.MEAN, 1) for content in frozen[1:]])
    rows = np.array([np.frombuffer(content, offset=layout.MEAN.itemsize) for content in frozen[1:]])
    return shared, means, rows.reshape(len(rows), -1, layout.CAPACITY)[:, :, : shared["blocks"]["size"][0]]


def packed(shared: np.ndarray, means: np.ndarray, covariances: Array) -> Frozen:
    """The reverse, for records from a file. The kernels trust each index in them."""
    f, states = shared[0], int(shared["blocks"]["states"][0])
    table, firsts, order = f["blocks"], f["sensors"]["first_state"], f["order"][: len(means)]
    terms = table["imu_terms"][: table["imu_term_count"]]
    ranges = [
        (states, BASE_SIZE, layout.MOST_STATES),
        (table["size"], states, states),
        (table["coupled"], BASE_SIZE, states),
        (table["recent"], 0, states - 3),
        ([table["position_delay"], table["velocity_delay"], *f["sensors"]["delay_state"]], 0, states - 1),
        (np.flatnonzero(table["nature"]), 0, states - 3),
        (table["imu_term_count"], 0, layout.MOST_IMU_TERMS),
        (terms, 0, [states - 1, 5, 5]),
        (firsts, 0, states - 1),
        ([f["queue"]["first"] + 1, f["queue"]["length"] or 1], 1, layout.QUEUE_ROWS),
        (f["queue"]["slots"], 0, layout.PLATFORM - 1),
        (f["queue"]["events"], 0, np.inf),
        (f["queue"]["rows"][:, layout.SIZE], 0, 3),
        (f["count"], max(len(means), 1), min(len(means), len(f["order"]))),
        (order, 0, len(f["order"]) - 1),
        ([f["clock"]["ticks"], f["clock"]["tick_samples"]], 0, f["clock"]["samples"]),
        (f["stationarity"]["next_constraint"], layout.FIRST_SENSOR, layout.FIRST_SENSOR),
        (f["platform"]["next_slot"], 0, 0),
        (f["settings"]["platform"], 0, len(layout.PLATFORMS) - 1),
    ]
    if not all(np.all((np.array(low) <= value) & (value <= np.array(high))) for value, low, high in ranges):
        raise ValueError("its count of states, or an index, is out of range.")
    rows = np.zeros((len(means), states, layout.CAPACITY))
    rows[:, :, :states] = covariances[:, :states, :states]
    return shared.tobytes(), *(mean.tobytes() + P.tobytes() for mean, P in zip(means, rows, strict=True))
