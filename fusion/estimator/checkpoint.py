"""A live filter's file: HDF5 with named fields, so that it outlasts changes to the layout in memory."""

import json
from collections import Counter
from os import PathLike
from typing import Any

import h5py
import numpy as np

from fusion._checks import from_wxyz
from fusion.estimator import error_state
from fusion.estimator.anchoring import Hypothesis
from fusion.estimator.initialization import Setup
from fusion.estimator.replay import Checkpoint, Journal
from fusion.estimator.yaw_gsf import Bank, Ledger, Snapshot
from fusion.io.files import replacing
from fusion.kernels import layout
from fusion.measurements import stored
from fusion.measurements.mean_velocity import PriorStream
from fusion.mounting import UNMOUNTED, Mounting
from fusion.priors.running import SavableStream
from fusion.state import State

FORMAT_VERSION = 1


def write_filter(
    path: str | PathLike[str], bank: Bank, journal: Journal, stream: PriorStream | None, heard: int
) -> None:
    if stream is not None and not isinstance(stream, SavableStream):
        raise TypeError(
            "the prior's stream cannot be saved; give it the methods memory() and restore(memory)."
        )
    setup, contents = bank.setup, [bank.setup.core]

    def described(snapshot: Snapshot | None) -> Any:
        if snapshot is None:
            return None
        contents.extend(snapshot.contents)
        blocks = {name: [block.start, block.stop] for name, block in snapshot.ledger.blocks.items()}
        ledger = snapshot.ledger._asdict() | {"blocks": blocks}
        return {"cores": list(range(len(contents) - len(snapshot.contents), len(contents))), "ledger": ledger}

    checkpoints, entries = _replayable(bank, journal)
    parts = [stored.taken_apart(measurement.with_table(table)) for _, _, measurement, table in entries]
    initial = setup.initial
    description = {
        "setup": {
            "initial": initial
            and {"t": initial.t, "vector": initial.vector.tolist(), "has_attitude": initial.has_attitude},
            "origin": setup.origin,
            "gate": setup.gate,
        },
        "now": described(bank.snapshot()),
        "checkpoints": [vars(one) | {"snapshot": described(one.snapshot)} for one in checkpoints],
        "entries": [
            {
                "is_mark": entry[1],
                "labels": labels,
                "arrays": {key: array.tolist() for key, array in arrays.items()},
            }
            for entry, (labels, arrays) in zip(entries, parts, strict=True)
        ],
        "intervals": [table.tolist() for table in journal.intervals],
        "next_checkpoint": journal.next_checkpoint,
        "ahead": journal.ahead,
        "origin": bank.origin,
        "slots": [[*key, slot] for key, slot in bank.slots.items()],
        "refused": [[*key, count] for key, count in bank.refused.items()],
        "heard": heard,
    }
    headers = np.concatenate([np.frombuffer(content, error_state.HEADER, 1) for content in contents])
    covariances = np.zeros((len(contents), *[headers["size"].max()] * 2))
    for covariance, content in zip(covariances, contents, strict=True):
        rows = np.frombuffer(content, offset=error_state.HEADER.itemsize).reshape(-1, layout.CAPACITY)
        covariance[: len(rows)] = rows[:, : len(covariance)]
    arrays = {
        "description": np.frombuffer(json.dumps(description).encode(), np.uint8),
        "headers": headers,
        "covariances": covariances,
        "samples": bank.core["history"][0, error_state.history_rows(0, bank.core["samples"].item())],
    } | {f"prior/{key}": value for key, value in (stream.memory() if stream else {}).items()}
    with replacing(path) as scratch, h5py.File(scratch, "w") as file:
        file.attrs["filter_format_version"] = FORMAT_VERSION
        for key, array in arrays.items():
            packing = {"compression": "gzip", "fletcher32": True} if np.size(array) > 1 else {}
            file.create_dataset(key, data=array, **packing)


def _replayable(bank: Bank, journal: Journal) -> tuple[list[Checkpoint], list[Any]]:
    """A model of the user's own cannot be stored, so the past is kept only from after its last sample."""
    since = max((entry[0] for entry in journal.entries if not stored.can_store(entry[2])), default=-np.inf)
    usable = [i for i, one in enumerate(journal.checkpoints) if one.snapshot and one.fused_until >= since]
    checkpoints = journal.checkpoints[usable[0] :] if usable else []
    if journal.checkpoints and not usable:
        f = bank.core[0]
        fused_until = max(float(f["previous_t"]), float(np.nextafter(journal.entries[-1][0], -np.inf)))
        checkpoints = [Checkpoint(int(f["samples"]), float(f["t"]), fused_until, bank.snapshot())]
        return checkpoints, []
    return checkpoints, [entry for entry in journal.entries if entry[0] > checkpoints[0].fused_until]


