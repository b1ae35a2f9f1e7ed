"""A live filter's file. Fields and state blocks are stored by name, so it outlasts changes to the layout."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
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
from fusion.kernels.intervals import COLUMNS
from fusion.measurements import stored
from fusion.measurements.calibration import Calibration, Delay
from fusion.mounting import UNMOUNTED, Mounting
from fusion.priors.learned_speed import LearnedSpeed
from fusion.priors.memories import Memory
from fusion.state import State

FORMAT_VERSION = 2


def write_filter(path: str | PathLike[str], journal: Journal, heard: int, prior: Memory) -> None:
    filter, (checkpoints, entries) = journal.filter, _replayable(journal)
    setup, start = filter.setup, filter.setup.initial
    snapshots = [Snapshot(setup.frozen, setup.blocks, Frame()), filter.snapshot()]
    snapshots += [one.snapshot for one in checkpoints if one.snapshot]
    initial = start and {"t": start.t, "vector": start.vector, "has_attitude": start.has_attitude}
    delays = dict(setup.calibration.delays) if setup.calibration else {}
    description = {
        "setup": {"initial": initial, "origin": setup.origin, "gate": setup.gate, "delays": delays},
        "snapshots": [{"blocks": one.blocks, "frame": one.frame._asdict()} for one in snapshots],
        "checkpoints": [one._asdict() | {"snapshot": one.snapshot is not None} for one in checkpoints],
        "entries": [
            stored.taken_apart(one.with_table(table)) if one else table for *_, one, table in entries
        ],
        "georeference": filter.georeference._asdict(),
        "slots": [[*key, slot] for key, slot in filter.slots.items()],
        "refused": [[*key, count] for key, count in filter.refused.items()],
        "next_checkpoint": journal.next_checkpoint,
        "ahead": journal.ahead,
        "heard": heard,
    }
    shared, means, covariances = zip(*(error_state.unpacked(one.frozen) for one in snapshots), strict=True)
    size = max(P.shape[1] for P in covariances)
    arrays = {
        "description": np.frombuffer(json.dumps(description, default=_plain).encode(), np.uint8),
        "shared": np.concatenate(shared),
        "hypotheses": np.concatenate(means),
        "covariances": np.array([np.pad(P, (0, size - len(P))) for P in chain(*covariances)]),
        "samples": filter.state.samples(),
    } | {f"prior/{key}": value for key, value in prior.items()}
    if filter.state.speed_model["labels"]:
        arrays["speed_model"] = filter.state.speed_model
    with replacing(path, FILTER) as scratch, h5py.File(scratch, "w") as file:
        file.attrs["filter_format_version"] = FORMAT_VERSION
        for key, array in arrays.items():
            packing = {"compression": "gzip", "fletcher32": True} if np.size(array) > 1 else {}
            file.create_dataset(key, data=array, **packing)


def _plain(value: Any) -> Any:
    return (value.start, value.stop) if isinstance(value, slice) else value.tolist()


def _replayable(journal: Journal) -> tuple[list[Checkpoint], list[Entry]]:
    """A model of the user's own cannot be stored, so the past is kept only from after its last sample."""
    own = [t for t, _, model, _ in journal.entries if model and not stored.can_store(model)]
    since, clock = max(own, default=-np.inf), journal.filter.state.clock
    usable = [i for i, one in enumerate(journal.checkpoints) if one.snapshot and one.fused_until[0] >= since]
    if journal.checkpoints and not usable:
        newest = max(clock["previous_t"], np.nextafter(clock["newest_measurement"], -np.inf))
        return [journal.checkpoint()._replace(fused_until=(newest, clock["newest_interval"]))], []
    kept = journal.checkpoints[usable[0] :] if usable else []
    return kept, [one for one in journal.entries if kept and kept[0].precedes(one[0], one[3])]


