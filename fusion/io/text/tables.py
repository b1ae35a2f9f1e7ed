"""Delimited tables of numbers, as loggers, spreadsheets and people save them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import pairwise
from pathlib import Path

import numpy as np

from fusion._checks import Array
from fusion.io import limits
from fusion.io.conditioning.stamps import Times
from fusion.io.text import dates
from fusion.io.text.layout import find_layout, is_missing, is_number
from fusion.io.text.rows import Damage, opening_lines, regular_blocks

SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".log", ".tum")
_MOST_DAMAGE = 0.02  # share of the rows; more is a layout that was misunderstood
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_SWAP_MARKS = str.maketrans(".,", ",.")
_ROUNDED = re.compile(r"\d(\.\d{1,5})?E\+\d\d")


class Table:
    """A table whose opening lines have been looked at. `read` parses the columns that are wanted."""

    def __init__(self, path: Path) -> None:
        self.path = path
        limits.require_at_most(f"bytes in {path.name}", path.stat().st_size, limits.FILE_BYTES)
        lines = opening_lines(path)
        try:
            self.layout = find_layout(lines)
        except ValueError as error:
            raise ValueError(f"{path.name} is not a table: {error}") from None
        self.names, self.width = self.layout.names, self.layout.columns
        self._decimal = "." if self.layout.separator == "," else self.layout.decimal  # once quotes are off

    def first_cells(self, column: int) -> list[str]:
        cells = (row[column] for row in self.layout.rows if column < len(row))
        return [cell.replace(self.layout.decimal, ".") for cell in cells if not is_missing(cell)]

    def holds_times(self, column: int) -> bool:
        """Whether most cells are new and most steps go one way, unlike a date alone or a temperature."""
        cells = self.first_cells(column)
        stamps = [(0.0, cell) for cell in cells if dates.DATE.fullmatch(cell)]
        stamps = stamps or [(float(cell), "") for cell in cells if is_number(cell) and "," not in cell]
        rises = sum(later > earlier for earlier, later in pairwise(stamps))
        falls = sum(later < earlier for earlier, later in pairwise(stamps))
        return abs(rises - falls) > len(cells) / 2

    def first_numbers(self, columns: Sequence[int]) -> Array:
        rows = [[row[i] for i in columns] for row in self.layout.rows if max(columns) < len(row)]
        numbers = [[cell.replace(",", ".") for cell in row] for row in rows if all(map(is_number, row))]
        return np.array(numbers, np.float64).reshape(-1, len(columns))

    def read(
        self, columns: Sequence[int], time_columns: Sequence[int], notes: list[str]
    ) -> tuple[dict[int, Array], dict[int, Times]]:
        """Each column, with NaN where a cell is empty or unreadable, and in every cell of a torn row."""
        damage, count = Damage(), 0
        clocks = {column: self._clock(column) for column in time_columns}
        parts: dict[int, list[Array]] = {column: [] for column in {*columns, *time_columns}}
        exact = {column: clock for column, clock in clocks.items() if clock.origin or clock.unit}
        for rows in regular_blocks(self.path, self.layout, damage):
            for column, cells in self._cells(rows, list(parts), list(exact)).items():
                found = self._times(cells, exact[column]) if column in exact else self._numbers(cells)
                self._note_unreadable(column, cells, found, count, damage)
                parts[column].append(found)
            count += len(found)
            limits.require_at_most(f"rows in {self.path.name}", count, limits.SAMPLES)
        damaged = damage.torn + len(damage.unreadable)
        summary = f"{self.path.name}: {damaged} of {count} rows are damaged; {damage.example}."
        if damaged > max(3, _MOST_DAMAGE * count) or not count:
            raise ValueError(f"{summary} Save it as plain numbers, without grouping marks or units in cells.")
        notes += [summary] * bool(damaged)
        values = {column: np.concatenate(parts.pop(column)) for column in list(parts)}
        for column, clock in clocks.items():
            if clock.unit and clock.origin < dates.DAY:  # times of day, which start again at midnight
                known = np.isfinite(values[column])
                values[column][known] = np.unwrap(values[column][known], period=dates.DAY)
        return values, {column: clock._replace(offsets=values[column]) for column, clock in clocks.items()}

    def _cells(self, rows: bytes, columns: list[int], exact: list[int]) -> dict[int, np.ndarray]:
        """Numbers if all can be read, and otherwise text. Stamps that floats would round are always text."""
        text, separator = rows.decode("utf-8", "replace"), self.layout.separator.strip(" ") or None
        if separator is None and not text.isascii():  # loadtxt would split a cell at a no-break space
            text = re.sub(r"[^\S\0-\x7f]", "¦", text)

        def parsed(text: str, kinds: dict[int, str]) -> dict[int, np.ndarray]:
            fields = [(str(column), kind) for column, kind in kinds.items()]
            cells = np.loadtxt(text.split("\n"), fields, None, separator, usecols=list(kinds), ndmin=1)
            return {column: cells[str(column)] for column in kinds}

        numbers, stamps = dict.fromkeys(set(columns) - set(exact), "f8"), dict.fromkeys(exact, "O")
        if self._decimal == ".":
            with suppress(ValueError):
                return parsed(text, numbers | stamps)
        with suppress(ValueError):
            return parsed(self._respelled(text), numbers) | (parsed(text, stamps) if stamps else {})
        return parsed(text, dict.fromkeys(columns, "O"))

    def _respelled(self, text: str) -> str:
        """With decimal points, and NaN in empty cells, which is far quicker than going cell by cell."""
        text, mark = f"\n{text}\n", self.layout.separator
        for gap in (2 * mark, 2 * mark, f"\n{mark}", f"{mark}\n", f"{mark}\r") if mark != " " else ():
            text = text.replace(gap, "nan".join(gap))
        return text if self._decimal == "." else text.translate(_SWAP_MARKS)

    def _numbers(self, cells: np.ndarray) -> Array:
        if cells.dtype != object:
            return cells.copy()
        if self._decimal == "." and "_" not in "".join(cells):  # which Python's numbers may hold
            with suppress(ValueError):
                return cells.astype(np.float64)
        return np.array([float(self._plain(cell)) for cell in cells])

    def _plain(self, cell: str) -> str:
        """The number as Python spells it. NaN if it is none, or if the other mark could group thousands."""
        text = cell.strip().replace("−", "-")
        grouped = self._decimal not in text and _GROUPED.fullmatch(text)
        return text.replace(",", ".") if is_number(text) and not grouped else "nan"

    def _clock(self, column: int) -> Times:
        cells = self.first_cells(column)
        if len(cells) > 10 * len(set(cells)) and all(map(_ROUNDED.fullmatch, cells)):
            raise ValueError(
                f"the stamps in {self.path.name} are rounded to {cells[0]}, as a spreadsheet saves long "
                "numbers. Use the file as the logger wrote it, or with even samples give --rate."
            )
        if numbers := sorted(Decimal(cell) for cell in cells if is_number(cell) and "," not in cell):
            middle = numbers[len(numbers) // 2]
            return Times(int(middle) if 1e6 < middle < 2**63 else 0, np.empty(0))
        if known := [ns for ns in map(dates.in_ns, cells) if ns is not None]:
            return Times(known[0], np.empty(0), "ns")
        raise ValueError(
            f"the time column of {self.path.name} holds {cells[0] if cells else ''!r}; expected a number, "
            "or a date such as 2024-01-31 12:00:00.25. With even samples, give --rate instead."
        )

    def _times(self, cells: np.ndarray, clock: Times) -> Array:
        if clock.unit:
            stamps = map(dates.in_ns, cells)
            return np.array([np.nan if ns is None else ns - clock.origin for ns in stamps], float)
        with suppress(ValueError, OverflowError):
            return np.asarray(cells.astype(np.int64) - clock.origin, np.float64)
        if (plain := _plain_offsets(cells, self._decimal, clock.origin)) is not None:
            return plain
        offsets = self._numbers(cells)
        known = np.isfinite(offsets)
        offsets[known] = [float(Decimal(self._plain(cell)) - clock.origin) for cell in cells[known]]
        return offsets

    def _note_unreadable(
        self, column: int, cells: np.ndarray, values: Array, first_row: int, damage: Damage
    ) -> None:
        name = self.names[column] if self.names else column + 1
        for row in np.flatnonzero(np.isnan(values)).tolist() if cells.dtype == object else ():
            if not is_missing(cell := cells[row].strip()):
                damage.unreadable.add(first_row + row)
                where = f"data row {first_row + row + 1}, column {name}"
                damage.example = damage.example or f"{where} holds {cell:.40} for a number"


def _plain_offsets(cells: np.ndarray, mark: str, origin: int) -> Array | None:
    """What `Decimal` would give, but faster, if all cells are digits with the mark in one place."""
    try:
        letters = cells.astype("S32").view(np.uint8).reshape(len(cells), -1)
    except UnicodeError:
        return None
    point = letters[0].tobytes().find(mark.encode())
    if not 0 < point < 19 or (letters[:, point] != ord(mark)).any() or letters[:, -1].any():
        return None
    whole, fraction = letters[:, :point], letters[:, point + 1 :]
    whole, fraction = whole - ord("0"), np.where(fraction, fraction - ord("0"), 0)  # anything else is over 9
    if whole.max() > 9 or fraction.max() > 9:
        return None
    units = whole @ 10 ** np.arange(point - 1, -1, -1, dtype=np.int64)
    return np.asarray(units - origin + fraction @ 0.1 ** np.arange(1, fraction.shape[1] + 1))
