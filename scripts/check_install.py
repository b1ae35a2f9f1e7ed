"""Install the last commit in fresh environments outside the checkout, and use it as a new user would.

It needs git, a package index and Python 3.10. Each environment takes a few minutes.
"""

import argparse
import json
import os
import re
import shutil
import stat
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SETUPS = {
    "wheel": "a wheel, with the newest libraries; also read-only, with no home folder",
    "git": "a git URL, on Python 3.10 with NumPy 1.x",
    "lowest": "a wheel, on Python 3.10 with the lowest versions that pyproject.toml allows",
}
LARGEST_ATE = 4.0  # m, on a minute's simulated walk, as in the tests

# With permission bits alone, root could still write.
WITHOUT_OVERRIDE = ("setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override")

EVERY_PRIOR = """
import fusion, learned, numpy as np, sim
for name in learned.shipped():
    prior = learned.load(name)
    log = sim.flight(15) if prior.frame == "body" else sim.walk(15)
    batch = fusion.EKF(prior).run(log).position[-1]
    live = fusion.EKF(prior)
    for sample in zip(log.t, log.gyro, log.accel):
        live.predict(*sample)
    assert np.linalg.norm(live.state.position - batch) < 1e-2, (name, live.state.position, batch)
    assert np.linalg.norm(fusion.EKF().run(log).position[-1] - batch) > 1e-2, f"{name} had no effect"
    print(name)
"""
WRITE_CSV = """
import fusion, numpy as np
log = fusion.read("walk.h5")
rows = np.column_stack([log.t, log.gyro, log.accel])
np.savetxt("log.csv", rows, delimiter=",", header="t,gx,gy,gz,ax,ay,az", comments="")
"""
OWN_SCRIPT = """
import fusion, learned
print(len(fusion.EKF(learned.load("pedestrian")).run(fusion.read("walk.h5"))))
"""
NEEDS_AN_EXTRA = (
    ("train", ["fusion", "train", "walk.h5"]),
    ("train", ["fusion", "export", "lstm"]),
    ("train", ["python", "-c", "import learned; learned.build('lstm')"]),
    ("train", ["python", "-c", "from learned import wrap"]),
    ("strategies", ["python", "-c", "import sim.strategies"]),
)


class Failure(Exception):
    pass


def expect(condition: object, otherwise: str) -> None:
    if not condition:
        raise Failure(otherwise)


def call(
    *command: str | Path, cwd: Path | None = None, env: dict[str, str] | None = None, status: int = 0
) -> str:
    done = subprocess.run(
        command, cwd=cwd, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
    )
    expect(done.returncode == status, f"{' '.join(map(str, command))} gave {done.returncode}:\n{done.stdout}")
    return done.stdout


@dataclass(frozen=True)
class User:
    """Someone with an environment, a home and a working folder, and none of this shell's settings."""

    venv: Path
    home: Path
    folder: Path
    prefix: Sequence[str] = ()

    def run(self, program: str, *arguments: str, status: int = 0) -> str:
        env = {"PATH": os.environ["PATH"], "HOME": str(self.home), "LANG": "C.UTF-8"}
        return call(
            *self.prefix, self.venv / "bin" / program, *arguments, cwd=self.folder, env=env, status=status
        )

    def python(self, code: str, status: int = 0) -> str:
        return self.run("python", "-c", code, status=status)

    def in_new_folder(self, name: str) -> "User":
        """With the log from this one."""
        folder = self.folder.with_name(name)
        folder.mkdir()
        shutil.copy(self.folder / "walk.h5", folder)
        return replace(self, folder=folder)


def install(python: str, place: Path, *requirements: str | Path) -> User:
    user = User(place / "venv", place / "home", place / "work")
    user.home.mkdir(parents=True)
    user.folder.mkdir()
    call(python, "-m", "venv", user.venv)
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    call(user.venv / "bin/pip", "install", *requirements, cwd=place, env=env)
    return user


def lower_bounds(source: Path) -> list[str]:
    listed = (source / "pyproject.toml").read_text("utf-8").partition("\ndependencies = [")[2]
    return [one.replace(">=", "==") for one in re.findall(r'"(.+?)"', listed.partition("\n]")[0])]


def is_light(user: User) -> str:
    version = dict(path.stem.split("-") for path in user.venv.glob("lib/*/site-packages/*.dist-info"))
    expect(not {"torch", "onnx"} & version.keys(), f"the base install brought {', '.join(version)}")
    size = sum(path.lstat().st_size for path in user.venv.rglob("*"))
    named = ", ".join(f"{name} {version[name]}" for name in ("numpy", "scipy", "numba", "onnxruntime"))
    return f"{size / 1e6:.0f} MB; {user.run('python', '--version').strip()}, {named}"


def runs_the_readme(user: User, source: Path) -> None:
    blocks = re.findall(r"```python\n(.*?)```", (source / "README.md").read_text("utf-8"), re.DOTALL)
    expect(blocks, "the README has no example")
    user.python("\n".join(blocks))


def runs_a_log(user: User) -> str:
    printed = user.run("fusion", "run", "walk.h5", "-o", "walk")
    ate = json.loads((user.folder / "walk/run.json").read_text("utf-8"))["scores"]["fused"]["ate"]
    expect(ate < LARGEST_ATE, f"the ATE is {ate} m")
    for name in ("trajectory.png", "diagnostics.png"):
        expect((user.folder / "walk" / name).read_bytes().startswith(b"\x89PNG"), f"{name} is no picture")
    return f"ATE {ate:.4f} m" + ", after compiling" * ("compiling" in printed)


