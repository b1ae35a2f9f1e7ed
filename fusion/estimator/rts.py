"""The Rauch-Tung-Striebel smoother, between nodes half a second apart.

At each node the filter's state is cloned, and nothing moves the clones but updates. At the next, the
covariance of the two is the smoother's gain, whatever went on between them. Memory goes by the node.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from fusion._checks import Array, from_wxyz, to_wxyz
from fusion.estimator.alignment import restarted
from fusion.estimator.batch import filter_log
from fusion.estimator.filter import Filter
from fusion.estimator.scheduler import Schedule, Series
from fusion.kernels import layout, tuning
from fusion.kernels.smoothing import fill_between
from fusion.recording import Recording
from fusion.state import BLOCKS
from fusion.trajectory import Trajectory

_RIDGE = 1e-13  # of each variance: some states are exact copies of others


class _Node(NamedTuple):
    """The filter's state, and the previous node's error as `learnt + gain @ this one's`, within `left`."""

    vector: Array
    levelling: bool
    learnt: Array
    gain: Array
    left: Array


def smooth_log(first_pass: Filter, recording: Recording, series: list[Series], odometry: bool) -> Trajectory:
    """The first pass finds the frame, and a second starts in it."""
    series = [_without_outvoted(first_pass, one) for one in series]
    filtered = filter_log(first_pass, recording, series, odometry)
    filter, jump_free = restarted(first_pass, filtered), filtered.odometry
    del filtered  # as large as the result
    filter.slots, filter.refused = first_pass.slots, first_pass.refused
    filter.state.make_room_for_clones(int(first_pass.state.table["states"]))
    smoothed = filter_log(filter, recording, series, play=partial(_smooth, filter, recording))
    smoothed.odometry = jump_free
    return smoothed


def _without_outvoted(filter: Filter, series: Series) -> Series:
    """Fixes from before the origin last moved were wild."""
    since = filter.georeference.since
    if since == -np.inf or series.model is None or series.model.kernel_model != layout.POSITION:
        return series
    table = series.table[series.model.t >= since]
    table[:, layout.NEW_ORIGIN] = 0.0
    filter.refused[series.slot, layout.OUTLIER] += len(series.table) - len(table)
    return series._replace(table=table)


def _node_rows(t: Array) -> np.ndarray:
    """The first sample of each stretch, both sides of each long gap, and the last sample."""
    before_gaps = np.flatnonzero(np.diff(t) > tuning.LONG_GAP)
    regular = np.flatnonzero(np.diff((t - t[0]) // tuning.NODE_SPACING)) + 1
    return np.unique(np.concatenate([[0, len(t) - 1], regular, before_gaps, before_gaps + 1]))


def _close_node(filter: Filter, index: int) -> Array:
    """Add a node to a hypothesis's lineage, and return the covariance there."""
    state, lineage = filter.state, filter.lineages[index]
    learnt, P = state.renew_clones(index)
    now, then = slice(len(learnt)), slice(len(learnt), None)
    variances = P.diagonal()[now]
    gain = np.linalg.solve(P[now, now] + np.diag(_RIDGE * variances + (variances == 0)), P[now, then]).T
    left = P[then, then] - gain @ P[now, then]
    node = _Node(state.vector(index).copy(), state.alignment["levelling"], learnt, gain, left)
    filter.lineages[index] = lineage._replace(nodes=(node, lineage.nodes))
    return P[now, now]


def _if_gyro_is_bare(errors: Array) -> Array:
    """What the position's covariance lacks at each node, as `kernels.bare_gyro` has it."""
    moved, turned = errors[:, BLOCKS["position"]], errors[:, layout.D_YAW]
    curl = np.sum(moved[:, :2] ** 2, axis=1) * np.minimum(turned**2, 1.0)
    return np.asarray(moved[:, :, None] * moved[:, None] + curl[:, None, None] * np.diag([1.0, 1.0, 0.0]))


def _smooth(filter: Filter, recording: Recording, schedule: Schedule) -> None:
    rows = _node_rows(recording.t)
    for row in rows.tolist():
        schedule.play(row + 1 if row < rows[-1] else -1)
        filter.state.propagate()
        cov, *_ = [_close_node(filter, index) for index in filter.state.hypotheses]

    nodes, errors = np.zeros((len(rows), len(cov) + 1)), np.empty((len(rows), len(cov)))
    levelling, position_cov = np.empty(len(rows), bool), np.empty((len(rows), 3, 3))
    by_gyro = np.empty((len(rows), layout.D_GYRO_BIAS, 3))
    past, error = filter.lineages[filter.leader].nodes, np.zeros(len(cov))
    filter.lineages = [lineage._replace(nodes=None, moves=()) for lineage in filter.lineages]
    for k in reversed(range(len(rows))):
        node, past = past
        nodes[k, : len(node.vector)], levelling[k], errors[k] = node.vector, node.levelling, error
        position_cov[k] = cov[BLOCKS["position"], BLOCKS["position"]]
        by_gyro[k] = cov[: layout.D_GYRO_BIAS, BLOCKS["gyro_bias"]]
        error, cov = node.learnt + node.gain @ error, node.left + node.gain @ cov @ node.gain.T
    position_cov += _if_gyro_is_bare(by_gyro @ filter.state.shared["bare_axis"])
    attitudes = Rotation.from_rotvec(errors[:, :3]) * from_wxyz(nodes[:, :4])
    nodes[:, :4] = to_wxyz("attitude", attitudes, len(rows))
    nodes[:, 4:] += errors[:, 3:]

    t, out = recording.t, schedule.outputs
    track = out.attitude, out.velocity, out.position, out.angular_rate
    fill_between(filter.state.record, (t, recording.gyro, recording.accel), rows, nodes, levelling, track)
    for i, j in zip(*np.tril_indices(3), strict=True):
        out.position_cov[:, i, j] = out.position_cov[:, j, i] = np.interp(t, t[rows], position_cov[:, i, j])
