"""Heading, from two antennas or a compass that does its own sums."""

from fusion.kernels import layout
from fusion.measurements.built_in import BuiltIn


class Heading(BuiltIn):
    """The direction of the body's x axis, in radians anticlockwise from the world's x axis (east).

    A compass bearing in degrees is `np.radians(90 - bearing)`.
    """

    model, sizes, components = layout.HEADING, (1,), "one angle"
    observes = layout.SEES_HEADING | layout.SEES_HEADING_AT_REST
