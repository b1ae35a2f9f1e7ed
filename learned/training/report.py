"""What a run writes beside its prior: the loss curves, and what it found out about a robot."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from fusion.evaluation.tables import figure, markdown
from fusion.io.figures import FIGURE, save_figure
from fusion.io.files import Output, replacing
from learned.training.truth.labelling import Labelled

REPORT = Output("a training run's report", rb"\| log +\| truth +\|")
_HEADER = "step,seconds,training,validation"
CURVES = {"loss.csv": Output("a table of losses", _HEADER.encode()), "loss.png": FIGURE}


def write_curves(folder: Path, curve: Sequence[Sequence[float]], title: str) -> None:
    table = np.array(curve)
    with replacing(folder / "loss.csv", CURVES["loss.csv"]) as scratch:
        np.savetxt(scratch, table, "%.7g", ",", header=_HEADER, comments="")
    plot = Figure(figsize=(6, 3.5), layout="constrained")
    axes = plot.subplots()
    axes.plot(table[:, 0], table[:, 2], ".-", label="training, augmented")
    axes.plot(table[:, 0], table[:, 3], ".-", label="validation")
    axes.set(xlabel="step", ylabel="loss", title=title)
    axes.legend()
    save_figure(plot, folder / "loss.png")


def report(
    logs: Sequence[Labelled], held_back: Sequence[str], scores: Mapping[str, Mapping[str, float]]
) -> str:
    rows = [[log.name, log.kind, _offset(log), _turn(log)] for log in logs]
    return (
        f"{markdown(['log', 'truth', 'add to its stamps, ms', 'IMU turned by, °'], rows, labels=2)}\n\n"
        f"Held back: {', '.join(held_back)}.\n\n{scores_table(scores)}\n\n"
        "From the IMU alone; the final error is a share of the distance travelled. These logs also chose the "
        "weights and the filter's settings, so new ones may score worse.\n"
    )


def scores_table(scores: Mapping[str, Mapping[str, float]]) -> str:
    names = list({name: None for row in scores.values() for name in row})
    rows = [[mode, *(_figure(row.get(name, math.nan)) for name in names)] for mode, row in scores.items()]
    return markdown(["mode", *names], rows)


def _figure(value: float) -> str:
    return f"{value:.3f}" if value < 1 else figure(value)


def _offset(log: Labelled) -> str:
    offset = log.offset
    if not offset.revealed:
        return "the motion does not reveal it; left alone"
    found = f"{round(1000 * offset.seconds)} ± {1000 * offset.sigma:.0f}"
    return found if offset.applied else f"{found}; left alone"


def _turn(log: Labelled) -> str:
    return "–" if log.turn is None else f"{np.degrees(log.turn.magnitude()):.1f}"
