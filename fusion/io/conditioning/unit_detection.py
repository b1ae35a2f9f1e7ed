"""Settling an IMU's units by what gravity and turning must look like."""

from itertools import permutations, product

import numpy as np

from fusion._checks import Array
from fusion.io.conditioning import units
from fusion.io.conditioning.steadiness import SHORTEST_LOG, Windows
from fusion.noise import GRAVITY

_SAME, _DEGREE = np.eye(3), np.pi / 180
_ROWS = 20_000  # enough for a median
_FULL_SCALE = 35.0  # rad/s: 2000 deg/s, where common gyros end
# Set between the real recordings of the corpus and the same ones in deg/s.
_STEADY, _TUMBLING = 0.1, 0.3  # rad of drift
_NOISE_RATIO = 1.2  # gyro's jitter in rad/s to accel's in m/s²; real IMUs stay under 0.7


def accel_unit(t: Array, gyro: Array, accel: Array, stated: str | None, notes: list[str]) -> str:
    """The stated unit if it gives gravity its size, or else the one that does."""
    typical = typical_size(accel)
    weakest, steady, strongest = np.quantile(_steady_parts(t, gyro, accel), [0.1, 0.5, 0.9])
    for unit in dict.fromkeys([stated or "m/s2", "m/s2", "g"]):
        size = units.size("accel", unit) / GRAVITY
        fits = 0.6 < typical * size < 2.5 and steady * size > 0.4 and steady > 0.35 * typical
        if unit == "g" != stated:  # a turn without gravity can also measure 1, but not all the time
            fits = fits and 0.93 < steady < 1.08 and weakest > 0.75 and strongest < 1.25
        if fits:
            if unit != (stated or "m/s2"):
                claim = f"is labelled {stated}" if stated else "has no unit"
                notes.append(f"accel {claim}, and typically measures {typical:.3g}: read as {unit}.")
            return unit
    if typical * units.size("accel", stated or "m/s2") < 0.6 * GRAVITY or steady <= 0.35 * typical:
        raise ValueError(
            f"accel averages {steady:.2g} {stated or ''}".rstrip() + "; expected gravity's 9.8 m/s² or 1 g. "
            "Gravity has probably been removed, as in a 'linear', 'free' or 'user' acceleration. "
            "Log the raw accelerometer. If this is the raw one, in g, give --accel-unit g."
        )
    likely = "mg" if 900 < typical < 1100 else f"with the m/s² in one count: about {GRAVITY / typical:.4g}"
    raise ValueError(
        f"accel typically measures {typical:.4g}; expected gravity's 9.8 m/s² or 1 g. "
        f"If it is not scaled, give --accel-unit {likely}."
    )


def gyro_unit(
    t: Array, gyro: Array, accel: Array, stated: str | None, likely: str | None, notes: list[str]
) -> str:
    """The gyro's unit, checked against the tilt that `accel`, in m/s², shows."""
    fast = float(np.quantile(np.linalg.norm(gyro[:: len(gyro) // _ROWS + 1], axis=1), 0.9))
    size = units.size("gyro", stated or "rad/s")
    windows = Windows(t, gyro, accel) if t[-1] - t[0] >= SHORTEST_LOG else None
    unturned, as_given, smaller, larger = (
        windows.drift(scale * size * _SAME) if windows else 0.0 for scale in (0, 1, _DEGREE, 1 / _DEGREE)
    )
    jitter = size * _jitter(gyro)
    beyond_belief = fast * size > _FULL_SCALE or (
        jitter > max(0.01, _NOISE_RATIO * _jitter(accel)) and as_given > 2 * smaller and smaller < _STEADY
    )
    # A drone's accel stays along its thrust while it tilts, so one of these alone does not refute a label.
    symptoms = [fast * size > 0.3 * _FULL_SCALE, as_given > max(_TUMBLING, 4 * smaller)]
    confirmed = as_given < 0.7 * unturned
    if not confirmed and (beyond_belief or (all(symptoms) if stated else any(symptoms))):
        if not stated and (likely == "deg/s" or smaller < 0.6 * unturned):
            notes.append(f"gyro has no unit, and reaches {fast:.3g}, which only fits deg/s: read as deg/s.")
            return "deg/s"
        cause = "in deg/s" if size == 1 else "in raw counts"
        raise ValueError(
            f"gyro reaches {fast:.3g}, which as {stated or 'rad/s'} does not fit the tilt that accel shows. "
            f"It is probably {cause}. Say which with --gyro-unit deg/s, rad/s, or the rad/s in one count."
        )
    if size < 1 and unturned > 0.02 and larger < 0.75 * min(unturned, as_given):
        raise ValueError(
            f"gyro is labelled {stated}, but only 57 times its turning fits the tilt that accel shows. "
            "It is probably in rad/s. Say which with --gyro-unit."
        )
    if windows and as_given > unturned > 0.05:
        _refuse_other_axes(windows, size, unturned)
    if not stated and not confirmed:
        notes.append("gyro has no unit: read as rad/s, which its size and noise fit. --gyro-unit overrides.")
    return stated or "rad/s"


def _refuse_other_axes(windows: Windows, size: float, unturned: float) -> None:
    turns = [np.diag(signs) @ axes for axes in permutations(_SAME) for signs in product((1, -1), repeat=3)]
    drifts = [windows.drift(size * turn) for turn in turns]
    if min(drifts) < 0.5 * unturned:
        best = turns[int(np.argmin(drifts))]
        axes = ", ".join("-" * int(row.sum() < 0) + "xyz"[np.abs(row).argmax()] for row in best)
        raise ValueError(
            f"gyro does not fit the tilt that accel shows, but its {axes} would: their axes differ. "
            "Reorder or negate them with --columns, or give --gyro-unit to go on as it is."
        )


def typical_size(vectors: Array) -> float:
    return float(np.median(np.linalg.norm(vectors[:: len(vectors) // _ROWS + 1], axis=1)))


def _jitter(vectors: Array) -> float:
    """The typical change between samples, those that merely repeat aside."""
    changes = np.linalg.norm(np.diff(vectors[:_ROWS], axis=0), axis=1)
    return float(np.median(changes[changes > 0])) if changes.any() else 0.0


def _steady_parts(t: Array, gyro: Array, accel: Array) -> Array:
    """The sizes of means over two seconds. Gravity stays in those, and a footstep averages out."""
    if t[-1] - t[0] < SHORTEST_LOG:
        return np.asarray(np.linalg.norm(accel.mean(axis=0)))
    windows = Windows(t, gyro, accel)
    means = [windows.held_still(scale * _SAME).mean(axis=1) for scale in (0, 1, _DEGREE)]  # whichever it is
    return np.asarray(np.linalg.norm(means, axis=-1).max(axis=0))
