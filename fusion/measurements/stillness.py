"""Standing still, when something other than the filter's own rest detector says so."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fusion.kernels import layout
from fusion.measurements.built_in import BuiltIn


class ZeroVelocity(BuiltIn):
    """At times `t`, the body does not move: a foot on the ground, or a robot with its brakes on."""

    model, sizes, components = layout.BODY_VELOCITY, (3,), "x, y, z"
    observes = layout.SEES_SPEED | layout.SEES_FORWARD_SPEED

    def __init__(self, t: ArrayLike, sigma: ArrayLike = 0.01, **options: Any) -> None:
        super().__init__(t, np.zeros((*np.shape(t), 3)), sigma, **options)


class ZeroRate(BuiltIn):
    """At times `t`, the body does not turn. `sigma` is the noise of one gyro sample, in rad/s."""

    model, sizes, components = layout.ZERO_RATE, (3,), "x, y, z"

    def __init__(self, t: ArrayLike, sigma: ArrayLike = 0.01, **options: Any) -> None:
        super().__init__(t, np.zeros((*np.shape(t), 3)), sigma, **options)
