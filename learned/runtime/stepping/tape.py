"""Recording arithmetic as the machine's instructions.

A value is a constant array, or an array of the addresses at which its numbers will lie. So whatever only
rearranges numbers is done once, by NumPy on the addresses, and costs nothing in a step.
"""

from itertools import pairwise

import numpy as np

from learned.runtime.stepping import machine

ADDRESS = np.dtype(np.uint32)  # no constant has this type
_SHORTEST_COPY = 16  # numbers in a row; shorter runs are gathered one by one
_MOST_ROWS = 6  # beyond it, onnxruntime's matrix products are the quicker

# By ONNX's name: the function for constants, and the instruction for numbers that vary.
ELEMENTWISE: dict[str, tuple[np.ufunc, int]] = {
    "Add": (np.add, machine.ADD),
    "Sub": (np.subtract, machine.SUBTRACT),
    "Mul": (np.multiply, machine.MULTIPLY),
    "Div": (np.divide, machine.DIVIDE),
    "Max": (np.maximum, machine.MAXIMUM),
    "Min": (np.minimum, machine.MINIMUM),
    "Abs": (np.abs, machine.ABS),
    "Exp": (np.exp, machine.EXP),
    "Log": (np.log, machine.LOG),
    "Sqrt": (np.sqrt, machine.SQRT),
    "Floor": (np.floor, machine.FLOOR),
    "Sin": (np.sin, machine.SIN),
    "Cos": (np.cos, machine.COS),
}


def varies(value: np.ndarray) -> bool:
    return bool(value.dtype == ADDRESS)


class _Pile:
    """Arrays laid end to end."""

    def __init__(self, dtype: type) -> None:
        self._parts: list[np.ndarray] = [np.empty(0, dtype)]
        self._size = 0

    def add(self, values: np.ndarray) -> int:
        self._parts.append(values.astype(self._parts[0].dtype, copy=False).ravel())
        self._size += values.size
        return self._size - values.size

    def joined(self) -> np.ndarray:
        return np.concatenate(self._parts)


class Tape:
    def __init__(self) -> None:
        self._instructions: list[tuple[int, ...]] = []
        self._indices, self._matrices, self._numbers = _Pile(np.uint32), _Pile(np.float32), _Pile(np.float32)

    def finished(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The arguments of `machine.execute`."""
        piles = self._indices.joined(), self._matrices.joined(), self._numbers.joined()
        return np.array(self._instructions, np.int64), *piles

    def placed(self, value: np.ndarray) -> np.ndarray:
        """The addresses of a value; a constant is given some."""
        if varies(value):
            return value
        first = self._numbers.add(value)
        return np.arange(first, first + value.size, dtype=ADDRESS).reshape(value.shape)

    def reserved(self, *shape: int) -> np.ndarray:
        return self.placed(np.zeros(shape, np.float32))

    def copy(self, value: np.ndarray, to: int) -> None:
        addresses = self.placed(value).ravel()
        edges = [0, *np.flatnonzero(addresses[1:] != addresses[:-1] + 1) + 1, len(addresses)]
        if len(addresses) < _SHORTEST_COPY * (len(edges) - 1):
            self._record(machine.GATHER, to, 0, self._indices.add(addresses), len(addresses))
        else:
            for first, stop in pairwise(edges):
                self._record(machine.COPY, to + first, addresses[first], 0, stop - first)

    def apply(self, name: str, *operands: np.ndarray | float) -> np.ndarray:
        function, code = ELEMENTWISE[name]
        values = [np.asarray(operand) for operand in operands]
        if not any(map(varies, values)):
            return np.asarray(function(*values))
        shape = np.broadcast(*values).shape
        starts = [self._in_a_row(x if x.shape == shape else np.broadcast_to(x, shape)) for x in values]
        out = self.reserved(*shape)
        self._record(code, out.flat[0], starts[0], starts[-1], out.size)
        return out

    def sum(self, value: np.ndarray, axis: int) -> np.ndarray:
        """The sum along an axis, which is kept."""
        terms = np.moveaxis(value, axis, 0)
        out = self.reserved(*terms.shape[1:])
        self._record(machine.SUM, out.flat[0], self._in_a_row(terms), 0, out.size, len(terms))
        return np.expand_dims(out, axis)

    def product(self, value: np.ndarray, matrix: np.ndarray) -> np.ndarray:
        depth, count = matrix.shape
        rows = value.size // depth
        if varies(matrix) or value.shape[-1] != depth or rows > _MOST_ROWS:
            raise NotImplementedError("a product of more than a few vectors with a fixed matrix")
        first, weights = self._in_a_row(value), self._matrices.add(matrix)
        out = self.reserved(*value.shape[:-1], count)
        for row in range(rows):
            self._record(machine.PRODUCT, out.flat[row * count], first + row * depth, weights, count, depth)
        return out

    def _in_a_row(self, value: np.ndarray) -> int:
        """Where the value's numbers lie one after another."""
        addresses = self.placed(value).ravel()
        if (addresses[1:] == addresses[:-1] + 1).all():
            return int(addresses[0])
        first = int(self.reserved(len(addresses))[0])
        self.copy(addresses, first)
        return first

    def _record(self, code: int, out: int, a: int, b: int, count: int, depth: int = 0) -> None:
        self._instructions.append((code, out, a, b, count, depth))
