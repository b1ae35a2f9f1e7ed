"""Train a velocity prior on recordings with truth. The same command resumes an interrupted run."""

import argparse
import os
from pathlib import Path

import learned
from fusion.cli import options
from fusion.io.discovery import training_split
from learned.training.platforms import PLATFORMS, platform_and_architecture


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_training(parser)
    add = parser.add_argument
    add("-o", "--out", type=Path, help="the run's folder (default: runs/ARCHITECTURE)")
    add("--platform", choices=PLATFORMS,
        help="rigid: an IMU on a robot, with any kind of truth (default: pedestrian)")  # fmt: skip
    add("--from", dest="start_from", metavar="PRIOR", help="fine-tune this prior: a shipped name, or a path")
    add("-a", "--architecture", choices=learned.architectures(), metavar="NAME",
        help="one of %(choices)s (default: the platform's)")  # fmt: skip
    options.add_pairs(parser, "--option", "an option of the architecture: smoothing=1")
    add("--seed", type=int, default=0)
    add("--compile", action="store_true", help="use torch.compile, which pays off in a long GPU run")
    add("--cache", type=Path, help="where the prepared data goes (default: in the run's folder)")
    options.add_reading(parser, truth=False)


def main(args: argparse.Namespace) -> None:
    platform, architecture = platform_and_architecture(args.platform, args.architecture, args.start_from)
    out = args.out or Path("runs") / architecture
    path = learned.train(
        *training_split(args.data, args.val, options.reading(args)),
        out,
        platform=platform,
        start_from=args.start_from,
        architecture=architecture,
        options=dict(args.option),
        recipe=options.recipe(args, architecture, platform=platform, fine_tuning=args.start_from is not None),
        minutes=args.minutes,
        seed=args.seed,
        device=args.device,
        device_attitude=args.device_attitude,
        cache=args.cache,
        half=args.half,
        compile=args.compile,
        progress=True,
    )
    if os.environ.get("RANK", "0") == "0":
        if platform == "rigid":
            print(path.with_name("report.md").read_text("utf-8"))
        made = learned.load(path).info["provenance"]
        print(
            f"{made['steps']} steps in {made['seconds']:.0f} s on {made['hardware']}; "
            f"validation loss {made['validation_loss']}\nwrote {path}"
        )
