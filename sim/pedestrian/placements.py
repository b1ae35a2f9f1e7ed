"""The ways to carry a device."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from sim.pedestrian.harmonics import MEASURED, ORDERS, ROLL, Pattern

Vector = tuple[float, float, float]


@dataclass(frozen=True)
class Placement:
    """Where a device rides. Vectors are forward, left, up; angles are roll, pitch, yaw."""

    walking: tuple[Pattern, ...]  # each walk draws one
    running: Pattern
    offset: Vector  # m, of the pivot from the axis that the person turns about
    fidget: Vector  # rad, of turning that has nothing to do with gait
    slack: float  # m, of movement likewise
    tilt: tuple[float, float] | None = None  # rad, the range of the top edge's elevation; None for any mount
    arm: tuple[float, float] = (0.0, 0.0)  # m, the range of the device's distance below the pivot
    hangs: bool = False  # the arm is a free pendulum
    rolls: bool = False  # on wheels, so neither stairs nor running

    def mount(self, rng: np.random.Generator) -> Rotation:
        """Sensor axes to the carrier's. A phone's y axis points to its top edge, and z out of its screen."""
        if self.tilt is None:
            return Rotation.from_quat(rng.standard_normal(4))
        angles = [-np.pi / 2 + rng.normal(0, 0.12), rng.uniform(*self.tilt), rng.normal(0, 0.1)]
        return Rotation.from_euler("ZXY", angles)


def _arm_swing(shoulder: Pattern) -> Pattern:
    """The shoulder's travel with the hand's rotation, so that the arm adds its own centripetal force."""
    hand = MEASURED["swung"]
    swing = shoulder.scaled((hand.speed / shoulder.speed) ** np.array([1, 0.5, 1.6, 0, 0, 0]))
    # The table's phases follow the hand's bounce, which lags the trunk's by a tenth of a stride.
    swing.harmonics[ROLL:] = hand.harmonics[ROLL:] * np.exp(-0.6j * ORDERS)
    swing.irregular[ROLL:] = hand.irregular[ROLL:]
    return swing._replace(speed=hand.speed)


# The corpus has no trunk, bag or trolley to measure. The neck shields the head from the trunk's fore-aft
# jolts and yaw, so the trunk is the head with more of both. A handle passes on only surge and weave.
_HEAD = MEASURED["head"]
_CHEST = _HEAD.scaled((2.6, 0.9, 1.0, 0.9, 1.0, 2.2))
_WAIST = _HEAD.scaled((4.0, 1.2, 1.05, 1.5, 1.3, 2.6))
_SHOULDER = _HEAD.scaled((2.0, 0.8, 0.9, 1.0, 1.0, 2.0))
_RUNNING_TRUNK = MEASURED["running_pocket"].scaled((0.6, 0.45, 0.95, 0.4, 0.2, 0.7))
_TROLLEY = Pattern(
    1.0,
    _HEAD.harmonics * np.array([0.7, 0.2, 0.01, 0.02, 0.02, 0.3])[:, None] / np.maximum(ORDERS / 2, 1) ** 2,
    np.array([0.3, 0.3, 0.45, 0.025, 0.025, 0.04]),
)
_HEAVY_TROLLEY = Pattern(1.0, 0.1 * _TROLLEY.harmonics, np.array([0.1, 0.1, 0.08, 0.008, 0.008, 0.02]))
_CUSHIONED = (MEASURED["texting"], MEASURED["texting"].scaled((0.5,) * 6))  # by arms that hold a weight
_IN_HAND = (MEASURED["flat"], MEASURED["flat"], MEASURED["texting"])
_POCKETS = (MEASURED["front_pocket"], MEASURED["front_pocket"], MEASURED["back_pocket"])
_RUNNING_HAND = MEASURED["running_hand"]

PLACEMENTS = {
    "held": Placement(_IN_HAND, _RUNNING_HAND, (0.3, -0.08, 1.15), (0.04, 0.05, 0.06), 0.012, tilt=(0, 0.8)),
    "swung": Placement(
        (_arm_swing(_SHOULDER),), _RUNNING_HAND, (0, -0.22, 1.3), (0.04, 0.05, 0.12), 0.008, arm=(0.38, 0.58)
    ),
    "pocket": Placement(_POCKETS, MEASURED["running_pocket"], (0.05, -0.13, 0.8), (0.015, 0.02, 0.04), 0.004),
    "bag": Placement(
        (_SHOULDER,), _RUNNING_TRUNK, (-0.05, -0.2, 1.2), (0.02, 0.02, 0.1), 0.006, arm=(0.1, 0.5), hangs=True
    ),
    "trolley": Placement(
        (_TROLLEY, _HEAVY_TROLLEY), _TROLLEY, (0.4, 0, 0.8), (0, 0, 0), 0.0, tilt=(0, 0.2), rolls=True
    ),
    "body": Placement((_CHEST, _WAIST), _RUNNING_TRUNK, (0.12, 0, 1.15), (0.01, 0.02, 0.04), 0.004),
    "head": Placement((_HEAD,), _RUNNING_TRUNK, (0.05, 0, 1.65), (0.02, 0.07, 0.15), 0.008),
    "ear": Placement((MEASURED["ear"],), _RUNNING_TRUNK, (0.05, -0.1, 1.55), (0.03, 0.05, 0.1), 0.008),
    "waved": Placement(_CUSHIONED, _RUNNING_HAND, (0.35, 0, 1.25), (0.25, 0.25, 0.2), 0.09),
}
