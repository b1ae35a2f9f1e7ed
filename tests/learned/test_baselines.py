import numpy as np
import pytest

import fusion
import sim
from learned.baselines import Ridi, pdr
from learned.baselines.ridi import _corrected_velocity


def test_pdr_counts_steps_along_the_phone():
    legs = [sim.Leg(3), sim.Leg(20, 1.3), sim.Leg(3, 1.2, turn=np.pi / 2), sim.Leg(10, 1.3), sim.Leg(3)]
    recording = sim.record(sim.Pedestrian(legs), imu="phone")
    found = pdr(recording)
    scores = fusion.evaluate(found, recording.truth)
    assert scores.distance_ratio == pytest.approx(0.67 * sim.Person().cadence / 1.3, rel=0.06)
    assert scores.ate < 4
    assert not found.position[:400].any()
    np.testing.assert_allclose(pdr(recording, step_length=1.34).position, 2 * found.position)
    assert not pdr(sim.record(sim.Rest(), 10, imu="phone")).position.any()


def test_ridi_tells_placements_apart_and_follows_each():
    placements = ("held", "body")
    ridi = Ridi(
        [sim.walk(90, seed, placement=place).between(end=60) for seed in range(2) for place in placements],
        windows=800,
    )
    assert len(ridi._classifier.classes_) == 2
    for place in placements:
        recording = sim.walk(90, 0, placement=place).between(60)
        still = fusion.evaluate(fusion.stands_still(recording.truth), recording.truth)
        assert fusion.evaluate(ridi.run(recording), recording.truth).step_error < 0.4 * still.step_error


def test_ridis_bias_stage_removes_an_offset_and_keeps_the_detail():
    t = np.arange(4000)[:, None] / 200
    velocity = np.hstack([1 + 0.3 * np.sin(25 * t), 0 * t, 0 * t])
    accel = np.gradient(velocity, axis=0) * 200 + [0.3, -0.2, 0]
    found = _corrected_velocity(accel, np.tile([1.0, 0, 0], (4000, 1)))
    assert np.sqrt(np.mean((found - velocity) ** 2)) < 0.03
