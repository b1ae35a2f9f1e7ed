"""Trajectories as text: TUM, and CSV with velocity and covariance."""

from decimal import Decimal
from os import PathLike
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from fusion.io.files import replacing
from fusion.io.tables import numbers, read_table
from fusion.trajectory import Trajectory

_ROWS_AT_ONCE = 20_000


def read_tum(path: str | PathLike[str]) -> Trajectory:
    try:
        table = read_table(Path(path), has_header=False, first_as_text=True)
        if table.shape[1] != 8:
            raise ValueError(f"there are {table.shape[1]} columns; expected t, x, y, z, qx, qy, qz, qw.")
        rows = numbers(table, list(table))
        # From the text, since a float64 cannot hold an epoch time's nanoseconds.
        stamps = np.array([int(Decimal(text) * 10**9) for text in table.iloc[:, 0]])
        origin_ns = int(stamps[0]) if abs(rows[0, 0]) > 1e6 else 0
        attitude = Rotation.from_quat(rows[:, 4:])
        return Trajectory((stamps - origin_ns) / 1e9, rows[:, 1:4], attitude=attitude, origin_ns=origin_ns)
    except ValueError as error:
        raise ValueError(f"cannot read {path}: {error}") from None


def write_trajectory(trajectory: Trajectory, path: str | PathLike[str]) -> None:
    suffix = Path(path).suffix.lower()
    wxyz = trajectory.attitude_wxyz
    columns = {"x y z": ("%.6f", trajectory.position)}
    if suffix in (".tum", ".txt"):
        identity = np.tile([1.0, 0.0, 0.0, 0.0], (len(trajectory), 1))
        columns["qx qy qz qw"] = "%.9f", np.roll(identity if wxyz is None else wxyz, -1, axis=1)
        separator, comment = " ", "# "
    elif suffix == ".csv":
        if wxyz is not None:
            columns["qw qx qy qz"] = "%.9f", wxyz
        if trajectory.velocity is not None:
            columns["vx vy vz"] = "%.6f", trajectory.velocity
        if trajectory.position_cov is not None:
            rows, others = np.triu_indices(3)
            columns["cov_xx cov_xy cov_xz cov_yy cov_yz cov_zz"] = (
                "%.9g",
                trajectory.position_cov[:, rows, others],
            )
        separator, comment = ",", ""
    else:
        raise ValueError(f"cannot save a trajectory as {Path(path).name}: use the suffix .tum, .txt or .csv.")

    # Whole seconds and nanoseconds apart, because one float64 cannot hold an epoch time that finely.
    stamps = np.rint(trajectory.t * 1e9).astype(np.int64) + trajectory.origin_ns
    seconds, nanoseconds = np.divmod(np.abs(stamps), 10**9)
    whole = np.copysign(seconds, stamps)
    formats = [layout for layout, values in columns.values() for _ in range(values.shape[1])]
    line = separator.join(["%.0f.%09d", *formats]) + "\n"
    with replacing(path) as scratch, scratch.open("w") as file:
        file.write(comment + separator.join(["t", *" ".join(columns).split()]) + "\n")
        for first in range(0, len(trajectory), _ROWS_AT_ONCE):
            part = slice(first, first + _ROWS_AT_ONCE)
            block = np.column_stack([whole[part], nanoseconds[part], *(v[part] for _, v in columns.values())])
            file.write(line * len(block) % tuple(block.ravel().tolist()))