def read_filter(path: str | PathLike[str]) -> tuple[Journal, int, Memory]:
    """The filter with its recent past, how many samples its prior has had, and that prior's memory."""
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
                records = migration.from_format_1(saved, file["headers"][()], covariances)
            else:
                records = file["shared"][()], file["hypotheses"][()], covariances
            journal = _journal(saved, _snapshots(saved["snapshots"], *records))
            journal.filter.state.put_samples(file["samples"][()])
            if "speed_model" in file:
                _restore_speed_model(journal.filter, file["speed_model"][()])
            prior = {key: np.asarray(array) for key, array in file.get("prior", {}).items()}
            return journal, int(saved["heard"]), prior
    except (FileNotFoundError, PermissionError):
        raise
    except (OSError, LookupError, StopIteration, TypeError, ValueError) as error:
        raise ValueError(f"cannot load a filter from {path}: {error}") from None


def _restore_speed_model(filter: Filter, saved: np.ndarray) -> None:
    """The filter's runs then start warm too."""
    model = _filled(filter.state.speed_model, saved)
    filter.setup = replace(filter.setup, learned_speed=LearnedSpeed(model.tobytes()))


def _snapshots(described: Any, shared: Any, means: Any, covariances: Any) -> Iterator[Snapshot]:
    """A field that the file lacks keeps the value that it has in a new filter."""
    (new_shared, new_mean, _), ends = error_state.unpacked(blank_state().frozen()), shared["count"].cumsum()
    for one, common, end in zip(described, shared[:, None], ends, strict=True):
        rows = slice(end - common["count"][0], end)
        own = _filled(new_mean.repeat(len(means[rows])), means[rows])
        frozen = error_state.packed(_filled(new_shared.copy(), common), own, covariances[rows])
        blocks = {name: slice(*at) for name, at in one["blocks"].items()}
        yield Snapshot(frozen, blocks, Frame(**_with_tuples(one["frame"])))


def _filled(records: np.ndarray, saved: np.ndarray) -> np.ndarray:
    if records.dtype.names is None:
        records[tuple(map(slice, saved.shape))] = saved
    for name in set(records.dtype.names or ()) & set(saved.dtype.names or ()):
        _filled(records[name], saved[name])
    return records


def _journal(saved: Any, snapshots: Iterator[Snapshot]) -> Journal:
    """The snapshots are those of the start, of the present, and of the checkpoints that have one."""
    filter = Filter(_setup(saved["setup"], next(snapshots)))
    filter.restore(next(snapshots))
    filter.georeference = Georeference(**_with_tuples(saved["georeference"]))
    filter.slots = {(name, kind): slot for name, kind, slot in saved["slots"]}
    if not all(layout.FIRST_SENSOR <= slot < layout.PLATFORM for slot in filter.slots.values()):
        raise ValueError("its sensors' numbers are out of range.")
    filter.refused = Counter({(slot, outcome): count for slot, outcome, count in saved["refused"]})
    journal = Journal(filter)
    for one in map(_with_tuples, saved["checkpoints"]):
        one["snapshot"] = next(snapshots) if one["snapshot"] else None
        journal.checkpoints.append(Checkpoint(**one))
    for first, *arrays in saved["entries"]:
        if arrays:
            model = stored.put_together(first, {key: np.array(one) for key, one in arrays[0].items()})
            journal.entries.append((float(model.t[0]), filter.slot(model), model, model.packed_rows))
        else:  # a row of the filter's own prior
            journal.entries.append((first[layout.TIME], layout.PRIOR, None, np.reshape(first, (1, COLUMNS))))
    journal.next_checkpoint = saved["next_checkpoint"]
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
    delays = {name: Delay(*one) for name, one in saved.get("delays", {}).items()}
    calibration = Calibration(delays) if delays else None
    return Setup(start.frozen, start.blocks, initial, mounting, origin, saved["gate"], gravity, calibration)


def _with_tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_tuples(one) for key, one in value.items()}
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value
