"""What a rigid platform adds to a training run: labels before it, and settings and scores after it."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fusion.io.files import replacing
from learned.runtime.prior import LearnedPrior
from learned.training.report import REPORT, report
from learned.training.scoring import mode_scores
from learned.training.table import Source, split
from learned.training.truth.labelling import labelled
from learned.training.tuning import stretches_of, tune


class Robot:
    """A robot's logs, labelled and split."""

    def __init__(self, training: Sequence[Source], validation: Sequence[Source], progress: bool) -> None:
        self._logs = labelled([*training, *validation], progress)
        recordings = [log.recording for log in self._logs]
        given = recordings[: len(training)], recordings[len(training) :]
        self.training, self.held_back = given if validation else split(recordings)
        self._stretches = stretches_of(self.held_back)

    def assess(self, prior: LearnedPrior, report_path: Path) -> dict[str, Any]:
        """Choose the filter's settings, score with them and write the report. Returns what to store."""
        prior.noise, prior.errors = tune(prior, self._stretches)
        scores = mode_scores(prior, self.held_back)
        names = [log.name for log in self._logs if log.recording in self.held_back]
        with replacing(report_path, REPORT) as scratch:
            scratch.write_text(report(self._logs, names or ["the end of the log"], scores), "utf-8")
        return {"filter": {"noise": asdict(prior.noise), "errors": asdict(prior.errors)}, "held_back": scores}
