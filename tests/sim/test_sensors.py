import argparse
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import fusion
import sim
from fusion.cli import simulate as command


def gyro_at_rest(duration=20, rate=200, seed=0, **errors):
    return sim.record(sim.Rest(), duration, rate, sim.Imu(sim.SensorErrors(**errors)), seed).gyro


@pytest.fixture(scope="module")
def circle():
    return sim.record(sim.Circle(5, 2), 200, rate=20)


@pytest.mark.parametrize("rate", [50, 800])
def test_noise_is_a_density(rate):
    assert gyro_at_rest(rate=rate, noise=0.01).std() == pytest.approx(0.01 * np.sqrt(rate), rel=0.04)


def test_bias_and_its_walk_have_the_stated_spread():
    runs = np.array([gyro_at_rest(25, 2, seed, bias=0.1, bias_walk=0.01) for seed in range(200)])
    assert runs[:, 0].std() == pytest.approx(0.1, rel=0.1)
    assert (runs[:, -1] - runs[:, 0]).std() == pytest.approx(0.05, rel=0.1)


def test_scale_acts_along_an_axis_and_misalignment_across():
    imu = sim.Imu(sim.SensorErrors(scale=0.02, misalignment=0.001))
    runs = np.array(
        [sim.simulate(sim.Twist((2, 0, 0)), [0], imu, seed).recording.gyro[0] for seed in range(300)]
    )
    np.testing.assert_allclose(runs.std(axis=0), [0.04, 0.002, 0.002], rtol=0.15)


def test_readings_are_quantised_and_clipped():
    assert set(np.unique(gyro_at_rest(noise=0.1, resolution=0.5, limit=1))) == {-1, -0.5, 0, 0.5, 1}


def test_vibration_has_its_size_and_aliases():
    gyro = gyro_at_rest(vibration=0.3, vibration_frequency=130)
    assert gyro.std() == pytest.approx(0.3, rel=0.02)
    assert abs(np.fft.rfft(gyro[:, 0])).argmax() / 20 == pytest.approx(70, abs=1)


def test_jitter_moves_the_stamps_and_the_truth_but_not_the_samples():
    even, jittery = (sim.record(sim.Sculling(), 20, imu=imu) for imu in (sim.Imu(), sim.Imu(jitter=5e-4)))
    assert (jittery.t - even.t).std() == pytest.approx(5e-4, rel=0.05)
    np.testing.assert_array_equal(jittery.accel, even.accel)
    np.testing.assert_array_equal(jittery.truth.position, sim.Sculling().at(jittery.t).position)


def test_dropouts_leave_gaps_and_the_true_biases_stay_in_step():
    imu = sim.Imu(
        sim.SensorErrors(bias=0.1, bias_walk=0.1, bias_instability=0.1), dropouts=20, dropout_length=0.2
    )
    recording, gyro_bias, accel_bias = sim.simulate(sim.Rest(), np.arange(0, 600, 0.02), imu)
    assert (np.diff(recording.t) > 0.19).sum() == pytest.approx(190, rel=0.2)
    np.testing.assert_array_equal(recording.gyro, gyro_bias)
    np.testing.assert_array_equal(recording.truth.t, recording.t)
    assert not accel_bias.any()


@pytest.mark.parametrize("grade", ["phone", "consumer", "industrial", "tactical"])
def test_the_filters_presets_cover_the_simulated_ones(grade):
    true, assumed = sim.Imu.preset(grade), sim.Imu.assumed_by(fusion.ImuNoise.preset(grade))
    for sensor in ("gyro", "accel"):
        for term in ("noise", "bias", "bias_walk"):
            assert 0 < getattr(getattr(true, sensor), term) <= getattr(getattr(assumed, sensor), term)


def test_fixes_have_noise_outages_and_outliers(circle):
    fixes = sim.position_fixes(circle, rate=10, sigma=0.5, outages=[(20, 50)], outliers=0.1)
    assert len(fixes) == 1701
    assert not ((fixes.t >= 20) & (fixes.t < 50)).any()
    errors = fixes.value - circle.truth.position_at(fixes.t)
    wild = np.linalg.norm(errors, axis=1) > 10
    assert (wild.mean(), errors[~wild].std()) == pytest.approx((0.1, 0.5), rel=0.15)


