"""Training a prior for a robot: labels from any truth, the network, and the command."""

import re
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import fusion
import learned
import sim
from benchmarks.consistency import synthetic_prior
from fusion.cli import main
from fusion.geodesy import to_geodetic
from fusion.io.discovery import find, training_split
from fusion.priors.running import run_prior
from learned import Augmentation, Recipe
from learned.export.restore import network_of
from learned.training import robot_familiarity, stretches, table, tuning
from learned.training.batches import draw_batch
from learned.training.sampling import Sampler
from learned.training.scoring import mode_scores, velocity_rmse
from learned.training.table import split
from learned.training.truth.labelling import labelled
from tests import logs
from tests.helpers import ROOT, feed

TURN = Rotation.from_rotvec([1.0, 2.0, 0.5])


@pytest.fixture(scope="module")
def flight():
    return sim.flight(60, 0, 100)


@pytest.fixture(scope="module")
def drive():
    return sim.drive(120, 1, 100)


def skip_most_of_the_search(monkeypatch):
    monkeypatch.setattr(stretches, "_FEWEST", 1)
    monkeypatch.setattr(tuning, "_ranges", lambda _: {})


def tracked(recording, late=0.0, turn=None):
    """With truth from a tracker that has its own clock and its own body axes."""
    truth = recording.truth[::2]
    attitude = truth.attitude if turn is None else truth.attitude * turn
    return replace(recording, truth=fusion.Trajectory(truth.t + late, truth.position, attitude=attitude))


def remounted(recording, turn):
    gyro, accel = (turn.apply(one, inverse=True) for one in (recording.gyro, recording.accel))
    return replace(tracked(recording, turn=turn), gyro=gyro, accel=accel)


def label_error(labels, recording):
    """Of the velocity in the sensor's axes, which is what a network is taught."""
    t = labels.t[10:-10]
    made, true = (
        one.attitude_at(t).apply(10 * (one.position_at(t + 0.05) - one.position_at(t - 0.05)), inverse=True)
        for one in (labels, recording.truth)
    )
    return np.sqrt(np.mean(np.sum((made - true) ** 2, axis=1)))


@pytest.mark.parametrize("late", [-0.37, 12.0])
def test_poses_are_put_on_the_imus_clock_and_into_its_axes(flight, drive, late):
    recordings = flight, drive, flight
    logs = labelled(
        [tracked(one, late, turn) for one, turn in zip(recordings, (TURN, TURN, None), strict=True)]
    )
    for log, recording in zip(logs, recordings, strict=True):
        assert log.offset.applied == pytest.approx(-late, abs=0.006)
        assert label_error(log.recording.truth, recording) < 0.08
    assert [log.turn.magnitude() for log in logs] == pytest.approx([TURN.magnitude()] * 2 + [0], abs=0.02)


def only_positions(recording, late):
    truth = recording.truth[::5]
    return replace(recording, truth=fusion.Trajectory(truth.t + late, truth.position))


def only_fixes(recording, late, size=3, rate=5.0, sigma=0.05):
    fixes = sim.position_fixes(recording, rate, sigma, outages=[(30, 45)], outliers=0.02)
    return replace(
        recording, truth=None, measurements=[fusion.Position(fixes.t + late, fixes.value[:, :size], sigma)]
    )


@pytest.mark.parametrize("logged", [only_positions, only_fixes])
def test_positions_alone_give_labels_and_the_offset(flight, logged):
    recording = logged(flight, 0.4)
    (log,) = labelled([recording])
    assert log.offset.applied == pytest.approx(-0.4, abs=0.05)
    assert label_error(log.recording.truth[log.recording.truth.t < 29], flight) < 0.1
    assert (np.diff(log.recording.truth.t).max() > 14) == (logged is only_fixes)
    assert all(fixes.t[0] == 0.4 for fixes in recording.measurements)  # the caller's are not shifted


def test_sparse_horizontal_gnss_fixes_give_a_car_its_labels(drive):
    fixes = sim.position_fixes(drive, rate=1.0, sigma=1.5)
    degrees = to_geodetic(fixes.value, (48.0, 8.0, 100.0))[:, :2]
    (log,) = labelled([replace(drive, truth=None, measurements=[fusion.Gnss(fixes.t, degrees, 1.5)])])
    assert log.kind == "fixes"
    assert label_error(log.recording.truth, drive) < 1.0  # at about 8 m/s


