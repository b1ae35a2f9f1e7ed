"""Every run of some rows, in one job for each recording."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

from benchmarks.scenarios import sources
from benchmarks.scenarios.modes import MODES
from benchmarks.scenarios.prior import Replay
from benchmarks.scenarios.scoring import samples_of, score
from benchmarks.scenarios.situations import clip


class Result(NamedTuple):
    row: str
    mode: str
    seed: int
    error: float | None = None
    coverage: float | None = None
    failure: str | None = None


def run(rows, modes=tuple(MODES), seeds=None, jobs=1):
    """`seeds` replaces each row's own number of runs."""
    work = defaultdict(list)
    for row in rows:
        for seed in range(seeds or row.runs):
            work[sources.take(row.sources, seed)].append((row, seed))
    longest_first = sorted(work.items(), key=lambda job: -len(job[1]))
    done = Parallel(jobs, batch_size=1)(delayed(_run_take)(*job, modes) for job in longest_first)
    return sorted(result for results in done for result in results)


def case_of(row, seed, recording, prior):
    rng = np.random.default_rng(seed)
    case = clip(recording, prior if row.has_prior else None, row.seconds, rng)
    for step in row.steps:
        case = step(case, rng)
    return case


def _run_take(take, runs, modes):
    recording, results = sources.load(take), []
    prior = Replay.of(recording) if any(row.has_prior for row, _ in runs) else None
    for row, seed in runs:
        case = case_of(row, seed, recording, prior)
        results += [Result(row.name, mode, seed, *_attempt(case, mode)) for mode in modes]
    return results


def _attempt(case, mode):
    try:
        return [float(f"{figure:.6g}") for figure in score(case, MODES[mode](case, samples_of(case)))]
    except Exception as error:  # whatever went wrong, the table reports it
        return None, None, f"{type(error).__name__}: {error}"
