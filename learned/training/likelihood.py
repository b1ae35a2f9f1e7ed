"""How well a filter's covariance accounts for its errors."""

import numpy as np

from fusion._checks import Array

_DEGREES = 20.0  # of freedom: a few wild errors should widen the covariance, but not decide it


def surprise(error: Array, cov: Array) -> float:
    """Student's negative log likelihood, but for a constant, as a mean over the rows."""
    squared = (error * np.linalg.solve(cov, error[..., None])[..., 0]).sum(axis=1)
    tails = (_DEGREES + error.shape[1]) * np.log1p(squared / _DEGREES)
    return float(np.mean(tails + np.linalg.slogdet(cov)[1]) / 2)
