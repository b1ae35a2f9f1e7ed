"""Segments as the inputs and targets of one network."""

from typing import NamedTuple

import torch
from torch import Tensor

from fusion.noise import GRAVITY
from learned.models.base import Network, SequenceNetwork
from learned.models.rigid import RigidNet
from learned.training.augment import augment, rearranged, reorient, rotate
from learned.training.recipe import Augmentation, Recipe
from learned.training.sampling import Sampler


class Batch(NamedTuple):
    imu: Tensor  # (batch, 6, samples) for a sequence network, else (batch × steps, 6, window)
    target: Tensor  # (batch, steps, 3): mean velocity; or distance, change of heading and zero
    label: Tensor  # (batch, steps): the worst label within each step


def step_samples(network: Network, recipe: Recipe) -> int:
    """How many samples one target covers."""
    if not isinstance(network, SequenceNetwork):
        return network.spec.window
    return network.samples_per_step if recipe.loss == "papers" else network.spec.stride


def draw_batch(sampler: Sampler, network: Network, recipe: Recipe, how: Augmentation) -> Batch:
    spec, step = network.spec, step_samples(network, recipe)
    steps = max(round(recipe.segment * spec.rate / step), 1)
    segments = sampler.draw(recipe.batch, steps * step, how.tempo, how.reverse)
    gyro, accel, velocity, attitude, label = augment(segments, how, spec.rate, spec.frame)
    if spec.frame == "level":
        gyro, accel, velocity = reorient(gyro, accel, velocity, how)
    accel[:, 2] += GRAVITY
    velocity = velocity.unflatten(2, (steps, step))
    target = _polar(velocity, spec.rate) if spec.kind == "polar" else velocity.mean(dim=3)
    if spec.frame == "body":
        gyro, accel = rotate(attitude, gyro, inverse=True), rotate(attitude, accel, inverse=True)
        if spec.kind != "polar":
            target = rotate(attitude[:, :, step - 1 :: step], target, inverse=True)
    if isinstance(network, RigidNet):
        gyro, accel, target, label = rearranged(gyro, accel, target, label, sampler.body, how)
    imu = torch.cat([gyro, accel], dim=1)
    if spec.kind != "sequence":
        imu = imu.unflatten(2, (steps, step)).transpose(1, 2).flatten(0, 1)
    return Batch(imu, target.transpose(1, 2), label.unflatten(1, (steps, step)).amin(dim=2))


def _polar(velocity: Tensor, rate: float) -> Tensor:
    """The heading of a half-window's travel is steadier than an instant's, and turns half as far."""
    first, second = (torch.complex(*half[:, :2].sum(dim=3).unbind(1)) for half in velocity.chunk(2, dim=3))
    distance = (first + second).abs() / rate
    turn = 2 * torch.angle(second * first.conj()) * (distance > 0.3)
    return torch.stack([distance, turn, torch.zeros_like(turn)], dim=1)
