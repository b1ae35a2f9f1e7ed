from dataclasses import replace

import pytest

import fusion
import sim
from tests.helpers import (
    rows_of,
)


@pytest.fixture(scope="module")
def log():
    """A walk with a gap, and sensors whose stamps never coincide."""
    recording = sim.with_magnetometer(sim.walk(14, 3, 100, imu=replace(sim.Imu.preset("phone"), jitter=1e-3)))
    recording = rows_of(replace(recording, mag=None), (recording.t < 9) | (recording.t > 9.1)), recording
    truth, heights = recording[1].truth[25:-50:50], sim.barometer(recording[1], 3)
    aiding = [
        sim.position_fixes(recording[1], 1.3, 0.5)[:-1],
        fusion.Magnetometer.of(recording[1])[:-5:2],
        fusion.Barometer(heights.t, heights.value)[:-2],
        fusion.RelativePose.from_poses(truth.t, truth.position, truth.attitude, 0.05),
    ]
    for k, series in enumerate(aiding[:3]):
        series.t += 1e-4 * (k + 1)
    return recording[0], aiding
