"""Finding a table's separator, decimal mark, header and first row from its opening lines."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from statistics import median

from fusion.io.conditioning.units import is_unit

_SEPARATORS = ("\t", ";", ",", "|", " ")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_MISSING = {"", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "inf", "-inf", "-"}
_COMMENT = ("#", "//", "%")
_SURE_ROWS = 20  # from the end of the opening lines, and so past any title


@dataclass(frozen=True)
class Layout:
    """`names` is None without a header. `title` is the lines above the table, and `rows` its first few."""

    separator: str
    decimal: str
    width: int
    names: list[str] | None
    first_line: int
    title: list[str]
    rows: list[list[str]]

    @cached_property
    def columns(self) -> int:
        """Without any empty ones at the end, which `width`, the cells in a usual row, includes."""
        return len(self.names) if self.names else max(map(filled, self.rows))


def split(line: str, separator: str) -> list[str]:
    line = line.replace("\0", "¦")  # parsers take it for the end of the text
    if separator == " ":
        return re.findall(r"\S+(?:\s+[(\[][^)\]]*[)\]])?", line)  # a unit stays with its name
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def filled(cells: list[str]) -> int:
    """How many cells there are, those that are empty at the end aside."""
    return max((i + 1 for i, cell in enumerate(cells) if cell), default=0)


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in _MISSING


def find_layout(lines: list[str]) -> Layout:
    sure = [line for line in lines if re.search(r"\d\W+\d", line) and not line.startswith(_COMMENT)]
    sure = sure[-_SURE_ROWS:]
    separator = max(_SEPARATORS, key=lambda one: _share_of_numbers([split(line, one) for line in sure]))
    rows = [split(line, separator) for line in lines]
    sure_rows = [row for line in sure if sum(map(is_number, row := split(line, separator))) > 1]
    if not sure_rows:
        raise ValueError(f"there is no row of numbers in its first {len(lines)} lines.")
    width = Counter(map(len, sure_rows)).most_common(1)[0][0]
    numbers = median(sum(map(is_number, row)) for row in sure_rows)
    first = next(
        i
        for i, row in enumerate(rows)
        if sum(map(is_number, row)) > numbers / 2 and not lines[i].startswith(_COMMENT)
    )
    names, header = _header(rows[:first], Counter(map(filled, sure_rows)).most_common(1)[0][0], separator)
    first = first if header is None else header + 1
    cells = [cell for row in rows[first:] for cell in row if is_number(cell)]
    decimal = max(".,", key=lambda mark: sum(mark in cell for cell in cells))
    sample = [row for row in rows[first:] if len(row) == width and any(map(is_number, row))]
    return Layout(separator, decimal, width, names, first, lines[:first], sample or sure_rows)


def _share_of_numbers(rows: list[list[str]]) -> float:
    cells = [cell for row in rows for cell in row if cell]
    return sum(is_number(cell) for row in rows if len(row) > 1 for cell in row) / max(len(cells), 1)


def _header(rows: list[list[str]], width: int, separator: str) -> tuple[list[str] | None, int | None]:
    """The last row of names that is as wide as the table, with the units in any row below it."""
    found: list[tuple[int, list[str]]] = []
    for i, row in enumerate(rows):
        marked = len(row) > width and row[0] in _COMMENT  # as in "# t x y z"
        cells = [re.sub(r"^[#%/\s]+", "", cell) for cell in row[marked:]]
        words = sum(not is_number(cell) and not is_missing(cell) for cell in cells)
        if words > width / 2 and (len(cells) == width if separator == " " else len(cells) >= width):
            found.append((i, cells))
    if not found:
        return None, None
    last, names = found[-1]
    if len(found) > 1 and found[-2][0] == last - 1 and 2 * sum(map(is_unit, names)) > filled(names):
        above = found[-2][1]
        below = [unit.strip("()[]") for unit in names] + [""] * len(above)
        names = [f"{name} [{unit}]" if unit else name for name, unit in zip(above, below, strict=False)]
    return names[: max(filled(names), width)], last
