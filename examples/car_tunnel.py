"""A car loses GNSS in a tunnel: python examples/car_tunnel.py [LOG] [-o FOLDER]

Without a log, the drive is simulated. A log needs an IMU and GNSS fixes; the last minute's are held back.
"""

import argparse
from pathlib import Path

import numpy as np

import fusion
import sim

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("log", nargs="?")
parser.add_argument("-o", "--out", type=Path, default=Path("results/car_tunnel"))
args = parser.parse_args()

drive = fusion.read(args.log) if args.log else sim.drive(duration=240, seed=1, rate=100)
receivers = [one for one in drive.measurements if isinstance(one, fusion.Gnss)]
if args.log and not receivers:
    parser.error(f"{args.log} has no GNSS fixes.")
fixes = receivers[0].locked() if args.log else sim.gnss_fixes(drive, rate=1, sigma=1.5)
outside = fixes[fixes.t < fixes.t[-1] - 60]

# "car" is all that the filter is told. While it has fixes, it finds how the IMU is mounted, what a stop
# feels like, and how the vibration grows with the speed. In the tunnel it drives on with those.
origin = fixes.first_fix
tracks = {
    "no platform": fusion.EKF(origin=origin).run(drive, [outside]),
    "car": fusion.EKF(platform="car", origin=origin).run(drive, [outside]),
}

path = fusion.Trajectory(fixes.t, fixes.local(origin).value)
for name, track in tracks.items():
    end = min(track.t[-1], path.t[-1])
    error = np.linalg.norm(track.position_at(end)[:2] - path.position_at(end)[:2])
    sigma = np.sqrt(np.trace(track.position_cov[-1, :2, :2]))
    print(f"{name}: {error:.1f} m from the fix at the tunnel's end, and expects about {sigma:.1f} m")
print(tracks["car"].diagnostics)

fusion.plot(tracks, args.out / "tracks.png", path, title="No fixes in the last minute")
print(f"wrote tracks.png in {args.out}")
