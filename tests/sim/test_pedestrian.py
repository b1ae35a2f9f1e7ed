import numpy as np
import pytest

import fusion
import sim


def steady(placement="body", person=None, seed=0, **leg):
    """Twenty seconds of one kind of step, facing along x."""
    return sim.Pedestrian([sim.Leg(20, **leg)], person, placement, seed).at(np.arange(2000) / 100)


def bounce(state):
    """The step frequency, and each axis's complex acceleration there."""
    spectrum = np.fft.rfft(state.acceleration * np.hanning(2000)[:, None], axis=0) / 500
    peak = 24 + abs(spectrum[24:64, 2]).argmax()
    return peak / 20, spectrum[peak]


@pytest.mark.parametrize("placement", ["held", "pocket", "body", "head", "ear"])
def test_surge_leads_the_bounce_in_the_direction_of_travel(placement):
    for direction in (0, np.pi, np.pi / 2, -np.pi / 2):
        leads = []
        for seed in range(3):
            _, (x, y, z) = bounce(steady(placement, seed=seed, speed=0.9, direction=direction))
            leads.append(np.imag(np.array([x, y]) / z))
        assert np.mean(leads, axis=0) @ [np.cos(direction), np.sin(direction)] > 0.03


def test_cadence_stride_and_bounce_grow_with_speed():
    speeds = np.array([0.7, 1.2, 1.7])
    cadences, peaks = zip(*(bounce(steady(speed=speed)) for speed in speeds), strict=True)
    for values in (cadences, speeds / cadences, np.abs(peaks)[:, 2]):
        assert (np.diff(values) > 0).all()
    assert bounce(steady(speed=2.5, running=True))[0] > 2.6


def test_the_person_sets_cadence_and_bounce():
    usual, (*_, size) = bounce(steady(speed=1.3))
    cadence, (*_, larger) = bounce(steady(person=sim.Person(cadence=1.6, bounce=1.5), speed=1.3))
    assert (usual, cadence, abs(larger / size)) == pytest.approx((1.9, 1.6, 1.5), rel=0.1)


def test_stairs_take_one_tread_a_step_and_land_harder_going_down():
    up, down = steady(speed=0.5, slope=0.6), steady(speed=0.5, slope=-0.6)
    assert up.position[-1, 2] - up.position[0, 2] == pytest.approx(6, abs=0.1)
    assert bounce(up)[0] == pytest.approx(0.5 / 0.28, abs=0.05)
    assert down.acceleration[:, 2].std() > 1.2 * up.acceleration[:, 2].std()


@pytest.mark.parametrize("placement", sim.PLACEMENTS)
def test_the_route_is_followed_and_a_stop_is_quiet(placement):
    route = [sim.Leg(2), sim.Leg(5, 1.2), sim.Leg(2), sim.Leg(2, turn=np.pi / 2), sim.Leg(2), sim.Leg(4, 1)]
    recording = sim.record(sim.Pedestrian([*route, sim.Leg(6)], placement=placement))
    np.testing.assert_allclose(recording.truth.position[-1, :2], [6, 4], atol=0.6)
    walking, standing = (recording.between(*span).accel for span in ((3, 6), (20, 23)))
    assert np.linalg.norm(standing, axis=1).std() < 0.15 * np.linalg.norm(walking, axis=1).std()


def test_a_trolley_does_not_bounce_and_a_bag_swings_on_after_a_stop():
    assert abs(bounce(steady("trolley", speed=1.2))[1][2]) < 0.1 * abs(
        bounce(steady("body", speed=1.2))[1][2]
    )
    route = [sim.Leg(4, 1.5), sim.Leg(3)]
    bag, body = (
        sim.record(sim.Pedestrian(route, placement=name)).between(4.7, 5.5) for name in ("bag", "body")
    )
    assert bag.gyro.std(axis=0).max() > 3 * body.gyro.std(axis=0).max()


def test_a_room_walk_stays_in_its_room():
    for seed in range(3):
        assert np.ptp(sim.walk(400, seed, rate=5, route="room").truth.position, axis=0).max() < 14


def test_the_default_walk_is_an_ordinary_one():
    recording = sim.walk()
    assert recording.info == {
        "source": "sim",
        "platform": "pedestrian",
        "placement": "held",
        "subject": "typical",
    }
    speeds = np.linalg.norm(np.diff(recording.truth.position[::200], axis=0), axis=1)
    assert 1.1 < np.median(speeds) < 1.4
    assert speeds[5:].min() < 0.1


def test_varied_walks_vary_and_stay_humanly_possible():
    walks = [sim.varied_walk(30, seed, rate=50) for seed in range(40)]
    assert len({walk.info["subject"] for walk in walks}) == 40
    assert len({walk.info["placement"] for walk in walks}) >= 6
    assert max(np.linalg.norm(walk.truth.velocity, axis=1).max() for walk in walks) < 7
    assert max(abs(walk.gyro).max() for walk in walks) < 25


@pytest.mark.parametrize(
    ("pattern", "placement"),
    [
        ("hinnet/train/*", "head"),
        ("tyrex/train/*_swinging*", "swung"),
        ("tyrex/train/*_frontpocket*", "pocket"),
    ],
)
def test_amplitudes_are_those_of_real_walks(data, pattern, placement):
    def sizes(recording):
        return np.linalg.norm(recording.accel, axis=1).std(), np.linalg.norm(recording.gyro, axis=1).mean()

    ratios = []
    for seed, path in enumerate(sorted((data / "corpus").glob(pattern))[:6]):
        real = fusion.read(path).between(20, 80)
        steps = np.diff(real.truth.position_at(np.arange(20, real.t[-1])), axis=0)
        route = [sim.Leg(20, np.median(np.linalg.norm(steps, axis=1)))]
        simulated = sim.record(sim.Pedestrian(route, placement=placement, seed=seed))
        ratios.append(np.divide(sizes(simulated), sizes(real)))
    assert abs(np.log(np.median(ratios, axis=0))).max() < np.log(1.6)
