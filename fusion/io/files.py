"""What all readers and writers share: naming a file's faults, and writing it whole or not at all."""

import os
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fusion.io import limits


class ReadWarning(UserWarning):
    """Something was converted, repaired or left out. `Recording.notes` holds the same words."""


def warn_of(path: Path, notes: Iterable[str]) -> None:
    for note in notes:
        warnings.warn(f"{path.name}: {note}", ReadWarning, stacklevel=3)


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Put the path in front of whatever goes wrong in reading it."""
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist.")
    try:
        yield
    except PermissionError:
        raise
    except (ValueError, OSError) as error:
        raise ValueError(f"cannot read {path}: {error}") from None


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block succeeds."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{target.stem}.{os.getpid()}.part{target.suffix}")
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def read_yaml(path: Path) -> Any:
    from ruamel.yaml import YAML, YAMLError

    # OpenCV's directive and tags are not YAML's.
    text = re.sub(r"(?m)^%YAML.*|!!opencv-\w+", "", read_small_text(path))
    try:
        return YAML(typ="safe", pure=True).load(text)
    except (YAMLError, RecursionError) as error:
        raise ValueError(f"{path} is not plain YAML: {' '.join(str(error).split())}") from None


def read_small_text(path: Path) -> str:
    fix = "Is it the right file?"
    limits.require_at_most(f"bytes in {path.name}", path.stat().st_size, limits.SETTINGS_BYTES, fix)
    return path.read_text("utf-8-sig", "replace")
