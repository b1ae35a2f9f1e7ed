"""Filling in a smoothed track between the nodes at which it is known."""

from fusion.kernels.buffers import Buffer, put_quaternion_row, put_vector_row, quaternion_row, vector_row
from fusion.kernels.imu_buffer import coast, corrected
from fusion.kernels.jit import kernel
from fusion.kernels.rotations import compose, exp, inverse, log
from fusion.kernels.strapdown import navigation_of, step
from fusion.kernels.tuning import LONG_GAP, LONGEST_COAST
from fusion.kernels.vectors import add, add_scaled, scaled, subtract


@kernel
def fill_between(
    memory: Buffer,
    samples: tuple[Buffer, Buffer, Buffer],
    rows: Buffer,
    nodes: Buffer,
    levelling: Buffer,
    outputs: tuple[Buffer, ...],
) -> None:
    """Integrate back from each node, and spread what is missed at the one before over the stretch.

    While the filter levelled itself it had only a guess at the attitude, so there the gyro's word stands.
    """
    f, (t, gyro, accel) = memory[0], samples
    attitude, velocity, position, angular_rate = outputs
    navigation = navigation_of(nodes[-1])
    for k in range(len(rows) - 1, -1, -1):
        x, last, first = nodes[k], rows[k], rows[max(k - 1, 0)]
        q, v, p = navigation_of(x)
        navigation = (navigation[0] if levelling[k] else q, v, p)
        old, crossed_gap = corrected(f, x, vector_row(gyro, last), vector_row(accel, last)), False
        for row in range(last, first - 1, -1):
            new = corrected(f, x, vector_row(gyro, row), vector_row(accel, row))
            dt = t[row] - t[min(row + 1, last)]
            if dt < -LONG_GAP:
                navigation, crossed_gap = coast(navigation, old, new, max(dt, -LONGEST_COAST)), True
            else:
                navigation = step(navigation, old, new, dt, f.settings.gravity)
            old = new
            put_quaternion_row(attitude, row, navigation[0])
            put_vector_row(velocity, row, navigation[1])
            put_vector_row(position, row, navigation[2])
            if len(angular_rate):
                put_vector_row(angular_rate, row, new[0])
        q, v, p = navigation_of(nodes[max(k - 1, 0)])
        if crossed_gap:
            navigation = (q, v, p)
        if t[last] == t[first]:
            continue
        length = t[first] - t[last]
        turn = scaled(1.0 - levelling[k - 1], log(compose(q, inverse(quaternion_row(attitude, first)))))
        dv, dp = subtract(v, vector_row(velocity, first)), subtract(p, vector_row(position, first))
        for row in range(first, last):
            s = (t[row] - t[last]) / length
            put_quaternion_row(attitude, row, compose(exp(scaled(s, turn)), quaternion_row(attitude, row)))
            put_vector_row(velocity, row, add_scaled(vector_row(velocity, row), s, dv))
            # The path under a constant extra acceleration, and an even share of what that leaves.
            bend = add_scaled(scaled(s, dp), 0.5 * length * s * (s - 1.0), dv)
            put_vector_row(position, row, add(vector_row(position, row), bend))
