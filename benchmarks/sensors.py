"""Two-sided consistency of every built-in measurement model: python -m benchmarks.sensors

The readings come from the simulator's truth by the formulas below, not from the models.
"""

import numpy as np
from scipy.spatial.transform import Rotation
from tabulate import tabulate

import fusion
import sim
from benchmarks.consistency import NOISE, START_SIGMA, band, error_of, gauss_markov
from fusion.geodesy import to_geodetic

DURATION, RATE, EVERY = 20.0, 100.0, 20
MOUNTING = fusion.Mounting(Rotation.from_rotvec([0.2, -0.1, 1.0]), (0.3, 0.1, 0.2))
ARM = np.array([-0.4, 0.3, 0.6])
ORIGIN = (47.37, 8.54, 408.0)
PLAIN = {"lever_arm": ARM, "delay": 0.0}
BEACONS = np.array([[30.0, 0, 5], [-10, 25, 0], [-10, -25, 9], [5, 5, -20]])


class World:
    """What is true of a point on the body at the times of the readings, and the noise to add."""

    def __init__(self, motion, t, rng, arm):
        exact, self.t, self.rng = motion.at(t), t, rng
        truth = exact.trajectory()
        to_point = MOUNTING.rotation.apply(arm - MOUNTING.offset, inverse=True)
        self.imu, self.attitude = truth.attitude, truth.attitude * MOUNTING.rotation.inv()
        self.position = truth.position + self.imu.apply(to_point)
        self.velocity = truth.velocity + self.imu.apply(np.cross(exact.angular_rate, to_point))
        self.turning = MOUNTING.rotation.apply(exact.angular_rate)[:, 2]
        self.forward = self.attitude.apply(self.velocity, inverse=True)

    def noisy(self, value, sigma):
        return value + sigma * self.rng.standard_normal(np.shape(value))

    def wobbled(self, attitude, sigma):
        return Rotation.from_rotvec(self.noisy(np.zeros((len(attitude), 3)), sigma)) * attitude


def relative_pose(w):
    back = w.attitude[:-1].inv()
    moved = w.noisy(back.apply(np.diff(w.position, axis=0)), 0.01)
    turned = w.wobbled(back * w.attitude[1:], 0.01)
    return fusion.RelativePose(w.t[:-1], w.t[1:], moved, turned, 0.01, lever_arm=ARM)


def magnetometer(w, declination=None):
    field = Rotation.from_rotvec([0, 0, -(declination or 0.7)]).apply([0, 20, -44.0])
    distorted = field + 2 * gauss_markov(w.rng, len(w.t), EVERY / RATE, 5.0)
    read = w.noisy(w.imu.apply(distorted, inverse=True) + w.noisy(np.zeros(3), 3), 0.5)
    return fusion.Magnetometer(
        w.t, read, 0.5, declination=declination, hard_iron=3, distortion=2, distortion_time=5
    )


def barometer(w):
    weather = np.cumsum(w.noisy(np.zeros(len(w.t)), 0.1 * (EVERY / RATE) ** 0.5))
    return fusion.Barometer(
        w.t, w.noisy(w.position[:, 2] + 400 + weather, 0.3), 0.3, drift=0.1, lever_arm=ARM
    )


def ranges(w):
    beacons = np.resize(BEACONS, (len(w.t), 3))
    read = w.noisy(np.linalg.norm(w.position - beacons, axis=1), 0.2)
    return fusion.Range(w.t, read, 0.2, beacon=beacons, lever_arm=ARM)


def constraint(model, w, sigma, true):
    """A constraint holds only to within its sigma, so its zeros are given that noise."""
    zeros = model(w.t, sigma, lever_arm=ARM)
    zeros.value = w.noisy(true, sigma)
    return zeros


def no_side_slip(w):
    """With a chassis as far off, and as much sway, as the model expects."""
    speed, (left, up, ahead, slip) = w.forward[:, 0], w.rng.normal(0, (0.1, 0.1, 1.0, 0.005))
    chassis = np.column_stack([left * speed + (ahead + slip * speed**2) * w.turning, up * speed])
    return constraint(
        fusion.NoSideSlip, w, 0.1, w.noisy(w.forward[:, 1:] - chassis, 0.02 * (RATE / EVERY) ** 0.5)
    )


