import json
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import fusion
import learned
import sim
from fusion.priors.running import run_prior
from learned import Augmentation, Recipe
from learned.export import checkpoint
from learned.training import table
from learned.training.augment import augment, reorient
from learned.training.batches import Batch, draw_batch
from learned.training.cpu_layers import QuickerLayers
from learned.training.hardware import Hardware
from learned.training.losses import loss_of
from learned.training.sampling import Sampler
from learned.training.trainer import Trainer

CPU = torch.device("cpu")
SMALL = {"scalars": 24, "vectors": 16, "level_dilations": [1, 2, 4], "carried_dilations": []}
QUICK = Recipe(batch_seconds=32, segment=4, steps=12, learning_rate=5e-3)


@pytest.fixture(scope="module")
def walks():
    return [sim.walk(40, seed, 100) for seed in range(4)]


def table_of(recordings, folder, rate=100.0):
    return table.open_table(recordings, rate, False, folder, False)


def kinematic_misfit(motion, velocity):
    """How far the change of velocity over half a second is from the sum of acceleration, relatively."""
    summed = (motion[..., 1:] + motion[..., :-1]).unfold(2, 50, 50).sum(dim=3) / 200
    return ((velocity[..., ::50].diff() - summed).square().mean() / summed.square().mean()).sqrt()


def test_labels_are_in_the_axes_of_the_features_even_as_the_heading_drifts(tmp_path):
    recording = sim.walk(90, rate=100, route="room", imu="perfect")
    drifting = replace(
        recording, gyro=recording.gyro + recording.truth.attitude.apply([0, 0, 0.015], inverse=True)
    )
    data = table_of([drifting], tmp_path)
    assert isinstance(data.rows, np.memmap)
    R_lb = Rotation.from_quat(np.roll(data.rows[:, table.ATTITUDE], -1, axis=1))
    truth = recording.truth[1:]
    error = R_lb.apply(np.float64(data.rows[:, table.VELOCITY]), inverse=True) - truth.attitude.apply(
        truth.velocity, inverse=True
    )
    assert np.sqrt(np.mean(error**2)) < 0.03


def test_gaps_in_truth_and_waypoints_are_marked(walks):
    truth = walks[0].truth
    holed = replace(walks[0], truth=truth[(truth.t <= 10) | ((truth.t >= 10.3) & (truth.t <= 30))])
    sparse = replace(
        walks[0],
        truth=fusion.Trajectory(
            truth.t[:2001:500], truth.position[:2001:500, :2], None, truth.attitude[:2001:500], waypoints=True
        ),
    )
    for recording, counts in ((holed, [1030, 0, 2970]), (sparse, [2000, 2000, 0])):
        (rows,) = table.labelled_pieces(recording, 100.0)
        assert np.bincount(rows[:, table.LABEL].astype(int), minlength=3).tolist() == counts


@pytest.mark.parametrize(
    "change", ["tempo", "reverse", "size", "vigour", "harshness", "lever_arm", "drift", "mirror"]
)
def test_augmented_acceleration_still_sums_to_the_augmented_velocity(tmp_path, change):
    torch.manual_seed(0)
    sampler = Sampler(table_of([sim.walk(60, rate=100, placement="swung", imu="perfect")], tmp_path), CPU)
    how = replace(Augmentation.none(), **{change: 0.6})
    gyro, motion, velocity, _, _ = augment(sampler.draw(16, 1001, how.tempo, how.reverse), how, 100.0)
    assert kinematic_misfit(*reorient(gyro, motion, velocity, how)[1:]) < 0.15  # levelling alone leaves some


def test_a_mirrored_or_reversed_circle_still_turns_towards_its_centre(tmp_path):
    torch.manual_seed(0)
    sampler = Sampler(table_of([sim.record(sim.Circle(0.5, 1.5), 60, 100)], tmp_path), CPU)
    segments = sampler.draw(32, 100, tempo=0.2, reverse=0.5)
    gyro, motion, velocity = reorient(*segments[:3], replace(Augmentation.none(), mirror=0.5))
    assert gyro[:, 2].min() < -2 < 2 < gyro[:, 2].max()
    assert (torch.cross(gyro, velocity, dim=1) - motion).abs().median() < 0.2


