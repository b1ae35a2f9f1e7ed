"""Delimited tables of numbers, as loggers, spreadsheets and people save them."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fusion._checks import Array
from fusion.io import limits
from fusion.io.conditioning.stamps import Times
from fusion.io.text.layout import find_layout, is_missing, is_number
from fusion.io.text.rows import Damage, opening_lines, regular_blocks

if TYPE_CHECKING:
    import pandas

SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".log", ".tum")
_MOST_DAMAGE = 0.02  # share of the rows; more is a layout that was misunderstood
_SHORT_LOG = 2**24  # bytes
_DATE = re.compile(r"\d{4}[-/]\d\d?[-/]\d\d?[T ]\d\d?:\d\d")
_ROUNDED = re.compile(r"\d(\.\d{1,5})?E\+\d\d")
_DAY = 86_400 * 10**9  # ns
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d:\d\d([.,]\d+)?$")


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
        stamps = [(0.0, cell) for cell in cells if _DATE.match(cell) or _TIME_OF_DAY.match(cell)]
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
        is_short = self.path.stat().st_size < _SHORT_LOG
        for rows in regular_blocks(self.path, self.layout, damage):
            block = self._clean_block(rows, list(parts), exact) if is_short else None
            block = block or self._any_block(rows, list(parts), exact, count, damage)
            for column, found in parts.items():
                found.append(block[column])
            count += len(found[-1])
            limits.require_at_most(f"rows in {self.path.name}", count, limits.SAMPLES)
        damaged = damage.torn + len(damage.unreadable)
        summary = f"{self.path.name}: {damaged} of {count} rows are damaged; {damage.example}."
        if damaged > max(3, _MOST_DAMAGE * count) or not count:
            raise ValueError(f"{summary} Save it as plain numbers, without grouping marks or units in cells.")
        notes += [summary] * bool(damaged)
        values = {column: np.concatenate(parts.pop(column)) for column in list(parts)}
        for column, clock in clocks.items():
            if clock.unit and clock.origin < _DAY:  # times of day, which start again at midnight
                known = np.isfinite(values[column])
                values[column][known] = np.unwrap(values[column][known], period=_DAY)
        return values, {column: clock._replace(offsets=values[column]) for column, clock in clocks.items()}

    def numbers(self, columns: Sequence[int], notes: list[str]) -> Array:
        values, _ = self.read(columns, [], notes)
        return np.column_stack([values[column] for column in columns])

    def _is_whole(self, column: int) -> bool:
        return all(map(str.isdigit, self.first_cells(column)))

    def _clean_block(
        self, rows: bytes, columns: list[int], exact: dict[int, Times]
    ) -> dict[int, Array] | None:
        """Plain numbers in every cell, or else None. Importing pandas takes longer than reading a short log.

        `exact` holds the stamps that floats would round.
        """
        if self._decimal != "." or any(clock.unit for clock in exact.values()):
            return None
        kinds = [(str(one), "S32" if one in exact else "f8") for one in columns]
        separator = self.layout.separator.strip(" ") or None
        try:
            cells = np.loadtxt(io.BytesIO(rows), kinds, None, separator, usecols=columns, ndmin=1)
            block = {one: cells[str(one)] for one in columns}
            for one, clock in exact.items():
                if self._is_whole(one):
                    block[one] = (block[one].astype(np.int64) - clock.origin).astype(np.float64)
                elif (offsets := _plain_offsets(block[one], ".", clock.origin)) is not None:
                    block[one] = offsets
                else:
                    return None
        except (ValueError, OverflowError):
            return None
        return block

    def _any_block(
        self, rows: bytes, columns: list[int], exact: dict[int, Times], first_row: int, damage: Damage
    ) -> dict[int, Array]:
        # Whole numbers are exact, until a block has an empty cell.
        as_text = [column for column in exact if not self._is_whole(column)]
        cells, block = self._parsed(rows, columns, as_text), {}
        if any(cells[column].dtype.kind != "i" for column in exact if column not in as_text):
            cells = self._parsed(rows, columns, list(exact))
        for one in columns:
            block[one] = self._times(cells[one], exact[one]) if one in exact else self._numbers(cells[one])
            self._note_unreadable(cells[one], block[one], first_row, damage)
        return block

    def _parsed(self, rows: bytes, columns: list[int], as_text: list[int]) -> pandas.DataFrame:
        import pandas

        return pandas.read_csv(
            io.BytesIO(rows),
            sep=r"\s+" if self.layout.separator == " " else self.layout.separator,
            decimal=self._decimal,
            header=None,
            usecols=columns,
            dtype=dict.fromkeys(as_text, object),
            quoting=csv.QUOTE_NONE,
            skipinitialspace=True,
            encoding_errors="replace",
            low_memory=False,
        )

    def _numbers(self, cells: pandas.Series) -> Array:
        import pandas

        numbers = (
            cells if cells.dtype.kind in "iuf" else pandas.to_numeric(self._plain(cells), errors="coerce")
        )
        return np.asarray(numbers, np.float64)

    def _plain(self, cells: pandas.Series) -> pandas.Series:
        """Numbers as Python spells them. Where the other mark could group thousands, the cell stays text."""
        text = cells.fillna("").astype(str).str.strip().str.replace("−", "-")
        other = "." if self._decimal == "," else ","
        grouped = text.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}[{other}]\d{{3}}")
        return text.mask(grouped, "?").str.replace(",", ".")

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
            offsets = _dates_in_ns(self._plain(cells)) - clock.origin
            return np.asarray(offsets.to_numpy(np.float64, na_value=np.nan))
        if cells.dtype.kind == "i":
            return np.asarray(cells.to_numpy() - clock.origin, np.float64)
        if (plain := _plain_offsets(cells.to_numpy(object), self._decimal, clock.origin)) is not None:
            return plain
        values = self._numbers(cells)
        known = np.isfinite(values)
        exact = values - clock.origin
        exact[known] = [float(Decimal(cell) - clock.origin) for cell in self._plain(cells)[known]]
        return exact

    def _note_unreadable(self, cells: pandas.Series, values: Array, first_row: int, damage: Damage) -> None:
        for row, cell in () if cells.dtype.kind in "iuf" else cells[np.isnan(values)].dropna().items():
            if not is_missing(str(cell)):
                name = self.names[cells.name] if self.names else cells.name + 1
                damage.unreadable.add(first_row + row)
                where = f"data row {first_row + row + 1}, column {name}"
                damage.example = damage.example or f"{where} holds {cell!s:.40} for a number"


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


def _dates_in_ns(cells: pandas.Series) -> pandas.Series:
    """A date with no zone is taken as UTC, and a bare time of day as one on the first day of 1970."""
    import pandas

    text = cells.where(~cells.str.match(_TIME_OF_DAY), "1970-01-01 " + cells)
    dates = pandas.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
    dates = dates.where(dates.dt.year.between(1970, 2200))
    return dates.dt.as_unit("ns").astype("int64").astype("Int64").mask(dates.isna())
