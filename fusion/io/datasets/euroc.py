"""EuRoC and TUM-VI sequences: `mav0/imu0/data.csv`, with truth in a folder beside it."""

from pathlib import Path

from fusion.io.conditioning.streams import Log
from fusion.io.files import read_small_text
from fusion.io.options import ReadOptions
from fusion.io.text import csv_logs, poses

_TABLE = Path("imu0", "data.csv")
# Both are the IMU's own pose. The raw vicon0 and leica0 follow a marker, and are not read.
_TRUTH = {"state_groundtruth_estimate0": "EuRoC", "mocap0": "TUM-VI"}


def root_of(path: Path) -> Path | None:
    """The folder that holds `imu0`, from the sequence's folder or anything down to the table."""
    path = path.absolute()
    above = [root for root in list(path.parents)[:2] if path in (root / _TABLE, root / _TABLE.parent)]
    return next((root for root in (path / "mav0", path, *above) if (root / _TABLE).is_file()), None)


def read_sequence(root: Path, options: ReadOptions) -> Log:
    log = csv_logs.read_file(root / _TABLE, options)
    log.format = "EuRoC sequence"
    for folder, name in _TRUTH.items():
        if (truth := root / folder / "data.csv").is_file():
            log.format = f"{name} sequence"
            log.streams["truth"] = poses.read_poses(truth, log.notes, usual="ns")
    settings = root / "imu0" / "sensor.yaml"
    if settings.is_file() and "VI-Sensor" in read_small_text(settings):
        log.info["platform"] = "multirotor"
    return log
