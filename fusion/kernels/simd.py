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


class _Matrix:
    """A two-dimensional array in the code that is being emitted."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        self._builder, self._array = builder, context.make_array(kind)(context, builder, value)

    def number(self, row: Any, column: Any, below: int = 0) -> Any:
        emit, width = self._builder, self._builder.extract_value(self._array.shape, 1)
        return emit.gep(self._array.data, [emit.add(emit.mul(emit.add(row, row.type(below)), width), column)])

    def lanes(self, row: Any, column: Any, below: int = 0) -> Any:
        return self._builder.bitcast(self.number(row, column, below), _VECTOR.as_pointer())


def _add_product(builder: Any, total: Any, number: Any, lanes: Any) -> Any:
    single = builder.insert_element(_VECTOR(None), number, ir.IntType(32)(0))
    spread = builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), LANES)(None))
    product = builder.fmul(spread, builder.load(lanes, align=8), flags=["contract"])
    return builder.fadd(total, product, flags=["contract"])


def _row_operation(adds: bool, reads: bool = True) -> Any:
    def operation(_: Any, target: Any, i: Any, weight: Any, source: Any, k: Any, width: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, given: Any) -> None:
            to, of = _Matrix(context, builder, target, given[0]), _Matrix(context, builder, source, given[3])
            _, i, weight, _, k, width = given
            with _loop(builder, width.type(0), width, LANES) as j:
                total = builder.load(to.lanes(i, j), align=8) if adds else _VECTOR(None)
                total = _add_product(builder, total, weight, of.lanes(k, j)) if reads else total
                builder.store(total, to.lanes(i, j), align=8)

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
        rows, by = _Matrix(context, builder, matrix, given[0]), _Matrix(context, builder, weights, given[2])
        _, i, _, w, first, stop, width = given
        with _loop(builder, width.type(0), width, LANES) as j:
            sums, before = [builder.load(rows.lanes(i, j, n), align=8) for n in range(3)], builder.block
            with _loop(builder, first, stop, 1) as k:
                for n, total in enumerate([builder.phi(_VECTOR) for _ in sums]):
                    total.add_incoming(sums[n], before)
                    sums[n] = _add_product(builder, total, builder.load(by.number(w, k, n)), rows.lanes(k, j))
                    total.add_incoming(sums[n], builder.block)
            for n, total in enumerate(sums):
                builder.store(total, rows.lanes(i, j, n), align=8)

    return types.void(matrix, _INDEX, weights, *[_INDEX] * 4), emit
