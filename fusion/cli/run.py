"""Turn one recording into a trajectory, a plot, and scores where there is truth."""

import argparse
import json
import math
import time
from dataclasses import asdict
from pathlib import Path

import fusion
from fusion.cli import scoring_options
from fusion.evaluation.modes import FUSED, score_modes
from fusion.evaluation.tables import score_table
from fusion.io import oxiod, ridi, ronin
from fusion.io.files import replacing


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("path", type=Path, help="an .h5 recording, a RoNIN or RIDI sequence folder, or an OxIOD imuK.csv")
    add("-o", "--out", type=Path, help="the folder to write (default: results/NAME)")
    add("--imu-only", action="store_true", help="ignore any position and velocity fixes in the file")
    scoring_options.configure(parser)


def main(args: argparse.Namespace) -> None:
    recording = fusion.read(args.path)
    name = _name_of(args.path.absolute())
    out = args.out or Path("results") / name
    aiding = () if args.imu_only else recording.measurements
    print(f"{args.path}: {recording}")
    if args.prior is None:
        platform = recording.info.get("platform", "pedestrian")
        args.prior = "pedestrian" if platform in ("pedestrian", "rig") else "none"
        if args.prior == "none" and not aiding:
            raise ValueError(
                f"no shipped prior suits a {platform}, and there are no fixes. Choose with --prior."
            )
    prior = scoring_options.prior(args)
    sources = [f"the prior {args.prior}"] * (prior is not None) + [series.name for series in aiding]
    print(f"fusing the IMU with {', '.join(sources) or 'nothing'}")
    began = time.perf_counter()
    modes = fusion.three_modes(
        recording, prior, aiding, noise=args.noise, device_attitude=args.device_attitude
    )
    for sensor, counts in modes[FUSED].outcomes.items():
        print(f"{sensor}: {', '.join(f'{count} {reason}' for reason, count in counts.items())}")
    summary = {key: str(value) for key, value in vars(args).items() if key != "main"}
    report = {"settings": summary, "seconds": round(time.perf_counter() - began, 3), "scores": {}}

    modes[FUSED].save(out / "trajectory.tum")
    truth = recording.truth if recording.truth and recording.truth.attitude_wxyz is not None else None
    if truth is None:
        print("no truth with attitude, so no scores")
    else:
        scores = score_modes(modes, truth, args.convention)
        print(f"\n{score_table({(mode,): row for mode, row in scores.items()}, ['mode'])}\n")
        report["scores"] = {
            mode: {key: value for key, value in asdict(row).items() if value is not math.nan}
            for mode, row in scores.items()
        }
    fusion.plot(modes, out / "trajectory.png", truth, title=name)
    with replacing(out / "run.json") as scratch:
        scratch.write_text(json.dumps(report, indent=2))
    print(f"wrote trajectory.tum, trajectory.png and run.json in {out}")


def _name_of(path: Path) -> str:
    """The public data sets give every sequence's file the same name, so theirs come from the folders."""
    if oxiod.is_take(path):
        return "-".join([*path.parts[1:][-4:-2], path.stem])
    if path.name in (*ronin.FILES, ridi.TABLE.name):
        return (path.parents[1] if path.parent.name == ridi.TABLE.parent.name else path.parent).name
    return path.stem
