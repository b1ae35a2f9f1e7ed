"""Units as people spell them, and their sizes in the package's own."""

import math
import re

from fusion.noise import GRAVITY

# By sensor: each unit's name, its size, and its other spellings once squashed.
_UNITS: dict[str, dict[str, tuple[float, str]]] = {
    "time": {
        "s": (1e9, "sec secs second seconds"),
        "ms": (1e6, "msec millis millisec millisecond milliseconds"),
        "us": (1e3, "usec micros microsec microsecond microseconds"),
        "ns": (1.0, "nsec nanos nanosec nanosecond nanoseconds"),
    },
    "gyro": {
        "rad/s": (1.0, "rad rads1 radsec radps radpers radianss radianspersecond rs"),
        "deg/s": (math.pi / 180, "deg degs1 degsec dps degps degpers degreess degreessec degreespersecond"),
        "mdeg/s": (math.pi / 180e3, "mdps"),
        "deg/h": (math.pi / 180 / 3600, "deghr dph"),
        "mrad/s": (1e-3, ""),
        "rpm": (math.pi / 30, ""),
    },
    "accel": {
        "m/s2": (1.0, "mss mps2 mpss msec2 mpers2"),
        "g": (GRAVITY, "gs gn"),
        "mg": (GRAVITY / 1000, "millig"),
        "cm/s2": (0.01, ""),
        "ft/s2": (0.3048, "fps2"),
    },
    "mag": {
        "uT": (1.0, "microtesla"),
        "nT": (1e-3, ""),
        "mT": (1e3, ""),
        "T": (1e6, "tesla"),
        "gauss": (100.0, "g ga gs"),
        "mgauss": (0.1, "mg mga"),
    },
    "pressure": {"Pa": (1.0, ""), "hPa": (100.0, "mbar mb"), "kPa": (1e3, ""), "bar": (1e5, "")},
    "speed": {"m/s": (1.0, "mps ms1"), "km/h": (1 / 3.6, "kph"), "mph": (0.44704, ""), "mm/s": (1e-3, "")},
    "length": {"m": (1.0, "meters metres"), "cm": (0.01, ""), "mm": (1e-3, ""), "ft": (0.3048, "feet")},
}
_LETTERS = str.maketrans({"µ": "u", "μ": "u", "°": "deg", "º": "deg", "²": "2", "¹": "1"})


def squashed(text: str) -> str:
    """Letters and digits alone, in lower case."""
    return re.sub(r"[^\w\ufffd]|_", "", text.lower().translate(_LETTERS))


_SPELLINGS = {
    kind: {one: name for name, (_, others) in units.items() for one in (squashed(name), *others.split())}
    for kind, units in _UNITS.items()
}


def named(kind: str, text: str) -> str | None:
    """The unit of this kind of sensor that `text` spells, if any."""
    return _SPELLINGS[kind].get(squashed(text))


def is_unit(text: str) -> bool:
    return any(named(kind, text) for kind in _UNITS)


def size(kind: str, unit: str | float) -> float:
    """One `unit` in SI, but in ns for time and µT for a magnetometer. A number is that size in SI."""
    if name := named(kind, str(unit)):
        return _UNITS[kind][name][0]
    try:
        factor = float(unit)
    except ValueError:
        factor = math.nan
    if not 0 < factor < math.inf:
        raise ValueError(
            f"the {kind} unit is {unit!r}; expected one of {', '.join(_UNITS[kind])}, "
            "or the size of one count in SI units."
        )
    return factor * (1e9 if kind == "time" else 1)
