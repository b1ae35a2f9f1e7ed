"""The folder that a run leaves."""

import json
import math
import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from fusion.evaluation.filter_plot import plot_diagnostics
from fusion.evaluation.plots import plot
from fusion.io.datasets import euroc, oxiod, ridi, ronin
from fusion.io.figures import FIGURE
from fusion.io.files import Output, read_small_text
from fusion.io.ros import writing
from fusion.io.trajectories import output_for
from fusion.pipeline.fusing import Fused
from fusion.pipeline.settings import FILES, Settings
from fusion.recording import Recording

_MAPS = ("trajectory.gpx", "trajectory.geojson")
_REPORT = "run.json"
_OTHERS = {
    "trajectory.png": FIGURE,
    "diagnostics.png": FIGURE,
    _REPORT: Output("a run's report", rb'(?s){\s+"settings": {.*"scores": '),
}
_ALL = {name: output_for(Path(name)) for name in (*FILES.values(), *_MAPS)} | _OTHERS


def name_of(path: Path) -> str:
    """The public data sets give every sequence's file the same name, so theirs come from the folders."""
    path = path.resolve()
    if root := euroc.root_of(path):
        return root.parent.name if root.name == "mav0" else root.name
    if oxiod.is_take(path) and path.parent.name in ("syn", "raw"):
        return "-".join([*path.parts[1:][-4:-2], path.stem])
    if path.name in (*ronin.FILES, ridi.TABLE.name, "metadata.yaml"):
        return (path.parents[1] if path.parent.name == ridi.TABLE.parent.name else path.parent).name or "log"
    return path.name if path.is_dir() else path.stem


def require_free(folders: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Before the work, so that a run never replaces what it read."""
    read = {_identity(one) for path in inputs if path.exists() for one in (path, *path.resolve().parents)}
    for folder in folders:
        if blocker := next((one for one in (folder, *folder.parents) if one.is_file()), None):
            raise ValueError(f"{blocker} is a file; expected a folder for the results. Choose one with -o.")
        for target in (folder / name for name in _ALL):
            if target.exists() and _identity(target) in read:
                raise ValueError(f"the results could replace the input {target}. Choose a folder with -o.")


def require_replaceable(folder: Path, settings: Settings) -> None:
    for name in (*_tracks(settings), *_MAPS, *_OTHERS):
        _ALL[name].require_free(folder / name, "Choose another folder with -o.")


def _tracks(settings: Settings) -> list[str]:
    return [name for key, name in FILES.items() if key in ("tum", *settings.formats)]


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def write(folder: Path, path: Path, recording: Recording, fused: Fused, settings: Settings) -> list[str]:
    """Every file is made before any is put in place. Returns their names."""
    track = fused.trajectory.of_body() if settings.frame == "body" else fused.trajectory.in_one_frame()
    require_replaceable(folder, settings)  # again, since fusing takes time
    tracks = [*_tracks(settings), *_MAPS * (track.origin is not None)]
    names = [*tracks, *_OTHERS]
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch_name:
        scratch = Path(scratch_name)
        for name in tracks:
            if name == FILES["ros2"] and settings.frame == "body":
                writing.write_bag(track, scratch / name, child_frame="base_link")
            else:
                track.save(scratch / name)
        title = name_of(path)
        plot(fused.shown, scratch / "trajectory.png", recording.truth if fused.scores else None, title)
        plot_diagnostics(fused.trajectory, scratch / "diagnostics.png", title)
        report = _report(path, recording, fused, settings) | {"files": names}
        (scratch / _REPORT).write_text(json.dumps(report, indent=2, default=str))
        for name in _ALL:
            in_the_way = (folder / name).is_dir() if name in names else _is_stale(folder, name)
            if in_the_way:
                shutil.move(folder / name, scratch / f"old {name}")
        for name in sorted(names, key=lambda name: (scratch / name).is_file()):  # a folder may be refused
            (scratch / name).replace(folder / name)
    return names


def _is_stale(folder: Path, name: str) -> bool:
    """The last run's other formats would pass for this run's."""
    try:
        written = json.loads(read_small_text(folder / _REPORT))["files"]
        return name in written and _ALL[name].is_at(folder / name)
    except (OSError, ValueError, LookupError, TypeError):
        return False


def _report(path: Path, recording: Recording, fused: Fused, settings: Settings) -> dict[str, object]:
    plan, diagnostics = fused.plan, fused.trajectory.diagnostics
    sensors = diagnostics.sensors
    mounting = plan.mounting and {
        "rotation_xyzw": plan.mounting.rotation.as_quat().tolist(),
        "offset": plan.mounting.offset.tolist(),
    }
    chosen = {
        "path": path,
        "prior": plan.prior or "none",
        "platform": plan.platform or "none",
        "noise": asdict(plan.noise) if plan.noise else "the default",
        "mounting": mounting,
        "reading": vars(settings.reading),
    }
    return {
        "settings": vars(settings) | chosen,
        "log": {"format": recording.format, "samples": len(recording), "origin_ns": recording.origin_ns}
        | recording.info,
        "notes": [*recording.notes, *plan.notes],
        "delays": {name: delay._asdict() for name, delay in plan.calibration.delays.items()},
        "cautions": fused.cautions,
        "sensors": {name: _finite({**one.counts, "mean_nis": one.mean_nis}) for name, one in sensors.items()},
        "diagnostics": str(diagnostics).splitlines(),
        "origin": fused.trajectory.origin,
        "seconds": round(fused.seconds, 3),
        "alignment": fused.alignment,
        "scores": {mode: _finite(asdict(row)) for mode, row in fused.scores.items()},
    }


def _finite(values: dict[str, object]) -> dict[str, object]:
    """JSON has no NaN."""
    return {key: one for key, one in values.items() if not isinstance(one, float) or math.isfinite(one)}
