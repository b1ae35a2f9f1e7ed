"""The motion of a device that a person carries along a route."""

from collections.abc import Sequence

import numpy as np
from scipy.signal import bilinear, lfilter
from scipy.spatial.transform import Rotation

from fusion._checks import Array
from fusion.noise import GRAVITY
from sim import quaternions
from sim.pedestrian.gait import Gait, Person, Steps
from sim.pedestrian.harmonics import FORWARD, LEFT, ORDERS, ROLL, UP, YAW
from sim.pedestrian.placements import PLACEMENTS, Placement
from sim.route import Course, Leg
from sim.signals import Seed, smooth_noise, streams
from sim.spline import Spline

_RATE = 80.0  # poses a second; real gait has little above 20 Hz
# The irregular part of gait. For each time between changes of course, in seconds, its share of the root
# mean square of acceleration, of roll and pitch rate, and of yaw rate.
_BANDS = {0.35: (0.3, 0.6, 0.8), 0.1: (0.5, 0.55, 0.35), 0.05: (0.7, 0.42, 0.22), 0.025: (0.35, 0.2, 0.08)}


class Pedestrian(Spline):
    """A device in `placement`, on a `person` who sets off along x and follows `route`.

    The gait is laid out as poses, and the spline through them is the exact truth.
    """

    def __init__(
        self, route: Sequence[Leg], person: Person | None = None, placement: str = "held", seed: Seed = 0
    ) -> None:
        person, place = person or Person(), placement_named(placement)
        gait_rng, rng = streams(seed, 2)
        course = Course(route, _RATE, fade=rng.uniform(0.9, 1.4))
        gait = Gait(person, place, gait_rng)
        local, swing = _stepping(course, [gait.steps(leg) for leg in route], rng)
        local += _fidgeting(course, place, rng)

        offset = local[:ROLL] + np.multiply(place.offset, [1, gait.side, 1])[:, None]
        if length := rng.uniform(*place.arm):
            if place.hangs:
                swing = _pendulum(course, local, length, damping=rng.uniform(0.15, 0.5))
                local[ROLL:] += swing
            else:  # a runner's elbow is bent, and the running pattern is the hand's own
                swing *= course.blend([[not leg.running] for leg in route])
            hanging = length * np.array([0 if place.hangs else rng.uniform(0.05, 0.35), 0, -1])
            offset += quaternions.rotate(quaternions.exp(swing), hanging)

        veer = 0.03 * smooth_noise(rng, len(course.t), 2.5 * _RATE)[0] * np.hypot(*course.velocity[:UP])
        facing = quaternions.about_z(course.integral(course.turn_rate) + veer)
        position = course.integral(quaternions.rotate(facing, course.velocity))
        position += quaternions.rotate(facing, offset)
        attitude = quaternions.product(facing, quaternions.exp(local[ROLL:]), place.mount(rng).as_quat())
        super().__init__(course.t, position.T, Rotation.from_quat(attitude.T))
        self.end = course.duration
        self.labels = {"platform": "pedestrian", "placement": placement, "subject": person.name}


def placement_named(name: str) -> Placement:
    if name not in PLACEMENTS:
        raise ValueError(f"there is no placement {name!r}; choose from {', '.join(PLACEMENTS)}.")
    return PLACEMENTS[name]


def _stepping(course: Course, steps: list[Steps], rng: np.random.Generator) -> tuple[Array, Array]:
    """What the steps add to the pose, 6 × N, and the rotation at the stride's frequency alone, 3 × N.

    An arm follows only the latter. The quicker turns are the wrist's.
    """
    count = len(course.t)
    (cadence,) = course.blend([[leg.cadence] for leg in steps])
    cadence *= 1 + 0.02 * smooth_noise(rng, count, _RATE)[0]
    stride = np.exp(1j * (np.pi * course.integral(cadence) + rng.uniform(0, 2 * np.pi)))
    local, swing = np.zeros((6, count)), np.zeros((3, count))
    for leg, (rows, share) in zip(steps, course.shares, strict=True):
        waves = np.broadcast_to(stride[rows], (len(ORDERS), len(share))).cumprod(axis=0)
        local[:, rows] += share * (leg.displacement @ waves).real
        swing[:, rows] += share * (leg.displacement[ROLL:, :1] * waves[0]).real
    vigour = 1 + 0.1 * smooth_noise(rng, count, 1.2 * _RATE, 6)

    irregular = np.zeros((6, count))
    heel_strike = 1 + 0.7 * (stride * stride).real
    for period, shares in _BANDS.items():
        # Unit smooth noise has a root mean square slope of 1.18 / period and curvature of 2.89 / period².
        size = np.repeat(shares * np.array([period**2 / 2.89, period / 1.18, period / 1.18]), [3, 2, 1])
        band = size[:, None] * rng.lognormal(-0.05, 0.3) * smooth_noise(rng, count, period * _RATE, 6)
        irregular += band * heel_strike if period < 0.1 else band
    return local * vigour + irregular * course.blend([leg.irregular for leg in steps]), swing * vigour[ROLL:]


def _fidgeting(course: Course, place: Placement, rng: np.random.Generator) -> Array:
    """Movement that goes on while the person stands, in calm and restless spells."""
    count = len(course.t)
    size = np.array([*[place.slack] * 3, *place.fidget])[:, None] * rng.lognormal(0, 0.4)
    spells = np.exp(0.6 * smooth_noise(rng, count, 6 * _RATE) - 0.3)
    slow = smooth_noise(rng, count, 1.1 * _RATE, 6)
    local = size * (spells * slow + 0.006 * smooth_noise(rng, count, 0.125 * _RATE, 6))
    local[ROLL:] += size[ROLL:] * smooth_noise(rng, count, 15 * _RATE, 3)
    local[YAW] += 2 * place.fidget[2] * course.turn_rate  # what is free to turn leads the body into a turn
    return local


def _pendulum(course: Course, local: Array, length: float, damping: float) -> Array:
    """The rotation vector of a pendulum whose pivot moves with the person, for small angles."""
    velocity = course.velocity[:UP] + np.gradient(local[:UP], axis=1) * _RATE
    acceleration = np.gradient(velocity, axis=1) * _RATE
    acceleration[LEFT] += course.velocity[FORWARD] * course.turn_rate
    response = bilinear([1], [length, 2 * damping * np.sqrt(GRAVITY * length), GRAVITY], _RATE)
    ahead, aside = lfilter(*response, acceleration)
    return np.array([-aside, ahead, np.zeros_like(ahead)])
