"""A torch module as a prior's engine."""

from collections.abc import Sequence

import torch
from torch import nn

from fusion.priors.frontend import Features
from fusion.priors.memories import fingerprint


class TorchEngine:
    def __init__(self, module: nn.Module) -> None:
        self._module, self._like = module, next(module.parameters(), torch.zeros(()))
        weights = (value for value in module.state_dict().values() if torch.is_tensor(value))
        self.checksum = fingerprint(*(value.cpu().float().numpy().tobytes() for value in weights))

    def __call__(self, inputs: Sequence[Features]) -> Sequence[Features]:
        with torch.inference_mode():
            outputs = self._module(*(torch.from_numpy(array).to(self._like) for array in inputs))
        return [out.float().cpu().numpy() for out in ([outputs] if torch.is_tensor(outputs) else outputs)]
