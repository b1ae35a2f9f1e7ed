"""Finding the recordings in a folder, and the split that each belongs to."""

import hashlib
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import TypeVar

from fusion.io import hdf5, ulog
from fusion.io.datasets import euroc, oxiod, ridi, ronin
from fusion.io.options import ReadOptions
from fusion.io.reading import read
from fusion.io.ros import bags
from fusion.io.text import csv_logs
from fusion.recording import Recording

SPLITS = ("train", "val", "test")
_Any = TypeVar("_Any")

# The lists that RoNIN and RIDI publish, with the split and the name of each.
_LISTS = {
    "list_train.txt": ("train", "ronin"),
    "list_val.txt": ("val", "ronin"),
    "list_test_seen.txt": ("test", "ronin-seen"),
    "list_test_unseen.txt": ("test", "ronin-unseen"),
    "list_train_publish_v2.txt": ("train", "ridi"),
    "list_test_publish_v2.txt": ("test", "ridi"),
    "list_crosssubject.txt": ("test", "ridi-cross-subject"),
}


@dataclass(frozen=True)
class Entry:
    """A recording that is not read yet. `group` names its set; `split` is None where nothing says."""

    path: Path
    group: str
    split: str | None = None
    reading: ReadOptions = field(default_factory=ReadOptions, hash=False)

    @property
    def title(self) -> str:
        return f"{self.group}/{self.split}" if self.split else self.group

    def read(self) -> Recording:
        if self.split in ("train", "val") and ronin.is_sequence(self.path):
            with self.blamed():
                return ronin.read_sequence(self.path, best_attitude=True)
        return read(self.path, **vars(self.reading))

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Put this recording's path in front of an error, since it is one of many."""
        try:
            yield
        except ValueError as error:
            raise ValueError(f"{self.path}: {error}") from None


def fingerprint(entries: Sequence[Entry]) -> str:
    """Changes when a file or the way to read it does, and does not need to read any."""
    files = [file for e in entries for file in (sorted(e.path.rglob("*")) if e.path.is_dir() else [e.path])]
    facts = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()]
    options = "".join(repr(entry.reading) for entry in entries if entry.reading != ReadOptions())
    return hashlib.sha256((repr(facts) + options).encode()).hexdigest()


def find(folder: str | PathLike[str], reading: ReadOptions | None = None) -> list[Entry]:
    """Every recording under `folder`, sorted.

    Splits come from the lists of RoNIN, RIDI and OxIOD, or else from folders named train, val and test.
    """
    root, reading = Path(folder).absolute(), reading or ReadOptions()
    if not root.exists():
        raise FileNotFoundError(f"{folder} does not exist.")
    paths = list(_under(root, _is_recording)) or list(_under(root, partial(_is_log, reading=reading)))
    if not paths:
        raise ValueError(
            f"{folder} holds no recordings: no .h5, .csv or .ulg files, no bags, and no RoNIN, RIDI, OxIOD "
            "or EuRoC sequences."
        )
    listed = _listed(root, paths)
    return [replace(listed.get(path) or _by_folder(path, root), reading=reading) for path in paths]


def _under(path: Path, wanted: Callable[[Path], bool]) -> Iterator[Path]:
    if wanted(path):
        yield path
    elif path.is_dir():
        for child in sorted(path.iterdir()):
            if not child.name.startswith((".", "__MACOSX")):
                yield from _under(child, wanted)


def _is_recording(path: Path) -> bool:
    if path.is_file():
        return path.suffix.lower() in hdf5.SUFFIXES or oxiod.is_scorable(path)
    return ronin.is_sequence(path) or (path / ridi.TABLE).is_file()


def _is_log(path: Path, reading: ReadOptions) -> bool:
    """A robot's own files. They count only where there are no others, since data sets have tables too."""
    if path.is_file():
        return path.suffix.lower() == ".csv" or _is_binary_log(path)
    if (path / "metadata.yaml").is_file() or euroc.root_of(path):
        return True

    def has_imu(file: Path) -> bool:
        twin = file.stem.endswith("Uncalibrated")  # Sensor Logger's second gyro
        return file.is_file() and not twin and (_is_binary_log(file) or csv_logs.has_gyro(file, reading))

    # One IMU's table, with those of its other sensors or its truth beside it.
    imus = list(islice(_under(path, has_imu), 2))
    return len(imus) == 1 and imus[0] in (beside := csv_logs.tables_in(path)) and len(beside) > 1


def _is_binary_log(file: Path) -> bool:
    return file.suffix.lower() in ulog.SUFFIXES or bags.is_bag(file)


def _by_folder(path: Path, root: Path) -> Entry:
    if oxiod.is_scorable(path):
        return Entry(path, "oxiod", oxiod.split_of(path))
    if path.name.lower() in SPLITS:  # a split that is one log's tables
        return Entry(path, path.parent.name, path.name.lower())
    for parent in path.parents:
        if parent.name.lower() in SPLITS:
            return Entry(path, parent.parent.name, parent.name.lower())
        if parent in (root, root.parent):
            break
    return Entry(path, path.parent.name)


def _listed(root: Path, paths: list[Path]) -> dict[Path, Entry]:
    """RoNIN's zips mix the splits, so a sequence is found by its name, wherever it lies."""
    by_name = {path.name: path for path in paths if path.is_dir()}
    entries: dict[Path, Entry] = {}
    for list_name, (split, group) in _LISTS.items():
        for listing in sorted(root.rglob(list_name)) if by_name else []:
            lines = listing.read_text("utf-8-sig").splitlines()
            names = [name for line in lines if (name := re.split("[#,]", line)[0].strip())]
            if missing := [name for name in names if name not in by_name]:
                warnings.warn(f"{listing.name}: skipping {', '.join(missing)}, not found.", stacklevel=3)
            for name in names:
                if name in by_name:
                    entries.setdefault(by_name[name], Entry(by_name[name], group, split))
    return entries


def scoring_split(entries: list[Entry], split: str | None = None) -> list[Entry]:
    """The named split; by default the test split, or everything if there is none."""
    chosen = [entry for entry in entries if entry.split == (split or "test")]
    return chosen if chosen or split else entries


def hold_back(recordings: Sequence[_Any]) -> tuple[list[_Any], list[_Any]]:
    """The rest, and every tenth recording counted from the last."""
    return [one for i, one in enumerate(recordings, 1) if (len(recordings) - i) % 10], list(recordings[::-10])


def training_split(
    folders: Sequence[str | PathLike[str]],
    validation_only: Sequence[str | PathLike[str]] = (),
    reading: ReadOptions | None = None,
) -> tuple[list[Entry], list[Entry]]:
    """What to train on and what to validate on. A test split is never either.

    A folder with no splits is taken whole. With no validation split, every tenth recording is held back.
    """

    def part(folder: str | PathLike[str], unsplit: str) -> list[Entry]:
        entries = find(folder, reading)
        return entries if any(e.split for e in entries) else [replace(e, split=unsplit) for e in entries]

    found = [entry for folder in folders for entry in part(folder, "train")]
    found += [entry for folder in validation_only for entry in part(folder, "val") if entry.split == "val"]
    train, val = ([entry for entry in found if entry.split == split] for split in ("train", "val"))
    if not val and len(train) > 1:
        train, val = hold_back(train)
    held_back = {entry.path for entry in val}
    return [entry for entry in train if entry.path not in held_back], val
