"""A georeferenced trajectory as GPX or GeoJSON."""

import json
from pathlib import Path

import numpy as np

from fusion._checks import Array
from fusion.io.conditioning import stamps
from fusion.trajectory import Trajectory

_STEP = 0.2  # s between points; map viewers stall on an IMU's rate

GPX_MARK = rb'<\?xml .*\s+<gpx version="1.1" creator="fusion-nav"'
# It names no maker, so it is known by the exact layout of its one feature.
GEOJSON_MARK = (
    rb'{"type": "FeatureCollection", "features": \[{"type": "Feature", "geometry": {"type": "LineString", '
    rb'"coordinates": [^}]*}, "properties": {("coordTimes": [^]]*\])?}}\]}\Z'
)


def write_gpx(trajectory: Trajectory, path: Path) -> None:
    places, dates = _points(trajectory)
    with path.open("w", encoding="utf-8") as file:
        file.write('<?xml version="1.0" encoding="UTF-8"?>\n')
        file.write('<gpx version="1.1" creator="fusion-nav" xmlns="http://www.topografix.com/GPX/1/1">\n')
        file.write("<trk><trkseg>\n")
        for row, (latitude, longitude, height) in enumerate(places.tolist()):
            time = f"<time>{dates[row]}</time>" if dates else ""
            file.write(
                f'<trkpt lat="{latitude:.8f}" lon="{longitude:.8f}"><ele>{height:.3f}</ele>{time}</trkpt>\n'
            )
        file.write("</trkseg></trk>\n</gpx>\n")


def write_geojson(trajectory: Trajectory, path: Path) -> None:
    places, dates = _points(trajectory)
    line = {"type": "LineString", "coordinates": places[:, [1, 0, 2]].round(8).tolist()}
    feature = {"type": "Feature", "geometry": line, "properties": {"coordTimes": dates} if dates else {}}
    path.write_text(json.dumps({"type": "FeatureCollection", "features": [feature]}))


def _points(trajectory: Trajectory) -> tuple[Array, list[str]]:
    """Latitude, longitude and height; and the dates, if the log's clock tells them."""
    firsts = np.unique(trajectory.t // _STEP, return_index=True)[1]
    points = trajectory[np.append(firsts[firsts < max(len(trajectory) - 1, 1)], len(trajectory) - 1)]
    ns = stamps.of(points)
    dates = np.datetime_as_string(ns.astype("datetime64[ns]"), "ms", "UTC").tolist()
    return points.geodetic(), dates if stamps.is_date(ns[0]) else []
