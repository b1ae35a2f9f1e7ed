"""Saving, loading and copying a live filter."""

import copy
import multiprocessing
import pickle
from dataclasses import replace

import h5py
import numpy as np
import pytest
from numpy.lib import recfunctions

import fusion
import learned
from tests.helpers import (
    Height,
    assert_same,
    feed,
)


@pytest.mark.parametrize("moment", [0.4, 2.37, 9.05, 12.0])
@pytest.mark.parametrize("name", [None, "pedestrian", "lightnit-s"])
def test_a_restored_filter_goes_on_exactly(tmp_path, log, moment, name):
    (recording, aiding), prior, delays = log, name and learned.load(name), [1.5, 0.0, -0.05, 0.3]
    early = [series[series.t + late <= moment] for series, late in zip(aiding, delays, strict=True)]
    rest = [series[len(part) :] for series, part in zip(aiding, early, strict=True)]
    ekf = feed(
        fusion.EKF(prior, mounting=fusion.Mounting(offset=(0.1, 0, 0))),
        recording.between(end=moment),
        early,
        delays,
    )
    ekf.save(tmp_path / "filter.h5")
    restored = fusion.EKF.load(tmp_path / "filter.h5", prior)
    assert_same(*(feed(one, recording.between(moment + 1e-6), rest, delays) for one in (restored, ekf)))
    np.testing.assert_array_equal(restored.odometry.position, ekf.odometry.position)
    np.testing.assert_array_equal(restored.run(recording).position, ekf.run(recording).position)


def test_saving_before_the_first_sample_and_after_a_model_in_python(tmp_path, walk):
    ekf = fusion.EKF(initial=walk.truth.state(0), origin=(47, 8, 400))
    ekf.save(tmp_path / "new.h5")
    restored = fusion.EKF.load(tmp_path / "new.h5")
    for one in (ekf, restored):
        feed(one, walk.between(0, 5), [Height(4.9, 1.0, 1.0)])
    restored.save(tmp_path / "used.h5")
    restored = fusion.EKF.load(tmp_path / "used.h5")
    assert restored.update(fusion.Position(4.8, [0, 0, 0], 1, name="early")).reason == "too old"
    ekf.update(fusion.Position(0.1, [0, 0, 0], 1, name="early"))
    assert_same(
        *(feed(one, walk.between(5.001, 8), [fusion.Gnss(6.0, [47, 8], 9)], 1.0) for one in (ekf, restored))
    )


def pickled(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("copied", [copy.deepcopy, pickled])
@pytest.mark.parametrize(
    ("name", "moment"), [(None, 2.37), ("pedestrian", 0), ("pedestrian", 4.5), ("tcn", 9.05)]
)
def test_a_copy_goes_on_exactly_and_by_itself(log, copied, name, moment):
    recording, aiding = log[0], [*log[1], Height(np.arange(0.51, 13), np.ones(13), 1.0)]
    ekf = fusion.EKF(name and learned.load(name))
    if moment:
        feed(ekf, recording.between(end=moment), [one[one.t + 1 <= moment] for one in aiding], 1.0)
    other, rest = copied(ekf), [one[one.t + 1 > moment] for one in aiding]
    assert_same(*(feed(one, recording.between(moment + 1e-6), rest, 1.0) for one in (other, ekf)))


def test_a_filter_goes_to_another_process_and_back(walk, pedestrian):
    ekf = feed(fusion.EKF(pedestrian), walk.between(0, 2))
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        back = pool.apply(feed, (ekf, walk.between(2.001, 3)))
        track = pool.apply(ekf.run, (walk.between(0, 3),))
    assert_same(back, feed(ekf, walk.between(2.001, 3)))
    assert track.diagnostics.sensors["prior"].counts == {"accepted": 30}


def test_a_file_that_lacks_a_field_still_opens(tmp_path, walk):
    ekf = feed(fusion.EKF(), walk.between(0, 2))
    ekf.save(tmp_path / "filter.h5")
    ekf.save(tmp_path / "filter.h5")
    with h5py.File(tmp_path / "filter.h5", "r+") as file:
        file["hypotheses"] = recfunctions.drop_fields(file.pop("hypotheses")[()], "noise_factor")
    assert_same(
        *(feed(one, walk.between(2.001, 3)) for one in (fusion.EKF.load(tmp_path / "filter.h5"), ekf))
    )


def test_a_filter_is_never_saved_over_a_recording(tmp_path, walk):
    walk.save(tmp_path / "log.h5")
    with pytest.raises(ValueError, match="not a saved filter"):
        fusion.EKF().save(tmp_path / "log.h5")
    assert len(fusion.read(tmp_path / "log.h5")) == len(walk)


def test_what_cannot_be_saved_or_loaded_says_why(tmp_path, walk, pedestrian):
    path = tmp_path / "filter.h5"
    feed(fusion.EKF(pedestrian), walk.between(0, 2)).save(path)
    with pytest.raises(ValueError, match="had a prior"):
        fusion.EKF.load(path)
    with pytest.raises(ValueError, match="prior"):
        fusion.EKF.load(path, learned.load("tcn"))
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2])
    with pytest.raises(ValueError, match="cannot load a filter"):
        fusion.EKF.load(path, pedestrian)
    path.write_bytes(content)
    with h5py.File(path, "r+") as file:
        shared = file["shared"][()]
        shared["blocks"]["states"] = 500
        file["shared"][...] = shared
    with pytest.raises(ValueError, match="out of range"):
        fusion.EKF.load(path, pedestrian)
    walk.save(path, overwrite=True)
    with pytest.raises(ValueError, match=r"EKF\.save"):
        fusion.EKF.load(path)

    class Forgetful:
        def open(self):
            return self

        def push(self, t, gyro, accel):
            return None

    with pytest.raises(TypeError, match=r"memory\(\)"):
        fusion.EKF(Forgetful()).save(tmp_path / "other.h5")
    assert not (tmp_path / "other.h5").exists()


def test_a_copy_still_takes_a_recordings_own_mounting(walk):
    recording = replace(walk.between(0, 3), mounting=fusion.Mounting(offset=(1, 0, 0)))
    assert pickled(fusion.EKF()).run(recording).mounting is recording.mounting
