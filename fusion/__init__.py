from fusion.io import read
from fusion.measurements.base import Measurement
from fusion.measurements.world import Position, Velocity
from fusion.noise import GRAVITY, ImuNoise
from fusion.recording import Recording
from fusion.state import State
from fusion.trajectory import Trajectory
