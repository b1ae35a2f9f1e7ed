"""Learned velocity priors for `fusion.EKF`.

`load` runs a trained prior without torch. `build`, `wrap`, `save` and `train` need the `train` extra.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from learned.extras import require
from learned.models.catalog import architectures, build
from learned.runtime.files import load, shipped
from learned.training.recipe import Augmentation, Recipe

if TYPE_CHECKING:
    from learned.export.writing import save
    from learned.models.base import wrap
    from learned.training.run import train

__all__ = ["Augmentation", "Recipe", "architectures", "build", "load", "save", "shipped", "train", "wrap"]

_NEED_TORCH = {
    "wrap": ("learned.models.base", ["torch"]),
    "save": ("learned.export.writing", ["torch", "onnx"]),
    "train": ("learned.training.run", ["torch", "onnx", "safetensors"]),
}


def __getattr__(name: str) -> Any:
    if name not in _NEED_TORCH:
        raise AttributeError(f"module 'learned' has no attribute {name!r}")
    module, needs = _NEED_TORCH[name]
    require("train", *needs)
    return getattr(import_module(module), name)
