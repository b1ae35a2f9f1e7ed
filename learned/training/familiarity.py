"""Fitting the familiarity head on what a frozen network makes of familiar and unfamiliar motion."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from fusion.noise import PriorErrors
from learned.models.familiarity import Familiarity, Watched, watched
from learned.runtime.prior import OUTPUT_PERIOD
from learned.training.batches import Batch
from learned.training.table import UNLABELLED

_BATCH = 32  # segments
_SILENT_STEPS = 30  # at the start, where there is too little to go by
_FALSE_ALARM_COST = 3.0  # against a miss
_DROPOUT = 0.1
_DRIFT_STEPS = 401  # that a lasting error is averaged over


class Examples(NamedTuple):
    """Each is (segments, steps, ...)."""

    cues: Tensor
    unfamiliar: Tensor
    weight: Tensor  # of the verdict on `unfamiliar`
    labelled: Tensor
    claimed: Tensor  # the network's variance by axis
    needed: Tensor  # the variance that its error calls for


def joined(parts: Sequence[Examples]) -> Examples:
    return Examples(*map(torch.cat, zip(*parts, strict=True)))


@torch.no_grad()
def examples_of(network: Watched, batch: Batch, foreign: bool, taught: Tensor) -> Examples:
    """What the network makes of a batch. The verdict `foreign` counts only at the steps that are `taught`."""
    output, _, cues = watched(network, batch.imu, network.initial_state(len(batch.imu), batch.imu))
    velocity, cov = network.moments(output)
    assert cov is not None
    labelled, unfamiliar = batch.label != UNLABELLED, foreign & taught
    weight = (labelled & taught) * (1.0 if foreign else _FALSE_ALARM_COST)
    unfamiliar[:, :_SILENT_STEPS], weight[:, :_SILENT_STEPS] = False, _FALSE_ALARM_COST
    needed = _needed_variance((velocity - batch.target) * labelled[..., None])
    return Examples(cues.half(), unfamiliar, weight, labelled, cov.diagonal(dim1=2, dim2=3), needed)


def _needed_variance(error: Tensor) -> Tensor:
    """The error's square, or more where it lasts: the filter expects errors to average out in seconds."""
    usual = PriorErrors()
    white = usual.white_share
    expected_life = white * OUTPUT_PERIOD + (1 - white) * 2 * usual.correlation_time
    drift = smoothed(error, _DRIFT_STEPS).square() * _DRIFT_STEPS * OUTPUT_PERIOD / expected_life
    return torch.maximum(error.square(), drift)


def smoothed(values: Tensor, steps: int) -> Tensor:
    means = functional.avg_pool1d(values.transpose(1, 2), steps, 1, steps // 2, count_include_pad=False)
    return means.transpose(1, 2)


def fit(network: Watched, parts: Sequence[Examples], steps: int, kept: int = 0) -> Familiarity:
    """The first `kept` cues are spared the dropout."""
    everything = joined(parts)
    head = Familiarity(network)
    optimizer = torch.optim.AdamW(head.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=steps)
    for _ in range(steps):
        picked = torch.randint(len(everything.cues), (_BATCH,))
        batch = Examples(*(column[picked] for column in everything))
        seen = batch.cues.float()
        seen[..., kept:] = functional.dropout1d(seen[..., kept:].transpose(1, 2), _DROPOUT).transpose(1, 2)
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
