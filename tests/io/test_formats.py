"""Each format: one simulated walk through all of them, and the real samples."""

import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pytest

import fusion
import sim
from fusion.io import limits
from tests import logs
from tests.datasets import write_oxiod, write_ridi, write_ronin
from tests.logs import assert_same_imu, notes, read


@pytest.fixture(scope="module")
def stroll():
    return sim.walk(10, rate=100)


@pytest.fixture(scope="module")
def track(stroll, pedestrian):
    return fusion.EKF(pedestrian).run(stroll).position


def zipped(folder):
    return shutil.make_archive(str(folder), "zip", folder.parent, folder.name)


def saved(path, recording):
    recording.save(path)
    return path


def separate_files(folder, r):
    logs.write_table(folder / "gyro.txt", "", logs.ns(r.t), r.gyro, separator=" ")
    logs.write_table(
        folder / "accel.tsv",
        "time_ms\tx\ty\tz",
        [f"{logs.EPOCH // 10**6 + round(t * 1000)}.456789" for t in r.t],
        r.accel,
        separator="\t",
    )
    return folder


def bag(path, r):
    return logs.write_bag(path, {"/imu": logs.imu_topic(r)})


def without_metadata(folder):
    (folder / "metadata.yaml").unlink()
    return folder


FORMATS = {
    "csv": lambda d, r: logs.write_csv(d / "imu1.csv", r),
    "x-io": lambda d, r: logs.write_xio(d / "Inertial.csv", r),
    "xsens mt": lambda d, r: logs.write_xsens_mt(d / "mt.txt", r),
    "xsens dot": lambda d, r: logs.write_xsens_dot(d / "dot.csv", r),
    "separate files": separate_files,
    "android": logs.write_sensor_logger,
    "android raw": lambda d, r: logs.write_sensor_logger(d, r, uncalibrated=True),
    "ios": lambda d, r: logs.write_sensor_logger(d, r, "ios"),
    "ios raw": lambda d, r: logs.write_sensor_logger(d, r, "ios", uncalibrated=True),
    "ios standardised": lambda d, r: logs.write_sensor_logger(d, r, "ios", standardised=True),
    "ios zip": lambda d, r: zipped(logs.write_sensor_logger(d / "walk", r, "ios")),
    "phyphox": logs.write_phyphox,
    "phyphox zip": lambda d, r: zipped(logs.write_phyphox(d / "walk", r)),
    "euroc": logs.write_euroc,
    "euroc table": lambda d, r: logs.write_euroc(d, r) / "mav0/imu0/data.csv",
    "tum-vi zip": lambda d, r: zipped(logs.write_euroc(d / "room", r, "mocap0")),
    "ronin": lambda d, r: write_ronin(d / "a", r, start_frame=0),
    "ridi": write_ridi,
    "oxiod": lambda d, r: write_oxiod(d / "syn/imu1.csv", r),
    "hdf5": lambda d, r: saved(d / "walk.h5", r),
    "ros 1": lambda d, r: bag(d / "walk.bag", r),
    "ros 2 sqlite3": lambda d, r: bag(d / "walk", r),
    "ros 2 mcap": lambda d, r: bag(d / "mcap", r),
    "bare mcap": lambda d, r: bag(d / "mcap", r) / "mcap.mcap",
    "unclosed ros 2": lambda d, r: without_metadata(bag(d / "walk", r)),
    "ulog": lambda d, r: logs.write_ulog(d / "walk.ulg", r),
}


@pytest.mark.parametrize("name", FORMATS)
def test_one_walk_gives_the_same_trajectory_in_every_format(tmp_path, stroll, track, pedestrian, name):
    found = read(FORMATS[name](tmp_path, stroll))
    assert_same_imu(found, stroll, atol=2e-6)
    found = replace(found, mounting=None)  # which would set the heading of the frame
    np.testing.assert_allclose(fusion.EKF(pedestrian).run(found).position, track, atol=0.005)
    if name.startswith(("euroc", "tum-vi")):
        np.testing.assert_allclose(found.truth.attitude_wxyz, stroll.truth.attitude_wxyz, atol=1e-8)
    if name.startswith(("euroc", "ros", "ios", "android", "separate")):
        assert found.origin_ns == logs.EPOCH


def test_an_iphones_sign_is_never_guessed(tmp_path, stroll):
    (logs.write_sensor_logger(tmp_path, stroll, "ios") / "Metadata.csv").unlink()
    with pytest.raises(ValueError, match="--accel-sign -1"):
        read(tmp_path)
    assert_same_imu(read(tmp_path, accel_sign=-1), stroll)
    (tmp_path / "Gravity.csv").unlink()
    with pytest.raises(ValueError, match="Gravity has probably been removed"):
        read(tmp_path)


