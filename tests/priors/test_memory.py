"""Saving a prior's stream in the middle of a run, and going on from there."""

import numpy as np
import pytest
import torch
from torch import nn

import fusion
import learned
from fusion.priors.running import Replay, SavableStream, run_prior


def replay(speed):
    end = np.arange(1, 100) / 10
    return Replay(fusion.MeanVelocity(end - 0.1, end, np.outer(end, [speed, 0, 0]), 0.1))


def linear():
    return learned.wrap(nn.Sequential(nn.Flatten(), nn.Linear(6 * 200, 2)))


PRIORS = {
    "sequence": lambda: learned.load("pedestrian"),
    "window": lambda: learned.load("lightnit-s", stride=50),
    "polar": lambda: learned.wrap(learned.build("ionet"), stride=50),
    "network": lambda: learned.build("lstm"),
    "module": linear,
    "callable": lambda: fusion.WindowPrior(lambda windows: windows[:, :3, 0]),
    "replay": lambda: replay(1.0),
}


def pushed(stream, recording, rows):
    return stream.push(recording.t[rows], recording.gyro[rows], recording.accel[rows])


@pytest.mark.parametrize("cut", [0, 1, 613])
@pytest.mark.parametrize("kind", PRIORS)
def test_a_restored_stream_goes_on_exactly_as_the_original(tmp_path, walk, kind, cut):
    torch.manual_seed(0)
    prior, recording = PRIORS[kind](), walk.between(4, 9)
    original, restored = prior.open(), prior.open()
    assert isinstance(original, SavableStream)
    if cut:
        pushed(original, recording, slice(cut))
    memory = original.memory()
    expected = pushed(original, recording, slice(cut, None))  # the memory must not follow
    np.savez(tmp_path / "memory.npz", **memory)
    with np.load(tmp_path / "memory.npz", allow_pickle=False) as stored:
        restored.restore(stored)
    found = pushed(restored, recording, slice(cut, None))
    for name in ("start", "end", "velocity", "cov", "unfamiliar"):
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name))


@pytest.mark.parametrize(
    "pair",
    [
        lambda: (learned.load("lightnit-s"), learned.load("lightnit-r")),
        lambda: (learned.load("lightnit-s"), learned.load("lightnit-s", stride=50)),
        lambda: (linear(), linear()),
        lambda: (replay(1.0), replay(2.0)),
        lambda: (replay(1.0), linear()),
    ],
)
def test_another_priors_memory_is_refused(pair):
    one, other = pair()
    with pytest.raises(ValueError, match="another prior"):
        other.open().restore(one.open().memory())


def test_a_damaged_memory_is_refused_and_changes_nothing(walk, pedestrian):
    used, stream = pedestrian.open(), pedestrian.open()
    pushed(used, walk, slice(300))
    memory = used.memory()
    for damaged in (memory | {"state_0": np.zeros(3)}, {k: v for k, v in memory.items() if k != "carry"}):
        with pytest.raises(ValueError, match="damaged"):
            stream.restore(damaged)
    np.testing.assert_array_equal(
        pushed(stream, walk, slice(None)).velocity, run_prior(pedestrian, walk).velocity
    )


def test_a_memory_of_the_crazyflie_prior_from_before_its_head_still_fits(walk):
    prior = learned.load("crazyflie")
    original, restored = prior.open(), prior.open()
    pushed(original, walk, slice(613))
    released = original.memory() | {"fingerprint": np.array(318345060)}  # as 0.2.0 wrote it
    del released["state_6"]
    with pytest.raises(ValueError, match="another prior"):
        restored.restore(released | {"fingerprint": np.array(318345061)})
    restored.restore(released)
    found, expected = (pushed(one, walk, slice(613, 2000)) for one in (restored, original))
    np.testing.assert_array_equal(found.velocity, expected.velocity)
