"""Late and early data, odd steps, and saving a live filter."""

import copy
import pickle
from dataclasses import replace

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fusion
import learned
import sim
from tests.helpers import feed, rows_of


class Height(fusion.Measurement):
    def predict(self, state):
        return state.position[2]

    def jacobian(self, state):
        return {"position": [0, 0, 1]}


@pytest.fixture(scope="module")
def log():
    """A walk with a gap, and sensors whose stamps never coincide."""
    recording = sim.with_magnetometer(sim.walk(14, 3, 100, imu=replace(sim.Imu.preset("phone"), jitter=1e-3)))
    recording = rows_of(replace(recording, mag=None), (recording.t < 9) | (recording.t > 9.1)), recording
    truth, heights = recording[1].truth[25:-50:50], sim.barometer(recording[1], 3)
    aiding = [
        sim.position_fixes(recording[1], 1.3, 0.5)[:-1],
        fusion.Magnetometer.of(recording[1])[:-5:2],
        fusion.Barometer(heights.t, heights.value)[:-2],
        fusion.RelativePose.from_poses(truth.t, truth.position, truth.attitude, 0.05),
    ]
    for k, series in enumerate(aiding[:3]):
        series.t += 1e-4 * (k + 1)
    return recording[0], aiding


def assert_same(found, expected):
    np.testing.assert_array_equal(found.state.vector, expected.state.vector)
    np.testing.assert_array_equal(found.state.covariance, expected.state.covariance)
    assert str(found.diagnostics) == str(expected.diagnostics)


@settings(max_examples=8)
@given(delays=st.lists(st.floats(-0.1, 2.4), min_size=4, max_size=4), with_prior=st.booleans())
def test_the_result_depends_on_the_stamps_and_not_on_the_arrivals(log, pedestrian, delays, with_prior):
    recording, aiding = log
    prior = pedestrian if with_prior else None
    assert_same(
        feed(fusion.EKF(prior), recording, aiding, delays), feed(fusion.EKF(prior), recording, aiding)
    )


def test_late_data_gives_the_batch_result(log, pedestrian):
    recording, aiding = log
    late, batch = feed(fusion.EKF(pedestrian), recording, aiding, 1.0), fusion.EKF(pedestrian).run(*log)
    np.testing.assert_allclose(late.state.position, batch.position[-1], atol=1e-4)
    assert {name: one.counts for name, one in late.diagnostics.sensors.items()} == {
        name: one.counts for name, one in batch.diagnostics.sensors.items()
    }


def test_a_late_measurement_gets_its_own_verdict(walk):
    fixes = sim.position_fixes(walk, 2, 0.1)[:20]
    on_time, late = (fusion.EKF(initial=walk.truth.state(0)) for _ in range(2))
    expected = feed(on_time, walk.between(0, 8), [fixes[:16]]).update(fixes[16])
    assert feed(late, walk.between(0, 10), [fixes[np.r_[:16, 17:20]]]).update(fixes[16]) == expected


def test_a_model_in_python_is_replayed_too(walk):
    recording, t = walk.between(0, 8), np.arange(0.503, 7, 0.5)
    heights, fixes = Height(t, walk.truth.position_at(t)[:, 2], 0.1), sim.position_fixes(walk, 1, 0.5)[:7]
    on_time = feed(fusion.EKF(), recording, [heights, fixes])
    assert_same(feed(fusion.EKF(), recording, [heights, fixes], [0, 1.2]), on_time)


def test_beyond_the_history_a_measurement_is_refused_and_counted(walk):
    ekf = feed(fusion.EKF(initial=walk.truth.state(0)), walk.between(0, 10))
    before = ekf.state.vector
    assert ekf.update(fusion.Position(6.9, [0, 0, 0], 1)).reason == "too old"
    np.testing.assert_array_equal(ekf.state.vector, before)
    assert ekf.diagnostics.sensors["Position"].counts == {"too old": 1}
    fast = feed(fusion.EKF(initial=fusion.State()), sim.record(sim.Rest(), 5, 4000))
    assert [fast.update(fusion.Position(t, [0, 0, 0], 1)).reason for t in (3.5, 4.1)] == [
        "too old",
        "accepted",
    ]


def test_a_model_that_fails_in_a_replay_leaves_the_filter_as_it_was(walk):
    class Brittle(Height):
        broken = False

        def predict(self, state):
            return np.nan if Brittle.broken else state.position[2]

    disturbed, quiet = (feed(fusion.EKF(), walk.between(0, 5), [Brittle(4.5, 0.0, 1.0)]) for _ in range(2))
    Brittle.broken = True
    with pytest.raises(ValueError, match=r"Brittle\.predict"):
        disturbed.update(fusion.Position(3.0, [0, 0, 0], 1))
    Brittle.broken = False
    for ekf in (disturbed, quiet):
        feed(ekf, walk.between(5.001, 6)).update(fusion.Position(4.0, [1, 0, 0], 1))
    assert_same(disturbed, quiet)


