"""Checking how an IMU is turned on a wheeled robot. Wheel speed along the wrong axis ruins a track."""

import numpy as np
from scipy.spatial.transform import Rotation

from fusion.io.conditioning.steadiness import interval_means
from fusion.measurements.wheels import BodyVelocity
from fusion.mounting import UNMOUNTED, Mounting
from fusion.recording import Recording

_STEP = 0.25  # s
_MOST_TILT, _MOST_YAW, _SNAP = np.radians([12, 25, 20])
_ASK = "Give the IMU's roll, pitch and yaw on the body with --mount-rpy."


def checked_mounting(
    recording: Recording, wheels: BodyVelocity, given: Mounting | None, notes: list[str]
) -> Mounting | None:
    """The mounting from the log if the motion bears it out, or else the one that the motion shows."""
    assumed = given or UNMOUNTED
    up = assumed.rotation.apply(recording.accel.mean(axis=0))
    tilt = np.arctan2(np.hypot(*up[:2]), up[2])
    axis = np.cross(up, [0, 0, 1]) if up[:2].any() else np.array([1.0, 0, 0])
    levelled = Rotation.from_rotvec(tilt * axis / np.linalg.norm(axis)) * assumed.rotation
    yaw = _yaw(recording, wheels, levelled)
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
        f"gravity and the wheels show the IMU at {roll_pitch_yaw(found)} on the body"
        f"{', not as the log says' if given else ''}, so that is used. --mount-rpy overrides."
    )
    return Mounting(found, assumed.offset)


def roll_pitch_yaw(rotation: Rotation) -> str:
    (xx, xy, _), (yx, yy, _), (zx, zy, zz) = rotation.as_matrix()
    pitch = np.arctan2(-zx, np.hypot(zy, zz))
    upright = np.hypot(zy, zz) < 1e-6  # then roll and yaw are the same turn
    angles = (0, pitch, np.arctan2(-xy, yy)) if upright else (np.arctan2(zy, zz), pitch, np.arctan2(yx, xx))
    return "roll {}°, pitch {}°, yaw {}°".format(*np.rint(np.degrees(angles)).astype(int))


def _yaw(recording: Recording, wheels: BodyVelocity, levelled: Rotation) -> float | None:
    """The turn from the level acceleration that the IMU felt to the one that the wheels imply, if any."""
    edges = np.arange(wheels.t[0], wheels.t[-1], _STEP)
    if len(edges) < 10:
        return None
    rate, force = (
        levelled.apply(interval_means(recording.t, one, edges)) for one in (recording.gyro, recording.accel)
    )
    velocity = np.interp(edges, wheels.t, wheels.value[:, :2] @ np.array([1, 1j])[: wheels.value.shape[1]])
    implied = np.diff(velocity) / _STEP + 1j * rate[:, 2] * (velocity[1:] + velocity[:-1]) / 2
    felt = force[:, 0] + 1j * force[:, 1]
    # Changes over a second, since slopes and bias add slow errors.
    implied, felt = (one[4:] - one[:-4] for one in (implied, felt))
    match = np.vdot(felt, implied)
    coherence = abs(match) / max(float(np.linalg.norm(implied) * np.linalg.norm(felt)), 1e-12)
    return float(np.angle(match)) if coherence > max(0.25, 4 / len(felt) ** 0.5) else None
