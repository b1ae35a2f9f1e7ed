"""Turn a log at rest into the filter's noise settings."""

import argparse
from pathlib import Path

from tabulate import tabulate

from fusion.cli import options
from fusion.io.figures import FIGURE
from fusion.io.reading import read


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("recording", type=Path, help="a log of the IMU lying still, the longer the better")
    add("--plot", type=Path, metavar="IMAGE", help="also draw the curves, to a .png or .pdf")
    add("--start", type=float, default=-float("inf"), help="ignore what is before this t, in s")
    add("--end", type=float, default=float("inf"), help="ignore what is after this t, in s")
    options.add_reading(parser, truth=False)
    parser.set_defaults(imu_only=True)


def main(args: argparse.Namespace) -> None:
    from fusion.allan import UNITS, allan_deviation

    if args.plot:
        FIGURE.require_free(args.plot)
    recording = read(args.recording, **vars(options.reading(args)))
    result = allan_deviation(recording.between(args.start, args.end))
    terms = {"gyro": result.gyro_terms, "accel": result.accel_terms}
    rows = [[f"{name} ({unit})", *terms[name]] for name, unit in UNITS.items()]
    print(tabulate(rows, ["", "white (/√Hz)", "bias instability", "bias walk (/√s)"], floatfmt=".2e"))
    settings = ", ".join(f"{name}={value:.2e}" for name, value in vars(result.noise).items())
    print(f"\nfusion.ImuNoise({settings})")
    print("These hold at rest. In motion, vibration and scale errors call for larger gyro and accel.")
    if args.plot:
        result.plot(args.plot)
