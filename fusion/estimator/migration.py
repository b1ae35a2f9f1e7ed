"""A saved filter of format 1, as format 2 would hold it.

Format 1 has one flat record for each hypothesis. It keeps the states from 15 on for a prior's errors, and
those from 20 on for the recent position error. Since format 2 places blocks by name, they stay there.
"""

from typing import Any

import numpy as np

from fusion._checks import Array
from fusion.estimator import initialization
from fusion.estimator.error_state import RECENT, unpacked
from fusion.kernels import layout
from fusion.measurements.mean_velocity import MeanVelocity

_PRIOR, _RECENT = slice(15, 20), slice(20, 23)
_SAME = {
    "clock": "t previous_t samples typical_step long_gaps odd_steps ticks tick_origin next_tick newest_measurement",
    "settings": "gravity mounting recover_after planar",
    "blocks": "states size decay_rate nature takes_jumps needs_fixes mean=resting_value",
    "alignment": "levelling levelling_until floor odometry pinned_t=pinned_at",
    "stationarity": "resting ticks=blocks means=block_means next_zaru_tick=next_bias_tick",
}


def from_format_1(
    saved: dict[str, Any], headers: np.ndarray, covariances: Array
) -> tuple[dict[str, Any], np.ndarray, np.ndarray, Array]:
    """The description, what is shared in each snapshot, the hypotheses, and their covariances."""
    start = {"cores": [0], "ledger": {"blocks": {}}}
    snapshots = [start, saved["now"], *(one["snapshot"] for one in saved["checkpoints"] if one["snapshot"])]
    shared = np.concatenate(
        [_shared(headers[one["cores"][0]], one, saved["setup"]["gate"]) for one in snapshots]
    )
    checkpoints, number = [], 1
    for one in saved["checkpoints"]:
        number += one["snapshot"] is not None
        until = one["fused_until"], shared["clock"]["tick_t"][number]
        checkpoints.append(one | {"fused_until": until, "snapshot": one["snapshot"] and number})
    rows = [row for table in saved["intervals"] for row in table]
    description = saved | {
        "setup": saved["setup"] | {"snapshot": 0},
        "now": 1,
        "checkpoints": checkpoints,
        "entries": [(one["labels"], one["arrays"]) for one in saved["entries"]]
        + [[[t, layout.PRIOR_VELOCITY, *rest]] for t, _, *rest in rows],
        "snapshots": [_described(headers[one["cores"][0]], one["ledger"]) for one in snapshots],
        "georeference": {"origin": saved["origin"], "is_given": saved["origin"] is not None},
    }
    order = [index for one in snapshots for index in one["cores"]]
    return description, shared, _means(headers[order]), covariances[order]


def _described(old: np.void, ledger: dict[str, Any]) -> dict[str, Any]:
    blocks = (
        dict(zip(initialization.PRIOR_BLOCKS, [(15, 18), (18, 19), (19, 20)], strict=True))
        if old["has_prior"]
        else {}
    )
    blocks |= {RECENT: (_RECENT.start, _RECENT.stop)} if old["states"] > layout.BASE_SIZE else {}
    return {
        "blocks": blocks | ledger["blocks"],
        "frame": {key: ledger[key] for key in ledger.keys() - {"blocks"}},
    }


def _copy(new: Any, old: Any, names: str) -> None:
    for name in names.split():
        new[name.partition("=")[0]] = old[name.rpartition("=")[2]]


def _shared(old: np.void, snapshot: dict[str, Any], gate: float) -> np.ndarray:
    """Each sensor is described to the kernels anew, by its next sample."""
    initialization.add_constraints(state := initialization.blank_state(), gate)
    f, table, clock, ledger = state.shared, state.table, state.clock, snapshot["ledger"]
    for part, names in _SAME.items():
        _copy(f[part], old, names)
    _copy(f, old, "has_prior slip_power unfamiliar unfamiliar_intervals")
    _copy(state.sensors, old["sensors"], "counts nis_sum report cloned_t=marked_at")
    f["count"], f["order"] = len(snapshot["cores"]), range(len(f["order"]))
    f["settings"]["rest"] = layout.REST_WITH_SPEED if old["wheels_allow_rest"] else old["watches_rest"]
    f["stationarity"]["motion"] = 0.0 if old["quiet"] else np.inf
    clock["tick_samples"] = max(
        old["block_start"], old["samples"] - round(0.1 / max(old["typical_step"], 1e-6))
    )
    phases = {
        "searching": layout.SEARCHING,
        "awaits_motion": layout.UNOBSERVED,
        "heading_known": layout.ALIGNED,
    }
    state.alignment["heading"] = next((phase for flag, phase in phases.items() if old[flag]), layout.LOCAL)
    table["nature"][table["states"] :] = table["decay_rate"][table["states"] :] = 0
    table["recent"] = _RECENT.start * (table["states"] > layout.BASE_SIZE)
    clock["speed_t"] = old["t"] if old["samples"] and old["dead_reckons"] else -np.inf
    clock["forward_speed_t"] = old["t"] if old["samples"] and old["watches_rest"] else -np.inf
    state.alignment["was_aligned"] = ledger.get("oriented", False) and ledger["start"] is None
    if old["has_prior"]:
        prior = state.sensors[layout.PRIOR]
        _copy(prior, old, "white_share slip_power independent fused_t=prior_end")
        prior["first_state"], prior["observes"], prior["settled_size"] = (
            _PRIOR.start,
            MeanVelocity.observes,
            3,
        )
        prior["threshold"] = old["sensors"]["threshold"][layout.PRIOR]
        table["paced"][_PRIOR], table["decay_rate"][_PRIOR] = True, 1 / old["slow_time"]
        if prior["counts"].any():  # all that it had delivered had been fused
            clock["tick_t"] = clock["previous_tick_t"] = clock["newest_interval"] = prior["report"][
                layout.TIME
            ]
    return np.frombuffer(state.shared_part(), layout.SHARED)


def _means(old: np.ndarray) -> np.ndarray:
    new = unpacked(initialization.blank_state().frozen())[1].repeat(len(old))
    _copy(new, old, "x span_time up_b noise_power cost noise_factor excess_nis=surprise")
    _copy(new["gates"], old["sensors"], "outliers outliers_since disagreed_t=recovered_at")
    new["span"][:, :7], new["span"][:, layout.SPAN_ROWS :][:, :7] = np.split(old["span"], 2, axis=1)
    new["offset_basis"][:, _PRIOR] = old["slow_basis"]
    if old["has_prior"].any():
        new["noise_power"][:, _PRIOR] = 2 * old["slow_sigma"] ** 2 / old["slow_time"]
    return new