class SavedFilter:
    def __init__(self, path: str | PathLike[str]) -> None:
        self._path = path
        try:
            with h5py.File(path, "r") as file:
                version = file.attrs.get("filter_format_version")
                if version is None or version > FORMAT_VERSION:
                    raise ValueError(
                        f"its filter format is {version}; expected {FORMAT_VERSION}. Give a file that "
                        "EKF.save wrote, with this release of fusion-nav or an earlier one."
                    )
                self._saved = json.loads(file["description"][()].tobytes())
                self._contents = list(map(_frozen, file["headers"][()], file["covariances"][()]))
                self._samples = file["samples"][()]
                self._prior = {key: np.asarray(array) for key, array in file.get("prior", {}).items()}
        except (FileNotFoundError, PermissionError):
            raise
        except (OSError, KeyError, ValueError) as error:
            raise ValueError(f"cannot load a filter from {path}: {error}") from None

    @property
    def setup(self) -> Setup:
        saved, f = self._saved["setup"], np.frombuffer(self._contents[0], error_state.HEADER, 1)[0]
        initial = None
        if start := saved["initial"]:
            initial = State.from_vector(start["t"], np.array(start["vector"]))
            initial.has_attitude = start["has_attitude"]
        mounting = Mounting(from_wxyz(f["mounting"][:4]), f["mounting"][4:])
        mounting.vector = f["mounting"].copy()  # to the last bit
        if np.array_equal(mounting.vector, UNMOUNTED.vector):
            mounting = UNMOUNTED
        flags = float(f["gravity"]), bool(f["has_prior"]), bool(f["planar"])
        return Setup(self._contents[0], initial, mounting, _tuples(saved["origin"]), saved["gate"], *flags)

    def restore(self, bank: Bank, journal: Journal, stream: PriorStream | None) -> int:
        """Fill a new filter's parts, and return how many samples its prior has seen."""
        saved = self._saved
        if bank.setup.has_prior != (stream is not None):
            had = "a prior; pass the same one" if stream is None else "no prior; pass none"
            raise ValueError(f"the filter in {self._path} had {had}.")
        if stream is not None:
            if not isinstance(stream, SavableStream):
                raise TypeError("this prior's stream cannot be restored; pass the prior that the filter had.")
            stream.restore(self._prior)
        now = self._snapshot(saved["now"])
        samples = error_state.thaw(bank.core, now.contents[0])["samples"].item()
        bank.core["history"][0, error_state.history_rows(samples - len(self._samples), samples)] = (
            self._samples
        )
        bank.restore(now)
        bank.origin = _tuples(saved["origin"])
        bank.slots = {(name, kind): n for name, kind, n in saved["slots"]}
        if not all(layout.FIRST_SENSOR <= slot < layout.MOST_SENSORS for slot in bank.slots.values()):
            raise ValueError(f"{self._path} is damaged: its sensors' numbers are out of range.")
        bank.refused = Counter({(slot, outcome): count for slot, outcome, count in saved["refused"]})
        journal.checkpoints = [
            Checkpoint(**one | {"snapshot": one["snapshot"] and self._snapshot(one["snapshot"])})
            for one in saved["checkpoints"]
        ]
        for entry in saved["entries"]:
            sample = stored.put_together(
                entry["labels"], {k: np.array(v) for k, v in entry["arrays"].items()}
            )
            journal.entries.append((float(sample.t[0]), entry["is_mark"], sample, sample.packed_rows))
        journal.intervals = [np.array(table) for table in saved["intervals"]]
        journal.next_checkpoint = saved["next_checkpoint"]
        journal.ahead = (
            saved["ahead"] if any(entry[0] == saved["ahead"] for entry in journal.entries) else np.inf
        )
        return int(saved["heard"])

    def _snapshot(self, saved: dict[str, Any]) -> Snapshot:
        ledger = {key: _tuples(value) for key, value in saved["ledger"].items()}
        ledger["blocks"] = {name: slice(*block) for name, block in ledger["blocks"].items()}
        contents = [self._contents[index] for index in saved["cores"]]
        return Snapshot(contents, [Hypothesis(error_state.NO_NUMBERS)] * len(contents), Ledger(**ledger))


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def _frozen(header: np.void, covariance: np.ndarray) -> bytes:
    core = error_state.empty_core()
    for name in error_state.HEADER.names or ():
        core[name] = header[name]
    # The kernels trust these.
    states, firsts = core["states"].item(), core["sensors"]["first_state"]
    if (
        not (layout.BASE_SIZE <= states == core["size"].item() <= layout.MOST_STATES)
        or not ((firsts >= 0) & (firsts < states)).all()
    ):
        raise ValueError("its count of states is out of range.")
    core["P"][0, :states, :states] = covariance[:states, :states]
    return error_state.frozen(core)
