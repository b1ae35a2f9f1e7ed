"""A live filter's file. Fields and state blocks are stored by name, so it outlasts changes to the layout."""

import json
from collections import Counter
from os import PathLike
from typing import Any

import h5py
import numpy as np

from fusion._checks import from_wxyz
from fusion.estimator import error_state, migration
from fusion.estimator.filter import Filter, Frame, Snapshot
from fusion.estimator.georeference import Georeference
from fusion.estimator.initialization import Setup, blank_state
from fusion.estimator.replay import Checkpoint, Entry, Journal
from fusion.io.files import replacing
from fusion.io.hdf5 import FILTER
from fusion.kernels import layout
from fusion.measurements import stored
from fusion.mounting import UNMOUNTED, Mounting
from fusion.priors.memories import Memory
from fusion.state import State

FORMAT_VERSION = 2


def write_filter(path: str | PathLike[str], journal: Journal, prior: Memory | None) -> None:
    filter, snapshots = journal.filter, list[Snapshot]()
    setup, initial, (checkpoints, entries) = filter.setup, filter.setup.initial, _replayable(journal)

    def numbered(snapshot: Snapshot) -> int:
        snapshots.append(snapshot)
        return len(snapshots) - 1

    description = {
        "setup": {
            "snapshot": numbered(Snapshot(setup.frozen, setup.blocks, Frame())),
            "initial": initial
            and {"t": initial.t, "vector": initial.vector, "has_attitude": initial.has_attitude},
            "origin": setup.origin,
            "gate": setup.gate,
        },
        "now": numbered(filter.snapshot()),
        "checkpoints": [
            one._asdict() | {"snapshot": one.snapshot and numbered(one.snapshot)} for one in checkpoints
        ],
        "entries": [
            stored.taken_apart(model.with_table(table)) if model else table for _, _, model, table in entries
        ],
        "snapshots": [
            {
                "blocks": {name: (at.start, at.stop) for name, at in one.blocks.items()},
                "frame": one.frame._asdict(),
            }
            for one in snapshots
        ],
        "georeference": filter.georeference._asdict(),
        "slots": [[*key, slot] for key, slot in filter.slots.items()],
        "refused": [[*key, count] for key, count in filter.refused.items()],
    } | {name: getattr(journal, name) for name in ("next_checkpoint", "ahead", "heard")}
    shared, means, covariances = zip(*(error_state.unpacked(one.frozen) for one in snapshots), strict=True)
    size = max(P.shape[1] for P in covariances)
    arrays = {
        "description": np.frombuffer(
            json.dumps(description, default=lambda one: one.tolist()).encode(), np.uint8
        ),
        "shared": np.concatenate(shared),
        "hypotheses": np.concatenate(means),
        "covariances": np.concatenate(
            [np.pad(P, [(0, 0), *[(0, size - P.shape[1])] * 2]) for P in covariances]
        ),
        "samples": filter.state.samples(),
    } | {f"prior/{key}": value for key, value in (prior or {}).items()}
    with replacing(path, FILTER) as scratch, h5py.File(scratch, "w") as file:
        file.attrs["filter_format_version"] = FORMAT_VERSION
        for key, array in arrays.items():
            packing = {"compression": "gzip", "fletcher32": True} if np.size(array) > 1 else {}
            file.create_dataset(key, data=array, **packing)


def _replayable(journal: Journal) -> tuple[list[Checkpoint], list[Entry]]:
    """A model of the user's own cannot be stored, so the past is kept only from after its last sample."""
    since = max(
        (t for t, _, model, _ in journal.entries if model and not stored.can_store(model)), default=-np.inf
    )
    usable = [i for i, one in enumerate(journal.checkpoints) if one.snapshot and one.fused_until[0] >= since]
    if journal.checkpoints and not usable:
        clock = journal.filter.state.clock
        until = (
            max(clock["previous_t"], np.nextafter(clock["newest_measurement"], -np.inf)),
            clock["newest_interval"],
        )
        return [Checkpoint(int(clock["samples"]), float(clock["t"]), until, journal.filter.snapshot())], []
    kept = journal.checkpoints[usable[0] :] if usable else []
    return kept, [one for one in journal.entries if kept and kept[0].precedes(one[0], one[3])]


