"""Importing the ResNet, LSTM and TCN checkpoints that RoNIN released."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
import torch

from learned.models.base import Network
from learned.models.catalog import build

# The files hold their loss as a NumPy scalar. Only what rebuilds a plain number is let through.
_SCALAR = np.float64(0).__reduce__()[0]
_NUMBER_TYPES: list[Any] = [
    *((_SCALAR, f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")),
    np.dtype,
    *(type(np.dtype(kind)) for kind in ("f4", "f8", "i4", "i8")),
]


def import_network(path: Path) -> Network:
    """The network that a checkpoint's keys describe, with its weights."""
    try:
        with torch.serialization.safe_globals(_NUMBER_TYPES):
            checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, IndexError, KeyError) as error:
        raise ValueError(
            f"{path} is damaged, or holds more than tensors and numbers, which would mean running its code."
        ) from error
    saved = checkpoint.get("model_state_dict", checkpoint) if isinstance(checkpoint, dict) else {}
    weights = {str(key).removeprefix("module."): value for key, value in saved.items()}
    if "input_block.0.weight" in weights:
        network = build("resnet")
    elif "lstm.weight_ih_l0" in weights:
        network = build("lstm" if "bilinear.weight" in weights else "lstm-plain")
    elif "tcn.network.0.conv1.bias" in weights:
        # The file repeats each tensor under names with `net` in them.
        once = [key for key in weights if "net" not in key.split(".")]
        weights = {key.replace("tcn.network.", "blocks."): weights[key] for key in once}
        depth = sum(key.endswith(".conv1.bias") for key in weights)
        network = build("tcn", widths=[len(weights[f"blocks.{i}.conv1.bias"]) for i in range(depth)])
    else:
        raise ValueError(f"{path} does not have the keys of RoNIN's ResNet, LSTM or TCN.")
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        raise ValueError(f"{path} does not fit RoNIN's {network.architecture}: {error}") from None
    return network.eval()
