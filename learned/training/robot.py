"""What a rigid platform adds to a run: labels before it, and after it a head, settings and scores."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from learned.models.base import Network, Runner, wrap
from learned.models.familiarity import FamiliarityRunner
from learned.models.rigid import RigidNet
from learned.training.recipe import Augmentation
from learned.training.report import report
from learned.training.robot_familiarity import fitted_head
from learned.training.scoring import mode_scores
from learned.training.stretches import SHORTEST, stretches_of
from learned.training.table import Source, Table, split
from learned.training.truth.labelling import labelled
from learned.training.tuning import tune


class RobotLogs:
    def __init__(self, training: Sequence[Source], validation: Sequence[Source], progress: bool) -> None:
        self._logs = labelled([*training, *validation], progress)
        recordings = [log.recording for log in self._logs]
        given = recordings[: len(training)], recordings[len(training) :]
        self.training, self.held_back = given if validation else split(recordings)
        self._stretches = stretches_of(self.held_back), stretches_of(self.training)
        if not self._stretches[0]:
            raise ValueError(f"no held-back log has over {SHORTEST:g} s of truth. Validate on longer ones.")

    def finish(
        self, network: Network, data: Table, val: Table, how: Augmentation, steps: int, seed: int
    ) -> tuple[Runner, dict[str, Any], str]:
        """For a network that took `steps`: the graph to save, more of its provenance, and the report."""
        runner = Runner(network.cpu())
        if isinstance(network, RigidNet):
            runner = FamiliarityRunner(network, fitted_head(network, data, val, how, steps, seed))
        prior = wrap(runner)
        prior.noise, prior.errors = noise, errors = tune(prior, *self._stretches)
        scores = mode_scores(prior, self.held_back)
        names = [log.name for log in self._logs if log.recording in self.held_back]
        found = {"filter": {"noise": asdict(noise), "errors": asdict(errors)}, "held_back": scores}
        return runner, found, report(self._logs, names or ["the end of the log"], scores)
