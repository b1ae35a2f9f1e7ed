"""Tables: names, units, clocks, and the policy for rows that are amiss."""

from dataclasses import replace

import numpy as np
import pandas
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import fusion
import sim
from tests import logs
from tests.helpers import rows_of
from tests.logs import EPOCH, HEADER, G, assert_same_imu, notes, ns, read, write_lines, write_table


@pytest.fixture(scope="module")
def stroll():
    return sim.walk(8, rate=100)


@pytest.fixture(scope="module")
def rows(stroll):
    return logs.lines([f"{t:.2f}" for t in stroll.t], stroll.gyro, stroll.accel)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "log.csv"


def header(time, gyro, accel, axes="xyz"):
    return ",".join([time, *(one.replace("#", axis) for one in (gyro, accel) for axis in axes)])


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


@pytest.mark.parametrize(
    "spelling",
    [
        str,
        lambda n: f"{n // 10**9}.{n % 10**9:09}",
        lambda n: f"{n // 10**9}.{n % 10**9:09}".rstrip("0"),
        lambda n: f"{n // 10**6}.{n % 10**6:06}",
        lambda n: f"{n // 10**3}.{n % 10**3:03}",
        lambda n: f"{n // 10**18}.{n % 10**18:018}E9",
        lambda n: str(np.datetime64(int(n), "ns")) + "Z",
        lambda n: str(np.datetime64(int(n) + 3600 * 10**9, "ns")).replace("T", " ") + "+01:00",
        lambda n: str(np.datetime64(int(n) - 1800 * 10**9, "ns")).replace("-", "/") + " -0030",
    ],
)
def test_epoch_stamps_keep_their_nanoseconds(path, stroll, spelling):
    stamps = ns(stroll.t) + np.arange(len(stroll)) % 7
    found = read(write_table(path, HEADER, map(spelling, stamps), stroll.gyro, stroll.accel))
    np.testing.assert_array_equal(ns(found.t, found.origin_ns), stamps)


@pytest.mark.parametrize("stamp", ["", "x", "2023-11-31 22:13:20", "9999-11-14 22:13:20"])
@pytest.mark.parametrize("spelling", [str, lambda n: str(np.datetime64(int(n), "ns"))], ids=["ns", "dates"])
def test_a_bad_stamp_costs_the_others_no_nanosecond(path, stroll, spelling, stamp):
    stamps = ns(stroll.t) + np.arange(len(stroll)) % 7
    cells = [stamp if row == 50 else spelling(one) for row, one in enumerate(stamps)]
    found = read(write_table(path, HEADER, cells, stroll.gyro, stroll.accel))
    np.testing.assert_array_equal(ns(found.t, found.origin_ns), np.delete(stamps, 50))


@pytest.mark.parametrize("label", ["voilà", "a\u00a0b"])
def test_a_label_between_spaces_does_not_shift_the_columns(path, stroll, label):
    values = np.column_stack([stroll.t, stroll.gyro, stroll.accel]).tolist()
    lines = [" ".join([repr(t), label + "!", *map(repr, rest)]) for t, *rest in values]
    lines[:400] = [line.replace(label, "none") for line in lines[:400]]
    path.write_text("\n".join(["t label gx gy gz ax ay az", *lines, ""]), "utf-8")
    assert_same_imu(read(path), stroll)


def test_seconds_and_nanoseconds_in_two_columns(path, stroll):
    stamps = [f"{i},{n // 10**9},{n % 10**9}" for i, n in enumerate(ns(stroll.t))]
    write_table(
        path, "time,header.stamp.sec,header.stamp.nanosec" + HEADER[1:], stamps, stroll.gyro, stroll.accel
    )
    assert read(path).origin_ns == EPOCH


@pytest.mark.parametrize(
    ("stamps", "message"),
    [
        (lambda t: np.rint(t * 1e4), "10 Hz in ms or 1e\\+04 Hz in us.*--time-unit"),
        (lambda t: 0 * t, "never change"),
        (lambda t: [f"01/02/2024 10:00:{one:05.2f}" for one in t], "holds '01/02/2024"),
        (lambda t: np.append(t[:400], t[:401] + 0.003), "restarts"),
        (lambda t: np.append(t[:400] + 500, t[:401]), "restarts"),
    ],
)
def test_a_clock_in_doubt_is_refused(path, stroll, stamps, message):
    with pytest.raises(ValueError, match=message):
        read(write_table(path, HEADER, stamps(stroll.t), stroll.gyro, stroll.accel))


