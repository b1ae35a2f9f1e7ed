"""The options of every command that reads a log."""

import argparse
from dataclasses import fields
from pathlib import Path

from fusion.io.options import ReadOptions
from fusion.io.sensors import SENSORS

PATH_HELP = "a table, a folder or zip of them, a ROS bag, a ULog, a data set's sequence, or our .h5"


def configure(parser: argparse.ArgumentParser, truth: bool = True) -> None:
    """`truth` is one file, and so only for a command that can take one log."""
    parser.set_defaults(truth=None, imu_only=False, without=[])
    add = parser.add_argument_group("what the file does not say").add_argument
    add("--columns", type=_columns, help="t,gx,gy,gz,ax,ay,az in the table's order, or t=NAME,gx=NAME,...")
    add("--time-unit", metavar="UNIT", help="s, ms, us, ns, or the seconds in one count")
    add("--gyro-unit", metavar="UNIT", help="rad/s, deg/s, or the rad/s in one count")
    add("--accel-unit", metavar="UNIT", help="m/s2, g, mg, or the m/s2 in one count")
    add("--accel-sign", type=int, choices=(1, -1), help="-1 if it reads -1 g along up, as an iPhone does")
    add("--rate", type=float, metavar="HZ", help="for a table with no time column")
    add(
        "--topic",
        dest="topics",
        action="append",
        default=[],
        metavar="[ROLE=]NAME",
        help="a bag's imu, magnetometer, gnss, barometer, wheels, pose or truth; may be repeated",
    )
    add("--clock", choices=("header", "bag"), default="header", help="which of a bag's stamps to use")
    if truth:
        add("--truth", type=Path, metavar="FILE", help="the true path, as TUM or CSV, on the log's clock")


def add_switches(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("sensors to leave out").add_argument
    add("--imu-only", action="store_true", help="all of these")
    for sensor in SENSORS:
        add(f"--no-{sensor}", dest="without", action="append_const", const=sensor)


def options(args: argparse.Namespace) -> ReadOptions:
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
