"""`fusion run` and `fusion inspect`: what they choose, what they say, and what they leave."""

import json
from dataclasses import replace
from pathlib import Path

import joblib
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import fusion
import learned
import sim
from fusion.cli import main
from fusion.io.options import ReadOptions
from fusion.pipeline import results, runs
from fusion.pipeline.fusing import fuse
from fusion.pipeline.inspection import Inspection
from fusion.pipeline.planning import plan_for
from fusion.pipeline.settings import Settings
from tests import logs
from tests.helpers import remounted, rows_of
from tests.logs import fix_topic, imu_topic, odometry_topic, write_bag


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def stroll():
    return sim.walk(12, rate=100)


@pytest.fixture(scope="module")
def drive():
    recording = sim.drive(40, rate=50)
    return replace(recording, measurements=[fusion.WheelSpeed(*sim.wheel_odometry(recording), name="wheels")])


def run(command, capsys, status=0):
    assert main(command.split()) == status
    return "".join(capsys.readouterr())


def report(folder):
    return json.loads(Path(folder, "run.json").read_text(), parse_constant=pytest.fail)


def degrees(*angles):
    return Rotation.from_euler("xyz", angles, degrees=True)


def test_a_robots_bag_from_end_to_end(drive, capsys):
    turned = degrees(180, 0, 90)
    topics = {
        "/imu": imu_topic(remounted(drive, turned)),
        "/fix": fix_topic(drive),
        "/wheel/odom": odometry_topic(drive),
    }
    write_bag(Path("car.bag"), topics, [("base_link", "imu", [0, 0, 0], turned)])
    printed = run("run car.bag --frame body --smooth --format csv --format h5 --format ros2", capsys)
    assert "fused the IMU with gnss, wheels, no side slip; no prior" in printed
    assert "warning" not in printed
    body = fusion.Trajectory.load("results/car/trajectory.h5")
    assert (body.attitude * drive.truth.attitude.inv()).magnitude().max() < 0.05
    np.testing.assert_allclose(body.geodetic()[:, :2], logs.places(drive.truth.position)[:, :2], atol=1e-5)
    assert body.origin_ns == logs.EPOCH
    written = report("results/car")
    assert sorted(written["files"]) == sorted(path.name for path in Path("results/car").iterdir())
    assert {"trajectory.gpx", "trajectory.geojson", "trajectory_bag", "diagnostics.png"} < set(
        written["files"]
    )
    assert written["sensors"]["gnss"]["accepted"] >= 39

    assert "with wheels, no side slip; no prior" in run("run car.bag --no-gnss --planar", capsys)
    assert sorted(path.suffix for path in Path("results/car").iterdir()) == [".json", ".png", ".png", ".tum"]
    assert np.ptp(fusion.Trajectory.load("results/car/trajectory.tum").position[:, 2]) < 0.3
    for switches in ("--imu-only", "--no-wheels --no-gnss"):
        assert "pedestrian prior does not suit" in run(f"run car.bag {switches}", capsys, 1)
    assert "nothing holds the position" in run("run car.bag --imu-only --prior none", capsys)


def test_wheels_rule_out_the_pedestrian_prior_even_when_switched_off(drive):
    replace(drive, info={}).save("car.h5")
    assert plan_for(fusion.read("car.h5"), Settings()).prior is None
    assert plan_for(fusion.read("car.h5", without="wheels"), Settings()).prior is None
    assert plan_for(fusion.read("car.h5"), Settings(prior="pedestrian")).prior == "pedestrian"


def test_a_phone_in_a_car_or_too_slow_for_a_prior_goes_by_its_fixes(drive, stroll):
    fixes = fusion.Gnss(drive.t[::50], logs.places(drive.truth.position[::50]), 3.0)
    assert "faster than a runner" in str(plan_for(replace(drive, info={}, measurements=[fixes]), Settings()))
    aided = replace(stroll, measurements=[sim.position_fixes(stroll)])
    assert plan_for(aided, Settings()).prior == "pedestrian"
    assert "runs at 20 Hz" in str(plan_for(rows_of(aided, slice(None, None, 5)), Settings()))


