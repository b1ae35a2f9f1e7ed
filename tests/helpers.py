import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

import fusion
import sim

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def programs_of_the_manual():
    """Each page's code and each example, by the name of its file."""
    blocks = {
        page.name: re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL) for page in PAGES
    }
    examples = {path.name: path.read_text("utf-8") for path in (ROOT / "examples").glob("*.py")}
    return {name: "\n".join(code) for name, code in blocks.items()} | examples


def feed(ekf, recording, measurements=(), delay=0.0, after_each=None):
    """Live use. Each sample of a measurement arrives `delay` after its stamp; the last ones, at the end."""
    delays = np.broadcast_to(delay, len(measurements))
    arrivals = [
        (one.t[0] + late, one) for series, late in zip(measurements, delays, strict=True) for one in series
    ]
    waiting = sorted(arrivals, key=lambda arrival: arrival[0])[::-1]
    for sample in zip(recording.t, recording.gyro, recording.accel, strict=True):
        ekf.predict(*sample)
        while waiting and (waiting[-1][0] <= sample[0] or sample[0] == recording.t[-1]):
            ekf.update(waiting.pop()[1])
        if after_each:
            after_each(ekf)
    return ekf


def rows_of(recording, rows):
    return replace(recording, t=recording.t[rows], gyro=recording.gyro[rows], accel=recording.accel[rows])


def remounted(recording, R_bs):
    """The same motion, seen by a sensor whose axes are turned by `R_bs`."""
    truth = recording.truth
    return replace(
        recording,
        gyro=R_bs.apply(recording.gyro, inverse=True),
        accel=R_bs.apply(recording.accel, inverse=True),
        truth=type(truth)(truth.t, truth.position, truth.velocity, truth.attitude * R_bs),
    )


def tilt_error(estimate, truth):
    up = [one.attitude.apply([0, 0, 1.0], inverse=True) for one in (estimate, truth)]
    return np.linalg.norm(up[0] - up[1], axis=-1)


class Height(fusion.Measurement):
    def predict(self, state):
        return state.position[2]

    def jacobian(self, state):
        return {"position": [0, 0, 1]}


def assert_same(found, expected):
    np.testing.assert_array_equal(found.state.vector, expected.state.vector)
    np.testing.assert_array_equal(found.state.covariance, expected.state.covariance)
    assert str(found.diagnostics) == str(expected.diagnostics)


def turned_fixes(recording, angle, **options):
    turn, fixes = Rotation.from_rotvec([0, 0, angle]), sim.position_fixes(recording, sigma=1.0, **options)
    fixes.value = turn.apply(fixes.value)
    truth = recording.truth
    return fixes, fusion.Trajectory(truth.t, turn.apply(truth.position), attitude=turn * truth.attitude)


def slow_robot(legs, seed=0, sigma=0.02):
    recording = sim.record(
        sim.Vehicle([sim.Leg(*leg) for leg in legs], response=1.0), None, 50, "consumer", seed
    )
    speeds = sim.wheel_odometry(recording, sigma=sigma, seed=seed, scale=0)
    return recording, [fusion.WheelSpeed(*speeds), fusion.NoSideSlip(speeds.t)]


TURNED = Rotation.from_rotvec([0.3, -0.2, 2.0])


def yaw_error(found, true):
    return np.abs((found * true.inv()).as_rotvec()[..., 2])


def resting(duration=2, **settings):
    return feed(fusion.EKF(initial=fusion.State(), **settings), sim.record(sim.Rest(), duration, 50))
