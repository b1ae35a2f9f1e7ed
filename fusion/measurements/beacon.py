"""Ranges to beacons, such as UWB anchors."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fusion._checks import Array, checked
from fusion.kernels import layout, tuning
from fusion.measurements.built_in import BuiltIn


class Range(BuiltIn):
    """The distance in metres to `beacon`: one x, y, z in the world's frame, or one for each sample."""

    model, sizes, components = layout.RANGE, (1,), "one distance"
    observes = layout.SEES_PLACE | layout.SEES_HEADING | layout.SEES_DISTANCE

    def __init__(
        self,
        t: ArrayLike,
        value: ArrayLike,
        sigma: ArrayLike | None = None,
        *,
        beacon: ArrayLike,
        **options: Any,
    ) -> None:
        super().__init__(t, value, sigma, **options)
        self.beacon[:] = checked("beacon", beacon, *([len(self)] if np.ndim(beacon) == 2 else []), 3)

    @property
    def beacon(self) -> Array:
        return self.packed_rows[:, layout.EXTRA : layout.VALUE]


def trilaterate(beacons: Array, ranges: Array, height: float) -> Array | None:
    """A rough position, or None if the beacons lie in a line.

    Beacons in one plane leave two solutions; the one nearer to `height` is taken.
    """
    centre = beacons.mean(axis=0)
    spread = beacons - centre
    for axes in (3, 2):
        if (
            len(beacons) > axes
            and np.linalg.svd(spread[:, :axes])[1][-1] > tuning.BEACON_SPREAD * len(beacons) ** 0.5
        ):
            # Less their mean, the squared ranges are linear in the position.
            squares = np.sum(spread**2, axis=1) - ranges**2
            found = np.linalg.lstsq(2 * spread[:, :axes], squares - squares.mean(), rcond=None)[0]
            if axes == 2:
                depth = np.sqrt(max(-squares.mean() - found @ found, 0.0))
                found = np.append(found, depth if height > centre[2] else -depth)
            position: Array = centre + found
            return position
    return None
