"""What each platform's model assumes until the motion tells more: its IMU's noise, and its states."""

from dataclasses import replace

import numpy as np

from fusion.kernels import car, layout
from fusion.measurements.added_state import AddedState
from fusion.measurements.wheels import CHASSIS
from fusion.noise import ImuNoise

_CONSUMER = ImuNoise.preset("consumer")
# The kernels add what turns and vibration bring. That leaves a car's IMU near its chip's own noise, but a
# multirotor jerks between samples, and a jitter in its stamps then costs degrees.
NOISE = {
    "car": replace(_CONSUMER, gyro=2e-4, accel=1.5e-2, gyro_bias_walk=2e-5, accel_bias_walk=1e-3),
    "multirotor": replace(_CONSUMER, gyro=6e-3, gyro_bias_walk=5e-5, accel_bias_walk=2e-3, knocks=0.0),
}
# In the order that `kernels.sensor_models` and `layout.PLATFORM_BLOCKS` have.
STATES = {
    "car": [  # they walk, since another load tips the body
        replace(state, awaits_fixes=False, walk=1e-3 * (state.sigma or 0.0)) for state in CHASSIS.values()
    ],
    "multirotor": [
        AddedState(np.zeros(3), 1.0, nature="vector"),  # the wind's push in m/s², of which z is not used
        AddedState(np.full(2, 0.3), 0.2, 3e-3),  # drag along x and y in 1/s; known airframes have 0.15 to 0.5
        AddedState(0.005, 0.005),  # and for the speed's square, in 1/m
        AddedState(np.zeros(2), 0.1, 3e-4),  # the slopes of the thrust
    ],
}
SPEED_ERRORS = {
    "platform.speed_scale": AddedState(0.0, 0.1, time=300.0),  # another road surface
    "platform.speed_error": AddedState(0.0, 1.0, time=8.0),  # in its own standard deviations
}
ALIASED = {"car": car.LEAST_ALIASED, "multirotor": 0.25}
IDLING = 1.0, 2.0  # times the scatter that stillness allows the gyro and the accelerometer, until stops tell
DRAG_MISFIT, GUSTS = 0.3, 0.03  # m/s², and m/s²/√s; until the flight shows its own


def checked_platform(name: str | None) -> str | None:
    if name not in (None, *layout.PLATFORMS):
        raise ValueError(f"platform is {name!r}; expected one of {', '.join(layout.PLATFORMS)}.")
    return None if name == "none" else name
