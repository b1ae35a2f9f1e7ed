"""Hypothesis strategies for rotations, motions, time grids and sensor errors.

They shrink towards no rotation, rest, even steps and a perfect sensor.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from fusion._checks import Array
from sim.closed_forms import Coning, Sculling, Twist
from sim.imu import GRADES, Imu, SensorErrors
from sim.limits import require_positive, require_size
from sim.motion import Motion
from sim.spline import Spline

try:
    from hypothesis import strategies as st
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'sim.strategies needs hypothesis: pip install "fusion-nav[strategies]"'
    ) from error


def _floats(low: float, high: float) -> st.SearchStrategy[float]:
    return st.floats(low, high, allow_subnormal=False)


def vectors(limit: float = 1.0) -> st.SearchStrategy[tuple[float, float, float]]:
    """Three numbers, each within ±`limit`."""
    part = _floats(-limit, limit)
    return st.tuples(part, part, part)


@st.composite
def rotations(draw: st.DrawFn) -> Rotation:
    """Any rotation, with many near 0 and π, where formulas tend to break."""
    angle = draw(_floats(0, math.pi) | _floats(0, 1e-6) | _floats(math.pi - 1e-6, math.pi))
    axis = np.array(draw(vectors()))
    length = np.linalg.norm(axis)
    return Rotation.from_rotvec(angle * (axis / length if length > 1e-6 else np.array([1.0, 0, 0])))


@st.composite
def splines(draw: st.DrawFn, duration: float = 2.0) -> Spline:
    """Smooth motions through random poses, half a second or more apart."""
    require_positive(duration=duration)
    count = draw(st.integers(2, 8))
    position = draw(st.lists(vectors(1.0), min_size=count, max_size=count))
    turns = draw(st.lists(vectors(0.7), min_size=count, max_size=count))
    t = np.linspace(0, max(duration, (count - 1) / 2), count)
    return Spline(t, position, draw(rotations()) * Rotation.from_rotvec(np.cumsum(turns, axis=0)))


def motions(duration: float = 2.0) -> st.SearchStrategy[Motion]:
    """Twists (rest and circles among them), coning, sculling and splines, lasting `duration` or more."""
    frequency = _floats(0.1, 3)
    return st.one_of(
        st.builds(Twist, vectors(3), vectors(5), rotations(), vectors(100)),
        st.builds(Coning, _floats(0, 0.5), frequency),
        st.builds(Sculling, _floats(0, 0.5), _floats(0, 10), frequency),
        splines(duration),
    )


@st.composite
def time_grids(
    draw: st.DrawFn, duration: float = 2.0, shortest_step: float = 0.002, longest_step: float = 0.02
) -> Array:
    """Rising times from 0 to at most `duration`, with even or uneven steps."""
    require_positive(shortest_step=shortest_step)
    require_size(duration, 1 / shortest_step)
    if not shortest_step <= longest_step <= duration:
        raise ValueError(f"longest_step is {longest_step}; expected {shortest_step} to {duration} s.")
    # A short pattern, repeated, shrinks far better than a draw for every step.
    shares = np.array(draw(st.lists(_floats(0, 1), min_size=1, max_size=5)))
    steps = longest_step - shares * (longest_step - shortest_step)
    t = np.cumsum([0, *np.resize(steps, draw(st.integers(1, int(duration / shortest_step))))])
    return t[t <= duration]


def sensor_errors(worst: SensorErrors) -> st.SearchStrategy[SensorErrors]:
    """Each error from none up to its size in `worst`, whose range and vibration frequency are kept."""
    kept = ("limit", "vibration_frequency")
    sizes = {name: st.just(size) if name in kept else _floats(0, size) for name, size in vars(worst).items()}
    sizes["resolution"] = st.sampled_from([0.0, worst.resolution])
    return st.builds(SensorErrors, **sizes)


def imus() -> st.SearchStrategy[Imu]:
    """From a perfect IMU to a bare consumer chip on a shaking mount, with a poor logger."""
    chip = GRADES["consumer"]
    return st.builds(
        Imu,
        sensor_errors(replace(chip.gyro, vibration=0.02)),
        sensor_errors(replace(chip.accel, vibration=0.5)),
        jitter=_floats(0, 1e-3),
        dropouts=_floats(0, 30),
    )
