"""The spacing of truth's rows."""

import numpy as np

from fusion._checks import Array
from fusion.trajectory import LONGEST_TRUTH_STEP, Trajectory


def in_gap(t: Array, stamps: Array, longest: float = LONGEST_TRUTH_STEP) -> np.ndarray:
    """Which times lie beyond the stamps, or between two that are more than `longest` seconds apart."""
    gaps = np.concatenate([[True], np.diff(stamps) > longest + 1e-6, [True]])
    return np.asarray(gaps[np.searchsorted(stamps, t)])


def thinned(truth: Trajectory, step: float) -> Trajectory:
    """At most one row in each `step` seconds."""
    # The quarter keeps rows that are just a step apart from falling on the edges.
    return truth[np.unique(np.floor((truth.t - truth.t[0]) / step + 0.25), return_index=True)[1]]
