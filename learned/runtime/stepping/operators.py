"""ONNX's operators, on a tape. Each takes its node's inputs, and its attributes as keywords."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
from numpy import ndarray

from learned.runtime.stepping.graph import DTYPES
from learned.runtime.stepping.tape import ELEMENTWISE, Tape, varies

_LONGEST_DOT = 3  # between numbers that vary, as in a covariance and its root


def _elementwise(name: str, tape: Tape, *operands: ndarray) -> ndarray:
    return tape.apply(name, *operands)


def _divide(tape: Tape, a: ndarray, b: ndarray) -> ndarray:
    quotient = tape.apply("Div", a, b)
    return quotient.astype(a.dtype) if a.dtype.kind == "i" else quotient  # sizes stay whole numbers


def _sigmoid(tape: Tape, x: ndarray, *, steepness: float = 1.0, height: float = 1.0) -> ndarray:
    decay = tape.apply("Exp", tape.apply("Mul", x, -steepness))
    return tape.apply("Div", height, tape.apply("Add", decay, 1.0))


def _clip(tape: Tape, x: ndarray, low: ndarray | None = None, high: ndarray | None = None) -> ndarray:
    x = x if low is None else tape.apply("Max", x, low)
    return x if high is None else tape.apply("Min", x, high)


def _sum(tape: Tape, x: ndarray, axes: Sequence[int], keepdims: int = 1) -> ndarray:
    for axis in axes:
        x = tape.sum(x, axis)
    return x if keepdims else x.squeeze(tuple(axes))


def _mean(tape: Tape, x: ndarray, axes: Sequence[int], keepdims: int = 1) -> ndarray:
    total = _sum(tape, x, axes, keepdims)
    return tape.apply("Mul", total, total.size / x.size)


def _running_sum(tape: Tape, x: ndarray, axis: ndarray) -> ndarray:
    return np.stack(list(accumulate(np.moveaxis(x, int(axis), 0), partial(tape.apply, "Add"))), int(axis))


def _layer_norm(tape: Tape, x: ndarray, scale: ndarray, bias: ndarray, axis: int, epsilon: float) -> ndarray:
    axes = range(axis % x.ndim, x.ndim)
    x = tape.apply("Sub", x, _mean(tape, x, axes))
    variance = tape.apply("Add", _mean(tape, tape.apply("Mul", x, x), axes), epsilon)
    x = tape.apply("Div", x, tape.apply("Sqrt", variance))
    return tape.apply("Add", tape.apply("Mul", x, scale), bias)


def _conv(tape: Tape, x: ndarray, weight: ndarray, *, group: int, **layout: list[int]) -> ndarray:
    if x.shape[2:] != weight.shape[2:] or any(layout["pads"]):
        raise NotImplementedError("a convolution with more than one output in time")
    taps, kernels = (
        np.split(x.reshape(len(x), -1), group, 1),
        np.split(weight.reshape(len(weight), -1), group),
    )
    products = [tape.product(one, kernel.T) for one, kernel in zip(taps, kernels, strict=True)]
    return np.concatenate(products, axis=1)[..., None]


def _matmul(tape: Tape, a: ndarray, b: ndarray) -> ndarray:
    if varies(b) and min(a.ndim, b.ndim) > 1 and a.shape[-1] <= _LONGEST_DOT:
        return _sum(tape, tape.apply("Mul", a[..., None], b[..., None, :, :]), [-2], keepdims=0)
    return tape.product(a, b)


def _at_least(_: Tape, a: ndarray, b: ndarray) -> ndarray:
    if varies(a) or varies(b):
        raise NotImplementedError("a comparison of numbers that vary")
    return a >= b


def _concat(tape: Tape, *parts: ndarray, axis: int) -> ndarray:
    return np.concatenate([tape.placed(part) for part in parts] if any(map(varies, parts)) else parts, axis)


def _slice(_: Tape, x: ndarray, starts: ndarray, ends: ndarray, axes: ndarray, steps: Any = None) -> ndarray:
    cuts = [slice(None)] * x.ndim
    for i, axis in enumerate(axes):
        cuts[axis] = slice(starts[i], ends[i], None if steps is None else steps[i])
    return x[tuple(cuts)]


def _reshape(_: Tape, x: ndarray, shape: ndarray, allowzero: int = 0) -> ndarray:
    return x.reshape([size if size or allowzero else x.shape[i] for i, size in enumerate(shape)])


def _cast(_: Tape, x: ndarray, to: int) -> ndarray:
    if varies(x) and DTYPES[to] != "<f4":
        raise NotImplementedError("arithmetic in another type than float32")
    return x if varies(x) else x.astype(DTYPES[to])


OPERATORS: dict[str, Callable[..., Any]] = {
    # ONNX's Max and Min take any number of inputs, and the machine's take two.
    **{name: partial(_elementwise, name) for name in ELEMENTWISE if name not in ("Max", "Min")},
    "Div": _divide,
    "Neg": lambda tape, x: tape.apply("Mul", x, -1),
    "Sigmoid": _sigmoid,
    "Tanh": lambda tape, x: tape.apply("Sub", _sigmoid(tape, x, steepness=2.0, height=2.0), 1.0),
    "Clip": _clip,
    "ReduceSum": _sum,
    "ReduceMean": _mean,
    "CumSum": _running_sum,
    "LayerNormalization": _layer_norm,
    "MatMul": _matmul,
    "GreaterOrEqual": _at_least,
    "Conv": _conv,
    "Constant": lambda _, value: value,
    "ConstantOfShape": lambda _, shape, value: np.full(shape, value[0]),
    "Expand": lambda _, x, shape: np.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(shape))),
    "Tile": lambda _, x, repeats: np.tile(x, repeats),
    "Identity": lambda _, x: x,
    "Shape": lambda _, x: np.array(x.shape),
    "Cast": _cast,
    "Concat": _concat,
    "Slice": _slice,
    "Split": lambda _, x, sizes, axis=0: np.split(x, sizes.cumsum()[:-1], axis),
    "Gather": lambda _, x, indices, axis=0: x.take(indices, axis),
    "Reshape": _reshape,
    "Transpose": lambda _, x, perm: x.transpose(perm),
    "Squeeze": lambda _, x, axes: x.squeeze(tuple(axes)),
    "Unsqueeze": lambda _, x, axes: np.expand_dims(x, tuple(axes)),
}
