"""Row operations on eight numbers at a time.

The state's size is known only at run time, where the compiler's own vector loops spend more on their checks
than on 16 or 24 columns. Rows must be padded to a multiple of `LANES`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import extending, types

from fusion.kernels.buffers import Buffer
from fusion.kernels.jit import inline

LANES = 8
_VECTOR, _INDEX = ir.VectorType(ir.DoubleType(), LANES), types.intp
intrinsic: Callable[[Any], Any] = extending.intrinsic


@contextmanager
def _loop(builder: Any, first: Any, stop: Any, step: int) -> Iterator[Any]:
    """One that runs at least once, and is not unrolled: that would double the time to compile."""
    before, body = builder.block, builder.append_basic_block()
    builder.branch(body)
    builder.position_at_end(body)
    index = builder.phi(stop.type)
    index.add_incoming(first, before)
    yield index
    index.add_incoming(following := builder.add(index, stop.type(step)), builder.block)
    name = ir.MDValue(builder.module, (), str(len(builder.module.metadata)))
    name.operands = name, builder.module.add_metadata(["llvm.loop.unroll.disable"])
    after = builder.append_basic_block()
    builder.cbranch(builder.icmp_signed("<", following, stop), body, after).set_metadata("llvm.loop", name)
    builder.position_at_end(after)


def _address(context: Any, builder: Any, kind: Any, array: Any, row: Any, column: Any) -> Any:
    matrix = context.make_array(kind)(context, builder, array)
    return builder.gep(
        matrix.data, [builder.add(builder.mul(row, builder.extract_value(matrix.shape, 1)), column)]
    )


def _lanes(builder: Any, address: Any) -> Any:
    return builder.bitcast(address, _VECTOR.as_pointer())


def _add_product(builder: Any, total: Any, number: Any, address: Any) -> Any:
    single = builder.insert_element(_VECTOR(None), number, ir.IntType(32)(0))
    spread = builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), LANES)(None))
    product = builder.fmul(spread, builder.load(_lanes(builder, address), align=8), flags=["contract"])
    return builder.fadd(total, product, flags=["contract"])


def _row_operation(adds: bool, reads: bool = True) -> Any:
    def operation(_: Any, target: Any, i: Any, weight: Any, source: Any, k: Any, width: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, given: Any) -> None:
            with _loop(builder, given[5].type(0), given[5], LANES) as j:
                place = _lanes(builder, _address(context, builder, target, *given[:2], j))
                total = builder.load(place, align=8) if adds else _VECTOR(None)
                if reads:
                    total = _add_product(
                        builder, total, given[2], _address(context, builder, source, *given[3:5], j)
                    )
                builder.store(total, place, align=8)

        return types.void(target, _INDEX, types.float64, source, _INDEX, _INDEX), emit

    return intrinsic(operation)


put_row = _row_operation(adds=False)  # target[i] = weight·source[k]
add_row = _row_operation(adds=True)  # target[i] += weight·source[k]
_put_zeros = _row_operation(adds=False, reads=False)


@inline
def clear_row(target: Buffer, i: int, width: int) -> None:
    _put_zeros(target, i, 0.0, target, i, width)


@intrinsic
def add_rows(_: Any, matrix: Any, i: Any, weights: Any, w: Any, first: Any, stop: Any, width: Any) -> Any:
    """matrix[i : i + 3] += weights[w : w + 3, first:stop] @ matrix[first:stop]"""

    def emit(context: Any, builder: Any, _: Any, given: Any) -> None:
        rows, i, factors, w, first, stop, width = given
        with _loop(builder, width.type(0), width, LANES) as j:
            places = [
                _lanes(builder, _address(context, builder, matrix, rows, builder.add(i, i.type(n)), j))
                for n in range(3)
            ]
            starts, before = [builder.load(place, align=8) for place in places], builder.block
            with _loop(builder, first, stop, 1) as k:
                totals, sums = [builder.phi(_VECTOR) for _ in places], []
                for n, (total, start) in enumerate(zip(totals, starts, strict=True)):
                    weight = builder.load(
                        _address(context, builder, weights, factors, builder.add(w, w.type(n)), k)
                    )
                    sums.append(
                        _add_product(builder, total, weight, _address(context, builder, matrix, rows, k, j))
                    )
                    total.add_incoming(start, before)
                    total.add_incoming(sums[-1], builder.block)
            for place, total in zip(places, sums, strict=True):
                builder.store(total, place, align=8)

    return types.void(matrix, _INDEX, weights, *[_INDEX] * 4), emit
