"""The comparison as Markdown tables."""

import math
from collections.abc import Mapping

import numpy as np

from fusion.evaluation.metrics import summarize
from fusion.evaluation.modes import FUSED, NETWORK
from fusion.evaluation.tables import convention_note, figure, markdown
from learned.comparison.scoring import Cost, Result

Networks = Mapping[str, Mapping[str, Result]]  # by run, then by mode

_METRICS = {"ate": "ATE", "rte": "RTE", "step_error": "Step error", "distance_ratio": "Distance ratio"}


def by_set(result: Result, metric: str) -> list[float]:
    return [getattr(summarize(scores), metric) for scores in result.scores.values()]


def over_sets(result: Result, metric: str) -> float:
    """The geometric mean, so that no set counts for more by being larger in metres."""
    values = [value for value in by_set(result, metric) if not math.isnan(value)]
    return float(np.prod(values) ** (1 / len(values))) if values else math.nan


def report(baselines: Mapping[str, Result], networks: Networks, costs: Mapping[str, Cost]) -> str:
    example = next(iter(baselines.values())).scores
    convention = next(iter(example.values()))[0].convention
    parts = [
        f"{convention_note(convention)} A network's cell is network only / fused. "
        "The last column is the geometric mean of the sets."
    ]
    for metric, title in _METRICS.items():
        rows = [[name, *_cells([result], metric)] for name, result in baselines.items()]
        rows += [[name, *_cells([modes[NETWORK], modes[FUSED]], metric)] for name, modes in networks.items()]
        parts += [f"## {title}", markdown(["", *example, "mean"], rows)]
    header = ["", "training", "parameters", "multiply-adds an output (M)", "latency an output (ms)"]
    rows = [
        [name, c.budget, f"{c.parameters:,}", f"{c.multiply_adds / 1e6:.1f}", f"{c.latency * 1e3:.2f}"]
        for name, c in costs.items()
    ]
    return "\n\n".join([*parts, "## Cost", markdown(header, rows, labels=2)]) + "\n"


def _cells(results: list[Result], metric: str) -> list[str]:
    columns = zip(*([*by_set(result, metric), over_sets(result, metric)] for result in results), strict=True)
    return ["–" if math.isnan(values[0]) else " / ".join(map(figure, values)) for values in columns]
