"""Choosing the sensors, prior, platform, noise and mounting that suit a log."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fusion.calibration.finding import calibrate, joined
from fusion.calibration.wheels import signed, wheels_of
from fusion.io import kalibr
from fusion.io.options import sensor_of
from fusion.measurements.base import Measurement
from fusion.measurements.calibration import Calibration
from fusion.measurements.gnss import Gnss
from fusion.measurements.magnetometer import Magnetometer
from fusion.measurements.platforms import checked_platform
from fusion.measurements.wheels import NoSideSlip, WheelSpeed
from fusion.mounting import Mounting
from fusion.noise import ImuNoise
from fusion.pipeline.compass import compass_fault
from fusion.pipeline.receiver import as_stated
from fusion.pipeline.settings import PriorLoader, Settings
from fusion.priors.running import LOWEST_RATE
from fusion.recording import Recording

ON_FOOT = "pedestrian"
_CARRIED = ("pedestrian", "rig")
_AIRCRAFT = ("drone", "multirotor")
_HOLDING = {"gnss", "position", "velocity", "pose", "wheels", "range"}  # they bound the drift
# Its bias lies between a phone's and a bare chip's, since a robot's gyro may be either.
_ROBOT_NOISE = replace(ImuNoise.preset("consumer"), gyro_bias=0.01)
_FASTEST_RUN, _RUN_TIME = 6.0, 10.0  # m/s, kept up for this many seconds


@dataclass(frozen=True)
class Plan:
    """`prior` is None for none; `unsuited` is then why the pedestrian one was not chosen, if nobody said."""

    measurements: tuple[Measurement, ...]
    prior: str | None
    unsuited: str | None
    mounting: Mounting | None
    noise: ImuNoise | None
    rest: bool | None
    notes: tuple[str, ...]
    calibration: Calibration
    platform: str | None

    @property
    def is_held(self) -> bool:
        return bool(self.prior or self.platform) or _is_held(self.measurements)

    def __str__(self) -> str:
        sources = [f"the prior {self.prior}"] * bool(self.prior) + [one.name for one in self.measurements]
        sources += [f"the motion model of a {self.platform}"] * bool(self.platform)
        why = f"; no prior, since {self.unsuited}" if self.unsuited else ""
        return f"the IMU with {', '.join(sources) or 'nothing'}{why}"


def plan_for(recording: Recording, settings: Settings, load_prior: PriorLoader | None = None) -> Plan:
    """With `load_prior`, a walk can show its clocks too."""
    notes: list[str] = []
    recording = replace(recording, measurements=joined(recording.measurements))
    series = as_stated(recording.measurements, settings)
    kinds = {type(one) for one in series}
    if wheels := wheels_of(recording):
        series[series.index(wheels)] = signed(
            recording, wheels, settings.mounting or recording.mounting, notes
        )
        series += [NoSideSlip(wheels.t, name="no side slip")] * (
            WheelSpeed in kinds and NoSideSlip not in kinds
        )
    stated = checked_platform(settings.platform)
    unsuited = why_not_on_foot(recording, stated) if settings.prior is None else None
    prior = None if unsuited or settings.prior == "none" else settings.prior or ON_FOOT

    helper = load_prior(prior) if prior and load_prior else None
    calibration = calibrate(
        replace(recording, measurements=tuple(series)), helper, mounting=settings.mounting
    )
    series = [calibration.corrected(one) for one in series if one.name not in calibration.refuted]
    platform = stated
    if settings.platform is None and settings.prior in (None, "none") and calibration.platform:
        platform = calibration.platform
        prior, unsuited = None, why_not_on_foot(recording, platform) if settings.prior is None else None
    series = [one for one in series if not (platform == "car" and isinstance(one, NoSideSlip))]
    notes += [*calibration.notes, *_clock_notes(calibration)]
    mounting = (
        calibration.mounting if wheels or NoSideSlip in kinds else settings.mounting or recording.mounting
    )
    if recording.mag is not None and Magnetometer not in kinds:
        series += _compass(recording, settings, notes)
    elif settings.declination is not None:
        raise ValueError("--declination needs the log's magnetometer, and there is none in use.")
    # No aircraft flies quietly. A cruising car does, so there rest is left to its wheels.
    rest = True if recording.info.get("platform") in _AIRCRAFT else None
    noise = noise_for(settings.noise) or (_ROBOT_NOISE if wheels and not (prior or platform) else None)
    return Plan(tuple(series), prior, unsuited, mounting, noise, rest, tuple(notes), calibration, platform)


def _clock_notes(calibration: Calibration) -> list[str]:
    return [
        f"{name} has another clock than the IMU: its stamps are {delay}, and were moved."
        for name, delay in calibration.delays.items()
        if abs(delay.seconds) > 1.0
    ]


def why_not_on_foot(recording: Recording, platform: str | None = None) -> str | None:
    if platform:
        return f"the machine is a {platform}"
    if any(isinstance(one, WheelSpeed) for one in recording.measurements):
        return "the log has wheel speeds"
    if (label := recording.info.get("platform", ON_FOOT)) not in _CARRIED:
        return f"the log is from a {label}"
    if any(_outruns(one) for one in recording.measurements if sensor_of(one) in ("gnss", "position")):
        return "the fixes move faster than a runner"
    if recording.rate < 0.9 * LOWEST_RATE and _is_held(recording.measurements):
        return f"the IMU runs at {recording.rate:.0f} Hz, and a prior needs {LOWEST_RATE:g}"
    return None


def noise_for(name: str | None) -> ImuNoise | None:
    if name is None:
        return None
    return kalibr.read_noise(name) if Path(name).suffix.lower() in kalibr.SUFFIXES else ImuNoise.preset(name)


def _is_held(measurements: tuple[Measurement, ...]) -> bool:
    return any(sensor_of(one) in _HOLDING for one in measurements)


def _outruns(fixes: Measurement) -> bool:
    if len(fixes) < 3 or fixes.value.shape[1] not in (2, 3):
        return False
    places = (fixes.local(fixes.first_fix) if isinstance(fixes, Gnss) else fixes).value[:, :2]
    later = np.searchsorted(fixes.t, fixes.t + _RUN_TIME).clip(max=len(fixes) - 1)
    distances = np.linalg.norm(places[later] - places, axis=1)
    spans = np.maximum(fixes.t[later] - fixes.t, _RUN_TIME)
    return bool(np.mean(distances > _FASTEST_RUN * spans) > 0.25)  # not a few wild fixes


def _compass(recording: Recording, settings: Settings, notes: list[str]) -> list[Measurement]:
    try:
        compass = Magnetometer.of(recording, declination=settings.declination, name="magnetometer")
        fault = compass_fault(recording) if len(compass) else "it reads zero"
    except ValueError as error:
        fault = str(error)
    if fault and settings.declination is not None:
        raise ValueError(f"--declination needs the magnetometer, but {fault}.")
    notes += [f"the magnetometer is not fused: {fault.rstrip('.')}."] if fault else []
    return [] if fault else [compass]
