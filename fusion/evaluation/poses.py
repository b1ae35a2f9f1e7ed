"""Position errors as the SLAM benchmarks take them: in 3-D, between poses that are matched in time."""

import numpy as np
from scipy.spatial.transform import Rotation

from fusion._checks import Array
from fusion.trajectory import Trajectory


def position_errors(
    estimate: Trajectory, truth: Trajectory, *, rigid_fit: bool = False, tolerance: float = 0.01
) -> Array:
    """The distance from each row of the shorter track to the other's nearest, within `tolerance` seconds.

    Their root mean square is evo's translation APE. `rigid_fit` first fits the whole track to truth,
    which hides drift, so such a figure is no match for `evaluate`'s.
    """
    sparse, dense = sorted((estimate, truth), key=len)
    t = sparse.t + (sparse.origin_ns - dense.origin_ns) / 1e9
    nearest = np.searchsorted((dense.t[1:] + dense.t[:-1]) / 2, t)
    matched = np.abs(dense.t[nearest] - t) <= tolerance
    if not matched.any():
        raise ValueError(f"no two rows lie within {tolerance} s of each other. Put both on one clock.")
    ours, theirs = sparse.position[matched], dense.position[nearest[matched]]
    if rigid_fit:
        ours, theirs = ours - ours.mean(axis=0), theirs - theirs.mean(axis=0)
        ours = Rotation.align_vectors(theirs, ours)[0].apply(ours)
    return np.linalg.norm(ours - theirs, axis=1)
