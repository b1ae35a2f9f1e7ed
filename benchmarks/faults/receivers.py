"""GNSS: wandering errors, late stamps, other clocks, repeated fixes, no height, and a round Earth."""

from itertools import product

import numpy as np
from scipy.spatial.transform import Rotation

import fusion
import sim
from benchmarks.faults.common import as_command, as_library, corpus, receiver_of, rms, scored
from fusion.geodesy import to_local
from sim.aiding import origin_of

DRIVES = "kitti/val/*", "kitti/train/*09_30_drive_0028", "kitti/train/*0_03_drive_0027", "kitti/train/*0034"


def raw_error(recording, fixes, start):
    fixes = fixes[fixes.t > start]
    true = recording.truth.position_at(fixes.t)[:, :2]
    return rms(np.linalg.norm(to_local(fixes.value, origin_of(recording))[:, :2] - true, axis=1))


def long_drives():
    return [one for one in corpus(*DRIVES) if one.duration > 100]


def wander():
    sets = {
        "hinnet/val": [one.between(end=one.t[0] + 240) for one in corpus("hinnet/val/*")] * 3,
        "kitti": long_drives() * 2,
    }
    for (name, logs), rate, time in product(sets.items(), (1, 5, 10), (0, 20, 200)):
        rows = []
        for seed, log in enumerate(logs):
            fixes = sim.gnss_fixes(log, rate, 3.0, seed, wander=0.97 * bool(time), correlation_time=time or 1)
            (error, inside), (_, smoothed) = (scored(as_library(log, [fixes], one), log) for one in (0, 1))
            rows.append((inside, smoothed, error / raw_error(log, fixes, log.t[0] + 20)))
        case = f"{name}, {rate} Hz, " + (f"errors last {time} s" if time else "white errors")
        yield case, "in 95%, filtered and smoothed; error over the fixes'", *np.mean(rows, axis=0)
    for log in corpus("advio/val/advio-2?"):
        fixes = receiver_of(log)[0]
        (error, inside), (_, smoothed) = (scored(as_command(log, [fixes], smooth=one), log) for one in (0, 1))
        yield (
            "advio, the phone's fixes",
            "the same",
            inside,
            smoothed,
            error / raw_error(log, fixes, log.t[0] + 20),
        )


def delay():
    for (rate, sigma), late in product(((5, 0.02), (1, 2.0)), (0.1, 0.7, -0.3)):
        rows = []
        for seed, log in enumerate(long_drives()):
            fixes = [sim.gnss_fixes(log, rate, sigma, seed, delay=one) for one in (late, 0.0)]
            errors = [scored(run(log, [one]), log)[0] for run in (as_library, as_command) for one in fixes]
            rows.append((errors[0] / errors[1], errors[2] / errors[3], errors[0]))
        case = f"kitti, {sigma:g} m at {rate} Hz, {late:g} s late"
        yield case, "error over that with true stamps, library and command; error", *np.mean(rows, axis=0)


def logged_delay():
    for log in corpus("hipnuc/val/*", "neu/val/*", "wid/val/*", "comma2k19/val/*", "inertialnav/val/*"):
        found = fusion.calibrate(fusion.Recording(log.t, log.gyro, log.accel, measurements=receiver_of(log)))
        fitted = -float(log.info["gnss_lag_s"])
        yield log.info["source"], "delay: the corpus's, found, its sigma", fitted, *found.delays["gnss"]


def clock_offset():
    sets = {
        "real receivers": corpus("hipnuc/val/*", "neu/val/*", "wid/val/*", "inertialnav/val/*"),
        "kitti, 3 m at 1 Hz": long_drives(),
        "walks, 3 m at 1 Hz": corpus("hinnet/val/*", "advio/val/advio-2?"),
    }
    for name, logs in sets.items():
        ratios = []
        for (seed, log), offset in product(enumerate(logs), (-55.0, -18.0, 3.0, 37.0)):
            fixes = receiver_of(log) or [sim.gnss_fixes(log, 1, 3.0, seed)]
            errors = [
                scored(as_command(log, [one.shifted(by) for one in fixes]), log)[0] for by in (offset, 0)
            ]
            ratios.append(np.subtract(*errors))
        yield name, "error beyond that on one clock: median and worst", np.median(ratios), np.max(ratios)


