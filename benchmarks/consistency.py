"""Does the covariance mean what it says? Monte Carlo NEES and NIS, and a 24-hour run.

python benchmarks/consistency.py table | day
"""

import argparse
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import chi2
from tabulate import tabulate

import fusion
import sim
from fusion.priors.running import Replay

NOISE = fusion.ImuNoise(5e-4, 1e-2, 2e-5, 5e-4, 2e-3, 0.05)
START_SIGMA = np.repeat([0.02, 0.1, 0.5, NOISE.gyro_bias, NOISE.accel_bias], 3)
PRIOR_SIGMA = np.array([0.2, 0.12, 0.08])  # m/s, in sensor axes
PRIOR_ERRORS = fusion.PriorErrors(0.3, 2.0, 0.05, 0.05, independent=True)
WHITE = fusion.PriorErrors(1.0, scale=0, direction=0, independent=True)
DURATION, RATE = 30.0, 100.0


@dataclass(frozen=True)
class Case:
    """The world always has NOISE, and PRIOR_ERRORS if there is a prior. These are what the filter assumes."""

    fixes: bool = False
    prior_errors: fusion.PriorErrors | None = None
    noise: fusion.ImuNoise = NOISE
    fix_sigma: float = 0.5  # the true one is 0.5


def scaled(noise, factor):
    return replace(noise, gyro=factor * noise.gyro, accel=factor * noise.accel)


CASES = {
    "IMU alone": Case(),
    "fixes": Case(fixes=True),
    "correlated prior": Case(prior_errors=PRIOR_ERRORS),
    "correlated prior and fixes": Case(True, PRIOR_ERRORS),
    "fixes, IMU noise set 5× too low": Case(True, noise=scaled(NOISE, 0.2)),
    "fixes, IMU noise set 5× too high": Case(True, noise=scaled(NOISE, 5)),
    "fixes, their sigma set 2× too low": Case(True, fix_sigma=0.25),
    "correlated prior taken as white": Case(prior_errors=WHITE),
    "correlated prior taken as a network": Case(prior_errors=replace(PRIOR_ERRORS, independent=False)),
}


def gauss_markov(rng, count, step, time):
    kept, values = np.exp(-step / time), rng.standard_normal((count, 3))
    for i in range(1, count):
        values[i] = kept * values[i - 1] + np.sqrt(1 - kept**2) * values[i]
    return values


def synthetic_prior(truth, rng, errors=PRIOR_ERRORS, window=0.1):
    """Truth's mean velocities, ten times a second, with the errors that `errors` describes."""
    end = truth.t[0] + np.arange(round(10 * window), int(10 * (truth.t[-1] - truth.t[0]) + 1e-6) + 1) / 10
    attitude, velocity = (
        truth.attitude_at(end),
        (truth.position_at(end) - truth.position_at(end - window)) / window,
    )
    scale, direction, _ = gauss_markov(rng, len(end), 0.1, errors.slow_time).T[..., None]
    velocity += errors.scale * scale * velocity + errors.direction * direction * np.cross([0, 0, 1], velocity)
    wander = attitude.apply(gauss_markov(rng, len(end), 0.1, errors.correlation_time), inverse=True)
    noise = np.sqrt(1 - errors.white_share) * wander + np.sqrt(errors.white_share) * rng.standard_normal(
        wander.shape
    )
    measured = attitude.apply(velocity, inverse=True) + PRIOR_SIGMA * noise
    return Replay(fusion.MeanVelocity(end - window, end, measured, PRIOR_SIGMA[None]))


def error_of(estimate, true):
    turn = (true.attitude * estimate.attitude.inv()).as_rotvec()
    return np.concatenate([turn, (true.vector - estimate.vector)[4:]])