@pytest.mark.parametrize("name", ["ionet", "resnet"])
def test_a_batch_is_what_the_network_gets_when_it_runs(tmp_path, name):
    """One piece, as long as the segment, so the only thing left to chance is the heading."""
    recording = sim.walk(9, rate=200, imu="perfect").between(5)
    network, seen = learned.build(name, head="3d"), []
    spec = network.spec
    batch = draw_batch(
        Sampler(table_of([recording], tmp_path, spec.rate), CPU),
        network,
        replace(QUICK, batch_seconds=4),
        Augmentation.none(),
    )
    prior = fusion.WindowPrior(
        lambda w: seen.append(w) or np.zeros((len(w), 3)), rate=spec.rate, stride=200, frame=spec.frame
    )
    intervals, truth = run_prior(prior, recording), recording.truth
    velocity = (truth.position_at(intervals.end) - truth.position_at(intervals.start)) * spec.rate / 200
    channels = slice(None) if spec.frame == "body" else [2, 5]
    np.testing.assert_allclose(batch.imu[:, channels], seen[0][:, channels], atol=1e-4)
    np.testing.assert_allclose(batch.target[0].norm(dim=1), np.linalg.norm(velocity, axis=1), atol=0.01)
    if spec.frame == "body":
        np.testing.assert_allclose(
            batch.target[0], truth.attitude_at(intervals.end).apply(velocity, inverse=True), atol=0.1
        )


def test_the_papers_losses():
    def loss(name, steps, speed=0.0):
        batch = Batch(None, torch.full((1, steps, 3), speed), torch.full((1, steps), table.DENSE))
        return loss_of(
            learned.build(name), torch.full((1, steps, 2), speed + 0.1), batch, Recipe.preset("papers", name)
        )

    assert loss("resnet", 1) == pytest.approx(0.1**2)
    assert loss("tcn", 400) == pytest.approx(253**2 * 0.1**2, rel=1e-4)
    assert loss("lstm", 400) == pytest.approx(np.mean(np.arange(1, 400) ** 2) * 0.1**2, rel=1e-4)
    assert loss("lstm", 400, speed=2.5) == 0  # over 3 m/s


def test_the_papers_schedule_cuts_the_rate_after_ten_epochs_without_gain(tmp_path, walks):
    data = table_of([walks[0].between(0, 5)], tmp_path, 200.0)
    recipe = replace(Recipe.preset("papers", "lightnit-s"), batch_seconds=8)
    trainer, rates = Trainer(learned.build("lightnit-s"), recipe, data, data, Hardware(CPU), 0), []
    for validations in (11, 1):
        trainer.step(0.1)
        trainer.progress.best_loss = 0.0
        rates.append(trainer.optimizer.param_groups[0]["lr"])
        for _ in range(validations):
            trainer.validate()
    assert rates == pytest.approx([1e-4, 1e-5])


@pytest.mark.parametrize("head", ["3d", "2d"])
def test_training_learns_to_walk_and_how_wrong_it_is(tmp_path, walks, head):
    recipe = replace(QUICK, head=head, steps=200, batch_seconds=64)
    prior = learned.load(learned.train(walks[:3], walks[3:], tmp_path, options=SMALL, recipe=recipe))
    truth = walks[3].truth
    scores = fusion.evaluate(fusion.EKF(prior).run(walks[3]), truth)
    assert scores.step_error < 0.55 * fusion.evaluate(fusion.stands_still(truth), truth).step_error
    intervals = run_prior(prior, walks[3])
    true = (truth.position_at(intervals.end) - truth.position_at(intervals.start)) * 10
    error = intervals.velocity - truth.attitude_at(intervals.end).apply(true, inverse=True)
    assert 0.3 < np.mean(error * np.linalg.solve(intervals.cov, error[..., None])[..., 0]) < 2
    assert prior.info["provenance"]["steps"] == 200
    assert len((tmp_path / "loss.csv").read_text().splitlines()) == 13
    assert (tmp_path / "loss.png").exists()


def weights_in(folder):
    return checkpoint.safetensors.torch.load_file(folder / "checkpoint.safetensors")


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, walks, monkeypatch):
    def train(name, **changes):
        settings = {"options": SMALL | {"dropout": 0.1}, "recipe": QUICK, "checkpoint_every": 0} | changes
        learned.train(walks[:2], walks[3:], tmp_path / name, **settings)
        return weights_in(tmp_path / name)

    generator_state, straight = torch.get_rng_state(), train("straight")
    assert torch.equal(torch.get_rng_state(), generator_state)
    save_file, saves = checkpoint.safetensors.torch.save_file, []

    def dies_in_the_sixth_save(tensors, path, metadata):
        saves.append(path)
        if len(saves) == 6:
            path.write_bytes(b"half a checkpoint")
            raise KeyboardInterrupt
        save_file(tensors, path, metadata)

    monkeypatch.setattr(checkpoint.safetensors.torch, "save_file", dies_in_the_sixth_save)
    with pytest.raises(KeyboardInterrupt):
        train("broken")
    torch.testing.assert_close(train("broken"), straight, rtol=0, atol=0)
    assert len(saves) == 13  # only the lost step was taken again
    key = "modules/best.vector_out.weight"
    assert not torch.equal(train("other", seed=1)[key], straight[key])
    with pytest.raises(ValueError, match="other seed"):
        train("straight", seed=1)


