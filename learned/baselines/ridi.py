"""RIDI: classify the placement, regress velocity with its SVRs, correct the acceleration, integrate twice."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from fusion._checks import Array, from_wxyz
from fusion.noise import GRAVITY
from fusion.priors.frontend import FrontEnd, device_attitudes, interpolated
from fusion.recording import Recording
from fusion.trajectory import Trajectory
from learned.extras import require
from learned.training import table

_RATE, _WINDOW, _STRIDE = 200.0, 200, 10
_INPUT_SMOOTHING, _TARGET_SMOOTHING = 2.0, 30.0  # rows
_HORIZON, _KNOTS, _ADVANCE = 1000, 20, 200  # the bias stage solves for 1000 rows, and keeps the first 200
_HORIZONTAL_WEIGHT, _VERTICAL_WEIGHT = 10.0, 1.0  # against 1 on the knots
_WINDOWS_AT_ONCE = 1000


class Ridi:
    """Fitted on `windows` one-second windows, drawn evenly from the placements that the recordings name."""

    def __init__(
        self,
        recordings: Sequence[table.Source],
        windows: int = 6000,
        seed: int = 0,
        *,
        device_attitude: bool = False,
    ) -> None:
        require("baselines", "sklearn")
        from sklearn.svm import SVC, SVR

        self._device_attitude = device_attitude
        features, velocity, placement = self._examples(recordings, windows, np.random.default_rng(seed))
        self._scale = features.reshape(-1, 6).std(axis=0)
        self._support = self._flat(features)
        # One Gram matrix, from BLAS, serves every machine: libsvm's own kernel is far slower.
        gram = self._gram(features)
        self._classifier = SVC(C=10, kernel="precomputed").fit(gram, placement) if np.ptp(placement) else None
        self._weights = np.zeros((placement.max() + 1, len(features), 2), np.float32)
        self._offsets = np.zeros((placement.max() + 1, 2))
        for kind in np.unique(placement):
            rows = np.flatnonzero(placement == kind)
            own = gram[np.ix_(rows, rows)]
            for axis in range(2):
                fit = SVR(C=10, epsilon=0.001, kernel="precomputed").fit(own, velocity[rows, axis])
                self._weights[kind, rows[fit.support_], axis] = fit.dual_coef_[0]
                self._offsets[kind, axis] = fit.intercept_[0]

    def run(self, recording: Recording) -> Trajectory:
        attitudes = device_attitudes(recording) if self._device_attitude else None
        blocks = list(FrontEnd(_RATE, "level", attitudes).push(recording.t, recording.gyro, recording.accel))
        if sum(len(cells.features) for cells in blocks) < _WINDOW:
            raise ValueError(f"RIDI needs a second of samples; the recording has {recording.duration:.2f} s.")
        t = np.concatenate([cells.end for cells in blocks])
        level = np.concatenate([cells.features for cells in blocks])
        wxyz = np.concatenate([cells.attitude_wxyz for cells in blocks])
        windows, R_ls = _stabilised(level, wxyz)
        ends = np.arange(_WINDOW - 1, len(t), _STRIDE)
        batches = np.split(ends - (_WINDOW - 1), range(_WINDOWS_AT_ONCE, len(ends), _WINDOWS_AT_ONCE))
        flat = np.concatenate([self._regress(windows[batch]) for batch in batches])
        regressed = R_ls[ends].apply(np.insert(flat, 1, 0.0, axis=1))
        wanted = np.column_stack([np.interp(np.arange(len(t)), ends, axis) for axis in regressed.T])
        position = np.cumsum(_corrected_velocity(level[:, 3:] - [0, 0, GRAVITY], wanted), axis=0) / _RATE
        at_samples = Trajectory(t, position).position_at(recording.t)
        attitude = interpolated((t, wxyz), recording.t)
        return Trajectory.from_arrays(recording.t, at_samples, None, attitude, origin_ns=recording.origin_ns)

    def _regress(self, windows: np.ndarray) -> Array:
        gram = self._gram(windows)
        kind = np.zeros(len(gram), int) if self._classifier is None else self._classifier.predict(gram)
        return (gram @ self._weights)[kind, np.arange(len(gram))] + self._offsets[kind]

    def _flat(self, windows: np.ndarray) -> Any:
        return (windows / self._scale).reshape(len(windows), -1).astype(np.float32)

    def _gram(self, windows: np.ndarray) -> Any:
        from sklearn.metrics.pairwise import rbf_kernel

        return rbf_kernel(self._flat(windows), self._support)

    def _examples(
        self, recordings: Sequence[table.Source], count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, Array, np.ndarray]:
        found: dict[str, list[tuple[np.ndarray, Array]]] = defaultdict(list)
        each = 20 * count // max(len(recordings), 1) + 1  # plenty, without holding every window
        for source in recordings:
            recording = source if isinstance(source, Recording) else source.read()
            for rows in table.labelled_pieces(recording, _RATE, self._device_attitude):
                windows, R_ls = _stabilised(rows[:, :6], rows[:, table.ATTITUDE])
                velocity = gaussian_filter1d(rows[:, table.VELOCITY], _TARGET_SMOOTHING, axis=0)
                starts = np.flatnonzero(rows[_WINDOW - 1 :, table.LABEL] != table.UNLABELLED)
                if len(starts := rng.permutation(starts[::_STRIDE])[:each]):
                    ends = starts + _WINDOW - 1
                    targets = R_ls[ends].apply(velocity[ends].astype(float), inverse=True)[:, ::2]
                    found[recording.info.get("placement", "")] += zip(windows[starts], targets, strict=True)
        if not found:
            raise ValueError("RIDI found no second of samples with truth to train on.")
        drawn = [
            (*examples[i], kind)
            for kind, examples in enumerate(found.values())
            for i in rng.permutation(len(examples))[: max(count // len(found), 1)]
        ]
        features, velocity, placement = map(np.array, zip(*drawn, strict=True))
        return features, velocity, placement


def _stabilised(level: np.ndarray, attitude_wxyz: np.ndarray) -> tuple[np.ndarray, Rotation]:
    """All (window, 6) views of the features in the sensor's axes, tipped until y is up; and those axes."""
    R_lb = from_wxyz(attitude_wxyz)
    y = R_lb.apply([0.0, 1.0, 0.0])
    heading = np.arctan2(y[:, 1], y[:, 0])
    axis = np.column_stack([np.sin(heading), -np.cos(heading), 0 * heading])
    R_ls = Rotation.from_rotvec(np.arccos(np.clip(y[:, 2:], -1, 1)) * axis) * R_lb
    parts = level[:, :3].astype(float), level[:, 3:6] - [0, 0, GRAVITY]
    features = np.hstack([R_ls.apply(part, inverse=True) for part in parts]).astype(np.float32)
    smooth = gaussian_filter1d(features, _INPUT_SMOOTHING, axis=0)
    return sliding_window_view(smooth, (_WINDOW, 6))[:, 0], R_ls


