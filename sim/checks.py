"""Ready checks for an integrator or a measurement model of your own. Each raises AssertionError."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from fusion._checks import Array, checked_times
from fusion.measurements.base import Measurement
from fusion.mounting import Mounting
from fusion.recording import Recording
from fusion.state import State
from fusion.trajectory import Trajectory
from sim.closed_forms import Circle, Coning, Rest, Sculling, Twist
from sim.limits import require_non_negative, require_positive
from sim.motion import Motion
from sim.recorder import simulate
from sim.signals import Seed, grid, streams

# From a recording and the true state at its first sample, to a trajectory or the state at its last.
Integrator = Callable[[Recording, State], Trajectory | State]

_SPLITS = np.array([1, 4, 16])
_UNITS = {"attitude": "rad", "velocity": "m/s", "position": "m"}


def check_convergence(
    integrate: Integrator, motion: Motion, t: ArrayLike, order: float = 1, tolerance: float = 1e-8
) -> None:
    """On perfect samples of `motion`, the final error must shrink as the steps of `t` are split.

    Any right integrator has `order` 1 or more, and a bug leaves an error that does not shrink, so no
    bound needs tuning. Errors below `tolerance` count as rounding.
    """
    require_positive(order=order)
    require_non_negative(tolerance=tolerance)
    times = checked_times("t", t)
    if len(times) < 2:
        raise ValueError(f"t has {len(times)} entries; integrating needs at least 2.")
    errors = np.array([_final_errors(integrate, motion, _split(times, parts)) for parts in _SPLITS])
    # Error terms of opposite sign can cancel on one grid, so go by the worse of the two coarse ones.
    expected = (errors[:-1] * (_SPLITS[:-1, None] / _SPLITS[-1]) ** order).max(axis=0)
    for (name, unit), found, limit in zip(_UNITS.items(), errors.T, 2 * expected + tolerance, strict=True):
        if not found[-1] <= limit:
            raise AssertionError(
                f"{name} does not converge at order {order} on {motion!r}: as each step is split in 1, 4 and "
                f"16, the error after {times[-1] - times[0]:g} s is {found[0]:.3g}, {found[1]:.3g} and "
                f"{found[2]:.3g} {unit}; expected at most {limit:.3g} at the last."
            )


def check_integrator(integrate: Integrator, order: float = 1, tolerance: float = 1e-8) -> None:
    """`check_convergence` on each closed form, simplest first, with even and then uneven steps."""
    tilted = Rotation.from_rotvec([0.4, -0.9, 1.7])
    helix = Twist((0.5, -0.3, 0.8), (1.0, 0.5, -0.2), tilted, (3.0, -2.0, 1.0))
    even = grid(1.3, 100)
    uneven = 5 + np.cumsum(np.resize([0.004, 0.017, 0.009], 130))
    motions = Rest(), Rest(tilted), Twist(velocity=(1, 0, 0)), Circle(), helix, Coning(), Sculling()
    for t in (even, uneven):
        for motion in motions:
            check_convergence(integrate, motion, t, order, tolerance)


def check_jacobian(
    measurement: Measurement, states: Iterable[State] | None = None, seed: Seed = 0, tolerance: float = 1e-5
) -> None:
    """The Jacobian that the filter gets must match central differences, at `states` or at 20 random ones."""
    require_positive(tolerance=tolerance)
    if len(measurement) == 0:
        raise ValueError(f"{measurement!r} is empty; give it at least one sample.")
    step = 1e-6
    for state in _random_states(measurement, seed) if states is None else states:
        _, given = measurement.linearize(0, state)
        # Predict the sample itself, or an angle's residual could wrap between the two sides.
        centred = measurement[0]
        centred.value = np.atleast_2d(np.asarray(measurement.predict(state), float))
        differences = [
            centred.residual_in(0, centred.perturbed(state, -error))
            - centred.residual_in(0, centred.perturbed(state, error))
            for error in step * np.eye(centred.error_size)
        ]
        expected = np.column_stack(differences) / (2 * step)
        for name, block in centred.jacobian_blocks.items():
            if abs(given - expected)[:, block].max() > tolerance * max(abs(expected).max(), 1):
                hint = " Attitude errors are rotation vectors in world axes." if name == "attitude" else ""
                raise AssertionError(
                    f"{measurement.name}'s Jacobian by {name} is\n{given[:, block].round(6)}\nbut central "
                    f"differences give\n{expected[:, block].round(6)}\nat {state!r}.{hint}"
                )


def _split(t: Array, parts: int) -> Array:
    return np.interp(np.arange((len(t) - 1) * parts + 1) / parts, np.arange(len(t)), t)


def _final_errors(integrate: Integrator, motion: Motion, t: Array) -> list[float]:
    recording = simulate(motion, t).recording
    truth = motion.at(t[[0, -1]]).trajectory()
    result = integrate(replace(recording, truth=None), truth.state(0))
    if not isinstance(result, Trajectory | State):
        raise TypeError(
            f"the integrator returned a {type(result).__name__}; expected a fusion.Trajectory, or the last "
            "fusion.State(t, position, velocity, attitude)."
        )
    found, true = result.state(-1) if isinstance(result, Trajectory) else result, truth.state(-1)
    misses = found.velocity - true.velocity, found.position - true.position
    return [(found.attitude * true.attitude.inv()).magnitude(), *np.linalg.norm(misses, axis=1)]


def _random_states(measurement: Measurement, seed: Seed) -> Iterable[State]:
    for rng in streams(seed, 20):
        position, velocity, gyro_bias, accel_bias = rng.normal(0, [10, 2, 0.01, 0.1], (3, 4)).T
        attitude, mounted = Rotation.from_quat(rng.standard_normal((2, 4)))
        state = State(measurement.t[0], position, velocity, attitude, gyro_bias, accel_bias)
        state.gyro, state.mounting = rng.standard_normal(3), Mounting(mounted, rng.normal(0, 0.3, 3))
        state.added = {
            name: np.atleast_1d(added.value) + rng.normal(0, added.sigma or 1.0, added.size)
            for name, added in measurement.states.items()
        }
        yield state
