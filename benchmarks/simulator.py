"""The simulator's speed, and its pedestrian beside the corpus's training splits.

python benchmarks/simulator.py timing      one hour of 200 Hz walking
python benchmarks/simulator.py compare     the table and the figure of docs/simulator.md
python benchmarks/simulator.py allan       how well the Allan fit recovers a phone's noise, and its figure
python benchmarks/simulator.py harmonics   the table in sim/pedestrian/harmonics.py
"""

import argparse
import os
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import vqf
from matplotlib.figure import Figure
from scipy.interpolate import CubicSpline
from scipy.signal import butter, hilbert, periodogram, sosfiltfilt, welch
from scipy.spatial.transform import Rotation
from tabulate import tabulate

import fusion
import sim
from fusion.allan import allan_deviation

ROOT = Path(__file__).parents[1]
RATE = 100
HARMONICS = np.arange(1, 9)
CHANNELS = ("forward", "left", "up", "roll", "pitch", "yaw")
# The corpus's placements, by the name that the simulator's table gives them.
NAMES = {
    "handheld": "flat",
    "texting": "texting",
    "phoning": "ear",
    "head": "head",
    "swinging": "swung",
    "frontpocket": "front_pocket",
    "backpocket": "back_pocket",
    "runninghand": "running_hand",
    "runningpocket": "running_pocket",
}
# A title, the simulator's placement, and the real groups that it stands for.
COMPARED = {
    "held, brisk": ("held", "flat"),
    "held, slow": ("held", "texting"),
    "swung": ("swung", "swung"),
    "pocket": ("pocket", "front_pocket", "back_pocket"),
    "head": ("head", "head"),
    "ear": ("ear", "ear"),
    "running, hand": ("swung", "running_hand"),
    "running, pocket": ("pocket", "running_pocket"),
}


class Window(NamedTuple):
    """Two strides of steady walking, in axes that are level and point along the walk."""

    speed: float
    cadence: float
    harmonics: np.ndarray  # channels × harmonics of the stride, complex
    signals: np.ndarray  # samples × channels


def filtered(values, cutoff):
    kind = "band" if np.ndim(cutoff) else "low"
    return sosfiltfilt(butter(2, cutoff, kind, fs=RATE, output="sos"), values, axis=0)


def walking_frame(recording):
    """Times, the six signals in the walking frame, and the walk's speed and course."""
    truth = recording.truth
    t = np.arange(max(recording.t[0], truth.t[0]), min(recording.t[-1], truth.t[-1]), 1 / RATE)
    stamps, rows = np.unique(recording.t, return_index=True)
    gyro, accel = (CubicSpline(stamps, values[rows])(t) for values in (recording.gyro, recording.accel))
    velocity = filtered(np.gradient(truth.position_at(t), axis=0) * RATE, 0.4)
    if truth.waypoints:  # no attitude between waypoints, but these phones point along the walk
        wxyz = vqf.offlineVQF(gyro, accel, None, 1 / RATE)["quat6D"]
        attitude = Rotation.from_quat(np.roll(wxyz, -1, axis=1))
        ahead = filtered(attitude.apply([0, 1, 0]), 0.4)
    else:
        attitude, ahead = truth.attitude_at(t), velocity
    course = np.unwrap(np.arctan2(ahead[:, 1], ahead[:, 0]))
    level = Rotation.from_rotvec(-course[:, None] * [0, 0, 1]) * attitude
    return t, np.hstack([level.apply(accel), level.apply(gyro)]), np.hypot(*velocity[:, :2].T), course


def windows(recording, running=False):
    if recording.duration < 10 or np.ptp(recording.truth.t) < 10:
        return []
    t, signals, speed, course = walking_frame(recording)
    # Look near the usual cadence for the speed: at a slow pace, a higher harmonic can be the strongest.
    usual = 2.7 if running else 1.9 * (np.median(speed) / 1.3) ** 0.33
    frequency, power = welch(signals[:, 2], RATE, nperseg=512)
    cadence = frequency[np.argmax(power * (abs(frequency / usual - 1) < 0.25))]
    steps = np.unwrap(np.angle(hilbert(filtered(signals[:, 2], [0.72 * cadence, 1.3 * cadence]))))
    steady = 2 * np.pi * cadence * t
    phase = (filtered(steps - steady, 0.5) + steady) / 2
    edges = np.searchsorted(np.maximum.accumulate(phase), np.arange(phase[0] + 6, phase[-1] - 6, 4 * np.pi))
    found = []
    for rows in map(slice, edges, edges[1:]):
        count = rows.stop - rows.start
        if RATE <= count <= 4 * RATE and speed[rows].min() > 0.35 and np.ptp(course[rows]) < 1.6:
            part = signals[rows] - signals[rows].mean(axis=0)
            harmonics = 2 / count * part.T @ np.exp(-1j * np.outer(phase[rows], HARMONICS))
            found.append(Window(speed[rows].mean(), 4 * RATE / count, harmonics, part))
    return found


def real_windows():
    corpus = Path(os.environ.get("FUSION_DATA", ROOT.parent / "shared" / "data")) / "corpus"
    if not corpus.is_dir():
        raise SystemExit(f"no real recordings at {corpus}; set FUSION_DATA")
    groups = defaultdict(list)
    for source in ("tyrex", "hinnet", "ilc20"):
        for path in sorted((corpus / source / "train").glob("*.h5")):
            recording = fusion.read(path)
            if name := NAMES.get(recording.info["placement"]):
                groups[name] += windows(recording, name.startswith("running"))
    return groups