def test_fixes_that_cannot_give_labels_are_refused(flight):
    fixes = sim.position_fixes(flight, rate=5.0, sigma=0.05)
    shuffled = np.random.default_rng(0).permutation(fixes.value)
    for wrong, message in (
        (fixes[::60], "12 s apart"),
        (fusion.Position(fixes.t, shuffled, 0.05), "no path"),
    ):
        with pytest.raises(ValueError, match=message):
            labelled([replace(flight, truth=None, measurements=[wrong])])


@pytest.mark.parametrize("motion", [sim.Circle(2.0, 1.0), sim.Rest()], ids=["circle", "rest"])
def test_steady_motion_reveals_no_offset_and_is_left_alone(motion):
    recording = tracked(sim.record(motion, 40, 100, "consumer"), late=0.5)
    (log,) = labelled([recording])
    assert not log.offset.revealed
    np.testing.assert_array_equal(log.recording.truth.t, recording.truth.t)


def test_truth_that_no_mounting_explains_is_refused(flight):
    truth, y_up = flight.truth, Rotation.from_rotvec([-np.pi / 2, 0, 0])
    other = sim.flight(60, 1, 100).truth
    for wrong, message in (
        (other, "rate of turn"),
        (
            fusion.Trajectory(truth.t, y_up.apply(truth.position), attitude=y_up * truth.attitude),
            "expected z",
        ),
        (fusion.Trajectory(truth.t + 1000, truth.position, attitude=truth.attitude), "Set the clocks"),
        (None, "poses, positions or position fixes"),
    ):
        with pytest.raises(ValueError, match=message):
            labelled([replace(flight, truth=wrong)])


def test_whole_recordings_are_held_back_or_else_the_end_of_the_only_one(flight):
    assert split(range(12)) == ([0, 2, 3, 4, 5, 6, 7, 8, 9, 10], [11, 1])
    (start,), (end,) = split([flight])
    assert (start.t[0], start.t[-1], end.t[0], end.t[-1]) == pytest.approx((0, 48, 48, 60), abs=0.011)


