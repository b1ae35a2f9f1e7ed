"""A path through time: an estimate, or the truth that it is scored against."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from os import PathLike
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation, Slerp

from fusion._checks import Array, checked, checked_times, from_wxyz, to_wxyz
from fusion.diagnostics import Diagnostics
from fusion.geodesy import Origin, to_geodetic
from fusion.kernels.frames import track_of_body
from fusion.mounting import UNMOUNTED
from fusion.state import State

LONGEST_TRUTH_STEP = 0.2  # s; dense truth with a longer step has lost tracking


class FrameMove(NamedTuple):
    """At `t`, a global sensor turned the filter's frame about the vertical, or shifted it."""

    t: float
    turn: float
    shift: Array


class Trajectory:
    """Positions at times `t`, with velocity, attitude (IMU to world) and covariance where known.

    `waypoints` marks sparse, horizontal truth, whose path between rows is unknown.
    `anchored` marks an estimate that global aiding has tied to the world's frame: it is scored unaligned.
    `oriented` marks one that has at least the world's heading. `origin` is the latitude, longitude and
    height of the frame's zero, where known. `odometry` is the jump-free track, if a run was asked for it.
    """

    origin: Origin | None = None
    odometry: Trajectory | None = None
    mounting = UNMOUNTED
    frame_moves: tuple[FrameMove, ...] = ()
    angular_rate: Array | None = None  # with a mounting: it gives the velocity of the body's origin
    diagnose: Callable[[], Diagnostics] | None = None

    def __init__(
        self,
        t: ArrayLike,
        position: ArrayLike,
        velocity: ArrayLike | None = None,
        attitude: Rotation | None = None,
        position_cov: ArrayLike | None = None,
        *,
        origin_ns: int = 0,
        waypoints: bool = False,
        anchored: bool = False,
    ) -> None:
        self.t = checked_times("t", t)
        n = len(self.t)
        if n == 0:
            raise ValueError("t is empty; a trajectory needs at least one row.")
        if np.shape(position) == (n, 2):
            position = np.column_stack([np.asarray(position), np.zeros(n)])
        self.position = checked("position", position, n, 3)
        self.velocity = None if velocity is None else checked("velocity", velocity, n, 3)
        self.attitude_wxyz = None if attitude is None else to_wxyz("attitude", attitude, n)
        self.position_cov = None if position_cov is None else checked("position_cov", position_cov, n, 3, 3)
        self.origin_ns = int(origin_ns)
        self.waypoints = waypoints
        self.anchored = self.oriented = anchored

    @classmethod
    def from_arrays(
        cls,
        t: Array,
        position: Array,
        velocity: Array | None,
        attitude_wxyz: Array,
        position_cov: Array | None = None,
        *,
        origin_ns: int = 0,
    ) -> Trajectory:
        """Wrap an estimator's own arrays, unchecked: checking would cost as much as integrating."""
        trajectory = cls.__new__(cls)
        trajectory.origin_ns = origin_ns
        trajectory.waypoints = trajectory.anchored = trajectory.oriented = False
        trajectory.t, trajectory.position, trajectory.velocity = t, position, velocity
        trajectory.attitude_wxyz, trajectory.position_cov = attitude_wxyz, position_cov
        return trajectory

    @cached_property
    def attitude(self) -> Rotation | None:
        return None if self.attitude_wxyz is None else from_wxyz(self.attitude_wxyz)

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """How the filter's run went: each sensor's innovations and verdicts, the biases, odd steps."""
        if self.diagnose is None:
            raise ValueError("this trajectory has no diagnostics; one that comes from EKF.run does.")
        return self.diagnose()

    @property
    def outcomes(self) -> dict[str, Counter[str]]:
        """What became of the measurements passed to the run, by sensor and `UpdateResult.reason`."""
        sensors = {} if self.diagnose is None else self.diagnostics.sensors
        return {name: sensor.counts for name, sensor in sensors.items() if not sensor.is_internal}

    def __len__(self) -> int:
        return len(self.t)

    def __getitem__(self, rows: slice | np.ndarray) -> Trajectory:
        part = Trajectory(
            self.t[rows],
            self.position[rows],
            origin_ns=self.origin_ns,
            waypoints=self.waypoints,
            anchored=self.anchored,
        )
        part.oriented, part.frame_moves = self.oriented, self.frame_moves
        part.origin, part.mounting = self.origin, self.mounting
        for name in ("velocity", "attitude_wxyz", "position_cov", "angular_rate"):
            if (values := getattr(self, name)) is not None:
                setattr(part, name, values[rows])
        return part

    def in_one_frame(self) -> Trajectory:
        """With the rows before a first fix or heading moved into the frame that it revealed.

        A run's rows are causal, so those still start from zero. Saving, plotting and scoring all call this.
        """
        joined = self._copy()
        joined.frame_moves = ()
        for t, turn, shift in self.frame_moves:
            if rows := int(np.searchsorted(self.t, t)):
                joined._move_rows(rows, Rotation.from_rotvec([0.0, 0.0, turn]), shift)
        return joined

    def _copy(self) -> Trajectory:
        other = copy.copy(self)
        vars(other).pop("attitude", None)
        return other

    def _move_rows(self, rows: int, turn: Rotation, shift: Array) -> None:
        R = turn.as_matrix()
        self.position = np.vstack([self.position[:rows] @ R.T + shift, self.position[rows:]])
        if self.velocity is not None:
            self.velocity = np.vstack([self.velocity[:rows] @ R.T, self.velocity[rows:]])
        if (wxyz := self.attitude_wxyz) is not None:
            self.attitude_wxyz = np.vstack(
                [to_wxyz("attitude", turn * from_wxyz(wxyz[:rows]), rows), wxyz[rows:]]
            )
        if (cov := self.position_cov) is not None:
            earlier = R @ cov[:rows] @ R.T
            if shift.any() and not turn.magnitude() and rows < len(self):
                # They are no surer than the fix, and may have come from any direction.
                away = np.sum((self.position[:rows] - self.position[rows])[:, :2] ** 2, axis=1)
                earlier += cov[rows] + away[:, None, None] * np.diag([1.0, 1.0, 0.0]) * shift[:2].any()
            self.position_cov = np.concatenate([earlier, cov[rows:]])

    def of_body(self) -> Trajectory:
        """The track of the body that the IMU is mounted on. The covariance stays the IMU's."""
        body = self.in_one_frame()
        wxyz, velocity, rate = body.attitude_wxyz, body.velocity, self.angular_rate
        if self.mounting is not UNMOUNTED and not (rate is None or wxyz is None or velocity is None):
            rows = wxyz.copy(), velocity.copy(), body.position.copy()
            track_of_body(*rows, np.ascontiguousarray(rate), self.mounting.vector)
            body.attitude_wxyz, body.velocity, body.position = rows
            body.mounting, body.odometry = UNMOUNTED, self.odometry and self.odometry.of_body()
        return body

    def geodetic(self) -> Array:
        """Each row's latitude and longitude in degrees, and height."""
        return to_geodetic(self.in_one_frame().position, self.origin)

    def state(self, row: int) -> State:
        """One row as a `State`, to start an estimator from."""
        if self.velocity is None or self.attitude_wxyz is None:
            raise ValueError("this trajectory lacks velocity or attitude, and a State needs both.")
        return State(self.t[row], self.position[row], self.velocity[row], from_wxyz(self.attitude_wxyz[row]))

    def position_at(self, t: Array) -> Array:
        """Positions at other times: linear between rows, held beyond the ends."""
        return np.column_stack([np.interp(t, self.t, axis) for axis in self.position.T])

    def attitude_at(self, t: Array) -> Rotation:
        """Attitudes at other times: turning evenly between rows, held beyond the ends."""
        if self.attitude_wxyz is None:
            raise ValueError("this trajectory has no attitude.")
        after = np.searchsorted(self.t, t)
        rows = np.unique(np.clip([after - 1, after], 0, len(self) - 1))
        times, distinct = np.unique(self.t[rows], return_index=True)
        if len(times) == 1:
            return from_wxyz(np.tile(self.attitude_wxyz[rows[0]], (len(t), 1)))
        return Slerp(times, from_wxyz(self.attitude_wxyz[rows[distinct]]))(np.clip(t, times[0], times[-1]))

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write `.tum`, `.csv`, `.h5`, `.gpx`, `.geojson`, `.mcap`, or with no suffix a ROS 2 bag.

        Replacing anything but a trajectory that this wrote takes `overwrite`.
        """
        from fusion.io.trajectories import write_trajectory

        write_trajectory(self.in_one_frame(), path, overwrite)

    @staticmethod
    def load(path: str | PathLike[str]) -> Trajectory:
        """Read a TUM file, a CSV with t, x and y columns or more, or a trajectory's `.h5`."""
        from fusion.io.trajectories import read_trajectory

        return read_trajectory(path)

    def __repr__(self) -> str:
        return f"Trajectory({len(self)} rows over {self.t[-1] - self.t[0]:.1f} s)"
