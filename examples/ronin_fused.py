"""Raw IMU in, trajectory out, three ways.

    python examples/ronin_fused.py [PATH]

PATH is a RoNIN sequence folder or an .h5 recording, with or without truth.
Without it, the walk is simulated.
"""

import argparse
from pathlib import Path

import fusion
import learned

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("path", nargs="?", type=Path)
path = parser.parse_args().path

if path:
    try:
        recording, name = fusion.read(path), path.absolute().stem
    except (OSError, ValueError) as error:
        parser.exit(1, f"{error}\n")
else:
    import sim

    recording, name = sim.walk(duration=60, seed=0), "simulated-walk"
    print("No path given, so this walk is simulated.")
print(f"{recording}\nThe first run ever compiles for about 20 s.", flush=True)

# The prior is a network that reads velocity from the IMU. No estimator sees the truth.
prior = learned.load("pedestrian")
trajectories = {
    "strapdown": fusion.strapdown(recording),  # the IMU alone, which drifts within seconds
    "network only": fusion.dead_reckon(recording, prior),  # the network's velocities, summed
    "fused": fusion.EKF(prior=prior).run(recording),  # both, with biases and a covariance
}

if recording.truth is None:
    print("This recording has no truth, so there are no scores.")
else:
    for mode, trajectory in trajectories.items():
        print(f"{mode:>12}: {fusion.evaluate(trajectory, recording.truth)}")

out = Path("results") / name
trajectories["fused"].save(out / "trajectory.tum")
fusion.plot(trajectories, out / "trajectory.png", recording.truth, title=name)
print(f"Wrote trajectory.tum and trajectory.png in {out}")
