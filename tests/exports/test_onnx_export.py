"""The graph is valid, has the promised inputs and outputs, and names its limits."""

from dataclasses import replace

import numpy as np
import pytest
from exports.made_up import LEAF, chain, edge_rows, random_model, regressor, stump, tree_of

from hornbeam.data.schema import Column
from hornbeam.exports.onnx import to_onnx
from hornbeam.exports.verifying import verify

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")


@pytest.mark.parametrize("style", ["binary", "multiway", "surrogate", "blend", "forest", "boosting"])
def test_the_checker_accepts_it(style):
    for seed in range(5):
        proto = to_onnx(random_model(seed, style))
        onnx.checker.check_model(proto, full_check=True)
        assert proto.graph.output[0].name == "prediction_"  # A column has taken the plain name.


def test_an_array_model_takes_one_matrix_of_doubles():
    model = stump([Column("x0"), Column("x1")], (1, 20250304.5, 1, {}), named=False)
    session = onnxruntime.InferenceSession(to_onnx(model).SerializeToString())
    assert [(item.name, item.type) for item in session.get_inputs()] == [("X", "tensor(double)")]
    assert [item.name for item in session.get_outputs()] == ["prediction", "leaf"]
    assert session.run(None, {"X": np.array([[0, 20250304.0], [0, 20250305.0]])})[0].tolist() == [1, 2]


def test_a_large_set_of_levels():
    column = Column("c", "category", tuple(range(30_000)))
    model = stump([column], (0, np.nan, -1, {code: code % 2 for code in range(29_000)}))
    assert verify(model, "onnx", edge_rows(model)).passed


def test_the_limit_on_depth_is_named():
    assert verify(chain(6000), "onnx", np.array([[7000.0]])).passed
    with pytest.raises(ValueError, match="deeper than 6,000"):
        to_onnx(chain(6001))


def test_levels_that_doubles_confuse_are_refused():
    with pytest.raises(ValueError, match="2\\*\\*53"):
        to_onnx(stump([Column("id", "category", (2**53, 2**53 + 1))], (0, np.nan, 1, {0: 0})))


def test_neighbouring_sets_with_equal_leaves_keep_their_own_rules_for_gaps():
    questions = [(0, np.nan, 1, {1: 0}), LEAF, (0, np.nan, 1, {2: 0}), LEAF, LEAF]
    tree = tree_of(
        [2, 0, 2, 0, 0], questions, [1, 0, 0, 0, 0], 1.0, lambda _: np.array([[0.0, 1, 0, 1, 2]]).T
    )
    model = replace(
        regressor([Column("c", "category", tuple("abcd"))], tree), estimator="RandomForestRegressor"
    )
    assert verify(model, "onnx", edge_rows(model)).passed
