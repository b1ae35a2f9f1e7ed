"""RoNIN's temporal convolutional network. The attribute names follow its checkpoints' keys."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from learned.models.base import SequenceNetwork
from learned.runtime.prior import Spec

_DROPOUT = 0.2


class _CausalConv(nn.Module):
    """Three taps, weight-normalised, with the samples before the input passed in."""

    def __init__(self, inputs: int, outputs: int, dilation: int) -> None:
        super().__init__()
        self.dilation, self.memory = dilation, (inputs, 2 * dilation)
        plain = nn.Conv1d(inputs, outputs, 3)
        self.weight_v, self.bias = plain.weight, plain.bias
        self.weight_g = nn.Parameter(self._length().detach())

    def _length(self) -> Tensor:
        return self.weight_v.square().sum(dim=(1, 2), keepdim=True).sqrt()

    def forward(self, x: Tensor, past: Tensor) -> tuple[Tensor, Tensor]:
        joined = torch.cat([past.to(x.dtype), x], dim=2)
        weight = self.weight_v * (self.weight_g / self._length())
        output = functional.conv1d(joined, weight, self.bias, dilation=self.dilation)
        return output, joined[..., -2 * self.dilation :]


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, dilation: int) -> None:
        super().__init__()
        self.conv1 = _CausalConv(inputs, outputs, dilation)
        self.conv2 = _CausalConv(outputs, outputs, dilation)
        self.relu1, self.relu2, self.relu = nn.PReLU(), nn.PReLU(), nn.PReLU()
        self.downsample = nn.Conv1d(inputs, outputs, 1) if inputs != outputs else nn.Identity()
        self.dropout = nn.Dropout(_DROPOUT)

    def forward(self, x: Tensor, first: Tensor, second: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        branch, first = self.conv1(x, first)
        branch, second = self.conv2(self.dropout(self.relu1(branch)), second)
        return self.relu(self.dropout(self.relu2(branch)) + self.downsample(x)), first, second


class TCN(SequenceNetwork):
    def __init__(
        self, head: str = "2d", standardize: bool = False, widths: Sequence[int] = (32, 64, 128, 256, 72, 36)
    ) -> None:
        super().__init__(Spec("sequence", window=20, stride=20), head, standardize)
        self.blocks = nn.ModuleList(_Block(*sizes, 2**i) for i, sizes in enumerate(pairwise([6, *widths])))
        self.dropout = nn.Dropout(_DROPOUT)
        self.output_layer = nn.Conv1d(widths[-1], self.outputs, 1)

    def initial_state(self, batch: int, like: Tensor) -> list[Tensor]:
        convs = [layer for layer in self.modules() if isinstance(layer, _CausalConv)]
        return [like.new_zeros(batch, *conv.memory) for conv in convs]

    def advance(self, imu: Tensor, state: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        x, following = self.prepared(imu), []
        for i, block in enumerate(self.blocks):
            x, *memory = block(x, *state[2 * i : 2 * i + 2])
            following += memory
        return self.output_layer(self.dropout(x)).transpose(1, 2), following