@pytest.mark.parametrize(
    "angles", [(0, 0, 0), (180, 0, 0), (0, 0, 180), (90, 0, -90), (0, -90, 0), (0, 25, 45)]
)
@pytest.mark.parametrize("claimed", [None, fusion.Mounting()])
def test_a_turned_imu_is_found_out_by_the_wheels(drive, angles, claimed):
    fused = fuse(replace(remounted(drive, degrees(*angles)), mounting=claimed), Settings(), learned.load)
    assert fused.scores["fused"].ate < 4
    assert ((fused.plan.mounting or fusion.Mounting()).rotation * degrees(*angles).inv()).magnitude() < 0.1
    assert bool(fused.plan.notes) == any(angles)


def test_a_mounting_that_the_motion_cannot_show_is_asked_for(capsys):
    still = sim.record(sim.Rest(), 5, 100, "phone")
    still = replace(still, measurements=[fusion.WheelSpeed(still.t[::10], 0 * still.t[::10], 0.05)])
    assert "taken to point forward" in plan_for(still, Settings()).notes[0]
    remounted(still, degrees(90, 0, 0)).save("still.h5")
    assert "tilted 90°" in run("run still.h5", capsys, 1)
    run("run still.h5 --mount-rpy 90 0 0 --mount-xyz 1 0 0 --frame body", capsys)
    body = fusion.Trajectory.load("results/still/trajectory.tum")
    np.testing.assert_allclose(body.attitude[-1].apply([0, 0, 1]), [0, 0, 1], atol=0.05)
    run("run still.h5 --mount-rpy 90 0 0 --mount-xyz 1 0 0", capsys)
    imu = fusion.Trajectory.load("results/still/trajectory.tum")
    np.testing.assert_allclose(
        imu.position[-1] - body.position[-1], body.attitude[-1].apply([1, 0, 0]), atol=1e-5
    )


def test_a_sensor_that_does_not_fit_is_called_out(drive):
    (wheels,) = drive.measurements
    wild = fusion.Position(
        wheels.t, np.random.default_rng(0).normal(0, 50, (len(wheels), 3)), 0.1, name="beacons"
    )
    fused = fuse(replace(drive, measurements=[wheels, wild]), Settings(), learned.load)
    assert any("of beacons fitted" in caution for caution in fused.cautions)


def test_a_prior_out_of_distribution_is_called_out(stroll):
    class Lost:
        def open(self):
            return self

        def push(self, t, gyro, accel):
            ends = t[10::10]
            return fusion.MeanVelocity(t[:-10:10], ends, np.zeros((len(ends), 3)), 1.0, unfamiliar=ends > 6)

    (caution,) = fuse(stroll, Settings(), lambda _: Lost()).cautions
    assert "out of distribution: 50%" in caution
    aided = replace(stroll, measurements=[sim.position_fixes(stroll)])
    assert "no prior, since the motion is unlike" in str(fuse(aided, Settings(), lambda _: Lost()).plan)
    assert fuse(aided, Settings(prior="mine"), lambda _: Lost()).plan.prior == "mine"
    assert Inspection(stroll, lambda _: Lost()).verdict.startswith("does not suit: 50%")


def test_a_magnetometer_is_fused_unless_it_is_off_or_does_not_turn_with_the_gyro():
    rig = sim.with_magnetometer(sim.carried_rig(20, rate=100), hard_iron=20)
    assert [one.name for one in plan_for(rig, Settings()).measurements] == ["magnetometer"]
    for mag, fault in (
        (rig.mag[:, [1, 0, 2]] * [1, 1, -1], "axes are not"),
        (0 * rig.mag + 30, "does not change"),
        (0 * rig.mag, "zero"),
    ):
        plan = plan_for(replace(rig, mag=mag), Settings())
        assert not plan.measurements
        assert fault in plan.notes[0]
        with pytest.raises(ValueError, match=fault):
            plan_for(replace(rig, mag=mag), Settings(declination=0.1))


