"""A small causal network for an IMU that is bolted to a vehicle. It works in the sensor's own axes.

There a drone's drag, a car's turns and the way that each shakes all tell the velocity. No scale or mounting
is built in: `fit_scales` reads them from the training data.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from learned.models.base import SequenceNetwork
from learned.runtime.prior import OUTPUT_PERIOD, Spec

_SAMPLES = 10  # in a token
_SPECTRUM_SAMPLES, _BANDS = 64, 12
_FEATURES = 6 * (2 + _BANDS)
MOTION_CUES = 6 + 36 + 12  # velocity and its log sigmas, the readings' products, and their means and slopes
CUES = MOTION_CUES + 6 * _BANDS
_MEMORY_TIMES, _REMEMBERED = (0.5, 1.5, 5.0, 20.0), 8  # s, and how many features are held for each
_SMALLEST_SIGMA = 0.005  # m/s
_SMALLEST_SPREAD = 0.02  # of a feature, in SI units or as a log power; and of velocity, in m/s


def _spectrum_filters() -> tuple[Tensor, Tensor]:
    """Windowed waves, and the triangles that pool their powers into bands which widen with frequency."""
    angle = 2 * math.pi * torch.arange(_SPECTRUM_SAMPLES) / _SPECTRUM_SAMPLES
    cycles = torch.arange(2.0, _SPECTRUM_SAMPLES // 2)  # under two, the window lets gravity through
    waves = torch.cat([(cycles[:, None] * angle).cos(), (cycles[:, None] * angle).sin()])
    place = (_BANDS - 1) * (cycles.sqrt() - cycles[0].sqrt()) / (cycles[-1].sqrt() - cycles[0].sqrt())
    bands = (1 - (place[:, None] - torch.arange(_BANDS)).abs()).clamp(min=0)
    return (waves * (1 - angle.cos()) / _SPECTRUM_SAMPLES)[:, None], bands.repeat(2, 1)


def _faded(x: Tensor, past: Tensor) -> Tensor:
    """Leaky means of (batch, memory times, tokens, features), which go on from the one token of `past`."""
    count = torch.ones_like(x[0, 0, :, :1]).cumsum(dim=0)
    age = count - count.T
    leak = OUTPUT_PERIOD / x.new_tensor(_MEMORY_TIMES)[:, None, None]

    def kept(tokens: Tensor) -> Tensor:
        return (-leak * tokens).clamp(min=-30.0).exp()  # denormal numbers are slow

    return (leak * kept(age.abs()) * (age >= 0)) @ x + kept(count) * past


class _Memory(nn.Module):
    """Leaky integrals of the readings, and means of learned features over the moments that a gate picks.

    The first give velocity's changes. The second can hold an offset, as of a drone's drag in flight.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.write = nn.Linear(width, 2 * len(_MEMORY_TIMES) * _REMEMBERED)
        self.read = nn.Linear(len(_MEMORY_TIMES) * (6 + _REMEMBERED), width)

    def forward(self, x: Tensor, readings: Tensor, past: Tensor) -> tuple[Tensor, Tensor]:
        batch, times = past.shape[:2]
        written = self.write(x).float().reshape(batch, -1, times, 2, _REMEMBERED)
        value, gate = written.transpose(1, 2).unbind(3)
        gate = gate.sigmoid()
        with torch.autocast(x.device.type, enabled=False):
            newest = torch.cat([readings[:, None].repeat(1, times, 1, 1), value * gate, gate], dim=3)
            held = _faded(newest, past)
        integrals, total, weight = held.split([6, _REMEMBERED, _REMEMBERED], dim=3)
        recalled = torch.cat([2 * integrals, total / (weight + 0.01)], dim=3).transpose(1, 2).flatten(2)
        return x + self.read(recalled), held[:, :, -1:]


class _Block(nn.Module):
    """Looks at now and two earlier tokens. Its gate gives products, such as speed times rate of turn."""

    def __init__(self, width: int, dilation: int, dropout: float) -> None:
        super().__init__()
        self.dilation = dilation
        self.mix = nn.Linear(3 * width, 2 * width)
        self.out = nn.Sequential(nn.Dropout(dropout), nn.Linear(width, width))

    def forward(self, x: Tensor, past: Tensor) -> tuple[Tensor, Tensor]:
        d = self.dilation
        joined = torch.cat([past.to(x.dtype), x], dim=1)
        value, gate = self.mix(torch.cat([x, joined[:, d:-d], joined[:, : -2 * d]], dim=2)).chunk(2, dim=2)
        return x + self.out(value * gate.sigmoid()), joined[:, -2 * d :]


