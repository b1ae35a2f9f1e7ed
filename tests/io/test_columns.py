"""Tables: which column is what."""

from dataclasses import replace

import numpy as np
import pandas
import pytest

from tests import logs
from tests.io.helpers import header
from tests.logs import EPOCH, HEADER, G, assert_same_imu, notes, ns, read, write_table


@pytest.mark.parametrize(
    ("names", "per_second", "per_radian", "per_metre"),
    [
        (header("Timestamp", "Gyro#", "Accel#", "XYZ"), 1, 1, 1),
        (header("time_ms", "gyro_#_dps", "acc_#_g"), 1e3, 180 / np.pi, 1 / G),
        (header("millis", "G#(°/s)", "A#(mg)"), 1e3, 180 / np.pi, 1000 / G),
        (header("# t [µs]", "omega_# [rad/s]", "f_# [m/s²]"), 1e6, 1, 1),
        (header("%time", "field.angular_velocity.#", "field.linear_acceleration.#"), 1e9, 1, 1),
        (header("timestamp", "gyro_rad[#]", "accelerometer_m_s2[#]", "012"), 1e6, 1, 1),
        (header("time_usec", "#gyro (mrad/s)", "#acc (mG)"), 1e6, 1e3, 1000 / G),
        (header("t", "rotationRate.#", "accelerationIncludingGravity.#"), 1, 1, 1),
        (header("timeMs", "Gy#Dps", "Ac#", "XYZ"), 1e3, 180 / np.pi, 1),
        (header("TIME", "W.#", "A.#", "XYZ"), 1, 1, 1 / G),
        (header("Time(s)", "As#(°/s)", "Acc#(g)"), 1, 180 / np.pi, 1 / G),
        (header("t(s)", "gyroRotation#(rad/s)", "accelerometerAcceleration#(G)"), 1, 1, -1 / G),
        (f"{HEADER}\nms,deg/s,deg/s,deg/s,g,g,g", 1e3, 180 / np.pi, 1 / G),
    ],
)
def test_the_usual_names_and_units(path, stroll, names, per_second, per_radian, per_metre):
    write_table(path, names, stroll.t * per_second, stroll.gyro * per_radian, stroll.accel * per_metre)
    assert_same_imu(read(path), stroll)


def test_columns_that_only_look_like_the_imu_are_passed_over(path, stroll):
    others = [
        header("", one, other)[1:]
        for one, other in (("gyro_bias_#", "FreeAcc_#"), ("gyro_raw_#", "acc_std_#"))
    ]
    write_table(
        path, ",".join([HEADER, *others]), stroll.t, stroll.gyro, stroll.accel, np.ones((len(stroll), 12))
    )
    assert_same_imu(read(path), stroll)


def test_the_column_that_rises_is_the_clock(path, stroll):
    stamps = [f"{20 + np.sin(i):.4f},2024-01-31,23:59:{t + 10:06.3f}" for i, t in enumerate(stroll.t)]
    assert_same_imu(
        read(write_table(path, "T,Date,rtcTime" + HEADER[1:], stamps, stroll.gyro, stroll.accel)), stroll
    )


