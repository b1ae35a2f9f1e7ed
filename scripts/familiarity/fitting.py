"""Fitting the familiarity head on what a frozen network makes of familiar and unfamiliar motion."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

import fusion
import learned
from learned.models.equivariant import EquivariantNet
from learned.models.familiarity import Familiarity, cues
from learned.runtime.prior import OUTPUT_PERIOD
from learned.training.batches import draw_batch
from learned.training.sampling import Sampler
from learned.training.table import UNLABELLED, Source, open_table

_DRAW = learned.Recipe(segment=32.0, batch_seconds=512.0)
_BATCH = 32  # segments
_STILL = 0.15  # m/s; a vehicle that stands is as familiar as a phone that lies
_SILENT_STEPS = 30  # at the start, where there is too little to go by
_FALSE_ALARM_COST = 3.0  # against a miss
_DRIFT_STEPS = 401  # that a lasting error is averaged over
_DROPOUT = 0.1


class Examples(NamedTuple):
    """Each is (segments, steps, ...)."""

    cues: Tensor
    unfamiliar: Tensor
    weight: Tensor  # of the verdict on `unfamiliar`
    labelled: Tensor
    claimed: Tensor  # the network's variance by axis
    needed: Tensor  # the variance that its error calls for


@torch.no_grad()
def examples(
    network: EquivariantNet,
    recordings: Sequence[Source],
    hours: float,
    how: learned.Augmentation,
    foreign: bool,
) -> Examples:
    """What the network makes of random segments. `foreign` motion is unfamiliar while it moves."""
    parts = []
    with TemporaryDirectory() as cache:
        table = open_table(recordings, network.spec.rate, False, Path(cache), False)
        sampler = Sampler(table, torch.device("cpu"))
        for _ in range(max(round(3600 * hours / _DRAW.batch_seconds), 1)):
            imu, target, label = draw_batch(sampler, network, _DRAW, how)
            output, _, hidden = network.advance_openly(imu, network.initial_state(len(imu), imu))
            velocity, cov = network.moments(output)
            assert cov is not None
            labelled = label != UNLABELLED
            unfamiliar = foreign & (_smoothed(target.norm(dim=2, keepdim=True), 31)[..., 0] > _STILL)
            # Whether a vehicle stands or creeps is often past telling, so only its moving is taught.
            weight = labelled * torch.where(unfamiliar, 1.0, 0.0 if foreign else _FALSE_ALARM_COST)
            unfamiliar[:, :_SILENT_STEPS], weight[:, :_SILENT_STEPS] = False, _FALSE_ALARM_COST
            needed = _needed_variance((velocity - target) * labelled[..., None])
            claimed = cov.diagonal(dim1=2, dim2=3)
            parts.append((cues(hidden).half(), unfamiliar, weight, labelled, claimed, needed))
    return Examples(*map(torch.cat, zip(*parts, strict=True)))


def _needed_variance(error: Tensor) -> Tensor:
    """The error's square, or more where it lasts: the filter expects errors to average out in seconds."""
    usual = fusion.PriorErrors()
    white = usual.white_share
    expected_life = white * OUTPUT_PERIOD + (1 - white) * 2 * usual.correlation_time
    drift = _smoothed(error, _DRIFT_STEPS).square() * _DRIFT_STEPS * OUTPUT_PERIOD / expected_life
    return torch.maximum(error.square(), drift)


def _smoothed(values: Tensor, steps: int) -> Tensor:
    means = functional.avg_pool1d(values.transpose(1, 2), steps, 1, steps // 2, count_include_pad=False)
    return means.transpose(1, 2)


def fit(network: EquivariantNet, parts: Sequence[Examples], steps: int) -> Familiarity:
    everything = Examples(*map(torch.cat, zip(*parts, strict=True)))
    head = Familiarity(network)
    optimizer = torch.optim.AdamW(head.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=steps)
    for _ in range(steps):
        picked = torch.randint(len(everything.cues), (_BATCH,))
        batch = Examples(*(column[picked] for column in everything))
        seen = functional.dropout1d(batch.cues.float().transpose(1, 2), _DROPOUT).transpose(1, 2)
        log_odds, added, _ = head(seen, head.initial_state(_BATCH))
        verdict = functional.binary_cross_entropy_with_logits(
            log_odds, batch.unfamiliar.float(), batch.weight
        )
        # The variance learns from every alarm, so that one which is likely to be false adds little.
        variance, alarm = batch.claimed + added, log_odds.detach().sigmoid() * batch.labelled
        misfit = (batch.needed / variance + variance.log()).sum(dim=2)
        optimizer.zero_grad()
        (verdict + 0.1 * (alarm * misfit).mean()).backward()
        torch.nn.utils.clip_grad_norm_(head.parameters(), 1.0)
        optimizer.step()
        schedule.step()
    return head.eval()