def test_a_declination_turns_the_track_to_north(stroll, capsys):
    sim.with_magnetometer(stroll).save("walk.h5")
    headings = []
    for declination in (0, 30):
        run(f"run walk.h5 --declination {declination}", capsys)
        found = fusion.Trajectory.load("results/walk/trajectory.tum").attitude[-1]
        headings.append((found * stroll.truth.attitude[-1].inv()).as_rotvec(degrees=True)[2])
        assert report("results/walk")["scores"]["fused"]["ate"] < 1.5
    assert headings[1] - headings[0] == pytest.approx(-30, abs=2)
    assert "needs the log's magnetometer" in run("run walk.h5 --declination 3 --no-magnetometer", capsys, 1)


def test_a_table_with_options_truth_and_noise_from_files(stroll, capsys):
    logs.write_table(
        Path("log.txt"),
        "Zeit;a;b;c;d;e;f",
        stroll.t * 1e3,
        np.degrees(stroll.gyro),
        -stroll.accel,
        separator=";",
    )
    logs.write_table(Path("truth.txt"), "", stroll.t, stroll.truth.position)
    densities = (
        "gyroscope_noise_density accelerometer_noise_density gyroscope_random_walk accelerometer_random_walk"
    )
    logs.write_lines(Path("imu.yaml"), *(f"{key}: 2e-3" for key in densities.split()))
    options = "--columns gx=a,gy=b,gz=c,ax=d,ay=e,az=f --gyro-unit deg/s --accel-sign -1"
    printed = run(f"run log.txt {options} --truth truth.txt --noise imu.yaml", capsys)
    assert "note: Zeit has no unit: read as ms" in printed
    assert "fitted to truth's first 10 s" in printed
    assert report("results/log")["scores"]["fused"]["ate"] < 1
    assert report("results/log")["settings"]["noise"]["accel"] == 2e-3


def test_slow_turning_in_degrees_does_not_pass_in_our_own_format(drive, capsys):
    replace(drive, gyro=np.degrees(drive.gyro)).save("car.h5")
    assert "probably in deg/s" in run("run car.h5", capsys, 1)
    run("run car.h5 --gyro-unit deg/s", capsys)
    assert report("results/car")["scores"]["fused"]["ate"] < 4
    assert "fixes its columns" in run("run car.h5 --rate 50", capsys, 1)


