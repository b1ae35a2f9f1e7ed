import numpy as np


def by_name(recording):
    return {one.name: one for one in recording.measurements}


def forward_speed(truth, t):
    return np.interp(t, truth.t, truth.attitude.apply(truth.velocity, inverse=True)[:, 0])


def vector(field):
    return [getattr(field, axis) for axis in "xyzw" if hasattr(field, axis)]


def angle_between(one, other):
    return (one * other.inv()).magnitude()


def header(time, gyro, accel, axes="xyz"):
    return ",".join([time, *(one.replace("#", axis) for one in (gyro, accel) for axis in axes)])
