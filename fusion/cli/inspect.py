"""Show a log's sensors, units, rate, gaps, clipping and rest, and whether the shipped prior suits it."""

import argparse
from pathlib import Path

import learned
from fusion.cli import reading_options
from fusion.io.reading import read_quietly
from fusion.pipeline.inspection import inspect


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", type=Path, help=reading_options.PATH_HELP)
    reading_options.configure(parser)
    reading_options.add_switches(parser)


def main(args: argparse.Namespace) -> None:
    print(inspect(read_quietly(args.path, reading_options.options(args)), learned.load))
