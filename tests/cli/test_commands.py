"""The command line, the examples, and what importing costs."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import fusion
import learned
import sim
from fusion.cli import main
from tests.datasets import write_ronin
from tests.helpers import ROOT
from tests.logs import HEADER, ns, write_table


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def python(*arguments, **settings):
    done = subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, check=False, **settings
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def rows_in(table):
    return [
        [cell.strip() for cell in line.split("|")[1:-1]]
        for line in table.splitlines()
        if line.startswith("| ")
    ]


def test_run_leaves_the_trajectory_a_plot_and_the_scores(tmp_path, walk, pedestrian, capsys):
    write_ronin(tmp_path / "a$_1$", walk)
    assert main(["run", "a$_1$", "-o", "out"]) == 0
    recording = fusion.read("a$_1$")
    expected = fusion.EKF(pedestrian).run(recording)
    np.testing.assert_allclose(
        fusion.Trajectory.load("out/trajectory.tum").position, expected.position, atol=1e-6
    )
    scores = json.loads(Path("out/run.json").read_text(), parse_constant=pytest.fail)["scores"]
    assert scores["fused"]["ate"] == pytest.approx(fusion.evaluate(expected, recording.truth).ate)
    assert [row[0] for row in rows_in(capsys.readouterr().out)[1:]] == list(scores)
    assert Path("out/trajectory.png").read_bytes().startswith(b"\x89PNG")


def test_run_uses_the_fixes_in_a_file_and_says_so(walk, capsys):
    far = fusion.Position(walk.t[::200], walk.truth.position[::200] + 1000, 0.5, name="beacons")
    replace(walk, truth=None, measurements=[far]).save("walk.h5")
    for switch, aided in (([], True), (["--imu-only"], False)):
        assert main(["run", "walk.h5", *switch]) == 0
        assert ("beacons" in capsys.readouterr().out) == aided
        assert (fusion.Trajectory.load("results/walk/trajectory.tum").position[-1, 2] > 900) == aided


def test_run_does_not_take_a_car_for_a_walker(capsys):
    assert main(["simulate", "car.h5", "--motion", "drive", "--fixes", "2"]) == 0
    assert main(["run", "car.h5"]) == 0
    assert "Position: 61 accepted" in capsys.readouterr().out
    assert json.loads(Path("results/car/run.json").read_text())["scores"]["fused"]["ate"] < 3
    assert main(["run", "car.h5", "--imu-only"]) == 1
    assert "--prior" in capsys.readouterr().err


def test_train_keeps_every_setting(walk):
    for name in "ab":
        walk.between(0, 6).save(f"data/{name}.h5")
    command = "train data -a lstm --steps 1 --set batch_seconds=8 --set tempo=0 --option standardize=False"
    assert main(command.split()) == 0
    info = learned.load("runs/lstm").info
    recipe = info["provenance"]["recipe"]
    assert (recipe["batch_seconds"], recipe["augmentation"]["tempo"], info["options"]["standardize"]) == (
        8,
        0,
        False,
    )


def test_evaluate_prints_each_test_set(walk, capsys):
    for name in ("one/test/a", "one/test/b", "one/train/c", "two/test/a"):
        walk.between(0, 10).save(f"corpus/{name}.h5")
    assert main(["evaluate", "corpus", "--convention", "ronin"]) == 0
    printed = capsys.readouterr().out
    rows = rows_in(printed)[1:]
    assert [row[0] for row in rows] == ["one/test (2)"] * 4 + ["two/test (1)"] * 4
    truth = walk.between(0, 10).truth
    assert float(rows[0][2]) == pytest.approx(
        fusion.evaluate(fusion.stands_still(truth), truth).ate / 2**0.5, abs=0.01
    )
    assert "1/√2" in printed


def test_the_papers_path_from_a_ronin_download_to_a_table(tmp_path, capsys):
    names = {
        "train": ["a000_1", "a001_1"],
        "val": ["a000_6"],
        "test_seen": ["a000_7"],
        "test_unseen": ["a006_2"],
    }
    for seed, (split, sequences) in enumerate(names.items()):
        for name in sequences:
            write_ronin(tmp_path / "ronin" / name, sim.walk(10, seed))
        Path(f"ronin/list_{split}.txt").write_text("\n".join(sequences))
    command = ["compare", "ronin", "--recipe", "papers", "--device-attitude", "--convention", "ronin"]
    command += ["--networks", "lightnit-s", "tcn", "ionet", "--steps", "2", "--set", "batch_seconds=8"]
    assert main([*command, "--stage", "score"]) == 1
    assert "train stage" in capsys.readouterr().err
    assert main(command) == 0
    report = Path("runs/compare/report.md").read_text("utf-8")
    header, *rows = rows_in(report.partition("## RTE")[0])
    assert header == ["", "ronin-seen", "ronin-unseen", "mean"]
    baselines = ["stands still", "strapdown", "PDR", "PDR, start fitted", "RIDI"]
    assert [row[0] for row in rows] == [*baselines, "tcn", "ionet", "lightnit-s"]
    assert all(float(number) > 0 for row in rows for cell in row[1:] for number in cell.split("/"))
    assert "354,691" in report
    assert len(list(Path("runs/compare").glob("*.png"))) == 4
    assert main([*command, "--stage", "score"]) == 0  # from the kept scores
    assert (
        Path("runs/compare/report.md").read_text("utf-8").partition("## Cost")[0]
        == report.partition("## Cost")[0]
    )


def test_simulate_many():
    assert (
        main(
            ["simulate", "many", "--motion", "varied-walk", "--count", "2", "--seed", "5", "--duration", "3"]
        )
        == 0
    )
    found = fusion.read("many/varied-walk-00006.h5")
    np.testing.assert_array_equal(found.accel, sim.varied_walk(3, 6).accel)
    assert found.info["source"] == "sim-varied-walk"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run missing.h5", "does not exist"),
        ("run walk.h5 --prior nobody", "shipped prior"),
        ("run walk.h5 --noise best", "choose from"),
        ("evaluate .", "walk.h5: there is no truth"),
        ("evaluate . --split val", "no recordings in a val split"),
        ("train .", "needs truth"),
        ("train . --set rate=3", "a recipe has no 'rate'"),
        ("train . --set segment=null", "segment is None"),
        ("compare . --networks vgg", "no network 'vgg'"),
        ("compare .", "test split"),
    ],
)
def test_a_mistake_gives_one_message_and_writes_nothing(walk, capsys, command, message):
    replace(walk.between(0, 3), truth=None).save("walk.h5")
    assert main(command.split()) == 1
    assert message in capsys.readouterr().err
    assert [path.name for path in Path().iterdir()] == ["walk.h5"]


def test_the_example_says_that_its_walk_is_simulated():
    printed = python(ROOT / "examples/ronin_fused.py")
    assert "simulated" in printed
    assert float(printed.partition("fused: ATE ")[2].split()[0]) < 4
    assert len(fusion.Trajectory.load("results/simulated-walk/trajectory.tum")) == 12001


def test_the_example_runs_a_real_walk_without_truth(data):
    assert "no scores" in python(ROOT / "examples/ronin_fused.py", data / "formats/ronin/unannotated_walk")
    assert Path("results/unannotated_walk/trajectory.png").exists()


def test_the_main_job_needs_neither_torch_nor_matplotlib_nor_our_sim(walk):
    short = walk.between(0, 3)
    write_table(Path("walk.csv"), HEADER, ns(short.t), short.gyro, short.accel)
    Path("sim.py").write_text("raise SystemExit('a stray sim.py was imported')")
    job = "fusion.EKF(learned.load('pedestrian')).run(fusion.read('walk.csv')); learned.architectures()"
    loaded = python("-c", f"import sys, fusion, fusion.cli, learned; {job}; print(*sys.modules)").split()
    assert not {"torch", "matplotlib", "pandas", "onnx"} & set(loaded)


def test_python_m_fusion_simulates_beside_a_stray_sim():
    Path("sim.py").write_text("raise SystemExit('a stray sim.py was imported')")
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    python("-m", "fusion", "simulate", "rest.h5", "--motion", "rest", "--duration", "1", env=env)
    assert len(fusion.read("rest.h5").t) == 201


def test_run_needs_no_home_and_says_when_it_compiles(walk):
    walk.between(0, 3).save("walk.h5")
    Path("sim.py").write_text("raise SystemExit('a stray sim.py was imported')")
    Path("home").touch()
    env = {key: value for key, value in os.environ.items() if not key.startswith(("XDG", "MPL"))}
    env |= {"HOME": str(Path("home").absolute()), "PYTHONPATH": str(ROOT)}
    # One small function stands for the kernels, which take half a minute.
    job = """
