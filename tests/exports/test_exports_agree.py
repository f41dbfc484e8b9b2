"""Every export, run in its real engine, gives the model's answers."""

from dataclasses import replace

import numpy as np
import pytest
from exports.made_up import COLUMNS, LEAF, chain, edge_rows, random_model, regressor, stump, tree_of

from hornbeam.data.schema import Column, Target
from hornbeam.exports import export
from hornbeam.kernels.routing import BLEND

STYLES = ["binary", "multiway", "surrogate", "blend", "forest", "boosting"]


@pytest.mark.parametrize("style", STYLES)
def test_models_of_every_shape(engine, style):
    for seed in range(10):
        model = random_model(seed, style)
        engine.check(model, edge_rows(model, 250, seed))


@pytest.mark.parametrize("lean", ["left", "right"])
def test_depth_4999(engine, lean):
    model = chain(4999, lean)
    engine.check(model, np.array([[np.nan], [0], [2500.5], [2501], [4998.5], [4999]]))


def test_a_deep_tree_that_blends(engine):
    model = chain(1100, gap_branch=BLEND)
    engine.check(model, np.array([[np.nan], [0], [700.5], [1100]]))


def test_a_split_with_thousands_of_branches(engine):
    column = Column("c", "category", tuple(map(str, range(2500))))
    model = stump([column], (0, np.nan, -1, {code: code for code in range(2500)}), 2500, gap_branch=1234)
    engine.check(model, edge_rows(model))


def test_more_trees_than_a_database_has_columns(engine):
    model = random_model(1, "boosting")
    tree = stump(COLUMNS, (0, 0.5, 1, {})).tree
    model = replace(model, trees=(replace(tree, value=tree.value / 7),) * (2100 + len(model.trees)))
    engine.check(model, edge_rows(model, 20))


def test_more_classes_than_a_function_takes_arguments(engine):
    target = Target("y", np.arange(300), tuple(reversed(range(300))), 300)
    model = stump([Column("x")], (0, 0.5, 1, {}), gap_branch=BLEND)
    tree = replace(model.tree, estimate=np.random.default_rng(0).dirichlet(np.ones(300), 3))
    model = replace(model, schema=replace(model.schema, targets=(target,)), trees=(tree,))
    engine.check(model, np.array([[0], [1], [np.nan]]))


def test_one_leaf(engine):
    tree = tree_of([0], [LEAF], [0], 1.0, lambda weight: np.array([[0.1]]))
    for columns, named in ((COLUMNS, True), (COLUMNS[3:], True), ([Column("x0"), Column("x1")], False)):
        model = regressor(columns, tree, named)
        engine.check(model, edge_rows(model, 5))


def test_scores_far_apart_do_not_underflow(engine):
    model = random_model(2, "boosting")
    schema = replace(model.schema, targets=(Target("y", np.array([0, 1]), (0, 1), 2),))
    for baseline in (-5000.0, 5000.0):
        engine.check(replace(model, schema=schema, baseline=np.array([baseline])), edge_rows(model, 20))


def test_a_matrix_with_a_category_in_it(engine):
    columns = [Column("x0"), Column("x1", "category", (5, 7, 9))]
    model = stump(columns, (1, np.nan, 1, {1: 0}), named=False)
    engine.check(model, np.array([[0, 5], [0, 7], [0, 8], [0, 9], [0, np.nan]]))


def test_nul_characters_are_kept_or_refused(engine):
    model = stump([Column("c", "category", ("a", "a\0b", "a\0"))], (0, np.nan, 1, {1: 0}), gap_branch=1)
    if engine.name == "postgresql":
        with pytest.raises(ValueError, match="NUL"):
            engine.check(model, edge_rows(model))
    else:
        engine.check(model, edge_rows(model))


def test_levels_of_two_types_are_kept_or_refused(engine):
    model = stump([Column("c", "category", (1, "1", "a"))], (0, np.nan, 1, {0: 0}), gap_branch=1)
    if engine.name in ("sqlite", "python"):
        engine.check(model, edge_rows(model))
    else:
        with pytest.raises(ValueError, match="both text and numbers"):
            engine.check(model, edge_rows(model))


def test_awkward_table_names(engine):
    model = stump([Column("source")], (0, 0.5, 1, {}), gap_branch=BLEND)
    for table in ('we"ird; DROP', "model_inputs", "source", ("sales", "a.b")):
        engine.check(model, edge_rows(model, 20), table=table)


def test_a_wrong_export_is_caught(engine):
    model, other = (stump([Column("x")], (0, cut, 1, {})) for cut in (0.1, np.nextafter(0.1, 1)))
    rows = np.array([[0.1], [np.nextafter(0.1, 1)], [1]])
    result = engine.verify(model, rows, content=export(other, engine.target, engine.name))
    assert not result.passed
    assert result.differences == [(1, "the prediction", 2.0, 1.0)]
    assert "1 of 3 rows" in result.summary()
