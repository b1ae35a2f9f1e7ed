"""The row of a measurement that the filter makes for itself."""

from fusion.kernels import layout
from fusion.kernels.buffers import put_vector, vector_at
from fusion.kernels.jit import helper, inline
from fusion.kernels.layout import VALUE, Filter
from fusion.kernels.vectors import ZERO, Vector


@helper
def put_reading(f: Filter, kind: int, m: int, value: Vector, sigma: float) -> bool:
    """Make the scratch row a measurement at the IMU's own place."""
    row = f.scratch.row
    row[layout.TIME], row[layout.KIND], row[layout.SIZE] = f.clock.t, kind, m
    put_vector(row, layout.LEVER_ARM, vector_at(f.settings.mounting, 4))
    put_vector(row, VALUE, value)
    for i in range(m * m):
        row[VALUE + m + i] = sigma**2 if i % (m + 1) == 0 else 0.0
    return True


@inline
def put_platform_row(f: Filter, kind: int, m: int, value: Vector, sigma: float, age: float) -> None:
    """The same in the platform's axes, whose origin is the IMU, for `age` seconds ago."""
    put_reading(f, kind, m, value, sigma)
    put_vector(f.scratch.row, layout.LEVER_ARM, ZERO)
    f.scratch.row[layout.TIME] -= age
