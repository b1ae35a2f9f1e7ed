"""Opening a recording in whichever format its path shows."""

from os import PathLike
from pathlib import Path

from fusion.io import hdf5, oxiod, ridi, ronin
from fusion.recording import Recording


def read(path: str | PathLike[str]) -> Recording:
    """Read our HDF5, a RoNIN sequence folder, a RIDI sequence, or an OxIOD take."""
    given = Path(path)
    if not given.exists():
        raise FileNotFoundError(f"{given} does not exist.")
    try:
        return _read(given)
    except PermissionError:
        raise
    except (ValueError, OSError) as error:  # h5py reports a damaged file as an OSError
        raise ValueError(f"cannot read {given}: {error}") from None


def _read(path: Path) -> Recording:
    if ronin.is_sequence(path):
        return ronin.read_sequence(path)
    if path.name in ronin.FILES and ronin.is_sequence(path.parent):
        return ronin.read_sequence(path.parent)
    if (path / ridi.TABLE).is_file():
        return ridi.read_sequence(path / ridi.TABLE)
    if path.is_dir():
        raise ValueError(
            f"expected a RoNIN sequence's {' and '.join(ronin.FILES)} in it, or a RIDI one's {ridi.TABLE}."
        )
    if path.suffix.lower() in hdf5.SUFFIXES:
        return hdf5.read_recording(path)
    if oxiod.is_take(path):
        return oxiod.read_take(path)
    if path.suffix.lower() == ".csv":
        return ridi.read_sequence(path)
    raise ValueError("expected an .h5 recording, a RoNIN or RIDI sequence folder, or an OxIOD imuK.csv.")
