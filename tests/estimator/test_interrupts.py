"""After any exception, a live filter is usable or says that it is not."""

import copy
import sys
from contextlib import contextmanager, suppress
from itertools import count

import numpy as np
import pytest

import fusion
import sim
from fusion.kernels.frontend import CARRY_SIZE, average_cells
from fusion.priors.running import Replay
from tests.helpers import ROOT, Height, feed


@contextmanager
def ctrl_c_at(number):
    """Interrupt the library's line of that number, counted as they run. Yields the counter."""
    lines = count()

    def trace(frame, event, _):
        if not frame.f_code.co_filename.startswith((str(ROOT / "fusion"), str(ROOT / "learned"))):
            return None
        if event == "line" and next(lines) == number:
            raise KeyboardInterrupt
        return trace

    sys.settrace(trace)
    try:
        with suppress(KeyboardInterrupt):
            yield lines
    finally:
        sys.settrace(None)


@pytest.mark.parametrize("call", ["predict", "late update"])
def test_ctrl_c_on_any_line(pedestrian, call):
    recording = sim.walk(7, 1, 50)
    fixes = sim.position_fixes(recording, 2, 0.5)
    before, after = recording.between(end=3.99), recording.between(4.01, 5.5)
    start = feed(fusion.EKF(pedestrian), before, [fixes[:7], Height(3.7, 1.1, 1.0)])
    sample = recording.t[len(before)], recording.gyro[len(before)], recording.accel[len(before)]  # a tick

    def end_of(number):
        ekf = copy.deepcopy(start)
        with ctrl_c_at(number) as lines:
            ekf.predict(*sample) if call == "predict" else ekf.update(fixes[7])
        return feed(ekf, after, [fixes[8:11]], 0.3).state, next(lines)

    expected, lines = end_of(-1)
    assert lines > 100
    for number in range(0, lines, lines // 100):
        try:
            state = end_of(number)[0]
        except RuntimeError as error:
            assert "Load a saved one" in str(error)
        else:
            assert np.linalg.norm(state.position - expected.position) < 0.7, number
            assert np.linalg.eigvalsh(state.covariance).min() > 0


def test_a_filter_that_is_interrupted_twice_says_so(monkeypatch, tmp_path, walk):
    def interrupted(*_):
        raise KeyboardInterrupt

    ekf = feed(fusion.EKF(), walk.between(0, 2))
    monkeypatch.setattr(Height, "predict", interrupted)
    monkeypatch.setattr("fusion.estimator.filter.Filter.restore", interrupted)
    with pytest.raises(KeyboardInterrupt):
        ekf.update(Height(2.0, 0.0, 1.0))
    for use in (
        lambda: feed(ekf, walk.between(2.001, 3)),
        lambda: ekf.update(fusion.Position(2.0, [0, 0], 1.0)),
        lambda: ekf.state,
        lambda: ekf.save(tmp_path / "filter.h5"),
    ):
        with pytest.raises(RuntimeError, match="cannot go on"):
            use()


def test_a_prior_that_raises_is_opened_anew_and_nothing_is_fused_twice(walk):
    class Brittle(Replay):
        def open(self):
            return Brittle(self._intervals)

        def push(self, t, gyro, accel):
            if t[-1] == 2:
                raise RuntimeError("out of memory")
            return super().push(t, gyro, accel)

    end = np.arange(1, 41) / 10
    ekf = fusion.EKF(Brittle(fusion.MeanVelocity(end - 0.1, end, np.zeros((40, 3)), 1.0)))
    with pytest.raises(RuntimeError, match="out of memory"):
        feed(ekf, walk.between(0, 4))
    assert feed(ekf, walk.between(2.001, 4)).diagnostics.sensors["prior"].counts == {"accepted": 40}


def test_the_front_end_never_writes_past_its_buffer():
    room, readings = np.zeros((2, 60, 3)), np.ones((2, 3))
    cells = average_cells(
        np.array([0.4, 0.5]),
        readings,
        readings,
        np.zeros(CARRY_SIZE),
        0.0,
        100.0,
        0,
        room[0, :5],
        room[1, :5],
    )
    assert cells == 5
    assert not room[:, 5:].any()
