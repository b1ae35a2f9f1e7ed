"""What all readers and writers share: naming a file's faults, and writing one without harming another."""

import mmap
import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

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


class Output(NamedTuple):
    """A kind of file that the library writes. A writer may replace an earlier one, and nothing else."""

    description: str
    mark: bytes | Callable[[Path], bool]  # a regular expression for the file's start, or a test

    def is_at(self, path: Path) -> bool:
        with suppress(OSError, ValueError):
            if callable(self.mark):
                return self.mark(path)
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                return re.match(self.mark, content) is not None
        return False

    def require_free(self, path: Path, fix: str = "Choose another name, or move it away.") -> None:
        is_empty = path.is_file() and not path.stat().st_size  # as `tempfile` makes them
        if path.is_fifo() or (os.path.lexists(path) and not (is_empty or self.is_at(path))):
            raise ValueError(f"{path} exists and is not {self.description}, so it is left alone. {fix}")


_UNKNOWN = Output("known to be an earlier output", lambda _: False)
ASK_TO_OVERWRITE = "Choose another name, or pass overwrite=True."


@contextmanager
def replacing(
    path: str | os.PathLike[str], output: Output = _UNKNOWN, overwrite: bool | None = None
) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block succeeds.

    What is there must be an earlier `output`, unless `overwrite`. That is None where users cannot ask.
    """
    target = Path(path)
    if overwrite is None:
        output.require_free(target)
    elif not overwrite:
        output.require_free(target, ASK_TO_OVERWRITE)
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
