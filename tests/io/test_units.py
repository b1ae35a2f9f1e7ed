"""Tables: units and signs, checked against physics."""

from dataclasses import replace

import numpy as np
import pytest

import fusion
import sim
from tests import logs
from tests.io.helpers import header
from tests.logs import HEADER, G, assert_same_imu, notes, read, write_table

MOTIONS = {
    "walk": lambda: sim.walk(10, rate=100),
    "drive": lambda: sim.drive(20, rate=100),
    "flight": lambda: sim.flight(10, rate=100),
    "rest": lambda: sim.record(sim.Rest(), 5, 100, "phone"),
}


@pytest.mark.parametrize("motion", MOTIONS)
def test_degrees_never_pass_as_radians(path, motion):
    r = MOTIONS[motion]()
    assert_same_imu(read(logs.write_csv(path, r)), r)
    for names in (HEADER, header("t", "g# (rad/s)", "a#")):
        logs.write_csv(path, replace(r, gyro=np.degrees(r.gyro)), names)
        try:
            found = read(path)
        except ValueError as error:
            assert "probably in deg/s" in str(error)
        else:
            assert "read as deg/s" in notes(found)
            assert_same_imu(found, r)
        assert_same_imu(read(path, gyro_unit="deg/s"), r)


@pytest.mark.parametrize("motion", MOTIONS)
@pytest.mark.parametrize("scale", [1, 1 / G, 0.5, 3])
def test_acceleration_without_gravity_never_passes(path, motion, scale):
    r = MOTIONS[motion]()
    free = r.accel - r.truth.attitude.apply([0, 0, G], inverse=True)
    with pytest.raises(ValueError, match="Gravity has probably been removed"):
        read(logs.write_csv(path, replace(r, accel=scale * free)))


def test_a_gyro_that_the_tilt_contradicts_is_refused(path):
    r = sim.carried_rig(20, rate=100)
    with pytest.raises(ValueError, match="its y, x, -z would"):
        read(logs.write_csv(path, replace(r, gyro=r.gyro[:, [1, 0, 2]] * [1, 1, -1])))
    with pytest.raises(ValueError, match="probably in rad/s"):
        read(logs.write_csv(path, r, header("t", "g# (deg/s)", "a#")))
    assert "read as deg/s" in notes(read(logs.write_csv(path, replace(r, gyro=np.degrees(r.gyro)))))


def test_real_recordings_pass_in_radians_and_never_in_degrees(data, path):
    files = sorted((data / "corpus").glob("*/val/*.h5"))
    for file in files[:: len(files) // 25]:
        r = fusion.read(file)
        r = r.between(r.t[0], r.t[0] + 20)
        as_read = read(logs.write_csv(path, r))
        assert (as_read.info["gyro_unit"], as_read.info["accel_unit"]) == ("rad/s", "m/s2")
        try:
            assert (
                read(logs.write_csv(path, replace(r, gyro=np.degrees(r.gyro)))).info["gyro_unit"] == "deg/s"
            )
        except ValueError as error:
            assert "--gyro-unit" in str(error)


@pytest.mark.parametrize(("unit", "scale"), [("", 1e-6), ("", 0.01), (" (mG)", 10), (" (uT)", 1e3), ("", 1)])
def test_a_magnetometer_comes_out_in_microtesla(path, stroll, unit, scale):
    mag = sim.with_magnetometer(stroll).mag
    names = HEADER + "".join(f",mag_{axis}{unit}" for axis in "xyz")
    found = read(write_table(path, names, stroll.t, stroll.gyro, stroll.accel, mag * scale))
    np.testing.assert_allclose(found.mag, mag, atol=1e-3)


def test_a_magnetometer_is_not_held_through_its_silence(path, stroll):
    mag = np.where(stroll.t[:, None] < 3, [[20.0, 0, -40]], np.nan)
    found = read(write_table(path, HEADER + ",mx,my,mz", stroll.t, stroll.gyro, stroll.accel, mag))
    assert len(found) == len(stroll)
    assert 2.8 < fusion.Magnetometer.of(found).t[-1] < 3.1
    assert "silent for 61%" in notes(found)


def test_a_sign_in_doubt_is_asked_for_or_pointed_out(path, stroll):
    gravity = stroll.truth.attitude.apply([0, 0, G], inverse=True)
    for name, sign in (("linear_acc_#", 1), ("userAcceleration.#", -1 / G), ("accelerometer_#", -1)):
        names = header("t", "gyro_#", name) + ",gravity_x,gravity_y,gravity_z"
        write_table(path, names, stroll.t, stroll.gyro, sign * (stroll.accel - gravity), sign * gravity)
        assert_same_imu(read(path, accel_sign=-1 if sign == -1 else None), stroll)
    with pytest.raises(ValueError, match="--accel-sign -1"):
        read(path)
    assert "--accel-sign -1" in notes(read(logs.write_csv(path, replace(stroll, accel=-stroll.accel))))


def test_other_files_in_a_folder_keep_their_own_time_unit_and_their_faults(tmp_path, stroll):
    write_table(tmp_path / "imu.csv", HEADER, stroll.t * 1000, stroll.gyro, stroll.accel)
    write_table(tmp_path / "air.csv", "time,pressure", range(8), np.full(8, 101_325))
    write_table(tmp_path / "mocap.csv", "t,x,y,z", stroll.t * 1e6, stroll.truth.position)
    write_table(tmp_path / "calibration.csv", "mag_x,mag_y,mag_z", range(8), np.ones((8, 2)))
    (tmp_path / "README.txt").write_text("A walk.")
    found = read(tmp_path)
    np.testing.assert_allclose(found.measurements[0].t, range(8))
    np.testing.assert_allclose(found.truth.t, stroll.t)
    assert "calibration.csv is left out: there is no time column" in notes(found)
    assert "air.csv does not share" in notes(read(tmp_path, rate=100))
