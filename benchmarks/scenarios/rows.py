"""The table's rows. Only the corpus's val and train splits may appear here."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from benchmarks.scenarios import sources
from benchmarks.scenarios.situations import (
    bad_gyro,
    bad_scale,
    bad_wheels,
    barometer,
    constraint,
    far_from_origin,
    fixes,
    gaps,
    late,
    magnetometer,
    multipath,
    outage,
    platform,
    receiver,
    upright,
    wheels,
)


class Row(NamedTuple):
    name: str
    sources: tuple[sources.Source, ...]
    steps: tuple[Callable, ...]
    runs: int = 48  # more where a slight change to the filter sends some runs another way
    seconds: float = 80.0  # of a clip, at most

    @property
    def has_prior(self):
        return self.name.startswith("walker")


WALKS = ("hinnet/val/*", "ridi/val/*", "hinnet/val/*", "oxiod/val/multi*")
OUTDOOR_WALKS = ("advio/val/advio-2?", "hinnet/val/*")
CLIPPED_RUNS = ("tyrex/train/*nexus5*running*", "tyrex/train/*iphone4s*running*")
WALKS_WITH_MAG = ("oxiod/val/multi*", "tyrex/val/*", "ilc20/val/*")
LIFTS = ("advio/val/advio-07", "advio/val/advio-[01]?")  # the lift; then stairs and escalators too
DRIVES = ("kitti/val/*", "kitti/train/*09_30_drive_0028", "kitti/train/*0_03_drive_0027", "kitti/train/*0034")
DRIVES_WITH_GNSS = ("hipnuc/val/*", "neu/val/*", "wid/val/*")
FLIGHTS = ("euroc/val/*", "qdr/val/horizontal*")

magnets = partial(magnetometer, magnets=3)
fine_fixes = partial(fixes, sigma=0.5)
fine_receiver = partial(receiver, sigma=0.5)
late_rtk = partial(receiver, rate=5.0, sigma=0.02, delay=(0.1, 0.7))
short_outage = partial(outage, seconds=15.0)

ROWS = (
    Row("walker, IMU only", WALKS, ()),
    Row("walker, outage", OUTDOOR_WALKS, (fixes, outage), seconds=100),
    Row("walker, multipath", WALKS, (receiver, multipath)),
    Row("walker, vibration (running, clipped)", CLIPPED_RUNS, (), seconds=60),
    Row("walker, parked start", (sources.waiting_walker,), (fixes,)),
    Row("walker, magnetometer", WALKS_WITH_MAG, (magnetometer,)),
    Row("walker, magnet", WALKS_WITH_MAG, (magnets,)),
    Row("walker, lift (height)", LIFTS, (barometer,)),
    Row("walker, gap", WALKS, (fixes, gaps)),
    Row("walker, late data", WALKS, (fixes, late)),
    Row("walker, wandering fixes", WALKS, (partial(receiver, rate=5.0),)),
    Row("walker, bare gyro", WALKS, (bad_gyro,), runs=24),
    Row("car, clean fixes", (*DRIVES, "comma2k19/val/*"), (fixes,), runs=150),
    Row("car, outage", DRIVES_WITH_GNSS, (fixes, outage), seconds=120),
    Row("car, multipath", DRIVES, (receiver, multipath), runs=160),
    Row("car, vibration", (sources.shaken_car,), (fixes,)),
    Row("car, parked start", (sources.parked_car,), (fixes,)),
    Row("car, gap", DRIVES, (fixes, gaps)),
    Row("car, late data", DRIVES, (fine_fixes, late)),
    Row("car, wandering fixes", DRIVES, (partial(receiver, rate=5.0),)),
    Row("car, late stamps", (sources.car,), (late_rtk,)),
    Row("car, repeated fix", DRIVES, (partial(receiver, frozen=1),)),
    Row("car, no height", DRIVES, (partial(receiver, height=False),)),
    Row("car, 150 km from the origin", (sources.car,), (far_from_origin,), runs=24),
    Row("car, accelerometer scale, outage", (sources.car,), (bad_scale, fine_fixes, outage), seconds=100),
    Row(
        "car, bent field, outage",
        (sources.car,),
        (fine_fixes, partial(magnetometer, soft_iron=0.2), outage),
        seconds=100,
    ),
    Row("car, stuck wheels", (sources.car,), (bad_wheels, receiver)),
    Row(
        "car, no side slip, outage",
        ("neu/val/*", "wid/val/*00*"),
        (upright, fixes, constraint, outage),
        seconds=120,
    ),
    Row("robot, wheels only", (sources.robot,), (wheels,)),
    Row("robot, wheels only (racing)", ("f1tenth/train/ds[235]*",), (wheels,), runs=200),
    Row("robot, outage", (sources.robot,), (wheels, fine_fixes, outage), seconds=100),
    Row("robot, multipath", ("morpinet/val/*", "morpinet/train/*"), (fine_receiver, multipath)),
    Row("robot, vibration", (sources.shaken_robot,), (wheels, fixes)),
    Row("robot, parked start", (sources.parked_robot,), (wheels, fixes)),
    Row("robot, magnet", (sources.robot,), (wheels, magnets)),
    Row("drone, 5 cm fixes", ("euroc/val/*",), (partial(fixes, sigma=0.05),), seconds=60),
    Row("drone, outage", ("inertialnav/val/*", "euroc/val/*"), (fine_fixes, short_outage), runs=200),
    Row("drone, multipath", FLIGHTS, (fine_receiver, multipath), runs=160),
    Row("drone, vibration", (sources.shaken_drone,), (fine_fixes,)),
    Row("drone, gap", FLIGHTS, (fine_fixes, gaps)),
    Row("drone, late data", FLIGHTS, (fine_fixes, late), seconds=60),
    Row("as a car, outage", DRIVES_WITH_GNSS, (fixes, outage, platform), seconds=120),
    Row("as a car, parked start", (sources.parked_car,), (fixes, platform)),
    Row("as a car, gap", DRIVES, (fixes, gaps, platform)),
    Row(
        "as a car, bad scale, outage", (sources.car,), (bad_scale, fine_fixes, outage, platform), seconds=100
    ),
    Row(
        "as a multirotor, outage",
        ("euroc/val/*", "blackbird/train/*"),
        (fine_fixes, short_outage, partial(platform, name="multirotor")),
    ),
)
