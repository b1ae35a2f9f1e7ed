"""Torch modules as priors."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import nn

from fusion.priors.frontend import Features
from fusion.priors.memories import fingerprint
from learned.models.base import Network, Runner
from learned.runtime.prior import LearnedPrior
from learned.spec import Spec


def wrap(module: nn.Module, **spec: Any) -> LearnedPrior:
    """A prior that runs a copy of `module`, in evaluation mode, on the device that it is on.

    One of our networks knows how it is fed. Any other is taken as a window model with the input and
    output of `fusion.WindowPrior`, whose keywords (`rate`, `window`, `stride`, `frame`, `sigma`) apply.
    """
    module = copy.deepcopy(module).eval()
    base, state, info = Spec(), [], {}
    if isinstance(module, Network):
        module = Runner(module)
    if isinstance(module, Runner):
        network = module.network
        base, info = network.spec, {"architecture": network.architecture, "options": network.options}
        state = [tensor.cpu().numpy() for tensor in module.initial_state()]
    like = next(module.parameters(), torch.zeros(()))

    def engine(inputs: Sequence[Features]) -> Sequence[Features]:
        with torch.inference_mode():
            outputs = module(*(torch.from_numpy(array).to(like) for array in inputs))
        return [out.float().cpu().numpy() for out in ([outputs] if torch.is_tensor(outputs) else outputs)]

    weights = (value for value in module.state_dict().values() if torch.is_tensor(value))
    checksum = fingerprint(*(value.cpu().float().numpy().tobytes() for value in weights))
    return LearnedPrior(replace(base, **spec), engine, state, info, checksum)
