"""Give a trained robot's prior a familiarity head and new filter settings, and keep its network as it is.

A filter that was saved with the headless file opens with the new one.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import learned
from fusion.io.discovery import training_split
from learned.export.restore import restored
from learned.models.familiarity import FamiliarityRunner
from learned.models.rigid import RigidNet
from learned.training.robot import RobotLogs
from learned.training.table import open_table


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.familiarity.robot", description=__doc__)
    parser.add_argument("prior", help="a shipped name, a file or a run's folder")
    parser.add_argument("logs", type=Path, help="the folder that it was trained on")
    parser.add_argument("output", type=Path, help="the .onnx file to write")
    args = parser.parse_args()
    runner, provenance = restored(args.prior)
    network = runner.network
    if not isinstance(network, RigidNet):
        parser.error(f"{args.prior} is a {network.architecture}; expected a rigid")
    if not isinstance(runner, FamiliarityRunner):
        provenance["headless_checksum"] = learned.load(args.prior).checksum

    logs = RobotLogs(*training_split([args.logs]), progress=True)
    how = learned.Augmentation(**provenance["recipe"]["augmentation"])
    with TemporaryDirectory() as cache:
        data, val = (
            open_table(part, network.spec.rate, False, Path(cache), False, exact_axes=True)
            for part in (logs.training, logs.held_back)
        )
        runner, found, _ = logs.finish(network, data, val, how, provenance["steps"], provenance["seed"])
    learned.save(runner, args.output, provenance | found)


if __name__ == "__main__":
    main()
