"""RoNIN's ResNet-18. The attribute names follow its checkpoints' keys."""

from collections import OrderedDict
from itertools import pairwise

from torch import Tensor, nn

from learned.models.base import Network
from learned.models.blocks import ResidualBlock, Smoothing, conv_norm, resnet_stem
from learned.runtime.prior import Spec


class ResNet(Network):
    def __init__(
        self, head: str = "2d", standardize: bool = False, smoothing: float = 0.0, skip: str = "plain"
    ) -> None:
        super().__init__(Spec(), head, standardize)
        self.smoothing = Smoothing(smoothing)
        self.input_block = resnet_stem()
        self.residual_groups = nn.Sequential()
        for before, width in pairwise([64, 64, 128, 256, 512]):
            first = ResidualBlock(before, width, width // before, skip)
            self.residual_groups.append(nn.Sequential(first, ResidualBlock(width, width, 1, skip)))
        transition = nn.Sequential(*conv_norm(512, 128, 1), nn.Flatten())
        first_hidden = nn.Linear(128 * 7, 512), nn.ReLU(), nn.Dropout(0.5)
        second_hidden = nn.Linear(512, 512), nn.ReLU(), nn.Dropout(0.5)
        fc = nn.Sequential(*first_hidden, *second_hidden, nn.Linear(512, self.outputs))
        self.output_block = nn.Sequential(OrderedDict(transition=transition, fc=fc))
        for layer in self.modules():
            if isinstance(layer, nn.Conv1d):
                nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
            elif isinstance(layer, nn.Linear):
                nn.init.normal_(layer.weight, std=0.01)
                nn.init.zeros_(layer.bias)

    def forward(self, imu: Tensor) -> Tensor:
        return self.output_block(self.residual_groups(self.input_block(self.smoothing(self.prepared(imu)))))
