"""Learn a prior for a simulated drone, and fly it on the IMU alone. Needs the `train` extra.

The logs have what a real drone's might: an IMU, and position fixes whose clock runs 0.12 s late.
With logs of your own, this is all one command: fusion train LOGS --platform rigid
"""

import shutil
from dataclasses import replace
from pathlib import Path

import fusion
import learned
import sim

out = Path("results/your-robot")
shutil.rmtree(out, ignore_errors=True)  # or training would resume the last run


def logged_flight(seed):
    flight = sim.flight(duration=60, seed=seed, rate=100)
    fixes = sim.position_fixes(flight, rate=5, sigma=0.05, seed=seed)
    return replace(
        flight, truth=None, measurements=[fusion.Position(fixes.t + 0.12, fixes.value, sigma=0.05)]
    )


logs = [logged_flight(seed) for seed in range(12)]
recipe = replace(learned.Recipe.preset("fast", "rigid", "rigid"), steps=500)
path = learned.train(logs[2:], logs[:2], out, platform="rigid", recipe=recipe, progress=True)
print((out / "report.md").read_text("utf-8"))

flight = sim.flight(duration=60, seed=100, rate=100)
modes = fusion.three_modes(flight, learned.load(path))
print("A new flight, against its exact truth:")
for mode, trajectory in modes.items():
    print(f"{mode:>12}: {fusion.evaluate(trajectory, flight.truth)}")
fusion.plot(modes, out / "flight.png", flight.truth, title="a new flight")
print(f"Wrote prior.onnx, report.md and flight.png in {out}")
