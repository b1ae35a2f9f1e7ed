"""Raw IMU data in, trajectory out.

Conventions, throughout `fusion`, `learned` and `sim`:

- Units are SI, and angles are radians. Gravity is 9.80665 m/s² unless set.
- Time is float64 seconds after an integer `origin_ns`. A sample is the value at its stamp.
- The world's z axis points up. Its origin and heading are the start's, until a global sensor sets them;
  with GNSS or a compass, its axes point east, north and up. A robot's body axes point forward, left and up.
- `accel` is specific force: +9.81 m/s² along "up" at rest.
- Attitude turns sensor axes into world axes. Quaternions are Hamilton's, with their order in the name.
- IMU noise is given as densities, and a residual is measured minus predicted.
"""

from fusion.calibration.finding import calibrate
from fusion.dead_reckoning import dead_reckon, strapdown
from fusion.estimator.ekf import EKF, rest_periods
from fusion.evaluation.alignment import align
from fusion.evaluation.filter_plot import plot_diagnostics
from fusion.evaluation.metrics import Scores, evaluate, stands_still
from fusion.evaluation.modes import three_modes
from fusion.evaluation.plots import plot
from fusion.evaluation.poses import position_errors
from fusion.io.files import ReadWarning
from fusion.io.kalibr import read_noise
from fusion.io.reading import read
from fusion.measurements.added_state import AddedState
from fusion.measurements.barometer import Barometer
from fusion.measurements.base import Measurement, UpdateResult
from fusion.measurements.beacon import Range
from fusion.measurements.calibration import Calibration, Delay
from fusion.measurements.gnss import Gnss, GnssVelocity
from fusion.measurements.heading import Heading
from fusion.measurements.magnetometer import Magnetometer
from fusion.measurements.mean_velocity import MeanVelocity, PriorStream, VelocityPrior
from fusion.measurements.pose import Pose, RelativePose
from fusion.measurements.position import Position, Velocity
from fusion.measurements.stillness import ZeroRate, ZeroVelocity
from fusion.measurements.wheels import BodyVelocity, NoSideSlip, WheelSpeed
from fusion.mounting import Mounting
from fusion.noise import GRAVITY, ImuNoise, PriorErrors
from fusion.priors.learned_speed import LearnedSpeed
from fusion.priors.network import WindowPrior
from fusion.recording import Recording
from fusion.state import State
from fusion.trajectory import Trajectory

__all__ = [
    "EKF",
    "GRAVITY",
    "AddedState",
    "Barometer",
    "BodyVelocity",
    "Calibration",
    "Delay",
    "Gnss",
    "GnssVelocity",
    "Heading",
    "ImuNoise",
    "LearnedSpeed",
    "Magnetometer",
    "MeanVelocity",
    "Measurement",
    "Mounting",
    "NoSideSlip",
    "Pose",
    "Position",
    "PriorErrors",
    "PriorStream",
    "Range",
    "ReadWarning",
    "Recording",
    "RelativePose",
    "Scores",
    "State",
    "Trajectory",
    "UpdateResult",
    "Velocity",
    "VelocityPrior",
    "WheelSpeed",
    "WindowPrior",
    "ZeroRate",
    "ZeroVelocity",
    "align",
    "calibrate",
    "dead_reckon",
    "evaluate",
    "plot",
    "plot_diagnostics",
    "position_errors",
    "read",
    "read_noise",
    "rest_periods",
    "stands_still",
    "strapdown",
    "three_modes",
]
