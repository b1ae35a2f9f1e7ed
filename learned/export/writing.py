"""Writing a network as a prior's file."""

import copy
import io
import json
import warnings
from dataclasses import asdict
from os import PathLike
from typing import Any

import numpy as np
import onnx
import torch
from onnx import numpy_helper

from fusion.io.files import Output, replacing
from learned.models.base import Network, Runner
from learned.runtime.files import FORMAT_VERSION, METADATA_KEY

# An ONNX model, and in its metadata our key and then the start of its value.
PRIOR = Output("a prior's file", rb'(?s)\x08.*%s\x12.{1,4}{"format_version"' % METADATA_KEY.encode())


def save(
    network: Network | Runner,
    path: str | PathLike[str],
    provenance: dict[str, Any] | None = None,
    *,
    half: bool = False,
) -> None:
    """Write the file that `learned.load` runs without torch.

    `half` stores the weight matrices in 16 bits, which halves the file; they still run in 32.
    """
    if not isinstance(network, Network | Runner):
        raise TypeError(
            f"the network is a {type(network).__name__}; expected one from learned.build. "
            "Any other module runs through learned.wrap."
        )
    runner = copy.deepcopy(network if isinstance(network, Runner) else Runner(network)).cpu().eval()
    network = runner.network
    state, spec, moments = runner.initial_state(), network.spec, runner.output_names()
    sequence = spec.kind == "sequence"
    buffer: Any = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        # The tracing exporter takes about a second, and needs no further package.
        torch.onnx.export(
            runner,
            (torch.zeros(1, 6, 3 * spec.stride) if sequence else torch.zeros(2, 6, spec.window), *state),
            buffer,
            dynamo=False,
            opset_version=17,
            do_constant_folding=False,  # so that the weights keep their names
            input_names=["imu", *(f"state_{i}" for i in range(len(state)))],
            output_names=[*moments, *(f"next_state_{i}" for i in range(len(state)))],
            dynamic_axes={"imu": {2: "samples"} if sequence else {0: "intervals"}}
            | {name: {0: "intervals"} for name in moments},
        )
    model = onnx.load_from_string(buffer.getvalue())
    if half:
        _halve(model.graph)
    for node in model.graph.node:
        node.ClearField("doc_string")  # it holds the paths of the source files
    description = {
        "format_version": FORMAT_VERSION,
        "spec": asdict(spec),
        "architecture": network.architecture,
        "options": network.options,
        "provenance": provenance or {},
    }
    onnx.helper.set_model_props(model, {METADATA_KEY: json.dumps(description)})
    with replacing(path, PRIOR) as scratch:
        scratch.write_bytes(model.SerializeToString())


def _halve(graph: onnx.GraphProto) -> None:
    for weight in graph.initializer:
        values, name = numpy_helper.to_array(weight), weight.name
        if values.ndim > 1 and values.size > 1000 and values.dtype == np.float32:
            weight.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            cast = onnx.helper.make_node("Cast", [weight.name], [name], to=onnx.TensorProto.FLOAT)
            graph.node.insert(0, cast)
