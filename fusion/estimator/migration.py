"""A saved filter of format 1, as format 2 would hold it.

Format 1 has one flat record for each hypothesis. It keeps the states from 15 on for a prior's errors, and
those from 20 on for the recent position error. Since format 2 places blocks by name, they stay there.
"""

from itertools import chain
from typing import Any

import numpy as np

from fusion._checks import Array
from fusion.estimator import initialization
from fusion.estimator.error_state import RECENT, unpacked
from fusion.kernels import layout
from fusion.noise import PriorErrors

_PRIOR, _RECENT = slice(15, 20), (20, 23)
_PHASES = {"searching": layout.SEARCHING, "awaits_motion": layout.UNOBSERVED, "heading_known": layout.ALIGNED}
_FIELDS = {  # by part; where a name has changed, the old one follows it
    "clock": "t previous_t samples typical_step long_gaps odd_steps ticks tick_origin next_tick",
    "settings": "gravity mounting recover_after planar",
    "blocks": "states size decay_rate nature takes_jumps needs_fixes mean=resting_value",
    "alignment": "levelling levelling_until floor odometry pinned_t=pinned_at",
    "stationarity": "resting next_zaru_tick=next_bias_tick",
}


def from_format_1(saved: Any, headers: Any, covariances: Array) -> tuple[np.ndarray, np.ndarray, Array]:
    """Amend the description, and return what each snapshot shares, the hypotheses and their covariances."""
    snapshots: Any = [{"cores": [0], "ledger": {"blocks": {}}}, saved["now"]]
    for one in saved["checkpoints"]:
        snapshots += [one["snapshot"]] * bool(one["snapshot"])
        one["fused_until"] = one["fused_until"], _last_interval(headers[snapshots[-1]["cores"][0]])
    leaders = [(headers[one["cores"][0]], one) for one in snapshots]
    shared = np.concatenate([_shared(*one, saved["setup"]["gate"]) for one in leaders])
    saved["entries"] = [(one["labels"], one["arrays"]) for one in saved["entries"]]
    saved["entries"] += [[[t, layout.PRIOR_VELOCITY, *rest]] for t, _, *rest in chain(*saved["intervals"])]
    saved["snapshots"] = [_described(*one) for one in leaders]
    saved["georeference"] = {"origin": saved["origin"], "is_given": saved["origin"] is not None}
    order = [index for one in snapshots for index in one["cores"]]
    return shared, _means(headers[order]), covariances[order]


def _last_interval(old: np.void) -> float:
    """All that a prior had delivered had been fused."""
    prior = old["sensors"][layout.PRIOR]
    return float(prior["report"][layout.TIME]) if prior["counts"].any() else -np.inf


def _described(old: np.void, snapshot: Any) -> dict[str, Any]:
    frame = dict(snapshot["ledger"])
    blocks = frame.pop("blocks") | ({RECENT: _RECENT} if old["states"] > layout.BASE_SIZE else {})
    if old["has_prior"]:
        blocks |= zip(initialization.PRIOR_BLOCKS, [(15, 18), (18, 19), (19, 20)], strict=True)
    return {"blocks": blocks, "frame": frame}


def _copy(new: Any, old: Any, names: str) -> None:
    for name in names.split():
        key, value = name.partition("=")[0], old[name.rpartition("=")[2]]
        if np.ndim(value):  # the new array may have more room
            new[key][tuple(map(slice, value.shape))] = value
        else:
            new[key] = value


def _shared(old: np.void, snapshot: Any, gate: float) -> np.ndarray:
    """Each sensor is described to the kernels anew, by its next sample."""
    initialization.add_constraints(state := initialization.blank_state(), gate)
    f, table, clock, ledger = state.shared, state.table, state.clock, snapshot["ledger"]
    for part, names in _FIELDS.items():
        _copy(f[part], old, names)
    _copy(f, old, "has_prior slip_power unfamiliar unfamiliar_intervals")
    _copy(state.sensors, old["sensors"], "counts nis_sum report cloned_t=marked_at")
    f["count"], f["order"] = len(snapshot["cores"]), range(len(f["order"]))
    f["settings"]["rest"] = layout.REST_WITH_SPEED if old["wheels_allow_rest"] else old["watches_rest"]
    f["stationarity"]["motion"] = 0.0 if old["quiet"] else np.inf
    state.alignment["heading"] = next((phase for flag, phase in _PHASES.items() if old[flag]), layout.LOCAL)
    state.alignment["was_aligned"] = ledger.get("oriented", False) and ledger["start"] is None
    table["nature"][table["states"] :] = table["decay_rate"][table["states"] :] = 0
    table["recent"] = _RECENT[0] * (table["states"] > layout.BASE_SIZE)
    since_tick = max(old["t"] - old["next_tick"] + 0.1, 0.0)
    clock["tick_samples"] = old["samples"] - min(since_tick // max(old["typical_step"], 1e-6), old["samples"])
    clock["tick_t"] = clock["previous_tick_t"] = clock["newest_interval"] = _last_interval(old)
    clock["newest_measurement"] = old["newest_measurement"]
    clock["speed_t"] = old["t"] if old["samples"] and old["dead_reckons"] else -np.inf
    clock["forward_speed_t"] = old["t"] if old["samples"] and old["watches_rest"] else -np.inf
    if old["has_prior"]:
        initialization.describe_prior(prior := state.sensors[layout.PRIOR], PriorErrors(), _PRIOR.start, gate)
        _copy(prior, old, "white_share slip_power independent fused_t=prior_end")
        table["paced"][_PRIOR], table["decay_rate"][_PRIOR] = True, 1 / old["slow_time"]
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
