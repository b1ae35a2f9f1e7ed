"""Rebuilding the torch module from a prior's file."""

from os import PathLike
from typing import Any

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor

from learned.models.base import Network, Runner
from learned.models.catalog import build
from learned.models.familiarity import Familiarity, FamiliarityRunner, Watched
from learned.models.ronin_checkpoint import import_network
from learned.runtime.files import RONIN_SUFFIXES, described, locate


def network_of(name: str | PathLike[str]) -> Network:
    """The module, in evaluation mode and with its weights, behind anything that `learned.load` takes.

    A familiarity head is left behind, since it would be wrong about weights that are trained further.
    """
    return restored(name)[0].network


def restored(name: str | PathLike[str]) -> tuple[Runner, dict[str, Any]]:
    """All that a prior's file holds: the torch form of its graph, and its provenance."""
    path = locate(name)
    if path.suffix.lower() in RONIN_SUFFIXES:
        return Runner(import_network(path)), {}
    content = path.read_bytes()
    try:
        model = onnx.load_from_string(content)
    except Exception as error:  # protobuf's, which is not a dependency of ours
        raise ValueError(f"{path} is not a prior, or is damaged: {error}") from None
    spec, info = described(path, {entry.key: entry.value for entry in model.metadata_props})
    if not info["architecture"]:
        raise ValueError(f"{path} holds a network of its author's own; expected one of learned.build's.")
    network = build(info["architecture"], **info["options"])
    network.spec = spec
    runner, stored = Runner(network), _weights(model.graph)
    if isinstance(network, Watched) and any(key.startswith("familiarity.") for key in stored):
        runner = FamiliarityRunner(network, Familiarity(network))
    own = runner.state_dict()
    needed = [key for key in own if not key.endswith("num_batches_tracked")]
    if unfit := [key for key in needed if key not in stored or stored[key].shape != own[key].shape]:
        raise ValueError(f"{path} lacks {unfit[0]}; expected the file as fusion-nav wrote it, not optimised.")
    runner.load_state_dict(own | {key: stored[key] for key in needed})
    return runner.eval(), info["provenance"]


def _weights(graph: onnx.GraphProto) -> dict[str, Tensor]:
    weights = {
        weight.name.removesuffix(".half"): torch.tensor(numpy_helper.to_array(weight))
        for weight in graph.initializer
        if weight.data_location != onnx.TensorProto.EXTERNAL
    }
    for node in graph.node:  # the exporter stores equal tensors once, and names the others by Identity
        if node.op_type == "Identity" and node.input[0] in weights:
            weights[node.output[0]] = weights[node.input[0]]
    return weights
