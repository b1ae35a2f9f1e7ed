import re
import runpy
import sys

import pytest

import fusion
import learned
from tests.helpers import PAGES, ROOT, programs_of_the_manual


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_code_runs_and_its_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(programs_of_the_manual()[page.name], {"__name__": "docs"})
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target


def test_every_public_name_is_listed():
    listed = set(re.findall(r"`(\w+)`", (ROOT / "docs" / "names.md").read_text("utf-8")))
    assert listed - {"fusion", "learned", "sim"} == {*fusion.__all__, *learned.__all__}


@pytest.mark.parametrize(
    ("example", "says"),
    [
        ("gnss_outage", "smoothed: at most 1."),
        ("custom_measurement", "truly [ 2. -1.]"),
        ("car_tunnel", "learned speed: "),
    ],
)
def test_an_example_runs(example, says, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [example])
    runpy.run_path(str(ROOT / "examples" / f"{example}.py"), run_name="__main__")
    assert says in capsys.readouterr().out
