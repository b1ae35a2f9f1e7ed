"""One figure of how a filter's run went."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING

import numpy as np

from fusion.diagnostics import Diagnostics
from fusion.evaluation.metrics import CHI2_95
from fusion.evaluation.modes import FUSED
from fusion.evaluation.plots import draw_tracks, thinned
from fusion.io.figures import save_figure
from fusion.trajectory import Trajectory

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ELLIPSES = 20
_POINTS = 2000  # a sensor


def plot_diagnostics(trajectory: Trajectory, path: str | PathLike[str], title: str = "") -> None:
    """The track with its 95% ellipses and rejections, the biases, and each sensor's NIS."""
    from matplotlib.figure import Figure

    diagnostics, track = trajectory.diagnostics, trajectory.in_one_frame()
    figure = Figure(figsize=(12, 6.5))
    figure.subplots_adjust(0.06, 0.08, 0.98, 0.93, wspace=0.2, hspace=0.12)
    axes = figure.subplot_mosaic([["track", "gyro"], ["track", "accel"], ["track", "nis"]])
    draw_tracks(axes["track"], {FUSED: thinned(track)}, None)
    _draw_uncertainty(axes["track"], track, diagnostics)
    _draw_nis(axes["nis"], diagnostics)
    rows = slice(None, None, len(diagnostics.t) // _POINTS + 1)
    biases = ("gyro", np.degrees(diagnostics.gyro_bias), "°/s"), ("accel", diagnostics.accel_bias, "m/s²")
    for name, bias, unit in biases:
        axes[name].plot(diagnostics.t[rows], bias[rows], label=list("xyz"), linewidth=1)
        axes[name].set_ylabel(f"{name} bias ({unit})")
        axes[name].sharex(axes["nis"])
        axes[name].tick_params(labelbottom=False)
    for name in ("gyro", "accel", "nis"):
        axes[name].locator_params(nbins=6, axis="x")  # ticks take most of the drawing time
        axes[name].locator_params(nbins=4, axis="y")
        axes[name].grid(alpha=0.3)
    axes["gyro"].legend(ncols=3, loc="upper right", fontsize="small")
    figure.suptitle(title, parse_math=False)
    save_figure(figure, path, dpi=90)


def _draw_uncertainty(axes: Axes, track: Trajectory, diagnostics: Diagnostics) -> None:
    assert track.position_cov is not None
    rows = np.linspace(0, len(track) - 1, _ELLIPSES).astype(int)
    variances, directions = np.linalg.eigh(track.position_cov[rows, :2, :2])
    angle = np.append(np.linspace(0, 2 * np.pi, 40), np.nan)  # the NaN lifts the pen
    outline = (directions * np.sqrt(CHI2_95 * variances.clip(0))[:, None]) @ [np.cos(angle), np.sin(angle)]
    ellipses = np.hstack(outline + track.position[rows, :2, None])
    axes.plot(*ellipses, color="0.6", linewidth=0.7, label="95% ellipse")
    sensors = diagnostics.sensors.values()
    rejected = np.concatenate([[], *(one.t[~one.accepted & np.isfinite(one.nis)] for one in sensors)])
    if len(rejected):
        places = track.position_at(rejected[:: len(rejected) // _POINTS + 1])
        axes.plot(*places[:, :2].T, "x", color="tab:red", markersize=5, label="outlier")
    axes.legend(loc="upper left", fontsize="small")


def _draw_nis(axes: Axes, diagnostics: Diagnostics) -> None:
    lines, names = [], []
    for name, sensor in diagnostics.sensors.items():
        if np.isfinite(sensor.nis).sum() > sensor.is_internal:
            nis = np.log10(np.maximum(sensor.nis / sensor.innovation.shape[1], 1e-3))
            for shown, style in ((~sensor.accepted, "rx"), (sensor.accepted, ".")):
                rows = np.flatnonzero(shown)[:: shown.sum() // _POINTS + 1]
                (line,) = axes.plot(sensor.t[rows], nis[rows], style, markersize=3)
            lines.append(line)
            names.append(name)
    axes.axhline(0.0, color="black", linewidth=0.7)
    if diagnostics.heading_found_at is not None:
        lines.append(axes.axvline(diagnostics.heading_found_at, color="0.4", linestyle=":"))
        names.append("heading found")
    axes.set(xlabel="t (s)", ylabel="log₁₀ NIS per component")
    axes.legend(lines, names, ncols=4, loc="upper right", fontsize="small", markerscale=2)
