"""The spacing of truth's rows."""

import numpy as np

from fusion._checks import Array
from fusion.trajectory import LONGEST_TRUTH_STEP


def in_gap(t: Array, stamps: Array, longest: float = LONGEST_TRUTH_STEP) -> np.ndarray:
    """Which times lie beyond the stamps, or between two that are more than `longest` seconds apart."""
    gaps = np.concatenate([[True], np.diff(stamps) > longest + 1e-6, [True]])
    return np.asarray(gaps[np.searchsorted(stamps, t)])