def test_phyphox_in_another_language_is_known_by_its_units(tmp_path, stroll):
    for name, unit, values in (
        ("Drehrate", "rad/s", stroll.gyro),
        ("Beschleunigung mit g", "m/s²", stroll.accel),
        ("Beschleunigung", "m/s²", stroll.gyro),
    ):
        logs.write_table(
            tmp_path / f"{name}.csv", f"Zeit (s),X ({unit}),Y ({unit}),Z ({unit})", stroll.t, values
        )
    assert_same_imu(read(tmp_path), stroll)


def test_an_archive_is_bounded_and_stays_in_its_scratch_folder(tmp_path, stroll, monkeypatch):
    path = tmp_path / "deep/log.zip"
    text = logs.write_csv(tmp_path / "deep/a.csv", stroll).read_text()
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"../../../../../../..{tmp_path}/escaped.csv", text)
        archive.writestr("__MACOSX/._escaped.csv", "\0")
    assert_same_imu(read(path), stroll)
    assert not (tmp_path / "escaped.csv").exists()
    for limit, message in (("FILE_BYTES", "once unpacked"), ("ARCHIVE_MEMBERS", "files in the archive")):
        with monkeypatch.context() as patch, pytest.raises(ValueError, match=message):
            patch.setattr(limits, limit, 1)
            read(path)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("bomb.csv", bytes(2**26 + 1))
    with pytest.raises(ValueError, match="once unpacked"):
        read(path)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(ValueError, match="cut off"):
        read(path)
    zipfile.ZipFile(path, "w").close()
    with pytest.raises(ValueError, match="holds no table"):
        read(path)


@pytest.mark.parametrize(
    ("limit", "write"),
    [
        ("FILE_BYTES", "csv"),
        ("FILE_BYTES", "ulog"),
        ("LINE_BYTES", "csv"),
        ("SAMPLES", "csv"),
        ("SAMPLES", "ros 1"),
        ("FOLDER_TABLES", "phyphox"),
    ],
)
def test_input_past_a_limit_is_refused(tmp_path, stroll, monkeypatch, limit, write):
    path = FORMATS[write](tmp_path, stroll.between(0, 1))
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(ValueError, match="the limit is 2"):
        read(path)


def test_truth_comes_from_a_tum_or_csv_file(tmp_path, stroll):
    log = logs.write_table(tmp_path / "log.csv", logs.HEADER, logs.ns(stroll.t), stroll.gyro, stroll.accel)
    truth = fusion.Trajectory(
        stroll.t, stroll.truth.position, attitude=stroll.truth.attitude, origin_ns=logs.EPOCH
    )[::5]
    for name in ("truth.tum", "truth.csv"):
        truth.save(tmp_path / name)
        found = read(log, truth=tmp_path / name).truth
        np.testing.assert_allclose(found.t, truth.t, atol=1e-9)
        np.testing.assert_allclose(found.attitude_wxyz, truth.attitude_wxyz, atol=1e-8)
    flat = logs.write_table(
        tmp_path / "flat.csv", "time,X (mm),Y (mm)", logs.ns(truth.t), 1000 * truth.position[:, :2]
    )
    np.testing.assert_allclose(read(log, truth=flat).truth.position[:, :2], truth.position[:, :2], atol=1e-9)
    swapped = logs.write_table(
        tmp_path / "wxyz.txt",
        "",
        logs.ns(truth.t),
        truth.position,
        truth.attitude_wxyz[:, ::-1] * [1, 1, -1, 1],
    )
    found = read(log, truth=swapped)
    assert found.truth.attitude is None
    assert "only its position" in notes(found)
    stroll.truth.save(tmp_path / "other_clock.tum")
    with pytest.raises(ValueError, match="expected one clock"):
        read(log, truth=tmp_path / "other_clock.tum")
    with pytest.raises(ValueError, match="expected TUM's"):
        read(log, truth=log)
    with pytest.raises(ValueError, match="give it to --truth"):
        read(tmp_path / "truth.tum")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: [", "not plain YAML"),
        ("!!python/object/apply:os.getcwd []", "not plain YAML"),
        ("imu0: {gyroscope_noise_density: 1e-3}", "accelerometer_noise_density .* missing"),
        ("gyroscope_noise_density: -1.0", "-1.0"),
        ("#" * 2**21, "limit"),
    ],
    ids=range(5),
)
def test_a_bad_noise_file_is_named(tmp_path, text, message):
    (tmp_path / "imu.yaml").write_text(text)
    with pytest.raises(ValueError, match=message):
        fusion.read_noise(tmp_path / "imu.yaml")


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        ("kalibr/imu.yaml", (1.70716e-3, 1.44828e-2, 1.70126e-5, 5.71150e-4)),
        ("kalibr/imu_chain.yaml", (1.6968e-4, 2e-3, 1.9393e-5, 3e-3)),
        ("euroc/V1_02_medium/mav0/imu0/sensor.yaml", (1.6968e-4, 2e-3, 1.9393e-5, 3e-3)),
    ],
)
def test_real_noise_files(data, sample, expected):
    noise = fusion.read_noise(data / "formats" / sample)
    assert (noise.gyro, noise.accel, noise.gyro_bias_walk, noise.accel_bias_walk) == pytest.approx(
        expected, rel=1e-5
    )


