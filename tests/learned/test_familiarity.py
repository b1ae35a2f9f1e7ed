"""The pedestrian prior knows the motion that it cannot read."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import fusion
import learned
import sim
from fusion.priors.running import run_prior
from learned.export.restore import network_of, restored
from learned.models.familiarity import FamiliarityRunner
from learned.training.familiarity import fit
from scripts.familiarity import scenes
from scripts.familiarity.examples import examples

ROBOT = sim.Vehicle([sim.Leg(2), *[sim.Leg(6, 1.0), sim.Leg(3, 0.5, 1.5)] * 5], response=1.0)
FOREIGN = {
    "car": lambda: sim.drive(45, imu="phone"),
    "drone": lambda: sim.flight(45, imu="phone"),
    "robot": lambda: sim.record(ROBOT, 45, imu="phone"),
    "trolley": lambda: sim.walk(45, placement="trolley"),
    "rig": lambda: sim.carried_rig(45),
}


@pytest.fixture(scope="module")
def headless():
    """The same network without its familiarity head."""
    return learned.wrap(network_of("pedestrian"))


def variance(intervals):
    return np.trace(intervals.cov, axis1=1, axis2=2)


@pytest.mark.parametrize("kind", FOREIGN)
def test_foreign_motion_widens_the_covariance_until_it_holds_the_truth(pedestrian, headless, kind):
    recording = FOREIGN[kind]()
    found, plain = run_prior(pedestrian, recording), run_prior(headless, recording)
    assert found.unfamiliar.mean() > 0.75
    assert not plain.unfamiliar.any()
    assert variance(found).mean() > 1.3 * variance(plain).mean()
    np.testing.assert_allclose(found.velocity, plain.velocity, atol=1e-4)
    assert fusion.evaluate(fusion.EKF(pedestrian).run(recording), recording.truth).coverage > 0.8


@pytest.mark.parametrize("placement", ["held", "swung", "pocket", "bag", "body", "head", "ear"])
def test_walking_is_familiar(pedestrian, headless, placement):
    recording = sim.varied_walk(30, seed=1, placement=placement)
    assert not run_prior(pedestrian, recording).unfamiliar.any()
    np.testing.assert_allclose(
        run_prior(pedestrian, recording).cov, run_prior(headless, recording).cov, atol=1e-4
    )


@pytest.mark.parametrize("imu", ["perfect", "phone", "consumer", "tactical"])
def test_rest_is_familiar(pedestrian, imu):
    assert not run_prior(pedestrian, sim.record(sim.Rest(), 60, imu=imu)).unfamiliar.any()


@pytest.mark.parametrize(
    ("path", "share"),
    [
        ("formats/ros1/jackal.bag", 1),
        ("corpus/euroc/val/mh_03_medium.h5", 1),
        ("corpus/kitti/val/2011_09_30_drive_0018.h5", 1),
        ("formats/sensor_logger/mall_walk", 0),
        ("corpus/ridi/val/s5_body1.h5", 0),
    ],
)
def test_real_motion_from_sources_that_it_never_saw(data, pedestrian, path, share):
    assert run_prior(pedestrian, fusion.read(data / path)).unfamiliar.mean() == pytest.approx(share, abs=0.1)


def test_a_network_that_goes_on_to_be_trained_leaves_the_head_behind(tmp_path):
    runner, provenance = restored("pedestrian")
    assert isinstance(runner, FamiliarityRunner)
    assert sum(weight.numel() for weight in runner.parameters()) < 1_000_000
    real = {name for name in provenance["familiarity"]["hours"] if not name.startswith("sim-")}
    assert real <= {"tyrex", "ilc20", "hinnet", "nanobench"}
    learned.save(network_of("pedestrian"), tmp_path / "prior.onnx")
    assert not isinstance(restored(tmp_path)[0], FamiliarityRunner)


def test_the_script_fits_a_head_that_tells_a_drive_from_a_walk(walk):
    torch.manual_seed(0)
    network, rng = network_of("pedestrian"), np.random.default_rng(0)
    how = replace(learned.Augmentation.none(), noise=0.1)
    parts = [
        examples(network, [scene(rng) for _ in range(3)], 0.1, how, foreign)
        for scene, foreign in ((scenes.walker, False), (scenes.car, True))
    ]
    prior = learned.wrap(FamiliarityRunner(network, fit(network, parts, steps=60)))
    driving, walking = (np.median(variance(run_prior(prior, one))) for one in (sim.drive(40), walk))
    assert driving > 100 * walking