def test_a_folder_of_a_robots_own_files_is_split_too(tmp_path):
    for name in (
        "a.bag",
        "b/metadata.yaml",
        "b/b_0.db3",
        "c/mav0/imu0/data.csv",
        "d.csv",
        "e.ulg",
        "notes.md",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    names = [[entry.path.name for entry in part] for part in training_split([tmp_path])]
    assert names == [["a.bag", "b", "c", "d.csv"], ["e.ulg"]]


def augmented(recording, folder, **changes):
    """The mean readings and the velocity of each 0.1 s, in the axes that the IMU had before it was turned."""
    torch.manual_seed(0)
    data = table.open_table([remounted(recording, TURN)], 100.0, False, folder, False, exact_axes=True)
    how = replace(Augmentation.for_robots(), gyro_bias=0, accel_bias=0, noise=0, **changes)
    batch = draw_batch(Sampler(data, torch.device("cpu")), learned.build("rigid"), Recipe(segment=8), how)
    means = batch.imu.unflatten(2, (-1, 10)).mean(dim=3).transpose(1, 2)
    return [one.numpy() @ TURN.as_matrix().T for one in (means[..., :3], means[..., 3:], batch.target)]


def test_an_augmented_drone_still_feels_its_drag_and_tilts_to_accelerate(tmp_path):
    gyro, accel, velocity = augmented(sim.flight(120, 0, 100, "perfect"), tmp_path, blend=1.0)
    assert np.std((accel + 0.4 * velocity)[..., :2]) < 0.15 * np.std(accel[..., :2])
    jerk = np.diff(velocity, 2, axis=1)
    for along, about, sign in ((0, 1, 1), (1, 0, -1)):
        assert sign * np.corrcoef(jerk[..., along].ravel(), gyro[:, 1:-1, about].ravel())[0, 1] > 0.8


def test_an_augmented_car_still_drives_forwards_and_feels_its_turns(tmp_path):
    gyro, accel, velocity = augmented(sim.drive(120, 1, 100, "perfect"), tmp_path)
    assert velocity[..., 0].min() > -0.1
    assert np.abs(velocity[..., 1:]).mean() < 0.1
    assert np.std(accel[..., 1] - gyro[..., 2] * velocity[..., 0]) < 0.3 * np.std(accel[..., 1])


def test_the_network_gives_the_same_however_the_samples_are_cut(flight):
    prior, recording = learned.wrap(learned.build("rigid")), flight.between(0, 40)
    stream = prior.open()
    blocks = np.split(np.arange(len(recording)), [7, 20, 31, 500, 511, 3900])
    parts = [stream.push(recording.t[b], recording.gyro[b], recording.accel[b]) for b in blocks]
    np.testing.assert_allclose(
        fusion.MeanVelocity.join(parts).velocity, run_prior(prior, recording).velocity, atol=1e-4
    )


def test_velocity_rmse_is_three_dimensional_and_skips_truths_gaps(flight):
    truth = flight.truth
    estimate = fusion.Trajectory(truth.t, truth.position, truth.velocity + np.array([0.3, 0, 0.4]))
    assert velocity_rmse(estimate, truth, axes=2) == pytest.approx(0.3, abs=0.005)
    assert velocity_rmse(estimate, truth[(truth.t < 20) | (truth.t > 40)]) == pytest.approx(0.5, abs=0.005)


def flagged(prior, recording):
    return run_prior(prior, recording).unfamiliar.mean()


def test_the_crazyflie_prior_knows_that_a_walker_is_no_drone(walk):
    prior, recording = learned.load("crazyflie"), walk.between(0, 15)
    ekf = fusion.EKF(prior)
    feed(ekf, recording)
    assert ekf.prior_unfamiliar
    assert ekf.diagnostics.prior_out_of_depth
    found, plain = (run_prior(one, recording) for one in (prior, learned.wrap(network_of("crazyflie"))))
    np.testing.assert_allclose(found.velocity, plain.velocity, atol=1e-3)
    assert np.trace(found.cov[-1]) > 10 * np.trace(plain.cov[-1])


def test_the_search_finds_a_bare_gyro_and_so_beats_the_network():
    def slalom(seed, bias):
        legs = [sim.Leg(4, speed, turn) for speed, turn in ((1, 2), (3, -2), (2, 1), (3, -1))] * 3
        recording = sim.record(sim.Vehicle(legs, seed=seed), 45, 50, "industrial", seed)
        return replace(recording, gyro=recording.gyro + np.array([0, 0, bias]))

    logs = [slalom(seed, bias) for seed, bias in enumerate((0.02, -0.015, 0.025))]
    prior = synthetic_prior(logs[0].truth, np.random.default_rng(0), window=0.1)  # all take the same route
    settings = tuning.tune(prior, logs[:1], logs[1:2])
    assert settings.noise.gyro_bias > 0.005
    new = stretches.Trial(prior, logs[2]).outcome(*settings)
    assert max(new.velocity, new.position) < np.log(0.6)


def test_the_crazyflie_prior_follows_its_validation_flights(data):
    prior = learned.load("crazyflie")
    flights = [entry.read() for entry in find(data / "corpus/nanobench/val")]
    scores = mode_scores(prior, flights)
    for name, most in (("velocity RMSE, m/s", 0.12), ("ATE, m", 0.55)):
        assert scores["fused"][name] < min(scores["network only"][name], most)
    assert 0.85 < scores["fused"]["in 95% ellipse"] < 0.999
    assert max(flagged(prior, one) for one in flights) < 0.02
    assert flagged(prior, remounted(flights[0], TURN)) > 0.8
    assert prior.info["provenance"]["training_hours"].keys() == {"nanobench"}


def test_one_command_learns_a_drone_and_another_fine_tunes_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(stretches, "_FEWEST", 2)
    monkeypatch.setattr(robot_familiarity, "_MOST_STEPS", 150)
    tracked(remounted(sim.flight(150, 1, 100, "industrial"), TURN), 0.25).save("logs/only.h5")
    assert main(["train", "logs", "--platform", "rigid", "--steps", "150", "--set", "segment=8"]) == 0
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("-250 ± ", "the end of the log", "strapdown", "network only"))

    prior, unseen = learned.load("runs/rigid"), remounted(sim.flight(40, 2, 100, "industrial"), TURN)
    scores = mode_scores(prior, [unseen])
    speed = np.linalg.norm(np.diff(unseen.truth.position, axis=0), axis=1).mean() * 50
    assert scores["fused"]["velocity RMSE, m/s"] < 0.3 * speed
    assert prior.info["provenance"]["held_back"]["fused"]["in 95% ellipse"] > 0.8
    assert (prior.noise, prior.errors) != (fusion.ImuNoise(), fusion.PriorErrors())
    chosen = fusion.EKF(prior, noise=prior.noise, prior_errors=prior.errors).run(unseen)
    np.testing.assert_array_equal(fusion.three_modes(unseen, prior)["fused"].position, chosen.position)

    t = np.arange(0, 20.5, 0.1)
    path = sim.Spline(t, 4 * unseen.truth.position_at(t), Rotation.identity(len(t)))
    too_fast = remounted(sim.record(sim.Multirotor(path), 20, 100, "industrial"), TURN)
    assert flagged(prior, unseen) < 0.05
    assert flagged(prior, too_fast) > 0.4
    assert flagged(prior, sim.flight(20, 2, 100, "industrial")) > 0.7  # not mounted as it was
    sim.walk(15).save("walk.h5")
    assert main(["run", "walk.h5", "--prior", "runs/rigid"]) == 0
    assert "was out of distribution" in "".join(capsys.readouterr())

    skip_most_of_the_search(monkeypatch)
    assert main(["train", "logs", "--from", "runs/rigid", "--steps", "2", "-o", "tuned"]) == 0
    made = learned.load("tuned").info["provenance"]
    assert (made["platform"], made["start_from"]) == ("rigid", "rigid")
    before, after = (network_of(name).motion_in.weight for name in ("runs/rigid", "tuned"))
    torch.testing.assert_close(after, before, atol=0.01, rtol=0)


