"""Limits on what a bag may unpack to. `rosbags` has none, so a few kilobytes could fill a disk or memory."""

import bz2
import shutil
import struct
import sys
from collections.abc import Iterator
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import lz4.frame  # type: ignore[import-untyped]

from fusion.io import limits

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_ZSTD, _LZ4, _BZ2 = b"\x28\xb5\x2f\xfd", b"\x04\x22\x4d\x18", b"BZh"  # how each one's data starts
_OPENERS: dict[bytes, Any] = {_ZSTD: zstd.open, _LZ4: lz4.frame.open, _BZ2: bz2.open}
_FIX = "If it is a real bag, record or convert it without compression."
_MCAP_MAGIC_BYTES, _MCAP_CHUNK = 8, 6
_MCAP_RECORD, _MCAP_CHUNK_HEAD = struct.Struct("<BQ"), struct.Struct("<28xI")


def plain_files(paths: list[Path], scratch: Path) -> list[Path]:
    """A ROS 2 bag's storage files, with those that were compressed whole unpacked into `scratch`."""
    most = max(limits.BAG_BYTES, limits.PACKING_RATIO * sum(one.stat().st_size for one in paths))
    plain = [scratch / one.stem if one.suffix == ".zstd" else one for one in paths]
    on_disk = in_chunks = 0
    for path, target in zip(paths, plain, strict=True):
        if target != path:
            with zstd.open(path) as source, target.open("wb") as file:
                while block := source.read(2**18):  # counting first makes a refusal quick, and writes nothing
                    on_disk += len(block)
                    limits.require_at_most("bytes once unpacked", on_disk, min(most, limits.FILE_BYTES), _FIX)
                source.seek(0)
                shutil.copyfileobj(source, file)
        if target.suffix == ".mcap":
            with target.open("rb") as file:
                for packed in _packed_chunks(file):
                    if (contents := unpacked(packed)) is packed:
                        raise ValueError(f"a chunk of {path.name} is neither zstd nor lz4. Try mcap recover.")
                    in_chunks += len(contents)
                    limits.require_at_most("bytes once unpacked", in_chunks, most, _FIX)
    return plain


def unpacked(data: bytes, most: int | None = None) -> bytes:
    """What `data` unpacks to, or itself if it is not compressed."""
    for start, opener in _OPENERS.items():
        if data[: len(start)] == start:
            most = most or limits.CHUNK_BYTES
            with opener(BytesIO(data)) as source:
                contents = bytearray()
                for block in iter(partial(source.read, 2**16), b""):
                    contents += block
                    limits.require_at_most("bytes in an unpacked chunk or message", len(contents), most, _FIX)
            return bytes(contents)
    return data


def _packed_chunks(mcap: IO[bytes]) -> Iterator[bytes]:
    """The sizes that they declare cannot be trusted. Damage is left for `rosbags` to name."""
    place, end = _MCAP_MAGIC_BYTES, mcap.seek(0, 2)
    while mcap.seek(place) + _MCAP_RECORD.size + _MCAP_CHUNK_HEAD.size <= end:
        kind, length = _MCAP_RECORD.unpack(mcap.read(_MCAP_RECORD.size))
        if (place := mcap.tell() + length) > end:
            return
        (name_length,) = _MCAP_CHUNK_HEAD.unpack(mcap.read(_MCAP_CHUNK_HEAD.size))
        if kind == _MCAP_CHUNK and name_length:  # its compression's name, then the data's length
            yield mcap.read(max(place - mcap.seek(name_length + 8, 1), 0))
