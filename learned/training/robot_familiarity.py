"""Fitting the familiarity head of a robot's network, from that robot's logs alone."""

from dataclasses import replace

import torch

from learned.models.familiarity import Familiarity
from learned.models.rigid import MOTION_CUES, RigidNet
from learned.training import departures
from learned.training.batches import draw_batch
from learned.training.familiarity import examples_of, fit
from learned.training.recipe import Augmentation, Recipe
from learned.training.sampling import Sampler
from learned.training.table import UNLABELLED, Table

_DRAW = Recipe(segment=20.0, batch_seconds=400.0)
_MOST_STEPS, _STEPS_A_DRAW = 1500, 80
_FALSE_ALARMS = 0.05  # the most, as a share of the held-back intervals; crashes are among them


def fitted_head(
    network: RigidNet, data: Table, val: Table, taught: Augmentation, network_steps: int, seed: int
) -> Familiarity:
    """It learns to tell training segments from changed ones. Held-back logs then raise its threshold."""
    torch.manual_seed(seed)
    steps = min(2 * network_steps, _MOST_STEPS)
    sampler, held_back = (Sampler(table, torch.device("cpu")) for table in (data, val))
    plain, body = Augmentation.none(), sampler.body
    usual = draw_batch(sampler, network, replace(_DRAW, batch_seconds=4 * _DRAW.batch_seconds), plain)
    top_speed = float(usual.target[usual.label != UNLABELLED].norm(dim=1).quantile(0.98))
    has_front = not (body.sideways and taught.spin)
    robot = departures.Robot(body.axes, has_front, top_speed, network.spec.rate)

    parts = []
    for index in range(steps // _STEPS_A_DRAW + 1):
        how = taught if index % 2 else replace(plain, mirror=taught.mirror)
        for change in departures.UNFAMILIAR + departures.FAMILIAR:
            batch, shows = change(draw_batch(sampler, network, _DRAW, how), robot)
            parts.append(examples_of(network, batch, change in departures.UNFAMILIAR, shows))
    head = fit(network, parts, steps, kept=MOTION_CUES)  # a single one may be all that shows speed

    with torch.no_grad():
        batch = draw_batch(held_back, network, replace(_DRAW, batch_seconds=4 * _DRAW.batch_seconds), plain)
        known = batch.label != UNLABELLED
        seen = examples_of(network, batch, False, known).cues.float()
        log_odds = head(seen, head.initial_state(len(seen)))[0][known]
        head.lower_odds(max(float(log_odds.quantile(1 - _FALSE_ALARMS)), 0.0))
    return head
