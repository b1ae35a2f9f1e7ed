"""Recordings from arrays, and through our own files."""

from dataclasses import replace
from functools import partial

import h5py
import numpy as np
import pytest

import fusion
import sim
from tests import logs
from tests.io.helpers import angle_between

assert_same_imu = partial(logs.assert_same_imu, atol=1e-9)


def test_a_recording_comes_back_whole(tmp_path, short):
    fixes = sim.position_fixes(short)
    speeds = fusion.Velocity([1, 2], [[1, 0], [0, 1]], cov=[[2, 1], [1, 2]], name="wheels")
    full = replace(sim.with_magnetometer(short), attitude=short.truth.attitude, measurements=(fixes, speeds))
    full.save(tmp_path / "walk.H5")
    back = fusion.read(tmp_path / "walk.H5")
    assert_same_imu(back, full, atol=0)
    np.testing.assert_array_equal(back.mag, full.mag)
    np.testing.assert_array_equal(back.truth.velocity, full.truth.velocity)
    assert angle_between(back.attitude, full.attitude).max() < 1e-12
    assert back.info == full.info
    for found, expected in zip(back.measurements, full.measurements, strict=True):
        assert (type(found), found.name) == (type(expected), expected.name)
        np.testing.assert_array_equal(found.value, expected.value)
        np.testing.assert_array_equal(found.cov, expected.cov)


def test_nanoseconds_survive_from_a_recording_to_a_trajectory_file(tmp_path, short):
    origin = 1_700_000_000_123_456_789
    replace(short, origin_ns=origin, truth=None).save(tmp_path / "walk.h5")
    trajectory = fusion.EKF().run(fusion.read(tmp_path / "walk.h5"))
    trajectory.save(tmp_path / "walk.tum")
    assert (tmp_path / "walk.tum").read_text().splitlines()[2].startswith("1700000000.133456789 ")
    back = fusion.Trajectory.load(tmp_path / "walk.tum")
    assert back.origin_ns == origin
    np.testing.assert_allclose(back.t, trajectory.t, atol=1e-9)
    np.testing.assert_allclose(back.position, trajectory.position, atol=1e-6)
    assert angle_between(back.attitude, trajectory.attitude).max() < 1e-8


@pytest.mark.parametrize(("shift", "origin_ns"), [(0, 0), (1.7e9, 0), (-5, 1_700_000_005 * 10**9)])
def test_truth_is_put_on_the_recordings_clock(short, shift, origin_ns):
    truth = fusion.Trajectory(short.t + shift, short.truth.position, origin_ns=origin_ns)
    found = replace(short, truth=truth, origin_ns=17 * 10**17).truth
    np.testing.assert_allclose(found.t, short.t, atol=1e-6)
    assert (found.origin_ns, truth.origin_ns) == (17 * 10**17, origin_ns)


def test_csv_holds_velocity_covariance_and_negative_times(tmp_path, short):
    trajectory = fusion.EKF().run(replace(short, t=short.t - 0.5))
    trajectory.save(tmp_path / "walk.csv")
    table = np.genfromtxt(tmp_path / "walk.csv", delimiter=",", names=True)
    np.testing.assert_allclose(table["t"], trajectory.t, atol=1e-9)
    np.testing.assert_allclose(table["vy"], trajectory.velocity[:, 1], atol=1e-6)
    np.testing.assert_allclose(table["qw"], trajectory.attitude_wxyz[:, 0], atol=1e-9)
    np.testing.assert_allclose(table["cov_yz"], trajectory.position_cov[:, 1, 2], rtol=1e-8)


def test_a_failed_save_leaves_the_old_file(tmp_path, short):
    class Custom(fusion.Position):
        pass

    short.save(tmp_path / "walk.h5")
    before = (tmp_path / "walk.h5").read_bytes()
    with pytest.raises(ValueError, match="holds no code"):
        replace(short, measurements=[Custom(0, [0, 0, 0], 1)]).save(tmp_path / "walk.h5")
    with pytest.raises(ValueError, match="left alone"):
        short.truth.save(tmp_path / "walk.h5")
    with pytest.raises(ValueError, match="suffix"):
        short.truth.save(tmp_path / "walk.png")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_files_that_cannot_be_read_say_why(tmp_path, short):
    with pytest.raises(FileNotFoundError):
        fusion.read(tmp_path / "none.h5")
    with pytest.raises(ValueError, match=r"data\.hdf5"):
        fusion.read(tmp_path)
    for name, message in (
        ("a.h5", "cannot read"),
        ("a.xlsx", "fusion.Recording"),
        ("a.csv", "no gyro.*has t, a, b, c, d.*--columns"),
    ):
        (tmp_path / name).write_text("t,a,b,c,d\n1,2,3,4,5\n")
        with pytest.raises(ValueError, match=message):
            fusion.read(tmp_path / name)
    short.save(tmp_path / "b.h5")
    with h5py.File(tmp_path / "b.h5", "a") as file:
        del file["gyro"]
    with pytest.raises(ValueError, match="/gyro is missing"):
        fusion.read(tmp_path / "b.h5")
    with h5py.File(tmp_path / "b.h5", "a") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(ValueError, match="Upgrade"):
        fusion.read(tmp_path / "b.h5")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"gyro": np.zeros((3, 5))}, "Transpose"),
        ({"accel": np.zeros((4, 3))}, r"expected \(5, 3\)"),
        ({"t": [0, 1, 3, 2, 4]}, r"t\[3\] = 2.0 follows 3.0"),
        ({"gyro": np.where(np.eye(5, 3, -2), np.nan, 0)}, r"gyro\[2\]"),
        ({"t": []}, "empty"),
    ],
)
def test_bad_arrays_are_refused(change, message):
    with pytest.raises(ValueError, match=message):
        fusion.Recording(**{"t": np.arange(5), "gyro": np.zeros((5, 3)), "accel": np.ones((5, 3))} | change)


def test_strided_read_only_and_single_precision_arrays_are_taken(short):
    table = np.float32(np.column_stack([short.gyro, short.accel]))
    table.flags.writeable = False
    found = fusion.strapdown(fusion.Recording(list(short.t), table[:, :3], table[:, 3:]))
    np.testing.assert_allclose(found.position, fusion.strapdown(short).position, atol=1e-3)
