"""The other sensors in flight logs, phones' exports and tables."""

import numpy as np
import pytest

import sim
from fusion.io.options import ReadOptions
from fusion.io.reading import read_quietly
from tests import logs
from tests.io.helpers import by_name
from tests.logs import (
    HOME,
    notes,
    read,
)


@pytest.mark.parametrize("recent", [False, True])
def test_a_flight_logs_fixes_come_out_east_north_up(tmp_path, recent):
    flight = sim.flight(5, rate=100)
    truth, places = flight.truth[::20], logs.places(flight.truth.position[::20])
    gps = {"uint64_t timestamp": logs.ns(truth.t, 10**9) // 1000}
    if recent:
        gps |= {
            f"double {name}": one
            for name, one in zip(
                ("latitude_deg", "longitude_deg", "altitude_ellipsoid_m"), places.T, strict=True
            )
        }
    else:
        gps |= {
            f"int32_t {name}": one
            for name, one in zip(("lat", "lon", "alt"), np.rint(places * [1e7, 1e7, 1e3]).T, strict=True)
        }
    gps |= {
        f"float vel_{axis}_m_s": one for axis, one in zip("end", (truth.velocity * [1, 1, -1]).T, strict=True)
    }
    gps |= {f"float {name}": 0 * truth.t + 0.5 for name in ("eph", "epv", "s_variance_m_s")}
    gps |= {"uint8_t fix_type": np.where(truth.t > 0.1, 3, 0), "uint8_t vel_ned_valid": 0 * truth.t + 1}
    found = read(logs.write_ulog(tmp_path / "a.ulg", flight, vehicle_gps_position=gps))
    fixes, velocity = found.measurements
    np.testing.assert_allclose(fixes.local(HOME).value, truth.position[1:], atol=0.02)
    np.testing.assert_allclose(velocity.value, truth.velocity[1:], atol=1e-5)
    assert read(tmp_path / "a.ulg", without="gnss").measurements == ()


def test_a_phones_location_and_barometer(tmp_path):
    walk = sim.walk(10, rate=100)
    folder, t = logs.write_sensor_logger(tmp_path, walk), walk.t[::100]
    rows = np.column_stack(
        [t, 0 * t + 6, np.where(t == 3, -1, 4), logs.places(walk.truth.position[::100])[:, ::-1]]
    )
    logs.write_table(
        folder / "Location.csv",
        "time,seconds_elapsed,verticalAccuracy,horizontalAccuracy,altitude,longitude,latitude",
        logs.ns(t),
        rows,
    )
    logs.write_table(
        folder / "Barometer.csv",
        "time,seconds_elapsed,relativeAltitude,pressure",
        logs.ns(t),
        t,
        t,
        1013.25 - 0.12 * t,
    )
    fixes, heights = read(folder).measurements
    np.testing.assert_allclose(
        fixes.local(HOME).value, np.delete(walk.truth.position[::100], 3, axis=0), atol=1e-3
    )
    np.testing.assert_allclose(fixes.cov[0], np.diag([16, 16, 36]))
    np.testing.assert_allclose(heights.value[:, 0], t, atol=0.02)
    logs.write_table(folder / "Location.csv", "time,longitude,latitude", logs.ns(t + 99), rows[:, -2:])
    assert "Location.csv has no usable sample" in notes(read(folder))


def test_a_fix_that_a_table_repeats_on_every_row_counts_once(tmp_path, drive):
    held = logs.places(
        drive.truth.position[np.arange(len(drive)) // 50 * 50] + np.outer(drive.t // 1, [1, 0, 0])
    )[:, :2]
    held[:50] = 0
    path = logs.write_table(
        tmp_path / "a.csv",
        logs.HEADER + ",lat,lon,wheel_speed (km/h)",
        drive.t,
        drive.gyro,
        drive.accel,
        held,
        0 * drive.t + 3.6,
    )
    sensors = by_name(read(path))
    np.testing.assert_allclose(sensors["gnss"].t, np.arange(1, 13))
    np.testing.assert_allclose(sensors["wheels"].value, 1)


@pytest.mark.parametrize(("case", "fixes"), [("held_fix_slow_rows/log.csv", 44), ("leap_seconds/log", 56)])
def test_a_loggers_repeats_are_dropped_and_fixes_on_another_clock_are_kept(data, case, fixes):
    assert len(read_quietly(data / "cases" / case, ReadOptions()).measurements[0]) == fixes


def test_a_parked_receivers_repeats_are_kept_once_a_second(tmp_path):
    t = np.arange(0, 30, 0.02)
    rows = np.column_stack(
        [t, np.tile([0, 0, 0, 0, 0, 9.81], (len(t), 1)), 47 + 1e-6 * np.floor(t.clip(max=10)), 0 * t + 8]
    )
    np.savetxt(
        tmp_path / "log.csv",
        rows,
        "%.7f",
        ",",
        header="t (s),gx (rad/s),gy (rad/s),gz (rad/s),ax,ay,az,lat,lon",
        comments="",
    )
    (fixes,) = read_quietly(tmp_path / "log.csv", ReadOptions()).measurements
    np.testing.assert_allclose(fixes.t, np.delete(np.arange(30), 11), atol=1e-6)
