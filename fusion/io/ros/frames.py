"""The fixed transforms between a robot's frames."""

from collections.abc import Mapping

import numpy as np
from scipy.spatial.transform import Rotation

from fusion._checks import Array, from_wxyz, to_wxyz

Link = tuple[Rotation, Array]  # one frame's axes and origin, in another


class Frames:
    def __init__(self, parents: Mapping[str, tuple[str, tuple[float, ...]]]) -> None:
        self._parents = {
            child: link for child, link in parents.items() if 0.9 < np.linalg.norm(link[1][3:]) < 1.1
        }

    def link(self, frame: str, within: str) -> Link | None:
        """None where no chain of fixed transforms joins the two."""
        (root, R_rf, p_rf), (other_root, R_rw, p_rw) = self._in_root(frame), self._in_root(within)
        if root != other_root:
            return None
        return R_rw.inv() * R_rf, R_rw.apply(p_rf - p_rw, inverse=True)

    def moved(self, poses: Array, frame: str, target: str) -> Array:
        """Rows of x, y, z, w, x, y, z for `frame`, as those of `target` if the two are joined."""
        if frame == target or (link := self.link(target, frame)) is None:
            return poses
        attitude = from_wxyz(poses[:, 3:])
        turned = to_wxyz("attitude", attitude * link[0], len(poses))
        return np.hstack([poses[:, :3] + attitude.apply(link[1]), turned])

    def _in_root(self, frame: str) -> tuple[str, Rotation, Array]:
        rotation, place = Rotation.identity(), np.zeros(3)
        for _ in self._parents:  # bounded, in case of a loop
            if frame not in self._parents:
                break
            frame, step = self._parents[frame]
            turn = from_wxyz(step[3:])
            rotation, place = turn * rotation, turn.apply(place) + step[:3]
        return frame, rotation, place
