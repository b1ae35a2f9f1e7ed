"""What a network costs to hold and to run."""

import timeit
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from learned.models.base import Network
from learned.models.catalog import build
from learned.runtime.files import load


@dataclass(frozen=True)
class Cost:
    """Per output: one window, or one stride of a sequence."""

    parameters: int
    multiply_adds: int
    latency: float  # s, in onnxruntime on one thread
    budget: str


def multiply_adds(network: Network) -> int:
    # The counter sees matrix products, but not oneDNN's fused LSTM.
    with (
        torch.backends.mkldnn.flags(enabled=False, allow_tf32=None),
        FlopCounterMode(display=False) as counter,
    ):
        network.eval()(torch.zeros(1, 6, network.spec.window))
    return counter.get_total_flops() // 2


def cost_of(path: Path) -> Cost:
    prior = load(path)
    network, made = build(prior.info["architecture"], **prior.info["options"]), prior.info["provenance"]
    regress = prior.new_regressor()
    features = np.random.default_rng(0).standard_normal((prior.window, 6), np.float32)
    regress(features)
    times = timeit.repeat(lambda: regress(features[: prior.stride]), number=1, repeat=100)
    return Cost(
        sum(weight.numel() for weight in network.parameters()),
        multiply_adds(network),
        float(np.median(times)),
        f"{made['steps']} steps × {made['recipe']['batch_seconds']:g} s, {made['hardware']}",
    )
