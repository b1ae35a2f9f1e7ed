"""Taking on a global sensor's frame: the origin, and the search for the heading."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import fusion
import sim
from benchmarks import consistency
from fusion.geodesy import to_geodetic, to_local
from fusion.priors.running import Replay, run_prior
from tests.helpers import (
    Height,
    feed,
    rows_of,
    turned_fixes,
    yaw_error,
)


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


@pytest.mark.parametrize("smooth", [False, True])
def test_planar_ranges_find_a_floor_at_any_height(smooth):
    recording = sim.record(sim.Circle(5, 1), 40, 50, "phone")
    truth = recording.truth[::5]
    path = truth.position + np.array([0, 0, 12])
    beacons = np.resize([[-20.0, -20, 15], [20, -20, 15], [0, 25, 15]], (len(truth), 3))
    ranges = fusion.Range(truth.t, np.linalg.norm(path - beacons, axis=1), 0.05, beacon=beacons)
    found = fusion.EKF(planar=True).run(recording, [ranges], smooth=smooth)
    np.testing.assert_allclose(found.position[50:, 2], 12, atol=0.3)
    assert fusion.evaluate(found, fusion.Trajectory(truth.t, path)).ate < 0.4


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


@pytest.mark.parametrize("heading", [0.4, np.pi, -2.0])
def test_one_pose_or_heading_settles_the_frame_at_once(walk, pedestrian, heading):
    turn, truth = Rotation.from_rotvec([0, 0, heading]), walk.truth
    true = fusion.Trajectory(truth.t, turn.apply(truth.position) + 50, attitude=turn * truth.attitude)
    yaw = true.attitude[1000].as_euler("ZYX")[0]
    pose = fusion.Pose(true.t[1000], true.position[1000], true.attitude[1000], 0.02)
    for given in (pose, fusion.Heading(true.t[1000], yaw, 0.02)):
        found = fusion.EKF(pedestrian).run(walk, [given])
        assert found.diagnostics.heading_found_at == pytest.approx(5.1, abs=0.11)
        assert yaw_error(found.in_one_frame().attitude, true.attitude)[200:].max() < 0.1
        assert fusion.evaluate(found, true).ate < 2.5


@pytest.mark.parametrize("heights", [(3, 3, 3, 3), (0, 4, 0, 4)])
def test_ranges_find_the_position_and_heading_from_nothing(walk, pedestrian, heights):
    truth, shift = walk.truth[::20], np.array([200.0, -100, 0])
    path = Rotation.from_rotvec([0, 0, 2.5]).apply(truth.position) + shift
    corners = np.column_stack([[-40, 40, 40, -40], [-40, -40, 40, 40], heights]) + shift
    beacons = np.resize(corners, (len(truth), 3))
    ranges = np.linalg.norm(path - beacons, axis=1) + np.random.default_rng(0).normal(0, 0.1, len(truth))
    found = fusion.EKF(pedestrian).run(walk, [fusion.Range(truth.t, ranges, 0.1, beacon=beacons)])
    assert found.outcomes["Range"]["not ready"] == 2
    assert fusion.evaluate(found, fusion.Trajectory(truth.t, path)).ate < 0.3


def test_one_beacon_cannot_place_a_filter_that_started_by_itself(walk):
    found = fusion.EKF().run(walk, [fusion.Range([2, 3, 4], [50, 51, 52], 0.1, beacon=(0, 0, 0))])
    assert (found.outcomes, found.anchored) == ({"Range": {"not ready": 3}}, False)


@pytest.mark.parametrize("heading", [0, 1.2, np.pi, -2.3])
@pytest.mark.parametrize("with_prior", [True, False])
def test_fixes_in_any_frame_are_followed_without_a_start_pose(pedestrian, heading, with_prior):
    recording = sim.walk(60, 4) if with_prior else sim.drive(60, 4, imu="phone")
    turn, truth = Rotation.from_rotvec([0, 0, heading]), recording.truth
    far = turn.apply(truth.position) + np.array([5e5, 4e6, 300])
    noise = np.random.default_rng(0).standard_normal(far[::200].shape)
    fixes = fusion.Position(truth.t[::200], far[::200] + noise, 1.0)
    found = fusion.EKF(pedestrian if with_prior else None).run(recording, [fixes])
    assert found.anchored
    assert fusion.evaluate(found, fusion.Trajectory(truth.t, far)).ate < (1.0 if with_prior else 2.0)
    assert (found.attitude[-1] * (turn * truth.attitude[-1]).inv()).magnitude() < np.radians(12)


def test_world_velocity_reveals_the_heading(walk, pedestrian):
    turn, truth = Rotation.from_rotvec([0, 0, 2.8]), walk.truth[::100]
    found = fusion.EKF(pedestrian).run(walk, [fusion.Velocity(truth.t, turn.apply(truth.velocity), 0.1)])
    assert (found.attitude[-1] * (turn * truth.attitude[-1]).inv()).magnitude() < np.radians(10)


def test_velocity_alone_gives_no_origin_so_the_scorer_still_moves_the_start(walk, pedestrian):
    truth = walk.truth
    found = fusion.EKF(pedestrian).run(walk, [fusion.Velocity(truth.t[::100], truth.velocity[::100], 0.1)])
    assert (found.oriented, found.anchored) == (True, False)
    assert fusion.evaluate(found, fusion.Trajectory(truth.t, truth.position + 100)).ate < 1.5


def test_rows_before_a_late_first_fix_are_scored_and_saved_in_its_frame(tmp_path, walk, pedestrian):
    far = fusion.Trajectory(walk.t, walk.truth.position + np.array([5e5, 4e6, 300]))
    found = fusion.EKF(pedestrian).run(walk, [fusion.Position(far.t[650::200], far.position[650::200], 0.5)])
    assert found.outcomes == {"Position": {"accepted": 37}}
    assert np.abs(found.position[:650]).max() < 5  # what a live filter knew
    scores = fusion.evaluate(found, far)
    assert scores.ate < 1
    assert scores.coverage > 0.9
    found.save(tmp_path / "walk.tum")
    np.testing.assert_allclose(
        fusion.Trajectory.load(tmp_path / "walk.tum").position, far.position, atol=4, rtol=0
    )


def test_height_and_zero_velocity_do_not_claim_a_heading():
    t = np.arange(1.0, 5)
    aiding = [Height(t, np.full(4, 120.0), 0.1), fusion.Velocity(t, np.zeros((4, 3)), 0.01)]
    found = fusion.EKF().run(sim.record(sim.Rest(), 5, 50, "phone"), aiding)
    assert not found.anchored
    np.testing.assert_allclose(found.position[-1], [0, 0, 120], atol=0.2)


ZURICH = (47.37, 8.54, 408.0)


def error_on_the_map(track, truth, since):
    rows = track.t > since
    east_north = to_local(track.geodetic()[rows, :2], ZURICH)
    return np.sqrt(np.mean(np.sum((east_north - truth.position[rows, :2]) ** 2, axis=1)))


@pytest.fixture(scope="module")
def on_the_map(walk, pedestrian):
    local = sim.position_fixes(walk, sigma=1.0)
    return Replay(run_prior(pedestrian, walk)), local.t, to_geodetic(local.value, ZURICH)


@pytest.mark.parametrize("unlocked", [slice(8), slice(20, 28)])
@pytest.mark.parametrize(("origin", "smooth"), [(None, True), (ZURICH, False), (ZURICH, True)])
def test_fixes_without_a_lock_are_never_fused(walk, on_the_map, unlocked, origin, smooth):
    prior, t, places = on_the_map
    fixes = fusion.Gnss(t, places, 1.0)
    fixes.value[unlocked] = 0.0
    found = fusion.EKF(prior, origin=origin).run(walk, [fixes], smooth=smooth)
    assert found.outcomes["Gnss"] == {"accepted": 33, "not ready": 8}
    assert error_on_the_map(found, walk.truth, 12) < 1.2
    assert fusion.EKF(origin=origin).update(fixes[unlocked]).reason == "not ready"


@pytest.mark.parametrize("wild", [[0], [1], [0, 1], [0, 2], list(range(7)), [25]], ids=str)
@pytest.mark.parametrize(("columns", "degrees"), [(2, 5.0), (3, 60.0), (2, 0.003)])
def test_wild_fixes_do_not_stay_the_origin(walk, on_the_map, wild, columns, degrees):
    prior, t, places = on_the_map
    fixes = fusion.Gnss(t, places[:, :columns], 1.0)
    fixes.value[wild, 0] -= degrees
    ekf = fusion.EKF(prior)
    filtered, smoothed = (ekf.run(walk, [fixes], smooth=smooth) for smooth in (False, True))
    assert abs(filtered.origin[0] - ZURICH[0]) < 0.01
    assert error_on_the_map(filtered, walk.truth, 25) < 1.5
    assert error_on_the_map(smoothed, walk.truth, 25 if degrees < 1 else 0) < 1.5
    np.testing.assert_allclose(
        feed(ekf, walk, [fixes], 0.4).state.geodetic, filtered.geodetic()[-1], atol=1e-7
    )
