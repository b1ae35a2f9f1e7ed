"""The options that `train` and `compare` share."""

import argparse
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from learned.training.recipe import RECIPES, Recipe


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "data",
        nargs="+",
        type=Path,
        help="folders of recordings with truth; a test split is never trained on",
    )
    add(
        "--val",
        nargs="+",
        action="extend",
        type=Path,
        default=[],
        metavar="FOLDER",
        help="more folders, never trained on",
    )
    add("--recipe", choices=RECIPES, default="fast", help="ours, or the papers' (default: fast)")
    add("--minutes", type=float, help="time budget for a network")
    add("--steps", type=int, help="step budget for a network")
    add(
        "--set",
        nargs="+",
        action="extend",
        type=setting,
        default=[],
        metavar="NAME=VALUE",
        help="change the recipe: batch_seconds=512",
    )
    add("--device", help="cpu or cuda (default: cuda when present)")
    add("--device-attitude", action="store_true", help="level by the device's own attitude, as the papers do")
    add("--half", action="store_true", help="store the weights in 16 bits")


def setting(text: str) -> tuple[str, Any]:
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
    fields = vars(chosen) | vars(chosen.augmentation)
    for name, value in args.set:
        if name not in fields or name == "augmentation":
            raise ValueError(f"a recipe has no {name!r}; it has {', '.join(fields)}.")
        kind: Any = str if isinstance(fields[name], str) else int | float
        if not isinstance(value, kind):
            raise ValueError(f"{name} is {value!r}; expected something like {fields[name]!r}.")
        if name in vars(chosen):
            chosen = replace(chosen, **{name: value})
        else:
            chosen = replace(chosen, augmentation=replace(chosen.augmentation, **{name: value}))
    return chosen