def test_the_example_trains_on_late_fixes_and_flies(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    skip_most_of_the_search(monkeypatch)
    monkeypatch.setattr("sys.argv", ["example", "--flights", "2", "--steps", "3"])
    runpy.run_path(str(ROOT / "examples/train_your_robot.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert [int(one) for one in re.findall(r"(-\d+) ±", printed)] == pytest.approx([-120] * 2, abs=30)
    assert "fused: ATE" in printed
    assert Path("results/your-robot/flight.png").exists()


def test_the_command_trains_on_tables_in_their_own_units_and_on_bags(tmp_path, monkeypatch, capsys, flight):
    monkeypatch.chdir(tmp_path)
    skip_most_of_the_search(monkeypatch)
    table_part, bag_part = flight.between(0, 30), flight.between(45, 60)
    columns = table_part.t, 1000 * table_part.gyro, table_part.accel
    logs.write_table(Path("logs/first/imu.csv"), logs.HEADER, *columns)
    tracked(table_part, 0.25).truth.save("logs/first/mocap.csv")
    bag_part = replace(bag_part, gyro=1000 * bag_part.gyro)
    logs.write_bag(
        Path("logs/second"), {"/imu": logs.imu_topic(bag_part), "/vicon": logs.odometry_topic(bag_part)}
    )
    options = ["--platform", "rigid", "--gyro-unit", "mrad/s", "--steps", "2", "--set", "segment=8"]
    assert main(["train", "logs", *options]) == 0
    assert re.search(r"first.*-250 ± .*\n.*second.*poses", capsys.readouterr().out)


def test_fine_tuning_fits_the_pedestrian_prior_to_a_flight(tmp_path, monkeypatch, flight):
    skip_most_of_the_search(monkeypatch)
    recipe = Recipe.preset("fast", "equivariant", "rigid", fine_tuning=True)
    recipe, logs = replace(recipe, steps=12, segment=12, batch_seconds=24), [flight.between(0, 12)]
    path = learned.train(logs, logs, tmp_path, platform="rigid", start_from="pedestrian", recipe=recipe)
    before, after = (mode_scores(learned.load(name), logs)["network only"] for name in ("pedestrian", path))
    assert after["velocity RMSE, m/s"] < 0.8 * before["velocity RMSE, m/s"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"platform": "boat"}, "expected one of pedestrian, rigid"),
        ({"start_from": "pedestrian", "architecture": "lstm"}, "that of pedestrian is equivariant"),
        ({"start_from": "pedestrian", "options": {"scalars": 8}}, "keeps its own options"),
        ({"platform": "rigid", "recipe": "papers"}, "needs '3d'"),
        ({"platform": "rigid"}, "Validate on longer ones"),
    ],
)
def test_settings_that_cannot_go_together_say_so(tmp_path, flight, settings, message):
    with pytest.raises(ValueError, match=message):
        learned.train([flight], [flight.between(0, 3.5)], tmp_path, **settings)