def runs_a_csv(user: User) -> None:
    user.python(WRITE_CSV)
    printed = user.run("fusion", "run", "log.csv", "-o", "log")
    expect("compiling" not in printed, "a second run compiled again")
    ends = [
        [float(x) for x in (user.folder / name / "trajectory.tum").read_text().splitlines()[-1].split()]
        for name in ("walk", "log")
    ]
    expect(max(abs(a - b) for a, b in zip(*ends, strict=True)) < 1e-2, f"the two formats end at {ends}")


def runs_every_prior(user: User, source: Path) -> str:
    names = sorted(path.stem for path in (source / "learned/weights").iterdir())
    ran = user.python(f"import warnings; warnings.simplefilter('ignore')\n{EVERY_PRIOR}").split()
    expect(ran == names, f"expected {names}, and ran {ran}")
    return ", ".join(ran)


def names_the_missing_extra(user: User) -> None:
    for extra, command in NEEDS_AN_EXTRA:
        printed = user.run(*command, status=1)
        expect(re.search(rf"pip install \S+\[{extra}\]", printed), f"{command} said:\n{printed}")
        expect(command[0] == "python" or "Traceback" not in printed, f"{command} said:\n{printed}")


def ignores_a_stray_sim(user: User) -> None:
    user = user.in_new_folder("stray")
    (user.folder / "sim.py").write_text("raise SystemExit('the stray sim.py was imported')")
    (user.folder / "mine.py").write_text(OWN_SCRIPT)
    user.run("python", "mine.py")
    for command in (["fusion"], ["python", "-m", "fusion"]):
        user.run(*command, "simulate", "short.h5", "--duration", "5")
        user.run(*command, "run", "short.h5")


@contextmanager
def read_only(folder: Path) -> Iterator[None]:
    paths = [path for path in (folder, *folder.rglob("*")) if not path.is_symlink()]
    modes = [stat.S_IMODE(path.stat().st_mode) for path in paths]
    try:
        for path, mode in zip(paths, modes, strict=True):
            path.chmod(mode & ~0o222)
        yield
    finally:
        for path, mode in zip(paths, modes, strict=True):
            path.chmod(mode)


def runs_read_only_with_no_home(user: User) -> str:
    """Before any other run, while there is no compiled kernel to find."""
    prefix = WITHOUT_OVERRIDE if os.geteuid() == 0 else ()
    user = replace(user.in_new_folder("read-only"), home=user.venv / "no-home", prefix=prefix)
    with read_only(user.venv):
        refusal = user.python("import pathlib; pathlib.Path.home().mkdir()", status=1)
        expect("PermissionError" in refusal, refusal)
        outcome = runs_a_log(user)
    expect("compiling" in outcome, "the kernels were compiled already")
    expect(not any(user.venv.rglob("*.nbi")), "numba wrote a cache, so the install was not read-only")
    return outcome


def check(
    setup: str, source: Path, wheel: Path, old_python: str, place: Path
) -> Iterator[tuple[str, str | None]]:
    """Each thing proved, and what it measured."""
    if setup == "wheel":
        user = install(sys.executable, place, wheel)
    elif setup == "git":
        user = install(old_python, place, f"git+{source.as_uri()}", "numpy<2")
    else:
        user = install(old_python, place, wheel, *lower_bounds(source))
    yield "no torch or onnx", is_light(user)
    user.run("fusion", "simulate", "walk.h5")
    if setup == "wheel":
        yield "read-only, with no home folder", runs_read_only_with_no_home(user)
    yield "fusion run on a simulated log", runs_a_log(user)
    runs_a_csv(user)
    yield "fusion run on a CSV", None
    runs_the_readme(user, source)
    yield "the README's example", None
    yield "every prior, live and batch", runs_every_prior(user, source)
    names_the_missing_extra(user)
    yield "a missing extra gives the install command", None
    ignores_a_stray_sim(user)
    yield "a stray sim.py does no harm", None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SETUPS, default=list(SETUPS))
    parser.add_argument("--python310", default="python3.10", metavar="PATH", help="default: %(default)s")
    args = parser.parse_args()
    if set(args.only) != {"wheel"}:
        expect(
            shutil.which(args.python310) and call(args.python310, "--version").startswith("Python 3.10."),
            f"{args.python310} is not Python 3.10. Name one with --python310, or pass --only wheel.",
        )
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        # A clone holds no ignored file that could stand in for one that the package forgot.
        source = scratch / "source"
        call("git", "clone", ROOT, source)
        call(sys.executable, "-m", "venv", scratch / "builder")
        call(scratch / "builder/bin/pip", "wheel", "--no-deps", "--wheel-dir", scratch, source)
        (wheel,) = scratch.glob("*.whl")
        commit = call("git", "rev-parse", "--short", "HEAD", cwd=source).strip()
        print(f"{wheel.name} of commit {commit}: {wheel.stat().st_size / 1e6:.1f} MB")
        for setup in args.only:
            print(f"\nFrom {SETUPS[setup]}:", flush=True)
            start = time.monotonic()
            for claim, detail in check(setup, source, wheel, args.python310, scratch / setup):
                print(
                    f"{time.monotonic() - start:5.0f} s  {claim}{f': {detail}' if detail else ''}", flush=True
                )
    print("\nAll passed.")


if __name__ == "__main__":
    try:
        main()
    except Failure as failure:
        sys.exit(f"FAILED: {failure}")
