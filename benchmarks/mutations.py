"""Break the kernels on purpose, one way at a time, and see that the tests notice. Takes a few minutes."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
TESTS = ["strapdown", "filter_algebra", "consistency", "priors", "measurements", "ekf", "sensors", "frames"]

# What is broken: the file under fusion/kernels, the right text, and the wrong one.
MUTATIONS = {
    "coning dropped": ("strapdown", "exp(add_scaled(angle, twelfth, coning))", "exp(angle)"),
    "sculling's sign": ("strapdown", "twice), twelfth, sculling)", "twice), -twelfth, sculling)"),
    "gravity's half in position": ("strapdown", "mean_dv[2] - 0.5 * fall", "mean_dv[2] - fall"),
    "rotation transposed": (
        "rotations",
        "x, y, z = matrix_columns(q)",
        "x, y, z = matrix_columns(inverse(q))",
    ),
    "no renormalisation": ("rotations", "return k * w, k * x, k * y, k * z", "return w, x, y, z"),
    "tilt to velocity, sign": ("covariance", "D_ATTITUDE + j] = tipped[i]", "D_ATTITUDE + j] = -tipped[i]"),
    "gyro bias block transposed": ("covariance", "-span[SPAN_TURN + j, i]", "-span[SPAN_TURN + i, j]"),
    "noise density taken per step": ("covariance", "duration * f.noise_power[i] *", "f.noise_power[i] *"),
    "K·R·Kᵀ dropped": ("kalman", "add_row(work, m + k, -R[k * m + j], work, j, size)", "pass"),
    "invariant shear dropped": ("kalman", "elif f.nature[i] != PLAIN and", "elif False and"),
    "attitude term of the prior dropped": ("mean_velocity", "cross(reported, turned)", "ZERO"),
    "lever arm's swing, sign": ("models", "cross(rate, lever)", "cross(lever, rate)"),
    "a lost heading corrected": ("restraint", "> _LOST_HEADING**2", "> math.inf"),
    "slow errors never decay": ("slow_errors", "f.x[i + 1] *= kept", "pass"),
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
            *(f"tests/test_{name}.py" for name in TESTS),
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
