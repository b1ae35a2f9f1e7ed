"""Out-of-sequence measurements: a result depends on the stamps, not on the arrivals."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fusion
import sim
from tests.helpers import (
    Height,
    assert_same,
    feed,
    resting,
)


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


def test_keyframes_further_apart_than_the_history_are_taken_live(walk):
    keys = walk.truth[400::800]
    steps = fusion.RelativePose.from_poses(keys.t, keys.position, keys.attitude, 0.05)
    ekf = feed(fusion.EKF(initial=walk.truth.state(0)), walk, [steps])
    assert ekf.diagnostics.sensors["RelativePose"].counts == {"accepted": 8, "not ready": 1}


def test_times_out_of_reach_are_refused_with_a_reason():
    ekf = resting(5)
    reasons = [ekf.update(fusion.Position(t, [0, 0, 0], 1)).reason for t in (1.9, 2.1, 5.2, 5.3)]
    assert reasons == ["too old", "accepted", "accepted", "ahead of the IMU"]
    assert not fusion.EKF().update(fusion.Position(0, [0, 0, 0], 1)).accepted
    assert not fusion.EKF(initial=fusion.State()).update(fusion.Position(0.1, [0, 0, 0], 1)).accepted


def test_a_fix_between_samples_is_compared_with_the_state_at_its_own_time():
    motion = sim.Circle(50, 20)
    recording = sim.record(motion, 1, 10)
    for t in (0.437, 1.08):
        ekf = feed(fusion.EKF(initial=recording.truth.state(0)), recording)
        assert ekf.update(fusion.Position(t, motion.at(t).position[0], 0.01)).nis < 1e-6


def test_measurements_on_another_clock_are_refused(walk):
    with pytest.raises(ValueError, match="one clock"):
        fusion.EKF().run(walk, [fusion.Position([1.7e9, 1.7e9 + 1], np.zeros((2, 3)), 1)])
    with pytest.raises(TypeError, match=r"fusion\.Measurement"):
        fusion.EKF().run(walk, [(1.0, [0, 0, 0])])


def test_a_fix_at_the_first_sample_survives_a_replay(walk):
    fixes, recording = sim.position_fixes(walk, 5, 0.5)[:3], walk.between(0, 1)
    late = feed(fusion.EKF(), recording, [fixes[:1], fixes[1:]], [0.0, 0.3])
    assert late.diagnostics.sensors["Position"].counts == {"accepted": 3}
    assert_same(late, feed(fusion.EKF(), recording, [fixes]))
