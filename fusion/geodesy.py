"""Between latitude, longitude and height (degrees and metres, WGS 84) and the local east-north-up frame."""

import numpy as np
from numpy.typing import ArrayLike

from fusion._checks import Array, checked

Origin = tuple[float, float, float]
FLAT_EARTH = np.zeros(4)


def check_degrees(name: str, places: Array) -> None:
    if (wrong := (np.abs(places[:, :2]) > (90, 360)).any(axis=1)).any():
        raise ValueError(
            f"{name} holds {places[wrong.argmax(), :2]}; expected latitude and then longitude, in degrees."
        )


def checked_origin(origin: ArrayLike) -> Origin:
    place = checked("origin", origin, 3)
    check_degrees("origin", place[None])
    latitude, longitude, height = place.tolist()
    return latitude, longitude, height


def earth_at(latitude: float, height: float) -> Array:
    """The Earth as `kernels.earth` takes it, for an origin at this latitude and height."""
    return np.array([1.0, np.sin(np.radians(latitude)), np.cos(np.radians(latitude)), height])


def to_local(places: Array, origin: Origin) -> Array:
    """Rows without a height are taken to lie at the origin's, and give east and north alone."""
    import pymap3d

    height = places[:, 2] if places.shape[1] == 3 else origin[2]
    local = pymap3d.geodetic2enu(places[:, 0], places[:, 1], height, *origin)
    return np.column_stack(local[: places.shape[1]])


def to_geodetic(position: Array, origin: Origin | None) -> Array:
    import pymap3d

    if origin is None:
        raise ValueError("the frame is not tied to the Earth. Fuse a fusion.Gnss, or give the EKF an origin.")
    return np.column_stack(pymap3d.enu2geodetic(*position.T, *origin)).reshape(position.shape)