def test_a_run_from_before_the_recipe_gained_fields_resumes(tmp_path, walks, monkeypatch):
    def as_released(path, modules, optimizer, record):
        record = json.loads(json.dumps(record))
        del record["settings"]["start_from"]
        for name in ("spin", "blend"):
            del record["settings"]["recipe"]["augmentation"][name]
        write(path, modules, optimizer, record)
        raise KeyboardInterrupt

    def train(recipe):
        return learned.train(walks[:1], walks[3:], tmp_path, options=SMALL, recipe=recipe, checkpoint_every=0)

    write, recipe = checkpoint.write, replace(QUICK, steps=2)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoint, "write", as_released)
        train(recipe)
    with pytest.raises(ValueError, match="other recipe"):
        train(replace(recipe, augmentation=Augmentation(spin=1.0)))
    assert learned.load(train(recipe)).info["provenance"]["steps"] == 2


def test_a_time_budget_ends_the_run(tmp_path, walks):
    path = learned.train(
        walks[:1], walks[3:], tmp_path, options=SMALL, recipe=replace(QUICK, steps=10**9), minutes=0.005
    )
    assert learned.load(path).info["provenance"]["steps"] < 1000


def test_what_cannot_be_trained_on_says_why(tmp_path, walks):
    with pytest.raises(ValueError, match="no recordings to train on"):
        learned.train([], walks, tmp_path)
    with pytest.raises(ValueError, match="only log has 10 s"):
        learned.train([walks[0].between(0, 10)], [], tmp_path)
    with pytest.raises(ValueError, match="needs truth"):
        learned.train([replace(walks[0], truth=None)], walks, tmp_path)
    with pytest.raises(ValueError, match="Lower the learning rate"):
        learned.train(walks, walks, tmp_path, options=SMALL, recipe=replace(QUICK, learning_rate=1e30))
    (tmp_path / "prior.onnx").write_text("precious")
    with pytest.raises(ValueError, match="already holds a prior"):
        learned.train(walks, walks, tmp_path)


def test_two_processes_train_one_network_through_torchrun(tmp_path, walks):
    for i, recording in enumerate(walks):
        recording.save(tmp_path / "data" / f"{i}.h5")
    script = tmp_path / "each_process.py"
    script.write_text(
        "import os, sys, torch\n"
        "from fusion.cli import main\n"
        "from learned.training.trainer import Trainer\n"
        "step = Trainer.step\n"
        "def spy(self, share):\n"
        "    loss = step(self, share)\n"
        "    torch.save((loss, self.network.state_dict()), f'rank{os.environ[\"RANK\"]}.pt')\n"
        "    return loss\n"
        "Trainer.step = spy\n"
        "sys.exit(main())\n"
    )
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    options = [f"{name}={json.dumps(value)}" for name, value in SMALL.items()]
    command = ["train", "data", "-o", "run", "--steps", "4", "--device", "cpu", "--option", *options]
    local = ["--rdzv-endpoint=localhost:0", "--local-addr=127.0.0.1"]
    subprocess.run([*torchrun, *local, script, *command], cwd=tmp_path, check=True, timeout=200)
    (first_loss, first), (second_loss, second) = (torch.load(tmp_path / f"rank{rank}.pt") for rank in (0, 1))
    assert first_loss != second_loss  # different batches
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    assert learned.load(tmp_path / "run").info["provenance"]["hardware"].startswith("2 × CPU")


@pytest.mark.parametrize("name", ["lightnit-s", "tcn", "conv-stacked"])
def test_the_quicker_cpu_layers_compute_what_the_stock_ones_do(name):
    torch.manual_seed(0)
    network, imu, results = learned.build(name).double(), torch.randn(3, 6, 200).double(), []
    for layer in network.modules():
        layer.train(not isinstance(layer, torch.nn.Dropout))
    for layers in (nullcontext(), QuickerLayers()):
        with layers:
            output = network(imu)
        results.append([output, *torch.autograd.grad(output.square().sum(), list(network.parameters()))])
    torch.testing.assert_close(*results, rtol=1e-6, atol=1e-9)


def test_the_quicker_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    with QuickerLayers():
        dropped = torch.nn.Dropout(0.2)(torch.ones(50, 41, 101).transpose(1, 2))
    assert dropped.unique().tolist() == [0, 1.25]
    assert dropped.mean() == pytest.approx(1, abs=0.005)
