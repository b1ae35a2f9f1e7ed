"""The options that `run` and `evaluate` share."""

import argparse

from fusion.evaluation.metrics import CONVENTIONS


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--prior", default="pedestrian", help="a shipped name or a path (default: pedestrian)")
    add("--noise", default="phone", help="the IMU's grade: phone (default), consumer, industrial or tactical")
    add(
        "--device-attitude",
        action="store_true",
        help="network only: use the device's attitude, as the papers do",
    )
    add_convention(parser)


def add_convention(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--convention",
        choices=CONVENTIONS,
        default="euclidean",
        help="ronin, as in the papers, is 1/√2 of euclidean",
    )
