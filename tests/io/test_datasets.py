"""RoNIN, RIDI and OxIOD, and finding a folder's recordings and splits."""

import json
from functools import partial

import h5py
import numpy as np
import pytest

import fusion
import sim
from fusion.io.discovery import find, fingerprint, scoring_split, training_split
from fusion.io.options import ReadOptions
from tests import logs
from tests.datasets import write_oxiod, write_ridi, write_ronin
from tests.io.helpers import angle_between

assert_same_imu = partial(logs.assert_same_imu, atol=1e-9)


def test_ronin_is_calibrated_cropped_and_tied_to_truths_heading(tmp_path, short):
    found, expected = fusion.read(write_ronin(tmp_path / "a001_2", short)), short.between(3.0)
    assert_same_imu(found, expected)
    np.testing.assert_array_equal(found.truth.position, expected.truth.position)
    assert angle_between(found.truth.attitude, expected.truth.attitude).max() < 1e-9
    assert found.info["subject"] == "a001"


@pytest.mark.parametrize(
    ("split", "errors", "drift"),
    [
        ("test_seen", {"grv_ori_error": 40}, 0.05),
        ("train", {"grv_ori_error": 19}, 0.05),
        ("train", {"grv_ori_error": 40}, -0.01),
        ("val", {"grv_ori_error": 40, "gyro_integration_error": 1}, 0.0),
    ],
)
def test_ronins_attitude_is_chosen_by_its_error_except_for_testing(tmp_path, short, split, errors, drift):
    write_ronin(tmp_path / "a001_2", short, drift=0.05, **errors)
    (tmp_path / f"list_{split}.txt").write_text("a001_2")
    (entry,) = find(tmp_path)
    turn = entry.read().attitude[-1] * short.truth.attitude[-1].inv()
    np.testing.assert_allclose(turn.as_rotvec(), [0, 0, 12 * drift], atol=0.005)


@pytest.mark.parametrize(
    ("info", "message"), [({"start_frame": 10**6}, "start_frame"), ({"imu_acce_bias": [0]}, "bias")]
)
def test_a_bad_ronin_info_file_is_named(tmp_path, short, info, message):
    folder = write_ronin(tmp_path / "a", short)
    (folder / "info.json").write_text(json.dumps(json.loads((folder / "info.json").read_text()) | info))
    with pytest.raises(ValueError, match=message):
        fusion.read(folder)


def test_ronin_is_read_despite_holes_in_what_is_not_needed(tmp_path, short):
    folder = write_ronin(tmp_path / "a", short, imu_end_gyro_bias=None)
    with h5py.File(folder / "data.hdf5", "a") as file:
        file["synced/magnet"] = np.full((len(short), 3), np.nan)
        file["synced/acce"][5] = file["pose/tango_pos"][700] = np.nan
    with pytest.warns(UserWarning, match="magnetometer"):
        found = fusion.read(folder)
    assert (found.mag, len(found), len(found.truth)) == (None, 901, 900)


def test_ronin_is_split_by_its_lists_and_not_by_its_zips(tmp_path, short):
    for folder in ("seen_zip/a001_1", "seen_zip/a001_2", "train_zip/a002_1", "train_zip/a003_1"):
        write_ronin(tmp_path / folder, short)
    (tmp_path / "lists").mkdir()
    for name, text in {
        "train": "# names\na001_1,x\r\n\na007_3",
        "val": "a002_1",
        "test_seen": "a001_2",
    }.items():
        (tmp_path / "lists" / f"list_{name}.txt").write_text(text)
    with pytest.warns(UserWarning, match="a007_3"):
        parts = *training_split([tmp_path]), scoring_split(find(tmp_path))
    assert [[entry.path.name for entry in part] for part in parts] == [["a001_1"], ["a002_1"], ["a001_2"]]
    assert parts[2][0].group == "ronin-seen"


def test_a_test_split_is_never_trained_on(tmp_path, short):
    for name in ("set/test/a", "set/test/b", "loose/a", "loose/b", "loose/c"):
        short.save(tmp_path / f"{name}.h5")
    assert training_split([tmp_path / "set"]) == training_split([tmp_path / "set/test"]) == ([], [])
    assert training_split([tmp_path / "set/test/a.h5"]) == ([], [])
    train, val = training_split([tmp_path / "loose", tmp_path / "set"], [tmp_path / "set"])
    assert ([e.path.stem for e in train], [e.path.stem for e in val]) == (["a", "b"], ["c"])


def test_one_imus_tables_are_one_recording_and_are_read_with_the_options(tmp_path, short):
    for name in ("runs/a/imu", "runs/b/imu", "runs/c", "runs/d", "set/test/imu"):
        logs.write_table(tmp_path / f"{name}.csv", logs.HEADER, short.t, 1000 * short.gyro, short.accel)
    for folder in ("runs/a", "runs/b", "set/test"):
        short.truth.save(tmp_path / folder / "groundtruth.csv")
    entries = find(tmp_path / "runs", ReadOptions(gyro_unit="mrad/s", topics=[]))
    assert [entry.path.name for entry in entries] == ["a", "b", "c.csv", "d.csv"]
    assert_same_imu(entries[0].read(), short)
    np.testing.assert_allclose(entries[0].read().truth.position, short.truth.position, atol=1e-6)
    usual, from_command = find(tmp_path / "runs"), find(tmp_path / "runs", ReadOptions(topics=[]))
    assert fingerprint(entries) != fingerprint(usual) == fingerprint(from_command)
    assert training_split([tmp_path / "set/test"]) == ([], [])


