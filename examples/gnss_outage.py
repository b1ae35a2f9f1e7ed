"""A walk that loses GNSS half-way: python examples/gnss_outage.py [FOLDER]

While there are fixes, the filter finds the heading and learns the gyro's bias and the prior's errors.
"""

import sys
from pathlib import Path

import numpy as np

import fusion
import learned
import sim
from fusion.geodesy import to_geodetic

out = Path(sys.argv[1] if len(sys.argv) > 1 else "results/gnss_outage")
ORIGIN = (47.3769, 8.5417, 408.0)

recording = sim.walk(duration=180, seed=3)
truth = recording.truth
metres = sim.position_fixes(recording, sigma=2.0, outages=[(80, 140)], outliers=0.05)
gnss = fusion.Gnss(metres.t, to_geodetic(metres.value, ORIGIN), sigma=2.0)  # latitude, longitude, height

ekf = fusion.EKF(learned.load("pedestrian"), origin=ORIGIN)
tracks = {
    "no prior": fusion.EKF(origin=ORIGIN).run(recording, [gnss]),
    "fused": ekf.run(recording, [gnss]),
    "smoothed": ekf.run(recording, [gnss], smooth=True),
}

outage = truth.t[(truth.t > 80) & (truth.t < 140)]
for name, track in tracks.items():
    errors = np.linalg.norm((track.position_at(outage) - truth.position_at(outage))[:, :2], axis=1)
    print(f"{name}: at most {errors.max():.1f} m off in the outage")
print(tracks["fused"].diagnostics)

fusion.plot({name: tracks[name] for name in ("fused", "smoothed")}, out / "tracks.png", truth)
fusion.plot_diagnostics(tracks["fused"], out / "diagnostics.png", title="No fixes from 80 to 140 s")
print(f"wrote tracks.png and diagnostics.png in {out}")
