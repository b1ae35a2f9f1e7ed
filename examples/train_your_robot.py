"""Learn a prior for a simulated drone, and fly it on the IMU alone. Needs the `train` extra.

The logs have what a real drone's might: a calibrated IMU, and position fixes whose clock runs 0.12 s late.
With logs of your own, this is all one command: fusion train LOGS --platform rigid
"""

import argparse
import shutil
from dataclasses import replace
from pathlib import Path

import fusion
import learned
import sim

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--flights", type=int, default=12, help="of a minute each")
parser.add_argument("--steps", type=int, default=500, help="of training")
args = parser.parse_args()
out = Path("results/your-robot")
shutil.rmtree(out, ignore_errors=True)  # or training would resume the last run


def flown(seed):
    return sim.flight(duration=60, seed=seed, rate=100, imu="industrial")


def logged(seed):
    flight = flown(seed)
    fixes = sim.position_fixes(flight, rate=5, sigma=0.05, seed=seed)
    late = fusion.Position(fixes.t + 0.12, fixes.value, sigma=0.05)
    return replace(flight, truth=None, measurements=[late])


logs = [logged(seed) for seed in range(args.flights)]
recipe = replace(learned.Recipe.preset("fast", "rigid", "rigid"), steps=args.steps)
# With no validation logs given, some are held back.
path = learned.train(logs, [], out, platform="rigid", recipe=recipe, progress=True)
print((out / "report.md").read_text("utf-8"))

flight = flown(seed=100)
modes = fusion.three_modes(flight, learned.load(path))
print("A new flight, against its exact truth:")
for mode, trajectory in modes.items():
    print(f"{mode:>12}: {fusion.evaluate(trajectory, flight.truth)}")
fusion.plot(modes, out / "flight.png", flight.truth, title="a new flight")
print(f"Wrote prior.onnx, report.md and flight.png in {out}")
