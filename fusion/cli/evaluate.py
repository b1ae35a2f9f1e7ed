"""Score strapdown, network-only and fused runs on folders of recordings, set by set, from the IMU alone."""

import argparse
from pathlib import Path

import learned
from fusion.cli import options
from fusion.evaluation.metrics import Scores, summarize
from fusion.evaluation.modes import score_modes, three_modes
from fusion.evaluation.tables import score_table
from fusion.io.discovery import SPLITS, find, scoring_split
from fusion.pipeline.planning import ON_FOOT, noise_for


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folders", nargs="+", type=Path, metavar="FOLDER")
    add("--split", choices=SPLITS, help="default: test, or everything in a folder that has none")
    options.add_scoring(parser)
    options.add_reading(parser, truth=False)


def main(args: argparse.Namespace) -> None:
    from tqdm import tqdm

    reading = options.reading(args)
    entries = [entry for folder in args.folders for entry in scoring_split(find(folder, reading), args.split)]
    if not entries:
        raise ValueError(f"there are no recordings in a {args.split} split.")
    prior = None if args.prior == "none" else learned.load(args.prior or ON_FOOT)
    noise = noise_for(args.noise)
    results: dict[tuple[str, str], list[Scores]] = {}
    for entry in tqdm(entries, unit="recording", leave=False, disable=None):
        recording = entry.read()
        with entry.blamed():
            modes = three_modes(recording, prior, noise=noise, device_attitude=args.device_attitude)
            for mode, scores in score_modes(modes, recording.truth, args.convention).items():
                results.setdefault((entry.title, mode), []).append(scores)
    rows: dict[tuple[str, ...], Scores] = {
        (f"{name} ({len(scores)})", mode): summarize(scores) for (name, mode), scores in results.items()
    }
    print(score_table(rows, ["set (recordings)", "mode"]))
