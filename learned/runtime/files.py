"""A prior's file: an ONNX graph, with our description of it as JSON in its metadata."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fusion.priors.frontend import Features
from fusion.priors.memories import fingerprint
from learned.extras import require
from learned.runtime.prior import LearnedPrior, Spec
from learned.runtime.stepping.step import Step, Stepper

FORMAT_VERSION = 1
METADATA_KEY = "fusion_nav"
LARGEST_FILE = 1 << 30  # bytes
_WEIGHTS = Path(__file__).parents[1] / "weights"
RONIN_SUFFIXES = (".pt", ".pth")


def shipped() -> list[str]:
    """The names that `load` takes."""
    return sorted(path.stem for path in _WEIGHTS.glob("*.onnx"))


def load(name: str | PathLike[str], *, stride: int | None = None, threads: int = 1) -> LearnedPrior:
    """A shipped prior by name, a file that `fusion train` wrote, or one of RoNIN's checkpoints.

    `stride` sets how many samples lie between a window network's outputs. No file can run code.
    """
    path = locate(name)
    if path.suffix.lower() in RONIN_SUFFIXES:
        require("train", "torch")
        from learned.models.base import wrap
        from learned.models.ronin_checkpoint import import_network

        network = import_network(path)
        network.spec = _with_stride(network.spec, stride)
        return wrap(network)
    content = path.read_bytes()
    try:
        engine = OnnxEngine(content, threads)
    except ImportError:
        raise
    except Exception as error:  # onnxruntime's errors share no base class
        raise ValueError(f"{path} is not a prior, or is damaged: {error}") from None
    spec, info = described(path, engine.session.get_modelmeta().custom_metadata_map)
    return FilePrior(engine, _with_stride(spec, stride), info)


def locate(name: str | PathLike[str]) -> Path:
    """The file behind a shipped name, a run's folder or a path."""
    path = _WEIGHTS / f"{name}.onnx" if name in shipped() else Path(name)
    if path.is_dir():
        path = path / "prior.onnx"
    if not path.is_file():
        names = ", ".join(shipped())
        raise FileNotFoundError(f"{name} is neither a prior's file nor a shipped prior ({names}).")
    if path.stat().st_size > LARGEST_FILE:
        raise ValueError(f"{path} holds {path.stat().st_size} bytes; a prior may hold {LARGEST_FILE}.")
    return path


def _with_stride(spec: Spec, stride: int | None) -> Spec:
    if stride is not None and spec.kind == "sequence" and stride != spec.stride:
        raise ValueError(f"a sequence network's stride is fixed at {spec.stride} samples; leave stride out.")
    return spec if stride is None else replace(spec, stride=stride)


def described(path: Path, metadata: Mapping[str, str]) -> tuple[Spec, dict[str, Any]]:
    """How a file's network is fed, and the rest of its description."""
    if METADATA_KEY not in metadata:
        raise ValueError(
            f"{path} is an ONNX model, but does not say how to feed it. Run it through fusion.WindowPrior."
        )
    info = json.loads(metadata[METADATA_KEY])
    if (version := info["format_version"]) > FORMAT_VERSION:
        raise ValueError(f"{path} has format version {version}. Upgrade fusion-nav to open it.")
    spec = info.pop("spec")
    return Spec(**spec | {"sigma": tuple(spec["sigma"])}), info


class OnnxEngine:
    def __init__(self, content: bytes, threads: int) -> None:
        import onnxruntime

        self.content, self._threads = content, threads
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 4
        # From bytes, so that the graph cannot name other files as its weights.
        self.session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        self.inputs = [given.name for given in self.session.get_inputs()]
        self.outputs = [output.name for output in self.session.get_outputs()]

    def __call__(self, inputs: Sequence[Features]) -> Sequence[Features]:
        return list(self.session.run(self.outputs, dict(zip(self.inputs, inputs, strict=True))))

    def __reduce__(self) -> tuple[type, tuple[bytes, int]]:
        return OnnxEngine, (self.content, self._threads)


class FilePrior(LearnedPrior):
    """Runs through onnxruntime, and for live steps compiled where its graph allows."""

    engine: OnnxEngine

    def __init__(self, engine: OnnxEngine, spec: Spec, info: dict[str, Any]) -> None:
        state = [np.zeros(given.shape, np.float32) for given in engine.session.get_inputs()[1:]]
        super().__init__(spec, engine, state, info, fingerprint(engine.content))

    @cached_property
    def compiled_step(self) -> Step | None:
        shapes = [(1, 6, self.stride), *(part.shape for part in self.initial_state)]
        inputs = dict(zip(self.engine.inputs, shapes, strict=True))
        try:
            step = Step(self.engine.content, inputs, self.engine.outputs)
        except NotImplementedError:
            return None
        # onnxruntime has the last word on what a graph means, so a step is used only if it agrees.
        rng = np.random.default_rng(0)
        imu, *state = (rng.standard_normal(shape, np.float32) for shape in shapes)
        stepper = Stepper(step, state)
        pairs = zip([*stepper.advance(imu[0].T), *stepper.state()], self.engine([imu, *state]), strict=True)
        return step if all(a.shape == b.shape and np.allclose(a, b, 1e-4, 1e-4) for a, b in pairs) else None
