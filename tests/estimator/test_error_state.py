"""A block that drives the IMU's errors needs nothing but its declaration."""

from dataclasses import replace

import numpy as np
import pytest

import fusion
import sim
from benchmarks.consistency import error_of
from tests.helpers import feed

TERMS = [("ax", "ax"), ("az", "ay"), ("gz", "gz"), ("gx", "az")]


def with_errors(recording, terms, values):
    readings = np.hstack([recording.gyro, recording.accel])
    wrong, channels = readings.copy(), ["gx", "gy", "gz", "ax", "ay", "az"]
    for (erring, multiplied), value in zip(terms, values, strict=True):
        wrong[:, channels.index(erring)] += value * readings[:, channels.index(multiplied)]
    return replace(recording, gyro=wrong[:, :3], accel=wrong[:, 3:])


def calibrating(terms, sigma):
    class Calibrating(fusion.Position):
        states = {"imu": fusion.AddedState(np.zeros(len(terms)), sigma, imu_terms=terms)}  # noqa: RUF012

    return Calibrating


@pytest.mark.parametrize("term", TERMS)
def test_its_covariance_follows_central_differences(term):
    recording = sim.walk(8, rate=400, placement="swung", imu="perfect").between(5, 7.53)
    start, quiet = recording.truth.state(0), fusion.ImuNoise(0, 0, 0, 0, 0, 0)
    start.covariance = np.zeros((15, 15))
    ends = [
        feed(fusion.EKF(initial=start), with_errors(recording, [term], [step])).state
        for step in (1e-6, -1e-6)
    ]
    ekf = fusion.EKF(initial=start, noise=quiet)
    ekf.update(calibrating([term], 1.0)(start.t, start.position, 1.0))
    state, moved = feed(ekf, recording).state, error_of(*ends) / 2e-6
    found = np.concatenate([state.cov(block, "imu")[:, 0] for block in ("attitude", "velocity", "position")])
    np.testing.assert_allclose(found, moved[:9], atol=1e-3 * np.abs(moved).max())


def test_scale_factors_are_learnt_live_and_late_and_carry_an_outage():
    terms, true = [("ax", "ax"), ("ay", "ay"), ("gz", "gz")], [0.05, -0.04, 0.03]
    recording = with_errors(sim.drive(120, 2, 50, "industrial"), terms, true)
    fixes = sim.position_fixes(recording, 2, 0.05, outages=[(90, 121)])
    learning = calibrating(terms, 0.05)(fixes.t, fixes.value, 0.05)
    ekf = fusion.EKF(initial=recording.truth.state(0), noise="industrial")
    errors = [
        ekf.run(recording, [one]).position[-1] - recording.truth.position[-1] for one in (learning, fixes)
    ]
    assert np.linalg.norm(errors[0]) < 0.3 * np.linalg.norm(errors[1])
    assert feed(ekf, recording, [learning], 0.7).state.added["imu"] == pytest.approx(true, abs=0.01)
    np.testing.assert_allclose(ekf.state.position - recording.truth.position[-1], errors[0], atol=1e-6)
    smoothed = ekf.run(recording.between(end=89), [learning], smooth=True)
    assert fusion.evaluate(smoothed, recording.truth).ate < 0.05


@pytest.mark.parametrize("terms", [[("ax", "bx")], [("ax", "ax")] * 2, ["ax"]])
def test_terms_that_name_no_channels_are_refused(terms):
    with pytest.raises(ValueError, match=r"a pair of .*gx"):
        fusion.AddedState(0.0, 1.0, imu_terms=terms)


def test_too_many_terms_are_refused():
    with pytest.raises(ValueError, match="room for 30"):
        fusion.EKF(initial=fusion.State()).update(calibrating([("ax", "ax")] * 31, 0.1)(0.0, [0, 0, 0], 1.0))
