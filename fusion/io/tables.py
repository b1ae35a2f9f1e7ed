"""Delimited tables of numbers, as spreadsheets and people save them."""

from __future__ import annotations

import re
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fusion.arrays import Array

if TYPE_CHECKING:
    import pandas

_LINES_SEARCHED = 50
_NUMBER = re.compile(r"""(?<![^\s,;"'])[-+]?[\d.]+(?:[eE][-+]?\d+)?(?![^\s,;"'])""")
_FEWEST_NUMBERS = 5  # in a data row. Not all: a first row with a bad cell must not pass for a title


def read_table(path: Path, has_header: bool, first_as_text: bool = False) -> pandas.DataFrame:
    """The table that starts at the first row of numbers. Names are in lower case; empty rows are dropped."""
    import pandas

    with path.open(encoding="utf-8-sig") as file:
        lines = list(islice(file, _LINES_SEARCHED))
    first = next((i for i, line in enumerate(lines) if _is_data(line)), None)
    if first is None:
        raise ValueError(f"there is no row of numbers in the first {_LINES_SEARCHED} lines.")
    separator = next((mark for mark in "\t;," if mark in lines[first]), r"\s+")
    decimal = "," if separator != "," and any("," in line for line in lines[first:]) else "."
    if has_header:
        first = next((i for i in reversed(range(first)) if re.search(r"\w", lines[i])), None)
        if first is None:
            raise ValueError("the header row, which names the columns, is missing.")
    table = pandas.read_csv(
        path,
        sep=separator,
        decimal=decimal,
        header=0 if has_header else None,
        skiprows=first,
        index_col=False,
        skipinitialspace=True,
        encoding="utf-8-sig",
        low_memory=False,
        converters={0: lambda text: text.strip().replace(decimal, ".") or None} if first_as_text else None,
    )
    table = table.dropna(how="all").dropna(how="all", axis=1)
    return table.rename(columns=lambda name: name.strip().lower()) if has_header else table


def _is_data(line: str) -> bool:
    return not line.startswith("# ") and len(_NUMBER.findall(line)) >= _FEWEST_NUMBERS


def numbers(table: pandas.DataFrame, columns: list[str] | list[int]) -> Array:
    """The columns as an array, or an error that names the first cell that is not a number."""
    import pandas

    if missing := [name for name in columns if name not in table]:
        raise ValueError(f"the column {missing[0]} is missing or empty.")
    values: Array = table[columns].apply(pandas.to_numeric, errors="coerce").to_numpy(np.float64)
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        cell = table[columns[column]].iloc[row]
        raise ValueError(f"data row {row + 1}, column {columns[column]} holds {cell!s}; expected a number.")
    return values
