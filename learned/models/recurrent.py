"""RoNIN's LSTMs, whose attribute names follow its checkpoints' keys, and IONet."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from learned.models.base import Network, SequenceNetwork
from learned.runtime.prior import Spec

_LAYERS, _WIDTH = 3, 100


class RoninLSTM(SequenceNetwork):
    """With `bilinear`, products of the inputs join them, and both also bypass the LSTM."""

    def __init__(self, head: str = "2d", standardize: bool = False, bilinear: bool = True) -> None:
        super().__init__(Spec("sequence", window=20, stride=20), head, standardize)
        self.bilinear = nn.Bilinear(6, 6, 24) if bilinear else None
        self.lstm = nn.LSTM(30 if bilinear else 6, _WIDTH, _LAYERS, batch_first=True)
        self.linear1 = nn.Linear(_WIDTH + (30 if bilinear else 0), 5 * self.outputs)
        self.linear2 = nn.Linear(5 * self.outputs, self.outputs)

    def initial_state(self, batch: int, like: Tensor) -> list[Tensor]:
        return [like.new_zeros(_LAYERS, batch, _WIDTH) for _ in range(2)]

    def advance(self, imu: Tensor, state: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        x = self.prepared(imu).transpose(1, 2)
        if self.bilinear is not None:
            # The same sums as the layer's own forward, which is many times slower.
            products = (x[..., None] * x[:, :, None]).flatten(2)
            mixed = functional.linear(products, self.bilinear.weight.flatten(1), self.bilinear.bias)
            x = torch.cat([x, mixed], dim=2)
        hidden, following = self.lstm(x, tuple(state))
        if self.bilinear is not None:
            hidden = torch.cat([x, hidden], dim=2)
        return self.linear2(self.linear1(hidden)), list(following)


class IONet(Network):
    """Two seconds of body-frame samples to distance and change of heading, or with our head to velocity."""

    def __init__(self, head: str = "2d", standardize: bool = False) -> None:
        spec = Spec("polar" if head == "2d" else "window", rate=100.0, frame="body")
        super().__init__(spec, head, standardize)
        self.lstm = nn.LSTM(6, 96, 2, batch_first=True, dropout=0.25, bidirectional=True)
        self.readout = nn.Sequential(nn.Dropout(0.25), nn.Linear(2 * 96, self.outputs))

    def forward(self, imu: Tensor) -> Tensor:
        accel_first = self.prepared(imu).roll(3, dims=1)
        _, (last, _) = self.lstm(accel_first.transpose(1, 2))
        return self.readout(torch.cat([last[-2], last[-1]], dim=1))
