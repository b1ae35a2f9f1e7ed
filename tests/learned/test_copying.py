"""Priors are pickled and copied, as multiprocessing needs."""

import copy
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn

import fusion
import learned
import sim
from tests.helpers import feed

WALK = sim.walk(3)


def from_file(folder, name, **options):
    learned.save(learned.build(name), folder / "prior.onnx")
    return learned.load(folder, **options)


def from_ronin(folder):
    torch.save({"model_state_dict": learned.build("lstm").state_dict()}, folder / "lstm.pt")
    return learned.load(folder / "lstm.pt")


def own_module():
    return nn.Sequential(nn.Flatten(), nn.Linear(1200, 2))


PRIORS = {
    "shipped": lambda _: learned.load("pedestrian", threads=2),
    "strided": lambda folder: from_file(folder, "lightnit-s", stride=50),
    "ronin": from_ronin,
    "wrapped": lambda _: learned.wrap(own_module(), stride=20),
    "built": lambda _: learned.build("tcn"),
}


def live_state(prior):
    return feed(fusion.EKF(prior), WALK).state.vector


@pytest.mark.parametrize("kind", PRIORS)
def test_a_copy_from_before_or_after_live_use_gives_the_same(tmp_path, kind):
    prior = PRIORS[kind](tmp_path)
    twins = [copy.deepcopy(prior), pickle.loads(pickle.dumps(prior))]
    expected = live_state(prior)
    for twin in (*twins, copy.deepcopy(prior), pickle.loads(pickle.dumps(prior))):
        np.testing.assert_array_equal(live_state(twin), expected)
        twin.open().restore(prior.open().memory())


@pytest.mark.parametrize("name", learned.architectures())
def test_every_architecture_is_pickled(name):
    prior = learned.wrap(pickle.loads(pickle.dumps(learned.build(name))))
    assert pickle.loads(pickle.dumps(prior)).checksum == prior.checksum


def test_priors_reach_a_spawned_process(tmp_path):
    priors = [make(tmp_path) for make in PRIORS.values()]
    expected = [live_state(prior) for prior in priors]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        np.testing.assert_allclose(list(pool.map(live_state, priors)), expected, atol=1e-5)


def test_a_deep_copy_shares_the_weights_but_not_the_settings(pedestrian):
    twin = copy.deepcopy(pedestrian)
    twin.info["provenance"].clear()
    assert twin.engine is pedestrian.engine
    assert pedestrian.info["provenance"]
