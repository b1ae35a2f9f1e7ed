"""Navigation with no filter: the IMU integrated alone, or a network's velocities summed as in the papers."""

import numpy as np

from fusion._checks import Array, from_wxyz
from fusion.kernels import strapdown as kernels
from fusion.kernels.tuning import AVERAGING_TIME, LONGEST_COAST
from fusion.measurements.mean_velocity import MeanVelocity, VelocityPrior
from fusion.noise import GRAVITY
from fusion.priors.frontend import Attitudes, FrontEnd, device_attitudes, interpolated
from fusion.priors.network import NetworkPrior
from fusion.priors.running import run_prior
from fusion.recording import Recording, check_recording, from_initial
from fusion.state import State
from fusion.trajectory import Trajectory

_RATE = 100.0  # Hz of the front end, for a prior that does not use one


def strapdown(recording: Recording, initial: State | None = None, *, gravity: float = GRAVITY) -> Trajectory:
    """Integrate the IMU alone, over a flat Earth that does not turn.

    The biases of `initial` are subtracted, and samples before its time are skipped. Without it the
    sensor starts at rest at the origin, levelled by its first second.
    """
    check_recording(recording)
    if initial is None:
        initial = State(recording.t[0])
        first_second = recording.between(end=initial.t + AVERAGING_TIME)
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


def dead_reckon(recording: Recording, prior: VelocityPrior, *, device_attitude: bool = False) -> Trajectory:
    """Turn a prior's velocities into the world by the front end's attitude, and sum them.

    `device_attitude` takes the recording's own attitude instead, as the papers do.
    """
    attitudes = device_attitudes(recording) if device_attitude else None
    if attitudes and isinstance(prior, NetworkPrior):
        prior = prior.levelled_by(attitudes)
    return sum_velocities(recording, run_prior(prior, recording), prior, attitudes)


def filtered_attitudes(recording: Recording, rate: float = _RATE) -> Attitudes:
    """The front end's attitude through a whole recording."""
    blocks = list(FrontEnd(rate).push(recording.t, recording.gyro, recording.accel))
    if not blocks:
        raise ValueError(f"the recording lasts {recording.duration:.3f} s; use a longer one.")
    return np.concatenate([cells.end for cells in blocks]), np.concatenate([c.attitude_wxyz for c in blocks])


def sum_velocities(
    recording: Recording,
    intervals: MeanVelocity | None,
    prior: VelocityPrior,
    attitudes: Attitudes | None = None,
) -> Trajectory:
    """Each velocity holds for the times nearest to the middle of its interval, so nothing lags."""
    if intervals is None:
        raise ValueError(f"the prior gave no velocity in {recording.duration:.2f} s; use a longer recording.")
    attitudes = attitudes or filtered_attitudes(
        recording, prior.rate if isinstance(prior, NetworkPrior) else _RATE
    )
    t = recording.t
    velocity = from_wxyz(interpolated(attitudes, intervals.end)).apply(intervals.velocity)
    middle = 0.5 * (intervals.start + intervals.end)
    edges = np.concatenate([t[:1], 0.5 * (middle[1:] + middle[:-1]), t[-1:]])
    reach = 0.5 * LONGEST_COAST
    held = np.column_stack([np.maximum(edges[:-1], middle - reach), np.minimum(edges[1:], middle + reach)])
    reached = np.vstack([np.zeros(3), np.cumsum(velocity * np.diff(held), axis=0)])
    return Trajectory.from_arrays(
        t,
        np.column_stack([np.interp(t, held.ravel(), axis.repeat(2)[1:-1]) for axis in reached.T]),
        velocity[np.searchsorted(edges[1:-1], t)],
        interpolated(attitudes, t),
        origin_ns=recording.origin_ns,
    )
