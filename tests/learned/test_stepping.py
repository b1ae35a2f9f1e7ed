"""Live steps, which run compiled instead of through onnxruntime."""

import copy

import numpy as np
import onnx
import pytest
import torch

import learned
from fusion.priors.frontend import FrontEnd
from learned.export.restore import network_of
from learned.runtime.stepping import operators
from learned.runtime.stepping.graph import read_graph
from tests.helpers import ROOT

FORMAT_1 = ROOT / "tests" / "data" / "0.1.0" / "prior.onnx"


def in_blocks(prior, walk, strides):
    (cells,) = FrontEnd(prior.rate).push(walk.t, walk.gyro, walk.accel)
    regressor = prior.new_regressor()
    blocks = np.split(cells.features, prior.stride * np.cumsum(strides))[:-1]
    return [np.concatenate(output) for output in zip(*map(regressor, blocks), strict=True)]


@pytest.mark.parametrize(
    "name", ["pedestrian", "crazyflie", FORMAT_1], ids=["pedestrian", "rigid", "format 1"]
)
def test_steps_and_long_blocks_take_turns_without_a_seam(walk, name):
    prior = learned.load(name)
    assert prior.compiled_step is not None
    found, expected = in_blocks(prior, walk, [1] * 120 + [2, 3, 24, 1, 1, 9]), in_blocks(prior, walk, [160])
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-4, rtol=1e-4)


def test_a_file_of_the_first_format_still_turns_back_into_torch(walk):
    found, expected = (
        in_blocks(one, walk, [50]) for one in (learned.load(FORMAT_1), learned.wrap(network_of(FORMAT_1)))
    )
    np.testing.assert_allclose(found[0], expected[0], atol=1e-4)


def test_streams_share_a_prior_and_nothing_else(pedestrian):
    first, second = torch.randn(2, 10, 6, generator=torch.Generator().manual_seed(0)).numpy()
    one, other = pedestrian.new_regressor(), pedestrian.new_regressor()
    before = one(first)[0]
    twin = copy.deepcopy(one, {id(pedestrian): pedestrian})
    np.testing.assert_array_equal(one(second)[0], twin(second)[0])
    np.testing.assert_array_equal(other(first)[0], before)


@pytest.mark.parametrize("name", ["lstm", "tcn"])
def test_other_graphs_stay_with_onnxruntime(walk, name):
    prior = learned.load(name)
    assert prior.compiled_step is None
    np.testing.assert_allclose(in_blocks(prior, walk, [1] * 9)[0], in_blocks(prior, walk, [9])[0], atol=1e-4)


def test_a_step_that_disagrees_with_onnxruntime_is_not_used(monkeypatch):
    monkeypatch.setitem(operators.OPERATORS, "Tanh", operators.OPERATORS["Sigmoid"])
    assert learned.load(FORMAT_1).compiled_step is None


def test_the_graph_is_read_as_onnx_reads_it():
    nodes, weights = read_graph(FORMAT_1.read_bytes())
    graph = onnx.load(FORMAT_1).graph
    for found, node in zip(nodes, graph.node, strict=True):
        assert found[:3] == (node.op_type, list(node.input), list(node.output))
        for attribute in node.attribute:
            value = onnx.helper.get_attribute_value(attribute)
            expected = onnx.numpy_helper.to_array(value) if attribute.type == attribute.TENSOR else value
            np.testing.assert_array_equal(found.attributes[attribute.name], expected)
    np.testing.assert_equal(weights, {one.name: onnx.numpy_helper.to_array(one) for one in graph.initializer})
