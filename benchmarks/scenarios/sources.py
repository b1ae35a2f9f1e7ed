"""Where recordings come from: a pattern in the corpus, or a simulation."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

import fusion
import sim

CORPUS = Path(os.environ.get("FUSION_DATA", Path(__file__).parents[3] / "shared" / "data")) / "corpus"
DURATION = 110.0  # s, of a simulation
F1TENTH = Rotation.from_euler("z", 90, degrees=True)  # its IMU's x axis points left, and wheels need to know

Source = str | Callable[[int], fusion.Recording]
Take = Path | tuple[Callable[[int], fusion.Recording], int]  # a file, or a simulation and its seed


def label(source: Source) -> str:
    return "/".join(source.split("/")[:2]) if isinstance(source, str) else "simulated"


def take(sources: tuple[Source, ...], seed: int) -> Take:
    """Seeds go round the sources, and round the files of each."""
    turn, index = divmod(seed, len(sources))
    if callable(source := sources[index]):
        return source, turn
    paths = _paths(source)
    return paths[turn % len(paths)]


def load(take: Take) -> fusion.Recording:
    if not isinstance(take, Path):
        simulation, seed = take
        return simulation(seed)
    recording = fusion.read(take)
    return _in_body_axes(recording, F1TENTH) if recording.info["source"] == "f1tenth" else recording


def _in_body_axes(recording, R_bs):
    truth = recording.truth
    truth = fusion.Trajectory(truth.t, truth.position, attitude=truth.attitude * R_bs.inv())
    return replace(recording, gyro=R_bs.apply(recording.gyro), accel=R_bs.apply(recording.accel), truth=truth)


@cache
def _paths(pattern: str) -> list[Path]:
    if not (paths := sorted(CORPUS.glob(f"{pattern}.h5"))):
        raise FileNotFoundError(f"no recordings match {CORPUS / pattern}.h5; set FUSION_DATA.")
    return paths


def _route(seed: int, speed: float, parked: float) -> list[sim.Leg]:
    """A wait of `parked` seconds, then straights, bends and some stops."""
    rng, legs = np.random.default_rng(seed), [sim.Leg(parked)]
    while sum(leg.duration for leg in legs) < DURATION:
        legs.append(sim.Leg(rng.uniform(5, 12), speed * rng.uniform(0.7, 1.3), rng.normal(0, 0.2)))
        corner = sim.Leg(rng.uniform(4, 6), speed / 2, rng.choice([-1, 1]) * np.pi / 2)
        legs.append(corner if rng.random() < 0.7 else sim.Leg(rng.uniform(4, 10)))
    return legs


def _shaken(seed: int, gyro: float, accel: float) -> sim.Imu:
    """A consumer IMU beside a motor, with these root mean squares of vibration."""
    imu, frequency = sim.Imu.preset("consumer"), np.random.default_rng(seed).uniform(15, 85)
    return sim.Imu(
        replace(imu.gyro, vibration=gyro, vibration_frequency=frequency),
        replace(imu.accel, vibration=accel, vibration_frequency=frequency),
    )


def robot(seed: int, parked: float = 3.0, imu: sim.Imu | str = "consumer", rate: float = 50.0):
    motion = sim.Vehicle(_route(seed, 0.6, parked), response=1.0, seed=seed)
    return sim.record(motion, DURATION, rate, imu, seed)


def parked_robot(seed: int):
    return robot(seed, parked=55.0)


def car(seed: int):
    return sim.drive(DURATION + 10, seed, 50.0)


def parked_car(seed: int):
    return sim.record(sim.Vehicle(_route(seed, 9.0, 55.0), seed=seed), DURATION, 50.0, "consumer", seed)


def waiting_walker(seed: int):
    motion = sim.Pedestrian(_route(seed, 1.2, 55.0), sim.Person.random(seed), "held", seed)
    return sim.record(motion, DURATION, 50.0, "phone", seed)


def shaken_robot(seed: int):
    return robot(seed, imu=_shaken(seed, 0.05, 1.5), rate=100.0)


def shaken_car(seed: int):
    return sim.drive(DURATION, seed, 100.0, _shaken(seed, 0.05, 1.5))


def shaken_drone(seed: int):
    return sim.flight(DURATION, seed, 100.0, _shaken(seed, 0.2, 5.0))
