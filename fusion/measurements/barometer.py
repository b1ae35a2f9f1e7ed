"""Height from air pressure."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fusion._checks import checked
from fusion.kernels import layout
from fusion.measurements.added_state import AddedState
from fusion.measurements.built_in import BuiltIn

_NOISE = 0.3  # m
_SEA_LEVEL, _SCALE_HEIGHT, _EXPONENT = 101_325.0, 44_330.8, 0.190263  # the standard atmosphere: Pa, m
_PRESSURES = (5_000.0, 120_000.0)  # Pa


class Barometer(BuiltIn):
    """Pressure height in metres, from any zero. The weather moves that zero by `drift` m/√s."""

    model, sizes, components = layout.HEIGHT, (1,), "one height"
    observes, options = layout.SEES_PLACE, ("drift",)
    drift: float

    def __init__(
        self,
        t: ArrayLike,
        value: ArrayLike,
        sigma: ArrayLike | None = None,
        *,
        drift: float = 0.02,
        **options: Any,
    ) -> None:
        super().__init__(
            t, value, _NOISE if sigma is None and options.get("cov") is None else sigma, **options
        )
        self._set_options(drift=drift)

    @classmethod
    def from_pressure(
        cls, t: ArrayLike, pascals: ArrayLike, sigma: ArrayLike | None = None, **options: Any
    ) -> Barometer:
        """The noise is still in metres."""
        pressure = checked("pascals", pascals, *np.shape(t))
        if (wrong := (pressure < _PRESSURES[0]) | (pressure > _PRESSURES[1])).any():
            raise ValueError(
                f"a pressure is {pressure[wrong][0]}; expected about 100000. Give Pa, not hPa or kPa."
            )
        return cls(t, _SCALE_HEIGHT * (1 - (pressure / _SEA_LEVEL) ** _EXPONENT), sigma, **options)

    def _added_states(self) -> dict[str, AddedState]:
        return {f"{self.name}.offset": AddedState(walk=self.drift, takes_jumps=True)}
