"""Zip archives, unpacked to a scratch folder and read as the folder would be."""

import lzma
import tempfile
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from fusion.io import limits

_DAMAGE = (zipfile.BadZipFile, UnicodeError, zlib.error, lzma.LZMAError, EOFError, RuntimeError)


@contextmanager
def unpacked(path: Path, suffixes: Collection[str]) -> Iterator[Path]:
    """The members with these suffixes, below any folders that merely wrap them."""
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, path.stem)
        try:
            with zipfile.ZipFile(path) as archive:
                limits.require_at_most("files in the archive", len(archive.filelist), limits.ARCHIVE_MEMBERS)
                members = [one for one in archive.filelist if _is_wanted(one.filename, suffixes)]
                # zipfile stops at a member's declared size, so the sum is a true bound.
                most = min(limits.FILE_BYTES, max(2**26, limits.PACKING_RATIO * path.stat().st_size))
                size = sum(one.file_size for one in members)
                limits.require_at_most("bytes once unpacked", size, most, "If it is a log, unpack it first.")
                archive.extractall(root, members)
        except _DAMAGE as error:
            raise ValueError(f"the archive is damaged, cut off or encrypted ({error}).") from None
        if not members:
            raise ValueError("the archive holds no table, bag or recording.")
        while root.is_dir() and len(inside := list(root.iterdir())) == 1:
            root = inside[0]
        yield root


def _is_wanted(name: str, suffixes: Collection[str]) -> bool:
    member = PurePosixPath(name)
    return member.suffix.lower() in suffixes and not member.name.startswith(".") and "__MACOSX" not in name
