"""Turn a log at rest into the filter's noise settings."""

import argparse
from pathlib import Path

from tabulate import tabulate

from fusion.cli import reading_options
from fusion.io.figures import FIGURE
from fusion.io.reading import read


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recording", type=Path, help="a log of the IMU lying still, the longer the better")
    parser.add_argument("--plot", type=Path, metavar="IMAGE", help="also draw the curves, to a .png or .pdf")
    parser.add_argument(
        "--start", type=float, default=-float("inf"), help="ignore what is before this t, in s"
    )
    parser.add_argument("--end", type=float, default=float("inf"), help="ignore what is after this t, in s")
    reading_options.configure(parser, truth=False)
    parser.set_defaults(imu_only=True)


def main(args: argparse.Namespace) -> None:
    from fusion.allan import UNITS, allan_deviation

    if args.plot:
        FIGURE.require_free(args.plot)
    result = allan_deviation(
        read(args.recording, **vars(reading_options.options(args))).between(args.start, args.end)
    )
    rows = [
        [f"{name} ({UNITS[name]})", *terms]
        for name, terms in zip(UNITS, (result.gyro_terms, result.accel_terms), strict=True)
    ]
    print(tabulate(rows, ["", "white (/√Hz)", "bias instability", "bias walk (/√s)"], floatfmt=".2e"))
    settings = ", ".join(f"{name}={value:.2e}" for name, value in vars(result.noise).items())
    print(f"\nfusion.ImuNoise({settings})")
    print("These hold at rest. In motion, vibration and scale errors call for larger gyro and accel.")
    if args.plot:
        result.plot(args.plot)
