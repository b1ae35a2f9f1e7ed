"""Drawing segments from a table, on the device that trains."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy.linalg import null_space
from torch import Tensor

from fusion._checks import from_wxyz
from fusion.noise import GRAVITY
from learned.training.table import ACCEL, ATTITUDE, GYRO, LABEL, UNLABELLED, VELOCITY, Table

_DEVICE_MEMORY_SHARE = 0.4  # a larger table stays mapped, and only each batch is sent
_BODY_ROWS = 20_000


class Segments(NamedTuple):
    """Level axes, shaped (batch, channel, samples). `motion` is specific force less gravity."""

    gyro: Tensor
    motion: Tensor
    velocity: Tensor
    attitude: Tensor
    label: Tensor  # (batch, samples)


class Body(NamedTuple):
    """A robot as its logs show it."""

    axes: Tensor  # rows, in the sensor's axes: along its main line of travel, across that, and up
    sideways: bool  # whether it moves across about as freely as along


class Sampler:
    def __init__(self, table: Table, device: torch.device, source_balance: float = 1.0) -> None:
        self.device = device
        self._rows = torch.from_numpy(table.rows)
        free = torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else 0
        if table.rows.nbytes < _DEVICE_MEMORY_SHARE * free:
            self._rows = self._rows.to(device)
        self._lengths = torch.from_numpy(table.lengths).to(device)
        self._starts = self._lengths.cumsum(0) - self._lengths
        hours = table.hours()
        source_hours = np.array([hours[source] for source in table.sources])
        weights = table.lengths * source_hours ** (source_balance - 1)
        self._shares = torch.from_numpy(np.cumsum(weights) / weights.sum()).to(device)
        self._gravity = torch.tensor([0.0, 0.0, GRAVITY], device=device)[:, None]

    @cached_property
    def body(self) -> Body:
        rows = self._rows[:: len(self._rows) // _BODY_ROWS + 1].cpu().double().numpy()
        to_sensor = from_wxyz(rows[:, ATTITUDE]).inv()
        up = to_sensor.apply(rows[:, ACCEL]).mean(axis=0)
        level = null_space(up[None]).T
        travel = to_sensor.apply(rows[:, VELOCITY])[rows[:, LABEL] != UNLABELLED] @ level.T
        (across, along), directions = np.linalg.eigh(travel.T @ travel)
        axes = np.vstack([directions.T[::-1] @ level, up / np.linalg.norm(up)])
        return Body(torch.from_numpy(axes).float().to(self.device), bool(across > 0.25 * along))

    def draw(self, batch: int, samples: int, tempo: float = 0.0, reverse: float = 0.0) -> Segments:
        """Random segments, played up to e^±`tempo` faster, and backwards with the chance `reverse`.

        Where a piece ends before its segment does, the rest is unlabelled.
        """
        which, where, pace, way = torch.rand(4, batch, 1, device=self.device, dtype=torch.float64)
        piece = torch.searchsorted(self._shares, which).clamp(max=len(self._lengths) - 1)
        speed = torch.exp(tempo * (2 * pace - 1))
        last = self._lengths[piece] - 1
        span = torch.minimum(speed * (samples - 1), last)
        played = speed * torch.arange(samples, device=self.device)
        offset = torch.minimum(played, span)
        place = (where * (last - span)).floor() + torch.where(way < reverse, span - offset, offset)
        index = self._starts[piece] + place.long()

        rows = self._gather(index)
        values = rows[:, : VELOCITY.stop]
        if tempo:
            following = self._gather(torch.minimum(index + 1, self._starts[piece] + last))
            values = torch.lerp(values, following[:, : VELOCITY.stop], place.frac().float()[:, None])
        signed = torch.where(way < reverse, -speed, speed).float()[:, None]
        gyro, velocity = signed * values[:, GYRO], signed * values[:, VELOCITY]
        motion = signed**2 * (values[:, ACCEL] - self._gravity)
        return Segments(gyro, motion, velocity, rows[:, ATTITUDE], rows[:, LABEL] * (played <= span))

    def _gather(self, index: Tensor) -> Tensor:
        rows = self._rows.index_select(0, index.flatten().to(self._rows.device)).to(self.device)
        return rows.reshape(*index.shape, -1).transpose(1, 2).contiguous()
