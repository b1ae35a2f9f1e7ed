"""The round, turning Earth, as seen from the world frame: the plane that touches WGS 84 at the origin.

`earth` is four numbers: 1 once the frame is tied to the Earth, the sine and cosine of the origin's latitude,
and the origin's height. With zeros, the Earth is flat and does not turn.
"""

import math

from fusion.kernels.buffers import Buffer
from fusion.kernels.jit import helper, inline
from fusion.kernels.layout import EARTH_RATE
from fusion.kernels.vectors import AXES, Vector, cross, dot, scaled

_A, _F = 6378137.0, 1 / 298.257223563  # the equator's radius, and the flattening
_E2 = _F * (2.0 - _F)
_EQUATOR_GRAVITY, _SOMIGLIANA = 9.7803253359, 1.93185265241e-3
GRADIENT = _EQUATOR_GRAVITY / _A  # m/s² for each metre
_SPIN_RATIO = 3.44978650684e-3  # of the centrifugal force to gravity, at the equator


@inline
def spin(earth: Buffer) -> Vector:
    """The Earth's angular rate."""
    return 0.0, EARTH_RATE * earth[2], EARTH_RATE * earth[1]


@helper
def vertical(earth: Buffer, p: Vector) -> tuple[Vector, float]:
    """The direction of up at `p`, and its height above the origin's. By one step of Bowring's method."""
    if not earth[0]:
        return AXES[2], p[2]
    s, c, height = earth[1], earth[2], earth[3]
    normal = _A / math.sqrt(1.0 - _E2 * s * s)
    x = (normal + height + p[2]) * c - s * p[1]  # Earth-fixed axes, with x in the origin's meridian
    z = (normal * (1.0 - _E2) + height + p[2]) * s + c * p[1]
    r = max(math.sqrt(x * x + p[0] * p[0]), 1e-9)
    shrink = 1.0 / math.sqrt(z * z + ((1.0 - _F) * r) ** 2)
    rise = z + _E2 * _A / (1.0 - _F) * (z * shrink) ** 3
    run = r - _E2 * _A * ((1.0 - _F) * r * shrink) ** 3
    length = math.sqrt(rise * rise + run * run)
    sine, cosine = rise / length, run / length
    up = cosine * p[0] / r, c * sine - s * cosine * x / r, s * sine + c * cosine * x / r
    return up, r * cosine + z * sine - _A * math.sqrt(1.0 - _E2 * sine * sine) - height


@helper
def local_axes(earth: Buffer, p: Vector) -> tuple[Vector, Vector, Vector]:
    """East, north and up at `p`."""
    up = vertical(earth, p)[0]
    east = cross(spin(earth), up)
    length = math.sqrt(dot(east, east))
    if not length:  # a flat Earth, or a pole
        return AXES
    east = scaled(1.0 / length, east)
    return east, cross(up, east), up


@helper
def normal_gravity(earth: Buffer, up: Vector, height: float) -> float:
    """By Somigliana's formula, where `vertical` gave these."""
    square = (earth[2] * up[1] + earth[1] * up[2]) ** 2
    at_sea = _EQUATOR_GRAVITY * (1.0 + _SOMIGLIANA * square) / math.sqrt(1.0 - _E2 * square)
    radius = _A / (1.0 + _F + _SPIN_RATIO - 2.0 * _F * square)
    return float(at_sea * (radius / (radius + earth[3] + height)) ** 2)
