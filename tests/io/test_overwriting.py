"""A writer replaces an earlier output of its own kind, and nothing else unasked."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from matplotlib.image import imsave

import fusion
import learned
import sim
from fusion.cli import main
from tests import logs
from tests.helpers import ROOT

RELEASED = ROOT / "tests" / "data" / "0.2.0"
LINE = {"type": "LineString", "coordinates": [[8.5, 47.3], [8.6, 47.3]]}
OTHER_PEOPLES = {
    "imu.csv": "t,gx,gy,gz,ax,ay,az\n0,0,0,0,0,0,9.8\n",
    "accelerometer.csv": "t,x,y,z\n0.010000,0.100000,0.200000,9.800000\n",
    "truth.tum": "# t x y z qx qy qz qw\n1305031102.1753 1.3405 0.6266 1.6575 0 0 0 1\n",
    "truth.txt": "1305031102.1753 1.3405 0.6266 1.6575 0 0 0 1\n",
    "ride.gpx": '<?xml version="1.0" encoding="UTF-8"?>\n<gpx version="1.1" creator="Garmin"></gpx>',
    "ride.geojson": json.dumps(
        {
            "type": "FeatureCollection",
            "features": [{"type": "Feature", "geometry": LINE, "properties": {"n": 1}}],
        }
    ),
    "damaged.h5": "not HDF5",
    "damaged.mcap": "not a bag",
    "log": "0,0,0,0,0,0,9.8\n",
}


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def real():
    return replace(sim.walk(3, rate=100), info={"source": "my phone"})


@pytest.fixture(scope="module")
def track():
    return fusion.Trajectory.load(RELEASED / "track.h5")


def contents():
    return {one: one.read_bytes() for one in Path().rglob("*") if one.is_file()}


def assert_refused(save, *arguments, fix="", **options):
    before = contents()
    with pytest.raises(ValueError, match=f"left alone.*{fix}"):
        save(*arguments, **options)
    assert contents() == before


def assert_command_refused(command, capsys, fix):
    before = contents()
    assert main(command.split()) == 1
    assert "left alone" in (message := capsys.readouterr().err)
    assert fix in message
    assert contents() == before


@pytest.mark.parametrize("name", OTHER_PEOPLES)
def test_a_trajectory_replaces_another_file_only_on_request_and_its_own_always(track, name):
    Path(name).write_text(OTHER_PEOPLES[name])
    assert_refused(track.save, name, fix="overwrite=True")
    track[:5].save(name, overwrite=True)
    before = contents()
    track.save(name)
    assert contents() != before


@pytest.mark.parametrize("name", ["a.csv", "a.tum", "a.geojson"])
def test_a_bare_or_dated_trajectory_is_known_again(track, name):
    for origin_ns in (0, logs.EPOCH, 0):
        bare = fusion.Trajectory([-1.5, 2], [[0, -1e4], [1, 2]], origin_ns=origin_ns)
        bare.origin = track.origin
        bare.save(name)


def test_an_hdf5_file_is_replaced_only_by_its_own_kind(real, track):
    ekf = fusion.EKF.load(RELEASED / "barometer.filter.h5")
    real.save("log.h5")
    shutil.copy(RELEASED / "track.h5", "track.h5")
    shutil.copy(RELEASED / "barometer.filter.h5", "filter.h5")
    with h5py.File("mine.h5", "w") as file:
        file["trajectory"] = [1.0]
    for save, own in ((real.save, "log.h5"), (track.save, "track.h5"), (ekf.save, "filter.h5")):
        for other in {"log.h5", "track.h5", "filter.h5", "mine.h5"} - {own}:
            assert_refused(save, other)
    track.save("track.h5")


def test_a_recording_replaces_a_real_one_only_if_nothing_is_lost(real):
    replace(real, truth=None).save("log.h5")
    real.save("log.h5")
    fusion.read("log.h5").save("log.h5")
    for other in (
        real.between(0, 2),
        replace(real, truth=None),
        replace(real, gyro=-real.gyro),
        replace(real, info={}),
        sim.walk(1),
    ):
        assert_refused(other.save, "log.h5", fix="overwrite=True")
    real.between(0, 2).save("log.h5", overwrite=True)
    assert fusion.read("log.h5").duration == 2


def test_a_simulated_recording_or_an_empty_file_is_replaced(real):
    shutil.copy(RELEASED / "walker.h5", "walk.h5")
    sim.walk(1).save("walk.h5")
    Path("empty.h5").touch()
    real.save("empty.h5")
    assert [fusion.read(name).duration for name in ("walk.h5", "empty.h5")] == [1, 3]


def test_a_folder_is_replaced_only_if_it_holds_nothing_but_a_bag(real, track):
    logs.write_bag(Path("robot"), {"/imu": logs.imu_topic(real)})
    assert_refused(track.save, "robot", fix="overwrite=True")
    track.save("robot", overwrite=True)
    real.save("robot/log.h5")
    assert_refused(track.save, "robot")
    assert_refused(track.save, "robot", overwrite=True)


@pytest.mark.parametrize("suffix", ["png", "svg", "pdf", "eps", "jpg"])
def test_a_figure_replaces_only_a_figure(track, suffix):
    imsave("frame.png", np.zeros((2, 2)), metadata={"Software": None})
    Path("frame.png").rename(f"frame.{suffix}")
    assert_refused(fusion.plot, {"track": track}, f"frame.{suffix}")
    for _ in range(2):
        fusion.plot({"track": track}, f"track.{suffix}")


def test_a_prior_replaces_only_a_prior(real, capsys):
    real.save("log.h5")
    assert_refused(learned.save, learned.build("lstm-plain"), "log.h5")
    Path("log.h5").rename("mine.onnx")
    assert_command_refused("export lstm-plain -o mine.onnx", capsys, "another name")
    shutil.copy(RELEASED / "prior.onnx", "old.onnx")
    assert main(["export", "lstm-plain", "-o", "old.onnx"]) == 0


def test_simulate_replaces_only_what_it_could_make_again(real, capsys):
    real.save("walk-00001.h5")
    for _ in range(2):
        assert main(["simulate", "sim.h5", "--duration", "2"]) == 0
        assert main(["simulate", "many", "--count", "1", "--duration", "2"]) == 0
    for words in ("walk-00001.h5", ". --count 2", "sim.h5 --replay sim.h5"):
        assert_command_refused(f"simulate {words}", capsys, "--overwrite")
    assert main(["simulate", "walk-00001.h5", "--duration", "2", "--overwrite"]) == 0
    assert fusion.read("walk-00001.h5").info["source"] == "sim"


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("run walk.h5 -o . --format csv", "trajectory.csv"),
        ("run walk.h5 -o . --format h5", "trajectory.h5"),
        ("run walk.h5 -o .", "trajectory.tum"),
        ("run walk.h5 -o .", "trajectory.gpx"),
        ("run walk.h5 -o .", "run.json"),
        ("allan walk.h5 --plot log.csv", "log.csv"),
        ("train data -o .", "loss.csv"),
        ("train data -o . --platform rigid", "report.md"),
        ("compare data -o .", "report.md"),
        ("compare data -o .", "cost.png"),
    ],
)
def test_a_command_refuses_before_its_work(real, capsys, command, name):
    for path in ("walk.h5", "data/train/a.h5", "data/test/a.h5"):
        real.save(path)
    logs.write_csv(Path("log.csv"), real).rename(name)
    assert_command_refused(command, capsys, name)


def test_a_run_clears_the_last_ones_files_but_not_a_log_that_took_the_name_of_one(real):
    real.save("walk.h5")
    for _ in range(2):
        assert (
            main(["run", "walk.h5", "-o", "out", *(f"--format={one}" for one in ("csv", "h5", "ros2"))]) == 0
        )
    log = logs.write_csv(Path("out/trajectory.csv"), real).read_bytes()
    assert main(["run", "walk.h5", "-o", "out"]) == 0
    assert {one.suffix for one in Path("out").iterdir()} == {".tum", ".png", ".json", ".csv"}
    assert Path("out/trajectory.csv").read_bytes() == log
