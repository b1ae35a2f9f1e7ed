"""Layers that several families use."""

import torch
from torch import Tensor, nn
from torch.nn import functional

SKIPS = ("plain", "2-alpha", "1-alpha")


class Skip(nn.Module):
    """A skip connection: x + F, or Liu's α·x + (2 − α)·F, or his α·x + (1 − α)·F."""

    def __init__(self, kind: str) -> None:
        super().__init__()
        if kind not in SKIPS:
            raise ValueError(f"skip is {kind!r}; expected one of {', '.join(SKIPS)}.")
        self.total = 1.0 if kind == "1-alpha" else 2.0
        self.alpha = None if kind == "plain" else nn.Parameter(torch.tensor(self.total / 2))

    def forward(self, x: Tensor, branch: Tensor) -> Tensor:
        return x + branch if self.alpha is None else self.alpha * x + (self.total - self.alpha) * branch


class Smoothing(nn.Module):
    """A seven-tap Gaussian on each channel, inside the window. `sigma` is in samples; zero turns it off."""

    taps: Tensor

    def __init__(self, sigma: float) -> None:
        super().__init__()
        self.sigma = sigma
        taps = torch.exp(-0.5 * (torch.arange(-3.0, 4.0) / (sigma or 1.0)) ** 2)
        self.register_buffer("taps", (taps / taps.sum()).repeat(6, 1, 1), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        if not self.sigma:
            return x
        return functional.conv1d(functional.pad(x, (3, 3), mode="replicate"), self.taps, groups=6)


def conv_norm(inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1) -> list[nn.Module]:
    conv = nn.Conv1d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return [conv, nn.BatchNorm1d(outputs)]


def resnet_stem(width: int = 64) -> nn.Sequential:
    """Quarters the length."""
    return nn.Sequential(*conv_norm(6, width, 7, 2), nn.ReLU(), nn.MaxPool1d(3, 2, 1))


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, skip: str) -> None:
        super().__init__()
        self.conv1, self.bn1 = conv_norm(inputs, outputs, 3, stride)
        self.conv2, self.bn2 = conv_norm(outputs, outputs, 3)
        reshapes = stride != 1 or inputs != outputs
        self.downsample = nn.Sequential(*conv_norm(inputs, outputs, 1, stride)) if reshapes else nn.Identity()
        self.skip = Skip(skip)

    def forward(self, x: Tensor) -> Tensor:
        branch = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
        return torch.relu(self.skip(self.downsample(x), branch))


class EncoderBlock(nn.Module):
    """Self-attention and then `mlp`, each normalised before and skipped around."""

    def __init__(
        self,
        width: int,
        mlp: nn.Module,
        *,
        heads: int,
        head_width: int,
        qkv_bias: bool,
        dropout: float,
        eps: float,
        skip: str = "plain",
    ) -> None:
        super().__init__()
        self.heads, self.head_width = heads, head_width
        self.attention_norm, self.mlp_norm = nn.LayerNorm(width, eps), nn.LayerNorm(width, eps)
        self.qkv = nn.Linear(width, 3 * heads * head_width, bias=qkv_bias)
        self.merge = nn.Sequential(nn.Linear(heads * head_width, width), nn.Dropout(dropout))
        self.mlp = mlp
        self.attention_skip, self.mlp_skip = Skip(skip), Skip(skip)

    def forward(self, tokens: Tensor) -> Tensor:
        qkv = self.qkv(self.attention_norm(tokens))
        qkv = qkv.reshape(-1, tokens.shape[1], 3, self.heads, self.head_width)
        query, key, value = qkv.permute(2, 0, 3, 1, 4).unbind()
        # With a dozen tokens at most, plain products beat the fused attention kernels.
        attended = (query @ key.transpose(2, 3) * self.head_width**-0.5).softmax(dim=3) @ value
        tokens = self.attention_skip(tokens, self.merge(attended.transpose(1, 2).flatten(2)))
        return self.mlp_skip(tokens, self.mlp(self.mlp_norm(tokens)))
