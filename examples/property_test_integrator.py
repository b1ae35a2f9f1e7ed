"""Catch a bug in a home-made integrator, and shrink it to the simplest case that shows it.

Needs hypothesis: pip install "fusion-nav[strategies]"
"""

from functools import partial

import numpy as np
from hypothesis import given, settings
from scipy.spatial.transform import Rotation

import fusion
import sim
from sim import strategies


def integrate(recording, initial, *, buggy):
    """Euler's method. The bug turns about the world's axes, when a gyro measures about its own."""
    attitude, velocity, position = initial.attitude.as_matrix(), initial.velocity, initial.position
    steps = np.diff(recording.t)
    turns = Rotation.from_rotvec(recording.gyro[:-1] * steps[:, None]).as_matrix()
    for step, turn, accel in zip(steps, turns, recording.accel[:-1], strict=True):
        position = position + velocity * step
        velocity = velocity + (attitude @ accel - [0, 0, fusion.GRAVITY]) * step
        attitude = turn @ attitude if buggy else attitude @ turn
    return fusion.State(recording.t[-1], position, velocity, Rotation.from_matrix(attitude))


def property_test(integrator):
    @settings(max_examples=50, deadline=None, derandomize=True, database=None)
    @given(motion=strategies.motions(), t=strategies.time_grids(duration=0.5))
    def converges(motion, t):
        sim.check_convergence(integrator, motion, t)

    converges()


def main():
    naive, fixed = partial(integrate, buggy=True), partial(integrate, buggy=False)

    sim.check_convergence(naive, sim.Circle(), np.linspace(0, 2, 201))
    print("The naive integrator passes the obvious test, a level circle.\n")

    try:
        property_test(naive)
    except AssertionError as failure:
        print(f"The property test catches it, and shrinks the case:\n{failure}\n")
    else:
        raise SystemExit("The property test missed the bug.")

    property_test(fixed)
    sim.check_integrator(fixed)
    print("With the product's order swapped, it passes the property test and the ready check.")


if __name__ == "__main__":
    main()
