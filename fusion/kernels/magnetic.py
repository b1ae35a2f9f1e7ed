"""How far a magnetic field can be trusted, unless the user states its distortion."""

from fusion.kernels import layout, tuning
from fusion.kernels.buffers import Buffer, vector_at
from fusion.kernels.covariance import dead_reckons, has_fixes
from fusion.kernels.jit import helper, inline
from fusion.kernels.layout import D_YAW, Estimate, Filter, Sensor
from fusion.kernels.speeds import has_had_fixes

FIELD_STATES = 9
_LEAST_DISTORTION = 1.0  # µT; no field is cleaner
_DISTORTION_GAIN = 6.0  # the true variance of a field's distortion over that of its estimate
_BEND = 0.15  # rad; a room or a chassis bends the field by this much, and no averaging takes that out


@inline
def learns_distortion(row: Buffer) -> bool:
    return bool(row[layout.KIND] == layout.MAGNETIC_FIELD and row[layout.LEARNS_DISTORTION])


@inline
def knows_better(f: Filter, e: Estimate, sensor: Sensor, row: Buffer) -> bool:
    """Whether the filter has a better attitude than the field could give. A lone compass always counts."""
    is_compass = sensor.observes & layout.SEES_HEADING
    if not learns_distortion(row) or (is_compass and not has_had_fixes(f)):
        return False
    # Only a compass can add to fixes. In an outage with nothing to hold the velocity, a bent field would tip
    # the filter, and a degree costs 80 m in half a minute.
    coasts = has_had_fixes(f) and not (has_fixes(f) or dead_reckons(f))
    if coasts or (has_fixes(f) and not is_compass):
        return True
    # The gyro may be a bare chip's, but only a field that has proved clean can tell.
    own = sensor.first_state
    distortion = e.noise_power[own + 3] / (2.0 * f.blocks.decay_rate[own + 3])
    is_clean = distortion < _BEND**2 * (e.x[own + 1] ** 2 + e.x[own + 2] ** 2)
    return bool(e.P[D_YAW, D_YAW] + is_clean * f.bare_error[D_YAW] ** 2 < _BEND**2)


@helper
def adapt_distortion(f: Filter, e: Estimate, own: int, elapsed: float) -> None:
    """Expect a magnetic field to be as bent sideways as it has lately proved to be in strength and dip."""
    field, bent = vector_at(e.x, own + 1), vector_at(e.x, own + 4)
    along = (field[0] * bent[0] + field[1] * bent[1]) ** 2 / max(field[0] ** 2 + field[1] ** 2, 1e-9)
    variance = _LEAST_DISTORTION**2 + _DISTORTION_GAIN * (along + bent[2] ** 2)
    share = min(abs(elapsed), tuning.AVERAGING_TIME) / tuning.RECENT_TIME
    for i in range(own + 3, own + 6):
        e.noise_power[i] += share * (2.0 * variance * f.blocks.decay_rate[i] - e.noise_power[i])
