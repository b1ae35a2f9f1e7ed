"""The optimisation itself: steps, validation, and the weights to keep."""

import copy
import math
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from learned.models.base import Network
from learned.models.rigid import RigidNet
from learned.training.batches import Batch, draw_batch
from learned.training.hardware import Hardware
from learned.training.losses import loss_of, normalised_errors, predictions
from learned.training.recipe import Augmentation, Recipe
from learned.training.sampling import Sampler
from learned.training.table import DENSE, UNLABELLED, Table

_WARM_UP = 0.03  # of the run
_PATIENCE = 10  # validations
_VALIDATION_SECONDS = 8000.0  # of data, at most
_SCALING_SECONDS = 2000.0


@dataclass
class Progress:
    """All that a run has to remember, its tensors aside."""

    step: int = 0
    seconds: float = 0.0
    done: float = 0.0  # the share of the budget that is spent
    best_loss: float = math.inf
    stale: int = 0  # validations since the best one, or since the last cut
    cut: float = 1.0  # what plateaus have left of the learning rate
    curve: list[tuple[float, ...]] = field(default_factory=list)  # step, s, training, validation


def fit_scales(network: RigidNet, data: Table, recipe: Recipe) -> None:
    """Give a new network the units of its training data."""
    plain = replace(recipe, batch_seconds=_SCALING_SECONDS, loss="horizons")
    batch = draw_batch(Sampler(data, torch.device("cpu")), network, plain, recipe.augmentation)
    network.fit_scales(batch.imu, batch.target[batch.label != UNLABELLED])


def _squared_errors(network: Network, error: Tensor, cov: Tensor | None, batch: Batch) -> Tensor:
    """Along each of the three axes that calibration scales: in variances, or without a covariance in m/s."""
    if cov is None:
        if network.spec.kind == "polar":  # a wrong turn moves the track sideways
            error = error * torch.stack([error.new_ones(()), batch.target[..., 0].mean()])
            error = error * network.spec.rate / network.spec.window
        across, up = error.square().sum(dim=2), batch.target[..., 2].square()
    elif isinstance(network, RigidNet):
        to_axes = network.velocity_axes.inverse()
        return (error @ to_axes).square() / (to_axes.T @ cov @ to_axes).diagonal(0, 2, 3)
    else:
        across, up, _ = normalised_errors(error, cov)
    return torch.stack([across / 2, across / 2, up], dim=2)