def repeats():
    rows = []
    for seed, log in enumerate(long_drives() * 2):
        spell = [(start := log.t[0] + 40 + 7 * seed, start + 30)]
        fixes = [sim.gnss_fixes(log, 1, 3.0, seed, **{key: spell}) for key in ("frozen", "outages")]
        (error, inside), (without, _) = (scored(as_library(log, [one]), log, *spell[0]) for one in fixes)
        rows.append((error / without, inside))
    yield (
        "kitti, a fix repeated for 30 s",
        "error over that with the rows left out; in 95%",
        *np.mean(rows, 0),
    )


def no_height():
    rows = []
    for seed, log in enumerate(long_drives()):
        tracks = [as_library(log, [sim.gnss_fixes(log, seed=seed, height=one)]) for one in (False, True)]
        height = tracks[0].geodetic()[:, 2]
        rows.append((scored(tracks[0], log)[0] / scored(tracks[1], log)[0], np.ptp(height)))
    yield "kitti, fixes with no height", "error over that with heights; the height's span", *np.mean(rows, 0)


def highway(kilometres, imu, seed=0):
    bends = [(sim.Leg(90, 30), sim.Leg(10, 30, 0.3 * (-1) ** i)) for i in range(max(kilometres // 3, 1))]
    car = sim.Vehicle(
        [sim.Leg(5), sim.Leg(10, 10, 0.6), *(leg for pair in bends for leg in pair)], response=8
    )
    return sim.record(sim.OnEarth(car, (47.37, 8.54, 408.0)), rate=50, imu=imu, seed=seed)


def round_earth():
    for kilometres, seeds in ((2, 20), (200, 1)):
        rows = []
        for seed in range(seeds):
            log = highway(kilometres, "consumer", seed)
            heights = sim.barometer(log, 2, seed=seed)
            aiding = [sim.gnss_fixes(log, 1, 1.0, seed), fusion.Barometer(*heights)]
            track = as_library(log, aiding)
            rows.append((*scored(track, log), track.diagnostics.sensors["Gnss"].accepted.mean()))
        yield (
            f"a simulated {kilometres} km with a barometer",
            "error; in 95%; fixes accepted",
            *np.mean(rows, 0),
        )


def python_ins_coast(log):
    """From the true start, to latitude, longitude and height."""
    import pandas
    import pyins

    truth, to_ned = log.truth, Rotation.from_matrix([[0, 1, 0], [1, 0, 0], [0, 0, -1]])
    angles = (to_ned * truth.attitude[0]).as_euler("xyz", degrees=True)
    start = pandas.Series(
        [*origin_of(log), *to_ned.apply(truth.velocity[0]), *angles], pyins.util.TRAJECTORY_COLS, name=0.0
    )
    imu = pandas.DataFrame(
        np.hstack([log.gyro, log.accel]), log.t, pyins.util.GYRO_COLS + pyins.util.ACCEL_COLS
    )
    track = pyins.strapdown.Integrator(start).integrate(
        pyins.strapdown.compute_increments_from_imu(imu, "rate")
    )
    return track[["lat", "lon", "alt"]].to_numpy()[-1:]


def coast():
    for imu in ("tactical", "perfect"):
        rows = []
        for seed in range(10):
            car = sim.Vehicle(
                [sim.Leg(2), sim.Leg(28, 30), sim.Leg(30, 30, 0.3 * seed - 1.5)], response=8, roughness=0
            )
            log = sim.record(sim.OnEarth(car, (15.0 * seed - 65, 8.5, 400.0)), 60, 200, imu, seed)
            ekf = fusion.EKF(initial=log.truth.state(0), origin=origin_of(log), noise="tactical")
            ends = ekf.run(log).position[-1:], to_local(python_ins_coast(log), origin_of(log))
            rows.append([np.linalg.norm(end - log.truth.position[-1]) for end in ends])
        yield f"{imu} IMU, 60 s", "error: ours, python-ins's", *np.mean(rows, axis=0)


CASES = wander, delay, logged_delay, clock_offset, repeats, no_height, round_earth, coast
