"""Train a velocity prior on recordings with truth. The same command resumes an interrupted run."""

import argparse
import os
from pathlib import Path

import learned
from fusion.cli import reading_options, training_options
from fusion.io.discovery import training_split
from learned.training.platforms import PLATFORMS, platform_and_architecture


def configure(parser: argparse.ArgumentParser) -> None:
    training_options.configure(parser)
    add = parser.add_argument
    add("-o", "--out", type=Path, help="the run's folder (default: runs/ARCHITECTURE)")
    add("--platform", choices=PLATFORMS,
        help="rigid: an IMU on a robot, with any kind of truth (default: pedestrian)")  # fmt: skip
    add("--from", dest="start_from", metavar="PRIOR", help="fine-tune this prior: a shipped name, or a path")
    add("-a", "--architecture", choices=learned.architectures(), metavar="NAME",
        help="one of %(choices)s (default: the platform's)")  # fmt: skip
    add("--option", nargs="+", action="extend", type=training_options.setting, default=[],
        metavar="NAME=VALUE", help="an option of the architecture: smoothing=1")  # fmt: skip
    add("--seed", type=int, default=0)
    add("--compile", action="store_true", help="use torch.compile, which pays off in a long GPU run")
    add("--cache", type=Path, help="where the prepared data goes (default: in the run's folder)")
    reading_options.configure(parser, truth=False)


def main(args: argparse.Namespace) -> None:
    platform, architecture = platform_and_architecture(args.platform, args.architecture, args.start_from)
    task = {"platform": platform, "fine_tuning": args.start_from is not None}
    out = args.out or Path("runs") / architecture
    path = learned.train(
        *training_split(args.data, args.val, reading_options.options(args)),
        out,
        platform=platform,
        start_from=args.start_from,
        architecture=architecture,
        options=dict(args.option),
        recipe=training_options.recipe(args, architecture, **task),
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
