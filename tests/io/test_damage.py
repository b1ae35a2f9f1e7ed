"""Whatever happens to a file's bytes, reading it ends in a recording or in a clear refusal."""

import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import sim
from tests.io.test_formats import FORMATS
from tests.logs import read

NAMES = ["csv", "xsens mt", "ios", "phyphox zip", "euroc", "ridi", "oxiod", "ronin", "hdf5", "ulog"]
NAMES += ["ros 1", "ros 2 sqlite3", "ros 2 mcap"]


class Sample:
    def __init__(self, path, files, whole):
        self.path, self.files, self.whole = path, files, whole


@pytest.fixture(scope="module", params=NAMES)
def sample(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    path = Path(FORMATS[request.param](folder, sim.walk(11 if request.param == "oxiod" else 2, rate=50)))
    if path.suffix == ".zip":
        shutil.rmtree(path.with_suffix(""))
    files = sorted(one for one in folder.rglob("*") if one.is_file() and one.stat().st_size)
    return Sample(path, {one: one.read_bytes() for one in files}, read(path))


def read_damaged(sample, pick, damage):
    path, files = sample.path, sample.files
    victim = list(files)[pick % len(files)]
    victim.write_bytes(damage(files[victim]))
    try:
        return read(path)
    except ValueError as error:
        assert str(error).startswith(f"cannot read {path}: ")
        return None
    finally:
        victim.write_bytes(files[victim])


quick = settings(max_examples=15, deadline=5000, suppress_health_check=[HealthCheck.function_scoped_fixture])


@quick
@given(pick=st.integers(0, 9), share=st.floats(0, 1))
def test_a_file_cut_short_gives_only_true_samples(sample, pick, share):
    found, whole = read_damaged(sample, pick, lambda raw: raw[: int(share * len(raw))]), sample.whole
    if found is not None:
        np.testing.assert_allclose(found.t, whole.t[: len(found)], atol=1e-9)
        np.testing.assert_allclose(found.gyro, whole.gyro[: len(found)], atol=1e-6)
        np.testing.assert_allclose(found.accel, whole.accel[: len(found)], atol=1e-6)


@quick
@given(
    pick=st.integers(0, 9),
    share=st.floats(0, 1),
    junk=st.binary(min_size=1, max_size=24),
    lost=st.integers(0, 40),
)
def test_junk_in_a_file_never_crashes_a_reader(sample, pick, share, junk, lost):
    def damage(raw):
        at = int(share * len(raw))
        return raw[:at] + junk + raw[at + (lost or len(junk)) :]

    found = read_damaged(sample, pick, damage)
    assert found is None or np.isfinite([found.gyro, found.accel]).all()


def test_a_ulog_on_which_its_parser_would_go_round_for_ever(tmp_path):
    """A header that claims more than the file holds sends pyulog back to before itself."""
    path = FORMATS["ulog"](tmp_path, sim.walk(2, rate=50))
    raw = path.read_bytes()
    definitions = raw[: 19 + int.from_bytes(raw[16:18], "little")]
    path.write_bytes(definitions + struct.pack("<HB", len(definitions) - 15, 0))
    with pytest.raises(ValueError, match="sensor_combined"):
        read(path)