import sys, numba, fusion.cli
run = fusion.cli.run.main
fusion.cli.run.main = lambda args: (numba.njit(lambda: 0)(), run(args))
sys.stderr = sys.stdout
sys.exit(fusion.cli.main(["run", "walk.h5"]))"""
    assert python("-c", job, env=env).count("fusion: compiling") == 1
    assert Path("results/walk/diagnostics.png").exists()


def test_works_where_no_cache_folder_is_writable(tmp_path):
    """Files stand where the cache folders would go, which stops even root."""
    shutil.copytree(ROOT / "fusion", "fusion", ignore=shutil.ignore_patterns("__pycache__"))
    Path("fusion/kernels/__pycache__").touch()
    Path("home").touch()
    env = {key: value for key, value in os.environ.items() if not key.startswith(("NUMBA", "XDG"))}
    pushed = "fusion.Recording([0, 2], [[0] * 3] * 2, [[1, 0, 0]] * 2)"
    job = f"fusion.strapdown({pushed}, fusion.State(), gravity=0)"
    printed = python(
        "-c",
        f"import fusion; print(fusion.__file__, {job}.position[-1, 0])",
        env=env | {"HOME": str(tmp_path / "home")},
    )
    assert printed.split() == [str(tmp_path / "fusion/__init__.py"), "2.0"]


def test_the_shipped_prior_meets_its_targets_on_the_test_sets(data, capsys):
    released_lstm = {"ridi": 3.35, "oxiod": 7.57, "tumvi": 5.83, "tyrex": 4.41, "ilc20": 5.54}
    assert main(["evaluate", *(str(data / "corpus" / name) for name in released_lstm)]) == 0
    table = {(row[0].partition("/")[0], row[1]): row for row in rows_in(capsys.readouterr().out)}
    fused, alone = (
        {name: float(table[name, mode][2]) for name in released_lstm} for mode in ("fused", "network only")
    )
    assert np.prod([fused[name] / ate for name, ate in released_lstm.items()]) ** 0.2 <= 0.7
    assert all(fused[name] <= 1.05 * alone[name] for name in released_lstm)
    assert all(0.9 <= float(table[name, "fused"][5]) <= 1.1 for name in ("ridi", "tyrex", "ilc20"))
