"""The Rauch-Tung-Striebel smoother, between nodes half a second apart.

At each node the filter's state is copied into spare states, which nothing moves but the updates. At the next,
the covariance of the two is the smoother's gain, whatever went on between them. Memory goes by the node.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from fusion._checks import Array, from_wxyz, to_wxyz
from fusion.estimator import added_states, anchoring, error_state
from fusion.estimator.batch import filter_log
from fusion.estimator.scheduler import Playback
from fusion.estimator.yaw_gsf import Bank
from fusion.kernels import layout
from fusion.kernels.smoothing import fill_between
from fusion.measurements.base import Measurement
from fusion.measurements.mean_velocity import MeanVelocity
from fusion.recording import Recording
from fusion.state import BLOCKS, ERROR_SIZE
from fusion.trajectory import Trajectory

_SPACING = 0.5  # s
_RIDGE = 1e-13  # of each variance: some states are exact copies of others
_START_DOUBT = 25.0  # times the variance that the first pass left, so that no fix counts twice


class _Node(NamedTuple):
    """The filter's state, and the previous node's error as `learnt + gain @ this one's`, within `left`."""

    vector: Array
    levelling: bool
    learnt: Array
    gain: Array
    left: Array


def smooth_log(
    first_pass: Bank,
    recording: Recording,
    measurements: list[Measurement],
    intervals: MeanVelocity | None,
    odometry: bool,
) -> Trajectory:
    """A second pass starts in the frame that the first one found, which keeps its corrections small."""
    filtered = filter_log(first_pass, recording, measurements, intervals, odometry)
    bank, jump_free = _restarted(first_pass, filtered), filtered.odometry
    del filtered  # as large as the result
    size = max(int(first_pass.core["states"][0]), layout.D_ADDED)
    added_states.grow(bank.core, layout.D_ADDED)
    bank.core["smoothing"], bank.core["size"] = True, 2 * size
    smoothed = filter_log(
        bank, recording, measurements, intervals, play=partial(_smooth, bank, recording, size)
    )
    smoothed.odometry = jump_free
    return smoothed


def _restarted(first_pass: Bank, filtered: Trajectory) -> Bank:
    bank = Bank(replace(first_pass.setup, origin=first_pass.origin))
    ledger = first_pass.ledger
    bank.ledger = bank.ledger._replace(pinned=ledger.pinned, oriented=ledger.oriented)
    core = bank.core
    if ledger.oriented and bank.setup.initial is None:
        anchoring.open_heading(core)
        anchoring.turn(core, first_pass.copies[0].start_turn, anchoring.UNKNOWN_SIGMA)
        core["heading_known"] = True
    if any(ledger.pinned) and filtered.frame_moves:
        start, axes = filtered.in_one_frame(), np.flatnonzero(ledger.pinned)
        assert start.position_cov is not None
        settled = min(
            int(np.searchsorted(start.t, max(move.t for move in filtered.frame_moves))), len(start) - 1
        )
        variance = _START_DOUBT * start.position_cov[[0, settled]].max(axis=0).diagonal()
        shift = start.position[0] - core["x"][0, 1:][BLOCKS["position"]]
        added_states.start_afresh(core, layout.D_POSITION + axes, shift[axes], variance[axes])
    return bank


def _node_rows(t: Array) -> np.ndarray:
    """The first sample of each half second, both sides of each long gap, and the last sample."""
    before_gaps = np.flatnonzero(np.diff(t) > layout.LONG_GAP)
    regular = np.flatnonzero(np.diff((t - t[0]) // _SPACING)) + 1
    return np.unique(np.concatenate([[0, len(t) - 1], regular, before_gaps, before_gaps + 1]))


def _close_node(core: error_state.Core, size: int) -> _Node:
    error_state.catch_up(core)
    x, P, now, copy = core["x"][0], core["P"][0], slice(size), slice(size, 2 * size)
    variances = P.diagonal()[now]
    gain = np.linalg.solve(P[now, now] + np.diag(_RIDGE * variances + (variances == 0)), P[now, copy]).T
    left = P[copy, copy] - gain @ P[now, copy]
    node = _Node(x[: ERROR_SIZE + 1].copy(), core["levelling"][0], x[1:][copy].copy(), gain, left)
    x[1:][copy] = 0.0
    P[copy, copy] = P[now, copy] = P[copy, now] = P[now, now]
    return node


def _smooth(bank: Bank, recording: Recording, size: int, playback: Playback) -> None:
    rows = _node_rows(recording.t)
    for row in rows.tolist():
        playback.play(row + 1 if row < rows[-1] else None)
        bank.copies = [one._replace(past=(_close_node(one.core, size), one.past)) for one in bank.copies]

    nodes, errors = np.empty((2, len(rows), ERROR_SIZE + 1))
    levelling, position_cov = np.empty(len(rows), bool), np.empty((len(rows), 3, 3))
    past, error, cov = bank.copies[0].past, np.zeros(size), bank.core["P"][0, :size, :size]
    bank.copies = [one._replace(past=None) for one in bank.copies]
    for k in reversed(range(len(rows))):
        node, past = past
        nodes[k], levelling[k], errors[k] = node.vector, node.levelling, error[: ERROR_SIZE + 1]
        position_cov[k] = cov[BLOCKS["position"], BLOCKS["position"]]
        error, cov = node.learnt + node.gain @ error, node.left + node.gain @ cov @ node.gain.T
    nodes[:, :4] = to_wxyz(
        "attitude", Rotation.from_rotvec(errors[:, :3]) * from_wxyz(nodes[:, :4]), len(rows)
    )
    nodes[:, 4:] += errors[:, 3:ERROR_SIZE]

    t, (*track, out_cov, _, _) = recording.t, playback.outputs
    fill_between(
        (t, recording.gyro, recording.accel), rows, nodes, levelling, bank.setup.gravity, tuple(track)
    )
    for i in range(3):
        for j in range(i + 1):
            out_cov[:, i, j] = out_cov[:, j, i] = np.interp(t, t[rows], position_cov[:, i, j])
