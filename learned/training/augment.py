"""Changes to training segments that another walker, device or way of carrying it could have made.

Whatever changes the path changes acceleration and velocity alike, so the labels stay true.
"""

import math

import torch
from torch import Tensor

from fusion.noise import GRAVITY
from learned.training.recipe import Augmentation
from learned.training.sampling import Body, Segments

_GAIT_EDGE, _HARSH_EDGE = 0.6, 4.0  # Hz
_TILT_CUTOFF = math.sqrt(2) / (2 * math.pi * 3.0)  # Hz: the attitude filter takes slower pushes for tilt

_Signals = tuple[Tensor, Tensor, Tensor]  # angular rate, motion and velocity


def augment(segments: Segments, how: Augmentation, rate: float, frame: str = "level") -> Segments:
    """The changes that suit a network of either frame."""
    gyro, motion, velocity, attitude, label = segments
    if how.lever_arm:
        arm = rotate(attitude, how.lever_arm * _chance(gyro, 0.6) * _normal(gyro, 3))
        swing = cross(gyro, arm)
        velocity, motion = velocity + swing, motion + rate * torch.gradient(swing, dim=2)[0]
    if how.size or how.vigour or how.harshness or how.drift:
        motion, velocity = _reshaped(motion, velocity, how, rate)
    if how.gyro_bias or how.accel_bias:
        gyro = gyro + rotate(attitude, how.gyro_bias * _normal(gyro, 3))
        bias = rotate(attitude, how.accel_bias * _normal(gyro, 3))
        if frame == "level":  # levelling has absorbed the steady part of a horizontal bias
            bias = torch.cat([bias[:, :2] - bias[:, :2].mean(dim=2, keepdim=True), bias[:, 2:]], dim=1)
        motion = motion + bias
    if how.rattle:
        shaking = _chance(gyro, how.rattle) * _resonance(velocity, rate)
        gyro, motion = gyro + 0.1 * shaking.roll(1, dims=1), motion + shaking
    if how.noise:
        level = how.noise * torch.rand_like(gyro[:, :1, :1]) ** 2
        gyro, motion = gyro + 0.2 * level * torch.randn_like(gyro), motion + level * torch.randn_like(gyro)
    return Segments(gyro, motion, velocity, attitude, label)


def reorient(gyro: Tensor, motion: Tensor, velocity: Tensor, how: Augmentation) -> _Signals:
    """The changes that only level axes allow: there, how the sensor spins leaves its acceleration alone."""
    if how.gyro_gain:
        gyro = torch.cat([gyro[:, :2] * _spread(gyro, how.gyro_gain), gyro[:, 2:]], dim=1)
    if how.wobble:
        gyro = gyro + _chance(gyro, how.wobble) * torch.rand_like(gyro[:, :, :1]) * gyro.roll(1, dims=0)
    return _turned(gyro, motion, velocity, 2 * math.pi * torch.rand_like(gyro[:, 0, :1]), how)


def _turned(gyro: Tensor, motion: Tensor, velocity: Tensor, angle: Tensor, how: Augmentation) -> _Signals:
    """About z, and perhaps mirrored in y."""
    cos, sin, hand = angle.cos(), angle.sin(), 1 - 2 * _chance(gyro, how.mirror)

    def turned(vectors: Tensor) -> Tensor:
        x, y, z = vectors.unbind(1)
        return torch.stack([cos * x - sin * y, hand[:, 0] * (sin * x + cos * y), z], dim=1)

    return hand * turned(gyro), turned(motion), turned(velocity)  # angular rate is a pseudovector


