"""The papers' figures: trajectories, box plots, CDFs, and accuracy against cost."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from fusion.evaluation.modes import NETWORK
from fusion.evaluation.plots import draw_tracks, thinned
from fusion.io.discovery import Entry
from fusion.io.figures import save_figure
from learned.comparison.report import Networks, over_sets
from learned.comparison.scoring import Cost, Result
from learned.models.catalog import architectures

# More lines than these in one panel cannot be told apart.
_FEATURED = ("resnet", "lstm", "lightnit", "cnn-sequential", "equivariant")
_ERRORS = {"ate": "ATE (m)", "rte": "RTE (m)"}
_COSTS = {"parameters": "parameters", "multiply_adds": "multiply-adds an output", "latency": "latency (s)"}
_DPI = 80
FILES = ("trajectories.png", "boxes.png", "cdfs.png", "cost.png")


def draw_figures(folder: Path, tests: Sequence[Entry], networks: Networks, costs: Mapping[str, Cost]) -> None:
    """All are of the network-only mode, as in the papers."""
    results = {name: modes[NETWORK] for name, modes in networks.items()}
    main = {name: result for name, result in results.items() if name in architectures()} or results
    featured = {name: main[name] for name in _FEATURED if name in main} or main
    figures = _trajectories(featured, tests), _boxes(main), _cdfs(featured), _cost(main, costs)
    for name, figure in zip(FILES, figures, strict=True):
        save_figure(figure, folder / name, _DPI)


def _panels(rows: int, results: Mapping[str, Result], height: float) -> tuple[Figure, np.ndarray, list[str]]:
    sets = list(next(iter(results.values())).scores)
    figure = Figure(figsize=(3.2 * len(sets) + 1.5, height * rows), layout="constrained")
    panels = figure.subplots(rows, len(sets), squeeze=False)
    for axes, name in zip(panels[0], sets, strict=True):
        axes.set_title(name, parse_math=False)
    return figure, panels, sets


def _legend(figure: Figure) -> None:
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=7, frameon=False)


def _trajectories(results: Mapping[str, Result], tests: Sequence[Entry]) -> Figure:
    figure, panels, sets = _panels(1, results, 4.0)
    for axes, name in zip(panels[0], sets, strict=True):
        truth = next(entry for entry in tests if entry.group == name).read().truth
        tracks = {network: np.array(result.tracks[name]) for network, result in results.items()}
        draw_tracks(axes, tracks, thinned(truth) if truth else None, bool(truth and truth.waypoints))
    _legend(figure)
    return figure


def _boxes(results: Mapping[str, Result]) -> Figure:
    figure, panels, sets = _panels(len(_ERRORS), results, 3.6)
    for row, (metric, label) in zip(panels, _ERRORS.items(), strict=True):
        for axes, name in zip(row, sets, strict=True):
            errors = [[getattr(one, metric) for one in result.scores[name]] for result in results.values()]
            axes.boxplot(errors, sym=".")
            axes.set_xticklabels(list(results), rotation=90)
            axes.set_ylim(bottom=0)
        row[0].set_ylabel(label)
    return figure


def _cdfs(results: Mapping[str, Result]) -> Figure:
    figure, panels, sets = _panels(len(_ERRORS), results, 2.9)
    for row, (metric, label) in zip(panels, _ERRORS.items(), strict=True):
        for axes, name in zip(row, sets, strict=True):
            for network, result in results.items():
                errors = np.sort([0.0, *(getattr(one, metric) for one in result.scores[name])])
                axes.step(errors, np.linspace(0, 1, len(errors)), where="post", label=network)
            axes.set_xlabel(label)
        row[0].set_ylabel("share of recordings")
    _legend(figure)
    return figure


def _cost(results: Mapping[str, Result], costs: Mapping[str, Cost]) -> Figure:
    figure = Figure(figsize=(14, 4.6), layout="constrained")
    for axes, (measure, label) in zip(figure.subplots(1, 3, sharey=True), _COSTS.items(), strict=True):
        for i, (name, result) in enumerate(results.items()):
            point = getattr(costs[name], measure), over_sets(result, "ate")
            axes.plot(*point, "osD"[i % 3], markersize=8, label=name)
        axes.set(xlabel=label, xscale="linear" if measure == "latency" else "log")
        axes.grid(alpha=0.3)
    figure.axes[-1].locator_params(axis="x", nbins=5)
    figure.axes[0].set_ylabel("ATE (m), geometric mean of the sets")
    _legend(figure)
    return figure
