import runpy
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from scipy.spatial.transform import Rotation

import fusion
import sim
from sim import strategies
from tests.helpers import ROOT


def euler(recording, initial, bug=None):
    steps = np.diff(recording.t)[:, None]
    if bug == "even steps":
        steps[:] = steps[0]
    turns = Rotation.from_rotvec(recording.gyro[:-1] * steps).as_matrix()
    attitudes = [initial.attitude.as_matrix()]
    for turn in turns:
        attitudes.append(turn @ attitudes[-1] if bug == "world axes" else attitudes[-1] @ turn)
    force = np.einsum(
        "nji,nj->ni" if bug == "transposed" else "nij,nj->ni", attitudes[:-1], recording.accel[:-1]
    )
    changes = (force - [0, 0, 9.81 if bug == "gravity" else fusion.GRAVITY]) * steps
    velocity = changes.cumsum(axis=0) + (0 if bug == "starts at rest" else initial.velocity)
    position = initial.position + (velocity * steps).sum(axis=0)
    return fusion.State(recording.t[-1], position, velocity[-1], Rotation.from_matrix(attitudes[-1]))


def test_a_right_integrator_passes_at_its_own_order_only():
    sim.check_integrator(euler)
    with pytest.raises(AssertionError, match="order 2"):
        sim.check_integrator(euler, order=2)


@pytest.mark.parametrize("bug", ["even steps", "world axes", "transposed", "gravity", "starts at rest"])
def test_each_bug_is_caught(bug):
    with pytest.raises(AssertionError, match="does not converge"):
        sim.check_integrator(partial(euler, bug=bug))


def test_an_integrator_cannot_read_the_truth_and_must_return_a_known_type():
    with pytest.raises(TypeError, match="returned a NoneType"):
        sim.check_integrator(lambda recording, initial: recording.truth)
    with pytest.raises(ValueError, match="at least 2"):
        sim.check_convergence(euler, sim.Rest(), [0])


@given(strategies.motions(), strategies.time_grids(duration=0.5))
def test_no_false_alarm_on_any_motion_or_grid(motion, t):
    sim.check_convergence(euler, motion, t)


@given(strategies.motions(), strategies.time_grids(), strategies.imus())
def test_any_drawn_motion_grid_and_imu_make_a_recording(motion, t, imu):
    assert t[0] == 0 < t[-1] <= 2
    assert 0.002 - 1e-12 < np.diff(t).min() <= np.diff(t).max() < 0.02 + 1e-12
    assert abs(sim.simulate(motion, t, imu).recording.accel).max() <= imu.accel.limit


class Heading(fusion.Measurement):
    sign = 1

    def predict(self, state):
        x, y, _ = state.attitude.apply([1, 0, 0])
        return np.arctan2(y, x)

    def residual(self, measured, predicted):
        return (measured - predicted + np.pi) % (2 * np.pi) - np.pi

    def jacobian(self, state):
        x, y, z = state.attitude.apply([1, 0, 0])
        return {"attitude": [-self.sign * x * z / (x * x + y * y), -y * z / (x * x + y * y), 1]}


def test_jacobian_check_passes_a_right_model_even_where_its_residual_wraps():
    sim.check_jacobian(Heading(0.0, 1.0, sigma=0.1))
    sim.check_jacobian(Heading(0.0, np.pi, sigma=0.1), states=[fusion.State()])


def test_jacobian_check_names_the_wrong_or_missing_block():
    wrong = Heading(0.0, 1.0, sigma=0.1)
    wrong.sign = -1
    with pytest.raises(AssertionError, match="Jacobian by attitude"):
        sim.check_jacobian(wrong)

    class Forgetful(fusion.Position):
        def predict(self, state):
            return state.position - 0.1 * state.velocity

        def jacobian(self, state):
            return {"position": np.eye(3)}

    with pytest.raises(AssertionError, match="Jacobian by velocity"):
        sim.check_jacobian(Forgetful(0.0, [1, 2, 3], sigma=1))


def test_the_example_catches_its_bug(capsys):
    runpy.run_path(str(ROOT / "examples/property_test_integrator.py"), run_name="__main__")
    assert "does not converge" in capsys.readouterr().out
