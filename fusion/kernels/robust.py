"""The gate, and what the filter does when sensors disagree with it more than its models allow."""

import math

from fusion.kernels import layout, receiver, tuning
from fusion.kernels.buffers import Buffer, vector_at
from fusion.kernels.covariance import admit_lost_speed, dead_reckons
from fusion.kernels.gaussian_sum import SPACING, heading_found
from fusion.kernels.jit import helper
from fusion.kernels.kalman import estimate_error, innovate
from fusion.kernels.layout import D_ACCEL_BIAS, D_ATTITUDE, D_GYRO_BIAS, D_VELOCITY, D_YAW, Estimate, Filter
from fusion.kernels.magnetic import learns_distortion
from fusion.kernels.simd import add_row
from fusion.kernels.speeds import can_be_refuted
from fusion.kernels.vectors import dot

_JUMP_PATIENCE = tuning.RECENT_TIME / 2.0  # times a sensor's own, which is 2 s by default


@helper
def passes_gate(f: Filter, e: Estimate, slot: int, row: Buffer) -> bool:
    """Judge a measurement by its NIS, and leave the verdict in `e.outcome`."""
    sensor, gate, m, now = f.sensors[slot], e.gates[slot], int(row[layout.SIZE]), f.clock.t
    is_fix, is_prior = sensor.observes & layout.SEES_PLACE, row[layout.KIND] == layout.PRIOR_VELOCITY
    threshold, disagreed_lately = sensor.threshold, now - gate.disagreed_t < tuning.RECENT_TIME
    was_silent = row[layout.TIME] - sensor.report[layout.TIME] > tuning.UNSEEN_TIME
    if was_silent and sensor.observes & layout.SEES_HEADING and sensor.counts[layout.ACCEPTED]:
        threshold *= tuning.HEAVY_TAIL  # as the filter's own errors have, after an outage
    if is_prior and disagreed_lately:
        threshold = math.inf  # the IMU is the likelier culprit: it may be clipping
    nis, determinant = innovate(f, e, row)
    if receiver.wanders(sensor, row) and not f.scratch.is_repeat and math.isfinite(nis):
        receiver.adapt_wander(e, slot, min(nis, threshold) / m, nis > threshold)
        if nis > threshold and e.noise_scale < 1.0:  # it may still be within its stated error
            e.noise_scale = 1.0
            nis, determinant = innovate(f, e, row)
    e.nis, e.outcome = nis, layout.ACCEPTED
    e.sample_cost = min(nis, threshold) + math.log(determinant) if is_fix or f.count > 1 else 0.0
    if f.count > 1 and not (sensor.suspended or learns_distortion(row)):
        e.cost += e.sample_cost
    if is_fix and not dead_reckons(f) and threshold < math.inf and math.isfinite(nis):
        _adapt_process_noise(e, min(nis, threshold) / m)
        if not sensor.is_receiver:  # whose NIS is steered by its own share of white noise
            _adapt_gyro_noise(f, e, min(nis, threshold) / m)
    if not nis <= threshold and f.scratch.is_repeat:  # the machine stands, but somewhere else
        e.outcome = layout.REPEATED
        return False
    if not nis <= threshold:
        if not gate.outliers:  # no machine moves that far between two fixes without its IMU feeling it
            is_step = nis > tuning.HEAVY_TAIL * threshold and not (was_silent or disagreed_lately)
            gate.outliers_since, gate.has_jumped = now, sensor.is_receiver and is_step
        recovers = _has_waited(f, e, slot, m) and math.isfinite(nis) and not can_be_refuted(f, sensor)
        e.outcome = layout.RECOVERED if recovers else layout.OUTLIER
    elif sensor.suspended:
        e.outcome, gate.outliers = layout.OUTLIER, 0
    if e.outcome == layout.OUTLIER:
        if is_fix and gate.outliers == 1 and nis < tuning.HEAVY_TAIL * threshold:
            # If the filter is the one that erred, the next fix will miss by as much, and then pass.
            error = estimate_error(f, e, m)
            for i in range(f.blocks.size):
                add_row(e.P, i, f.work[error, i], f.work, error, f.blocks.size)
        return False
    if e.outcome == layout.RECOVERED:
        # A door's pressure step stays as it is. A height that has run away keeps going.
        ran_away = (
            sensor.observes & layout.FIX == layout.SEES_PLACE and _squared_miss(e, m) > 2.0 * gate.early_miss
        )
        if ran_away or not _blame_own_states(f, e, m):
            _reset_covariance(f, e, m, disagreed_lately and sensor.observes & layout.SEES_HEADING != 0)
        innovate(f, e, row)
    gave_in = gate.has_jumped and gate.outliers > 0 and nis > threshold / tuning.HEAVY_TAIL
    if e.outcome == layout.RECOVERED or gave_in or (is_prior and nis > sensor.threshold):
        gate.disagreed_t = now
    gate.outliers = 0
    return True


