import os
import pickle

import numpy as np
import onnx
import pytest
import torch
from torch import nn

import fusion
import learned
from fusion.priors.running import run_prior
from learned.comparison.entrants import VARIANTS, Entrant
from learned.comparison.scoring import multiply_adds
from learned.export.restore import network_of, restored
from learned.models.blocks import Skip, Smoothing
from tests.helpers import feed


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def count(module):
    return sum(weight.numel() for weight in module.parameters())


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("resnet", 4_634_882),
        ("lstm", 216_620),
        ("lstm-plain", 205_832),
        ("tcn", 540_488),
        ("ionet", 302_978),
        ("lightnit-s", 354_691),
        ("lightnit-r", 598_660),
        ("lightnit", 1_086_598),
    ],
)
def test_parameter_counts_are_the_papers(name, parameters):
    assert count(learned.build(name)) == parameters


def test_sizes_of_parts_and_options():
    assert count(learned.build("tcn", widths=[16, 32, 64, 128, 72, 36])) == 177_176
    assert count(learned.build("transformer", skip="plain").encoder) == 7_386_144
    sequential = learned.build("cnn-sequential", skip="plain")
    assert (count(sequential.encoder), count(sequential.tokens)) == (9_452_544, 899_840)
    assert count(learned.build("transformer").encoder) == 7_386_144 + 12
    assert count(learned.build("equivariant")) < 1_000_000


def test_multiply_adds():
    attention = 4 * 2 * 7 * 7 * 128  # the papers' counter leaves these out
    assert multiply_adds(learned.build("lightnit")) == 8_331_520 + attention
    assert multiply_adds(learned.build("resnet")) == pytest.approx(37.97e6, abs=5e3)
    assert multiply_adds(learned.build("lstm-plain")) == 20 * (400 * 106 + 2 * 400 * 200 + 1020)


@pytest.mark.parametrize("name", VARIANTS)
def test_every_row_of_lius_tables_builds_and_uses_all_its_weights(name):
    network = learned.build(Entrant(name).architecture, **Entrant(name).options)
    output = network(torch.randn(3, 6, 200))
    output.sum().backward()
    assert output.shape == (3, 2)
    assert all(weight.grad is not None for weight in network.parameters())


def test_smoothing_and_skips():
    impulse = torch.zeros(1, 6, 9)
    impulse[..., 4] = 1
    np.testing.assert_allclose(
        Smoothing(1.0)(impulse)[0, 2, 1:8], [0.004, 0.054, 0.242, 0.399, 0.242, 0.054, 0.004], atol=5e-4
    )
    torch.testing.assert_close(Smoothing(1.0)(torch.ones(1, 6, 9)), torch.ones(1, 6, 9))
    for kind, expected in (("2-alpha", 0.25 + 1.75 * 10), ("1-alpha", 0.25 + 0.75 * 10)):
        skip = Skip(kind)
        nn.init.constant_(skip.alpha, 0.25)
        assert skip(torch.tensor(1.0), torch.tensor(10.0)) == expected


@pytest.mark.parametrize(
    ("name", "head"),
    [
        (name, head)
        for name in learned.architectures()
        for head in ("2d", "3d")
        if (name, head) != ("rigid", "2d")
    ],
)
def test_every_network_runs_alone_and_fused_and_its_file_agrees_with_torch(tmp_path, walk, name, head):
    recording, network = walk.between(4, 6.55), learned.build(name, head=head, standardize=True)
    learned.save(network, tmp_path / "prior.onnx")
    prior = learned.load(tmp_path / "prior.onnx")
    from_file, from_torch = run_prior(prior, recording), run_prior(network, recording)
    np.testing.assert_allclose(from_file.velocity, from_torch.velocity, atol=1e-4)
    np.testing.assert_allclose(from_file.cov, from_torch.cov, atol=1e-4, rtol=1e-4)
    stream = prior.open()
    blocks = (np.array_split(one, 26) for one in (recording.t, recording.gyro, recording.accel))
    live = fusion.MeanVelocity.join([stream.push(*block) for block in zip(*blocks, strict=True)])
    np.testing.assert_allclose(live.velocity, from_torch.velocity, atol=1e-4)
    np.testing.assert_allclose(live.cov, from_torch.cov, atol=1e-4, rtol=1e-4)
    assert network.training  # running it as a prior left the caller's module alone
    torch.testing.assert_close(network_of(tmp_path).state_dict(), network.state_dict(), atol=0, rtol=0)

    fused = fusion.EKF(prior).run(recording)
    assert len(fusion.dead_reckon(recording, prior)) == len(recording)
    np.testing.assert_allclose(
        feed(fusion.EKF(prior), recording).state.position, fused.position[-1], atol=1e-3
    )
    assert np.trace(fused.position_cov[-1]) < 0.1 * np.trace(fusion.EKF().run(recording).position_cov[-1])


