"""A small head that tells when a trained network meets motion that it cannot read, and how wrong it then is.

It is fitted to one set of weights, so it is no part of a `Network`: whatever is trained further loses it.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from learned.models.base import Runner
from learned.models.equivariant import EquivariantNet
from learned.models.rigid import CUES, RigidNet

Watched = EquivariantNet | RigidNet

_WIDTH = 24
_SPANS = (15, 80)  # tokens that the evidence is averaged over
_SURE = 5.0  # the log odds at which the covariance has widened in full


def watched(network: Watched, imu: Tensor, state: list[Tensor]) -> tuple[Tensor, list[Tensor], Tensor]:
    """The network's output and next state, and the cues that the head sees of each token."""
    if isinstance(network, RigidNet):
        return network.advance_openly(imu, state)
    output, following, hidden = network.advance_openly(imu, state)
    depths = hidden[len(hidden) // 3], hidden[-1]
    return output, following, torch.cat([functional.layer_norm(x, [int(x.shape[2])]) for x in depths], dim=2)


class Familiarity(nn.Module):
    def __init__(self, network: Watched) -> None:
        super().__init__()
        cues = CUES if isinstance(network, RigidNet) else 2 * network.scalar_in.out_features
        self._is_level = network.spec.frame == "level"
        self.evidence = nn.Sequential(
            nn.Linear(cues, 2 * _WIDTH), nn.SiLU(), nn.Linear(2 * _WIDTH, _WIDTH), nn.Tanh()
        )
        self.verdict = nn.Sequential(nn.Linear(len(_SPANS) * _WIDTH, _WIDTH), nn.SiLU(), nn.Linear(_WIDTH, 3))

    def initial_state(self, batch: int) -> Tensor:
        return torch.zeros(batch, max(_SPANS), _WIDTH)

    def lower_odds(self, by: float) -> None:
        self.verdict.get_parameter("2.bias").data[0] -= by

    def forward(self, cues: Tensor, past: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The log odds of unfamiliar motion, the variance that it adds by axis, and the next state."""
        longest = max(_SPANS)
        evidence = torch.cat([past, self.evidence(cues)], dim=1)
        sums = evidence.cumsum(dim=1)
        means = [(sums[:, longest:] - sums[:, longest - span : -span]) / span for span in _SPANS]
        log_odds, across, up = self.verdict(torch.cat(means, dim=2)).split([1, 1, 1], dim=2)
        variance = torch.cat([across, across, up if self._is_level else across], dim=2).clamp(max=8.0).exp()
        return log_odds[..., 0], variance, evidence[:, -longest:]


class FamiliarityRunner(Runner):
    """(imu, *state) → (velocity, cov, log odds of unfamiliar motion, *state)."""

    network: Watched

    def __init__(self, network: Watched, familiarity: Familiarity) -> None:
        super().__init__(network)
        self.familiarity = familiarity

    def output_names(self) -> list[str]:
        return [*super().output_names(), "unfamiliar"]

    def initial_state(self) -> list[Tensor]:
        return [*super().initial_state(), self.familiarity.initial_state(1)]

    def forward(self, imu: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        output, following, cues = watched(self.network, imu, list(state[:-1]))
        velocity, cov = self.network.moments(output[0])
        log_odds, variance, evidence = self.familiarity(cues, state[-1])
        # Exactly zero on familiar motion: even a small chance of a car's errors would swamp a walker's.
        share = (log_odds[0] / _SURE).clamp(0.0, 1.0).square()
        widened = cov + (share[:, None] * variance[0])[..., None] * torch.eye(3)
        return velocity, widened, log_odds[0], *following, evidence