def rearranged(
    gyro: Tensor, accel: Tensor, velocity: Tensor, label: Tensor, body: Body, how: Augmentation
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """New paths from a robot's few, which a network would otherwise learn by heart. All in sensor axes.

    Its mirror image, or its IMU turned about its up axis, is another robot that could exist. But one that
    has a front is only mirrored, since knowing where that lies is half of the task.
    """

    def spun(gyro: Tensor, motion: Tensor, velocity: Tensor) -> _Signals:
        angle = 2 * math.pi * _chance(gyro, how.spin * body.sideways)[:, 0] * torch.rand_like(gyro[:, 0, :1])
        return _turned(gyro, motion, velocity, angle, how)

    rest = GRAVITY * body.axes[2, :, None]
    gyro, motion, velocity = spun(body.axes @ gyro, body.axes @ (accel - rest), body.axes @ velocity)
    if how.blend and body.sideways:
        gyro, motion, velocity, label = _blended(gyro, motion, velocity, label, how.blend)
        gyro, motion, velocity = spun(gyro, motion, velocity)
    return body.axes.T @ gyro, body.axes.T @ motion + rest, body.axes.T @ velocity, label


def _blended(
    gyro: Tensor, motion: Tensor, velocity: Tensor, label: Tensor, chance: float
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Near hover a robot is linear and its axes are independent, so each can be a sum of two segments."""
    blended = _chance(gyro, chance)
    angle = blended * math.pi / 2 * torch.rand_like(gyro[:, :, :1])
    size = _spread(gyro, 0.4, 3) ** blended
    own, other = size * angle.cos(), size * angle.sin()
    about = [1, 0, 2]  # travel along x comes of pitching about y
    return (
        own[:, about] * gyro + other[:, about] * gyro.roll(1, dims=0),
        own * motion + other * motion.roll(1, dims=0),
        own * velocity + other * velocity.roll(1, dims=0),
        torch.where(blended[:, 0] > 0, torch.minimum(label, label.roll(1, dims=0)), label),
    )


def _reshaped(motion: Tensor, velocity: Tensor, how: Augmentation, rate: float) -> tuple[Tensor, Tensor]:
    """Scale the path by frequency band, and add a slow, smooth one."""
    samples = motion.shape[2]
    f = torch.fft.rfftfreq(samples, 1 / rate, device=motion.device)
    gait, harsh = (1 - 1 / (1 + (f / edge) ** 4) for edge in (_GAIT_EDGE, _HARSH_EDGE))
    shared, own = _spread(motion, 0.7 * how.vigour), _spread(motion, 0.5 * how.vigour, 2)
    vigour = shared * torch.cat([own[:, :1], own], dim=1)
    gain = _spread(motion, how.size) * vigour**gait * _spread(motion, how.harshness) ** harsh

    corner = 0.15 * _spread(motion, 1.0)
    shape = (f > 0) / (1 + (f / corner) ** 2)
    shape = shape * samples / (2 * shape.square().sum(dim=2, keepdim=True)).sqrt()
    level = how.drift * _chance(motion, 0.4) * torch.rand_like(corner)
    level = torch.cat([level, level, 0.4 * level], dim=1)
    drift = level * shape * torch.randn(*motion.shape[:2], len(f), dtype=torch.complex64, device=f.device)
    felt = 2j * math.pi * f * drift
    s = 1j * f / _TILT_CUTOFF
    felt = torch.cat([felt[:, :2] * (1 - 1 / (1 + math.sqrt(2) * s + s * s)), felt[:, 2:]], dim=1)
    motion = torch.fft.irfft(gain * torch.fft.rfft(motion) + felt, samples)
    return motion, torch.fft.irfft(gain * torch.fft.rfft(velocity) + drift, samples)


def _resonance(velocity: Tensor, rate: float) -> Tensor:
    """Narrow-band noise of 0.03 to 0.8 m/s², steady in some segments and rising with speed in others."""
    f = torch.fft.rfftfreq(velocity.shape[2], 1 / rate, device=velocity.device)
    band = torch.exp(-((f / (18 * _spread(velocity, 0.7)) - 1) ** 2) / (0.1 * _spread(velocity, 1.5)))
    noise = torch.fft.irfft(band * torch.fft.rfft(torch.randn_like(velocity)), velocity.shape[2])
    speed = velocity.square().sum(dim=1, keepdim=True).sqrt().clamp(max=2.0)
    size = 0.15 * _spread(velocity, 1.2) * _spread(velocity, 0.5, 3) * speed ** _chance(velocity, 0.7)
    return size * noise / (noise.std(dim=2, keepdim=True) + 1e-9)


def cross(a: Tensor, b: Tensor) -> Tensor:
    (ax, ay, az), (bx, by, bz) = a.unbind(1), b.unbind(1)
    return torch.stack([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx], dim=1)


def rotate(wxyz: Tensor, vectors: Tensor, inverse: bool = False) -> Tensor:
    w, axis = wxyz[:, :1], wxyz[:, 1:]
    twice = 2 * cross(axis, vectors)
    return vectors + (-w if inverse else w) * twice + cross(axis, twice)


def _normal(like: Tensor, channels: int) -> Tensor:
    return torch.randn(len(like), channels, 1, device=like.device)


def _spread(like: Tensor, spread: float, channels: int = 1) -> Tensor:
    return torch.exp(spread * (2 * torch.rand(len(like), channels, 1, device=like.device) - 1))


def _chance(like: Tensor, chance: float) -> Tensor:
    return (torch.rand(len(like), 1, 1, device=like.device) < chance).float()
