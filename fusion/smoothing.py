"""The Rauch-Tung-Striebel smoother, between nodes half a second apart.

At each node the filter's state is copied into spare states, which nothing moves but the updates. At the next,
the covariance of the two is the smoother's gain, whatever went on between them. Memory goes by the node.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.spatial.transform import Rotation

from fusion import added_states, anchoring, cores
from fusion.arrays import Array, from_wxyz, to_wxyz
from fusion.bank import Bank
from fusion.batch import filter_log
from fusion.kernels import memory
from fusion.kernels.smoothing import fill_between
from fusion.measurements.base import Measurement
from fusion.measurements.mean_velocity import MeanVelocity
from fusion.playback import Playback
from fusion.recording import Recording
from fusion.state import BLOCKS, ERROR_SIZE
from fusion.trajectory import Trajectory

_SPACING = 0.5  # s
_RIDGE = 1e-13  # of each variance: some states are exact copies of others
_START_DOUBT = 25.0  # times the variance that the first pass left, so that no fix counts twice


def smooth_log(
    first_pass: Bank,
    recording: Recording,
    measurements: list[Measurement],
    intervals: MeanVelocity | None,
    odometry: bool,
) -> Trajectory:
    """A second pass starts in the frame that the first one found, so it never has to change frames."""
    filtered = filter_log(first_pass, recording, measurements, intervals, odometry)
    bank, jump_free = _restarted(first_pass, filtered), filtered.odometry
    del filtered  # as large as the result
    size = max(int(first_pass.core["states"][0]), memory.D_ADDED)
    added_states.grow(bank.core, memory.D_ADDED)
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
        anchoring.turn(core, first_pass.copies[0].start_turn, anchoring.HEADING_SIGMA)
        core["heading_known"] = True
    if any(ledger.pinned) and filtered.frame_moves:
        start, axes = filtered.in_one_frame(), np.flatnonzero(ledger.pinned)
        assert start.position_cov is not None
        settled = min(
            int(np.searchsorted(start.t, max(move.t for move in filtered.frame_moves))), len(start) - 1
        )
        variance = _START_DOUBT * start.position_cov[[0, settled]].max(axis=0).diagonal()
        shift = start.position[0] - core["x"][0, 1:][BLOCKS["position"]]
        added_states.start_afresh(core, memory.D_POSITION + axes, shift[axes], variance[axes])
    return bank


def _node_rows(t: Array) -> np.ndarray:
    """The first sample of each half second, both sides of each long gap, and the last sample."""
    before_gaps = np.flatnonzero(np.diff(t) > memory.LONG_GAP)
    regular = np.flatnonzero(np.diff((t - t[0]) // _SPACING)) + 1
    return np.unique(np.concatenate([[0, len(t) - 1], regular, before_gaps, before_gaps + 1]))


def _smooth(bank: Bank, recording: Recording, size: int, playback: Playback) -> None:
    rows, core = _node_rows(recording.t), bank.core
    x, P, now, copy = core["x"][0], core["P"][0], slice(size), slice(size, 2 * size)
    nodes, levelling = np.empty((len(rows), ERROR_SIZE + 1)), np.empty(len(rows), bool)
    steps = []
    for k, row in enumerate(rows.tolist()):
        playback.play(row + 1 if k + 1 < len(rows) else None)
        cores.catch_up(core)
        nodes[k], levelling[k] = x[: ERROR_SIZE + 1], core["levelling"][0]
        if k:
            variances = P.diagonal()[now]
            ridged = P[now, now] + np.diag(_RIDGE * variances + (variances == 0))
            gain = np.linalg.solve(ridged, P[now, copy]).T
            steps.append((x[1:][copy].copy(), gain.copy(), P[copy, copy] - gain @ P[now, copy]))
        x[1:][copy] = 0.0
        P[copy, copy] = P[now, copy] = P[copy, now] = P[now, now]

    errors, cov = np.zeros((len(rows), size)), P[now, now].copy()
    position_cov = np.empty((len(rows), 3, 3))
    position_cov[-1] = cov[BLOCKS["position"], BLOCKS["position"]]
    for k in range(len(rows) - 2, -1, -1):
        learnt, gain, left = steps.pop()
        errors[k], cov = learnt + gain @ errors[k + 1], left + gain @ cov @ gain.T
        position_cov[k] = cov[BLOCKS["position"], BLOCKS["position"]]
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
