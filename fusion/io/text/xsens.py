"""What Xsens' exports leave unsaid. MT Manager writes rad/s, and a DOT deg/s under the same names."""

from fusion._checks import typical_step
from fusion.io.conditioning.stamps import Times
from fusion.io.conditioning.units import squashed
from fusion.io.text.tables import Table

CLOCK = "sampletimefine"


def is_export(table: Table) -> bool:
    names = set(map(squashed, table.names or []))
    return "gyrx" in names and bool(names & {CLOCK, "packetcounter", "counter", "eulerx"})


def likely_gyro_unit(table: Table) -> str:
    return "rad/s" if any(line.startswith("//") for line in table.layout.title) else "deg/s"


def tick(times: Times) -> float:
    """In seconds. An MT counts at 10 kHz; a DOT counts microseconds, and samples at 120 Hz at most."""
    return 1e-4 if typical_step(times.offsets) < 4000 else 1e-6
