"""Whatever holds a network, written as a prior's file."""

from os import PathLike
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from learned.export import checkpoint
from learned.export.restore import restored
from learned.export.writing import PRIOR, save
from learned.models.base import Runner
from learned.models.catalog import architectures, build
from learned.runtime.files import shipped


def convert(
    source: str | PathLike[str],
    path: str | PathLike[str],
    *,
    untrained: bool = False,
    options: dict[str, Any] | None = None,
    half: bool = False,
) -> None:
    """Write anything that `learned.load` takes, a training run that is not finished, or an architecture.

    An architecture gets `options` and random weights. A shipped prior of its name wins, unless `untrained`.
    """
    PRIOR.require_free(Path(path))
    given = Path(source)
    if given.is_dir() and not (given / "prior.onnx").exists() and (given / checkpoint.NAME).exists():
        given = given / checkpoint.NAME
    if untrained or (source in architectures() and source not in shipped() and not given.exists()):
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            runner, provenance = Runner(build(str(source), **options or {})), {"steps": 0}
    elif options:
        raise ValueError(f"{source} is trained, so its options are fixed; leave out {min(options)}.")
    elif given.suffix == ".safetensors":
        runner, provenance = _from_checkpoint(given)
    else:
        runner, provenance = restored(source)
    save(runner, path, provenance, half=half)


def _from_checkpoint(path: Path) -> tuple[Runner, dict[str, Any]]:
    """The best weights so far, or before the first validation the latest. Nothing calibrates them."""
    try:
        record = checkpoint.read_record(path)
        settings, progress = record["settings"], record["progress"]
    except (KeyError, TypeError):
        raise ValueError(f"{path} was not written by fusion train; expected its {checkpoint.NAME}.") from None
    network = build(settings["architecture"], **settings["options"])
    prefix = "modules/best." if progress["curve"] else "modules/average."
    stored = safetensors.torch.load_file(path)
    network.load_state_dict({key: stored[prefix + key] for key in network.state_dict()})
    provenance = {"recipe": settings["recipe"], "seed": settings["seed"], "steps": progress["step"]}
    return Runner(network), provenance