SENSORS = {
    "position": lambda w: fusion.Position(w.t, w.noisy(w.position, 0.3), 0.3, lever_arm=ARM),
    "horizontal position": lambda w: fusion.Position(
        w.t, w.noisy(w.position[:, :2], 0.3), 0.3, lever_arm=ARM
    ),
    "GNSS": lambda w: fusion.Gnss(
        w.t, to_geodetic(w.noisy(w.position, 1.0), ORIGIN), 1.0, **PLAIN, correlation_time=0
    ),
    "GNSS velocity": lambda w: fusion.GnssVelocity(w.t, w.noisy(w.velocity, 0.1), 0.1, **PLAIN),
    "pose": lambda w: fusion.Pose(
        w.t, w.noisy(w.position, 0.02), w.wobbled(w.attitude, 0.02), 0.02, lever_arm=ARM
    ),
    "relative pose": relative_pose,
    "heading": lambda w: fusion.Heading(w.t, w.noisy(w.attitude.as_euler("ZYX")[:, 0], 0.05), 0.05),
    "magnetometer": magnetometer,
    "compass": lambda w: magnetometer(w, 0.2),
    "barometer": barometer,
    "body velocity": lambda w: fusion.BodyVelocity(w.t, w.noisy(w.forward, 0.1), 0.1, lever_arm=ARM),
    "wheel speed": lambda w: fusion.WheelSpeed(
        w.t, w.noisy(w.forward[:, 0] * w.noisy(1.0, 0.02), 0.1), 0.1, lever_arm=ARM
    ),
    "no side slip": no_side_slip,
    "range": ranges,
    "zero velocity": lambda w: constraint(fusion.ZeroVelocity, w, 0.02, w.forward),
    "zero rate": lambda w: fusion.ZeroRate(w.t, NOISE.gyro * RATE**0.5),
}
# With these alone, position errors grow too large for any linear filter; sparse fixes keep them in hand.
WITH_FIXES = ("heading", "magnetometer", "compass", "barometer", "wheel speed", "no side slip", "zero rate")


def one_run(name, seed, misjudged):
    """The final NEES, and each sample's NIS with its degrees of freedom."""
    rng, t = np.random.default_rng(seed), np.arange(DURATION * RATE + 1) / RATE
    motion = sim.Rest() if name.startswith("zero") else sim.Twist((0.1, -0.15, 0.4), (2.0, 0.3, -0.2))
    recording, gyro_bias, accel_bias = sim.simulate(motion, t, sim.Imu.assumed_by(NOISE), seed)
    start = recording.truth.state(0).perturbed(np.r_[START_SIGMA[:9] * rng.standard_normal(9), np.zeros(6)])
    start.covariance = np.diag(START_SIGMA**2)
    # Between samples, but for the gyro's own reading, whose noise interpolation would shrink.
    world = World(motion, t[EVERY:-1:EVERY] + 0.003 * (name != "zero rate"), rng, ARM)
    aiding = [SENSORS[name](world)]
    aiding[0].cov *= misjudged**2
    if name in WITH_FIXES:
        aiding.append(SENSORS["position"](world)[::10])
    ekf = fusion.EKF(initial=start, noise=NOISE, mounting=MOUNTING, origin=ORIGIN, gate=1)
    waiting, nis = sorted((one for series in aiding for one in series), key=lambda one: -one.t[0]), []
    for sample in zip(t.tolist(), recording.gyro, recording.accel, strict=True):
        ekf.predict(*sample)
        while waiting and waiting[-1].t[0] <= sample[0]:
            result = ekf.update(one := waiting.pop())
            nis += [result.nis] * (one.name == aiding[0].name)
    true = recording.truth.state(-1).perturbed(np.r_[np.zeros(9), gyro_bias[-1], accel_bias[-1]])
    state = ekf.state
    error = error_of(state, true)
    # The first sample may be spent on unknown states.
    return error @ np.linalg.solve(state.covariance, error), nis[1:], aiding[0].dimension


def monte_carlo(name, runs=200, misjudged=1.0):
    nees, nis, sizes = zip(*(one_run(name, seed, misjudged) for seed in range(runs)), strict=True)
    return {"NEES": band(nees, 15), "NIS": band(np.ravel(nis), sizes[0])}


if __name__ == "__main__":
    rows = [
        {"model": name}
        | {key: f"{mean:.2f} ({low:.2f}–{high:.2f})" for key, (mean, low, high) in monte_carlo(name).items()}
        for name in SENSORS
    ]
    print(tabulate(rows, "keys", "pipe"))