def test_a_sensors_own_time_column_must_rise_too(path, stroll):
    """As ulog2csv writes it."""
    names = header("timestamp", "gyro_rad[#]", "accelerometer_m_s2[#]", "012")
    names = names.replace("accel", "gyro_integral_dt,accelerometer_timestamp_relative,accel", 1)
    others = np.tile([10_000, 0], (len(stroll), 1))
    assert_same_imu(
        read(write_table(path, names, ns(stroll.t, 0) // 1000, stroll.gyro, others, stroll.accel)), stroll
    )


def test_each_topic_in_plotjugglers_table_keeps_its_own_stamps(path, stroll):
    fixes = stroll.truth[::100]
    parts = {
        "fix": ("latitude,longitude,altitude", fixes.t, logs.places(fixes.position)),
        "imu": (
            header("", "angular_velocity/#", "linear_acceleration/#")[1:],
            stroll.t,
            np.hstack([stroll.gyro, stroll.accel]),
        ),
        "odom": ("pose/position/x,pose/position/y,pose/position/z", fixes.t, fixes.position),
    }
    frames = [
        pandas.DataFrame(
            np.column_stack([t + 0.002, *np.divmod(ns(t), 10**9), values]),
            columns=[
                "__time",
                *(f"/{topic}/{one}" for one in f"header/stamp/sec,header/stamp/nanosec,{names}".split(",")),
            ],
        )
        for topic, (names, t, values) in parts.items()
    ]
    pandas.concat(frames).sort_values("__time").to_csv(path, index=False)
    found = read(path)
    assert_same_imu(found, stroll)
    np.testing.assert_allclose(found.measurements[0].t, fixes.t, atol=1e-9)
    assert (found.origin_ns, found.truth) == (EPOCH, None)


def test_times_of_day_run_on_through_midnight(path, stroll):
    times = pandas.to_datetime(ns(stroll.t, 86_396 * 10**9)).strftime("%H:%M:%S.%f")
    assert_same_imu(read(write_table(path, HEADER, times, stroll.gyro, stroll.accel)), stroll)


def test_stamps_that_a_spreadsheet_rounded_are_named_or_passed_over(path, stroll):
    rounded = [f"{one:.5E}" for one in ns(stroll.t)]
    with pytest.raises(ValueError, match=r"rounded to 1\.70000E\+18, as a spreadsheet"):
        read(write_table(path, HEADER, rounded, stroll.gyro, stroll.accel))
    for name, values in (("Gyroscope", stroll.gyro), ("TotalAcceleration", stroll.accel)):
        write_table(path.parent / f"app/{name}.csv", "time,seconds_elapsed,x,y,z", rounded, stroll.t, values)
    assert_same_imu(read(path.parent / "app"), stroll)


def test_degrees_whose_sign_is_not_utf_8_do_not_pass_as_radians(path, stroll):
    slow = replace(stroll, gyro=stroll.gyro / 100)
    write_table(
        path, header("t", "Gyro # (°/s)", "Accel # (m/s²)"), slow.t, np.degrees(slow.gyro), slow.accel
    )
    path.write_text(path.read_text("utf-8"), "cp1252")
    with pytest.raises(ValueError, match="not UTF-8"):
        read(path)
    assert_same_imu(read(path, gyro_unit="deg/s"), slow)


def test_imus_that_take_turns_in_one_table_are_refused(path, stroll):
    both = [np.repeat(one, 2, axis=0) for one in (stroll.t, stroll.gyro, stroll.accel)]
    instance = np.tile([0, 1], len(stroll))
    stamps = [f"{t:.2f},{i}" for t, i in zip(both[0], instance, strict=True)]
    write_table(path, header("time,I", "Gyr#", "Acc#"), stamps, both[1] + 0.02 * instance[:, None], both[2])
    with pytest.raises(ValueError, match="take turns between sensors: I is 0 or 1"):
        read(path)


def test_companions_are_read_by_their_files_name_or_left_out_with_the_cause(tmp_path, stroll):
    logs.write_csv(tmp_path / "imu.csv", stroll)
    write_table(tmp_path / "baro.csv", "time,value", range(8), 1001 + np.arange(8) / 100)
    write_table(
        tmp_path / "gps.csv", "time,lat,lon", range(8), 1e7 * logs.places(stroll.truth.position[:8])[:, :2]
    )
    found = read(tmp_path)
    assert [one.name for one in found.measurements] == ["barometer"]
    assert "is beyond 90, and is left out; expected degrees" in notes(found)


def test_two_imus_are_listed_and_one_can_be_named(path, stroll):
    names = header("t", "gyro1_#", "acc1_#") + header("", "gyro2_#", "acc2_#")
    write_table(path, names, stroll.t, 0 * stroll.gyro, stroll.accel, stroll.gyro * [1, -1, 1], stroll.accel)
    with pytest.raises(ValueError, match=r"2 gyro sensors: gyro1_x .* gyro2_x .*--columns"):
        read(path)
    chosen = {
        f"{new}{axis}": f"{old}2_{axis}" for new, old in (("g", "gyro"), ("a", "acc")) for axis in "xyz"
    }
    assert_same_imu(read(path, columns=chosen | {"gy": "-GYRO2_Y"}), stroll)
    with pytest.raises(ValueError, match="names 'gyro3_x'"):
        read(path, columns={"gx": "gyro3_x"})


def test_a_table_without_names_or_units_takes_the_users(path, stroll):
    write_table(path, "", range(len(stroll)), stroll.accel / 0.0006, stroll.t, stroll.gyro / 0.001)
    with pytest.raises(ValueError, match=r"no header.*--columns"):
        read(path)
    options = {"columns": "t,ax,ay,az,_,gx,gy,gz"}
    for more, message in (
        ({"rate": 100}, "may count rows"),
        ({"accel_unit": 0.0006}, r"one count: about 0\.000"),
        ({"gyro_unit": 0.001}, "--gyro-unit"),
    ):
        with pytest.raises(ValueError, match=message):
            read(path, **options)
        options |= more
    assert_same_imu(read(path, **options), stroll)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gyro_unit": "furlongs"}, "rad/s, deg/s"),
        ({"accel_sign": 2}, "1 or -1"),
        ({"rate": 0}, "above zero"),
        ({"clock": "wall"}, "header or bag"),
        ({"without": ["sonar"]}, "no sensor 'sonar'"),
        ({"columns": "a,b,c,d,e,f,g,h"}, "8 names"),
        ({"topics": ["/imu"]}, "for ROS bags"),
        ({"time_unit": "ns"}, "1e-11 s apart|one distinct stamp"),
    ],
)
def test_a_bad_option_is_named(path, stroll, options, message):
    with pytest.raises(ValueError, match=message):
        read(logs.write_csv(path, stroll), **options)
