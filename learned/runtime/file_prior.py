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


class OnnxEngine:
    def __init__(self, content: bytes, threads: int) -> None:
        import onnxruntime

        self.content, self._threads = content, threads
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 4
        # From bytes, so that the graph cannot name other files as its weights.
        self.session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        self.inputs = [given.name for given in self.session.get_inputs()]
        self.outputs = [output.name for output in self.session.get_outputs()]

    def __call__(self, inputs: Sequence[Features]) -> Sequence[Features]:
        return list(self.session.run(self.outputs, dict(zip(self.inputs, inputs, strict=True))))

    def __reduce__(self) -> tuple[type, tuple[bytes, int]]:
        return OnnxEngine, (self.content, self._threads)


class FilePrior(LearnedPrior):
    engine: OnnxEngine

    def __init__(self, engine: OnnxEngine, spec: Spec, info: dict[str, Any]) -> None:
        state = [np.zeros(given.shape, np.float32) for given in engine.session.get_inputs()[1:]]
        super().__init__(spec, engine, state, info, fingerprint(engine.content))

    @cached_property
    def compiled_step(self) -> Step | None:
        shapes = [(1, 6, self.stride), *(part.shape for part in self.initial_state)]
        try:
            step = Step(
                self.engine.content, dict(zip(self.engine.inputs, shapes, strict=True)), self.engine.outputs
            )
        except NotImplementedError:
            return None
        # onnxruntime has the last word on what a graph means, so a step is used only if it agrees.
        rng = np.random.default_rng(0)
        imu, *state = (rng.standard_normal(shape, np.float32) for shape in shapes)
        stepper = Stepper(step, state)
        pairs = zip([*stepper.advance(imu[0].T), *stepper.state()], self.engine([imu, *state]), strict=True)
        return step if all(a.shape == b.shape and np.allclose(a, b, 1e-4, 1e-4) for a, b in pairs) else None
