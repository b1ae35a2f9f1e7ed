"""The choices of a run."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from fusion._checks import checked
from fusion.io.options import ReadOptions
from fusion.measurements.mean_velocity import VelocityPrior
from fusion.measurements.platforms import checked_platform
from fusion.mounting import Mounting

PriorLoader = Callable[[str], VelocityPrior]  # `learned.load`, which this package may not import
FILES = {"tum": "trajectory.tum", "csv": "trajectory.csv", "h5": "trajectory.h5", "ros2": "trajectory_bag"}


@dataclass(frozen=True)
class Settings:
    """What is None is chosen to suit the log.

    prior: a name or path for the loader, or "none".
    noise: a preset's name, or the path of a Kalibr or EuRoC YAML file.
    declination: radians east of true north, with which the magnetometer gives the heading.
    frame: whose track is written, the `imu`'s or the `body`'s.
    formats: keys of `FILES`, to write beside TUM.
    gnss_sigma: the fixes' standard deviation in metres, east and north; in height it is twice that.
    gnss_delay: how many seconds late the receiver's stamps are.
    gnss_lever_arm: the antenna's place in body axes, in metres.
    platform: "car", "multirotor" or "none".
    learned_speed: whether a car's speed is learnt while aided, and fused in outages.
    """

    reading: ReadOptions = field(default_factory=ReadOptions)
    prior: str | None = None
    noise: str | None = None
    mounting: Mounting | None = None
    planar: bool = False
    smooth: bool = False
    declination: float | None = None
    frame: str = "imu"
    formats: Sequence[str] = ()
    device_attitude: bool = False
    convention: str = "euclidean"
    gnss_sigma: float | None = None
    gnss_delay: float | None = None
    gnss_lever_arm: Sequence[float] | None = None
    platform: str | None = None
    learned_speed: bool = True

    def __post_init__(self) -> None:
        checked_platform(self.platform)
        if self.frame not in ("imu", "body"):
            raise ValueError(f"frame is {self.frame!r}; expected imu or body.")
        if self.gnss_sigma is not None and not 0 < self.gnss_sigma < math.inf:
            raise ValueError(f"gnss_sigma is {self.gnss_sigma}; expected metres, above zero.")
        checked("gnss_delay", self.gnss_delay or 0.0)
        checked("gnss_lever_arm", (0, 0, 0) if self.gnss_lever_arm is None else self.gnss_lever_arm, 3)
        if unknown := set(self.formats) - set(FILES):
            raise ValueError(f"there is no format {unknown.pop()!r}; choose from {', '.join(FILES)}.")
