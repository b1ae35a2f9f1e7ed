"""A prior's file, running: through onnxruntime, and for live steps compiled where its graph allows."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from fusion.priors.frontend import Features
from fusion.priors.memories import fingerprint
from learned.runtime.prior import LearnedPrior
from learned.runtime.spec import Spec
from learned.runtime.stepping.step import Step, Stepper


class FilePrior(LearnedPrior):
    """`session` is onnxruntime's, made from the bytes `content`."""

    def __init__(self, content: bytes, session: Any, spec: Spec, info: dict[str, Any]) -> None:
        self._content = content
        self._inputs = names = [given.name for given in session.get_inputs()]
        self._outputs = wanted = [output.name for output in session.get_outputs()]

        def engine(inputs: Sequence[Features]) -> Sequence[Features]:
            outputs: Sequence[Features] = session.run(wanted, dict(zip(names, inputs, strict=True)))
            return outputs

        state = [np.zeros(given.shape, np.float32) for given in session.get_inputs()[1:]]
        super().__init__(spec, engine, state, info, fingerprint(content))

    @cached_property
    def compiled_step(self) -> Step | None:
        shapes = [(1, 6, self.stride), *(part.shape for part in self.initial_state)]
        try:
            step = Step(self._content, dict(zip(self._inputs, shapes, strict=True)), self._outputs)
        except NotImplementedError:
            return None
        # onnxruntime has the last word on what a graph means, so a step is used only if it agrees.
        rng = np.random.default_rng(0)
        imu, *state = (rng.standard_normal(shape, np.float32) for shape in shapes)
        stepper = Stepper(step, state)
        pairs = zip([*stepper.advance(imu[0].T), *stepper.state()], self.engine([imu, *state]), strict=True)
        return step if all(a.shape == b.shape and np.allclose(a, b, 1e-4, 1e-4) for a, b in pairs) else None
