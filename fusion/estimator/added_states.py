"""Making room in a filter for the states that sensors bring."""

import numpy as np

from fusion._checks import Array
from fusion.estimator.error_state import Core
from fusion.kernels import layout
from fusion.measurements.added_state import NATURES, AddedState

_IGNORANCE = 1e5  # times the variance that one sample leaves


def grow(core: Core, states: int) -> None:
    """Bring the count of states up to `states`; the new ones are zero, and known to be."""
    f = core[0]
    if states > layout.MOST_STATES:
        raise ValueError(
            f"the sensors add {states - layout.D_ADDED} states; the filter has room for "
            f"{layout.MOST_STATES - layout.D_ADDED}."
        )
    f["P"][f["size"] : states] = 0.0  # a replay may have left some
    f["states"], f["size"] = max(f["states"], states), max(f["size"], states)


def add(core: Core, block: slice, state: AddedState) -> None:
    grow(core, block.stop)
    f, variance = core[0], (state.sigma or 0.0) ** 2
    f["x"][1:][block] = f["resting_value"][block] = state.value
    f["P"][block, block] = variance * np.eye(state.size)
    f["decay_rate"][block] = 1 / state.time
    f["noise_power"][block] = state.walk**2 + 2 * variance / state.time
    f["nature"][block.start], f["takes_jumps"][block] = NATURES.index(state.nature), state.takes_jumps
    f["needs_fixes"][block] = state.needs_fixes


def solve_for(core: Core, columns: np.ndarray, jacobian: Array, residual: Array, noise: Array) -> Array:
    """Set these states to what one sample says, forget all else of them, and return how far they moved."""
    solver = np.linalg.pinv(jacobian[:, columns])
    shift: Array = solver @ residual
    start_afresh(core, columns, shift, _IGNORANCE * np.trace(solver @ noise @ solver.T))
    return shift


def start_afresh(core: Core, columns: np.ndarray, shift: Array, variance: float | Array) -> None:
    core["x"][0, columns + 1] += shift
    P = core["P"][0]
    P[columns, :] = P[:, columns] = 0.0
    P[columns, columns] = variance
