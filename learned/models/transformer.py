"""Liu's transformer, and his three ways of adding convolutions to it."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from learned.models.base import Network
from learned.models.blocks import EncoderBlock, ResidualBlock, Smoothing, conv_norm, resnet_stem
from learned.runtime.prior import Spec

_MLP_WIDTH = 1024

# The small CNNs of his Table 1: the widths of the stem and the residual blocks, then of the last layer.
_SMALL_CNNS = {
    "conv-maxpool": ([16], None),
    "conv-maxpool-3conv": ([64, 64], 16),
    "conv-maxpool-5conv": ([64, 64, 64], 16),
    "conv-maxpool-5conv-wide": ([64, 128, 128], 16),
    "conv-maxpool-5conv-24": ([64, 64, 64], 24),
}


class _Transposed(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.transpose(1, 2)


def _cnn(name: str, skip: str) -> tuple[nn.Module, int, int]:
    """A CNN that gives tokens, with their number and width."""
    if name == "resnet":
        steps = ((64, 64, 1), (64, 128, 2), (128, 256, 2), (256, 256, 2))
        cnn = nn.Sequential(resnet_stem(), *(ResidualBlock(*step, skip) for step in steps), _Transposed())
        return cnn, 7, 256
    if name not in _SMALL_CNNS:
        raise ValueError(f"cnn is {name!r}; expected resnet or one of {', '.join(_SMALL_CNNS)}.")
    widths, last = _SMALL_CNNS[name]
    layers = [resnet_stem(widths[0]), *(ResidualBlock(*pair, 1, skip) for pair in pairwise(widths))]
    if last is not None:
        layers += [*conv_norm(widths[-1], last, 3), nn.ReLU()]
    return nn.Sequential(*layers), last or widths[-1], 50


class _Patches(nn.Module):
    def __init__(self, length: int) -> None:
        super().__init__()
        self.length = length

    def forward(self, x: Tensor) -> Tensor:
        return x.reshape(-1, 6, x.shape[2] // self.length, self.length).transpose(1, 2).flatten(2)


class _WithFilteredCopy(nn.Module):
    def __init__(self, kernel: int) -> None:
        super().__init__()
        self.conv = nn.Conv1d(6, 6, kernel, padding=kernel // 2, groups=2)  # gyro and accel stay apart

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([x, self.conv(x)], dim=1)


class Transformer(Network):
    """Each channel is a token, unless one of these says otherwise:

    patch: tokens are stretches of this many samples.
    kernel: the channels are joined by copies, convolved with a kernel of this length.
    cnn: tokens come from this CNN, or with `parallel` its output joins the class token at the end.
    """

    def __init__(
        self,
        head: str = "2d",
        standardize: bool = False,
        smoothing: float = 1.0,
        skip: str = "2-alpha",
        dropout: float = 0.2,
        patch: int = 0,
        kernel: int = 0,
        cnn: str = "",
        parallel: bool = False,
    ) -> None:
        super().__init__(Spec(), head, standardize)
        window = self.spec.window
        if sum(map(bool, (patch, kernel, cnn and not parallel))) > 1:
            raise ValueError("patch, kernel and a sequential cnn each define the tokens; give one of them.")
        if (patch and window % patch) or (kernel and kernel % 2 == 0):
            raise ValueError(
                f"patch is {patch} and kernel {kernel}; expected a divisor of {window} and an odd number."
            )
        self.smoothing = Smoothing(smoothing)
        self.tokens: nn.Module
        if patch:
            self.tokens, count, width = _Patches(patch), window // patch, 6 * patch
        elif kernel:
            self.tokens, count, width = _WithFilteredCopy(kernel), 12, window
        elif cnn and not parallel:
            self.tokens, count, width = _cnn(cnn, skip)
        else:
            self.tokens, count, width = nn.Identity(), 6, window
        self.beside: nn.Module | None
        self.beside, extra_count, extra_width = _cnn(cnn, skip) if parallel else (None, 0, 0)

        self.class_token = nn.Parameter(0.02 * torch.randn(1, 1, width))
        self.positions = nn.Parameter(0.02 * torch.randn(1, count + 1, width))
        self.encoder = nn.Sequential(nn.Dropout(dropout), *(_block(width, dropout, skip) for _ in range(6)))
        self.norm = nn.LayerNorm(width)
        self.readout = nn.Linear(width + extra_count * extra_width, self.outputs)

    def forward(self, imu: Tensor) -> Tensor:
        x = self.smoothing(self.prepared(imu))
        tokens = torch.cat([self.class_token.expand(x.shape[0], -1, -1), self.tokens(x)], dim=1)
        summary = self.norm(self.encoder(tokens + self.positions)[:, 0])
        if self.beside is not None:
            summary = torch.cat([summary, self.beside(x).flatten(1)], dim=1)
        return self.readout(summary)


def _block(width: int, dropout: float, skip: str) -> EncoderBlock:
    widen = nn.Linear(width, _MLP_WIDTH), nn.GELU(), nn.Dropout(dropout)
    mlp = nn.Sequential(*widen, nn.Linear(_MLP_WIDTH, width), nn.Dropout(dropout))
    return EncoderBlock(
        width, mlp, heads=16, head_width=64, qkv_bias=False, dropout=dropout, eps=1e-5, skip=skip
    )
