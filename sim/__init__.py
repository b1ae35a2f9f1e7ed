"""Simulated IMU data with exact truth.

A `Motion` is exact, an `Imu` holds the true sensor errors, and `record` makes a `fusion.Recording` of the
two. What a filter assumes is a third thing, `fusion.ImuNoise`. Frames and units are those of `fusion`.
"""

from sim.closed_forms import Circle, Coning, Rest, Sculling, Twist
from sim.imu import Imu, SensorErrors
from sim.motion import Kinematics, Motion
from sim.pedestrian.person import Person
from sim.pedestrian.placements import PLACEMENTS
from sim.pedestrian.walker import Pedestrian
from sim.recorder import Simulation, record, simulate
from sim.rig import Rig
from sim.route import Leg
from sim.scenes import carried_rig, varied_walk, walk
from sim.spline import Spline

__all__ = [
    "PLACEMENTS",
    "Circle",
    "Coning",
    "Imu",
    "Kinematics",
    "Leg",
    "Motion",
    "Pedestrian",
    "Person",
    "Rest",
    "Rig",
    "Sculling",
    "SensorErrors",
    "Simulation",
    "Spline",
    "Twist",
    "carried_rig",
    "record",
    "simulate",
    "varied_walk",
    "walk",
]