def test_the_past_that_is_kept_does_not_grow():
    recording, sizes = sim.record(sim.Circle(), 60, 50, "phone"), []
    fixes, ekf = sim.position_fixes(recording, 10), fusion.EKF(initial=recording.truth.state(0))
    for start, end in ((0, 10), (10.001, 60)):
        feed(ekf, recording.between(start, end), [fixes[(fixes.t >= start) & (fixes.t <= end)]], -0.05)
        sizes.append(len(pickle.dumps(vars(ekf._journal) | {"filter": None})))
    assert sizes[1] < 1.05 * sizes[0]


def test_odd_steps_are_counted():
    t = np.r_[np.arange(300) / 100, 2.99, 2.99, 2.990001, 3 + np.arange(50) / 100, 3.6, 3.61, 5.0]
    recording = fusion.Recording(t, np.zeros((len(t), 3)), np.tile([0, 0, 9.81], (len(t), 1)))
    expected = {"repeated stamps": 2, "tiny steps": 1, "gaps": 1, "long gaps": 1}
    assert fusion.EKF().run(recording).diagnostics.steps == expected
    assert feed(fusion.EKF(), recording).diagnostics.steps == expected


@pytest.mark.parametrize("moment", [0.4, 2.37, 9.05, 12.0])
@pytest.mark.parametrize("name", [None, "pedestrian", "lightnit-s"])
def test_a_restored_filter_goes_on_exactly(tmp_path, log, moment, name):
    (recording, aiding), prior, delays = log, name and learned.load(name), [1.5, 0.0, -0.05, 0.3]
    early = [series[series.t + late <= moment] for series, late in zip(aiding, delays, strict=True)]
    rest = [series[len(part) :] for series, part in zip(aiding, early, strict=True)]
    ekf = feed(
        fusion.EKF(prior, mounting=fusion.Mounting(offset=(0.1, 0, 0))),
        recording.between(end=moment),
        early,
        delays,
    )
    ekf.save(tmp_path / "filter.h5")
    restored = fusion.EKF.load(tmp_path / "filter.h5", prior)
    assert_same(*(feed(one, recording.between(moment + 1e-6), rest, delays) for one in (restored, ekf)))
    np.testing.assert_array_equal(restored.odometry.position, ekf.odometry.position)
    np.testing.assert_array_equal(restored.run(recording).position, ekf.run(recording).position)


def test_saving_before_the_first_sample_and_after_a_model_in_python(tmp_path, walk):
    ekf = fusion.EKF(initial=walk.truth.state(0), origin=(47, 8, 400))
    ekf.save(tmp_path / "new.h5")
    restored = fusion.EKF.load(tmp_path / "new.h5")
    for one in (ekf, restored):
        feed(one, walk.between(0, 5), [Height(4.9, 1.0, 1.0)])
    restored.save(tmp_path / "used.h5")
    restored = fusion.EKF.load(tmp_path / "used.h5")
    assert restored.update(fusion.Position(4.8, [0, 0, 0], 1, name="early")).reason == "too old"
    ekf.update(fusion.Position(0.1, [0, 0, 0], 1, name="early"))
    assert_same(
        *(feed(one, walk.between(5.001, 8), [fusion.Gnss(6.0, [47, 8], 9)], 1.0) for one in (ekf, restored))
    )


def test_a_filter_without_a_prior_can_be_copied(walk):
    ekf = feed(fusion.EKF(), walk.between(0, 2))
    assert_same(*(feed(one, walk.between(2.001, 3)) for one in (copy.deepcopy(ekf), ekf)))


def test_what_cannot_be_saved_or_loaded_says_why(tmp_path, walk, pedestrian):
    path = tmp_path / "filter.h5"
    feed(fusion.EKF(pedestrian), walk.between(0, 2)).save(path)
    with pytest.raises(ValueError, match="had a prior"):
        fusion.EKF.load(path)
    with pytest.raises(ValueError, match="prior"):
        fusion.EKF.load(path, learned.load("tcn"))
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2])
    with pytest.raises(ValueError, match="cannot load a filter"):
        fusion.EKF.load(path, pedestrian)
    path.write_bytes(content)
    with h5py.File(path, "r+") as file:
        shared = file["shared"][()]
        shared["blocks"]["states"] = 500
        file["shared"][...] = shared
    with pytest.raises(ValueError, match="out of range"):
        fusion.EKF.load(path, pedestrian)
    walk.save(path, overwrite=True)
    with pytest.raises(ValueError, match=r"EKF\.save"):
        fusion.EKF.load(path)

    class Forgetful:
        def open(self):
            return self

        def push(self, t, gyro, accel):
            return None

    with pytest.raises(TypeError, match=r"memory\(\)"):
        fusion.EKF(Forgetful()).save(tmp_path / "other.h5")
    assert not (tmp_path / "other.h5").exists()
