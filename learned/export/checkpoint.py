"""A run's whole state in one pickle-free file, written atomically."""

import json
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import nn

from fusion.io.files import replacing

NAME = "checkpoint.safetensors"


def write(path: Path, modules: nn.Module, optimizer: torch.optim.Optimizer, record: dict[str, Any]) -> None:
    tensors = {f"modules/{key}": value for key, value in modules.state_dict().items()}
    for index, moments in optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer/{index}/{key}": value for key, value in moments.items()}
    with replacing(path, overwrite=True) as scratch:  # a run has resumed from whatever was there
        copies = {key: value.detach().cpu().clone().contiguous() for key, value in tensors.items()}
        safetensors.torch.save_file(copies, scratch, {"record": json.dumps(record)})


def read_record(path: Path) -> dict[str, Any]:
    try:
        with safe_open(path, "pt") as file:
            return json.loads(file.metadata()["record"])
    except SafetensorError as error:
        raise ValueError(f"{path} is damaged ({error}). Delete it to start afresh.") from None


def restore(path: Path, modules: nn.Module, optimizer: torch.optim.Optimizer) -> None:
    weights: dict[str, torch.Tensor] = {}
    moments: dict[int, dict[str, torch.Tensor]] = {}
    for key, value in safetensors.torch.load_file(path).items():
        part, *rest = key.split("/")
        if part == "modules":
            weights[rest[0]] = value
        else:
            moments.setdefault(int(rest[0]), {})[rest[1]] = value
    modules.load_state_dict(weights)
    optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
