"""Quaternions as 4 × N arrays (x, y, z, w). Composing scipy rotations takes most of a long simulation."""

import numpy as np

from fusion._checks import Array


def product(left: Array, *others: Array) -> Array:
    for right in others:
        (a, b, c, d), (e, f, g, h) = left, right
        x = d * e + a * h + b * g - c * f
        y = d * f + b * h + c * e - a * g
        z = d * g + c * h + a * f - b * e
        w = d * h - a * e - b * f - c * g
        left = np.array([x, y, z, w])
    return left


def exp(rotation_vectors: Array) -> Array:
    """The rotations about 3 × N vectors, by their lengths."""
    angle = np.maximum(np.sqrt((rotation_vectors**2).sum(axis=0)), 1e-30)
    return np.array([*(rotation_vectors * (np.sin(angle / 2) / angle)), np.cos(angle / 2)])


def about_z(angle: Array) -> Array:
    zero = np.zeros_like(angle)
    return np.array([zero, zero, np.sin(angle / 2), np.cos(angle / 2)])


def rotate(q: Array, vectors: Array) -> Array:
    """Turn one vector, or 3 × N of them, by unit quaternions."""
    twice = 2 * _cross(q[:3], vectors)
    return vectors.reshape(3, -1) + q[3] * twice + _cross(q[:3], twice)


def body_rate(q: Array, derivative: Array) -> Array:
    """The angular rate of `q` / |`q`|, in its own axes."""
    vector = q[3] * derivative[:3] - derivative[3] * q[:3] - _cross(q[:3], derivative[:3])
    return 2 * vector / (q**2).sum(axis=0)


def _cross(u: Array, v: Array) -> Array:
    return np.array([u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]])
