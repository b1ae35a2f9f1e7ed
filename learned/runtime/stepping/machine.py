"""The kernel that runs a list of instructions over one flat array of numbers."""

import numpy as np

from fusion.kernels.jit import helper, kernel

# An instruction is (code, out, a, b, count, depth). It fills `count` numbers from the address `out` on.
COPY, GATHER, PRODUCT, SUM = range(4)
ADD, SUBTRACT, MULTIPLY, DIVIDE, MAXIMUM, MINIMUM = range(4, 10)
ABS, EXP, LOG, SQRT, FLOOR, SIN, COS = range(10, 17)


@helper
def _product(out: np.ndarray, x: np.ndarray, matrix: np.ndarray) -> None:
    """Four rows at a time, from the matrix's four quarters: the processor then fetches ahead in each."""
    n, quarter = len(out), len(x) // 4
    for j in range(n):
        out[j] = 0.0
    for k0 in range(quarter):
        k1, k2, k3 = k0 + quarter, k0 + 2 * quarter, k0 + 3 * quarter
        x0, x1, x2, x3 = x[k0], x[k1], x[k2], x[k3]
        w0, w1, w2, w3 = matrix[k0 * n :], matrix[k1 * n :], matrix[k2 * n :], matrix[k3 * n :]
        for j in range(n):
            out[j] = out[j] + x0 * w0[j] + x1 * w1[j] + x2 * w2[j] + x3 * w3[j]
    for k in range(4 * quarter, len(x)):
        for j in range(n):
            out[j] += x[k] * matrix[k * n + j]


@helper
def _binary(code: int, out: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
    if code == ADD:
        for i in range(len(out)):
            out[i] = a[i] + b[i]
    elif code == SUBTRACT:
        for i in range(len(out)):
            out[i] = a[i] - b[i]
    elif code == MULTIPLY:
        for i in range(len(out)):
            out[i] = a[i] * b[i]
    elif code == DIVIDE:
        for i in range(len(out)):
            out[i] = a[i] / b[i]
    else:
        for i in range(len(out)):
            out[i] = np.maximum(a[i], b[i]) if code == MAXIMUM else np.minimum(a[i], b[i])


@helper
def _unary(code: int, x: np.float32) -> np.float32:
    if code == EXP:
        return np.exp(x)
    if code == ABS:
        return np.abs(x)
    if code == LOG:
        return np.log(x)
    if code == SQRT:
        return np.sqrt(x)
    if code == FLOOR:
        return np.floor(x)
    return np.sin(x) if code == SIN else np.cos(x)


@kernel
def execute(instructions: np.ndarray, indices: np.ndarray, matrices: np.ndarray, numbers: np.ndarray) -> None:
    for row in range(len(instructions)):
        code, to, first, second, count, depth = instructions[row]
        out, a = numbers[to : to + count], numbers[first:]
        if code == COPY:
            for i in range(count):
                out[i] = a[i]
        elif code == GATHER:
            index = indices[second:]
            for i in range(count):
                out[i] = numbers[index[i]]
        elif code == PRODUCT:
            _product(out, a[:depth], matrices[second:])
        elif code == SUM:
            for i in range(count):
                total = a[i]
                for k in range(1, depth):
                    total += a[k * count + i]
                out[i] = total
        elif code < ABS:
            _binary(code, out, a, numbers[second:])
        else:
            for i in range(count):
                out[i] = _unary(code, a[i])
