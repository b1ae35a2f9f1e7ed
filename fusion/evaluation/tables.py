"""Scores as text."""

import math
from collections.abc import Mapping, Sequence

from tabulate import tabulate

from fusion.evaluation.metrics import Scores

_COLUMNS = {
    "ate": "ATE",
    "rte": "RTE",
    "step_error": "step error",
    "distance_ratio": "distance ratio",
    "coverage": "in 95% ellipse",
}
_NOTES = {"euclidean": "Euclidean", "ronin": "RoNIN's convention: 1/√2 of Euclidean"}


def figure(value: float) -> str:
    return "–" if math.isnan(value) else f"{value:.0f}" if value >= 100 else f"{value:.2f}"


def markdown(header: Sequence[str], rows: Sequence[Sequence[object]], labels: int = 1) -> str:
    """A table whose first `labels` columns are text, and the rest figures."""
    sides = ["left"] * labels + ["right"] * (len(header) - labels)
    return str(tabulate(rows, header, "pipe", colalign=sides, disable_numparse=True))


def convention_note(convention: str) -> str:
    return f"Horizontal errors in metres ({_NOTES[convention]})."


def score_table(scores: Mapping[tuple[str, ...], Scores], labels: Sequence[str]) -> str:
    """One row for each key, which holds a value for each label."""
    rows = [[*key, *(figure(getattr(row, name)) for name in _COLUMNS)] for key, row in scores.items()]
    note = convention_note(next(iter(scores.values())).convention)
    return f"{markdown([*labels, *_COLUMNS.values()], rows, len(labels))}\n\n{note}"