@helper
def _has_waited(f: Filter, e: Estimate, slot: int, m: int) -> bool:
    """Count an outlier, and return whether its sensor has been kept out for long enough."""
    gate, patience, lasted = e.gates[slot], f.sensors[slot].patience, f.clock.t - e.gates[slot].outliers_since
    gate.outliers += 1
    if gate.outliers == 1 or lasted < patience / 2:
        gate.early_miss = _squared_miss(e, m)
    return bool(
        gate.outliers > tuning.OUTLIER_RUN
        and lasted >= patience * (_JUMP_PATIENCE if gate.has_jumped else 1.0)
    )


@helper
def _squared_miss(e: Estimate, m: int) -> float:
    miss = 0.0
    for i in range(m):
        miss += e.residual[i] ** 2
    return miss


@helper
def _blame_own_states(f: Filter, e: Estimate, m: int) -> bool:
    """Widen those of a sensor's states that take jumps, if it has any."""
    has_any = False
    for j in range(layout.BASE_SIZE, f.blocks.states):
        sensitivity = 0.0
        for i in range(m):
            sensitivity += e.H[i, j] ** 2
        if f.blocks.takes_jumps[j] and sensitivity > 0.0:
            e.P[j, j] += tuning.INFLATION * _squared_miss(e, m) / sensitivity
            has_any = True
    return has_any


@helper
def _reset_covariance(f: Filter, e: Estimate, m: int, relapsed: bool) -> None:
    """Admit that the state is wrong by as much as a sensor says, in whatever it sees best."""
    P, H, miss = e.P, e.H, _squared_miss(e, m)
    for i in range(m):
        for block in (layout.D_POSITION, D_VELOCITY, D_ATTITUDE, D_GYRO_BIAS, D_ACCEL_BIAS):
            seen = vector_at(H[i], block)
            if dot(seen, seen) > 1e-12:
                variance = e.residual[i] ** 2 if block == D_ATTITUDE else tuning.INFLATION * miss
                for j in range(3):
                    for k in range(3):
                        P[block + j, block + k] += variance * seen[j] * seen[k] / dot(seen, seen) ** 2
                break
    # Whatever drove the state away may still be at work. If fixes soon need another reset, it is the heading.
    admit_lost_speed(f, e)
    if relapsed and not f.has_prior:
        P[D_YAW, D_YAW] += SPACING**2


@helper
def _adapt_process_noise(e: Estimate, nis: float) -> None:
    """Trust the IMU less while fixes keep disagreeing with it: it may be shaken harder than its noise says.

    This is a cumulative sum test on the NIS per component, which chance seldom trips.
    """
    most = tuning.SIGNIFICANCE + math.log(tuning.INFLATION) / tuning.ADAPTATION
    e.excess_nis = min(max(e.excess_nis + nis - tuning.USUAL_NIS, 0.0), most)
    e.noise_factor = math.exp(tuning.ADAPTATION * max(e.excess_nis - tuning.SIGNIFICANCE, 0.0))


@helper
def _adapt_gyro_noise(f: Filter, e: Estimate, nis: float) -> None:
    """Trust the gyro more while fixes fit. Its stated noise also stands for errors that they reveal."""
    cut = e.gyro_noise_cut + tuning.ADAPTATION * (tuning.USUAL_NIS - nis)
    e.gyro_noise_cut = min(max(cut, 0.0), 2.0 * math.log(tuning.SIGNIFICANCE)) * heading_found(f)
