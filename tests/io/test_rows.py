"""Tables: the policy for rows that are amiss."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import fusion
from tests import logs
from tests.helpers import rows_of
from tests.logs import HEADER, G, assert_same_imu, notes, read, write_lines, write_table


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
