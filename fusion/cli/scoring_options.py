"""The options that `run` and `evaluate` share."""

import argparse

import learned
from fusion.evaluation.metrics import CONVENTIONS
from fusion.measurements.mean_velocity import VelocityPrior


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--prior", help="a shipped name, a path, or none (default: pedestrian, where it suits)")
    add("--noise", help="phone (default), consumer, industrial, tactical, or a Kalibr or EuRoC .yaml")
    add(
        "--device-attitude",
        action="store_true",
        help="network only: use the device's attitude, as the papers do",
    )
    add_convention(parser)


def prior(args: argparse.Namespace) -> VelocityPrior | None:
    return None if args.prior == "none" else learned.load(args.prior or "pedestrian")


def add_convention(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--convention",
        choices=CONVENTIONS,
        default="euclidean",
        help="ronin, as in the papers, is 1/√2 of euclidean",
    )