DEGREE, G = np.pi / 180, fusion.GRAVITY


# The first sample's x rate and z force are copied from the files' own text.
@pytest.mark.parametrize(
    ("sample", "count", "rate", "gyro_x", "accel_z", "note"),
    [
        ("csv/crazyflie.csv", 1500, 100, 0.001508535, 1.000276485 * G, "read as g"),
        ("csv/ngimu.csv", 499, 50, -4.378757 * DEGREE, 1.00004 * G, ""),
        ("csv/ximu3.csv", 500, 50, 0.032334 * DEGREE, 0.997518 * G, ""),
        ("csv/xio_fusion.csv", 4000, 100, 0.01644619 * DEGREE, 0.9970807 * G, ""),
        ("csv/xsens_dot.csv", 2461, 120, -43.30107498 * DEGREE, 7.910664558, "read as deg/s"),
        ("csv/xsens_mt.txt", 953, 50, 0.059158, -1.814515, "scaled to 50"),
        ("euroc/V1_02_medium", 6000, 200, -0.000698132, -3.154472417, ""),
        ("phyphox/semicolons", 312, 101, -0.02871690877, 9.91064, "only the 312 samples over 3.1 s"),
        ("px4/short_log.ulg", 1298, 205, 0.002968383, -9.634243, "1 gap"),
        ("ros1/jackal.bag", 3061, 50, 0.006656445, 9.703827518, ""),
        ("ros2/tuas_hissi_2_3", 1082, 100, -0.001742506, 9.8236468, ""),
        ("sensor_logger/full_export", 2064, 100, -0.009774255, 9.805462836 - 0.082161566, "negated"),
        ("sensor_logger/mall_walk", 22504, 100, None, None, ""),
        ("sensor_logger/uncalibrated_only", 2705, 100, 0.062139273, None, "negated"),
    ],
)
def test_real_samples(data, sample, count, rate, gyro_x, accel_z, note):
    found = read(data / "formats" / sample)
    assert (len(found), round(found.rate)) == (count, rate)
    assert gyro_x is None or found.gyro[0, 0] == pytest.approx(gyro_x, rel=1e-5)
    assert found.accel[0, 2] == pytest.approx(accel_z or 8.8, rel=1e-5 if accel_z else 0.1)
    assert note in notes(found) if note else not found.notes
    assert found.mag is None or 30 < np.median(np.linalg.norm(found.mag, axis=1)) < 60


def test_the_real_bag_without_stamps_or_gravity_is_refused_for_both(data):
    path = data / "formats/ros2/imu_recording"
    with pytest.raises(ValueError, match=r"header stamps .* are zero.*Gravity has probably been removed"):
        read(path)
    with pytest.raises(ValueError, match="Gravity has probably been removed"):
        read(path, clock="bag")


def test_real_truth_agrees_with_its_imu(data):
    for sample in ("euroc/V1_02_medium", "csv/crazyflie.csv"):
        found = read(data / "formats" / sample)
        up = found.truth.attitude_at(found.t).apply(found.accel).mean(axis=0)
        np.testing.assert_allclose(up, [0, 0, G], atol=0.25)


def test_the_mall_walk_is_a_walk(data, pedestrian):
    recording = read(data / "formats/sensor_logger/mall_walk")
    track = fusion.EKF(pedestrian).run(recording).position[::100]
    speeds = np.linalg.norm(np.diff(track[:, :2], axis=0), axis=1)
    assert 0.8 < np.median(speeds) < 1.6
    assert speeds.max() < 2.5
    assert np.ptp(track[:, :2], axis=0).max() > 30
    assert np.ptp(track[:, 2]) < 5
