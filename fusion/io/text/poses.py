"""Trajectories as text: TUM, and CSV with velocity and covariance."""

from pathlib import Path

import numpy as np

from fusion.io.conditioning import stamps, units
from fusion.io.conditioning.streams import Stream
from fusion.io.text import columns
from fusion.io.text.tables import Table
from fusion.trajectory import Trajectory

_ROWS_AT_ONCE = 20_000
_WITHOUT_HEADER = {8: "t x y z qx qy qz qw", 4: "t x y z", 3: "t x y"}
_COVARIANCE = "cov_xx cov_xy cov_xz cov_yy cov_yz cov_zz"

# Anyone's truth may have these names, so the first row must also have the digits that `write_table` gives.
TABLE_MARK = (
    rb"(# t x y z qx qy qz qw|t,x,y,z(,qw,qx,qy,qz)?(,vx,vy,vz)?(,cov_..)*)\r?\n"
    rb"-?\d+\.\d{9}([ ,]-?\d+\.\d{6}){3}\b"
)


def read_poses(path: Path, notes: list[str], duration: float = 0.0, usual: str = "s") -> Stream:
    """Columns x, y, z; then w, x, y, z; then velocity and covariance; as far as the file has them.

    `duration` and the `usual` unit are the IMU's, and help where the file does not name its unit.
    """
    table = Table(path)
    for labels in (table.names or [], _WITHOUT_HEADER.get(table.width, "").split()):
        found = columns.renamed(labels, None)
        clock, groups = columns.time_columns(found), columns.groups(found, "position")
        wanted = _position(found, groups)
        # A header that names quaternions has given their order, so it is not passed over for TUM's.
        if (clock and wanted) or any(one.kind == "attitude" for one in groups):
            break
    if not (clock and wanted):
        raise ValueError(
            f"{path.name} has {table.width} columns; expected TUM's t, x, y, z, qx, qy, qz, qw, "
            "or a header that names t, x and y."
        )
    flat, scale = len(wanted) == 2, units.size("length", units.named("length", wanted[0].unit) or "m")
    attitudes = sorted((one for one in groups if one.kind == "attitude"), key=lambda one: one.rank)
    if attitudes and not flat:
        wanted += attitudes[0].columns
        by_label = {one.label: one for one in found}
        for names in ("vx vy vz", _COVARIANCE):
            if not set(names.split()) <= set(by_label):
                break
            wanted += [by_label[name] for name in names.split()]
    values, times = table.read([one.index for one in wanted], [clock[0].index], notes)
    rows = np.column_stack([values[one.index] for one in wanted] + [0 * values[wanted[0].index]] * flat)
    rows[:, :3] *= scale
    t = times[clock[0].index]
    unit = t.unit or units.named("time", clock[0].unit) or stamps.unit_beside(t, duration, usual)
    return Stream(path.name, stamps.in_ns(t, unit), rows)


def _position(found: list[columns.Column], groups: list[columns.Group]) -> list[columns.Column]:
    if group := next((one for one in groups if one.kind == "position"), None):
        return list(group.columns)
    flat = [one for name in "xy" for one in found if one.name in (name, f"p{name}", f"pos{name}")]
    return flat if len(flat) == 2 else []


def write_table(trajectory: Trajectory, path: Path) -> None:
    suffix = path.suffix.lower()
    wxyz = trajectory.attitude_wxyz
    fields = {"x y z": ("%.6f", trajectory.position)}
    if suffix in (".tum", ".txt"):
        identity = np.tile([1.0, 0.0, 0.0, 0.0], (len(trajectory), 1))
        fields["qx qy qz qw"] = "%.9f", np.roll(identity if wxyz is None else wxyz, -1, axis=1)
        separator, comment = " ", "# "
    else:
        if wxyz is not None:
            fields["qw qx qy qz"] = "%.9f", wxyz
        if trajectory.velocity is not None:
            fields["vx vy vz"] = "%.6f", trajectory.velocity
        if trajectory.position_cov is not None:
            rows, others = np.triu_indices(3)
            fields[_COVARIANCE] = "%.9g", trajectory.position_cov[:, rows, others]
        separator, comment = ",", ""

    # Whole seconds and nanoseconds apart, because one float64 cannot hold an epoch time that finely.
    ns = stamps.of(trajectory)
    seconds, nanoseconds = np.divmod(np.abs(ns), 10**9)
    whole = np.copysign(seconds, ns)
    formats = [layout for layout, values in fields.values() for _ in range(values.shape[1])]
    line = separator.join(["%.0f.%09d", *formats]) + "\n"
    with path.open("w") as file:
        file.write(comment + separator.join(["t", *" ".join(fields).split()]) + "\n")
        for first in range(0, len(trajectory), _ROWS_AT_ONCE):
            part = slice(first, first + _ROWS_AT_ONCE)
            block = np.column_stack([whole[part], nanoseconds[part], *(v[part] for _, v in fields.values())])
            file.write(line * len(block) % tuple(block.ravel().tolist()))
