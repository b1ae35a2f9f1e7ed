"""Holding data back when the user has not."""

from collections.abc import Sequence
from typing import TypeVar

from fusion.io.discovery import hold_back
from fusion.recording import Recording
from learned.training.table import Source, opened

_HELD_BACK = 0.2  # of a single log
_SHORTEST_LOG = 30.0  # s of truth
_Source = TypeVar("_Source", bound=Source)


def split(sources: Sequence[_Source]) -> tuple[Sequence[_Source | Recording], Sequence[_Source | Recording]]:
    """What to train on and what to validate on: whole recordings, or the two ends of a single one."""
    if len(sources) > 1:
        return hold_back(sources)
    with opened(sources[0]) as recording:
        if (truth := recording.truth) is None:
            raise ValueError("training needs truth, and there is none.")
        start, end = max(recording.t[0], truth.t[0]), min(recording.t[-1], truth.t[-1])
        if end - start < _SHORTEST_LOG:
            raise ValueError(
                f"the only log has {end - start:.0f} s of truth; training and validation need "
                f"{_SHORTEST_LOG:g} s between them, and minutes to be of use. Record more."
            )
        cut = end - _HELD_BACK * (end - start)
        return [recording.between(end=cut)], [recording.between(start=cut)]