def test_magnetometer_reads_the_field_in_sensor_axes():
    facing_north = sim.record(sim.Rest(Rotation.from_euler("z", 90, degrees=True)), 10)
    mag = sim.with_magnetometer(facing_north, sigma=0, disturbances=[(4, 6)], disturbance_size=25).mag
    np.testing.assert_allclose(
        np.linalg.norm(mag - [20, 0, -44], axis=1)[[0, 799, 1000, 1201]], [0, 0, 25, 0], atol=1e-9
    )
    assert facing_north.mag is None


def test_distortion_is_tied_to_place_and_hard_iron_to_the_sensor():
    laps = sim.record(sim.Circle(40 / np.pi, 8), 20, rate=20)
    distortion = sim.with_magnetometer(laps, 0, field=(0, 0, 0), distortion=5).mag
    np.testing.assert_allclose(distortion[:200], distortion[200:400], atol=1e-9)
    assert distortion.std() == pytest.approx(5, rel=0.3)
    iron = sim.with_magnetometer(laps, 0, field=(0, 0, 0), hard_iron=5).mag
    assert iron.all()
    assert not np.ptp(iron, axis=0).any()


def test_barometer_follows_height_and_drifts():
    lift = sim.record(sim.Twist(velocity=(0, 0, 2)), 100, rate=10)
    t, height, sigma = sim.barometer(lift, drift=0)
    assert (height - 2 * t).std() == pytest.approx(sigma, rel=0.1)
    t, height, _ = sim.barometer(lift, sigma=0, drift=0.1)
    assert np.diff(height - 2 * t).std() == pytest.approx(0.1 * np.sqrt(0.1), rel=0.1)


def test_odometry_has_a_scale_error_and_slips(circle):
    t, speed, _ = sim.wheel_odometry(circle, sigma=0, scale=0.02, slips=[(10, 12)], slip_size=0.5)
    assert 0 < abs(speed[0] / 2 - 1) < 0.08
    np.testing.assert_allclose(speed / speed[0], np.where((t >= 10) & (t < 12), 1.5, 1))


def test_sensors_with_one_seed_have_unrelated_noise(circle):
    height = sim.barometer(circle, 20, drift=0).value
    assert abs(np.corrcoef(height, sim.wheel_odometry(circle, 20).value)[0, 1]) < 0.1


def test_refusals(circle):
    with pytest.raises(ValueError, match="noise is -1"):
        sim.SensorErrors(noise=-1)
    with pytest.raises(ValueError, match="limit is 0"):
        sim.SensorErrors(limit=0)
    with pytest.raises(ValueError, match="no truth"):
        sim.barometer(replace(circle, truth=None))
    with pytest.raises(ValueError, match="lacks velocity"):
        sim.wheel_odometry(replace(circle, truth=fusion.Trajectory(circle.t, circle.truth.position)))
    with pytest.raises(ValueError, match="share from 0 to 1"):
        sim.position_fixes(circle, outliers=5)
    with pytest.raises(ValueError, match="start before its end"):
        sim.position_fixes(circle, outages=[(5, 2)])


def run_command(*words):
    parser = argparse.ArgumentParser()
    command.configure(parser)
    command.main(parser.parse_args([str(word) for word in words]))
    return fusion.read(words[0])


@pytest.mark.parametrize("motion", command.MOTIONS)
def test_the_command_writes_each_motion(tmp_path, motion):
    recording = run_command(tmp_path / "out.h5", "--motion", motion, "--duration", 2, "--rate", 50)
    assert len(recording) == len(recording.truth) == 101


def test_the_command_adds_aiding_and_replays(tmp_path):
    first, second = tmp_path / "first.h5", tmp_path / "second.h5"
    walk = run_command(first, "--duration", 5, "--seed", 2, "--placement", "bag", "--fixes", 3, "--mag")
    np.testing.assert_array_equal(walk.accel, sim.walk(5, 2, placement="bag").accel)
    assert (walk.mag.shape, len(walk.measurements[0])) == ((1001, 3), 6)
    np.testing.assert_allclose(
        run_command(second, "--replay", first).truth.position, walk.truth.position, atol=0.01
    )
    with pytest.raises(ValueError, match="only for"):
        run_command(second, "--motion", "drive", "--placement", "bag")
    replace(walk, truth=None).save(first)
    with pytest.raises(ValueError, match="no truth"):
        run_command(second, "--replay", first)
