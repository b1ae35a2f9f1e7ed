"""Show a log's sensors, units, rate, gaps, clipping and rest, and whether the shipped prior suits it."""

import argparse
from pathlib import Path

import learned
from fusion.cli import options
from fusion.io.reading import read_quietly
from fusion.pipeline.inspection import Inspection


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", type=Path, help=options.PATH_HELP)
    options.add_reading(parser)
    options.add_switches(parser)


def main(args: argparse.Namespace) -> None:
    print(Inspection(read_quietly(args.path, options.reading(args)), learned.load))
