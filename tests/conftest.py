import os
from pathlib import Path

import pytest
from hypothesis import settings

import learned
import sim

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings. Without it a test skips, unless FUSION_REQUIRE_DATA is set."""
    folder = Path(os.environ.get("FUSION_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not (folder / "corpus").is_dir():
        missing = pytest.fail if os.environ.get("FUSION_REQUIRE_DATA") else pytest.skip
        missing(f"no real recordings at {folder}; set FUSION_DATA")
    return folder


@pytest.fixture(scope="session")
def pedestrian():
    return learned.load("pedestrian")


@pytest.fixture(scope="session")
def walk():
    return sim.walk(duration=40, seed=0)
