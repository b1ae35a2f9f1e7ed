"""`fusion export`, and the agreement of its files with torch."""

import numpy as np
import pytest
import safetensors.torch
import torch

import learned
import sim
from fusion.cli import main
from fusion.priors.running import run_prior
from learned import extras
from learned.export.restore import network_of


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_an_architecture_is_exported_with_its_options(capsys):
    assert main(["export", "lstm-plain", "--option", "head=3d"]) == 0
    assert "random weights" in capsys.readouterr().out
    assert network_of("lstm-plain.onnx").head == "3d"
    assert main(["export", "lstm", "--untrained", "-o", "fresh.onnx"]) == 0
    assert (network_of("fresh.onnx").head, network_of("lstm").head) == ("2d", "3d")


def test_a_prior_is_exported_whole(walk, pedestrian):
    assert main(["export", "pedestrian"]) == 0
    exported, drive = learned.load("pedestrian.onnx"), sim.drive(15)
    assert exported.info == pedestrian.info
    for name in ("velocity", "cov"):
        found, expected = (getattr(run_prior(one, drive), name) for one in (exported, pedestrian))
        np.testing.assert_allclose(found, expected, atol=1e-4, rtol=1e-4)


def test_one_of_ronins_checkpoints_is_exported():
    network = learned.build("lstm")
    torch.save({"model_state_dict": network.state_dict()}, "ronin.pt")
    assert main(["export", "ronin.pt"]) == 0
    torch.testing.assert_close(network_of("ronin.onnx").state_dict(), network.state_dict())


def test_a_run_is_exported_from_its_checkpoint_until_it_has_a_prior(walk):
    recipe = learned.Recipe(steps=3, batch_seconds=8)
    path = learned.train([walk], [walk.between(0, 8)], "run", architecture="lstm-plain", recipe=recipe)
    trained = network_of(path)
    path.unlink()
    assert main(["export", "run"]) == 0
    torch.testing.assert_close(list(network_of("run.onnx").parameters()), list(trained.parameters()))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("pedestrain", "pedestrian"),
        ("pedestrian --option width=3", "options are fixed"),
        ("pedestrian --untrained", "no architecture"),
        ("resnet -o model.pt", "ends in .onnx"),
        ("mine.onnx", "overwrite"),
        ("mine.onnx -o other.onnx", "damaged"),
        ("other.safetensors", "not written by fusion train"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(tmp_path, capsys, words, message):
    (tmp_path / "mine.onnx").write_bytes(b"not a model")
    safetensors.torch.save_file({"x": torch.zeros(1)}, "other.safetensors")
    assert main(["export", *words.split()]) == 1
    assert message in capsys.readouterr().err
    assert len(list(tmp_path.iterdir())) == 2


def test_without_the_extra_it_says_what_to_install(monkeypatch, capsys):
    monkeypatch.setattr(extras, "find_spec", lambda module: None)
    assert main(["export", "pedestrian"]) == 1
    assert 'pip install "fusion-nav[train]"' in capsys.readouterr().err


def test_only_our_networks_can_be_saved():
    with pytest.raises(TypeError, match=r"learned\.wrap"):
        learned.save(torch.nn.Linear(2, 2), "linear.onnx")