def one_run(case, motion, seed):
    """The final NEES of the whole state and of position, and every NIS."""
    rng = np.random.default_rng(seed)
    t = np.arange(DURATION * RATE + 1) / RATE
    recording, gyro_bias, accel_bias = sim.simulate(motion, t, sim.Imu.assumed_by(NOISE), seed)
    truth = recording.truth
    start = truth.state(0).perturbed(np.r_[START_SIGMA[:9] * rng.standard_normal(9), np.zeros(6)])
    start.covariance = np.diag(START_SIGMA**2)
    prior = synthetic_prior(truth, rng) if case.prior_errors else None
    ekf = fusion.EKF(prior, initial=start, noise=case.noise, prior_errors=case.prior_errors, gate=1)
    nis = []
    for i, sample in enumerate(zip(t, recording.gyro, recording.accel, strict=True)):
        ekf.predict(*sample)
        if i and i % 100 == 0:
            if prior:
                nis.append(ekf.prior_result.nis)
            if case.fixes:
                fix = truth.position[i] + 0.5 * rng.standard_normal(3)
                nis.append(ekf.update(fusion.Position(t[i], fix, case.fix_sigma)).nis)
    true = truth.state(-1).perturbed(np.r_[np.zeros(9), gyro_bias[-1], accel_bias[-1]])
    state = ekf.state
    error = error_of(state, true)
    return (
        error @ np.linalg.solve(state.covariance, error),
        error[6:9] @ np.linalg.solve(state.position_cov, error[6:9]),
        nis,
    )


def monte_carlo(case, runs=50):
    walk = [sim.Leg(8, 1.2), sim.Leg(6, 1.0, turn=2.5), sim.Leg(3), sim.Leg(14, 1.4, turn=-3.0)]
    motion = sim.replay(sim.record(sim.Pedestrian(walk), rate=RATE).truth, cutoff=3)
    whole, position, nis = zip(*(one_run(case, motion, seed) for seed in range(runs)), strict=True)
    results = {"NEES": band(whole, 15), "position NEES": band(position, 3)}
    return results | ({"NIS": band(np.ravel(nis), 3)} if np.size(nis) else {})


def band(values, size):
    """The mean of χ² values per degree of freedom, and its two-sided 99% band."""
    freedom = size * len(values)
    return np.sum(values) / freedom, *(chi2.ppf([0.005, 0.995], freedom) / freedom)


def table():
    rows = []
    for name, case in CASES.items():
        results = monte_carlo(case, 200)
        cells = {key: f"{mean:.2f} ({low:.2f}–{high:.2f})" for key, (mean, low, high) in results.items()}
        inside = all(low < mean < high for mean, low, high in results.values())
        rows.append(
            {"case": name, "NEES": "", "position NEES": "", "NIS": "–"}
            | cells
            | {"inside": "yes" if inside else "no"}
        )
    print(tabulate(rows, "keys", "pipe"))


def smallest_correlation_eigenvalue(cov):
    """Positive exactly when `cov` is positive definite, and not swamped by the spread of its units."""
    sigma = np.sqrt(np.diag(cov))
    return np.linalg.eigvalsh(cov / np.outer(sigma, sigma))[0]


def long_run(motion, hours, fix_sigma=None, with_prior=False, rate=50):
    """The smallest eigenvalue that the correlation matrix reaches, looked at each minute."""
    rng = np.random.default_rng(0)
    recording = sim.record(motion, 3600 * hours, rate, sim.Imu.assumed_by(NOISE))
    truth = recording.truth
    prior = synthetic_prior(truth, rng) if with_prior else None
    ekf, smallest = fusion.EKF(prior, initial=truth.state(0), noise=NOISE, prior_errors=PRIOR_ERRORS), np.inf
    for i, sample in enumerate(zip(recording.t, recording.gyro, recording.accel, strict=True)):
        ekf.predict(*sample)
        if fix_sigma and i % rate == 0:
            ekf.update(
                fusion.Position(sample[0], truth.position[i] + fix_sigma * rng.standard_normal(3), fix_sigma)
            )
        if i % (60 * rate) == 0:
            smallest = min(smallest, smallest_correlation_eigenvalue(ekf.state.covariance))
            if np.linalg.norm(ekf.state.velocity) > 2 * np.linalg.norm(truth.velocity[i]) + 1:
                raise ArithmeticError(f"the velocity has run away after {sample[0] / 3600:.1f} h")
    return smallest


def day():
    runs = {
        "at rest, 1 µm fixes each second": (sim.Rest(), 24, 1e-6),
        "at rest, prior alone": (sim.Rest(), 24, None, True),
        "circling, prior alone": (sim.Circle(), 24, None, True),
        "circling, prior and 2 m fixes": (sim.Circle(), 24, 2.0, True),
    }
    for name, arguments in runs.items():
        print(f"{name}: smallest eigenvalue of the correlation matrix {long_run(*arguments):.2g}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["table", "day"])
    {"table": table, "day": day}[parser.parse_args().what]()
