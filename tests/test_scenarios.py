"""A quick cut of the scenario table. Where its figures change on purpose, renew the reference with

python -m benchmarks.scenarios --seeds 2 --save tests/data/scenarios.json
"""

from pathlib import Path

import pytest

from benchmarks.scenarios import report, running
from benchmarks.scenarios.__main__ import main
from benchmarks.scenarios.modes import MODES
from benchmarks.scenarios.rows import ROWS
from benchmarks.scenarios.situations import late

REFERENCE = Path(__file__).parent / "data" / "scenarios.json"
ONE_CELL = ["car, vibration", "--modes", "filtered", "--seeds", "1"]
SIMULATED = [row for row in ROWS if all(map(callable, row.sources))]


@pytest.fixture(scope="module")
def simulated():
    return running.run(SIMULATED, seeds=2)


@pytest.fixture(scope="module")
def real(data):
    return running.run([row for row in ROWS if row not in SIMULATED], seeds=2)


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)
def test_row_is_no_worse_than_its_reference(row, request):
    cut = request.getfixturevalue("simulated" if row in SIMULATED else "real")
    results, reference = [result for result in cut if result.row == row.name], report.load(REFERENCE)
    assert not [result for result in results if result.failure]
    for mode in MODES:
        ratio, coverage_gained = report.change(results, reference, row.name, mode)
        assert ratio < 1.15, mode
        assert coverage_gained > -0.1, mode

    first = {result.mode: (result.error, result.coverage) for result in results if result.seed == 0}
    assert (first["live"] == pytest.approx(first["filtered"], rel=1e-4)) == (late not in row.steps)


def test_no_row_uses_a_test_split():
    splits = {source.split("/")[1] for row in ROWS for source in row.sources if isinstance(source, str)}
    assert splits == {"train", "val"}


def test_a_worse_cell_fails_the_comparison(tmp_path, capsys):
    path = tmp_path / "saved.json"
    assert main([*ONE_CELL, "--save", str(path)]) == 0
    assert main([*ONE_CELL, "--against", str(path)]) == 0
    report.save([result._replace(error=result.error / 1.06) for result in report.load(path)], path)
    assert main([*ONE_CELL, "--against", str(path)]) == 1
    assert "car, vibration, filtered: 1.060 times" in capsys.readouterr().out


def test_a_run_that_is_not_finite_is_reported(monkeypatch, capsys):
    def diverging(case, samples, filtered=MODES["filtered"]):
        track = filtered(case, samples)
        track.position[-1] = float("nan")
        return track

    monkeypatch.setitem(MODES, "filtered", diverging)
    assert main(ONE_CELL) == 1
    assert "seed 0 failed: FloatingPointError" in capsys.readouterr().out
