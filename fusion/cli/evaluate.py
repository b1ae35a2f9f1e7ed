"""Score strapdown, network-only and fused runs on folders of recordings, set by set, from the IMU alone."""

import argparse
from pathlib import Path

from fusion.cli import reading_options, scoring_options
from fusion.evaluation.metrics import Scores, summarize
from fusion.evaluation.modes import score_modes, three_modes
from fusion.evaluation.tables import score_table
from fusion.io.discovery import SPLITS, find, scoring_split
from fusion.pipeline.planning import noise_for


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument(
        "--split", choices=SPLITS, help="default: test, or everything in a folder that has none"
    )
    scoring_options.configure(parser)
    reading_options.configure(parser, truth=False)


def main(args: argparse.Namespace) -> None:
    from tqdm import tqdm

    reading = reading_options.options(args)
    entries = [entry for folder in args.folders for entry in scoring_split(find(folder, reading), args.split)]
    if not entries:
        raise ValueError(f"there are no recordings in a {args.split} split.")
    prior, noise = scoring_options.prior(args), noise_for(args.noise)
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
