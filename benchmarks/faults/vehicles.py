"""Wheels that lie, the non-holonomic constraint on real cars, and a car's bent magnetic field."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

import fusion
import sim
from benchmarks.faults.common import ELLIPSE, as_command, as_library, corpus, receiver_of, scored
from benchmarks.outages import outage_errors

RUNS = as_library, as_command


def reversing(seed, speed):
    legs = [(4,), (8, speed / 4, 0.8, np.pi), (4,), (20, speed), (5, speed / 2, 1.57), (30, speed), (6,)]
    legs += [(10, speed / 4, 0, np.pi), (5,), (30, speed, 0.5)]
    return sim.record(
        sim.Vehicle([sim.Leg(*leg) for leg in legs], seed=seed), rate=100, imu="consumer", seed=seed
    )


def wheel_faults():
    faults = {
        "sound": {},
        "unsigned": {"signed": False},
        "stuck from 50 s": {"stuck": [(50, 999)]},
        "stuck from 50 to 70 s": {"stuck": [(50, 70)]},
        "stuck all along": {"stuck": [(0, 999)]},
    }
    for speed, sigma in ((10.0, 3.0), (1.0, 0.5)):
        logs = [reversing(seed, speed) for seed in range(8)]
        for name, fault in faults.items():
            ratios = []
            for seed, log in enumerate(logs):
                fixes = sim.gnss_fixes(log, 1, sigma, seed, wander=0.97 * (seed % 2))
                t, value, _ = sim.wheel_odometry(log, seed=seed, **fault)
                wheels = fusion.WheelSpeed(t, value, np.hypot(0.1, 0.05 * value))
                both, alone = (
                    [fixes, wheels, fusion.NoSideSlip(t)],
                    scored(as_library(log, [fixes]), log, -99)[0],
                )
                ratios.append([scored(run(log, both), log, -99)[0] / alone for run in RUNS])
            figures = "error over the fixes' alone: mean and worst, library and command"
            yield f"{speed:g} m/s, {name}", figures, *np.ravel([np.mean(ratios, 0), np.max(ratios, 0)], "F")


def upright(log):
    """With z up and x roughly forward, as a user would give the mounting."""
    if log.accel[:, 2].mean() < 0:
        return replace(log, gyro=log.gyro * (1, -1, -1), accel=log.accel * (1, -1, -1))
    track = as_library(log, receiver_of(log))
    if np.abs(track.attitude.apply(track.velocity, inverse=True).mean(axis=0)).argmax() == 0:
        return log
    turn = Rotation.from_euler("z", -90, degrees=True)
    return replace(log, gyro=turn.apply(log.gyro), accel=turn.apply(log.accel))


def side_slip():
    for whole in corpus("neu/val/*", "hipnuc/val/*", "wid/val/*", "comma2k19/val/*"):
        for mounted, log in (("roughly given", upright(whole)), ("not given", whole)):
            rows = []
            for start in np.linspace(0, 0.5 * log.duration, 12):
                part = log.between(log.t[0] + start, log.t[0] + start + 300)
                fixes, constraint = (
                    receiver_of(part),
                    fusion.NoSideSlip(np.arange(part.t[0], part.t[-1], 0.1)),
                )
                rows.append([scored(as_library(part, fixes + more), part)[0] for more in ([constraint], [])])
            figures = "error from 12 starts, mean and worst; the same with GNSS alone"
            yield (
                f"{log.info['source']}, mounting {mounted}",
                figures,
                *np.ravel([np.mean(rows, 0), np.max(rows, 0)], "F"),
            )


def side_slip_outages():
    logs = [upright(one) for one in corpus("neu/val/*", "hipnuc/val/*", "wid/val/*")]
    for length in (30, 120):
        rows = np.vstack([outage_errors(log, length, _with_constraint) for log in logs])
        figures = "error at the end: median and 90th percentile; in 95%"
        yield (
            f"{length} s outages",
            figures,
            *np.quantile(rows[:, 0], [0.5, 0.9]),
            np.mean(rows[:, 1] <= ELLIPSE),
        )


def _with_constraint(log, fixes):
    return as_library(log, [*fixes, fusion.NoSideSlip(np.arange(log.t[0], log.t[-1], 0.1))])


def bent_field():
    """Real drives, with a field that is made from the attitude which smoothing gives."""
    logs = corpus("neu/val/*", "hipnuc/val/*")
    attitudes = [as_library(log, receiver_of(log), smooth=True) for log in logs]
    for run in RUNS:
        for soft_iron in (None, 0.0, 0.1, 0.3):
            errors = []
            for seed in range(1 if soft_iron is None else 3):
                for log, track in zip(logs, attitudes, strict=True):
                    read = sim.with_magnetometer(
                        replace(log, truth=track), seed=seed, hard_iron=20, soft_iron=soft_iron or 0
                    )
                    more = [] if soft_iron is None else [fusion.Magnetometer.of(read)]
                    errors += list(outage_errors(log, 30, lambda log, fixes: run(log, fixes + more))[:, 0])  # noqa: B023
            case = "no magnetometer" if soft_iron is None else f"soft iron of {soft_iron:g}"
            yield (
                f"{case}, {run.__name__[3:]}",
                "error after 30 s outages: median and mean",
                np.median(errors),
                np.mean(errors),
            )


CASES = wheel_faults, side_slip, side_slip_outages, bent_field
