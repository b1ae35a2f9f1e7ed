"""Dates and times of day in a table's cells."""

import re
from datetime import datetime, timezone
from functools import lru_cache

DAY = 86_400 * 10**9  # ns
# Up to the minute; the seconds; their fraction; and the zone's sign, hours and minutes.
DATE = re.compile(
    r"(\d{4}[-/]\d\d?[-/]\d\d?[T ]\d\d?:\d\d|\d\d?:\d\d(?=:))(?::([0-5]\d)(?:[.,](\d*))?)?"
    r" *(?:Z|([-+])(\d\d?):?(\d\d)?)?"
)


def in_ns(cell: str) -> int | None:
    """A date with no zone is taken as UTC, and a bare time of day as one on the first day of 1970."""
    if not (found := DATE.fullmatch(cell.strip())):
        return None
    minute, seconds, fraction, sign, hours, minutes = found.groups("0")
    if (start := _start_of(minute)) is None:
        return None
    zone = int(sign + hours) * 3600 + int(sign + minutes) * 60
    return (start - zone + int(seconds)) * 10**9 + int(fraction[:9].ljust(9, "0"))


@lru_cache(maxsize=16)
def _start_of(text: str) -> int | None:
    year, month, day, hour, minute = [1970, 1, 1, *map(int, re.findall(r"\d+", text))][-5:]
    try:
        start = datetime(year, month, day, hour, minute, tzinfo=timezone.utc)
    except ValueError:
        return None
    return int(start.timestamp()) if 1970 <= year <= 2200 else None
