"""A sequence network's graph, compiled for one stride of samples."""

from collections.abc import Mapping, Sequence

import numpy as np

from fusion.priors.frontend import Features
from learned.runtime.stepping.graph import read_graph
from learned.runtime.stepping.machine import execute
from learned.runtime.stepping.operators import OPERATORS
from learned.runtime.stepping.tape import Tape

_Place = tuple[slice, tuple[int, ...]]


class Step:
    """The instructions and weights, which streams share.

    `inputs` gives the shapes of the samples and then of the state; `outputs` ends with the next state.
    Raises NotImplementedError for a graph that is better left to onnxruntime.
    """

    def __init__(self, content: bytes, inputs: Mapping[str, Sequence[int]], outputs: Sequence[str]) -> None:
        tape = Tape()
        given = {name: tape.reserved(*shape) for name, shape in inputs.items()}
        try:
            values = _traced(tape, content, given)
        except (LookupError, TypeError, ValueError) as error:
            raise NotImplementedError(f"an operator or option of this graph: {error!r}") from error
        # The old state is read to the last, so the new one is put together elsewhere first.
        results = [tape.reserved(*values[name].shape) for name in outputs]
        for name, result in zip(outputs, results, strict=True):
            tape.copy(values[name], result.flat[0])
        imu, *state = given.values()
        count = len(results) - len(state)
        for old, new in zip(state, results[count:], strict=True):
            if old.shape != new.shape:
                raise NotImplementedError("a state that changes its shape")
            tape.copy(new, old.flat[0])
        *self.program, self.blank = tape.finished()
        self.imu = _place(imu)[0]
        self.state, self.results = ([_place(one) for one in part] for part in (state, results[:count]))


class Stepper:
    """One stream's run of a step."""

    def __init__(self, step: Step, state: Sequence[Features]) -> None:
        self._step, self._numbers = step, step.blank.copy()
        for (where, _), part in zip(step.state, state, strict=True):
            self._numbers[where] = part.ravel()

    def state(self) -> list[Features]:
        return self._read(self._step.state)

    def advance(self, features: Features) -> Sequence[Features]:
        """The outputs for one stride's features."""
        self._numbers[self._step.imu] = features.ravel("F")
        execute(*self._step.program, self._numbers)
        return self._read(self._step.results)

    def _read(self, places: list[_Place]) -> list[Features]:
        return [self._numbers[where].reshape(shape).copy() for where, shape in places]


def _traced(tape: Tape, content: bytes, given: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    nodes, values = read_graph(content)
    values |= given
    for node in nodes:
        operands = (values[name] if name else None for name in node.inputs)
        made = OPERATORS[node.operator](tape, *operands, **node.attributes)
        values.update(zip(node.outputs, made if isinstance(made, list) else [np.asarray(made)], strict=True))
    return values


def _place(addresses: np.ndarray) -> _Place:
    first = int(addresses.flat[0])
    return slice(first, first + addresses.size), addresses.shape
