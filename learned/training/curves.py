"""A run's loss curves, as a table and a figure."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from fusion.io.files import replacing


def write_curves(folder: Path, curve: Sequence[Sequence[float]], title: str) -> None:
    table = np.array(curve)
    with replacing(folder / "loss.csv") as scratch:
        np.savetxt(scratch, table, "%.7g", ",", header="step,seconds,training,validation", comments="")
    figure = Figure(figsize=(6, 3.5), layout="constrained")
    axes = figure.subplots()
    axes.plot(table[:, 0], table[:, 2], ".-", label="training, augmented")
    axes.plot(table[:, 0], table[:, 3], ".-", label="validation")
    axes.set(xlabel="step", ylabel="loss", title=title)
    axes.legend()
    with replacing(folder / "loss.png") as scratch:
        figure.savefig(scratch, dpi=110)
