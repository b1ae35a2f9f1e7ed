"""Delimited tables of numbers, as loggers, spreadsheets and people save them."""

from __future__ import annotations

import codecs
import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fusion.arrays import Array
from fusion.io import limits
from fusion.io.layout import filled, find_layout, is_missing, is_number, split

if TYPE_CHECKING:
    import pandas

SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".log", ".tum")
_OPENING_LINES = 300
_BLOCK_BYTES = 2**23
_MOST_DAMAGE = 0.02  # share of the rows; more is a layout that was misunderstood
_DATE = re.compile(r"\d{4}[-/]\d\d?[-/]\d\d?[T ]\d\d?:\d\d")
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d:\d\d([.,]\d+)?$")


class Times(NamedTuple):
    """A time column, as `origin + offsets`, since a float64 cannot hold an epoch time's nanoseconds.

    `unit` is set where the cells themselves show it, as dates do.
    """

    origin: int
    offsets: Array
    unit: str | None = None


class Table:
    """A table whose opening lines have been looked at. `read` parses the columns that are wanted."""

    def __init__(self, path: Path) -> None:
        self.path = path
        limits.require_at_most(f"bytes in {path.name}", path.stat().st_size, limits.FILE_BYTES)
        opening = next(self._blocks(2**20)).splitlines()[:_OPENING_LINES]
        if not any(opening):
            raise ValueError(f"{path.name} is empty.")
        if b"\0" in opening[0]:
            raise ValueError(f"{path.name} is not UTF-8 text. If it is a table, save it as CSV UTF-8.")
        self._require_short_line(max(map(len, opening)))
        try:
            self.layout = find_layout([line.decode("utf-8", "replace") for line in opening])
        except (ValueError, csv.Error) as error:
            raise ValueError(f"{path.name} is not a table: {error}") from None
        self.names = self.layout.names
        self._decimal = "." if self.layout.separator == "," else self.layout.decimal  # once quotes are off
        self.width = len(self.names) if self.names else max(map(filled, self.layout.rows))

    def first_cells(self, column: int) -> list[str]:
        cells = (row[column] for row in self.layout.rows if column < len(row))
        return [cell.replace(self.layout.decimal, ".") for cell in cells if not is_missing(cell)]

    def first_numbers(self, columns: Sequence[int]) -> Array:
        rows = [[row[i] for i in columns] for row in self.layout.rows if max(columns) < len(row)]
        numbers = [[cell.replace(",", ".") for cell in row] for row in rows if all(map(is_number, row))]
        return np.array(numbers, np.float64).reshape(-1, len(columns))

    def read(
        self, columns: Sequence[int], time_columns: Sequence[int], notes: list[str]
    ) -> tuple[dict[int, Array], dict[int, Times]]:
        """Each column, with NaN where a cell is empty or unreadable, and in every cell of a torn row."""
        import pandas

        self._rows, self._torn, self._example = 0, 0, ""
        self._unreadable: set[int] = set()
        clocks = {column: self._clock(column) for column in time_columns}
        parts: dict[int, list[Array]] = {column: [] for column in {*columns, *time_columns}}
        for rows in self._whole_rows():
            block = pandas.read_csv(
                io.BytesIO(rows),
                sep=r"\s+" if self.layout.separator == " " else self.layout.separator,
                decimal=self._decimal,
                header=None,
                usecols=list(parts),
                dtype=dict.fromkeys(time_columns, object),
                quoting=csv.QUOTE_NONE,
                skipinitialspace=True,
                encoding_errors="replace",
                low_memory=False,
            )
            for column, found in parts.items():
                cells = block[column]
                found.append(self._times(cells, clocks[column]) if column in clocks else self._numbers(cells))
            self._rows += len(block)
            limits.require_at_most(f"rows in {self.path.name}", self._rows, limits.SAMPLES)
        self._report(notes)
        values = {column: np.concatenate(parts.pop(column)) for column in list(parts)}
        return values, {column: clock._replace(offsets=values[column]) for column, clock in clocks.items()}

    def numbers(self, columns: Sequence[int], notes: list[str]) -> Array:
        values, _ = self.read(columns, [], notes)
        return np.column_stack([values[column] for column in columns])

    def _blocks(self, size: int) -> Iterator[bytes]:
        """The file in pieces that end where a line does."""
        with self.path.open("rb") as file:
            block = file.read(size).removeprefix(codecs.BOM_UTF8)
            while following := file.read(size):
                end = (block.rfind(b"\n") + 1) or (block.rfind(b"\r") + 1)
                self._require_short_line(len(block) - end)
                yield block[:end]
                block = block[end:] + following
            yield block

    def _require_short_line(self, length: int) -> None:
        limits.require_at_most(
            f"bytes in a line of {self.path.name}", length, limits.LINE_BYTES, "Is it text?"
        )

    def _whole_rows(self) -> Iterator[bytes]:
        """Lines of the table's width and without quotes, so that no cell can slip into another's place."""
        mark, width = self.layout.separator.encode(), max(self.width, self.layout.width)
        others = bytes(set(range(256)) - set(mark + b'\r\n"\0'))
        above = self.layout.first_line
        for block in self._blocks(_BLOCK_BYTES):
            ending = b"\r\n" if block.endswith(b"\r\n") else b"\n"
            bare_row, skeleton = mark * (width - 1) + ending, block.translate(None, others)
            regular = block.endswith(b"\n") and skeleton == bare_row * (len(skeleton) // len(bare_row))
            if regular and not above and mark != b" " and bare_row not in block:
                yield block
                continue
            lines, above = block.splitlines()[above:], 0
            self._require_short_line(max(map(len, lines), default=0))
            if lines and not block.endswith((b"\n", b"\r")):
                lines[-1] = self._without_cut_cell(lines[-1])
            widths = (
                map(len, map(bytes.split, lines)) if mark == b" " else (one.count(mark) + 1 for one in lines)
            )
            rows = (
                line
                if found == width and b'"' not in line and b"\0" not in line
                else self._mended(line.decode("utf-8", "replace"), width).encode()
                for line, found in zip(lines, widths, strict=True)
            )
            if kept := [row for row in rows if row.strip(mark + b" ")]:
                yield b"\n".join(kept)

    def _mended(self, line: str, width: int) -> str:
        separator = self.layout.separator
        if not re.search(r"\w", line) or line.lstrip().startswith(("# ", "//", "%")):
            return ""
        cells = split(line.replace("\0", "¦"), separator)
        fits = len(cells) in (width, self.layout.width) or filled(cells) == self.width
        if not fits and not (len(cells) > width and filled(cells) <= self.width):
            self._torn += 1
            self._example = self._example or f"the row {line[:60]!r} has {len(cells)} cells of {self.width}"
            cells = ["nan"] * width
        if separator == self.layout.decimal:  # its numbers were in quotes
            cells = [cell.replace(",", ".") if is_number(cell) else cell for cell in cells]
        cells = [cell.replace(separator, "¦") for cell in cells]
        return separator.join((cells + ["nan"] * width)[:width])

    def _without_cut_cell(self, line: bytes) -> bytes:
        """A last line with no ending may stop in mid-number. It has, if that number is unlike those above."""
        separator = self.layout.separator
        with self.path.open("rb") as file:
            file.seek(max(self.path.stat().st_size - 2**14, 0))
            above = [split(one, separator) for one in file.read().decode("utf-8", "replace").splitlines()]
        cells = above.pop()
        others = [row[-1] for row in above[1:] if len(row) == len(cells) > 0 and is_number(row[-1])]
        if not others or not is_number(cells[-1]):
            return line
        *digits, last_digits = (len(re.sub(r"^[-+]?\d*", "", cell)) for cell in [*others, cells[-1]])
        *values, last = (float(cell.replace(",", ".")) for cell in [*others, cells[-1]])
        spread = max(values) - min(values)
        if last_digits >= min(digits) and min(values) - spread <= last <= max(values) + spread:
            return line
        self._torn += 1
        self._example = self._example or f"the last line looks cut off, at {cells[-1]!r}"
        return b"nan".join(line.rsplit(cells[-1].encode(), 1))

    def _numbers(self, cells: pandas.Series) -> Array:
        import pandas

        if cells.dtype.kind in "iuf":
            return np.asarray(cells, np.float64)
        text = self._plain(cells)
        values = np.asarray(pandas.to_numeric(text, errors="coerce"), np.float64)
        self._note_unreadable(cells, values)
        return values

    def _plain(self, cells: pandas.Series) -> pandas.Series:
        """Numbers as Python spells them. Where the other mark could group thousands, the cell stays text."""
        text = cells.fillna("").astype(str).str.strip().str.replace("−", "-")
        other = "." if self._decimal == "," else ","
        grouped = text.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}[{other}]\d{{3}}")
        return text.mask(grouped, "?").str.replace(",", ".")

    def _clock(self, column: int) -> Times:
        cells = self.first_cells(column)
        if numbers := sorted(Decimal(cell) for cell in cells if is_number(cell) and "," not in cell):
            middle = numbers[len(numbers) // 2]
            return Times(int(middle) if 1e6 < middle < 2**63 else 0, np.empty(0))
        if cells and (_DATE.match(cells[0]) or _TIME_OF_DAY.match(cells[0])):
            import pandas

            known = _dates_in_ns(pandas.Series(cells)).dropna()
            if len(known):
                return Times(int(known.iloc[0]), np.empty(0), "ns")
        raise ValueError(
            f"the time column of {self.path.name} holds {cells[0] if cells else ''!r}; expected a number, "
            "or a date such as 2024-01-31 12:00:00.25. With even samples, give --rate instead."
        )

    def _times(self, cells: pandas.Series, clock: Times) -> Array:
        if clock.unit:
            offsets = (_dates_in_ns(self._plain(cells)) - clock.origin).to_numpy(np.float64, na_value=np.nan)
            self._note_unreadable(cells, offsets)
            return np.asarray(offsets)
        with suppress(ValueError, OverflowError):  # some cell is not a plain number
            if self._decimal == "." and not cells.hasnans:
                return _plain_offsets(cells.to_numpy(object), clock.origin)
        values = self._numbers(cells)
        known = np.isfinite(values)
        exact = values - clock.origin
        exact[known] = [float(Decimal(cell) - clock.origin) for cell in self._plain(cells)[known]]
        return exact

    def _note_unreadable(self, cells: pandas.Series, values: Array) -> None:
        for row, cell in cells[np.isnan(values)].dropna().items():
            if not is_missing(str(cell)):
                name = self.names[cells.name] if self.names else cells.name + 1
                self._unreadable.add(self._rows + row)
                where = f"data row {self._rows + row + 1}, column {name}"
                self._example = self._example or f"{where} holds {cell!s:.40} for a number"

    def _report(self, notes: list[str]) -> None:
        damaged = self._torn + len(self._unreadable)
        summary = f"{self.path.name}: {damaged} of {self._rows} rows are damaged; {self._example}."
        if damaged > max(3, _MOST_DAMAGE * self._rows) or not self._rows:
            raise ValueError(f"{summary} Save it as plain numbers, without grouping marks or units in cells.")
        if damaged:
            notes.append(summary)


def _plain_offsets(text: np.ndarray, origin: int) -> Array:
    """The same as going through `Decimal`, for the common spellings, and several times as fast."""
    if not origin:
        return np.asarray(text, np.float64)
    if text[0].isdigit():
        return np.asarray(text.astype(np.int64) - origin, np.float64)
    values = np.asarray(text, np.float64)
    fractions = np.array([float("0." + cell.partition(".")[2]) for cell in text])
    if not ((fractions < 1) & (values > 1) & (values < 2**52)).all():
        raise ValueError("an exponent, or more digits than a float holds")
    return np.asarray(np.rint(values - fractions) - origin + fractions)


def _dates_in_ns(cells: pandas.Series) -> pandas.Series:
    """A date with no zone is taken as UTC, and a bare time of day as one on the first day of 1970."""
    import pandas

    text = cells.where(~cells.str.match(_TIME_OF_DAY), "1970-01-01 " + cells)
    dates = pandas.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
    dates = dates.where(dates.dt.year.between(1970, 2200))
    return dates.dt.as_unit("ns").astype("int64").astype("Int64").mask(dates.isna())
