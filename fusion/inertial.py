"""IMU-only navigation."""

import numpy as np

from fusion.arrays import Array
from fusion.kernels import strapdown as kernels
from fusion.kernels.memory import LEVELLING_TIME
from fusion.noise import GRAVITY
from fusion.plausibility import check_recording
from fusion.recording import Recording
from fusion.startup import from_initial
from fusion.state import State
from fusion.trajectory import Trajectory


def strapdown(recording: Recording, initial: State | None = None, *, gravity: float = GRAVITY) -> Trajectory:
    """Integrate the IMU alone, over a flat Earth that does not turn.

    The biases of `initial` are subtracted, and samples before its time are skipped. Without it the
    sensor starts at rest at the origin, levelled by its first second.
    """
    check_recording(recording)
    if initial is None:
        initial = State(recording.t[0])
        first_second = recording.between(end=initial.t + LEVELLING_TIME)
        up_b = _integrate(first_second, initial, 0.0)[1][-1] if first_second.duration else recording.accel[0]
        kernels.level(up_b, initial.vector)
    recording = from_initial(recording, initial)
    attitude, velocity, position = _integrate(recording, initial, float(gravity))
    return Trajectory.from_arrays(recording.t, position, velocity, attitude, origin_ns=recording.origin_ns)


def _integrate(recording: Recording, start: State, gravity: float) -> tuple[Array, Array, Array]:
    n = len(recording)
    outputs = np.empty((n, 4)), np.empty((n, 3)), np.empty((n, 3))
    if not kernels.integrate(
        start.vector, start.t, recording.t, recording.gyro, recording.accel, gravity, *outputs
    ):
        recording.check()
        raise ValueError(
            f"the integration overflowed; check the units of the samples and gravity ({gravity})."
        )
    return outputs
