"""A robot's own segments, changed into what its network was not trained on. All in the sensor's axes."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional

from fusion.noise import GRAVITY
from learned.training.batches import Batch

_LEAST_TURN = math.radians(25)  # of a remounted IMU
_LEAST_EXCESS = 1.4  # times the top speed
_FASTEST_MACHINE, _FASTEST_GAIT = 12.0, 4.0  # m/s
_RECOVERY_TIME = 3.0  # s
_LEAST_QUIETING = 6.0  # of the vibration
_KNOTS = 7  # of a gain over frequency
_LOWEST_KNOT, _LOWEST_VIBRATION = 0.3, 3.0  # Hz


class Robot(NamedTuple):
    axes: Tensor  # rows: along, across and up
    has_front: bool  # or else its network was taught every turn about the up axis
    top_speed: float
    rate: float


# Each gives the changed batch, and at which of its steps the change shows.
Departure = Callable[[Batch, Robot], tuple[Batch, Tensor]]


def varied(batch: Batch, robot: Robot) -> tuple[Batch, Tensor]:
    """The same robot on another day, which must not be flagged."""
    count = len(batch.imu)
    batch = _turned(batch, 0.03 * torch.randn(count, 3))
    batch = _coloured(batch, robot, _uniform(count, 0.0, 0.45), _LOWEST_VIBRATION)
    return _scaled(batch, robot, _uniform(count, -0.2, 0.15).exp()), _throughout(batch)


def remounted(batch: Batch, robot: Robot) -> tuple[Batch, Tensor]:
    count, (along, across, up) = len(batch.imu), robot.axes
    only_yawed = (torch.rand(count, 1) < 0.5) & robot.has_front
    yaw = _uniform(count, 1.5 * _LEAST_TURN, 2 * math.pi - 1.5 * _LEAST_TURN) * up
    yaw = torch.where(torch.rand(count, 1) < 0.3, math.pi * up, yaw)  # back to front is the hardest to see
    towards, tilt = _uniform(count, 0, 2 * math.pi), _uniform(count, _LEAST_TURN**0.5, math.pi**0.5) ** 2
    batch = _turned(batch, yaw * (only_yawed | (torch.rand(count, 1) < 0.5)))
    batch = _turned(batch, ~only_yawed * tilt * (towards.cos() * along + towards.sin() * across))
    return batch, _throughout(batch)


def faster(batch: Batch, robot: Robot) -> tuple[Batch, Tensor]:
    batch = _scaled(batch, robot, _uniform(len(batch.imu), math.log(1.8), math.log(6.0)).exp())
    speed = _smoothed(batch.target.norm(dim=2))
    return batch, speed > _LEAST_EXCESS * robot.top_speed


def another_machine(batch: Batch, robot: Robot) -> tuple[Batch, Tensor]:
    """It moves and shakes at other frequencies."""
    batch = _coloured(batch, robot, _uniform(len(batch.imu), 1.2, 2.5))
    return _travelling(batch, _FASTEST_MACHINE), _throughout(batch)


def swaying(batch: Batch, robot: Robot) -> tuple[Batch, Tensor]:
    """Smooth motion on a few channels, far beyond this robot's, as a drone's banking is beyond a car's."""
    count, _, samples = batch.imu.shape
    spread = functional.avg_pool1d(batch.imu, 10).std(dim=(0, 2))[:, None]
    knots = torch.randn(count, 6, round(samples / robot.rate))
    sway = functional.interpolate(knots, samples, mode="linear")
    chance = torch.rand(count, 6, 1)
    picked = (chance < 0.25) | (chance == chance.amin(dim=1, keepdim=True))
    batch = _coloured(batch, robot, _uniform(count, 0.0, 1.5))
    imu = batch.imu + picked * spread * _uniform(count, 1.5, 3.0).exp()[..., None] * sway
    return _travelling(batch._replace(imu=imu), _FASTEST_MACHINE), _throughout(batch)


