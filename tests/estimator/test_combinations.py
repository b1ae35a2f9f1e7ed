"""Any settings with any sensors: live, late, saved, filtered and smoothed runs all hold the truth."""

import pickle
from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import fusion
import sim
from fusion.geodesy import to_geodetic, to_local
from fusion.priors.running import Replay
from tests.helpers import feed, remounted, rows_of

ZURICH = (47.37, 8.54, 408.0)
BEACONS = np.array([[-30.0, -30, 6], [30, -30, 0], [0, 35, 6], [20, 20, 0], [-20, 10, 9]])
ROUTE = [sim.Leg(4), sim.Leg(6, 2.0), sim.Leg(8, 2.0, 1.8), sim.Leg(6, 1.0, -0.9)]
MOTION = sim.Vehicle(ROUTE, response=1.0, lean=0.0, roughness=0.0)
MOUNTINGS = [None, fusion.Mounting(Rotation.from_euler("ZYX", [90, 0, 180], degrees=True))]
GLOBAL = ("gnss", "gnss without height", "position", "pose", "ranges")
OTHERS = ("velocity", "heading", "barometer", "wheels", "body velocity", "steps", "magnetometer")


def sensors(name, recording, truth, rng):
    """`recording` is the IMU's, and `truth` the body's in the world. No two sensors share a stamp."""
    rows = slice(3 + (GLOBAL + OTHERS).index(name), -20, 15 if name == "ranges" else 25)
    truth, field = truth[rows], recording.mag[rows]
    t, speed = truth.t, truth.attitude.apply(truth.velocity, inverse=True)

    def noisy(values, sigma):
        return values + rng.normal(0, sigma, np.shape(values))

    if name.startswith("gnss"):
        places = to_geodetic(noisy(truth.position, 0.5), ZURICH)
        places[: rng.integers(4)] = 0.0  # no lock yet
        return [fusion.Gnss(t, places[:, : 3 if name == "gnss" else 2], 0.5)]
    at, beacons = truth.position.repeat(5, axis=0), np.resize(BEACONS, (5 * len(t), 3))
    return {
        "position": [fusion.Position(t, noisy(truth.position, 0.5), 0.5)],
        "pose": [fusion.Pose(t, noisy(truth.position, 0.1), truth.attitude, 0.1)],
        "ranges": [
            fusion.Range(
                t.repeat(5) + 1e-3, noisy(np.linalg.norm(at - beacons, axis=1), 0.1), 0.1, beacon=beacons
            )
        ],
        "velocity": [fusion.Velocity(t, noisy(truth.velocity, 0.1), 0.1)],
        "heading": [fusion.Heading(t, noisy(truth.attitude.as_euler("ZYX")[:, 0], 0.05), 0.05)],
        "barometer": [fusion.Barometer(t, noisy(truth.position[:, 2] + 300, 0.3))],
        "wheels": [fusion.WheelSpeed(t, noisy(speed[:, 0], 0.05), 0.05), fusion.NoSideSlip(t + 1e-3)],
        "body velocity": [fusion.BodyVelocity(t, noisy(speed, 0.05), 0.05)],
        "steps": [fusion.RelativePose.from_poses(t, noisy(truth.position, 0.01), truth.attitude, 0.03)],
        "magnetometer": [fusion.Magnetometer(t, field)],
    }[name]


def exact_prior(truth):
    end = np.arange(1, int(10 * truth.t[-1]) + 1) / 10
    moved = 10 * (truth.position_at(end) - truth.position_at(end - 0.1))
    return Replay(fusion.MeanVelocity(end - 0.1, end, truth.attitude_at(end).apply(moved, inverse=True), 0.1))


@settings(max_examples=60)
@given(
    seed=st.integers(0, 2**31),
    fixes=st.sampled_from(GLOBAL),
    others=st.lists(st.sampled_from(OTHERS), max_size=3, unique=True),
    mounting=st.sampled_from(MOUNTINGS),
    rest=st.sampled_from([None, False]),
    options=st.sets(st.sampled_from(["prior", "planar", "origin", "initial", "gap", "no gate"])),
)
def test_any_combination(tmp_path_factory, seed, fixes, others, mounting, rest, options):
    rng, body = np.random.default_rng(seed), sim.record(MOTION, None, 50, "phone", seed)
    recording = sim.with_magnetometer(remounted(body, mounting.rotation) if mounting else body)
    turn, shift = Rotation.from_rotvec([0, 0, rng.uniform(-np.pi, np.pi)]), rng.uniform(-5, 5, 3)
    truth, imu = (
        fusion.Trajectory(
            one.t, turn.apply(one.position) + shift, turn.apply(one.velocity), turn * one.attitude
        )
        for one in (body.truth, recording.truth)
    )
    aiding = [one for name in (fixes, *others) for one in sensors(name, recording, truth, rng)]
    prior = exact_prior(recording.truth) if "prior" in options else None
    recording = rows_of(
        replace(recording, mag=None), (np.abs(recording.t - 12) > 0.3) | ("gap" not in options)
    )
    chosen = {
        "mounting": mounting,
        "rest": rest,
        "planar": "planar" in options,
        "origin": ZURICH if options & {"origin", "initial"} else None,
        "initial": imu.state(0) if "initial" in options else None,
        "gate": 1.0 if "no gate" in options else 0.999,
    }
    ekf = fusion.EKF(prior, **chosen)
    filtered, smoothed = (ekf.run(recording, aiding, smooth=smooth) for smooth in (False, True))

    for track, since in ((filtered, 18), (smoothed, 2)):
        rows = track.t > since
        found = (
            to_local(track.geodetic()[rows, :2], ZURICH)
            if fixes.startswith("gnss")
            else track.position[rows, :2]
        )
        error = found - truth.position_at(track.t[rows])[:, :2]
        assert np.sqrt(np.mean(error**2)) < (1.0 if fixes.startswith("gnss") else 0.6)  # its delay is unknown
        assert (
            np.mean(error[:, None] @ np.linalg.solve(track.position_cov[rows, :2, :2], error[..., None])) < 12
        )
        if track.diagnostics.heading_found_at is not None:
            assert (track.attitude[-1] * imu.attitude[-1].inv()).magnitude() < 0.6

    moment, delays = rng.uniform(0.5, 20), rng.uniform(0, 2, len(aiding))
    arrived = [one.t + late <= moment for one, late in zip(aiding, delays, strict=True)]
    feed(
        ekf,
        recording.between(end=moment),
        [one[now] for one, now in zip(aiding, arrived, strict=True)],
        delays,
    )
    ekf.save(path := tmp_path_factory.mktemp("filter") / "filter.h5")
    ekf = pickle.loads(pickle.dumps(fusion.EKF.load(path, prior)))
    feed(
        ekf,
        recording.between(moment + 1e-9),
        [one[~now] for one, now in zip(aiding, arrived, strict=True)],
        delays,
    )
    np.testing.assert_allclose(ekf.state.position, filtered.position[-1], atol=1e-5)
