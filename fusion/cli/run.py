"""Turn each log into a folder with its trajectory, plots, settings, and scores where there is truth."""

import argparse
import math
import sys
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

import fusion
import learned
from fusion.cli import options
from fusion.evaluation.modes import FUSED
from fusion.evaluation.tables import score_table
from fusion.kernels.layout import PLATFORMS
from fusion.mounting import Mounting
from fusion.pipeline.results import name_of
from fusion.pipeline.runs import Outcome, run_log, run_logs
from fusion.pipeline.settings import FILES, Settings


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="PATH", help=options.PATH_HELP)
    add("-o", "--out", type=Path,
        help="the folder to write (default: results/NAME), or the parent of several")  # fmt: skip
    add("--format", dest="formats", action="append", choices=FILES, default=[],
        help="also write this; may be repeated")  # fmt: skip
    add("--frame", choices=("imu", "body"), default="imu", help="whose track to write (default: imu)")
    add("--smooth", action="store_true", help="let each row use the whole log, not only its past")
    add("--platform", choices=PLATFORMS, help="whose motion model to use (default: found from the fixes)")
    add("--no-learned-speed", dest="learned_speed", action="store_false",
        help="do not learn a car's speed from its vibration")  # fmt: skip
    add("--planar", action="store_true", help="the body stays on one level floor")
    add("--declination", type=float, metavar="DEG",
        help="east of true north; the magnetometer then gives north")  # fmt: skip
    add("--mount-rpy", nargs=3, type=float, metavar="DEG",
        help="the IMU's roll, pitch and yaw on the body, as in a URDF")  # fmt: skip
    add("--mount-xyz", nargs=3, type=float, metavar="M", help="its place on the body: forward, left, up")
    add(
        "--gnss-sigma",
        type=float,
        metavar="M",
        help="the fixes' standard deviation (default: the log's, or 5)",
    )
    add("--gnss-delay", type=float, metavar="S", help="how late the receiver's stamps are (default: found)")
    add("--gnss-lever-arm", nargs=3, type=float, metavar="M", help="the antenna's place on the body")
    add("-j", "--jobs", type=int, default=-1, help="logs at a time (default: one for each core)")
    options.add_scoring(parser)
    options.add_reading(parser)
    options.add_switches(parser)


def main(args: argparse.Namespace) -> None:
    settings = _settings(args)
    if len(args.paths) > 1:
        return _run_many(args, settings)
    (path,) = args.paths
    outcome = run_log(path, args.out or Path("results", name_of(path)), learned.load, settings)
    print(f"{path}: {outcome.log}", *(f"note: {one}" for one in outcome.notes), sep="\n")
    if outcome.calibration:
        print(f"calibration: {outcome.calibration}")
    print(f"fused {outcome.sources}\n{outcome.diagnostics}".strip())
    if outcome.scores:
        table = score_table({(mode,): row for mode, row in outcome.scores.items()}, ["mode"])
        print(f"\n{table}\nThe fused track is {outcome.alignment}.\n")
    else:
        print("no truth, so no scores")
    print(f"wrote {', '.join(outcome.files)} in {outcome.folder}", flush=True)
    for caution in outcome.cautions:
        print(f"fusion: warning: {caution}", file=sys.stderr)


def _run_many(args: argparse.Namespace, settings: Settings) -> None:
    from tqdm import tqdm

    if args.jobs == 0:
        raise ValueError("--jobs is 0; expected 1 or more, or -1 for every core.")
    # Any compiling is then done once, and here, where it is announced.
    fusion.three_modes(fusion.Recording(np.zeros(1), np.zeros((1, 3)), np.ones((1, 3))), None)
    outcomes = run_logs(args.paths, args.out or Path("results"), learned.load, settings, args.jobs)
    failures = []
    for outcome in tqdm(outcomes, total=len(args.paths), unit="log", leave=False, disable=None):
        failures.append(outcome.error is not None)
        tqdm.write(_brief(outcome), sys.stderr if outcome.error else sys.stdout)
    if any(failures):
        raise ValueError(f"{sum(failures)} of {len(failures)} logs failed.")


def _brief(outcome: Outcome) -> str:
    if outcome.error:
        return f"{outcome.path}: failed: {outcome.error}"
    score = f"; {outcome.scores[FUSED]}" if outcome.scores else ""
    remarks = [f"  note: {one}" for one in outcome.notes] + [f"  warning: {one}" for one in outcome.cautions]
    return "\n".join([f"{outcome.path}: fused {outcome.sources}{score}; wrote {outcome.folder}", *remarks])


def _settings(args: argparse.Namespace) -> Settings:
    """Most options are settings of the same name."""
    chosen: dict[str, Any] = vars(args) | {"reading": options.reading(args), "mounting": None}
    if args.mount_rpy or args.mount_xyz:
        rotation = Rotation.from_euler("xyz", args.mount_rpy or [0, 0, 0], degrees=True)
        chosen["mounting"] = Mounting(rotation, args.mount_xyz or [0, 0, 0])
    if args.declination is not None:
        chosen["declination"] = math.radians(args.declination)
    return Settings(**{field.name: chosen[field.name] for field in fields(Settings)})
