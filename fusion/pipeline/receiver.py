"""What a user states of the GNSS receiver, in place of what the log says."""

from collections.abc import Sequence

import numpy as np

from fusion.kernels import layout
from fusion.measurements.base import Measurement, delay_state
from fusion.measurements.gnss import Gnss, GnssVelocity
from fusion.pipeline.settings import Settings


def as_stated(series: Sequence[Measurement], settings: Settings) -> list[Measurement]:
    stated = settings.gnss_sigma, settings.gnss_delay, settings.gnss_lever_arm
    if all(one is None for one in stated):
        return list(series)
    if not any(isinstance(one, Gnss | GnssVelocity) for one in series):
        raise ValueError(
            "--gnss-sigma, --gnss-delay and --gnss-lever-arm need GNSS, and there is none in use."
        )
    return [_restated(one, settings) if isinstance(one, Gnss | GnssVelocity) else one for one in series]


def _restated(logged: Measurement, settings: Settings) -> Measurement:
    restated = logged.shifted(-(settings.gnss_delay or 0.0))
    if settings.gnss_delay is not None:
        restated.stamp_delay = delay_state(0.0, 0.0)
    if settings.gnss_lever_arm is not None:
        restated.packed_rows[:, layout.LEVER_ARM : layout.EXTRA] = settings.gnss_lever_arm
    if settings.gnss_sigma is not None and isinstance(logged, Gnss):
        lacks_height = logged.cov >= layout.NO_SAY**2
        restated.cov = np.where(
            lacks_height, logged.cov, np.diag([1.0, 1.0, 4.0][: logged.dimension]) * settings.gnss_sigma**2
        )
    return restated
