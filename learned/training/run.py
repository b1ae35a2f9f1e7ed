"""One training run, from recordings to a prior's file."""

import json
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from fusion.io.files import replacing
from learned.export import checkpoint
from learned.export.restore import network_of
from learned.export.writing import save
from learned.models.base import Runner
from learned.models.catalog import build
from learned.models.rigid import RigidNet
from learned.training.hardware import claim
from learned.training.platforms import platform_and_architecture
from learned.training.recipe import Recipe
from learned.training.report import CURVES, REPORT, write_curves
from learned.training.robot import RobotLogs
from learned.training.table import Source, open_table, split
from learned.training.trainer import Progress, Trainer, fit_scales

_VALIDATIONS = 12  # in a run with a cosine schedule


def train(
    recordings: Sequence[Source],
    validation: Sequence[Source],
    out: str | PathLike[str],
    *,
    platform: str | None = None,
    start_from: str | PathLike[str] | None = None,
    architecture: str | None = None,
    options: dict[str, Any] | None = None,
    recipe: Recipe | str = "fast",
    minutes: float | None = None,
    seed: int = 0,
    device: str | None = None,
    device_attitude: bool = False,
    cache: str | PathLike[str] | None = None,
    half: bool = False,
    compile: bool = False,
    checkpoint_every: float = 60.0,
    progress: bool = False,
) -> Path:
    """Train on recordings with truth, and leave `prior.onnx`, the loss curves and a checkpoint in `out`.

    Returns the prior's path, for `learned.load`. The same call resumes an interrupted run.

    validation: if empty, every tenth recording is held back, or the end of a single one.
    platform: "pedestrian", or "rigid" for an IMU that is bolted to a robot. A robot's truth may be poses,
        positions or fixes, on a clock of its own, and `out` also gets the held-back scores in `report.md`.
    start_from: a prior to fine-tune, as `learned.load` takes it. Its platform is then the default.
    architecture: by default that of `start_from`, or else the one that suits the platform.
    minutes: the schedule fits this time, unless the recipe's own `steps` run out first.
    device_attitude: level the input by each recording's own attitude, as the papers do.
    cache: where the prepared data goes; by default, inside `out`.
    half: store the weights in 16 bits.
    compile: spend a minute on `torch.compile`, which pays off in a long GPU run.
    checkpoint_every: in seconds.
    """
    platform, architecture = platform_and_architecture(platform, architecture, start_from)
    if isinstance(recipe, str):
        recipe = Recipe.preset(recipe, architecture, platform, fine_tuning=start_from is not None)
    if not recordings:
        raise ValueError("there are no recordings to train on; a test split is never used for that.")
    if options and start_from is not None:
        raise ValueError(f"{start_from} keeps its own options; leave out {', '.join(options)}.")
    if minutes is not None and not 0 < minutes < math.inf:
        raise ValueError(f"minutes is {minutes}; expected a number above zero.")
    folder = Path(out)
    for name, output in (CURVES | ({"report.md": REPORT} if platform == "rigid" else {})).items():
        output.require_free(folder / name, "Choose another folder.")
    options = {"head": recipe.head, "standardize": recipe.standardize} | (options or {})
    with claim(device) as hardware:
        progress = progress and hardware.rank == 0
        torch.manual_seed(seed)
        network = build(architecture, **options) if start_from is None else network_of(start_from)
        robot = RobotLogs(recordings, validation, progress) if platform == "rigid" else None
        if robot:
            recordings, validation = robot.training, robot.held_back
        elif not validation:
            recordings, validation = split(recordings)
        cache = Path(cache or folder / "cache")
        with hardware.one_first():
            data, val = (
                open_table(part, network.spec.rate, device_attitude, cache, progress, exact_axes=bool(robot))
                for part in (recordings, validation)
            )
        if isinstance(network, RigidNet) and start_from is None:
            fit_scales(network, data, recipe)
        trainer = Trainer(network, recipe, data, val, hardware, seed, compile)
        if start_from is not None:
            trainer.validate()  # so that what comes out is no worse than what went in
        seconds_a_step = recipe.batch * recipe.segment * hardware.processes
        epoch = math.ceil(len(data.rows) / data.rate * recipe.epoch_overlap / seconds_a_step)
        by_time = minutes is not None and not recipe.plateau_factor
        steps = recipe.steps or (math.inf if by_time else math.ceil(recipe.epochs * epoch))
        settings = {
            "architecture": architecture,
            "start_from": None if start_from is None else Path(start_from).name,
            "options": network.options,
            "recipe": asdict(recipe),
            "minutes": minutes,
            "seed": seed,
            "data": [data.key, val.key],
        }
        _resume(trainer, folder, settings)
        saved_at = trainer.progress.seconds
        for state in _optimise(trainer, steps, 60 * (minutes or math.inf), epoch, progress):
            if hardware.rank == 0 and (state.seconds - saved_at >= checkpoint_every or state.done == 1.0):
                record = {"settings": settings, "progress": asdict(state)}
                checkpoint.write(folder / checkpoint.NAME, trainer.modules, trainer.optimizer, record)
                saved_at = state.seconds

        with hardware.one_first():
            if hardware.rank == 0:
                provenance = {key: settings[key] for key in ("recipe", "seed", "start_from")} | {
                    "platform": platform,
                    "training_hours": {name: round(hours, 2) for name, hours in data.hours().items()},
                    "validation_hours": {name: round(hours, 2) for name, hours in val.hours().items()},
                    "attitude": "device" if device_attitude else "filter",
                    "steps": trainer.progress.step,
                    "seconds": round(trainer.progress.seconds, 1),
                    "hardware": hardware.name,
                    "torch": str(torch.__version__),
                    "validation_loss": round(trainer.progress.best_loss, 4),
                }
                runner = Runner(trainer.calibrated())
                if robot:
                    taken = trainer.progress.step
                    runner, found, text = robot.finish(
                        runner.network, data, val, recipe.augmentation, taken, seed
                    )
                    provenance |= found
                    with replacing(folder / "report.md", REPORT) as scratch:
                        scratch.write_text(text, "utf-8")
                save(runner, folder / "prior.onnx", provenance, half=half)
                write_curves(folder, trainer.progress.curve, architecture)
    return folder / "prior.onnx"