@pytest.mark.parametrize("name", ["lstm", "lstm-plain", "tcn", "equivariant"])
def test_sequence_networks_are_causal(name):
    network, imu = learned.build(name).eval(), torch.randn(2, 6, 400)
    whole, part = network(imu), network(imu[..., :200])
    torch.testing.assert_close(whole[:, : part.shape[1]], part, atol=1e-4, rtol=1e-4)


def test_the_tcn_sees_253_samples():
    imu = torch.randn(1, 6, 400, requires_grad=True, dtype=torch.float64)
    learned.build("tcn").double().eval()(imu)[0, -1].sum().backward()
    assert imu.grad[0].any(dim=0).sum() == 253


def test_ionets_distances_and_turns_are_chained(walk):
    network = learned.build("ionet")
    nn.init.zeros_(network.readout[1].weight)
    network.readout[1].bias.data = torch.tensor([2.0, 2 * 2 * np.pi / 20])  # 1 m/s, round in 20 s
    track = fusion.dead_reckon(walk.between(0, 25), network).position[400:4401]
    assert np.linalg.norm(track[-1] - track[0]) < 0.05
    assert np.ptp(track[:, 0]) == pytest.approx(20 / np.pi, rel=0.01)


def test_any_torch_module_plugs_in(walk):
    module = nn.Sequential(nn.Flatten(), nn.Dropout(), nn.Linear(6 * 50, 3)).double()
    prior = learned.wrap(module, rate=100, window=50, stride=25)
    first, second = (run_prior(prior, walk.between(0, 2)) for _ in range(2))
    np.testing.assert_allclose(first.end, np.arange(0.5, 2.01, 0.25))
    np.testing.assert_array_equal(first.velocity, second.velocity)


def test_half_precision_halves_the_file(tmp_path, walk):
    network = learned.build("lightnit-s", standardize=True)
    paths = tmp_path / "full.onnx", tmp_path / "half.onnx"
    for path in paths:
        learned.save(network, path, {"note": "x"}, half=path.stem == "half")
    assert paths[0].stat().st_size < 4.2 * count(network)
    assert paths[1].stat().st_size < 0.55 * paths[0].stat().st_size
    full, half = (run_prior(learned.load(path, stride=50), walk.between(4, 7)) for path in paths)
    np.testing.assert_allclose(half.velocity, full.velocity, atol=5e-3)
    assert learned.load(paths[1]).info["provenance"] == {"note": "x"}


@pytest.mark.parametrize("name", learned.shipped())
def test_a_shipped_prior_turns_back_into_its_torch_module(walk, name):
    found, expected = (
        run_prior(one, walk.between(4, 7)) for one in (learned.wrap(restored(name)[0]), learned.load(name))
    )
    np.testing.assert_allclose(found.velocity, expected.velocity, atol=1e-4)
    np.testing.assert_allclose(found.cov, expected.cov, atol=1e-4)


def test_shipped_weights_are_small():
    folder = learned.runtime.files._WEIGHTS
    assert learned.shipped() == [
        "crazyflie",
        "lightnit",
        "lightnit-r",
        "lightnit-s",
        "lstm",
        "pedestrian",
        "tcn",
    ]
    assert sum(path.stat().st_size for path in folder.iterdir()) < 25e6


def test_files_that_are_no_prior_say_so(tmp_path):
    with pytest.raises(FileNotFoundError, match="pedestrian"):
        learned.load("pedestrain")
    (tmp_path / "a.onnx").write_bytes(b"not a model")
    with pytest.raises(ValueError, match="damaged"):
        learned.load(tmp_path / "a.onnx")
    learned.save(learned.build("lstm-plain"), tmp_path / "b.onnx")
    model = onnx.load(tmp_path / "b.onnx")
    for metadata, message in (({"fusion_nav": '{"format_version": 2}'}, "Upgrade"), ({}, "WindowPrior")):
        onnx.helper.set_model_props(model, metadata)
        onnx.save(model, tmp_path / "b.onnx")
        with pytest.raises(ValueError, match=message):
            learned.load(tmp_path / "b.onnx")
    with pytest.raises(ValueError, match="stride is fixed"):
        learned.load("lstm", stride=5)


def test_unknown_names_list_the_known():
    with pytest.raises(ValueError, match="lightnit-s"):
        learned.build("lightnet")
    with pytest.raises(ValueError, match="smoothing"):
        learned.build("resnet", smooth=1)
    with pytest.raises(ValueError, match="something like False"):
        learned.build("resnet", standardize="no")


class ReferenceLSTM(nn.Module):
    """RoNIN's bilinear LSTM from stock layers, with the keys of its checkpoint."""

    def __init__(self):
        super().__init__()
        self.bilinear, self.lstm = nn.Bilinear(6, 6, 24), nn.LSTM(30, 100, 3, batch_first=True)
        self.linear1, self.linear2 = nn.Linear(130, 10), nn.Linear(10, 2)

    def forward(self, imu):
        x = imu.transpose(1, 2)
        mixed = torch.cat([x, self.bilinear(x, x)], dim=2)
        return self.linear2(self.linear1(torch.cat([mixed, self.lstm(mixed)[0]], dim=2)))