def gliding(batch: Batch, robot: Robot) -> tuple[Batch, Tensor]:
    """The same motion, or another, on a machine that hardly shakes. That must not pass for rest."""
    count, steps = batch.label.shape
    slow = _smoothed(_smoothed(batch.imu))
    shaking = functional.avg_pool1d((batch.imu - slow)[:, 3:].square().mean(dim=1), slow.shape[2] // steps)
    noise = _uniform(count, math.log(0.003), math.log(0.1)).exp()
    sizes = torch.cat([(noise * _uniform(count, 0.02, 0.2)).expand(-1, 3), noise.expand(-1, 3)], dim=1)
    batch = batch._replace(imu=slow + sizes[..., None] * torch.randn_like(slow))
    batch = _coloured(batch, robot, _uniform(count, 0.0, 1.0))
    shows = _smoothed((shaking + 1e-8).log()) > 2 * (_LEAST_QUIETING * noise).log()
    return _travelling(batch, _FASTEST_MACHINE), shows


def carried(batch: Batch, robot: Robot) -> tuple[Batch, Tensor]:
    """The bounce and sway of a gait, on top of any other machine's motion."""
    count, samples = len(batch.imu), batch.imu.shape[2]
    batch = _coloured(batch, robot, _uniform(count, 0.0, 2.0))
    stride = 2 * math.pi * _uniform(count, 0.6, 1.5)[..., None] * torch.arange(samples) / robot.rate
    gait = sum(
        size * torch.randn(count, 6, 1) * (k * stride + 2 * math.pi * torch.rand(count, 6, 1)).sin()
        for k, size in enumerate((0.5, 1.0, 0.3, 0.3), start=1)
    )
    sizes = torch.cat([_uniform(count, 0.1, 0.8).expand(-1, 3), _uniform(count, 1.0, 3.0).expand(-1, 3)], 1)
    batch = batch._replace(imu=batch.imu + sizes[..., None] * gait)
    return _travelling(batch, _FASTEST_GAIT), _throughout(batch)


def recovering(batch: Batch, robot: Robot) -> tuple[Batch, Tensor]:
    """Handled or knocked about for a few seconds, and then itself again, which must not stay flagged."""
    (count, steps), samples = batch.label.shape, batch.imu.shape[2]
    start = _uniform(count, -3.0, 0.4 * samples / robot.rate)
    end, t = start + _uniform(count, 3.0, 6.0), torch.arange(samples) / robot.rate
    upset = carried(remounted(batch, robot)[0] if torch.rand(()) < 0.5 else batch, robot)[0]
    imu = torch.where(((t > start) & (t < end))[:, None], upset.imu, batch.imu)
    t = t[:: samples // steps]
    return batch._replace(imu=imu), (t < start) | (t > end + _RECOVERY_TIME)


def _travelling(batch: Batch, fastest: float) -> Batch:
    """With a steady velocity of which the readings say nothing. The head learns its variance from that."""
    count = len(batch.imu)
    velocity = _uniform(count, 0.0, fastest) * functional.normalize(torch.randn(count, 3))
    return batch._replace(target=velocity[:, None].expand_as(batch.target))


def _turned(batch: Batch, rotation_vectors: Tensor) -> Batch:
    R = torch.from_numpy(Rotation.from_rotvec(rotation_vectors.numpy()).as_matrix()).float()
    imu = (R[:, None] @ batch.imu.unflatten(1, (2, 3))).flatten(1, 2)
    return batch._replace(imu=imu, target=batch.target @ R.transpose(1, 2))


def _scaled(batch: Batch, robot: Robot, factor: Tensor) -> Batch:
    """Acceleration grows with the speed. Turns and vibration may or may not, by the kind of machine."""
    factor, rest = factor[..., None], functional.pad(GRAVITY * robot.axes[2], (3, 0))[:, None]
    slow = _smoothed(batch.imu - rest)
    turning, shaking, pitch = factor ** (2 * torch.rand(3, len(factor), 1, 1) - 1).clamp(min=0.0)
    moved = slow * torch.cat([turning.expand(-1, 3, 1), factor.expand(-1, 3, 1)], dim=1)
    samples = slow.shape[2]
    hurried = pitch.clamp(min=1.0) * torch.arange(samples)
    vibration = (batch.imu - rest - slow).gather(2, (hurried.long() % samples).expand_as(slow))
    imu = rest + moved + shaking * vibration
    return batch._replace(imu=imu, target=factor * batch.target)


def _coloured(batch: Batch, robot: Robot, strength: Tensor, above: float = _LOWEST_KNOT) -> Batch:
    """Filtered by random gains, whose logarithms have the RMS `strength`. Channels share a part of them."""
    count, _, samples = batch.imu.shape
    shapes = (1, 1), (1, _KNOTS), (6, 1), (6, _KNOTS)
    knots = torch.zeros(count, 6, _KNOTS)
    for shape in shapes:
        knots += torch.rand(count, 1, 1) * torch.randn(count, *shape)
    knots = knots * strength[..., None] / knots.square().mean(dim=(1, 2), keepdim=True).sqrt()
    f = torch.fft.rfftfreq(samples, 1 / robot.rate)
    place = (_KNOTS - 1) * (f / _LOWEST_KNOT).clamp(min=1).log() / math.log(f[-1] / _LOWEST_KNOT)
    log_gain = knots @ (1 - (place - torch.arange(_KNOTS)[:, None]).abs()).clamp(min=0)
    gain = (log_gain * (f / above).clamp(max=1)).exp()  # gravity stays
    return batch._replace(imu=torch.fft.irfft(gain * torch.fft.rfft(batch.imu), samples))


def _smoothed(values: Tensor) -> Tensor:
    """Along the last axis: 3 s of steps, or 0.3 s of samples."""
    return functional.avg_pool1d(values, 31, 1, 15, count_include_pad=False)


def _uniform(count: int, low: float, high: float) -> Tensor:
    return low + (high - low) * torch.rand(count, 1)


def _throughout(batch: Batch) -> Tensor:
    return torch.ones_like(batch.label, dtype=torch.bool)


# Speed is the hardest to tell, so it is shown most.
UNFAMILIAR: tuple[Departure, ...] = remounted, another_machine, swaying, gliding, carried, *[faster] * 3
FAMILIAR: tuple[Departure, ...] = varied, varied, recovering
