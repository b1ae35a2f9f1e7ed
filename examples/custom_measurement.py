"""A sensor of your own, with states of its own: python examples/custom_measurement.py

A drone's pitot tube reads airspeed. With position fixes beside it, the filter learns the wind.
"""

import numpy as np

import fusion
import sim


class Airspeed(fusion.Measurement):
    states = {"wind": fusion.AddedState([0.0, 0.0], sigma=3.0, walk=0.01)}  # noqa: RUF012

    def predict(self, state):
        return np.linalg.norm(state.velocity[:2] - state.added["wind"])

    def jacobian(self, state):  # optional: without it, the filter takes central differences
        through_air = state.velocity[:2] - state.added["wind"]
        direction = through_air / max(np.linalg.norm(through_air), 1e-9)
        return {"velocity": [*direction, 0.0], "wind": -direction}


WIND = np.array([2.0, -1.0])
recording = sim.record(sim.Circle(radius=60, speed=12), duration=90, rate=100, imu="consumer")
truth = recording.truth[1000::20]
readings = np.linalg.norm(truth.velocity[:, :2] - WIND, axis=1)
airspeed = Airspeed(truth.t, readings + np.random.default_rng(0).normal(0, 0.3, len(truth)), sigma=0.3)
sim.check_jacobian(airspeed)

ekf = fusion.EKF(initial=recording.truth.state(0))
waiting = sorted([*sim.position_fixes(recording, sigma=1.0), *airspeed], key=lambda sample: -sample.t[0])
for t, gyro, accel in zip(recording.t, recording.gyro, recording.accel, strict=True):
    ekf.predict(t, gyro, accel)
    while waiting and waiting[-1].t[0] <= t:
        ekf.update(waiting.pop())

state = ekf.state
print(ekf.diagnostics)
print(
    f"wind {state.added['wind'].round(2)} ± {np.sqrt(np.diag(state.cov('wind'))).round(2)} m/s; truly {WIND}"
)
