"""Simulated minutes of motion, on foot and otherwise, varied well beyond the simulator's stock scenes."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

import sim
from fusion import Recording
from sim.multirotor import roaming_path
from sim.route import first_legs
from sim.vehicle import town

_DURATION = 60.0  # s
_ON_THE_PERSON = ("held", "swung", "pocket", "bag", "body", "head", "ear")


def walker(rng: Generator) -> Recording:
    return sim.varied_walk(_DURATION, rng, 100, str(rng.choice(_ON_THE_PERSON)))


def trolley(rng: Generator) -> Recording:
    return sim.varied_walk(_DURATION, rng, 100, "trolley")


def rig(rng: Generator) -> Recording:
    return sim.carried_rig(_DURATION, rng, 100)


def rest(rng: Generator) -> Recording:
    """Short, so that every segment holds the first seconds, before the gyro's bias is known."""
    return _shaken(sim.Rest(), rng, 0.03).between(0, 30)


def car(rng: Generator) -> Recording:
    pace = rng.uniform(0.6, 1.8)  # on the open road; corners are no faster for it
    legs = [
        replace(leg, speed=leg.speed * (pace if leg.speed > 6 else min(pace, 1)))
        for leg in first_legs(town(rng), _DURATION + 1)
    ]
    ride = rng.uniform(3, 6), rng.uniform(0.002, 0.01), _log_uniform(rng, 0.001, 0.008)
    return _shaken(sim.Vehicle(legs, *ride, rng), rng, 0.3)


def robot(rng: Generator) -> Recording:
    """On wheels: it stops, turns on the spot, and drives straights and arcs."""
    top_speed, legs = _log_uniform(rng, 0.3, 2.5), [sim.Leg(2.0)]
    while sum(leg.duration for leg in legs) < _DURATION + 1:
        duration, speed, turn = rng.uniform(2, 8), top_speed * rng.uniform(0.5, 1), rng.normal()
        moves = (duration, 0, 0), (duration / 2, 0, turn), (duration, speed, turn), (duration, speed, 0)
        legs.append(sim.Leg(*moves[rng.choice(4, p=[0.1, 0.15, 0.45, 0.3])]))
    ride = _log_uniform(rng, 0.5, 2), rng.uniform(0, 0.01), _log_uniform(rng, 0.001, 0.02)
    return _shaken(sim.Vehicle(legs, *ride, rng), rng, 0.5)


def drone(rng: Generator) -> Recording:
    pace = _log_uniform(rng, 0.6, 2)
    size, t = _log_uniform(rng, 0.15, 1.2) / max(pace, 1), np.arange(0, _DURATION + 0.5, 0.1)
    roaming = roaming_path(pace * (_DURATION + 1), rng).at(pace * t)
    path = sim.Spline(t, size * roaming.position, roaming.attitude)
    return _shaken(sim.Multirotor(path, drag=rng.uniform(0.1, 0.6), wind=[*rng.normal(size=2), 0]), rng, 2.0)


def _shaken(motion: sim.Motion, rng: Generator, strongest: float) -> Recording:
    """Recorded at any rate by any IMU, mostly beside a motor that shakes it by up to `strongest` m/s²."""
    imu = sim.Imu.preset(str(rng.choice(["phone", "phone", "consumer", "industrial", "perfect"])))
    size, frequency = strongest * _log_uniform(rng, 0.01, 1) * (rng.random() < 0.75), rng.uniform(10, 150)
    gyro = replace(imu.gyro, vibration=size * _log_uniform(rng, 0.01, 0.15), vibration_frequency=frequency)
    accel = replace(imu.accel, vibration=size, vibration_frequency=frequency)
    return sim.record(motion, _DURATION, rng.choice([50.0, 100.0, 200.0, 200.0]), sim.Imu(gyro, accel), rng)


def _log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
