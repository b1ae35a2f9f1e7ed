"""A table's lines, made regular, so that no cell can slip into another's place when they are parsed."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from fusion.io import limits
from fusion.io.text.layout import Layout, filled, is_number, split

_BLOCK_BYTES = 2**23
_OPENING_LINES = 300


@dataclass
class Damage:
    """Rows that were torn, the numbers of those with unreadable cells, and the first fault in words."""

    torn: int = 0
    unreadable: set[int] = field(default_factory=set)
    example: str = ""

    def tear(self, example: str) -> None:
        self.torn, self.example = self.torn + 1, self.example or example


def opening_lines(path: Path) -> list[str]:
    lines = _short_lines(next(_blocks(path, 2**20)), path)[:_OPENING_LINES]
    if not any(lines):
        raise ValueError(f"{path.name} is empty.")
    if b"\0" in lines[0]:
        raise ValueError(f"{path.name} is not UTF-8 text. If it is a table, save it as CSV UTF-8.")
    return [line.decode("utf-8", "replace") for line in lines]


def regular_blocks(path: Path, layout: Layout, damage: Damage) -> Iterator[bytes]:
    """Rows of one width, without quotes. Empty lines and comments go, and a torn row's cells become NaN."""
    mark, width, above = layout.separator.encode(), max(layout.columns, layout.width), layout.first_line
    contents = bytes(set(range(256)) - set(mark + b'\r\n"\0'))
    for block in _blocks(path, _BLOCK_BYTES):
        skeleton = block.translate(None, contents)
        if b'"' in skeleton and b'"' not in (unquoted := skeleton.replace(b'""', b"")):  # none holds a mark
            block, skeleton = block.replace(b'"', b""), unquoted
        bare_row = mark * (width - 1) + (b"\r\n" if block.endswith(b"\r\n") else b"\n")
        regular = block.endswith(b"\n") and skeleton == bare_row * (len(skeleton) // len(bare_row))
        if regular and not above and mark != b" " and bare_row not in block:
            yield block
            continue
        lines, above = _short_lines(block, path)[above:], 0
        if lines and not block.endswith((b"\n", b"\r")):
            lines[-1] = _without_cut_cell(lines[-1], path, layout.separator, damage)
        widths = map(len, map(bytes.split, lines)) if mark == b" " else (one.count(mark) + 1 for one in lines)
        plain = b'"' not in skeleton and b"\0" not in skeleton
        rows = (
            line
            if found == width and (plain or not re.search(b'["\0]', line))
            else _mended(line.decode("utf-8", "replace"), layout, width, damage).encode()
            for line, found in zip(lines, widths, strict=True)
        )
        if kept := [row for row in rows if row.strip(mark + b" \t")]:
            yield b"\n".join(kept)


def _blocks(path: Path, size: int) -> Iterator[bytes]:
    """The file in pieces that end where a line does."""
    with path.open("rb") as file:
        block = file.read(size).removeprefix(codecs.BOM_UTF8)
        while following := file.read(size):
            end = (block.rfind(b"\n") + 1) or (block.rfind(b"\r") + 1)
            _short_lines(block[end:], path)
            yield block[:end]
            block = block[end:] + following
        yield block


def _short_lines(block: bytes, path: Path) -> list[bytes]:
    lines = block.splitlines()
    longest = max(map(len, lines), default=0)
    limits.require_at_most(f"bytes in a line of {path.name}", longest, limits.LINE_BYTES, "Is it text?")
    return lines


def _mended(line: str, layout: Layout, width: int, damage: Damage) -> str:
    if not re.search(r"\w", line) or line.lstrip().startswith(("# ", "//", "%")):
        return ""
    separator = layout.separator
    cells = split(line, separator)
    padded = len(cells) > width and filled(cells) <= layout.columns
    if len(cells) not in (width, layout.width) and filled(cells) != layout.columns and not padded:
        damage.tear(f"the row {line[:60]!r} has {len(cells)} cells of {layout.columns}")
        cells = []
    if separator == layout.decimal:  # its numbers were in quotes
        cells = [cell.replace(",", ".") if is_number(cell) else cell for cell in cells]
    return separator.join(([cell.replace(separator, "¦") for cell in cells] + ["nan"] * width)[:width])


def _without_cut_cell(line: bytes, path: Path, separator: str, damage: Damage) -> bytes:
    """A last line with no ending may stop in mid-number. It has, if that number is unlike those above."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 2**14, 0))
        above = [split(one.decode("utf-8", "replace"), separator) for one in file.read().splitlines()]
    cells = above.pop()
    column = len(cells) - 1
    others = [row[column] for row in above[1:] if len(row) > column >= 0 and is_number(row[column])]
    if not others or not is_number(cells[-1]):
        return line
    *digits, last_digits = (len(re.sub(r"^[-+]?\d*", "", cell)) for cell in [*others, cells[-1]])
    *values, last = (float(cell.replace(",", ".")) for cell in [*others, cells[-1]])
    spread = max(values) - min(values)
    if last_digits >= min(digits) and min(values) - spread <= last <= max(values) + spread:
        return line
    damage.tear(f"the last line looks cut off, at {cells[-1]!r}")
    return b"nan".join(line.rsplit(cells[-1].encode(), 1))
