"""The architectures by name. Listing them does not need torch."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from importlib import import_module
from numbers import Real
from typing import TYPE_CHECKING, Any

from learned.extras import require

if TYPE_CHECKING:
    from learned.models.base import Network

_ARCHITECTURES: dict[str, tuple[str, str, dict[str, Any]]] = {
    "equivariant": ("equivariant", "EquivariantNet", {}),
    "rigid": ("rigid", "RigidNet", {}),
    "resnet": ("resnet", "ResNet", {}),
    "lstm": ("recurrent", "RoninLSTM", {}),
    "lstm-plain": ("recurrent", "RoninLSTM", {"bilinear": False}),
    "tcn": ("tcn", "TCN", {}),
    "ionet": ("recurrent", "IONet", {}),
    "lightnit-s": ("lightnit", "LightNiT", {"blocks": 1}),
    "lightnit-r": ("lightnit", "LightNiT", {"blocks": 2}),
    "lightnit": ("lightnit", "LightNiT", {}),
    "transformer": ("transformer", "Transformer", {}),
    "conv-stacked": ("transformer", "Transformer", {"kernel": 3}),
    "cnn-sequential": ("transformer", "Transformer", {"cnn": "resnet"}),
    "cnn-parallel": ("transformer", "Transformer", {"cnn": "resnet", "parallel": True}),
}


def architectures() -> list[str]:
    """The names that `build` takes."""
    return list(_ARCHITECTURES)


def build(name: str, **options: Any) -> Network:
    """An untrained torch module. A paper's network has the paper's head unless `head="3d"`."""
    if name not in _ARCHITECTURES:
        raise ValueError(f"there is no architecture {name!r}; choose from {', '.join(_ARCHITECTURES)}.")
    require("train", "torch")
    module, class_name, preset = _ARCHITECTURES[name]
    family = getattr(import_module(f"learned.models.{module}"), class_name)
    known = inspect.signature(family).parameters
    if unknown := options.keys() - known:
        raise ValueError(f"{name} has no option {min(unknown)!r}; it has {', '.join(known)}.")
    for option, value in options.items():
        usual = known[option].default
        if _kind(value) != _kind(usual):
            raise ValueError(f"{option} is {value!r}; expected something like {usual!r}.")
    network: Network = family(**preset | options)
    network.architecture, network.options = name, options
    return network


def _kind(value: object) -> tuple[bool, ...]:
    return tuple(isinstance(value, kind) for kind in (str, Real, Sequence))
