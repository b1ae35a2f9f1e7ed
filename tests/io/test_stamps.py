"""Tables: clocks and their units."""

import numpy as np
import pytest

from tests.helpers import rows_of
from tests.logs import EPOCH, HEADER, assert_same_imu, ns, read, write_table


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
