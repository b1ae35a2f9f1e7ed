"""The options that commands share: for reading a log, for scoring, and for training."""

import argparse
import json
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from fusion.evaluation.metrics import CONVENTIONS
from fusion.io.options import SENSORS, ReadOptions
from learned.training.recipe import RECIPES, Recipe

PATH_HELP = "a table, a folder or zip of them, a ROS bag, a ULog, a data set's sequence, or our .h5"


def add_reading(parser: argparse.ArgumentParser, truth: bool = True) -> None:
    """`truth` is one file, and so only for a command that can take one log."""
    parser.set_defaults(truth=None, imu_only=False, without=[])
    add = parser.add_argument_group("what the file does not say").add_argument
    add("--columns", type=_columns, help="t,gx,gy,gz,ax,ay,az in the table's order, or t=NAME,gx=NAME,...")
    add("--time-unit", metavar="UNIT", help="s, ms, us, ns, or the seconds in one count")
    add("--gyro-unit", metavar="UNIT", help="rad/s, deg/s, or the rad/s in one count")
    add("--accel-unit", metavar="UNIT", help="m/s2, g, mg, or the m/s2 in one count")
    add("--accel-sign", type=int, choices=(1, -1), help="-1 if it reads -1 g along up, as an iPhone does")
    add("--rate", type=float, metavar="HZ", help="for a table with no time column")
    roles = "a bag's imu, magnetometer, gnss, barometer, wheels, pose or truth; may be repeated"
    add("--topic", dest="topics", action="append", default=[], metavar="[ROLE=]NAME", help=roles)
    add("--clock", choices=("header", "bag"), default="header", help="which of a bag's stamps to use")
    if truth:
        add("--truth", type=Path, metavar="FILE", help="the true path, as TUM or CSV, on the log's clock")


def add_switches(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("sensors to leave out").add_argument
    add("--imu-only", action="store_true", help="all of these")
    for sensor in SENSORS:
        add(f"--no-{sensor}", dest="without", action="append_const", const=sensor)


def reading(args: argparse.Namespace) -> ReadOptions:
    chosen = {field.name: getattr(args, field.name) for field in fields(ReadOptions)}
    chosen["without"] = SENSORS if args.imu_only else args.without
    return ReadOptions(**chosen)


def _columns(text: str) -> list[str] | dict[str, str]:
    names = [name.strip() for name in text.split(",")]
    if "=" not in text:
        return names
    if not all("=" in name for name in names):
        raise argparse.ArgumentTypeError("expected names in order, or only NEW=OLD pairs")
    return dict(name.split("=", 1) for name in names)


def add_scoring(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--prior", help="a shipped name, a path, or none (default: pedestrian, where it suits)")
    add("--noise", help="phone, consumer, industrial, tactical, or a Kalibr or EuRoC .yaml")
    add("--device-attitude", action="store_true",
        help="network only: use the device's attitude, as the papers do")  # fmt: skip
    add_convention(parser)


def add_convention(parser: argparse.ArgumentParser) -> None:
    text = "ronin, as in the papers, is 1/√2 of euclidean"
    parser.add_argument("--convention", choices=CONVENTIONS, default="euclidean", help=text)


def add_training(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", nargs="+", type=Path,
        help="folders of recordings with truth; a test split is never trained on")  # fmt: skip
    add("--val", nargs="+", action="extend", type=Path, default=[], metavar="FOLDER",
        help="more folders, never trained on")  # fmt: skip
    add("--recipe", choices=RECIPES, default="fast", help="ours, or the papers' (default: fast)")
    add("--minutes", type=float, help="time budget for a network")
    add("--steps", type=int, help="step budget for a network")
    add_pairs(parser, "--set", "change the recipe: batch_seconds=512")
    add("--device", help="cpu or cuda (default: cuda when present)")
    add("--device-attitude", action="store_true", help="level by the device's own attitude, as the papers do")
    add("--half", action="store_true", help="store the weights in 16 bits")


def add_pairs(parser: argparse.ArgumentParser, flag: str, text: str) -> None:
    parser.add_argument(
        flag, nargs="+", action="extend", type=_pair, default=[], metavar="NAME=VALUE", help=text
    )


def _pair(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    try:
        return name, json.loads(value.lower())
    except ValueError:
        return name, value


def recipe(args: argparse.Namespace, architecture: str, **task: Any) -> Recipe:
    """`task` goes to `Recipe.preset`."""
    chosen = replace(Recipe.preset(args.recipe, architecture, **task), steps=args.steps)
    known = vars(chosen) | vars(chosen.augmentation)
    for name, value in args.set:
        if name not in known or name == "augmentation":
            raise ValueError(f"a recipe has no {name!r}; it has {', '.join(known)}.")
        kind: Any = str if isinstance(known[name], str) else int | float
        if not isinstance(value, kind):
            raise ValueError(f"{name} is {value!r}; expected something like {known[name]!r}.")
        if name in vars(chosen):
            chosen = replace(chosen, **{name: value})
        else:
            chosen = replace(chosen, augmentation=replace(chosen.augmentation, **{name: value}))
    return chosen
