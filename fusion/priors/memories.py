"""What a stream remembers, as plain arrays that can be stored."""

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Memory = dict[str, NDArray[Any]]


def fingerprint(*parts: bytes) -> int:
    """A checksum that tells one prior from another."""
    return zlib.crc32(b"".join(parts))


def fitted(memory: Mapping[str, ArrayLike], fresh: Memory) -> Memory:
    """A copy of `memory`, if it comes from the prior whose newly opened stream has the memory `fresh`.

    An entry that starts with no rows may have gained any number.
    """
    found = memory.get("fingerprint")
    if found is None or not np.array_equal(found, fresh["fingerprint"]):
        raise ValueError(
            f"the memory comes from another prior: its fingerprint is {found}, and this prior's is "
            f"{fresh['fingerprint']}. Use the same weights and settings as when it was saved."
        )
    if odd := memory.keys() ^ fresh.keys():
        raise ValueError(f"the prior's memory is damaged: {min(odd)!r} is missing or unknown. Start afresh.")
    copies = {key: np.array(memory[key], like.dtype, order="C") for key, like in fresh.items()}
    for key, like in fresh.items():
        free = like.size == 0
        if copies[key].shape[free:] != like.shape[free:]:
            raise ValueError(
                f"the prior's memory is damaged: {key} has shape {copies[key].shape}; "
                f"expected {like.shape}. Start afresh."
            )
    return copies
