"""Give a prior of the `equivariant` architecture the head that tells when motion is out of distribution."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

import fusion
import learned
from learned.export.restore import restored
from learned.models.equivariant import EquivariantNet
from learned.models.familiarity import FamiliarityRunner
from learned.training.familiarity import fit
from scripts.familiarity import scenes
from scripts.familiarity.examples import examples

# No smooth motion is added, since that is just what a vehicle does.
_CARRIED = learned.Augmentation(
    drift=0.0, wobble=0.05, rattle=0.25, vigour=0.35, harshness=0.8, lever_arm=0.1, gyro_gain=0.5
)
_RATTLING = replace(_CARRIED, rattle=0.6, noise=0.2)
_LYING = replace(_CARRIED, rattle=0.0, noise=0.03, wobble=0.0, gyro_bias=0.02)

# A training split of the corpus or a scene; the hours to draw from it; how; whether it is unfamiliar.
_EXPOSURE = (
    ("tyrex", 4.0, _CARRIED, False),
    ("ilc20", 3.5, _CARRIED, False),
    ("hinnet", 1.5, _CARRIED, False),
    (scenes.walker, 6.0, _CARRIED, False),
    (scenes.rest, 2.5, _LYING, False),
    ("nanobench", 1.0, _CARRIED, True),
    (scenes.rig, 1.5, _CARRIED, True),
    (scenes.trolley, 1.75, _RATTLING, True),
    (scenes.car, 2.25, _RATTLING, True),
    (scenes.robot, 2.25, _RATTLING, True),
    (scenes.drone, 2.25, _RATTLING, True),
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.familiarity", description=__doc__)
    parser.add_argument("prior", help="a shipped name, a file or a run's folder")
    parser.add_argument("corpus", type=Path, help="the folder that holds tyrex, ilc20, hinnet and nanobench")
    parser.add_argument("output", type=Path, help="the .onnx file to write")
    parser.add_argument("--steps", type=int, default=1500)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    runner, provenance = restored(args.prior)
    network = runner.network
    if not isinstance(network, EquivariantNet) or network.head != "3d":
        parser.error(f"{args.prior} is a {network.architecture}; expected an equivariant with a covariance")

    torch.manual_seed(args.seed)
    rng, parts, drawn = np.random.default_rng(args.seed), [], {}
    for source, hours, how, foreign in tqdm(_EXPOSURE, "running the network", unit="source"):
        if isinstance(source, str):
            recordings = [fusion.read(path) for path in sorted((args.corpus / source / "train").iterdir())]
        else:
            recordings = [source(rng) for _ in range(round(60 * hours))]
        parts.append(examples(network, recordings, hours, how, foreign))
        drawn[source if isinstance(source, str) else f"sim-{source.__name__}"] = hours
    head = fit(network, parts, args.steps)
    provenance["familiarity"] = {"hours": drawn, "steps": args.steps, "seed": args.seed}
    learned.save(FamiliarityRunner(network, head), args.output, provenance, half=True)


if __name__ == "__main__":
    main()
