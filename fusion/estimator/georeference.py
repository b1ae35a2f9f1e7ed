"""Where on the Earth the frame lies. Satellite fixes are in metres before the filter meets them."""

import math
from collections.abc import Sequence
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from fusion.geodesy import Origin
from fusion.kernels import layout
from fusion.measurements.base import Measurement
from fusion.measurements.gnss import Gnss

_FASTEST = 515.0 / 111e3  # degrees a second; receivers for civil use stop at this speed


class Georeference(NamedTuple):
    """Unless given, the origin is the first fix, for as long as most fixes could have been reached from it.

    That is Boyer and Moore's majority vote: `votes` is the lead of such fixes, the `latest` of which is kept
    as t, latitude and longitude.
    """

    origin: Origin | None = None
    is_given: bool = False
    votes: int = 0
    latest: tuple[float, ...] = ()
    since: float = -math.inf  # when the origin last moved

    def after(self, t: float, latitude: float, longitude: float, height: float = 0.0) -> "Georeference":
        origin, _, votes, latest, since = self
        if latest:
            east = math.remainder(longitude - latest[2], 360.0) * math.cos(math.radians(latitude))
            if math.hypot(latitude - latest[1], east) > _FASTEST * max(abs(t - latest[0]), 1.0):
                if votes > 1:
                    return Georeference(origin, False, votes - 1, latest, since)
                origin, votes, since = None, 0, t
        place = origin or (latitude, longitude, height)
        return Georeference(place, False, votes + 1, (t, latitude, longitude), since)


def localized(
    reference: Georeference, series: Sequence[Measurement]
) -> tuple[Georeference, list[Measurement]]:
    """The reference after these measurements, and each fix among them in the frame of its own time."""
    changes = [(-math.inf, reference.origin)]
    fixes = [one for one in series if isinstance(one, Gnss) and not reference.is_given]
    timed = [pair for one in fixes for pair in zip(one.t.tolist(), one.value.tolist(), strict=True)]
    for t, place in sorted(timed, key=itemgetter(0)):
        if (reference := reference.after(t, *place)).origin != changes[-1][1]:
            changes.append((t, reference.origin))
    return reference, [_in_metres(one, changes) if isinstance(one, Gnss) else one for one in series]


def _in_metres(fixes: Gnss, changes: list[tuple[float, Origin | None]]) -> Measurement:
    local = fixes.in_frame(changes[-1][1] or (0.0, 0.0, 0.0))  # there is no origin only while there is no fix
    for (start, origin), (end, _) in pairwise(changes):
        if origin:
            rows = np.flatnonzero((fixes.t >= start) & (fixes.t < end))
            local.packed_rows[rows] = fixes[rows].in_frame(origin).packed_rows
    for t, _ in changes[2 if changes[0][1] is None else 1 :]:
        local.packed_rows[fixes.t == t, layout.NEW_ORIGIN] = 1.0
    return local
