"""Whole recordings from one call."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fusion.recording import Recording
from sim.imu import Imu
from sim.limits import require_size
from sim.motion import Motion
from sim.multirotor import Multirotor, roaming_path
from sim.pedestrian.gait import Person
from sim.pedestrian.routes import ROUTES
from sim.pedestrian.walker import Pedestrian, placement_named
from sim.recorder import record
from sim.rig import Rig
from sim.route import first_legs
from sim.signals import Seed, streams
from sim.vehicle import Vehicle, town

_PLACEMENT_SHARES = {
    "held": 0.18,
    "swung": 0.1,
    "pocket": 0.15,
    "bag": 0.13,
    "trolley": 0.11,
    "body": 0.15,
    "head": 0.04,
    "ear": 0.04,
    "waved": 0.1,
}
_ROUTE_SHARES = {"building": 0.38, "room": 0.25, "meander": 0.24, "drill": 0.13}


def walk(
    duration: float = 60.0,
    seed: Seed = 0,
    rate: float = 200.0,
    placement: str = "held",
    imu: Imu | str = "phone",
    *,
    person: Person | None = None,
    route: str = "stroll",
) -> Recording:
    """A walk with its truth: by default a typical person, phone in hand, with some corners and stops.

    `route` is "stroll", "building", "room", "meander" or "drill". For your own, record a `Pedestrian`.
    """
    require_size(duration, rate)
    if route not in ROUTES:
        raise ValueError(f"there is no route {route!r}; choose from {', '.join(ROUTES)}.")
    route_rng, gait_rng, imu_rng = streams(seed, 3)
    person = person or Person()
    legs = first_legs(ROUTES[route](route_rng, person.speed), duration)
    if placement_named(placement).rolls:
        legs = [replace(leg, speed=min(leg.speed, 1.6), slope=0.0, running=False) for leg in legs]
    return record(Pedestrian(legs, person, placement, gait_rng), duration, rate, imu, imu_rng)


def varied_walk(
    duration: float = 60.0,
    seed: Seed = 0,
    rate: float = 200.0,
    placement: str | None = None,
    imu: Imu | str = "phone",
) -> Recording:
    """A walk whose person, route and (unless given) placement are drawn from `seed`: for training."""
    rng, walk_rng = streams(seed, 2)
    drawn = str(rng.choice(list(_PLACEMENT_SHARES), p=list(_PLACEMENT_SHARES.values())))
    route = str(rng.choice(list(_ROUTE_SHARES), p=list(_ROUTE_SHARES.values())))
    return walk(duration, walk_rng, rate, placement or drawn, imu, person=Person.random(rng), route=route)


def carried_rig(
    duration: float = 60.0, seed: Seed = 0, rate: float = 200.0, imu: Imu | str = "phone"
) -> Recording:
    """A rig that is waved and carried about a room with no gait, and sometimes put down."""
    return _record(lambda rng: Rig(duration, rng), duration, seed, rate, imu)


def drive(
    duration: float = 60.0, seed: Seed = 0, rate: float = 200.0, imu: Imu | str = "consumer"
) -> Recording:
    """A car in town, from rest: straights, bends, corners, hills and stops."""
    return _record(lambda rng: Vehicle(first_legs(town(rng), duration), seed=rng), duration, seed, rate, imu)


def flight(
    duration: float = 60.0, seed: Seed = 0, rate: float = 200.0, imu: Imu | str = "consumer"
) -> Recording:
    """A multirotor that hovers for two seconds, then roams at a few metres a second."""
    return _record(lambda rng: Multirotor(roaming_path(duration, rng)), duration, seed, rate, imu)


def _record(
    make: Callable[[np.random.Generator], Motion], duration: float, seed: Seed, rate: float, imu: Imu | str
) -> Recording:
    require_size(duration, rate)
    motion_rng, imu_rng = streams(seed, 2)
    return record(make(motion_rng), duration, rate, imu, imu_rng)
