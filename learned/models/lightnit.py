"""LightNiT: a depthwise convolutional stem, then attention blocks whose MLP is gated."""

import torch
from torch import Tensor, nn

from learned.models.base import Network
from learned.models.blocks import EncoderBlock, conv_norm
from learned.runtime.prior import Spec

_WIDTH, _STEM_WIDTH, _DROPOUT = 128, 256, 0.1


class _Gate(nn.Module):
    """Weighs each channel by the whole window, and each token by itself and the window."""

    def __init__(self) -> None:
        super().__init__()
        narrow = _WIDTH // 4
        self.norm = nn.LayerNorm(_WIDTH)
        self.window = nn.Sequential(nn.Linear(_WIDTH, narrow), nn.GELU())
        self.token = nn.Sequential(nn.Linear(_WIDTH, narrow), nn.GELU())
        self.channel_weight, self.token_weight = nn.Linear(narrow, _WIDTH), nn.Linear(2 * narrow, 1)

    def forward(self, tokens: Tensor) -> Tensor:
        normal = self.norm(tokens)
        whole, each = self.window(normal.mean(dim=1, keepdim=True)), self.token(normal)
        by_token = self.token_weight(torch.cat([each, whole.expand_as(each)], dim=2))
        return tokens * torch.sigmoid(self.channel_weight(whole)) * torch.sigmoid(by_token)


def _block() -> EncoderBlock:
    widen = nn.Linear(_WIDTH, 5 * _WIDTH), nn.GELU(), nn.Dropout(_DROPOUT)
    mlp = nn.Sequential(*widen, nn.Linear(5 * _WIDTH, _WIDTH), _Gate(), nn.Dropout(_DROPOUT))
    return EncoderBlock(_WIDTH, mlp, heads=8, head_width=16, qkv_bias=True, dropout=_DROPOUT, eps=1e-6)


class LightNiT(Network):
    def __init__(self, head: str = "2d", standardize: bool = False, blocks: int = 4) -> None:
        super().__init__(Spec(), head, standardize)
        stem = [*conv_norm(6, _STEM_WIDTH, 3), nn.ReLU()]
        for _ in range(5):
            stem += [*conv_norm(_STEM_WIDTH, _STEM_WIDTH, 3, stride=2, groups=_STEM_WIDTH), nn.ReLU()]
        self.stem = nn.Sequential(*stem, nn.Conv1d(_STEM_WIDTH, _WIDTH, 3, padding=1))
        self.encoder = nn.Sequential(
            nn.LayerNorm(_WIDTH), *(_block() for _ in range(blocks)), nn.LayerNorm(_WIDTH, eps=1e-6)
        )
        self.readout = nn.Linear(_WIDTH, self.outputs)

    def forward(self, imu: Tensor) -> Tensor:
        return self.readout(self.encoder(self.stem(self.prepared(imu)).transpose(1, 2)).mean(dim=1))
