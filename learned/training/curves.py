"""A run's loss curves, as a table and a figure."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from fusion.io.figures import FIGURE, save_figure
from fusion.io.files import Output, replacing

_HEADER = "step,seconds,training,validation"
CURVES = {"loss.csv": Output("a table of losses", _HEADER.encode()), "loss.png": FIGURE}


def write_curves(folder: Path, curve: Sequence[Sequence[float]], title: str) -> None:
    table = np.array(curve)
    with replacing(folder / "loss.csv", CURVES["loss.csv"]) as scratch:
        np.savetxt(scratch, table, "%.7g", ",", header=_HEADER, comments="")
    figure = Figure(figsize=(6, 3.5), layout="constrained")
    axes = figure.subplots()
    axes.plot(table[:, 0], table[:, 2], ".-", label="training, augmented")
    axes.plot(table[:, 0], table[:, 3], ".-", label="validation")
    axes.set(xlabel="step", ylabel="loss", title=title)
    axes.legend()
    save_figure(figure, folder / "loss.png")
