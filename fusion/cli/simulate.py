"""Write a simulated recording, with its exact truth."""

import argparse
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from fusion.io.files import Output
from fusion.io.hdf5 import is_simulated
from fusion.io.reading import read
from fusion.recording import Recording

MOTIONS = ("walk", "varied-walk", "rig", "drive", "flight", "rest", "circle", "coning", "sculling")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("output", type=Path, help="the .h5 file to write, or with --count a folder")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--motion", choices=MOTIONS, default="walk", help="default: walk")
    source.add_argument("--replay", type=Path, metavar="RECORDING", help="follow this recording's truth")
    add("--duration", type=float, help="in seconds; default: 60, or all of a replay")
    add("--rate", type=float, default=200.0, help="in Hz; default: 200")
    add("--count", type=int, help="write this many recordings, with seeds rising from --seed")
    add("--seed", type=int, default=0, help="default: 0")
    add("--placement", help="for a walk: held, swung, pocket, bag, trolley, body, head, ear or waved")
    add("--imu", default="phone", help="phone (default), consumer, industrial, tactical, perfect")
    add("--fixes", type=float, metavar="SIGMA", help="add 1 Hz position fixes with this noise, in m")
    add("--mag", action="store_true", help="add a magnetometer")
    add("--overwrite", action="store_true", help="replace even a real recording")


def main(args: argparse.Namespace) -> None:
    if args.count is None:
        _require_free([args.output], args)
        recording = _simulated(args, args.seed)
        recording.save(args.output, overwrite=args.overwrite)
        print(f"{args.output}: {recording!r}")
        return
    if args.count < 1:
        raise ValueError(f"--count is {args.count}; expected 1 or more.")
    paths = [args.output / f"{args.motion}-{args.seed + i:05}.h5" for i in range(args.count)]
    _require_free(paths, args)
    for seed, path in enumerate(paths, args.seed):
        recording = _simulated(args, seed)
        # Training balances its sources, and a folder of one motion is one source.
        labelled = replace(recording, info=recording.info | {"source": f"sim-{args.motion}"})
        labelled.save(path, overwrite=args.overwrite)
    print(f"{args.output}: {args.count} recordings")


def _require_free(paths: list[Path], args: argparse.Namespace) -> None:
    fix = "Choose another name, or give --overwrite."
    for path in [] if args.overwrite else paths:
        Output("a simulated recording", is_simulated).require_free(path, fix)
        if args.replay and path.resolve() == args.replay.resolve():
            raise ValueError(f"{path} is the recording to replay, so it is left alone. {fix}")


def _simulated(args: argparse.Namespace, seed: int) -> Recording:
    import sim

    if args.placement and (args.replay or "walk" not in args.motion):
        raise ValueError("--placement is only for --motion walk and varied-walk; leave it out.")
    duration = 60.0 if args.duration is None else args.duration
    settings = {"seed": seed, "rate": args.rate, "imu": args.imu}
    if args.placement:
        settings["placement"] = args.placement
    closed_forms = {"rest": sim.Rest, "circle": sim.Circle, "coning": sim.Coning, "sculling": sim.Sculling}
    scenes: dict[str, Callable[..., Recording]] = {
        "walk": sim.walk,
        "varied-walk": sim.varied_walk,
        "rig": sim.carried_rig,
        "drive": sim.drive,
        "flight": sim.flight,
    }
    if args.replay:
        truth = read(args.replay).truth
        if truth is None:
            raise ValueError(f"{args.replay} has no truth to replay.")
        recording = sim.record(sim.replay(truth), args.duration, **settings)
    elif args.motion in closed_forms:
        recording = sim.record(closed_forms[args.motion](), duration, **settings)
    else:
        recording = scenes[args.motion](duration, **settings)
    if args.fixes is not None:
        fixes = sim.position_fixes(recording, sigma=args.fixes, seed=seed)
        recording = replace(recording, measurements=(fixes,))
    if args.mag:
        recording = sim.with_magnetometer(recording, seed=seed)
    return recording
