"""What the pedestrian network makes of recordings that are familiar to it, or foreign."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

import learned
from learned.models.equivariant import EquivariantNet
from learned.training.batches import draw_batch
from learned.training.familiarity import Examples, examples_of, joined, smoothed
from learned.training.sampling import Sampler
from learned.training.table import Source, open_table

_DRAW = learned.Recipe(segment=32.0, batch_seconds=512.0)
_STILL = 0.15  # m/s; a vehicle that stands is as familiar as a phone that lies


def examples(
    network: EquivariantNet,
    recordings: Sequence[Source],
    hours: float,
    how: learned.Augmentation,
    foreign: bool,
) -> Examples:
    """Of random segments. Whether a vehicle stands or creeps is often past telling, so that is not taught."""
    parts = []
    with TemporaryDirectory() as cache:
        table = open_table(recordings, network.spec.rate, False, Path(cache), False)
        sampler = Sampler(table, torch.device("cpu"))
        for _ in range(max(round(3600 * hours / _DRAW.batch_seconds), 1)):
            batch = draw_batch(sampler, network, _DRAW, how)
            moving = smoothed(batch.target.norm(dim=2, keepdim=True), 31)[..., 0] > _STILL
            parts.append(examples_of(network, batch, foreign, moving | (not foreign)))
    return joined(parts)
