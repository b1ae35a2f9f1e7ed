"""The motions' derivatives against finite differences, which owe nothing to any integrator."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import sim

TILTED = Rotation.from_rotvec([0.3, -1.1, 2.0])
ROUTE = [sim.Leg(1), sim.Leg(3, 1.3, 1.0), sim.Leg(2, 0.5, slope=0.6), sim.Leg(2, 0.6, direction=1.5)]
MOTIONS = {
    "rest": sim.Rest(TILTED, (1, 2, 3)),
    "twist": sim.Twist((0.4, -0.7, 0.2), (1, 2, -0.5), TILTED, (1, 2, 3)),
    "slow twist": sim.Twist((0.01, -0.02, 0.01), (1, 2, -0.5), TILTED),
    "circle": sim.Circle(3, 2),
    "coning": sim.Coning(0.6, 1.3),
    "sculling": sim.Sculling(0.3, 2, 1.3),
    "rig": sim.Rig(8, seed=1),
    **{name: sim.Pedestrian(ROUTE, placement=name) for name in sim.PLACEMENTS},
}


@pytest.mark.parametrize("name", MOTIONS)
def test_derivatives_match_finite_differences(name):
    t, step = np.linspace(0.01, 7.9, 301), 1e-5
    before, now, after = (MOTIONS[name].at(t + shift) for shift in (-step, 0, step))
    turned = (before.attitude.inv() * after.attitude).as_rotvec()
    np.testing.assert_allclose((after.position - before.position) / (2 * step), now.velocity, atol=1e-7)
    np.testing.assert_allclose((after.velocity - before.velocity) / (2 * step), now.acceleration, atol=1e-5)
    np.testing.assert_allclose(turned / (2 * step), now.angular_rate, atol=1e-6)
