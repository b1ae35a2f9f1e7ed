"""How well a gyro explains the turning of a vector that is fixed in the world, such as gravity."""

import numpy as np
from scipy.spatial.transform import Rotation

from fusion._checks import Array

_WINDOWS = 48  # spread over the log, so that the cost does not grow with it
_BLOCKS, _STEPS = 4, 25  # blocks a window, and steps a block
_WINDOW_TIME = 2.0  # s
SHORTEST_LOG = 0.5  # s


class Windows:
    """Short stretches of a log, averaged onto an even grid."""

    def __init__(self, t: Array, gyro: Array, vector: Array) -> None:
        length = min(_WINDOW_TIME, t[-1] - t[0])
        latest = max(int(np.searchsorted(t, t[-1] - length, side="right")) - 1, 0)
        count = min(_WINDOWS, int(2 * (t[-1] - t[0]) / length))
        starts = np.unique(np.linspace(0, latest, count).astype(int))
        self._step = length / (_BLOCKS * _STEPS)
        grid = self._step * np.arange(_BLOCKS * _STEPS + 1)
        means = []
        for first in starts:
            rows = slice(first, int(np.searchsorted(t, t[first] + length)) + 1)
            means.append(interval_means(t[rows], np.hstack([gyro[rows], vector[rows]]), t[first] + grid))
        self._gyro, self._vector = np.split(np.array(means), 2, axis=-1)

    def held_still(self, gyro_matrix: Array) -> Array:
        """The vector's mean in each block, in axes that the gyro times `gyro_matrix` keeps from turning."""
        turns = (self._gyro @ gyro_matrix.T * self._step).reshape(-1, 3)
        steps = Rotation.from_rotvec(turns).as_matrix().reshape(*self._gyro.shape, 3)
        for k in range(1, steps.shape[1]):
            steps[:, k] = steps[:, k - 1] @ steps[:, k]
        held = (steps @ self._vector[..., None])[..., 0]
        return np.asarray(held.reshape(len(held), _BLOCKS, _STEPS, 3).mean(axis=2))

    def drift(self, gyro_matrix: Array) -> float:
        """How far the vector strays in those axes, as a share of its length: about an angle in radians."""
        held = self.held_still(gyro_matrix)
        size = np.linalg.norm(self._vector, axis=-1).mean()
        strays = np.linalg.norm(held - held.mean(axis=1, keepdims=True), axis=-1).mean()
        lost = np.linalg.norm(self.held_still(0 * gyro_matrix), axis=-1) - np.linalg.norm(held, axis=-1)
        return float((strays + max(lost.mean(), 0)) / size) if size else 0.0


def interval_means(t: Array, values: Array, edges: Array) -> Array:
    """The mean of each column between one edge and the next. It is zero outside `t`."""
    areas = np.cumsum((values[1:] + values[:-1]) / 2 * np.diff(t)[:, None], axis=0)
    at_edges = [np.interp(edges, t, np.append(0.0, area)) for area in areas.T]
    return np.asarray(np.diff(at_edges, axis=1).T / np.diff(edges)[:, None])