def _corrected_velocity(accel: Array, wanted: Array) -> Array:
    """Integrate `accel` plus the piecewise-linear offset that brings the result closest to `wanted`."""
    knots = np.linspace(0, _HORIZON - 1, _KNOTS)
    ramps = np.column_stack([np.interp(np.arange(_HORIZON), knots, unit) for unit in np.eye(_KNOTS)])
    effect = np.cumsum(ramps, axis=0) / _RATE
    checked = effect[_STRIDE - 1 :: _STRIDE]
    weights = _HORIZONTAL_WEIGHT, _HORIZONTAL_WEIGHT, _VERTICAL_WEIGHT
    normals = [checked.T @ checked + np.eye(_KNOTS) / weight**2 for weight in weights]
    solvers = np.array([effect[:_ADVANCE] @ np.linalg.solve(normal, checked.T) for normal in normals])
    count = len(accel)
    accel, wanted = np.pad(accel, ((0, _HORIZON), (0, 0))), np.pad(wanted, ((0, _HORIZON), (0, 0)), "edge")
    parts, start = [], wanted[0]
    for first in range(0, count, _ADVANCE):
        free = start + np.cumsum(accel[first : first + _HORIZON], axis=0) / _RATE
        miss = (wanted[first : first + _HORIZON] - free)[_STRIDE - 1 :: _STRIDE]
        parts.append(free[:_ADVANCE] + np.einsum("aij,ja->ia", solvers, miss))
        start = parts[-1][-1]
    return np.concatenate(parts)[:count]
