"""Simulated IMU data with exact truth.

A `Motion` is exact, an `Imu` holds the true sensor errors, and `record` makes a `fusion.Recording` of the
two. What a filter assumes is a third thing, `fusion.ImuNoise`. Frames and units are those of `fusion`.
`sim.strategies` needs hypothesis, so it is imported separately.
"""

from sim.aiding import Readings, barometer, gnss_fixes, position_fixes, wheel_odometry, with_magnetometer
from sim.carriers import OnEarth, Ride
from sim.checks import check_convergence, check_integrator, check_jacobian
from sim.closed_forms import Circle, Coning, Rest, Sculling, Twist
from sim.imu import Imu, SensorErrors
from sim.motion import Kinematics, Motion
from sim.multirotor import Multirotor
from sim.pedestrian.gait import Person
from sim.pedestrian.placements import PLACEMENTS
from sim.pedestrian.walker import Pedestrian
from sim.recorder import Simulation, record, simulate
from sim.rig import Rig
from sim.route import Leg
from sim.scenes import carried_rig, drive, flight, varied_walk, walk
from sim.spline import Spline, replay
from sim.vehicle import Vehicle

__all__ = [
    "PLACEMENTS", "Circle", "Coning", "Imu", "Kinematics", "Leg", "Motion", "Multirotor", "OnEarth",
    "Pedestrian", "Person", "Readings", "Rest", "Ride", "Rig", "Sculling", "SensorErrors", "Simulation",
    "Spline", "Twist", "Vehicle", "barometer", "carried_rig", "check_convergence", "check_integrator",
    "check_jacobian", "drive", "flight", "gnss_fixes", "position_fixes", "record", "replay", "simulate",
    "varied_walk", "walk", "wheel_odometry", "with_magnetometer",
]  # fmt: skip
