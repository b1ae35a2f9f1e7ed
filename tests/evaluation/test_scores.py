import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import fusion
from fusion.evaluation.metrics import summarize


def straight(n=24000, rate=200):
    t = np.arange(n) / rate
    return fusion.Trajectory(t, np.outer(t, [1, 0, 0]), attitude=Rotation.identity(n))


def off_by(truth, error, **extras):
    return fusion.Trajectory(truth.t, truth.position + error, attitude=truth.attitude, **extras)


@pytest.mark.parametrize(("convention", "ate", "rte"), [("euclidean", 5, 12), ("ronin", 3.5355, 8.4853)])
def test_known_answers_in_both_conventions(convention, ate, rte):
    truth = straight()
    offset = fusion.evaluate(off_by(truth, [3, 4, 7]), truth, convention=convention, align=False)
    assert (offset.ate, offset.rte, offset.convention) == (
        pytest.approx(ate, abs=1e-4),
        pytest.approx(0),
        convention,
    )
    drift = fusion.evaluate(
        off_by(truth, np.outer(np.arange(24000), [0.001, 0, 0])), truth, convention=convention
    )
    assert drift.rte == pytest.approx(rte, abs=1e-4)
    assert drift.step_error == pytest.approx(rte / 60, abs=1e-5)
    assert drift.distance_ratio == pytest.approx(1.2)


def test_a_short_recordings_rte_is_its_final_error_scaled_to_a_minute():
    truth = straight(4001)
    assert fusion.evaluate(off_by(truth, np.outer(truth.t**2, [0, 0.01, 0])), truth).rte == pytest.approx(12)


def test_only_the_start_is_aligned(walk):
    truth, turn = walk.truth, Rotation.from_rotvec([0, 0, 2.0])
    moved = fusion.Trajectory(truth.t, turn.apply(truth.position) + 50, attitude=turn * truth.attitude)
    assert fusion.evaluate(moved, truth).ate < 1e-9
    assert fusion.evaluate(fusion.align(moved, truth), truth).ate < 1e-9
    # A track that veers while its attitude does not is wrong, and no fit may hide that.
    veering = fusion.Trajectory(truth.t, turn.apply(truth.position), attitude=truth.attitude)
    assert fusion.evaluate(veering, truth).ate > 10
    assert fusion.evaluate(fusion.align(veering, truth, fit_seconds=5), truth).ate < 1e-9


def test_a_run_with_global_aiding_is_not_aligned():
    truth = straight(500)
    assert fusion.evaluate(off_by(truth, [3, 4, 0], anchored=True), truth).ate == pytest.approx(5)


def test_the_covariance_turns_with_the_estimate():
    truth, turn = straight(2000), Rotation.from_rotvec([0, 0, 0.8])
    too_far = turn.apply(1.1 * truth.position)
    for sigma, coverage in (([1, 0.001, 1], 1.0), ([0.001, 1, 1], 0.0)):
        cov = turn.as_matrix() @ np.diag(sigma) ** 2 @ turn.as_matrix().T
        estimate = fusion.Trajectory(
            truth.t, too_far, None, turn * truth.attitude, np.tile(cov, (2000, 1, 1))
        )
        for one in (estimate, fusion.align(estimate, truth)):
            assert fusion.evaluate(one, truth).coverage == pytest.approx(coverage, abs=0.01)


def test_clocks_with_different_origins_are_matched():
    truth = straight(2000)
    later = fusion.Trajectory(truth.t - 3, truth.position, attitude=truth.attitude, origin_ns=3 * 10**9)
    assert fusion.evaluate(later, truth, align=False).ate < 1e-9


def test_waypoints_have_no_step_error():
    truth = straight()
    waypoints = fusion.Trajectory(
        truth.t[::1000], truth.position[::1000, :2], None, truth.attitude[::1000], waypoints=True
    )
    scores = fusion.evaluate(truth, waypoints)
    assert np.isnan(scores.step_error)
    assert scores.ate == 0


def test_what_cannot_be_scored_says_why():
    truth = straight(500)
    with pytest.raises(ValueError, match="no truth"):
        fusion.evaluate(truth, None)
    with pytest.raises(ValueError, match="one clock"):
        fusion.evaluate(fusion.Trajectory(truth.t + 100, truth.position), truth)
    with pytest.raises(ValueError, match="align=False"):
        fusion.evaluate(truth, fusion.Trajectory(truth.t, truth.position))
    with pytest.raises(ValueError, match="euclidean, ronin"):
        fusion.evaluate(truth, truth, convention="mean")


@pytest.mark.parametrize(
    ("source", "ate"), [("ridi", 14.98), ("oxiod", 3.06), ("tumvi", 1.32), ("tyrex", 2.19), ("ilc20", 18.28)]
)
def test_standing_still_scores_as_published_with_the_corpus(data, source, ate):
    truths = [fusion.read(path).truth for path in (data / "corpus" / source / "test").glob("*.h5")]
    scores = summarize([fusion.evaluate(fusion.stands_still(truth), truth) for truth in truths])
    assert scores.ate == pytest.approx(ate, abs=0.005)


def test_evos_figures_for_the_tum_files(data):
    truth, estimate = (
        fusion.Trajectory.load(data / "formats" / "tum" / f"fr1_xyz_{name}.txt")
        for name in ("groundtruth", "rgbdslam")
    )
    assert len(fusion.position_errors(estimate, truth)) == 785
    for rigid_fit, expected in ((False, 0.020079), (True, 0.013470)):
        errors = fusion.position_errors(estimate, truth, rigid_fit=rigid_fit)
        assert np.sqrt(np.mean(errors**2)) == pytest.approx(expected, abs=1e-6)


def test_dollar_signs_in_a_name_stay_text(tmp_path):
    fusion.plot({"run $a_$": straight(10)}, tmp_path / "tracks.svg", title="log $b_$")
    drawn = (tmp_path / "tracks.svg").read_text()
    assert "run $a_$" in drawn
    assert "log $b_$" in drawn
