"""Our causal sequence network: turning or mirroring its input turns or mirrors its output, exactly.

Its features are of three kinds: scalars, which neither change affects; odd scalars, which a mirror
negates, like the yaw rate; and horizontal vectors. Every operation keeps to those rules.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from learned.models.base import SequenceNetwork
from learned.runtime.prior import OUTPUT_PERIOD, Spec

_SAMPLES = 10  # in a token
_ODD = 16
_INTEGRAL_TOKENS = 64
_INTEGRAL_TIMES = (0.2, 0.4, 0.8, 1.2, 2.0, 3.0)  # s

Features = tuple[Tensor, Tensor, Tensor]  # (batch, tokens, width) twice, and (2, batch, tokens, width)


def _quarter_turn(vectors: Tensor) -> Tensor:
    x, y = vectors.split([1, 1])
    return torch.cat([-y, x])


def _turned(vectors: Tensor, angle: Tensor) -> Tensor:
    return vectors * angle.cos().to(vectors.dtype) + _quarter_turn(vectors) * angle.sin().to(vectors.dtype)


class _Block(nn.Module):
    """Looks at now and two earlier tokens. Vectors speak to scalars by products, and hear back by gates."""

    def __init__(self, scalars: int, vectors: int, dilation: int, dropout: float, last: bool) -> None:
        super().__init__()
        hidden = scalars * 4 // 3
        self.dilation, self.widths = dilation, (scalars, _ODD, vectors)
        self.norm = nn.LayerNorm(scalars)
        self.vector_in = nn.Linear(3 * vectors, 2 * vectors, bias=False)
        self.odd_in = nn.Linear(3 * _ODD, vectors, bias=False)
        self.mix = nn.Sequential(
            nn.Linear(3 * scalars + 2 * vectors, hidden),
            nn.SiLU(),
            nn.Dropout(dropout),
            nn.Linear(hidden, scalars + 3 * vectors),
        )
        self.vector_out = nn.Linear(vectors, vectors, bias=False)
        self.odd_out = None if last else nn.Linear(vectors, _ODD, bias=False)  # no output is odd

    def _taps(self, x: Tensor, past: Tensor) -> tuple[Tensor, Tensor]:
        d = self.dilation
        joined = torch.cat([past.to(x.dtype), x], dim=-2)
        taps = torch.cat([x, joined[..., d:-d, :], joined[..., : -2 * d, :]], dim=-1)
        return taps, joined[..., -2 * d :, :]

    def forward(self, features: Features, past: Sequence[Tensor]) -> tuple[Features, list[Tensor]]:
        scalar, odd, vector = features
        width, _, count = self.widths
        scalar_taps, scalar_past = self._taps(self.norm(scalar).to(scalar.dtype), past[0])
        odd_taps, odd_past = self._taps(odd, past[1])
        vector_taps, vector_past = self._taps(vector, past[2])

        u, w = self.vector_in(vector_taps).split([count, count], dim=-1)
        across = _quarter_turn(w)
        dot = functional.softsign((u * w).sum(0, dtype=u.dtype))
        cross = functional.softsign((u * across).sum(0, dtype=u.dtype))
        spin = self.odd_in(odd_taps).tanh()
        mixed = self.mix(torch.cat([scalar_taps, dot, spin * (spin + cross)], dim=-1))
        change, gates = mixed.split([width, 3 * count], dim=-1)
        keep, turn, report = gates.tanh().split([count] * 3, dim=-1)
        features = (
            scalar + change,
            odd if self.odd_out is None else odd + self.odd_out(report * (spin + cross)),
            vector + self.vector_out(keep * u + (turn * spin) * across),
        )
        return features, [scalar_past, odd_past, vector_past]


class EquivariantNet(SequenceNetwork):
    """One token and one velocity per 0.1 s.

    The blocks of `level_dilations` compare vectors across time in axes that stand still, which is
    where acceleration sums to velocity. Those of `carried_dilations` do so in axes that yaw with the
    sensor, where the direction of walking holds through a turn. A last block is back in still axes.
    """

    samples_per_step = _SAMPLES

    def __init__(
        self,
        head: str = "3d",
        standardize: bool = True,
        scalars: int = 96,
        vectors: int = 48,
        level_dilations: Sequence[int] = (1, 2, 4, 8),
        carried_dilations: Sequence[int] = (3, 9, 20, 45),
        dropout: float = 0.0,
    ) -> None:
        super().__init__(Spec("sequence", _SAMPLES / OUTPUT_PERIOD, _SAMPLES, _SAMPLES), head, standardize)
        # Leaky integrals of acceleration are already velocities, less their slow part.
        age = OUTPUT_PERIOD * torch.arange(_INTEGRAL_TOKENS - 1, -1, -1)
        leaky = torch.exp(-age / torch.tensor(_INTEGRAL_TIMES)[:, None]) * (1 - (age / age[0]) ** 4)
        self.register_buffer("_integrals", 4 * OUTPUT_PERIOD * leaky[:, None], persistent=False)
        integrals = len(_INTEGRAL_TIMES)
        self.scalar_in = nn.Linear(_SAMPLES + integrals, scalars)
        self.odd_in = nn.Linear(_SAMPLES, _ODD, bias=False)
        self.vector_in = nn.Linear(2 * _SAMPLES + integrals, vectors, bias=False)
        self._carried = len(level_dilations), len(level_dilations) + len(carried_dilations)
        dilations = (*level_dilations, *carried_dilations, 2)
        self.blocks = nn.ModuleList(
            _Block(scalars, vectors, dilation, dropout, last=i == len(dilations) - 1)
            for i, dilation in enumerate(dilations)
        )
        self._sizes = [vectors, 3]
        self.scalar_out = nn.Sequential(nn.LayerNorm(scalars), nn.Linear(scalars, vectors + 3))
        self.vector_out = nn.Linear(vectors, 3, bias=False)

    def initial_state(self, batch: int, like: Tensor) -> list[Tensor]:
        state = [like.new_zeros(batch, 3, _INTEGRAL_TOKENS - 1), like.new_zeros(batch, 1, 1)]
        for block in self.modules():
            if isinstance(block, _Block):
                scalar, odd, vector = ((batch, 2 * block.dilation, width) for width in block.widths)
                state += [like.new_zeros(scalar), like.new_zeros(odd), like.new_zeros(2, *vector)]
        return state

    def advance(self, imu: Tensor, state: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        return self.advance_openly(imu, state)[:2]

    def advance_openly(self, imu: Tensor, state: list[Tensor]) -> tuple[Tensor, list[Tensor], list[Tensor]]:
        """As `advance`, and the scalars after each block, which no turn or mirror changes."""
        batch = state[0].shape[0]
        tokens = self.prepared(imu).reshape(batch, 6, -1, _SAMPLES)
        means = tokens.mean(dim=3)
        pushes = torch.cat([state[0], means[:, 3:]], dim=2)
        integrals = functional.conv1d(pushes, self.get_buffer("_integrals").repeat(3, 1, 1), groups=3)
        integrals = integrals.reshape(batch, 3, len(_INTEGRAL_TIMES), -1).permute(1, 0, 3, 2)
        yaw = state[1] + OUTPUT_PERIOD * means[:, 2, :, None].cumsum(dim=1)
        following = [pushes[..., 1 - _INTEGRAL_TOKENS :], torch.remainder(yaw[:, -1:], 2 * math.pi)]

        tipping, yawing, sideways, upward = tokens.transpose(0, 1).split([2, 1, 2, 1])
        scalar = self.scalar_in(torch.cat([upward[0], integrals[2]], dim=-1))
        odd = self.odd_in(yawing[0])
        # Angular rate is a pseudovector; a quarter turn makes its horizontal part a true vector.
        vector = self.vector_in(torch.cat([_quarter_turn(tipping), sideways, integrals[:2]], dim=-1))
        hidden = []
        for i, block in enumerate(self.blocks):
            if i in self._carried and self._carried[0] != self._carried[1]:
                vector = _turned(vector, -yaw if i == self._carried[0] else yaw)
            (scalar, odd, vector), past = block((scalar, odd, vector), state[2 + 3 * i : 5 + 3 * i])
            following += past
            hidden.append(scalar)

        gate, vertical = self.scalar_out(scalar).split(self._sizes, dim=-1)
        velocity, first, second = self.vector_out(vector * gate.sigmoid()).permute(3, 1, 2, 0).unbind()
        output = velocity if self.head == "2d" else torch.cat([velocity, vertical, first, second], dim=-1)
        return output, following, hidden
