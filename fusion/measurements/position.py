"""Position and velocity in the world's frame."""

from fusion.kernels import layout
from fusion.measurements.built_in import BuiltIn


class Position(BuiltIn):
    """A point's position in metres: x, y, z, or x, y alone."""

    model, sizes, components = layout.POSITION, (2, 3), "x, y, z, or x, y alone"
    observes = layout.SEES_PLACE | layout.SEES_HEADING


class Velocity(BuiltIn):
    """A point's velocity in m/s, in world axes: x, y, z, or x, y alone."""

    model, sizes, components = layout.VELOCITY, (2, 3), "x, y, z, or x, y alone"
    observes = layout.SEES_PLACE | layout.SEES_HEADING
