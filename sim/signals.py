"""Time grids and the random signals that motions and sensor errors are made of."""

import math

import numpy as np
from scipy import fft
from scipy.interpolate import BSpline

from fusion._checks import Array
from sim.limits import require_size

Seed = int | np.random.Generator


def streams(seed: Seed, count: int, purpose: str = "") -> list[np.random.Generator]:
    """Independent generators, so that changing one part of a simulation leaves the others' draws alone.

    Different purposes get unrelated generators from one seed.
    """
    if not isinstance(seed, np.random.Generator) and seed < 0:
        raise ValueError(f"seed is {seed}; expected a whole number, zero or more, or a numpy Generator.")
    keys = np.random.default_rng(seed).integers(2**63, size=count)
    return [np.random.default_rng([key, *purpose.encode()]) for key in keys]


def grid(duration: float, rate: float) -> Array:
    """Even times from 0 to `duration`, both included."""
    require_size(duration, rate)
    return np.arange(math.floor(duration * rate + 1e-6) + 1) / rate


def knots(duration: float, rate: float) -> Array:
    """Even times from 0 to a little past `duration`: enough for a quintic spline, however short."""
    return np.arange(len(grid(duration, rate)) + 6) / rate


def smooth_step(x: Array) -> Array:
    """0 up to x = 0 and 1 from x = 1, with two continuous derivatives."""
    x = x.clip(0, 1)
    return x * x * x * (10 + x * (6 * x - 15))


def smooth_noise(rng: np.random.Generator, count: int, period: float, channels: int = 1) -> Array:
    """Smooth noise of unit variance, channels × `count`, that takes a new course every `period` samples."""
    span = max(round(period), 1)
    # A cubic B-spline with random coefficients. Even knots make it one small matrix product.
    u = np.arange(span) / span
    basis = np.array([(1 - u) ** 3, 3 * u**3 - 6 * u**2 + 4, 1 + 3 * (u + u**2 - u**3), u**3])
    basis /= np.sqrt((basis**2).sum(axis=0).mean())
    coefficients = rng.standard_normal((channels, count // span + 5))
    windows = np.lib.stride_tricks.sliding_window_view(coefficients, 4, axis=1).copy()
    first = rng.integers(span)
    return (windows @ basis).reshape(channels, -1)[:, first : first + count]


def roam(rng: np.random.Generator, clock: Array, period: float) -> Array:
    """A bounded random path, 3 × N, at any rising times from 0. Each axis moves at about 1 per second.

    It takes a new course every `period` seconds or so, and has four continuous derivatives.
    """
    period *= rng.lognormal(0, 0.25)
    count = math.ceil(clock[-1] / period) + 7
    path = BSpline(period * (np.arange(count + 6) - 5 - rng.random()), rng.standard_normal((count, 3)), 5)
    return 1.6 * period * path(clock).T


def random_walk(rng: np.random.Generator, t: Array, channels: int) -> Array:
    """Brownian motion of unit density that starts at zero, one row per time."""
    steps = np.sqrt(np.diff(t, prepend=t[0]))[:, None] * rng.standard_normal((len(t), channels))
    return steps.cumsum(axis=0)


def gauss_markov(rng: np.random.Generator, t: Array, time: float, channels: int) -> Array:
    """Noise of unit variance that is correlated over `time` seconds, one row per time."""
    values = rng.standard_normal((len(t), channels))
    for row, kept in enumerate(np.exp(-np.diff(t) / time).tolist(), 1):
        values[row] = kept * values[row - 1] + math.sqrt(1 - kept * kept) * values[row]
    return values


def flicker(rng: np.random.Generator, t: Array, channels: int) -> Array:
    """1/f noise below 2 Hz, of unit bias instability: its Allan deviation is flat at 0.664."""
    rate = 4.0
    require_size(t[-1] - t[0] + 1 / rate, rate)
    count = math.ceil((t[-1] - t[0]) * rate) + 2
    size = fft.next_fast_len(2 * count, real=True)  # twice over, or the end would meet the start
    frequency = fft.rfftfreq(size, 1 / rate)
    frequency[0] = np.inf
    spectrum = fft.rfft(rng.standard_normal((channels, size))) * np.sqrt(rate / (2 * np.pi * frequency))
    knots = t[0] + np.arange(count) / rate
    return np.column_stack([np.interp(t, knots, row[:count]) for row in fft.irfft(spectrum, size)])


def episodes(rng: np.random.Generator, t: Array, per_minute: float, length: float) -> np.ndarray:
    """Which times fall in episodes that start at random and last `length` seconds each."""
    count = rng.poisson(per_minute * (t[-1] - t[0]) / 60)
    starts = np.concatenate([[-np.inf], np.sort(rng.uniform(t[0], t[-1], count))])
    return t - starts[np.searchsorted(starts, t) - 1] < length