class Trainer:
    def __init__(
        self,
        network: Network,
        recipe: Recipe,
        train: Table,
        val: Table,
        hardware: Hardware,
        seed: int,
        compile: bool = False,
    ) -> None:
        self.recipe, self.progress = recipe, Progress()
        self.hardware, self._seed = hardware, seed
        self.network = network.to(hardware.device).train()
        self.best = copy.deepcopy(network).eval().requires_grad_(False)
        self._average = copy.deepcopy(self.best)
        self.modules = nn.ModuleDict({"network": network, "average": self._average, "best": self.best})
        for layer in self.modules.modules():
            if isinstance(layer, nn.LSTM):
                layer.flatten_parameters()
        shared = DistributedDataParallel(network) if hardware.processes > 1 else network
        self._forward = torch.compile(shared, dynamic=False) if compile else shared
        self._layers = nullcontext if compile else hardware.quicker_layers
        self._train = Sampler(train, hardware.device, recipe.source_balance)
        self._val = Sampler(val, hardware.device, recipe.source_balance)
        val_seconds = min(2 * len(val.rows) / val.rate, _VALIDATION_SECONDS)
        self._val_batches = math.ceil(val_seconds / (recipe.batch * recipe.segment))

        self._weights = list(network.parameters())
        groups = [
            {"params": [w for w in self._weights if w.ndim > 1], "weight_decay": recipe.weight_decay},
            {"params": [w for w in self._weights if w.ndim <= 1], "weight_decay": 0.0},
        ]
        betas = (0.9, 0.999 if recipe.plateau_factor else 0.98)
        self.optimizer = torch.optim.AdamW(groups, recipe.learning_rate, betas, fused=True)
        self._live, self._averaged = (
            [value for value in module.state_dict().values() if value.is_floating_point()]
            for module in (network, self._average)
        )

    def step(self, share: float) -> Tensor:
        """One step, which uses up `share` of the budget. Returns its loss, without waiting for it."""
        recipe, progress = self.recipe, self.progress
        # Seeded by its number, a step is the same whether or not the run was interrupted before it.
        self._reseed(self._seed, progress.step, self.hardware.rank)
        for group in self.optimizer.param_groups:
            group["lr"] = recipe.learning_rate * self._schedule(progress.done + 0.5 * share)
        batch = draw_batch(self._train, self.network, recipe, recipe.augmentation)
        with self.hardware.mixed_precision(), self._layers():
            output = self._forward(batch.imu)
        loss = loss_of(self.network, output, batch, recipe)
        self.optimizer.zero_grad()
        loss.backward()
        if recipe.gradient_clip:
            nn.utils.clip_grad_norm_(self._weights, recipe.gradient_clip, foreach=True)
        self.optimizer.step()
        newest = max(share / recipe.averaging, 1 / (progress.step + 1)) if recipe.averaging else 1.0
        torch._foreach_lerp_(self._averaged, self._live, min(newest, 1.0))
        progress.step += 1
        return loss.detach()

    def validate(self) -> float:
        """The averaged weights' loss on the same segments each time. The best weights are kept."""
        outputs = self._on_val(self._average, self.recipe)
        losses = [loss_of(self._average, output, batch, self.recipe) for output, batch in outputs]
        loss, progress = self.hardware.agreed(torch.stack(losses).mean().item()), self.progress
        progress.stale += 1
        if loss < progress.best_loss:
            progress.best_loss, progress.stale = loss, 0
            self.best.load_state_dict(self._average.state_dict())
        elif self.recipe.plateau_factor and progress.stale > _PATIENCE:
            progress.cut, progress.stale = progress.cut * self.recipe.plateau_factor, 0
        return loss

    def calibrated(self) -> Network:
        """The best network, with its covariance scaled, or fitted, to its errors on the validation data."""
        network, squares = copy.deepcopy(self.best), []
        per_interval = replace(self.recipe, loss="horizons")
        for output, batch in self._on_val(self.best, per_interval):
            error, cov = predictions(network, output, batch, per_interval)
            squares.append(_squared_errors(network, error, cov, batch)[batch.label == DENSE])
        if not len(dense := torch.cat(squares)):
            return network
        # The top percent is mostly truth's own glitches.
        scales = torch.minimum(dense, dense.quantile(0.99, dim=0)).mean(dim=0).sqrt()
        if network.head == "3d":
            network.calibration.mul_(scales)  # a fine-tuned network has one already
        else:
            x, y, z = scales.tolist()
            network.spec = replace(network.spec, sigma=(x, y, max(z, 0.05)))
        return network

    def _on_val(self, network: Network, recipe: Recipe) -> Iterator[tuple[Tensor, Batch]]:
        for index in range(self._val_batches):
            self._reseed(0, index, -1)
            batch = draw_batch(self._val, network, recipe, Augmentation.none())
            with torch.no_grad(), self.hardware.mixed_precision():
                output = network(batch.imu)
            yield output, batch

    def _schedule(self, done: float) -> float:
        if self.recipe.plateau_factor:
            return self.progress.cut
        return min(done / _WARM_UP, 1.0) * 0.5 * (1 + math.cos(math.pi * min(done, 1.0)))

    def _reseed(self, *key: int) -> None:
        seed = hash(key) % 2**32
        torch.default_generator.manual_seed(seed)
        if self.hardware.device.type == "cuda":
            torch.cuda.manual_seed(seed)