def test_results_never_replace_an_input_and_come_whole_or_not_at_all(stroll, capsys, monkeypatch):
    path = logs.write_csv(Path("out/trajectory.csv"), stroll)
    stroll.truth.save("kept/trajectory.tum")
    assert "replace the input" in run(f"run {path} -o out --format csv", capsys, 1)
    assert "replace the input" in run(f"run {path} -o kept --truth kept/trajectory.tum", capsys, 1)
    assert "is a file" in run(f"run {path} -o {path}/more", capsys, 1)
    before = {one: one.read_bytes() for one in Path().rglob("*.*")}

    def fail(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(results, "plot_diagnostics", fail)
    assert "No space" in run(f"run {path} -o kept", capsys, 1)
    assert {one: one.read_bytes() for one in Path().rglob("*.*")} == before


def test_one_bad_log_does_not_stop_the_others(stroll, capsys):
    for name, end in (("a/imu.csv", 3), ("b/imu.csv", 4)):
        logs.write_csv(Path(name), stroll.between(0, end))
    Path("bad.csv").write_text("no table")
    printed = run("run a/imu.csv bad.csv missing.bag b/imu.csv a/imu.csv -j 2 -o all", capsys, 1)
    assert "bad.csv: failed" in printed
    assert "2 of 4 logs failed" in printed
    assert [len(fusion.Trajectory.load(f"all/{name}-imu/trajectory.tum")) for name in "ab"] == [301, 401]
    assert run("run a/imu.csv b/imu.csv --prior nobody", capsys, 1).count("nobody") == 1


def test_many_logs_go_through_the_callers_backend_and_survive_any_error(stroll):
    def broken(_):
        raise KeyError("a bug")

    paths = [logs.write_csv(Path(name), stroll.between(0, 3)) for name in ("walk.csv", "walk.txt")]
    with joblib.parallel_config("threading"):
        outcomes = list(runs.run_logs(paths, "all", broken, Settings(ReadOptions(gyro_unit="rad/s")), jobs=2))
    assert [one.error for one in outcomes] == ["KeyError('a bug')"] * 2
    assert len({one.folder for one in outcomes}) == 2


@pytest.mark.parametrize("setting", [{"frame": "world"}, {"formats": ["kml"]}])
def test_a_bad_setting_is_refused(setting):
    with pytest.raises(ValueError, match=r"expected|choose"):
        Settings(**setting)


def test_inspect_finds_gaps_clipping_and_rest(capsys):
    still, rig = sim.record(sim.Rest(), 4, 100, "phone"), sim.carried_rig(10, rate=100)
    t, gyro = np.append(still.t, rig.t + 4.5), np.vstack([still.gyro, rig.gyro])
    accel = np.vstack([still.accel, rig.accel])
    accel[900:1000:20, 0], accel[950, 1] = 2 * fusion.GRAVITY, 30
    logs.write_xio(Path("log.csv"), fusion.Recording(t, gyro, accel))
    found = Inspection(logs.read("log.csv"), learned.load)
    np.testing.assert_allclose(found.gaps, [[4, 4.5]])
    assert found.clipped == {"accel": (5, pytest.approx(19.61, abs=0.01))}
    assert found.rests[0, 0] < 1.1 < 3.5 < found.rests[0, 1]
    printed = run("inspect log.csv", capsys)
    for words in ("100.0 Hz", "logged in deg/s", "4.00 to 4.50 s", "5 samples at ±19.6", "pedestrian prior"):
        assert words in printed
    assert list(Path().iterdir()) == [Path("log.csv")]


def test_inspect_says_whether_the_prior_suits(stroll, drive):
    assert Inspection(stroll, learned.load).verdict.startswith("suits")
    assert "wheel speeds" in Inspection(drive, learned.load).verdict
    slow = Inspection(rows_of(stroll, slice(None, None, 20)), learned.load)
    assert "5 Hz" in slow.verdict
    assert slow.plan.startswith("stops")


@pytest.mark.parametrize(("phone", "clips"), [("nexus5", True), ("iphone4s", True), ("iphone5", False)])
def test_inspect_finds_the_real_phones_that_clip_when_running(data, phone, clips):
    recording = fusion.read(data / f"corpus/tyrex/train/s1_{phone}_nodist_runninghand.h5")
    assert list(Inspection(recording, learned.load).clipped) == ["accel"] * clips


def test_the_jackal_follows_its_wheels(data):
    """Its wheels skid, and their heading turns seven times too far, so the reference takes the IMU's."""
    recording = fusion.read(data / "formats/ros1/jackal.bag")
    wheels, t = recording.measurements[0], recording.t
    yaw = np.unwrap(recording.attitude.as_euler("ZYX")[:, 0])
    steps = np.interp(t, wheels.t, wheels.value[:, 0]) * np.exp(1j * (yaw - yaw[0])) * np.gradient(t)
    fused = fuse(recording, Settings(), learned.load)
    track = fused.trajectory.position @ np.array([1, 1j, 0])
    assert (fused.plan.prior, fused.cautions) == (None, ())
    assert np.abs(track - np.cumsum(steps)).max() < 0.04 * np.abs(steps).sum()
    assert np.abs(np.diff(track[::50])).sum() == pytest.approx(np.abs(steps).sum(), rel=0.1)