def test_ridi_with_its_lists(tmp_path, short):
    write_ridi(tmp_path / "dan_leg1", short)
    (tmp_path / "list_test_publish_v2.txt").write_text("dan_leg1,leg\n")
    (entry,) = find(tmp_path)
    found = entry.read()
    assert_same_imu(found, short)
    assert angle_between(found.attitude, short.truth.attitude).max() < 1e-9
    assert (entry.split, found.info["placement"], found.origin_ns) == ("test", "leg", 34 * 10**13)


def test_oxiod_with_its_lists_mounting_and_flips(tmp_path):
    walk = sim.walk(30, rate=100, imu="perfect")
    for take in ("data1/syn/imu1.csv", "data1/raw/imu1.csv", "data2/syn/imu1.csv", "data2/syn/imu2.csv"):
        write_oxiod(tmp_path / "handheld" / take, walk)
    (tmp_path / "handheld/Train.txt").write_text("data1\ndata2/imu1.csv")
    (tmp_path / "handheld/Test.txt").write_text("data2/syn/imu2.csv")
    entries = find(tmp_path)
    assert [entry.split for entry in entries] == ["train", "train", "test"]
    found = entries[0].read()
    assert_same_imu(found, walk, atol=1e-5)
    assert len(found.truth) == len(walk) - 20
    assert angle_between(found.truth.attitude, walk.truth.attitude_at(found.truth.t)).max() < 0.02


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t").upper(),
        lambda text: "\ufeffWalk 3, morning\r\n\r\n" + text.replace("\n", "\r\n\r\n"),
        lambda text: text.replace("\n", ",\n") + ",,,\n",
    ],
)
def test_tables_as_people_save_them(tmp_path, short, resave):
    ridi = write_ridi(tmp_path / "a", short) / "processed/data.csv"
    short.truth.save(tmp_path / "truth.tum")
    (tmp_path / "truth.tum").write_text(
        resave((tmp_path / "truth.tum").read_text().replace(" ", ",")), "utf-8"
    )
    np.testing.assert_allclose(fusion.Trajectory.load(tmp_path / "truth.tum").t, short.t, atol=1e-9)
    for path in (ridi, write_oxiod(tmp_path / "syn/imu1.csv", short)):
        path.write_text(resave(path.read_text()), "utf-8")
        assert_same_imu(fusion.read(path), short, atol=1e-5)


def test_a_bad_first_row_is_not_taken_for_a_title(tmp_path, short):
    path = write_oxiod(tmp_path / "syn/imu1.csv", short)
    stamp, _, rest = path.read_text().split(",", 2)
    path.write_text(f"{stamp},#VALUE!,{rest}")
    with pytest.warns(fusion.ReadWarning):
        found = fusion.read(path)
    assert "data row 1, column 2 holds #VALUE!" in found.notes[0]
    assert (found.t[0], found.truth.t[0]) == (0.01, 0.01)
    np.testing.assert_allclose(found.truth.position[0], short.truth.position[1], atol=1e-6)


def test_a_cut_off_table_loses_its_last_row(tmp_path, short):
    path = write_ridi(tmp_path / "a", short) / "processed/data.csv"
    path.write_text(path.read_text()[:-200])
    with pytest.warns(fusion.ReadWarning, match="1 .*1201 rows|1201 rows, 1"):
        assert_same_imu(fusion.read(path), short.between(0, 11.995))


@pytest.mark.parametrize(
    ("sample", "twin"),
    [
        ("ridi/s3_body2", "ridi/test/s3_body2.h5"),
        ("oxiod/user4/syn/imu6.csv", "oxiod/test/multi-users_user4_imu6.h5"),
    ],
)
def test_real_samples_agree_with_their_corpus_twins(data, sample, twin):
    found, expected = fusion.read(data / "formats" / sample), fusion.read(data / "corpus" / twin)
    np.testing.assert_allclose(found.gyro, expected.gyro[: len(found)], atol=2**-12)
    np.testing.assert_allclose(found.accel, expected.accel[: len(found)], atol=2**-8)
    truth = expected.truth[expected.truth.t < found.t[-1]]
    moved = [track - track[0] for track in (found.truth.position_at(truth.t), truth.position)]
    assert np.median(np.linalg.norm(moved[0] - moved[1], axis=1)) < 0.06
    assert np.median(angle_between(found.truth.attitude_at(truth.t), truth.attitude)) < np.radians(4)


def test_the_real_ronin_walk_goes_out_and_back(data, pedestrian):
    recording = fusion.read(data / "formats/ronin/unannotated_walk")
    assert recording.truth is None
    track = fusion.EKF(pedestrian).run(recording).position[::200, :2]
    reach = np.linalg.norm(track, axis=1)
    turn = reach.argmax()
    assert reach[turn] > 12
    assert reach[-1] < 0.3 * reach[turn]
    assert np.diff(reach[:turn]).min() > -0.2
    assert np.diff(reach[turn:]).max() < 0.2
