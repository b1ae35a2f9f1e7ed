"""The two stages of a comparison. They share only a folder, so they may run on different machines."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed
from tqdm import tqdm

from fusion.io.discovery import Entry
from fusion.io.figures import FIGURE
from fusion.io.files import Output, replacing
from learned.comparison.entrants import Entrant
from learned.comparison.figures import FILES, draw_figures
from learned.comparison.report import report
from learned.comparison.scoring import Protocol, cost_of, score_baselines, score_network
from learned.models.catalog import build
from learned.training.recipe import Recipe
from learned.training.run import train
from learned.training.table import open_table

_REPORT = Output("a comparison's report", rb"Horizontal errors in metres .* A network's cell")


def require_free(folder: Path) -> None:
    for name, output in (dict.fromkeys(FILES, FIGURE) | {"report.md": _REPORT}).items():
        output.require_free(folder / name, "Choose another folder.")


def train_all(
    field: Sequence[Entrant],
    recordings: Sequence[Entry],
    validation: Sequence[Entry],
    folder: Path,
    recipe_for: Callable[[str], Recipe],
    *,
    jobs: int = 1,
    device_attitude: bool = False,
    progress: bool = False,
    **settings: Any,
) -> None:
    """Train each entrant in a folder of its own, `jobs` at a time. `settings` go to `learned.train`."""
    cache = folder / "cache"
    recipes = {entrant.architecture: recipe_for(entrant.architecture) for entrant in field}
    for rate in {build(name).spec.rate for name in recipes}:
        for part in (recordings, validation):
            open_table(part, rate, device_attitude, cache, progress)
    settings |= {"device_attitude": device_attitude, "cache": cache, "progress": progress and jobs == 1}
    on_the_data = delayed(partial(train, recordings, validation, **settings))
    calls = []
    for one in field:
        network = {"architecture": one.architecture, "options": one.options, "seed": one.seed}
        calls.append(on_the_data(folder / one.folder, recipe=recipes[one.architecture], **network))
    _run_all(calls, jobs, "trained", progress)


def score_all(
    field: Sequence[Entrant],
    recordings: Sequence[Entry],
    protocol: Protocol,
    folder: Path,
    *,
    jobs: int = 1,
    progress: bool = False,
) -> str:
    """Score the entrants, and baselines fitted on `recordings`. Writes and returns the report."""
    names = [entrant.folder for entrant in field]
    if untrained := [name for name in names if not (folder / name / "prior.onnx").is_file()]:
        raise FileNotFoundError(f"{folder} has no trained {', '.join(untrained)}. Run the train stage first.")
    calls = [delayed(score_baselines)(folder, recordings, protocol)]
    calls += [delayed(score_network)(folder / name, protocol) for name in names]
    baselines, *results = _run_all(calls, jobs, "scored", progress)
    networks = dict(zip(names, results, strict=True))
    costs = {one.name: cost_of(folder / one.name / "prior.onnx") for one in field if not one.seed}
    text = report(baselines, networks, costs)
    with replacing(folder / "report.md", _REPORT) as scratch:
        scratch.write_text(text, encoding="utf-8")
    draw_figures(folder, protocol.tests, networks, costs)
    return text


def _run_all(calls: list[Any], jobs: int, verb: str, progress: bool) -> list[Any]:
    return list(tqdm(Parallel(jobs, return_as="generator")(calls), verb, len(calls), disable=not progress))