def _resume(trainer: Trainer, folder: Path, settings: dict[str, Any]) -> None:
    if (path := folder / checkpoint.NAME).exists():
        record = checkpoint.read_record(path)
        saved = record["settings"]
        # An earlier release's recipe lacks the fields added since, whose defaults do what it did.
        usual = asdict(Recipe())
        saved["recipe"]["augmentation"] = usual["augmentation"] | saved["recipe"]["augmentation"]
        saved["recipe"] = usual | saved["recipe"]
        as_stored = json.loads(json.dumps(settings))
        if changed := [key for key, value in as_stored.items() if saved.get(key) != value]:
            raise ValueError(
                f"{folder} holds a run with other {' and '.join(changed)}. "
                "Choose another folder, or delete that one to start afresh."
            )
        checkpoint.restore(path, trainer.modules, trainer.optimizer)
        trainer.progress = Progress(**record["progress"])
    elif (folder / "prior.onnx").exists():
        raise ValueError(f"{folder} already holds a prior. Choose another folder, or delete that one.")
    if trainer.hardware.agreed(trainer.progress.step) != trainer.progress.step:
        raise ValueError(f"the machines see different checkpoints; put {folder} on storage that they share.")


def _optimise(trainer: Trainer, steps: float, seconds: float, epoch: int, show: bool) -> Iterator[Progress]:
    """Spend a budget of steps and seconds, and yield after each step."""
    state = trainer.progress
    losses, share, began = [], 1 / steps, 0.0
    layout = "training {percentage:3.0f}%|{bar}| {elapsed} spent, {remaining} left{postfix}"
    with tqdm(total=1.0, initial=state.done, bar_format=layout, disable=not show, mininterval=1.0) as bar:
        while state.done < 1.0:
            losses.append(trainer.step(share))
            began = began or time.monotonic() - state.seconds  # the first step's warm-up is not counted
            state.seconds = trainer.hardware.agreed(time.monotonic() - began)
            before, state.done = state.done, min(max(state.step / steps, state.seconds / seconds), 1.0)
            share = state.done / state.step
            bar.update(state.done - bar.n)
            if trainer.recipe.plateau_factor:
                due = state.step % epoch == 0
            else:
                due = int(state.done * _VALIDATIONS) > int(before * _VALIDATIONS)
            if due or state.done == 1.0:
                training, losses = torch.stack(losses).mean().item(), []
                validation = trainer.validate()
                if not math.isfinite(training + validation):
                    raise ValueError(f"the loss is not finite at step {state.step}. Lower the learning rate.")
                state.curve.append((state.step, state.seconds, training, validation))
                bar.set_postfix_str(f"step {state.step}, loss {training:.3f}, validation {validation:.3f}")
            yield state
