"""Quicker ways to run the stock layers that dominate a training step on a CPU."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

Sizes = int | Sequence[int]


def _conv1d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """With channels last in memory, which torch offers for 2-D only, oneDNN need not reorder each tensor."""
    along = [size if isinstance(size, int) else size[0] for size in (stride, padding, dilation)]
    image = x.unsqueeze(2).contiguous(memory_format=torch.channels_last)
    sizes = (1, along[0]), (0, along[1]), (1, along[2])
    if groups == x.shape[1] == len(weight) and bias is None and weight.requires_grad:
        filtered: Tensor = _Depthwise.apply(image, weight.unsqueeze(2).to(x.dtype), *sizes)
        return filtered.squeeze(2)
    return functional.conv2d(image, weight.unsqueeze(2), bias, *sizes, groups).squeeze(2)


class _Depthwise(torch.autograd.Function):
    """A filter on each channel. Its stock input gradient is several times slower than a sum per tap."""

    @staticmethod
    def forward(ctx: Any, image: Tensor, weight: Tensor, *sizes: tuple[int, int]) -> Tensor:
        ctx.save_for_backward(image, weight)
        ctx.sizes = sizes
        return torch.conv2d(image, weight, None, *sizes, len(weight))  # type: ignore[call-overload]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        image, weight = ctx.saved_tensors
        grad = grad.to(image.dtype).contiguous(memory_format=torch.channels_last)
        by_weight = torch.ops.aten.convolution_backward(
            grad, image, weight, None, *ctx.sizes, False, (0, 0), len(weight), (False, True, False)
        )[1]
        (_, stride), (_, padding), (_, dilation) = ctx.sizes
        by_image = torch.zeros_like(image)
        for tap in range(weight.shape[3]):
            shift = tap * dilation - padding
            first = max(-(shift // stride), 0)  # the first output whose tap lies inside the input
            seen = by_image[..., first * stride + shift :: stride][..., : grad.shape[3] - first]
            seen.addcmul_(grad[..., first : first + seen.shape[3]], weight[..., tap].contiguous())
        return by_image, by_weight, None, None, None


def _batch_norm(x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    return functional.batch_norm(x.unsqueeze(2), *args, **kwargs).squeeze(2)


def _dropout(x: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Drawing random numbers is the cost, so each 64-bit draw decides four elements."""
    if not training or not 0 < p < 1:
        return functional.dropout(x, p, training)
    words = torch.empty(x.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
    draws = words.view(torch.int16).as_strided(x.shape, torch.empty_like(x).stride())
    return x * (draws >= round(p * 2**16) - 2**15).to(x.dtype).div_(1 - p)


class _OneSlope(torch.autograd.Function):
    """PReLU with a single slope, whose stock gradient is not vectorised."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, slope: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        ctx.slope = slope.item()
        return functional.leaky_relu(x, ctx.slope)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        (x,) = ctx.saved_tensors
        by_slope = x.clamp(max=0).mul_(grad).sum().float()
        return torch.ops.aten.leaky_relu_backward(grad, x, ctx.slope, False), by_slope.reshape(1)


def _prelu(x: Tensor, slope: Tensor) -> Any:
    return _OneSlope.apply(x, slope) if slope.numel() == 1 else torch.prelu(x, slope)


_QUICKER: dict[Any, Callable[..., Any]] = {
    functional.conv1d: _conv1d,
    functional.batch_norm: _batch_norm,
    functional.dropout: _dropout,
    functional.prelu: _prelu,
}


class QuickerLayers(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        return _QUICKER.get(func, func)(*args, **kwargs or {})