def reference_tcn(widths=(32, 64, 128, 256, 72, 36)):
    """Random weights under the keys of RoNIN's TCN checkpoint, aliases included, and what they compute."""
    weights = {"output_layer.weight": torch.randn(2, widths[-1], 1), "output_layer.bias": torch.randn(2)}
    for i, (inputs, outputs) in enumerate(zip((6, *widths), widths, strict=False)):
        block = {
            "downsample.weight": torch.randn(outputs, inputs, 1) / inputs,
            "downsample.bias": torch.randn(outputs),
        }
        block |= {f"{name}.weight": torch.rand(1) for name in ("relu1", "relu2", "relu")}
        for conv, alias, size in (("conv1", "net.0", inputs), ("conv2", "net.4", outputs)):
            shapes = {"bias": (outputs,), "weight_g": (outputs, 1, 1), "weight_v": (outputs, size, 3)}
            for key, shape in shapes.items():
                block[f"{conv}.{key}"] = block[f"{alias}.{key}"] = torch.randn(shape)
        for prefix in ("tcn.network", "net.0.network"):
            weights |= {f"{prefix}.{i}.{key}": value for key, value in block.items()}
    weights["net.2.bias"] = weights["output_layer.bias"]

    def forward(x):
        conv1d, prelu = nn.functional.conv1d, nn.functional.prelu
        for i in range(len(widths)):
            w = {key.split(".", 3)[3]: v for key, v in weights.items() if key.startswith(f"tcn.network.{i}.")}
            branch = x
            for n in "12":
                kernel = torch._weight_norm(w[f"conv{n}.weight_v"], w[f"conv{n}.weight_g"], 0)
                padded = conv1d(branch, kernel, w[f"conv{n}.bias"], padding=2 * 2**i, dilation=2**i)
                branch = prelu(padded[..., : x.shape[2]], w[f"relu{n}.weight"])
            x = prelu(branch + conv1d(x, w["downsample.weight"], w["downsample.bias"]), w["relu.weight"])
        return conv1d(x, weights["output_layer.weight"], weights["output_layer.bias"]).transpose(1, 2)

    return weights, forward


def save_like_ronin(path, weights, zipped):
    checkpoint = {
        "model_state_dict": weights,
        "epoch": 7,
        "loss": np.float64(0.3),
        "optimizer_state_dict": {},
    }
    torch.save(checkpoint, path, _use_new_zipfile_serialization=zipped)
    if not zipped:  # as NumPy 1 named it
        path.write_bytes(path.read_bytes().replace(b"numpy._core.multiarray", b"numpy.core.multiarray"))
    return path


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("name", ["lstm", "tcn"])
def test_ronins_sequence_checkpoints_import(tmp_path, name, zipped):
    lstm = ReferenceLSTM()
    weights, reference = (lstm.state_dict(), lstm) if name == "lstm" else reference_tcn()
    prior = learned.load(save_like_ronin(tmp_path / "checkpoint.pt", weights, zipped))
    imu = torch.randn(1, 6, 400)
    expected = reference(imu).detach().reshape(20, 20, 2).mean(dim=1)
    np.testing.assert_allclose(prior.new_regressor()(imu[0].T.numpy())[0], expected, atol=1e-4, rtol=1e-4)
    assert (prior.rate, prior.info["architecture"]) == (200, name)


def test_ronins_resnet_checkpoint_imports(tmp_path):
    network = learned.build("resnet").eval()
    layers = {key.rpartition(".")[0] for key in network.state_dict()}
    blocks = {
        f"residual_groups.{g}.{b}.{n}"
        for g in range(4)
        for b in "01"
        for n in ("conv1", "bn1", "conv2", "bn2")
    }
    blocks |= {f"residual_groups.{g}.0.downsample.{i}" for g in "123" for i in "01"}
    ends = {f"output_block.{n}" for n in ("transition.0", "transition.1", "fc.0", "fc.3", "fc.6")}
    assert layers == {"input_block.0", "input_block.1"} | blocks | ends
    prior = learned.load(save_like_ronin(tmp_path / "checkpoint_gsn_latest.pt", network.state_dict(), False))
    imu = torch.randn(1, 6, 200)
    np.testing.assert_allclose(prior.new_regressor()(imu[0].T.numpy())[0], network(imu).detach(), atol=1e-5)


def test_a_checkpoint_cannot_run_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"model_state_dict": {}, "loss": MakesAFolder()}, tmp_path / "a.pt")
    (tmp_path / "b.pt").write_bytes(pickle.dumps(MakesAFolder(), 2))
    for name in ("a.pt", "b.pt"):
        with pytest.raises(ValueError, match="running its code"):
            learned.load(tmp_path / name)
    assert not (tmp_path / "ran").exists()
    torch.save({"model_state_dict": nn.Linear(2, 2).state_dict()}, tmp_path / "c.pt")
    with pytest.raises(ValueError, match="keys of RoNIN's"):
        learned.load(tmp_path / "c.pt")
