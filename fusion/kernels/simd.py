"""Row operations on eight numbers at a time.

The state's size is known only at run time, where the compiler's own vector loops spend more on their checks
than on 16 or 24 columns. Rows must be padded to a multiple of `LANES`.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types

from fusion.kernels.jit import inline
from fusion.kernels.rotations import Buffer

LANES = 8
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class _Lanes(types.Type):
    pass


_LANES = _Lanes("lanes")
intrinsic: Callable[[Any], Any] = extending.intrinsic
extending.register_model(_Lanes)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _VECTOR)
)


def _address(context: Any, builder: Any, kind: Any, array: Any, row: Any, column: Any) -> Any:
    matrix = context.make_array(kind)(context, builder, array)
    index = builder.add(builder.mul(row, builder.extract_value(matrix.shape, 1)), column)
    return builder.bitcast(builder.gep(matrix.data, [index]), _VECTOR.as_pointer())


@intrinsic
def _load(_: Any, array: Any, row: Any, column: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, *arguments), align=8)

    return _LANES(array, types.intp, types.intp), emit


@intrinsic
def _store(_: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, array, *arguments[:3]), align=8)

    return types.void(array, types.intp, types.intp, _LANES), emit


@intrinsic
def _spread(_: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        single = builder.insert_element(_VECTOR(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), LANES)(None))

    return _LANES(types.float64), emit


@intrinsic
def _add_product(_: Any, total: Any, a: Any, b: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.fadd(
            arguments[0], builder.fmul(*arguments[1:], flags=["contract"]), flags=["contract"]
        )

    return _LANES(_LANES, _LANES, _LANES), emit


@inline
def clear_row(target: Buffer, i: int, width: int) -> None:
    for j in range(0, width, LANES):
        _store(target, i, j, _spread(0.0))


@inline
def put_row(target: Buffer, i: int, weight: float, source: Buffer, k: int, width: int) -> None:
    """target[i] = weight·source[k]"""
    for j in range(0, width, LANES):
        _store(target, i, j, _add_product(_spread(0.0), _spread(weight), _load(source, k, j)))


@inline
def add_row(target: Buffer, i: int, weight: float, source: Buffer, k: int, width: int) -> None:
    """target[i] += weight·source[k]"""
    for j in range(0, width, LANES):
        _store(target, i, j, _add_product(_load(target, i, j), _spread(weight), _load(source, k, j)))


@inline
def add_rows(
    target: Buffer, i: int, weights: Buffer, w: int, first: int, stop: int, source: Buffer, width: int
) -> None:
    """target[i : i + 3] += weights[w : w + 3, first:stop] @ source[first:stop]"""
    for j in range(0, width, LANES):
        a, b, c = _load(target, i, j), _load(target, i + 1, j), _load(target, i + 2, j)
        for k in range(first, stop):
            row = _load(source, k, j)
            a = _add_product(a, _spread(weights[w, k]), row)
            b = _add_product(b, _spread(weights[w + 1, k]), row)
            c = _add_product(c, _spread(weights[w + 2, k]), row)
        _store(target, i, j, a)
        _store(target, i + 1, j, b)
        _store(target, i + 2, j, c)