def read_filter(path: str | PathLike[str]) -> tuple[Journal, Memory]:
    try:
        with h5py.File(path, "r") as file:
            version = file.attrs.get("filter_format_version")
            if version is None or version > FORMAT_VERSION:
                raise ValueError(
                    f"its filter format is {version}; expected {FORMAT_VERSION}. Give a file that "
                    "EKF.save wrote, with this release of fusion-nav or an earlier one."
                )
            saved, covariances = json.loads(file["description"][()].tobytes()), file["covariances"][()]
            if version == 1:
                saved, shared, means, covariances = migration.from_format_1(
                    saved, file["headers"][()], covariances
                )
            else:
                shared, means = file["shared"][()], file["hypotheses"][()]
            journal = _journal(saved, _snapshots(saved["snapshots"], shared, means, covariances))
            journal.filter.state.put_samples(file["samples"][()])
            return journal, {key: np.asarray(array) for key, array in file.get("prior", {}).items()}
    except (FileNotFoundError, PermissionError):
        raise
    except (OSError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"cannot load a filter from {path}: {error}") from None


def _snapshots(
    described: list[Any], shared: np.ndarray, means: np.ndarray, covariances: np.ndarray
) -> list[Snapshot]:
    """A field that the file lacks keeps the value that it has in a new filter."""
    snapshots, (new_shared, new_mean, _), first = [], error_state.unpacked(blank_state().frozen()), 0
    for one, common in zip(described, shared[:, None], strict=True):
        rows, first = slice(first, first + common["count"][0]), first + common["count"][0]
        own = _filled(new_mean.repeat(len(means[rows])), means[rows])
        frozen = error_state.packed(_filled(new_shared.copy(), common), own, covariances[rows])
        blocks = {name: slice(*at) for name, at in one["blocks"].items()}
        snapshots.append(Snapshot(frozen, blocks, Frame(**_with_tuples(one["frame"]))))
    return snapshots


def _filled(records: np.ndarray, saved: np.ndarray) -> np.ndarray:
    if records.dtype.names is None:
        records[tuple(map(slice, saved.shape))] = saved
    for name in set(records.dtype.names or ()) & set(saved.dtype.names or ()):
        _filled(records[name], saved[name])
    return records


def _journal(saved: dict[str, Any], snapshots: list[Snapshot]) -> Journal:
    filter = Filter(_setup(saved["setup"], snapshots[saved["setup"]["snapshot"]]))
    filter.restore(snapshots[saved["now"]])
    filter.georeference = Georeference(**_with_tuples(saved["georeference"]))
    filter.slots = {(name, kind): slot for name, kind, slot in saved["slots"]}
    if not all(layout.FIRST_SENSOR <= slot < layout.MOST_SENSORS for slot in filter.slots.values()):
        raise ValueError("its sensors' numbers are out of range.")
    filter.refused = Counter({(slot, outcome): count for slot, outcome, count in saved["refused"]})
    journal = Journal(filter)
    journal.checkpoints = [
        Checkpoint(**_with_tuples(one) | {"snapshot": one["snapshot"] and snapshots[one["snapshot"]]})
        for one in saved["checkpoints"]
    ]
    for first, *arrays in saved["entries"]:
        if arrays:
            model = stored.put_together(first, {key: np.array(one) for key, one in arrays[0].items()})
            journal.entries.append((float(model.t[0]), filter.slot(model), model, model.packed_rows))
        else:
            journal.entries.append(
                (first[layout.TIME], layout.PRIOR, None, np.reshape(first, (1, layout.VALUE + 12)))
            )
    journal.next_checkpoint, journal.heard = saved["next_checkpoint"], saved["heard"]
    journal.ahead = saved["ahead"] if journal.entries else np.inf
    return journal


def _setup(saved: dict[str, Any], start: Snapshot) -> Setup:
    settings, initial = error_state.unpacked(start.frozen)[0]["settings"][0], None
    if saved["initial"]:
        initial = State.from_vector(saved["initial"]["t"], np.array(saved["initial"]["vector"]))
        initial.has_attitude = saved["initial"]["has_attitude"]
    mounting = Mounting(from_wxyz(settings["mounting"][:4]), settings["mounting"][4:])
    mounting.vector = settings["mounting"].copy()  # to the last bit
    mounting = UNMOUNTED if np.array_equal(mounting.vector, UNMOUNTED.vector) else mounting
    origin, gravity = _with_tuples(saved["origin"]), float(settings["gravity"])
    return Setup(start.frozen, start.blocks, initial, mounting, origin, saved["gate"], gravity)


def _with_tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_tuples(one) for key, one in value.items()}
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value
