"""The networks to compare, by name."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from learned.models.catalog import architectures

# The rows of Liu's Tables 1 and 2 that are options of an architecture. A name is ARCHITECTURE.VARIANT.
_ABLATION: dict[str, dict[str, Any]] = {
    "resnet.smoothing": {"smoothing": 1.0},
    "resnet.skips": {"skip": "2-alpha"},
    "cnn-sequential.only-skips": {"smoothing": 0.0},
    "cnn-sequential.only-smoothing": {"skip": "plain"},
    "cnn-sequential.neither": {"smoothing": 0.0, "skip": "plain"},
}
_OTHER_ROWS: dict[str, dict[str, Any]] = {
    "resnet.smoothing-half": {"smoothing": 0.5},
    "transformer.dropout-tenth": {"dropout": 0.1},
    "transformer.patch-20": {"patch": 20},
    "transformer.patch-25": {"patch": 25},
    "transformer.1-alpha": {"skip": "1-alpha"},
    "conv-stacked.kernel-7": {"kernel": 7},
    "conv-stacked.kernel-25": {"kernel": 25},
    "cnn-sequential.conv-maxpool": {"cnn": "conv-maxpool"},
    "cnn-sequential.conv-maxpool-3conv": {"cnn": "conv-maxpool-3conv"},
    "cnn-parallel.conv-maxpool-5conv": {"cnn": "conv-maxpool-5conv"},
    "cnn-parallel.conv-maxpool-5conv-wide": {"cnn": "conv-maxpool-5conv-wide"},
    "cnn-parallel.conv-maxpool-5conv-24": {"cnn": "conv-maxpool-5conv-24"},
}
VARIANTS = _ABLATION | _OTHER_ROWS
GROUPS = {
    "all": [*(name for name in architectures() if name != "rigid"), *_ABLATION],
    "liu": ["resnet", "transformer", "conv-stacked", "cnn-sequential", "cnn-parallel", *VARIANTS],
    "ltnin": ["ionet", "resnet", "lstm-plain", "tcn", "lightnit-s", "lightnit-r", "lightnit"],
}
# The papers' claims rest on these three, so they are the ones that are trained more than once.
REPEATED = ("resnet", "lightnit", "cnn-sequential")


@dataclass(frozen=True)
class Entrant:
    name: str
    seed: int = 0

    @property
    def architecture(self) -> str:
        return self.name.partition(".")[0]

    @property
    def options(self) -> dict[str, Any]:
        return VARIANTS.get(self.name, {})

    @property
    def folder(self) -> str:
        return f"{self.name}.seed-{self.seed}" if self.seed else self.name


def entrants(names: Sequence[str], seeds: int = 1) -> list[Entrant]:
    """The runs for these names of networks, variants and groups."""
    known = [*architectures(), *VARIANTS]
    chosen = {member for name in names for member in GROUPS.get(name, [name])}
    if unknown := chosen.difference(known):
        raise ValueError(f"there is no network {min(unknown)!r}; choose from {', '.join([*GROUPS, *known])}.")
    if seeds < 1:
        raise ValueError(f"seeds is {seeds}; expected 1 or more.")
    ordered = sorted(chosen, key=lambda name: (known.index(Entrant(name).architecture), known.index(name)))
    return [Entrant(name, seed) for name in ordered for seed in range(seeds if name in REPEATED else 1)]
