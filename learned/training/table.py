"""Training data as one table on disk: levelled features and true velocity, a row per sample."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from scipy.ndimage import gaussian_filter1d
from tqdm import tqdm

from fusion._checks import Array, check_units, from_wxyz
from fusion.io.discovery import Entry, fingerprint, hold_back
from fusion.io.files import replacing
from fusion.noise import GRAVITY
from fusion.priors.frontend import Attitudes, Cells, FrontEnd, device_attitudes
from fusion.recording import Recording
from fusion.trajectory import Trajectory
from learned.training.stamps import in_gap

GYRO, ACCEL, VELOCITY, ATTITUDE, LABEL = slice(0, 3), slice(3, 6), slice(6, 9), slice(9, 13), 13
COLUMNS = 14
UNLABELLED, COARSE, DENSE = 0, 1, 2  # coarse is the mean between two waypoints

_SHORTEST_PIECE = 3.0  # s
_SHORTEST_LOG = 30.0  # s of truth, if it is the only one
_HELD_BACK = 0.2  # of a single log
_HEADING_SMOOTHING = 3.0  # s
_LAYOUT = 1  # part of the cache's key

Source = Recording | Entry
_Source = TypeVar("_Source", bound=Source)


@dataclass(frozen=True)
class Table:
    """`rows` is mapped, not loaded. A piece is a stretch of rows without a gap."""

    rows: np.ndarray
    lengths: np.ndarray  # of the pieces, which lie end to end
    sources: list[str]  # of the pieces
    rate: float
    key: str

    def hours(self) -> dict[str, float]:
        pieces = np.array(self.sources)
        names = sorted(set(self.sources))
        return {name: self.lengths[pieces == name].sum() / self.rate / 3600 for name in names}


@contextmanager
def opened(source: Source) -> Iterator[Recording]:
    """The recording. An error that is raised meanwhile names its file."""
    if isinstance(source, Recording):
        yield source
    else:
        recording = source.read()
        with source.blamed():
            yield recording


def split(sources: Sequence[_Source]) -> tuple[Sequence[_Source | Recording], Sequence[_Source | Recording]]:
    """What to train on and what to validate on: whole recordings, or the two ends of a single one."""
    if len(sources) > 1:
        return hold_back(sources)
    with opened(sources[0]) as recording:
        if (truth := recording.truth) is None:
            raise ValueError("training needs truth, and there is none.")
        start, end = max(recording.t[0], truth.t[0]), min(recording.t[-1], truth.t[-1])
        if end - start < _SHORTEST_LOG:
            raise ValueError(
                f"the only log has {end - start:.0f} s of truth; training and validation need "
                f"{_SHORTEST_LOG:g} s between them, and minutes to be of use. Record more."
            )
        cut = end - _HELD_BACK * (end - start)
        return [recording.between(end=cut)], [recording.between(start=cut)]


def open_table(
    sources: Sequence[Source],
    rate: float,
    device_attitude: bool,
    cache: Path,
    progress: bool,
    *,
    exact_axes: bool = False,
) -> Table:
    """The table of these recordings, built one recording at a time unless `cache` has it."""
    key = _key(sources, rate, device_attitude) + "-exact" * exact_axes
    data, index = cache / f"{key}.f32", cache / f"{key}.json"  # no other file has such a name
    if not (data.exists() and index.exists()):
        pieces = []
        with replacing(data, overwrite=True) as scratch, scratch.open("wb") as file:
            for source in tqdm(sources, "preparing", unit="recording", leave=False, disable=not progress):
                with opened(source) as recording:
                    for rows in labelled_pieces(recording, rate, device_attitude, exact_axes):
                        rows.tofile(file)
                        pieces.append((len(rows), recording.info.get("source", "recordings")))
            if not pieces:
                raise ValueError(f"no recording has {_SHORTEST_PIECE:g} s of samples with truth.")
        with replacing(index, overwrite=True) as scratch:
            scratch.write_text(json.dumps(pieces))
    lengths, names = zip(*json.loads(index.read_text()), strict=True)
    mapped = np.memmap(data, np.float32, "c")  # copy-on-write: torch wants an array that it could write to
    return Table(mapped.reshape(-1, COLUMNS), np.array(lengths), list(names), rate, key)


def _key(sources: Sequence[Source], *settings: object) -> str:
    digest = hashlib.sha256(repr((_LAYOUT, settings)).encode())
    for source in sources:
        if isinstance(source, Entry):
            digest.update(fingerprint([source]).encode())
        else:
            truth, device = source.truth, source.attitude
            arrays = [source.t, source.gyro, source.accel, None if device is None else device.as_quat()]
            arrays += [truth.t, truth.position, truth.attitude_wxyz] if truth else []
            for array in arrays:
                digest.update(b"" if array is None else np.ascontiguousarray(array).data)
            digest.update(repr((source.info.get("source"), truth and truth.waypoints)).encode())
    return digest.hexdigest()[:16]


def labelled_pieces(
    recording: Recording, rate: float, device_attitude: bool = False, exact_axes: bool = False
) -> Iterator[np.ndarray]:
    """`exact_axes` trusts truth's whole attitude, not only its heading: a vehicle misleads the levelling."""
    truth = recording.truth
    if truth is None or truth.attitude_wxyz is None:
        raise ValueError(
            "training needs truth with position and attitude; only on a rigid platform are fixes enough."
        )
    check_units(recording.t, recording.gyro, recording.accel, GRAVITY)
    attitudes: Attitudes | None = device_attitudes(recording) if device_attitude else None
    for cells in FrontEnd(rate, "level", attitudes).push(recording.t, recording.gyro, recording.accel):
        end = cells.end
        inside = (truth.t >= end[0] - 1 / rate) & (truth.t <= end[-1])
        if len(end) < _SHORTEST_PIECE * rate or not inside.any():
            continue
        velocity = (truth.position_at(end) - truth.position_at(end - 1 / rate)) * rate
        if exact_axes:
            velocity_b = truth.attitude_at(end).apply(velocity, inverse=True)
            velocity = from_wxyz(cells.attitude_wxyz).apply(velocity_b)
        else:
            level = (velocity[:, 0] + 1j * velocity[:, 1]) * np.conj(_heading_offset(cells, truth[inside]))
            velocity = np.column_stack([level.real, level.imag, velocity[:, 2]])
        rows = np.empty((len(end), COLUMNS), np.float32)
        rows[:, :6], rows[:, ATTITUDE] = cells.features, cells.attitude_wxyz
        rows[:, VELOCITY], rows[:, LABEL] = velocity, _labels(truth, end - 0.5 / rate)
        yield rows


def _heading_offset(cells: Cells, truth: Trajectory) -> np.ndarray:
    """The turn from level axes to truth's at each cell, as a unit complex number. It drifts with the gyro."""
    end = cells.end
    nearest = np.clip(np.rint((truth.t - end[0]) * cells.rate).astype(int), 0, len(end) - 1)
    R = (truth.attitude_at(truth.t) * from_wxyz(cells.attitude_wxyz[nearest]).inv()).as_matrix()
    turn = (R[:, 0, 0] + R[:, 1, 1]) + 1j * (R[:, 1, 0] - R[:, 0, 1])
    knots = np.arange(end[0], end[-1] + 0.1, 0.1)
    smooth = gaussian_filter1d(np.interp(knots, truth.t, turn), _HEADING_SMOOTHING / 0.1, mode="reflect")
    return np.exp(1j * np.angle(np.interp(end, knots, smooth)))


def _labels(truth: Trajectory, t: Array) -> np.ndarray:
    if truth.waypoints:
        return np.where(in_gap(t, truth.t, np.inf), UNLABELLED, COARSE)
    return np.where(in_gap(t, truth.t), UNLABELLED, DENSE)
