import pytest

import sim
from tests import logs


@pytest.fixture(scope="module")
def short():
    return sim.walk(12, rate=100, imu="perfect")


@pytest.fixture(scope="module")
def drive():
    return sim.drive(12, rate=50)


@pytest.fixture(scope="module")
def stroll():
    return sim.walk(8, rate=100)


@pytest.fixture(scope="module")
def rows(stroll):
    return logs.lines([f"{t:.2f}" for t in stroll.t], stroll.gyro, stroll.accel)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "log.csv"