def test_a_table_without_time_needs_a_rate_and_its_counter_shows_lost_samples(path, stroll):
    kept = np.delete(np.arange(len(stroll)), [50, 51])
    write_table(path, "Counter" + HEADER[1:], kept + 7, stroll.gyro[kept], stroll.accel[kept])
    with pytest.raises(ValueError, match=r"no time column.*--rate"):
        read(path)
    assert_same_imu(read(path, rate=100), rows_of(stroll, kept))


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", " ").replace(".", ","),
        lambda text: text.replace(",", "  ").replace("\n", "\n  "),
        lambda text: "\n".join(
            ",".join(f'"{cell.replace(".", ",")}"' for cell in line.split(",")) for line in text.split()
        ),
        lambda text: "\ufeffWalk 3,2024,,,,,\r\nRate,100\r\n\r\n" + text.upper().replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: '"' + text.replace(",", '","').replace("\n", '"\n"')[:-1],
        lambda text: text.replace("\n", ',"left, then right"\n') + ",,,,,,,\n",
        lambda text: text.replace("\n1.00", "\n# paused\n\n1.00").replace("-", "−").rstrip(),
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_result(path, stroll, rows, resave, monkeypatch):
    clean = read(write_lines(path, HEADER, *rows))
    path.write_bytes(resave(path.read_text()).encode())
    monkeypatch.setattr("fusion.io.text.rows._BLOCK_BYTES", 20_011)
    found = read(path)
    assert_same_imu(found, clean, atol=0)
    assert found.notes == clean.notes


@pytest.mark.parametrize(
    ("damage", "lost", "note"),
    [
        (lambda r: [*r[:9], r[8], *r[9:]], [], "1 duplicate"),
        (lambda r: r + r[-200:], [], "200 duplicate"),
        (lambda r: [*r[:9], r[10], r[9], *r[11:]], [], "1 out of order"),
        (lambda r: r[::-1], [], "800 out of order"),
        (lambda r: r[400:] + r[:400], [], "1 out of order"),
        (
            lambda r: [*r[:9], "0.09,NaN,0,0,0,0,9", "0.10,0,,0,0,0,9", ",0,0,0,0,0,9", *r[12:]],
            [9, 10, 11],
            "3 empty or NaN",
        ),
        (lambda r: [*r[:9], r[9] + r[10], *r[11:]], [9, 10], "has 13 cells"),
        (lambda r: [*r[:9], r[9].replace(",", ",,", 1), *r[10:]], [9], "has 8 cells"),
        (lambda r: [*r[:9], HEADER, *r[9:]], [], "data row 10, column"),
        (lambda r: [*r[:9], "0.08" + r[9][4:], *r[10:]], [9], "1 repeating a stamp"),
        (lambda r: [*r[:9], "9000.09" + r[9][4:], *r[10:]], [9], "1 with a stray stamp"),
        (lambda r: [*r[:9], "0.09,0,0,0,0,0,98100", *r[10:]], [9], "1 samples beyond any"),
        (lambda r: ["0.00,0,0,0,0,0,0", *r[1:]], [0], "1 empty"),
        (lambda r: r[:100] + r[150:], range(100, 150), "1 gap, not filled; the longest is 0.51 s"),
    ],
)
def test_rows_that_are_amiss_are_mended_and_counted(path, stroll, rows, damage, lost, note):
    with pytest.warns(fusion.ReadWarning) as warned:
        found = fusion.read(write_lines(path, HEADER, *damage(rows)))
    assert_same_imu(found, rows_of(stroll, np.delete(np.arange(len(stroll)), list(lost))))
    assert note in notes(found)
    assert len(warned) == len(found.notes)