class RigidNet(SequenceNetwork):
    """One token and one velocity per 0.1 s. A token holds the readings' mean, slope and recent spectrum.

    The head's numbers are velocity along its principal axes in the training data, in units of its spread
    there, and a Cholesky factor: a car is far surer across its path than along it, whatever its mounting.
    """

    samples_per_step = _SAMPLES
    feature_mean: Tensor
    feature_gain: Tensor
    velocity_mean: Tensor
    velocity_axes: Tensor  # rows, each as long as the spread along it

    def __init__(
        self,
        head: str = "3d",
        standardize: bool = True,
        width: int = 64,
        dilations: Sequence[int] = (1, 2, 4),
        dropout: float = 0.1,
    ) -> None:
        if head != "3d":
            raise ValueError(f"head is {head!r}; a velocity in the sensor's axes needs '3d'.")
        spec = Spec("sequence", _SAMPLES / OUTPUT_PERIOD, _SAMPLES, _SAMPLES, "body")
        super().__init__(spec, head, standardize)
        waves, bands = _spectrum_filters()
        self.register_buffer("_waves", waves, persistent=False)
        self.register_buffer("_bands", bands, persistent=False)
        self.register_buffer("feature_mean", torch.zeros(_FEATURES))
        self.register_buffer("feature_gain", torch.full((_FEATURES,), 0.1))
        self.register_buffer("velocity_mean", torch.zeros(3))
        self.register_buffer("velocity_axes", torch.eye(3))
        self.motion_in = nn.Linear(12, width)
        self.spectrum_in = nn.Sequential(nn.Dropout(dropout), nn.Linear(_FEATURES - 12, width, bias=False))
        self.blocks = nn.ModuleList(_Block(width, dilation, dropout) for dilation in dilations)
        self.memory = _Memory(width)
        self.out = nn.Linear(width, self.outputs)
        self._past = [(2 * dilation, width) for dilation in dilations]

    def fit_scales(self, imu: Tensor, velocity: Tensor) -> None:
        """Take the input's and the output's units from samples of them: (batch, 6, samples) and (N, 3)."""
        features = self._features(imu, *self.initial_state(len(imu), imu)[:2])[0].flatten(0, 1)
        if self.standardize:
            self.feature_mean.copy_(features.mean(dim=0))
            self.feature_gain.copy_(1 / features.std(dim=0).clamp(min=_SMALLEST_SPREAD))
        usual = velocity.quantile(velocity.new_tensor([0.01, 0.99]), dim=0)  # the rest may be glitches
        velocity = velocity.clamp(*usual)
        variances, axes = torch.linalg.eigh(velocity.T.cov())
        self.velocity_mean.copy_(velocity.mean(dim=0))
        self.velocity_axes.copy_((axes * variances.clamp(min=_SMALLEST_SPREAD**2).sqrt()).T)

    def initial_state(self, batch: int, like: Tensor) -> list[Tensor]:
        recent, held = (6, _SPECTRUM_SAMPLES - _SAMPLES), (len(_MEMORY_TIMES), 1, 6 + 2 * _REMEMBERED)
        return [like.new_zeros(batch, *shape) for shape in (recent, (1, 1), held, *self._past)]

    def _features(self, imu: Tensor, recent: Tensor, started: Tensor) -> tuple[Tensor, Tensor]:
        batch = recent.shape[0]
        # Before its first sample the sensor is taken to have held still, or gravity would be a step.
        joined = torch.cat([recent + (1 - started) * imu[:, :, :1], imu], dim=2)
        with torch.autocast(imu.device.type, enabled=False):  # 16 bits lose vibration on top of gravity
            channels = joined.reshape(batch * 6, 1, -1)
            waves = functional.conv1d(channels, self.get_buffer("_waves"), stride=_SAMPLES)
            power = waves.square().transpose(1, 2) @ self.get_buffer("_bands")
        spectrum = (power + 1e-8).log().reshape(batch, 6, -1, _BANDS).transpose(1, 2).flatten(2)
        early, late = imu.reshape(batch, 6, -1, 2, _SAMPLES // 2).mean(dim=4).transpose(1, 2).unbind(3)
        features = torch.cat([(early + late) / 2, late - early, spectrum], dim=2)
        return features, joined[:, :, _SAMPLES - _SPECTRUM_SAMPLES :]

    def advance(self, imu: Tensor, state: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        return self.advance_openly(imu, state)[:2]

    def advance_openly(self, imu: Tensor, state: list[Tensor]) -> tuple[Tensor, list[Tensor], Tensor]:
        """As `advance`, and then each token's cues for a familiarity head."""
        features, recent = self._features(imu, state[0], state[1])
        features = (features - self.feature_mean) * self.feature_gain
        features = 8 * torch.tanh(features / 8)  # a crash is no measure of speed
        x = self.motion_in(features[..., :12]) + self.spectrum_in(features[..., 12:])
        x, held = self.memory(x, features[..., :6], state[2])
        following = [recent, state[1].clamp(min=1.0), held]
        for block, past in zip(self.blocks, state[3:], strict=True):
            x, past = block(x, past)
            following.append(past)
        with torch.autocast(imu.device.type, enabled=False):
            output = self.out(x.float())
        # Squares show how hard it moves, and turn times force which way a car faces.
        products = (features[..., :6, None] * features[..., None, :6]).flatten(2) / 4
        return output, following, torch.cat([output[..., :6], products, features], dim=2)

    def moments(self, output: Tensor) -> tuple[Tensor, Tensor]:
        velocity, log_sigma, slant = output.float().split([3, 3, 3], dim=-1)
        a, b, c = (log_sigma.clamp(max=4.0) - 1.0).exp().unbind(-1)
        ab, ac, bc = (0.3 * slant).unbind(-1)
        zero = 0 * a
        rows = ([a, ab * b, ac * c], [zero, b, bc * c], [zero, zero, c])
        root = torch.stack([torch.stack(row, dim=-1) for row in rows], dim=-2)
        root = root @ (self.calibration[:, None] * self.velocity_axes)
        # The relative floor keeps the matrix positive definite in 32 bits.
        floor = _SMALLEST_SIGMA**2 + 1e-5 * root.square().sum(dim=(-2, -1), keepdim=True)
        cov = root.transpose(-1, -2) @ root + floor * torch.eye(3, device=output.device)
        return self.velocity_mean + velocity @ self.velocity_axes, cov
