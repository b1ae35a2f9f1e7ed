"""Break the kernels on purpose, one way at a time, and see that the tests notice. Takes a few minutes."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
TESTS = ["test_strapdown.py", "estimator", "priors", "measurements"]

# What is broken: the file under fusion/kernels, the right text, and the wrong one.
MUTATIONS = {
    "coning dropped": ("strapdown", "exp(add_scaled(angle, twelfth, coning))", "exp(angle)"),
    "sculling's sign": ("strapdown", "twice), twelfth, sculling)", "twice), -twelfth, sculling)"),
    "gravity's half in position": ("strapdown", "mean_dv[2] - 0.5 * fall", "mean_dv[2] - fall"),
    "rotation transposed": ("rotations", "z = matrix_columns(q)", "z = matrix_columns(inverse(q))"),
    "no renormalisation": ("rotations", "return k * w, k * x, k * y, k * z", "return w, x, y, z"),
    "tilt to velocity, sign": ("transition", "D_ATTITUDE + j] = tipped[i]", "D_ATTITUDE + j] = -tipped[i]"),
    "gyro bias block transposed": ("transition", "-span[SPAN_TURN + j, i]", "-span[SPAN_TURN + i, j]"),
    "IMU term's turn, sign": (
        "transition",
        "cross(_grow(span, row, error), push)",
        "cross(push, _grow(span, row, error))",
    ),
    "noise density taken per step": ("covariance", "duration * e.noise_power[i] *", "e.noise_power[i] *"),
    "K·R·Kᵀ dropped": ("kalman", "m + k, -noise, work", "m + k, 0.0, work"),
    "invariant shear dropped": ("kalman", "elif nature != layout.PLAIN and", "elif False and"),
    "attitude term of the prior dropped": ("velocity_prior", "cross(reported, turned)", "ZERO"),
    "lever arm's swing, sign": ("sensor_models", "cross(rate, lever)", "cross(lever, rate)"),
    "a lost heading corrected": ("consider", "> math.pi**2", "> math.inf"),
    "added states never decay": ("covariance", "mean + kept * (e.x[i + 1] - mean)", "e.x[i + 1]"),
}


def first_failure(file, right, wrong):
    with tempfile.TemporaryDirectory() as folder:
        for part in ("fusion", "learned", "sim", "tests", "benchmarks"):
            shutil.copytree(ROOT / part, Path(folder, part), ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(ROOT / "pyproject.toml", folder)
        path = Path(folder, "fusion", "kernels", f"{file}.py")
        source = path.read_text("utf-8")
        if source.count(right) != 1:
            raise LookupError(f"{file}.py no longer holds {right!r} exactly once")
        path.write_text(source.replace(right, wrong), "utf-8")
        command = [
            sys.executable,
            "-m",
            "pytest",
            "-xq",
            "--tb=no",
            *(f"tests/{name}" for name in TESTS),
        ]
        report = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False).stdout
    return next((line.split()[1] for line in report.splitlines() if line.startswith("FAILED")), None)


if __name__ == "__main__":
    survived = 0
    for name, mutation in MUTATIONS.items():
        failure = first_failure(*mutation)
        survived += failure is None
        print(f"{name}: {failure or 'NOT NOTICED'}", flush=True)
    sys.exit(survived)
