"""What training minimises."""

import torch
from torch import Tensor
from torch.nn import functional

from learned.models.base import Network, SequenceNetwork
from learned.models.rigid import RigidNet
from learned.training.batches import Batch, step_samples
from learned.training.recipe import Recipe
from learned.training.table import COARSE, DENSE, UNLABELLED

# Seconds to average the error over, its weight, and how far a label between waypoints is trusted there.
_HORIZONS = ((0.0, 1.0, 0.05), (1.0, 1.0, 0.15), (4.0, 1.5, 1.0), (16.0, 2.0, 1.0))
_LIKELIHOOD_WEIGHT = 0.05
_DEGREES = 8.0  # of freedom
_FASTEST_WALK = 3.0  # m/s; RoNIN drops sequences with a faster label
_TCN_LAG = 253  # its receptive field


def predictions(
    network: Network, output: Tensor, batch: Batch, recipe: Recipe
) -> tuple[Tensor, Tensor | None]:
    """The error of each target, and the covariance that the network claims for it."""
    if isinstance(network, SequenceNetwork) and recipe.loss != "papers":
        output = network.per_stride(output)
    velocity, cov = network.moments(output.float().reshape(*batch.label.shape, -1))
    return velocity - batch.target[..., : velocity.shape[2]], cov


def loss_of(network: Network, output: Tensor, batch: Batch, recipe: Recipe) -> Tensor:
    error, cov = predictions(network, output, batch, recipe)
    if isinstance(network, RigidNet) and cov is not None:
        return _rigid(network, error, cov, batch.label == DENSE)
    if recipe.loss == "papers":
        loss = _papers(network, error, batch)
    else:
        loss = _horizons(network, error, batch.label, step_samples(network, recipe) / network.spec.rate)
    if cov is None:
        return loss
    # The mean is not pulled by the likelihood, which would let it neglect whatever is hard.
    across, up, log_det = normalised_errors(error.detach(), cov)
    return loss + _LIKELIHOOD_WEIGHT * _mean(0.5 * (across + up + log_det), batch.label == DENSE)


def normalised_errors(error: Tensor, cov: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The squared Mahalanobis error in x and y, the same in z, and the log determinant."""
    x, y, z = error.unbind(-1)
    xx, xy, yy, zz = cov[..., 0, 0], cov[..., 0, 1], cov[..., 1, 1], cov[..., 2, 2]
    determinant = (xx * yy - xy * xy).clamp(min=1e-10)
    return (yy * x * x - 2 * xy * x * y + xx * y * y) / determinant, z * z / zz, (determinant * zz).log()


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)


def _rigid(network: RigidNet, error: Tensor, cov: Tensor, known: Tensor) -> Tensor:
    """The error's length in the robot's own speeds, and Student's likelihood, which forgives a glitch.

    The length is taken in units of the main speed, and again in each axis's own, where sideslip counts.
    """
    axes = network.velocity_axes
    scaled = torch.stack([error / axes.norm(dim=1).max(), error @ axes.inverse() / 3])
    length = (scaled.square().sum(dim=3) + 0.02**2).sqrt().sum(dim=0)
    root = torch.linalg.cholesky_ex(cov)[0]
    whitened = torch.linalg.solve_triangular(root, error.detach()[..., None], upper=False)
    surprise = (_DEGREES + 3) / 2 * (whitened.square().sum(dim=(2, 3)) / _DEGREES).log1p()
    return _mean(length + _LIKELIHOOD_WEIGHT * (surprise + root.diagonal(0, 2, 3).log().sum(dim=2)), known)


def _horizons(network: Network, error: Tensor, label: Tensor, step_time: float) -> Tensor:
    """The length of the mean error over several spans: position drifts by what persists.

    A length, not its square, since squares make a network that is unsure of the direction shrink the speed.
    """
    coarse, known = (label == COARSE).float(), (label != UNLABELLED).float()
    if error.shape[2] == 3 and network.spec.frame == "level":  # waypoints have no height
        error = torch.cat([error[..., :2], error[..., 2:] * (1 - coarse[..., None])], dim=2)
    counted = torch.cat([error * known[..., None], known[..., None]], dim=2)
    sums = functional.pad(counted, (0, 0, 1, 0)).cumsum(1)
    is_coarse = coarse.amax(dim=1, keepdim=True)
    total = error.new_zeros(())
    # Errors in the sensor's axes do not add up along the walk.
    for seconds, weight, coarse_weight in _HORIZONS if network.spec.frame == "level" else _HORIZONS[1:2]:
        steps = max(round(seconds / step_time), 1)
        if steps <= error.shape[1]:
            within = (sums[:, steps:] - sums[:, :-steps]) / steps
            length = (within[..., :-1].square().sum(dim=2) + 0.02**2).sqrt()
            trust = (within[..., -1] > 0.8) * (1 + is_coarse * (coarse_weight - 1))
            total = total + weight * _mean(length, trust)
    return total


def _papers(network: Network, error: Tensor, batch: Batch) -> Tensor:
    """Mean squared error: of each window, or for a sequence of RoNIN's running sums, which have no dt."""
    whole = (batch.label != UNLABELLED).all(dim=1)
    if isinstance(network, SequenceNetwork):
        whole &= batch.target[..., :2].norm(dim=2).amax(dim=1) <= _FASTEST_WALK
        error = error[:, 1:].cumsum(dim=1)
        if network.architecture == "tcn" and error.shape[1] > _TCN_LAG:
            error = error[:, _TCN_LAG:] - error[:, :-_TCN_LAG]
    return _mean(error.square().mean(dim=(1, 2)), whole)