def typical_harmonics(group):
    """Median amplitudes and mean phases, in degrees ahead of the vertical bounce."""
    harmonics = np.array([window.harmonics for window in group])
    # The bounce cannot tell one foot from the other: put all windows on the same foot.
    stride = harmonics[:, :, 0] / abs(harmonics[:, :, 0]).mean(axis=0).reshape(2, 3).max(axis=1).repeat(3)
    parts = np.hstack([stride.real, stride.imag])
    foot = parts @ np.linalg.svd(parts, full_matrices=False)[2][0]
    harmonics[:, :, ::2] *= np.sign(foot * (foot @ stride[:, 1].imag))[:, None, None]
    return np.median(abs(harmonics), axis=0), np.angle((harmonics / abs(harmonics)).mean(axis=0), deg=True)


def median(group, value):
    return np.median([value(window) for window in group], axis=0)


def print_harmonics():
    groups = real_windows()
    for name in NAMES.values():
        group = groups[name]
        left_over = median(group, lambda w: w.signals.var(axis=0) - (abs(w.harmonics) ** 2).sum(axis=1) / 2)
        print(f"\n{name} {median(group, lambda w: w.speed):.2f}")
        for channel, rest, *row in zip(CHANNELS, left_over**0.5, *typical_harmonics(group), strict=True):
            pairs = "  ".join(f"{size:5.2f} {phase:4.0f}" for size, phase in zip(*row, strict=True))
            print(f"{channel:7} {rest:4.2f}  {pairs}")


def simulated_windows(placement, real, running):
    """Random people at the speeds of the real windows."""
    found = []
    for seed, speed in enumerate(np.quantile([window.speed for window in real], np.linspace(0.05, 0.95, 60))):
        route = [sim.Leg(20, speed, running=running)]
        motion = sim.Pedestrian(route, sim.Person.random(seed), placement, seed)
        found += windows(sim.record(motion, imu="phone", seed=seed), running)
    return found


def summary(group):
    sizes, _ = typical_harmonics(group)
    surges = np.array([window.harmonics[0, 1] / window.harmonics[2, 1] for window in group])
    return [
        f"{median(group, lambda w: w.speed):.2f}",
        f"{median(group, lambda w: w.cadence):.2f}",
        *(f"{rms:.2f}" for rms in median(group, lambda w: w.signals.std(axis=0))),
        f"{sizes[2, 1]:.2f}",
        f"{np.angle((surges / abs(surges)).mean(), deg=True):.0f}",
    ]


def plot_spectra(axes, group, label, colour):
    spectra = [periodogram(window.signals, RATE, "hann", nfft=512, axis=0) for window in group]
    frequency = spectra[0][0]
    low, middle, high = np.quantile([power for _, power in spectra], [0.1, 0.5, 0.9], axis=0) ** 0.5
    for channel, axis in enumerate(axes):
        axis.fill_between(frequency, low[:, channel], high[:, channel], color=colour, alpha=0.2, linewidth=0)
        axis.semilogy(frequency, middle[:, channel], color=colour, label=label)
        axis.set(xlim=(0, 15), ylim=(1e-2, 20) if channel < 3 else (2e-3, 4))


def compare():
    groups = real_windows()
    figure = Figure(figsize=(13, 13), layout="constrained")
    grid = figure.subplots(len(COMPARED), 6, sharex=True, sharey="col")
    rows = []
    for axes, (title, (placement, *names)) in zip(grid, COMPARED.items(), strict=True):
        real = [window for name in names for window in groups[name]]
        simulated = simulated_windows(placement, real, running=title.startswith("running"))
        rows.append([title, *map(" / ".join, zip(summary(real), summary(simulated), strict=True))])
        plot_spectra(axes, real, "real", "black")
        plot_spectra(axes, simulated, "simulated", "tab:orange")
        axes[0].set_ylabel(title)
    for channel, name in enumerate(CHANNELS):
        grid[0, channel].set_title(f"{name} ({'m/s²' if channel < 3 else 'rad/s'}/√Hz)")
        grid[-1, channel].set_xlabel("Hz")
    grid[0, 0].legend()
    figure.savefig(ROOT / "docs" / "figures" / "sim_spectra.png", dpi=80)
    print(tabulate(rows, ["real / simulated", "speed", "cadence", *CHANNELS, "bounce", "lead"], "github"))


def recover_noise():
    imu = sim.Imu.preset("phone")
    ratios = []
    for seed in range(20):
        result = allan_deviation(sim.record(sim.Rest(), 4 * 3600, 50, imu, seed))
        true = [[part.noise, part.bias_instability, part.bias_walk] for part in (imu.gyro, imu.accel)]
        ratios.append(np.divide([result.gyro_terms, result.accel_terms], true))
    result.plot(ROOT / "docs" / "figures" / "sim_allan.png")
    rows = [
        [name, *(f"{mean:.2f} ± {spread:.2f}" for mean, spread in zip(*row, strict=True))]
        for name, *row in zip(("gyro", "accel"), np.mean(ratios, axis=0), np.std(ratios, axis=0), strict=True)
    ]
    print(tabulate(rows, ["fitted / true", "white", "bias instability", "bias walk"], "github"))


def print_timing():
    for placement in sim.PLACEMENTS:
        seconds = []
        for seed in range(3):
            start = time.perf_counter()
            sim.walk(duration=3600, seed=seed, rate=200, placement=placement)
            seconds.append(time.perf_counter() - start)
        print(
            f"{placement:8} median {np.median(seconds):.2f} s, from {min(seconds):.2f} to {max(seconds):.2f}"
        )


if __name__ == "__main__":
    jobs = {"timing": print_timing, "compare": compare, "allan": recover_noise, "harmonics": print_harmonics}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=jobs)
    jobs[parser.parse_args().job]()
