"""The spectrum of a stretch of the IMU's buffer, in a few bands for each channel."""

import math

from fusion.kernels.buffers import Buffer
from fusion.kernels.imu_buffer import buffered
from fusion.kernels.jit import helper
from fusion.kernels.layout import BANDS, Filter

_CELLS = 200  # even steps that the stretch is averaged onto, whatever the IMU's rate
_BINS = _CELLS // 2


@helper
def put_band_energies(f: Filter, first: int, count: int, work: Buffer) -> None:
    """Fill the first of four rows of `work` with the logarithms, for `count` samples from `first` on."""
    cosine, newer, older = work[1], work[2], work[3]
    for k in range(_BINS):
        cosine[k] = 2.0 * math.cos(math.tau * (k + 1) / _CELLS)
    for channel in range(6):
        mean = _mean(f, channel, first, first + count)
        for k in range(_BINS):
            newer[k] = older[k] = 0.0
        for cell in range(_CELLS):
            start, end = first + cell * count // _CELLS, first + (cell + 1) * count // _CELLS
            window = (cell + 0.5) * (_CELLS - cell - 0.5) / _CELLS**3  # Welch's
            value = window * (_mean(f, channel, start, max(end, start + 1)) - mean)
            for k in range(_BINS):  # Goertzel's recursion, for all frequencies side by side
                newer[k], older[k] = value + cosine[k] * newer[k] - older[k], newer[k]
        low = 0
        for band in range(BANDS):  # the low ones are narrow: there the wheelbase and the wheels' turns show
            high, energy = max(_BINS * (band + 1) ** 2 // BANDS**2, low + 1), 1e-14
            for k in range(low, high):
                energy += newer[k] ** 2 + older[k] ** 2 - cosine[k] * newer[k] * older[k]
            work[0, channel * BANDS + band], low = math.log(energy), high


@helper
def _mean(f: Filter, channel: int, start: int, end: int) -> float:
    total = 0.0
    for number in range(start, end):
        total += buffered(f, number, channel + 1)
    return total / (end - start)
