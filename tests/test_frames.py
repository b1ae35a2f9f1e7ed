"""Robot frames, finding the heading, outages and the smoother."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import fusion
import sim
from benchmarks import aiding, consistency
from fusion.priors.running import Replay, run_prior
from tests.helpers import feed, rows_of

MOUNTING = fusion.Mounting(Rotation.from_euler("ZYX", [90, 0, 180], degrees=True), (1.5, -0.4, 0.6))


def mounted_drive(duration=60, **errors):
    """The IMU's recording, and the body's truth."""
    body = sim.drive(duration, 1, 100, "perfect")
    truth, R = body.truth, MOUNTING.rotation
    swing = np.cross(body.gyro, MOUNTING.offset)
    accel = body.accel + np.cross(body.gyro, swing) + np.gradient(swing, body.t, axis=0)
    errors = sim.record(sim.Rest(), duration, 100, "phone", **errors)
    imu = fusion.Recording(
        body.t,
        R.apply(body.gyro, inverse=True) + errors.gyro,
        R.apply(accel, inverse=True) + errors.accel - [0, 0, fusion.GRAVITY],
    )
    speeds = sim.wheel_odometry(body, scale=0)
    return imu, truth, [fusion.WheelSpeed(speeds.t, speeds.value, 0.05), fusion.NoSideSlip(speeds.t)]


def test_a_mounted_imu_gives_the_bodys_track():
    recording, truth, wheels = mounted_drive()
    ekf = fusion.EKF(mounting=MOUNTING, noise="phone", rest=True)
    found = ekf.run(recording, wheels)
    body = found.of_body()
    np.testing.assert_allclose(body.position[0], 0, atol=0.05)
    assert fusion.evaluate(body, truth).ate < 4
    slip = body.attitude.apply(body.velocity, inverse=True)[:, 1]
    assert np.abs(slip).max() < 0.15 < np.abs(body.attitude.apply(found.velocity, inverse=True)[:, 1]).max()
    by_the_log = fusion.EKF(noise="phone", rest=True).run(replace(recording, mounting=MOUNTING), wheels)
    np.testing.assert_array_equal(by_the_log.position, found.position)
    state = feed(ekf, recording, wheels).state
    np.testing.assert_allclose(state.body.position, body.position[-1], atol=1e-6)
    np.testing.assert_allclose(
        state.body.attitude.apply(MOUNTING.offset), state.position - state.body.position
    )


def test_the_bodys_covariance_follows_central_differences():
    state = fusion.State(0, (1, 2, 3), (1, -1, 0), Rotation.from_rotvec([0.3, 1, -2]), covariance=np.eye(15))
    state.mounting, state.gyro = MOUNTING, np.array([0.3, -0.2, 0.9])
    columns = [
        consistency.error_of(state.perturbed(-e).body, state.perturbed(e).body) for e in 1e-6 * np.eye(15)
    ]
    J = np.column_stack(columns) / 2e-6
    np.testing.assert_allclose(state.body.covariance, J @ J.T, atol=1e-7)


def test_planar_mode_stays_on_the_floor_whatever_the_fixes_say_of_height():
    recording = sim.record(sim.Circle(10, 2), 60, 100, "consumer")
    fixes = sim.position_fixes(recording, sigma=0.3)
    fixes.value[:, 2] += 100 + 20 * np.sin(fixes.t)
    found = fusion.EKF(planar=True).run(recording, [fixes, fusion.Barometer(fixes.t, fixes.t)])
    assert np.abs(found.position[:, 2]).max() < 0.05
    assert found.outcomes["Position"]["accepted"] >= 59
    assert fusion.evaluate(found, recording.truth[1000:]).ate < 0.6


def test_odometry_never_jumps_though_the_map_pose_does():
    recording, truth, wheels = mounted_drive(40)
    turn, rng = Rotation.from_rotvec([0, 0, 2.5]), np.random.default_rng(0)
    fixes = fusion.Position(
        truth.t[500::100], turn.apply(truth.position[500::100]) + 900 + rng.normal(0, 2, (36, 3)), 2
    )
    ekf, states = fusion.EKF(mounting=MOUNTING), []
    feed(ekf, recording, [*wheels, fixes], [0, 0, 0.7], lambda _: states.append(ekf.odometry))
    live = fusion.Trajectory(
        recording.t, *([getattr(one, key) for one in states] for key in ("position", "velocity")),
        Rotation.concatenate([one.attitude for one in states]),
    )  # fmt: skip
    batch = ekf.run(recording, [*wheels, fixes], odometry=True)
    for track in (live[110:], batch.odometry[110:]):
        assert np.abs(np.diff(track.position, axis=0) - 0.01 * track.velocity[:-1]).max() < 1e-3
        assert np.abs((track.attitude[1:] * track.attitude[:-1].inv()).as_rotvec()[:, 2]).max() < 0.01
    assert np.abs(np.diff(batch.position, axis=0)).max() > 800
    rotation, shift = ekf.map_from_odom
    np.testing.assert_allclose(rotation.apply(ekf.odometry.position) + shift, ekf.state.position)


def test_the_state_is_predicted_to_a_given_time():
    motion = sim.Circle(20, 10)
    recording = sim.record(motion, 5, 100)
    ekf = feed(fusion.EKF(initial=recording.truth.state(0)), recording)
    now = ekf.state
    for t in (3.333, 5.5):
        np.testing.assert_allclose(ekf.state_at(t).position, motion.at(t).position[0], atol=1e-6)
    later = feed(fusion.EKF(initial=recording.truth.state(0)), sim.record(motion, 5.5, 100)).state
    np.testing.assert_allclose(np.diag(ekf.state_at(5.5).covariance), np.diag(later.covariance), rtol=0.02)
    np.testing.assert_array_equal(ekf.state.covariance, now.covariance)
    with pytest.raises(ValueError, match="1 s after"):
        ekf.state_at(6.1)


def turned_fixes(recording, angle, **options):
    turn, fixes = Rotation.from_rotvec([0, 0, angle]), sim.position_fixes(recording, sigma=1.0, **options)
    fixes.value = turn.apply(fixes.value)
    truth = recording.truth
    return fixes, fusion.Trajectory(truth.t, turn.apply(truth.position), attitude=turn * truth.attitude)


@pytest.mark.parametrize("parked", [0, 200])
def test_the_heading_is_said_to_be_found_only_once_it_is(parked):
    legs = [sim.Leg(parked + 5), sim.Leg(10, 10), sim.Leg(10, 6, turn=1.5), sim.Leg(15, 12)]
    recording = sim.record(sim.Vehicle(legs), parked + 40, 50, "consumer")
    (fixes, truth), ekf, said = turned_fixes(recording, np.pi), fusion.EKF(), []
    feed(ekf, recording, [fixes], after_each=lambda _: said.append(ekf.heading_found))
    assert not any(said[: 50 * (parked + 5)])
    assert said[-1]
    found = ekf.run(recording, [fixes])
    assert (found.attitude * truth.attitude.inv())[np.array(said)].magnitude().max() < 0.4
    assert found.diagnostics.heading_found_at == pytest.approx(recording.t[said.index(True)], abs=0.15)
    waiting = feed(fusion.EKF(), recording.between(0, 4), [fixes[:4]])
    assert waiting.state.cov("attitude")[2, 2] > 1


@pytest.mark.parametrize("wild", [0, 1, 2])
def test_a_wild_fix_at_the_start_does_no_harm(walk, pedestrian, wild):
    fixes, truth = turned_fixes(walk, 2.0)
    clean = fusion.evaluate(fusion.EKF(pedestrian).run(walk, [fixes]), truth).ate
    fixes.value[wild, 0] += 50
    for smooth in (False, True):
        assert (
            fusion.evaluate(fusion.EKF(pedestrian).run(walk, [fixes], smooth=smooth), truth).ate < 1.5 * clean
        )


def test_fixes_teach_the_priors_errors_and_the_bias_for_an_outage():
    recording = sim.walk(240, 5, 100)
    truth = recording.truth
    end = np.arange(1, 2400) / 10
    velocity = (truth.position_at(end) - truth.position_at(end - 0.1)) / 0.1
    prior = Replay(
        fusion.MeanVelocity(end - 0.1, end, 1.15 * truth.attitude_at(end).apply(velocity, inverse=True), 0.1)
    )
    up_b = truth.attitude[0].apply([0, 0, 0.005], inverse=True)
    recording = replace(recording, gyro=recording.gyro + up_b)
    fixes = sim.position_fixes(recording, sigma=0.5, outages=[(200, 999)])
    found = fusion.EKF(prior, rest=False).run(recording, [fixes])
    assert found.diagnostics.prior_scale[1990] == pytest.approx(0.15, abs=0.04)
    unaided = fusion.align(fusion.EKF(prior, rest=False).run(recording.between(200)), truth)
    errors = [np.linalg.norm((one.position[-1] - truth.position[-1])[:2]) for one in (found, unaided)]
    assert errors[0] < 0.4 * errors[1]


def test_after_a_long_outage_the_fixes_and_the_heading_are_taken_up_again():
    recording = sim.drive(400, 2, 50, "consumer")
    fixes, truth = turned_fixes(recording, 1.0, outages=[(8, 300)])
    found = fusion.EKF().run(recording, [fixes])
    assert fusion.evaluate(found, truth[truth.t > 340]).ate < 2
    assert (found.attitude[-1] * truth.attitude[-1].inv()).magnitude() < 0.25


def test_an_imu_that_is_shaken_harder_than_its_noise_says_does_not_lock_the_fixes_out():
    recording = sim.flight(90, 1, 100)
    shaken = replace(
        recording, accel=recording.accel + np.random.default_rng(0).normal(0, 3, recording.accel.shape)
    )
    found = fusion.EKF().run(shaken, [sim.position_fixes(recording, 5, 0.03)])
    assert found.outcomes["Position"]["accepted"] > 430
    assert fusion.evaluate(found, recording.truth).ate < 0.15


def test_a_heading_that_is_wholly_lost_is_left_alone():
    recording = sim.record(sim.Circle(), 60, 50, sim.Imu.assumed_by(consistency.NOISE))
    start = recording.truth.state(0)
    lost = np.zeros((15, 15))
    lost[np.ix_([2, 11], [2, 11])] = [[1e4, -0.999], [-0.999, 1e-4]]  # hours of an unknown gyro bias
    turn = np.eye(15)
    turn[3:6, 2] = np.cross([0, 0, 1], start.velocity)
    start.covariance = turn @ (lost + np.diag(consistency.START_SIGMA**2)) @ turn.T
    prior = consistency.synthetic_prior(recording.truth, np.random.default_rng(0))
    ekf = fusion.EKF(prior, initial=start, noise=consistency.NOISE, prior_errors=consistency.PRIOR_ERRORS)
    found = ekf.run(recording)
    assert (found.attitude * recording.truth.attitude.inv()).magnitude().max() < 0.5


def test_the_smoother_matches_least_squares_on_a_linear_problem():
    """With attitude and biases known, each axis is a cart that white noise pushes."""
    rng, t, density = np.random.default_rng(0), np.arange(1001) / 100, 0.3
    recording = fusion.Recording(t, np.zeros((1001, 3)), np.tile([0, 0, fusion.GRAVITY], (1001, 1)))
    covariance = np.diag(np.repeat([0, 1.0, 4.0, 0, 0], 3))
    fixes = fusion.Position(t[[130, 377, 400, 910]], rng.normal(0, 2, (4, 3)), 0.5)
    ekf = fusion.EKF(
        initial=fusion.State(covariance=covariance), noise=fusion.ImuNoise(0, density, 0, 0), gate=1
    )
    found = ekf.run(recording, [fixes], smooth=True)

    def prior_cov(a, b):
        low, high = np.minimum.outer(a, b), np.maximum.outer(a, b)
        return 4 + low * high + density**2 * low**2 * (3 * high - low) / 6

    weights = prior_cov(t, fixes.t) @ np.linalg.inv(prior_cov(fixes.t, fixes.t) + 0.25 * np.eye(4))
    np.testing.assert_allclose(found.position, weights @ fixes.value, atol=0.01)
    variance = np.diag(prior_cov(t, t) - weights @ prior_cov(fixes.t, t))
    np.testing.assert_allclose(found.position_cov[::50, 0, 0], variance[::50], rtol=0.01)


@pytest.mark.parametrize("kind", ["walk", "drive", "wheels"])
def test_smoothing_beats_filtering_from_the_first_row_and_is_honest(pedestrian, kind):
    recording = sim.walk(90, 4, 100) if kind == "walk" else sim.drive(90, 4, 100)
    fixes, truth = turned_fixes(recording, 2.9, outages=[(0, 3), (40, 60)])
    speeds = sim.wheel_odometry(recording) if kind == "wheels" else None
    wheels = [fusion.WheelSpeed(*speeds), fusion.NoSideSlip(speeds.t)] if speeds else []
    ekf = fusion.EKF(pedestrian if kind == "walk" else None)
    filtered, smoothed = (ekf.run(recording, [fixes, *wheels], smooth=smooth) for smooth in (False, True))
    scores = fusion.evaluate(smoothed, truth)
    assert scores.ate < 0.6 * fusion.evaluate(filtered, truth).ate
    assert scores.coverage > 0.8
    assert (smoothed.attitude * truth.attitude.inv()).magnitude().max() < 0.25
    assert np.abs(np.diff(smoothed.position, axis=0) - 0.01 * smoothed.velocity[1:]).max() < 0.005


def test_smoothing_crosses_gaps_and_takes_the_shortest_logs(walk, pedestrian):
    broken = rows_of(walk, (walk.t < 14) | (walk.t > 17))
    found = fusion.EKF(pedestrian).run(broken, [sim.position_fixes(walk, sigma=0.3)], smooth=True)
    assert fusion.evaluate(found, walk.truth[np.isin(walk.t, broken.t)]).ate < 0.3
    for count in (1, 2, 150):
        assert np.isfinite(fusion.EKF().run(rows_of(walk, slice(count)), smooth=True).position).all()


def test_diagnostics_show_each_sample_and_make_a_figure(tmp_path, walk, pedestrian):
    fixes = sim.position_fixes(walk, sigma=0.5)
    fixes.value[20, 0] += 30
    fixes.name = "$cheap$ fixes"
    found = fusion.EKF(Replay(run_prior(pedestrian, walk))).run(walk, [fixes])
    report = found.diagnostics.sensors[fixes.name]
    assert np.flatnonzero(~report.accepted).tolist() == [20]
    np.testing.assert_allclose(report.innovation[20], [30, 0, 0], atol=2.5)
    np.testing.assert_array_equal(report.t, fixes.t)
    assert report.mean_nis == pytest.approx(report.nis[report.accepted].mean() / 3, rel=0.01)
    assert "40 accepted, 1 outlier" in str(found.diagnostics)
    assert len(found.diagnostics.sensors["prior"].nis) == 400
    fusion.plot_diagnostics(found, tmp_path / "run.png")
    assert (tmp_path / "run.png").stat().st_size > 20_000


def test_on_real_validation_data(data, pedestrian):
    ratios = [
        ours / theirs
        for case in ("magnetometer", "outliers")
        for *_, ours, theirs in aiding.CASES[case](pedestrian, "val")
    ]
    assert ratios[0] < 0.75
    assert ratios[1] < 1.1
    horizontal, _, tilt = (row[3] for row in aiding.drone(None, "val"))
    assert horizontal < 0.11
    assert tilt < 1


def slow_robot(legs, seed=0, sigma=0.02):
    recording = sim.record(
        sim.Vehicle([sim.Leg(*leg) for leg in legs], response=1.0), None, 50, "consumer", seed
    )
    speeds = sim.wheel_odometry(recording, sigma=sigma, seed=seed, scale=0)
    return recording, [fusion.WheelSpeed(*speeds), fusion.NoSideSlip(speeds.t)]


@pytest.mark.parametrize("smooth", [False, True])
def test_wheels_at_a_steady_speed_keep_their_scale_and_the_bias_is_read_while_parked(smooth):
    recording, wheels = slow_robot([(10,), (400, 0.5)])
    found = fusion.EKF().run(recording, wheels, smooth=smooth)
    assert np.linalg.norm(found.velocity[-2000:], axis=1).mean() == pytest.approx(0.5, rel=0.01)
    assert fusion.evaluate(found, recording.truth).ate < 10


def test_a_slow_turn_on_the_spot_or_a_creep_is_not_rest():
    recording, wheels = slow_robot([(10,), (10, 0.5), (30, 0, 0.9), (10, 0.5)])
    found = fusion.align(fusion.EKF().run(recording, wheels), recording.truth)
    assert (found.attitude[-1] * recording.truth.attitude[-1].inv()).magnitude() < 0.1
    recording, wheels = slow_robot([(10,), (60, 0.03)], sigma=0.01)
    assert np.linalg.norm(fusion.EKF().run(recording, wheels).position[-1]) == pytest.approx(1.8, rel=0.1)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("rest", [False, None])
def test_smoothing_after_a_long_wait_is_no_worse_than_filtering(seed, rest):
    recording, wheels = slow_robot([(60,), (30, 1.0), (10, 1.0, 1.5), (30, 1.0)], seed)
    fixes, truth = turned_fixes(recording, 2.0, seed=seed)
    ekf, moving = fusion.EKF(rest=rest), truth[truth.t > 62]
    filtered, smoothed = (ekf.run(recording, [fixes, *wheels], smooth=smooth) for smooth in (False, True))
    assert fusion.evaluate(smoothed, moving).ate < fusion.evaluate(filtered, moving).ate
    assert (smoothed.attitude_at(moving.t) * moving.attitude.inv()).magnitude().max() < 0.2


def test_fixes_without_a_lock_or_out_of_reach_do_not_set_the_origin(walk):
    fixes = fusion.Gnss([-9, 0.5, 1, 2], [[10, 10], [0, 0], [47, 8], [47, 8]], 2.0)
    live = fusion.EKF()
    assert not live.update(fixes[0]).accepted
    assert feed(live, walk.between(0, 3), [fixes[1:]]).state.origin == (47, 8, 0)
    found = fusion.EKF().run(walk, [fusion.Gnss(20.0, [47.001, 8], 50.0, name="later"), fixes])
    assert found.origin == (47, 8, 0)
    assert found.outcomes["Gnss"] == {"accepted": 2, "too old": 1, "not ready": 1}


def test_a_wild_first_fix_is_caught_among_sparse_ones(walk, pedestrian):
    fixes, truth = turned_fixes(walk, 1.0, rate=0.2)
    fixes.value[0, 0] += 50
    assert fusion.evaluate(fusion.EKF(pedestrian).run(walk, [fixes]), truth).ate < 4


def test_keyframes_further_apart_than_the_history_are_taken_live(walk):
    keys = walk.truth[400::800]
    steps = fusion.RelativePose.from_poses(keys.t, keys.position, keys.attitude, 0.05)
    ekf = feed(fusion.EKF(initial=walk.truth.state(0)), walk, [steps])
    assert ekf.diagnostics.sensors["RelativePose"].counts == {"accepted": 8, "not ready": 1}


def test_planar_ranges_find_a_floor_at_any_height():
    recording = sim.record(sim.Circle(5, 1), 40, 50, "phone")
    truth = recording.truth[::5]
    path = truth.position + np.array([0, 0, 12])
    beacons = np.resize([[-20.0, -20, 15], [20, -20, 15], [0, 25, 15]], (len(truth), 3))
    ranges = fusion.Range(truth.t, np.linalg.norm(path - beacons, axis=1), 0.05, beacon=beacons)
    found = fusion.EKF(planar=True).run(recording, [ranges])
    assert fusion.evaluate(found, fusion.Trajectory(truth.t, path)).ate < 0.4


def test_models_that_share_a_name_keep_their_own_gates_and_states(walk):
    t = np.arange(2, 8, 0.1)
    still = fusion.Velocity(t, np.zeros((60, 3)), 0.1, name="gnss")
    jumped = fusion.Position(t, np.full((60, 3), 40.0), 0.1, name="gnss")
    ekf = feed(fusion.EKF(initial=fusion.State()), sim.record(sim.Rest(), 9), [still, jumped])
    assert ekf.diagnostics.sensors["gnss"].counts["recovered"] == 1
    assert ekf.diagnostics.sensors["gnss (2)"].counts == {"accepted": 60}
    changed = fusion.Magnetometer(4.0, [0, 20, -40], declination=0)
    with pytest.raises(ValueError, match="other options"):
        fusion.EKF().run(
            walk, [fusion.Magnetometer(2.0, [0, 20, -40]), fusion.Position(3.0, [1, 2], 1), changed]
        )
    with pytest.raises(TypeError, match="cannot be changed"):
        type("Bent", (fusion.RelativePose,), {"predict": lambda self, state: 0})


def test_after_a_gap_the_old_heading_stays_the_likeliest(pedestrian):
    recording = sim.walk(40, 1, 100)
    broken = rows_of(recording, (recording.t < 25) | ((recording.t > 28) & (recording.t < 29.6)))
    ekf = feed(
        fusion.EKF(pedestrian),
        broken,
        [sim.position_fixes(recording, sigma=2.0, outages=[(25, 29), (30, 99)])],
    )
    assert not ekf.heading_found
    assert 0.5 < ekf.state.cov("attitude")[2, 2] < 1.5  # one that could be anything has 3.3


def test_a_car_with_wheels_and_fixes_always_finds_its_heading():
    for seed in range(12):
        recording = sim.drive(20, seed, 50)
        speeds, fixes = sim.wheel_odometry(recording), sim.position_fixes(recording, sigma=1.0, seed=seed)
        found = fusion.EKF().run(recording, [fixes, fusion.WheelSpeed(*speeds), fusion.NoSideSlip(speeds.t)])
        assert found.outcomes["Position"]["accepted"] >= 20
        assert (found.attitude[-1] * recording.truth.attitude[-1].inv()).magnitude() < 0.05
