"""Tracks seen from above."""

from __future__ import annotations

import math
from collections.abc import Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from fusion._checks import Array
from fusion.evaluation.alignment import overlapping_truth, start_transform
from fusion.evaluation.modes import FUSED, NETWORK, STRAPDOWN
from fusion.io.figures import save_figure
from fusion.trajectory import Trajectory

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POINTS = 5000  # a line needs no more
_LEGEND_COLUMNS = 5
_STYLES: dict[str, dict[str, Any]] = {
    STRAPDOWN: {"color": "0.7", "linewidth": 1.0},
    NETWORK: {"color": "tab:orange", "linewidth": 3.0, "alpha": 0.6},
    FUSED: {"color": "tab:blue", "linewidth": 1.4},
}


def thinned(trajectory: Trajectory, points: int = _POINTS) -> Array:
    """x and y, at no more than about `points` rows."""
    return trajectory.position[np.unique(np.linspace(0, len(trajectory) - 1, points).astype(int)), :2]


def plot(
    trajectories: Mapping[str, Trajectory],
    path: str | PathLike[str],
    truth: Trajectory | None = None,
    title: str = "",
) -> None:
    """Save a figure of named tracks. With `truth`, each is first aligned as the scorer would."""
    from matplotlib.figure import Figure

    # Margins are fixed, since an automatic layout draws everything twice.
    legend_rows = math.ceil((len(trajectories) + 1 + bool(truth)) / _LEGEND_COLUMNS)
    figure = Figure(figsize=(6.5, 6))
    figure.subplots_adjust(0.13, 0.11 + 0.037 * legend_rows, 0.97, 0.945)
    trajectories = {name: one.in_one_frame() for name, one in trajectories.items()}
    tracks = {name: thinned(one) for name, one in trajectories.items()}
    for name, one in trajectories.items() if truth else ():
        turn, shift = start_transform(one, overlapping_truth(one, truth))
        tracks[name] = tracks[name] @ turn.as_matrix()[:2, :2].T + shift[:2]
    axes = figure.subplots()
    draw_tracks(axes, tracks, thinned(truth) if truth else None, bool(truth and truth.waypoints))
    axes.set_title(title, parse_math=False)
    figure.legend(loc="lower center", ncols=_LEGEND_COLUMNS, frameon=False)
    save_figure(figure, path)


def draw_tracks(
    axes: Axes, tracks: Mapping[str, Array], truth: Array | None, waypoints: bool = False
) -> None:
    if truth is not None:
        style = "o:" if waypoints else "--"
        axes.plot(*truth.T, style, color="black", linewidth=1.2, markersize=4, label="truth")
    # Strapdown runs off by kilometres, so it does not get to set the scale.
    framed = [xy for name, xy in tracks.items() if name != STRAPDOWN or len(tracks) == 1]
    axes.set_prop_cycle(color=["tab:red", "tab:purple", "tab:cyan", "tab:brown", "tab:pink", "tab:olive"])
    for name, xy in tracks.items():
        axes.plot(xy[:, 0], xy[:, 1], label=name, **_STYLES.get(name, {"linewidth": 1.2}))
    axes.plot(*(framed[-1] if truth is None else truth)[0], "o", color="tab:green", label="start")
    everything = np.vstack(framed if truth is None else [*framed, truth])
    centre = (everything.min(axis=0) + everything.max(axis=0)) / 2
    reach = max(0.55 * np.ptp(everything, axis=0).max(), 0.5)
    axes.set(xlim=centre[0] + [-reach, reach], ylim=centre[1] + [-reach, reach], aspect="equal")
    axes.set(xlabel="x (m)", ylabel="y (m)")
    axes.locator_params(nbins=6)
    axes.grid(alpha=0.3)
