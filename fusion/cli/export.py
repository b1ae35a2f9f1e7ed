"""Write a network as an ONNX file, live state included, that runs without torch."""

import argparse
from pathlib import Path

import learned
from fusion.cli import options
from learned.extras import require


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", help="a prior's name or file, a training run's folder or checkpoint, "
        "one of RoNIN's checkpoints, or an architecture's name")  # fmt: skip
    add("-o", "--out", type=Path, help="the file to write (default: the source's name, with .onnx)")
    add("--untrained", action="store_true", help="take the architecture, not the shipped prior of that name")
    options.add_pairs(parser, "--option", "an option of the architecture: head=3d")
    add("--half", action="store_true", help="store the weights in 16 bits")


def main(args: argparse.Namespace) -> None:
    require("train", "torch", "onnx", "safetensors")
    from learned.export.conversion import convert

    out = args.out or Path(f"{Path(args.source).absolute().stem}.onnx")
    if out.suffix.lower() != ".onnx":
        raise ValueError(f"--out is {out}; expected a file name that ends in .onnx.")
    if out.resolve() == Path(args.source).resolve():
        raise ValueError(f"that would overwrite {args.source}; name another file with --out.")
    convert(args.source, out, untrained=args.untrained, options=dict(args.option), half=args.half)
    prior = learned.load(out)
    weights = "random weights" if prior.info["provenance"].get("steps") == 0 else "trained"
    print(
        f"wrote {out}: {prior.info['architecture']}, {weights}, {out.stat().st_size / 1e6:.1f} MB; "
        f"{prior.frame} axes at {prior.rate:g} Hz, {len(prior.initial_state)} state tensors"
    )
