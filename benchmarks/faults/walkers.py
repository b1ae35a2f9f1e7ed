"""With the pedestrian prior: lifts and doors, a room's bent field, and a bare chip's gyro."""

from dataclasses import replace

import numpy as np

import fusion
import sim
from benchmarks.aiding import once
from benchmarks.faults.common import corpus, load_prior, rms, scored


def height_error(t, height, truth):
    """From the mean, since a barometer has no zero."""
    return float(np.std(height - truth.position_at(t)[:, 2]))


def lifts():
    prior = load_prior("pedestrian")
    for number, log in zip((1, 5, 7, 9, 13, 17, 19), corpus("advio/val/advio-[01]?"), strict=True):
        (heights,) = log.measurements
        track, t = fusion.EKF(prior).run(log, [heights]), log.truth.t[log.truth.t > heights.t[0]]
        ours, bare = track.position_at(t)[:, 2], np.interp(t, heights.t, heights.value[:, 0])
        yield (
            f"advio {number}",
            "height error: ours, the barometer's",
            *(height_error(t, one, log.truth) for one in (ours, bare)),
        )
    rides = {"lift": (0, 0, 2.5), "slow lift": (0, 0, -0.6), "escalator": (0.45, 0, 0.25), "door": (0, 0, 0)}
    for name, velocity in rides.items():
        for rate in (1, 10):
            errors = []
            for seed in range(6):
                legs = [sim.Leg(2), sim.Leg(28, 1.3), sim.Leg(40, 1.3 * (name == "door")), sim.Leg(30, 1.3)]
                motion = sim.Ride(sim.Pedestrian(legs, sim.Person(), "held", seed), 35, 55, velocity)
                log = sim.record(motion, rate=100, imu="phone", seed=seed)
                heights = sim.barometer(log, rate, 0.1, seed, doors=[(40, 999)] * (name == "door"))
                track = fusion.EKF(prior).run(log, [fusion.Barometer(heights.t, heights.value)])
                miss = (track.position - log.truth.position)[:, 2]
                errors.append((rms(miss - miss[500]), abs(miss[-1] - miss[500])))
            yield f"simulated {name}, {rate} Hz", "height error: RMS, at the end", *np.mean(errors, axis=0)


def room_field():
    prior = load_prior("pedestrian")
    for source in ("oxiod", "tyrex", "ilc20"):
        rows = []
        for log in corpus(f"{source}/val/*"):
            if log.info["placement"] != "trolley":
                ekf = fusion.EKF(once(prior, log))
                scores = [
                    fusion.evaluate(ekf.run(log, more), log.truth)
                    for more in ([fusion.Magnetometer.of(log)], [])
                ]
                rows.append([(one.ate, one.step_error) for one in scores])
        yield (
            source,
            "ATE and step error, over those with no magnetometer",
            *np.divide(*np.mean(rows, axis=0)),
        )


def with_bias(log, degrees, seed):
    """Even seeds put it about the mean vertical, where it is hardest to see, and odd ones anywhere."""
    axis = (
        np.random.default_rng(seed).standard_normal(3)
        if seed % 2
        else (-1) ** (seed // 2) * log.accel.mean(axis=0)
    )
    return replace(log, gyro=log.gyro + np.radians(degrees) * axis / np.linalg.norm(axis))


def gyro_bias():
    prior = load_prior("pedestrian")
    sets = {
        "ridi, hinnet, advio": ("ridi/val/*", "hinnet/val/*", "advio/val/advio-[12][13]"),
        "rooms": ("tyrex/val/*", "oxiod/val/multi*"),
    }
    for name, patterns in sets.items():
        logs = [one.between(end=one.t[0] + 180) for one in corpus(*patterns)]
        for degrees in (0, 0.5, 1, 2):
            rows = []
            for seed, log in enumerate(logs * 2):
                ekf = fusion.EKF(
                    once(
                        prior,
                        biased := with_bias(log, degrees, seed + seed // len(logs) * (1 - len(logs) % 2)),
                    )
                )
                alone = fusion.evaluate(ekf.run(biased), log.truth)
                aided = scored(ekf.run(biased, [sim.position_fixes(log, 1, 3.0, seed)]), log)
                rows.append((alone.ate, alone.coverage, *aided))
            yield f"{name}, {degrees:g}°/s", "ATE and in 95%; the same with fixes", *np.mean(rows, axis=0)


CASES = lifts, room_field, gyro_bias
