"""Running one log, or many side by side."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path

from fusion.evaluation.metrics import Scores
from fusion.io.reading import read_quietly
from fusion.pipeline import results
from fusion.pipeline.fusing import fuse
from fusion.pipeline.planning import noise_for
from fusion.pipeline.settings import PriorLoader, Settings


@dataclass(frozen=True)
class Outcome:
    """What became of a log, without its arrays, so that it is cheap to send between machines."""

    path: Path
    folder: Path
    error: str | None = None
    log: str = ""
    sources: str = ""
    diagnostics: str = ""
    notes: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()
    scores: dict[str, Scores] = field(default_factory=dict)
    alignment: str = ""
    files: tuple[str, ...] = ()
    calibration: str = ""


def run_log(
    path: str | PathLike[str],
    folder: str | PathLike[str],
    load_prior: PriorLoader,
    settings: Settings | None = None,
) -> Outcome:
    """Read a log, fuse what it has, and leave the results in `folder`."""
    path, folder, settings = Path(path), Path(folder), settings or Settings()
    results.require_free([folder], _inputs([path], settings))
    results.require_replaceable(folder, settings)
    recording = read_quietly(path, settings.reading)
    fused = fuse(recording, settings, load_prior)
    files = results.write(folder, path, recording, fused, settings)
    return Outcome(
        path,
        folder,
        log=f"{recording.format}, {recording}",
        sources=str(fused.plan),
        diagnostics=str(fused.trajectory.diagnostics),
        notes=(*recording.notes, *fused.plan.notes),
        cautions=fused.cautions,
        scores=fused.scores,
        alignment=fused.alignment,
        files=tuple(files),
        calibration=str(fused.plan.calibration),
    )


def run_logs(
    paths: Sequence[str | PathLike[str]],
    parent: str | PathLike[str],
    load_prior: PriorLoader,
    settings: Settings | None = None,
    jobs: int = -1,
) -> Iterator[Outcome]:
    """Each log into a folder under `parent`, through joblib's active backend. A failure is an outcome."""
    from joblib import Parallel, delayed, effective_n_jobs
    from joblib.parallel import get_active_backend

    logs, settings = list({Path(one).resolve(): Path(one) for one in paths}.values()), settings or Settings()
    folders = [Path(parent, name) for name in _distinct_names(logs)]
    noise_for(settings.noise)  # a mistake in what all share is told once
    if settings.prior not in (None, "none"):
        load_prior(str(settings.prior))
    results.require_free(folders, _inputs(logs, settings))
    return_as = "generator" if get_active_backend()[0].supports_return_generator else "list"
    parallel = Parallel(min(effective_n_jobs(jobs), len(logs)) or 1, return_as=return_as)
    attempt = delayed(partial(_attempt, load_prior=load_prior, settings=settings))
    yield from parallel(map(attempt, logs, folders))


def _attempt(path: Path, folder: Path, load_prior: PriorLoader, settings: Settings) -> Outcome:
    try:
        return run_log(path, folder, load_prior, settings)
    except (ValueError, OSError) as error:
        return Outcome(path, folder, str(error))
    except Exception as error:  # whatever it is, the other logs go on
        return Outcome(path, folder, repr(error))


def _inputs(logs: list[Path], settings: Settings) -> list[Path]:
    return logs + [Path(one) for one in (settings.reading.truth, settings.noise, settings.prior) if one]


def _distinct_names(logs: list[Path]) -> list[str]:
    """Logs of one name are told apart by their folders, and then by number. Some disks ignore case."""
    names = [results.name_of(path) for path in logs]
    for prefixes in ([path.resolve().parent.name for path in logs], range(1, len(logs) + 1)):
        counts = Counter(name.lower() for name in names)
        names = [f"{prefixes[i]}-{one}" if counts[one.lower()] > 1 else one for i, one in enumerate(names)]
    return names
