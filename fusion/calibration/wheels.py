"""Comparing wheels with the accelerometer: how the IMU is turned, and whether the speed has its sign."""

import numpy as np
from scipy.spatial.transform import Rotation

from fusion._checks import Array
from fusion.io.conditioning.steadiness import interval_means
from fusion.measurements.wheels import BodyVelocity, WheelSpeed
from fusion.mounting import UNMOUNTED, Mounting
from fusion.recording import Recording

_STEP = 0.25  # s
_MOST_TILT, _MOST_YAW, _SNAP = np.radians([12, 25, 20])
_STANDING = 0.1  # of the top speed; the direction can change only below this
_ASK = "Give the IMU's roll, pitch and yaw on the body with --mount-rpy."


def wheels_of(recording: Recording) -> BodyVelocity | None:
    """The wheels of a machine that stands on them. A Doppler log gives the same, but off the ground."""
    speeds = [one for one in recording.measurements if isinstance(one, BodyVelocity) and len(one)]
    on_wheels = (
        any(isinstance(one, WheelSpeed) for one in speeds) or recording.info.get("platform") == "robot"
    )
    return speeds[0] if speeds and on_wheels else None


def signed(
    recording: Recording, wheels: BodyVelocity, given: Mounting | None, notes: list[str]
) -> BodyVelocity:
    """Speeds that are never negative, with each stretch negated in which the IMU felt the machine reverse."""
    if (
        wheels.dimension > 1
        or wheels.value.min() < 0
        or (both := _accelerations(recording, wheels, given)) is None
    ):
        return wheels
    t, implied, felt = both
    speed = np.interp(t, wheels.t, wheels.value[:, 0])
    slow = speed <= _STANDING * np.quantile(speed, 0.95)
    stops = np.flatnonzero(np.diff(slow, prepend=False, append=False)).reshape(-1, 2)
    cuts = [
        first + int(np.median(np.flatnonzero(speed[first:end] <= 2 * speed[first:end].min())))
        for first, end in stops
    ]
    stretches = np.split(np.arange(len(t)), cuts)
    matches = np.array([_match(implied[rows], felt[rows]) for rows in stretches])
    distances = np.array([speed[rows].sum() for rows in stretches])
    axis = np.exp(0.5j * np.angle(distances @ matches**2))  # of its two ends, the one nearer to the IMU's x
    backward = (matches / axis).real < 0
    if backward.any() and abs(np.angle(axis)) > _MOST_YAW and distances @ backward > distances.sum() / 2:
        backward = (matches / axis).real > 0
    if not backward.any() or not ((matches != 0) & ~backward).any():  # all one way: that is the mounting
        return wheels
    mended = wheels[:]
    mended.value[backward[np.searchsorted(t[cuts], wheels.t)]] *= -1
    notes.append(f"the speed of {wheels.name} has no sign. It is negated where the IMU shows reversing.")
    return mended


def checked_mounting(
    recording: Recording, wheels: BodyVelocity, given: Mounting | None, notes: list[str]
) -> Mounting | None:
    """The mounting from the log if the motion bears it out, or else the one that the motion shows."""
    assumed, (levelled, tilt) = given or UNMOUNTED, _levelled(recording, given)
    both = _accelerations(recording, wheels, given)
    yaw = float(np.angle(match)) if both and (match := _match(*both[1:])) else None
    if tilt < _MOST_TILT and abs(yaw or 0) < _MOST_YAW:
        if yaw is None and given is None:
            notes.append(
                f"the IMU's x axis is taken to point forward; the motion is too even to tell. {_ASK}"
            )
        return given
    if yaw is None:
        raise ValueError(
            f"the IMU is tilted {np.degrees(tilt):.0f}° from the body's up, and the motion is too even to "
            f"show which way it faces. {_ASK}"
        )
    found = Rotation.from_rotvec([0, 0, yaw]) * levelled
    square = Rotation.create_group("O")
    misses = (square * found.inv()).magnitude()
    found = square[int(misses.argmin())] if misses.min() < _SNAP else found
    notes.append(
        f"gravity and the wheels show the IMU at {Mounting(found).angles} on the body"
        f"{', not as the log says' if given else ''}, so that is used. --mount-rpy overrides."
    )
    return Mounting(found, assumed.offset)


def _levelled(recording: Recording, given: Mounting | None) -> tuple[Rotation, float]:
    """The mounting, tipped until the mean specific force points up, and the angle of that tip."""
    rotation = (given or UNMOUNTED).rotation
    up = rotation.apply(recording.accel.mean(axis=0))
    tilt = float(np.arctan2(np.hypot(*up[:2]), up[2]))
    axis = np.cross(up, [0, 0, 1]) if up[:2].any() else np.array([1.0, 0, 0])
    return Rotation.from_rotvec(tilt * axis / np.linalg.norm(axis)) * rotation, tilt


def _accelerations(
    recording: Recording, wheels: BodyVelocity, given: Mounting | None
) -> tuple[Array, Array, Array] | None:
    """Times, and as complex numbers the level acceleration that the wheels imply and that the IMU felt."""
    edges, levelled = np.arange(wheels.t[0], wheels.t[-1], _STEP), _levelled(recording, given)[0]
    if len(edges) < 10:
        return None
    rate, force = (
        levelled.apply(interval_means(recording.t, one, edges)) for one in (recording.gyro, recording.accel)
    )
    velocity = np.interp(edges, wheels.t, wheels.value[:, :2] @ np.array([1, 1j])[: wheels.value.shape[1]])
    implied = np.diff(velocity) / _STEP + 1j * rate[:, 2] * (velocity[1:] + velocity[:-1]) / 2
    return edges[:-1] + _STEP / 2, implied, force[:, 0] + 1j * force[:, 1]


def _match(implied: Array, felt: Array) -> complex:
    """The turn from the felt acceleration to the implied one, or zero if they are not clearly alike."""
    # Changes over a second, since slopes and bias add slow errors.
    implied, felt = (one[4:] - one[:-4] for one in (implied, felt))
    match = complex(np.vdot(felt, implied))
    coherence = abs(match) / max(float(np.linalg.norm(implied) * np.linalg.norm(felt)), 1e-12)
    return match / abs(match) if coherence > max(0.25, 3 / max(len(felt), 1) ** 0.5) else 0j
