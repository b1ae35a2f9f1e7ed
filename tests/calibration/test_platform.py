"""Finding the platform from a log, and what `fusion run` makes of it."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import fusion
import sim
from fusion.cli import main
from sim.signals import smooth_noise
from tests.helpers import TURNED, remounted


def adrift(speed, current, banks):
    """A boat in a current, or a wing in a wind."""
    rng, t = np.random.default_rng(0), np.arange(1508) / 10
    turning, pace = smooth_noise(rng, len(t), 80, 2) * [[0.1], [0.2 * speed]]
    heading, pace = np.cumsum(turning) / 10, speed + pace
    position = np.cumsum([pace * np.cos(heading) + current, pace * np.sin(heading), 0 * t], axis=1) / 10
    attitude = Rotation.from_euler("ZX", np.c_[heading, -banks * np.arctan(pace * turning / 9.8)])
    return sim.record(sim.Spline(t, position.T, attitude), 150, 50, "consumer")


def unlabelled(recording):
    return fusion.Recording(
        recording.t, recording.gyro, recording.accel, measurements=[sim.gnss_fixes(recording, 2, 0.3)]
    )


@pytest.mark.parametrize(
    ("make", "platform"),
    [
        (lambda: sim.drive(80, 1, 50), "car"),
        (lambda: sim.flight(60, 1, 50), "multirotor"),
        (lambda: sim.walk(80, 1, 50), None),
        (lambda: adrift(4, 0.7, banks=False), None),
        (lambda: adrift(20, 5, banks=True), None),
    ],
    ids=["car", "multirotor", "walker", "boat", "fixed wing"],
)
def test_the_platform_is_the_one_that_fits(make, platform):
    found = fusion.calibrate(unlabelled(remounted(make(), TURNED)))
    assert found.platform == platform
    assert bool(fusion.EKF(calibration=found, live=False).diagnostics.platform) == bool(platform)


def test_a_real_fixed_wing_has_none(data):
    assert fusion.calibrate(fusion.read(data / "corpus/inertialnav/val/px4.h5")).platform is None


def run(recording, folder, *options):
    recording.save(folder / "log.h5")
    return main(["run", str(folder / "log.h5"), "-o", str(folder / "out"), *options])


@pytest.mark.parametrize(("options", "platform"), [((), "car"), (("--platform", "none"), "none")])
def test_a_run_says_which_and_takes_an_override(options, platform, tmp_path, capsys):
    run(unlabelled(sim.drive(60, 1, 50)), tmp_path, *options)
    assert ("the motion model of a car" in capsys.readouterr().out) == (platform == "car")
    assert json.loads((tmp_path / "out/run.json").read_text())["settings"]["platform"] == platform


def test_an_imu_alone_is_refused_where_the_model_cannot_start(tmp_path, capsys):
    cruise = sim.record(sim.Vehicle([sim.Leg(40, 20)]), None, 50, "consumer").between(10, 40)
    assert run(replace(cruise, truth=None), tmp_path, "--platform", "car")
    assert "needs a start from rest or a corner" in capsys.readouterr().err


def test_a_foot_is_no_multirotor(data):
    for path in sorted(data.glob("corpus/llio/train/*.h5"))[:2]:
        foot = fusion.read(path)
        assert fusion.calibrate(replace(foot, measurements=[sim.gnss_fixes(foot, 1, 1.0)])).platform is None
