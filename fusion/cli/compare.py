"""Train every architecture on the same data and budget, and score each on the test sets."""

import argparse
from functools import partial
from pathlib import Path

from fusion.cli import options
from fusion.io.discovery import find, training_split
from learned.comparison.entrants import GROUPS, entrants
from learned.extras import require


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_training(parser)
    add = parser.add_argument
    add("-o", "--out", type=Path, default=Path("runs/compare"), help="default: %(default)s")
    add("--networks", nargs="+", default=["all"], metavar="NAME",
        help=f"architectures, variants, or the groups {', '.join(GROUPS)} (default: all)")  # fmt: skip
    add("--seeds", type=int, default=1, help="runs of resnet, lightnit and cnn-sequential, to show the noise")
    add("--jobs", type=int, default=1, help="networks to train or score at once")
    add("--stage", choices=("train", "score"), help="do only this; the two may run on different machines")
    add("--stride", type=float, help="seconds between a window network's outputs (default: the papers' 0.05)")
    options.add_convention(parser)


def main(args: argparse.Namespace) -> None:
    field = entrants(args.networks, args.seeds)
    train, val = training_split(args.data, args.val)
    tests = [entry for folder in [*args.data, *args.val] for entry in find(folder) if entry.split == "test"]
    require("train", "torch", "onnx", "safetensors")
    if args.stage != "train":
        require("baselines", "sklearn")
        if not tests:
            raise ValueError("no folder has a test split to score on. Add one, or pass --stage train.")

    from learned.comparison.run import require_free, score_all, train_all
    from learned.comparison.scoring import Protocol

    require_free(args.out)
    if args.stage != "score":
        settings = {key: vars(args)[key] for key in ("jobs", "device_attitude", "minutes", "device", "half")}
        train_all(field, train, val, args.out, partial(options.recipe, args), progress=True, **settings)
    if args.stage != "train":
        protocol = Protocol(tests, args.convention, args.device_attitude, args.stride)
        print(score_all(field, train, protocol, args.out, jobs=args.jobs, progress=True))
        print(f"wrote report.md and the figures in {args.out}")
