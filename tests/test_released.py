"""What released versions wrote still opens, and their manual's programs still run.

Each folder of `data` was written by the version that it is named after, and is never written again.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

import fusion
import learned
from tests.helpers import feed, programs_of_the_manual
from tests.logs import EPOCH

FIRST, SECOND = (Path(__file__).parent / "data" / version for version in ("0.1.0", "0.2.0"))
FILTERS, PROGRAMS = (
    json.loads((SECOND / name).read_text("utf-8")) for name in ("filters.json", "manual.json")
)


def test_a_recording_of_format_1():
    recording = fusion.read(FIRST / "recording.h5")
    (fixes,) = recording.measurements
    assert (len(recording), recording.info) == (11, {"source": "sim"})
    assert recording.origin_ns == EPOCH
    assert type(fixes) is fusion.Position
    np.testing.assert_allclose(fixes.t, [0, 0.1, 0.2])
    np.testing.assert_allclose(fixes.value[0], [0.30076024, 0.08230729, 1.15477569], atol=1e-8)
    np.testing.assert_allclose(fixes.cov, [4 * np.eye(3)] * 3)


def test_a_recording_of_format_2():
    recording = fusion.read(SECOND / "robot.h5")
    wheels, _, fixes, steps = recording.measurements
    assert (len(recording), len(recording.truth), len(steps)) == (601, 25, 12)
    assert (type(wheels), wheels.scale, type(fixes)) == (fusion.WheelSpeed, 0.02, fusion.Gnss)
    np.testing.assert_array_equal(recording.mounting.offset, [0.05, 0, 0.1])
    np.testing.assert_array_equal(steps.start, np.arange(12))
    antenna = fusion.State(position=(0, 0, 0))
    antenna.origin = 47.37, 8.54, 408.0
    assert fixes.predict(antenna)[2] == pytest.approx(408.2)


def test_a_trajectory():
    track = fusion.Trajectory.load(SECOND / "track.h5")
    assert track.anchored
    np.testing.assert_allclose(track.geodetic()[-1], [47.37007506, 8.53985769, 407.81281819], atol=1e-8)
    np.testing.assert_allclose(track.position_cov[-1].diagonal(), [0.082291, 0.110150, 0.030813], atol=1e-6)


def test_a_prior():
    found = fusion.dead_reckon(fusion.read(SECOND / "robot.h5"), learned.load(SECOND / "prior.onnx"))
    np.testing.assert_allclose(found.position[-1], [-13.158157, -11.792593, -15.456215], atol=1e-3)


@pytest.mark.parametrize("name", FILTERS)
def test_a_filter_opens_whole_and_takes_late_data(tmp_path, name):
    saved = FILTERS[name]
    prior = saved["prior"] and learned.load(saved["prior"])
    fusion.EKF.load(SECOND / f"{name}.filter.h5", prior).save(tmp_path / "again.h5")
    ekf = fusion.EKF.load(tmp_path / "again.h5", prior)
    state = ekf.state
    np.testing.assert_array_equal(state.vector, saved["vector"])
    np.testing.assert_allclose(state.covariance.diagonal(), saved["variances"], rtol=0.05)
    np.testing.assert_allclose(ekf.odometry.position, saved["odometry"], atol=1e-9)
    assert {key: state.added[key].tolist() for key in saved["added"]} == saved["added"]
    assert state.origin == (saved["origin"] and tuple(saved["origin"]))
    assert [ekf.ready, ekf.at_rest, ekf.heading_found] == saved["flags"]
    assert str(ekf.diagnostics) == saved["diagnostics"]

    recording, moment, delays = (
        fusion.read(SECOND / f"{saved['recording']}.h5"),
        saved["moment"],
        saved["delays"],
    )
    to_come = [one[one.t + late > moment] for one, late in zip(recording.measurements, delays, strict=True)]
    feed(ekf, recording.between(moment + 1e-6), to_come, delays)
    counts = {key: sensor.counts for key, sensor in ekf.diagnostics.sensors.items()}
    assert {key: counts[key].total() for key in saved["end_counts"]} == saved["end_counts"]
    assert not any("too old" in one for one in counts.values())
    if name == "tag_unlocated":  # where 0.2.0 went on to lose the track
        assert np.linalg.norm((ekf.state.position - recording.truth.position[-1])[:2]) < 1
    else:
        assert np.linalg.norm(ekf.state.position - saved["end"]) < np.sqrt(np.trace(ekf.state.position_cov))


def test_a_filter_with_a_barometer():
    ekf = fusion.EKF.load(SECOND / "barometer.filter.h5")
    assert ekf.state.position == pytest.approx([3, 4, 0], abs=0.1)
    assert ekf.state.added["Barometer.offset"] == pytest.approx(400, abs=0.5)
    assert ekf.update(fusion.Position(ekf.state.t - 0.5, [3, 4, 0], 0.1)).accepted


def test_the_programs_of_the_manual_run(tmp_path, monkeypatch):
    """Those that today's manual still has are run with it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["program"])
    for name, program in PROGRAMS.items() - programs_of_the_manual().items():
        exec(compile(program, name, "exec"), {"__name__": "__main__"})
