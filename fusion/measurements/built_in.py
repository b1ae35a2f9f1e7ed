"""What the built-in models share: their arithmetic is in `kernels.sensor_models`."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from fusion._checks import Array, checked
from fusion.kernels import layout
from fusion.kernels.api import make_residual, model_at
from fusion.measurements.base import Measurement
from fusion.state import ERROR_SIZE, State


class BuiltIn(Measurement):
    """`lever_arm` is the sensor's place in body axes, in metres. Without a mounting, the body is the IMU."""

    model: ClassVar[int]
    sizes: ClassVar[tuple[int, ...]]
    components: ClassVar[str]  # what `sizes` mean, for an error message
    options: ClassVar[tuple[str, ...]] = ()  # the attributes that `states` depends on
    sealed = False  # the filter does more with it than to call its model, so a subclass cannot change that

    def __init_subclass__(cls) -> None:
        # A subclass that changes the model must not be bypassed by the kernel's.
        if cls.predict is not BuiltIn.predict and cls.jacobian is BuiltIn.jacobian:
            cls.jacobian = Measurement.jacobian  # type: ignore[method-assign, assignment]
        unchanged = all(
            getattr(cls, name) is getattr(BuiltIn, name) for name in ("predict", "residual", "jacobian")
        )
        if not unchanged and cls.sealed and "sealed" not in vars(cls):
            raise TypeError(
                f"{cls.__name__} changes a model that cannot be changed. Subclass fusion.Measurement."
            )
        cls.kernel_model = cls.model if unchanged else layout.IN_PYTHON

    def __init__(
        self,
        t: ArrayLike,
        value: ArrayLike,
        sigma: ArrayLike | None = None,
        *,
        cov: ArrayLike | None = None,
        name: str | None = None,
        lever_arm: ArrayLike | None = None,
        delay: float | None = None,
        delay_sigma: float | None = None,
    ) -> None:
        Measurement.__init__(self, t, value, sigma, cov=cov, name=name, delay=delay, delay_sigma=delay_sigma)
        if self.dimension not in self.sizes:
            raise ValueError(f"{self.name} has {self.dimension} components; expected {self.components}.")
        if lever_arm is not None:
            self.packed_rows[:, layout.LEVER_ARM : layout.EXTRA] = checked("lever_arm", lever_arm, 3)

    def _set_options(self, **options: Any) -> None:
        vars(self).update(options)
        self.states = self._added_states()

    def _added_states(self) -> Any:
        return {}

    def predict(self, state: State) -> Array:
        return self._evaluate(0, state)[0]

    def residual(self, measured: Array, predicted: Array) -> Array:
        row = self.packed_rows[0].copy()
        row[layout.VALUE : layout.VALUE + self.dimension] = measured
        make_residual(self.model, row, residual := np.array(predicted, np.float64))
        return residual

    def jacobian(self, state: State) -> Mapping[str, Array]:
        matrix = self._evaluate(0, state)[1]
        return {name: matrix[:, block] for name, block in self.jacobian_blocks.items()}

    def linearize(self, row: int, state: State) -> tuple[Array, Array]:
        if self.kernel_model == layout.IN_PYTHON:
            return Measurement.linearize(self[row], 0, state)
        predicted, matrix = self._evaluate(row, state)
        make_residual(self.model, self.packed_rows[row], predicted)
        return predicted, matrix

    def _evaluate(self, row: int, state: State) -> tuple[Array, Array]:
        added = [np.atleast_1d(state.added.get(name, spec.value)) for name, spec in self.states.items()]
        x = np.concatenate([state.vector, *added, state.angular_rate])
        z, H = np.zeros(layout.LARGEST_MODEL), np.zeros((layout.LARGEST_MODEL, len(x) - 4))
        rig = state.mounting.vector, state.earth, self.is_receiver
        model_at(self.model, self.packed_rows[row], x, ERROR_SIZE if added else 0, rig, z, H)
        return z[: self.dimension], H[: self.dimension]
