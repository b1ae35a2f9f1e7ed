"""Logs with any truth in; logs whose truth is the IMU's own poses out, with what was found on the way."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace

from scipy.spatial.transform import Rotation
from tqdm import tqdm

from fusion._checks import Array, check_units
from fusion.calibration import clock
from fusion.measurements.gnss import Gnss
from fusion.measurements.position import Position
from fusion.noise import GRAVITY
from fusion.recording import Recording
from fusion.trajectory import Trajectory
from learned.training.stamps import in_gap
from learned.training.table import Source, opened
from learned.training.truth.fixes import as_fixes, smoothed_poses
from learned.training.truth.mounting import evidence, mountings

_FEWEST_ROWS = 5  # of truth, within the IMU's time


@dataclass(frozen=True)
class Labelled:
    """`kind` is the truth that the log came with. `turn` takes the IMU's axes to those of its poses."""

    name: str
    recording: Recording
    kind: str
    offset: clock.Offset
    turn: Rotation | None = None


def labelled(sources: Sequence[Source], progress: bool = False) -> list[Labelled]:
    logs, posed = [], {}
    for index, source in enumerate(tqdm(sources, "aligning", unit="log", leave=False, disable=not progress)):
        name = f"recording {index}" if isinstance(source, Recording) else source.path.name
        with opened(source) as recording:
            check_units(recording.t, recording.gyro, recording.accel, GRAVITY)
            truth = recording.truth
            if truth is not None and truth.attitude_wxyz is not None and _is_dense(truth):
                offset = clock.from_turns(recording, truth)
                truth = _poses(truth, offset.applied)
                _check_overlap(recording, truth.t)
                posed[index] = truth, evidence(recording, truth)
                logs.append(Labelled(name, recording, "poses", offset))
            else:
                logs.append(_from_positions(name, recording))
    turns = mountings([of_log for _, of_log in posed.values()])
    for (index, (truth, _)), turn in zip(posed.items(), turns, strict=True):
        recording = replace(logs[index].recording, truth=_poses(truth, turn=turn))
        logs[index] = replace(logs[index], recording=recording, turn=turn)
    return logs


def _from_positions(name: str, recording: Recording) -> Labelled:
    if recording.truth is not None:
        kind, path = "positions", recording.truth
    elif series := [one for one in recording.measurements if isinstance(one, Position | Gnss) and len(one)]:
        longest = max(series, key=len)
        fixes = longest.local(longest.first_fix) if isinstance(longest, Gnss) else copy.deepcopy(longest)
        kind, path = "fixes", Trajectory(fixes.t, fixes.value)
    else:
        raise ValueError("training needs truth: poses, positions or position fixes. There is none.")
    offset = clock.from_positions(recording, path)
    _check_overlap(recording, path.t + offset.applied)
    if kind == "positions":
        fixes = as_fixes(path)
    fixes.t = fixes.t + offset.applied
    return Labelled(name, replace(recording, truth=_poses(smoothed_poses(recording, fixes))), kind, offset)


def _is_dense(truth: Trajectory) -> bool:
    return not truth.waypoints and (~in_gap(truth.t, truth.t)).mean() > 0.5


def _poses(truth: Trajectory, later: float = 0.0, turn: Rotation | None = None) -> Trajectory:
    attitude = truth.attitude if turn is None else truth.attitude * turn
    return Trajectory(truth.t + later, truth.position, attitude=attitude, origin_ns=truth.origin_ns)


def _check_overlap(recording: Recording, t: Array) -> None:
    if ((t >= recording.t[0]) & (t <= recording.t[-1])).sum() < _FEWEST_ROWS:
        raise ValueError(
            f"truth has {len(t)} rows from {t[0]} to {t[-1]} s, and the IMU runs from {recording.t[0]} to "
            f"{recording.t[-1]} s; expected {_FEWEST_ROWS} or more in that time. Set the clocks to within "
            f"{clock.LARGEST_OFFSET:g} s of each other."
        )