@pytest.mark.parametrize("ending", ["\n", ",\r\n"])
def test_a_last_line_cut_anywhere_is_left_out(path, stroll, rows, ending):
    for cut in (1, 5, 10, 12, 13, 40, len(rows[-1]) - 2):
        path.write_text(ending.join([HEADER, *rows])[:-cut])
        found = read(path)
        assert_same_imu(found, rows_of(stroll, slice(-1)))
        assert "801 rows" in notes(found)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text.replace("\n", " m/s2\n"), "data row 1, column az"),
        (lambda text: text.encode("utf-16").decode("latin-1"), "not UTF-8"),
        (lambda text: text[:20], "no row of numbers"),
        (lambda text: "", "is empty"),
        (lambda text: text.replace("gx", "gx [rad/s]").replace("gy", "gy [deg/s]"), "differ in unit"),
    ],
)
def test_a_table_that_is_not_understood_is_refused(path, rows, spoil, message):
    path.write_text(spoil(write_lines(path, HEADER, *rows).read_text()), "latin-1")
    with pytest.raises(ValueError, match=message):
        read(path)


def test_samples_stamped_in_bursts_are_spaced_evenly(path, stroll):
    found = read(write_table(path, HEADER, np.floor(stroll.t * 20 + 1e-6) / 20, stroll.gyro, stroll.accel))
    assert_same_imu(found, stroll)
    assert "bursts" in notes(found)


def test_sensors_on_their_own_stamps_are_aligned_but_not_across_a_gap(tmp_path):
    t = np.arange(6000) / 1000
    fine = fusion.Recording(
        t, 0.01 * np.sin(np.outer(t, [1, 2, 3])), np.sin(np.outer(t, [7, 8, 9])) + np.array([0, 0, G])
    )
    gyro, accel = rows_of(fine, slice(0, None, 10)), rows_of(fine, np.r_[503:3000:8, 3503:6000:8])
    write_table(tmp_path / "gyro.csv", "t,x,y,z", gyro.t, gyro.gyro)
    write_table(tmp_path / "accel.csv", "t,x,y,z", accel.t, accel.accel)
    found = read(tmp_path)
    assert_same_imu(found, rows_of(fine, np.r_[510:3000:10, 3510:6000:10]), atol=1e-3)
    assert "1 gap" in notes(found)
    with pytest.raises(ValueError, match="name their folder"):
        read(tmp_path / "gyro.csv")
    write_table(tmp_path / "accel.csv", "t,x,y,z", accel.t + 100, accel.accel)
    with pytest.raises(ValueError, match="do not overlap"):
        read(tmp_path)


def test_sensors_that_take_turns_in_one_table_are_aligned(path, stroll):
    gyro, accel = logs.lines(stroll.t, stroll.gyro), logs.lines((f"{t},,," for t in stroll.t), stroll.accel)
    write_lines(
        path, HEADER, *(line for one, other in zip(gyro, accel, strict=True) for line in (one + ",,,", other))
    )
    assert_same_imu(read(path), stroll)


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


LINE_DAMAGE = {
    "drop": lambda line, at: [],
    "double": lambda line, at: [line, line],
    "cut": lambda line, at: [line[: at % line.rindex(",")]],
    "behead": lambda line, at: [line[line.index(",") + at % 40 + 1 :]],
    "lose a comma": lambda line, at: [line.replace(",", "", 1 + at % 2)],
    "junk": lambda line, at: [line[: at % len(line)] + '"x\0;µ'[at % 5] + line[at % len(line) :]],
    "interrupt": lambda line, at: ["", "Sensor reset", line],
}


@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    faults=st.dictionaries(
        st.integers(0, 800), st.tuples(st.sampled_from(list(LINE_DAMAGE)), st.integers(0, 999)), max_size=8
    ),
    end=st.integers(30_000, 70_000),
)
def test_a_damaged_table_never_gives_a_wrong_number(path, stroll, rows, faults, end):
    damaged = [[line] for line in rows]
    for row, (kind, at) in faults.items():
        damaged[row] = LINE_DAMAGE[kind](rows[row], at)
    text = "\n".join([HEADER, *(line for lines in damaged for line in lines)])[:end]
    path.write_text(text, "utf-8")
    try:
        found = read(path)
    except ValueError as error:
        assert len(faults) > 3
        assert "rows are damaged" in str(error)
        return
    assert_same_imu(found, rows_of(stroll, np.rint(found.t * 100).astype(int)))
    assert len(found) >= text.count("\n") - 3 * len(faults) - 1
