"""The entrants' errors on the test sets, and their costs. Scores are kept, so a comparison resumes."""

import json
import timeit
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from fusion.dead_reckoning import strapdown
from fusion.evaluation.alignment import align
from fusion.evaluation.metrics import Scores, evaluate, stands_still
from fusion.evaluation.modes import FUSED, NETWORK, STANDS_STILL, STRAPDOWN, three_modes
from fusion.evaluation.plots import thinned
from fusion.io.discovery import Entry, fingerprint
from fusion.io.files import Output, replacing
from fusion.recording import Recording
from fusion.trajectory import Trajectory
from learned.baselines import Ridi, pdr
from learned.models.base import Network
from learned.models.catalog import build
from learned.runtime.files import load

PDR, PDR_FITTED, RIDI = "PDR", "PDR, start fitted", "RIDI"
# The papers fit the start of a method that cannot know which way it set off. Seconds of truth:
_PDR_FIT, _IONET_FIT = 3.0, 5.0
_SCORES = Output("a comparison's scores", rb'{"key": \["\w{64}"')

Estimates = dict[str, tuple[Trajectory, float]]  # by mode, with the seconds of truth to fit the start to
Method = Callable[[Recording], Estimates]


@dataclass(frozen=True)
class Protocol:
    tests: Sequence[Entry]
    convention: str = "euclidean"
    device_attitude: bool = False
    stride: float | None = None  # s between a window network's outputs


@dataclass(frozen=True)
class Result:
    """One method in one mode, by set: each recording's scores, and the first recording's track."""

    scores: dict[str, list[Scores]]
    tracks: dict[str, list[list[float]]]


def score_network(folder: Path, protocol: Protocol) -> dict[str, Result]:
    path = folder / "prior.onnx"
    prior = load(path)
    if protocol.stride and prior.spec.kind != "sequence":
        prior = load(path, stride=round(protocol.stride * prior.rate))
    fit = _IONET_FIT if prior.spec.kind == "polar" else 0.0

    def estimate(recording: Recording) -> Estimates:
        modes = three_modes(recording, prior, device_attitude=protocol.device_attitude)
        return {mode: (modes[mode], fit) for mode in (NETWORK, FUSED)}

    return _scored(folder / "scores.json", [Entry(path, "")], protocol, lambda: estimate)


def score_baselines(folder: Path, train: Sequence[Entry], protocol: Protocol) -> dict[str, Result]:
    def estimate(ridi: Ridi, recording: Recording) -> Estimates:
        steps = pdr(recording, device_attitude=protocol.device_attitude)
        return {
            STANDS_STILL: (stands_still(recording.truth), 0.0),
            STRAPDOWN: (strapdown(recording), 0.0),
            PDR: (steps, 0.0),
            PDR_FITTED: (steps, _PDR_FIT),
            RIDI: (ridi.run(recording), 0.0),
        }

    def fitted() -> Method:
        return partial(estimate, Ridi(train, device_attitude=protocol.device_attitude))

    return _scored(folder / "baselines.json", train, replace(protocol, stride=None), fitted)


def _scored(
    path: Path, inputs: Sequence[Entry], protocol: Protocol, prepare: Callable[[], Method]
) -> dict[str, Result]:
    data = fingerprint([*inputs, *protocol.tests])
    key = [data, protocol.convention, protocol.device_attitude, protocol.stride]
    results: dict[str, Result] = {}
    _SCORES.require_free(path)
    if _SCORES.is_at(path) and (kept := json.loads(path.read_text()))["key"] == key:
        for mode, one in kept["results"].items():
            by_set = {name: [Scores(**row) for row in rows] for name, rows in one["scores"].items()}
            results[mode] = Result(by_set, one["tracks"])
        return results
    estimate = prepare()
    for entry in protocol.tests:
        recording = entry.read()
        with entry.blamed():
            for mode, (trajectory, fit) in estimate(recording).items():
                result = results.setdefault(mode, Result({}, {}))
                aligned = align(trajectory, recording.truth, fit_seconds=fit)
                scores = evaluate(aligned, recording.truth, convention=protocol.convention)
                result.scores.setdefault(entry.group, []).append(scores)
                result.tracks.setdefault(entry.group, thinned(aligned, 600).round(3).tolist())
    with replacing(path, _SCORES) as scratch:
        scratch.write_text(json.dumps({"key": key, "results": results}, default=asdict))
    return results


@dataclass(frozen=True)
class Cost:
    """To hold a network, and to run it for one output: a window, or a stride of a sequence."""

    parameters: int
    multiply_adds: int
    latency: float  # s, in onnxruntime on one thread
    budget: str


def multiply_adds(network: Network) -> int:
    counter = FlopCounterMode(display=False)  # it sees matrix products, but not oneDNN's fused LSTM
    with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None), counter:
        network.eval()(torch.zeros(1, 6, network.spec.window))
    return counter.get_total_flops() // 2


def cost_of(path: Path) -> Cost:
    prior = load(path)
    network, made = build(prior.info["architecture"], **prior.info["options"]), prior.info["provenance"]
    regress = prior.new_regressor()
    features = np.random.default_rng(0).standard_normal((prior.window, 6), np.float32)
    regress(features)
    times = timeit.repeat(lambda: regress(features[: prior.stride]), number=1, repeat=100)
    parameters = sum(weight.numel() for weight in network.parameters())
    budget = f"{made['steps']} steps × {made['recipe']['batch_seconds']:g} s, {made['hardware']}"
    return Cost(parameters, multiply_adds(network), float(np.median(times)), budget)
