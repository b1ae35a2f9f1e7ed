"""How often the pedestrian prior says that it is out of distribution, and whether its covariance then holds.

python -m benchmarks.familiarity $FUSION_DATA/corpus
"""

import sys
from pathlib import Path

import numpy as np
from tabulate import tabulate

import fusion
import learned
from fusion.evaluation.metrics import summarize
from fusion.priors.running import run_prior
from learned.export.restore import network_of
from scripts.familiarity import scenes

SOURCES = ("ridi", "oxiod", "tyrex", "ilc20", "hinnet", "tumvi", "euroc", "kitti", "nanobench")
SCENES = (scenes.walker, scenes.rest, scenes.trolley, scenes.rig, scenes.robot, scenes.car, scenes.drone)


def sets(corpus):
    for source in SOURCES:
        recordings = [fusion.read(path) for path in sorted((corpus / source / "val").iterdir())]
        yield source, [one for one in recordings if one.info.get("placement") != "trolley"]
        if trolleys := [one for one in recordings if one.info.get("placement") == "trolley"]:
            yield f"{source}, trolley", trolleys
    for scene in SCENES:
        yield f"simulated {scene.__name__}", [scene(np.random.default_rng(900 + i)) for i in range(20)]


def row(name, recordings, wary, plain):
    flags = np.concatenate([run_prior(wary, one).unfamiliar for one in recordings])
    without, within = (
        summarize([fusion.evaluate(fusion.EKF(prior).run(one), one.truth) for one in recordings])
        for prior in (plain, wary)
    )
    return (
        f"{name} ({len(recordings)})",
        flags.mean(),
        without.coverage,
        within.coverage,
        without.ate,
        within.ate,
    )


if __name__ == "__main__":
    priors = learned.load("pedestrian"), learned.wrap(network_of("pedestrian"))
    rows = [row(*named, *priors) for named in sets(Path(sys.argv[1]))]
    headers = [
        "Motion (recordings)",
        "Flagged",
        "In 95% ellipse, no head",
        "With it",
        "ATE, no head",
        "With it",
    ]
    print(tabulate(rows, headers, "pipe", ("", ".1%", ".0%", ".0%", ".2f", ".2f")))
