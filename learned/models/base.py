"""What all networks share: the input, the two kinds of head, and running as a prior."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from fusion.measurements.mean_velocity import PriorStream
from fusion.noise import GRAVITY
from fusion.priors.frontend import Features
from fusion.priors.memories import fingerprint
from learned.runtime.prior import LearnedPrior, Spec

# The papers' head is horizontal velocity. Ours is velocity, log σ across and up, and two
# horizontal vectors whose outer products stretch the covariance.
HEADS = {"2d": 2, "3d": 9}
_SMALLEST_SIGMA = 0.01  # m/s


class Network(nn.Module):
    """Takes (batch, 6, samples): angular rate, then specific force. Gives the head's numbers.

    `standardize` takes gravity out of the input and brings it to about unit size. It has no parameters.
    """

    spec: Spec
    architecture = ""
    options: dict[str, Any]
    calibration: Tensor

    def __init__(self, spec: Spec, head: str, standardize: bool) -> None:
        super().__init__()
        if head not in HEADS:
            raise ValueError(f"head is {head!r}; expected one of {', '.join(HEADS)}.")
        self.spec, self.head, self.outputs, self.standardize = spec, head, HEADS[head], standardize
        rest = torch.tensor([0, 0, 0, 0, 0, GRAVITY if spec.frame == "level" else 0.0])
        self.register_buffer("_rest", rest[:, None], persistent=False)
        self.register_buffer("_gain", torch.tensor([1, 1, 1, 0.4, 0.4, 0.4])[:, None], persistent=False)
        if head == "3d":
            self.register_buffer("calibration", torch.ones(3))

    def prepared(self, imu: Tensor) -> Tensor:
        return (imu - self.get_buffer("_rest")) * self.get_buffer("_gain") if self.standardize else imu

    def moments(self, output: Tensor) -> tuple[Tensor, Tensor | None]:
        """The velocity in the head's numbers, and its covariance if the head has one."""
        if self.head == "2d":
            return output, None
        velocity, log_sigma, first, second = output.float().split([3, 2, 2, 2], dim=-1)
        across, up = ((log_sigma.clamp(max=4.0) - 1.5).exp() + _SMALLEST_SIGMA).square().split([1, 1], dim=-1)
        diagonal = torch.cat([across, across, up], dim=-1)[..., None] * torch.eye(3, device=output.device)
        first, second = (0.2 * torch.cat([vector, 0 * up], dim=-1) for vector in (first, second))
        cov = diagonal + first[..., None] * first.unsqueeze(-2) + second[..., None] * second.unsqueeze(-2)
        return velocity, cov * (self.calibration[:, None] * self.calibration)

    def open(self) -> PriorStream:
        """A network is a `fusion.VelocityPrior` as it stands."""
        return wrap(self).open()


class SequenceNetwork(Network):
    """A causal network. It gives (batch, steps, head), one step for every `samples_per_step` samples."""

    samples_per_step = 1

    def initial_state(self, batch: int, like: Tensor) -> list[Tensor]:
        raise NotImplementedError

    def advance(self, imu: Tensor, state: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """The output for more samples, and the state to go on from."""
        raise NotImplementedError

    def forward(self, imu: Tensor) -> Tensor:
        return self.advance(imu, self.initial_state(len(imu), imu))[0]

    def per_stride(self, output: Tensor) -> Tensor:
        """The mean output over each stride."""
        steps = self.spec.stride // self.samples_per_step
        return output if steps == 1 else output.reshape(output.shape[0], -1, steps, self.outputs).mean(dim=2)


class Runner(nn.Module):
    """A network with the inputs and outputs of a prior's file: (imu, *state) → (velocity, [cov], *state)."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, imu: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        following: list[Tensor] = []
        if isinstance(self.network, SequenceNetwork):
            output, following = self.network.advance(imu, list(state))
            output = self.network.per_stride(output)[0]
        else:
            output = self.network(imu)
        return *(moment for moment in self.network.moments(output) if moment is not None), *following

    def output_names(self) -> list[str]:
        """Of the outputs before the state."""
        return ["velocity", "covariance"][: 2 if self.network.head == "3d" else 1]

    def initial_state(self) -> list[Tensor]:
        like = self.network.get_buffer("_rest")
        return self.network.initial_state(1, like) if isinstance(self.network, SequenceNetwork) else []


class _TorchEngine:
    def __init__(self, module: nn.Module) -> None:
        self._module, self._like = module, next(module.parameters(), torch.zeros(()))
        weights = (value for value in module.state_dict().values() if torch.is_tensor(value))
        self.checksum = fingerprint(*(value.cpu().float().numpy().tobytes() for value in weights))

    def __call__(self, inputs: Sequence[Features]) -> Sequence[Features]:
        with torch.inference_mode():
            outputs = self._module(*(torch.from_numpy(array).to(self._like) for array in inputs))
        return [out.float().cpu().numpy() for out in ([outputs] if torch.is_tensor(outputs) else outputs)]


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
    engine = _TorchEngine(module)
    return LearnedPrior(replace(base, **spec), engine, state, info, engine.checksum)
