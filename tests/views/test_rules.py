import math
from dataclasses import replace

import numpy as np
import pytest
from arbitrary_models import chain, random_model, random_rows
from scipy import stats
from views.handmade import Ask, blended_stump, classifier, cut, groups, shoppers, stump
from views.rule_reader import selects

from hornbeam.data.schema import Column
from hornbeam.model.descent import Batch
from hornbeam.views.rules import rule_columns


def plain_rows(schema, matrix):
    def decoded(column, cell):
        return None if math.isnan(cell) else column.levels[int(cell)] if column.is_category else cell

    return [{c.name: decoded(c, cell) for c, cell in zip(schema.columns, row, strict=True)} for row in matrix]


def check_rules_against_routing(model, matrix, table):
    arrivals = Batch.of(matrix).arrivals(model.tree)
    shares = {(row, leaf): share for row, leaf, share in zip(*arrivals, strict=True)}
    for index, row in enumerate(plain_rows(model.schema, matrix.tolist())):
        for leaf, rule in zip(table["leaf"], table["rule"], strict=True):
            verdict, share = selects(rule, row), shares.get((index, leaf), 0)
            assert (verdict == "no") == (share == 0), (rule, row)
            assert verdict != "whole" or share == 1, (rule, row)


@pytest.mark.parametrize("seed", range(40))
def test_a_rule_selects_exactly_the_rows_routed_to_its_leaf(seed):
    model = random_model("classes", seed)
    matrix = random_rows(model.schema, 60, seed).array
    matrix[:20, :3] = np.random.default_rng(seed).choice([-np.inf, -1, 0, 0.25, 1, np.inf, np.nan], (20, 3))
    check_rules_against_routing(model, matrix, rule_columns(model))


@pytest.mark.parametrize("gaps", [0, 1])
def test_rules_over_many_levels_are_exact_when_most_are_absent_from_a_node(gaps):
    column = Column("code", "category", tuple(f"c{i}" for i in range(60)))
    inner = Ask(groups(0, [0, 1], range(2, 20)), [[3, 1], [1, 3]], gaps=gaps)
    model = classifier(Ask(groups(0, range(30), range(30, 40)), [inner, [5, 5]], gaps=gaps), [column])
    check_rules_against_routing(model, np.r_[:60, np.nan][:, None], rule_columns(model))
    assert "more}" in "".join(rule_columns(model, max_levels=3)["rule"])


def test_conditions_are_merged_and_gaps_are_stated():
    assert rule_columns(shoppers())["rule"] == [
        "age ≤ 30",
        "30 < age ≤ 45 and job in {clerk, cook, pilot} [may be missing: age, job]",
        "30 < age ≤ 45 and job = nurse [may be missing: age]",
        "age > 45",
    ]
    assert rule_columns(stump(cut(0, 5), saw_gaps=True))["rule"] == ["(age ≤ 5 or missing)", "age > 5"]
    assert rule_columns(blended_stump())["rule"][1] == "age > 30 [in part if missing: age]"
    assert rule_columns(stump(cut(0, 5), surrogates=[cut(2, 9, below=1)]))["rule"] == [
        "age ≤ 5 [if age is missing: (pay > 9 or missing)]",
        "age > 5 [if age is missing: pay ≤ 9]",
    ]
    assert rule_columns(classifier([1, 2]))["rule"] == ["all rows"]


def test_a_very_deep_tree_mentions_its_surrogates_without_spelling_them_out():
    root = [1, 1]
    for threshold in range(4999, 0, -1):
        root = Ask(cut(0, threshold), [[1, 2], root], surrogates=[cut(2, threshold)])
    assert (
        rule_columns(classifier(root))["rule"][-1] == "age > 4999 [if age is missing: as surrogates decide]"
    )


def test_training_figures_match_the_counts():
    table = rule_columns(shoppers(), rate_of="yes")
    assert table["n"] == [40, 20, 10, 30]
    assert table["prediction"] == ["no", "yes", "no", "no"]
    assert table["rate"] == pytest.approx([4 / 40, 18 / 20, 2 / 10, 5 / 30])
    assert table["lift"] == pytest.approx(np.array(table["rate"]) / 0.29)
    interval = stats.binomtest(18, 20).proportion_ci(method="wilson")
    assert (table["rate_low"][1], table["rate_high"][1]) == pytest.approx(tuple(interval))


def test_smoothed_probabilities_are_kept_apart_from_counted_rates():
    model = stump(cut(0, 5))
    smoothed = replace(model.tree, estimate=np.array([[0.6, 0.4], [0.7, 0.3], [0.45, 0.55]]))
    table = rule_columns(replace(model, trees=(smoothed,)))
    assert (table["probability"], table["rate"]) == ([0.7, 0.55], [0.75, 0.75])


def test_new_rows_are_counted_with_weights_blending_and_unseen_classes():
    X = {"age": [20, 20, 40, None], "job": ["cook"] * 4, "pay": [0] * 4}
    table = rule_columns(blended_stump(), X, ["no", "maybe", "yes", "no"], [1, 3, 2, 3])
    assert table["n"] == pytest.approx([2 + 2 / 3, 1 + 1 / 3])
    assert table["weight"] == pytest.approx([6, 3])
    assert table["rate"] == pytest.approx([3 / 6, 2 / 3])
    assert table["lift"] == pytest.approx([(3 / 6) / (4 / 9), (2 / 3) / (2 / 9)])
    assert "rate" not in rule_columns(blended_stump(), X)


def test_a_leaf_that_no_new_row_reaches_has_no_rate():
    table = rule_columns(shoppers(), {"age": [20], "job": ["cook"], "pay": [0]}, ["no"])
    assert table["n"] == [1, 0, 0, 0]
    assert np.isnan(table["rate"][1:]).all()


def test_regression_rules_give_a_t_interval():
    y = np.array([1.0, 2, 4, 10, 14])
    table = rule_columns(chain(1, 1), [[0], [0], [0], [1], [1]], y)
    interval = stats.ttest_1samp(y[:3], 0).confidence_interval()
    assert (table["mean_low"][0], table["mean_high"][0]) == pytest.approx(tuple(interval))
    assert table["lift"][1] == pytest.approx(12 / y.mean())


def test_a_cut_is_not_rounded_across_a_counted_row():
    model = stump(cut(0, 1 / 3, 0.3, 0.4))
    assert rule_columns(model)["rule"][1] == "age > 0.333333"
    assert rule_columns(model, [[0.3333331, "cook", 0]])["rule"][1] == "age > 0.3333333"


def test_the_largest_rules_can_be_picked_and_several_targets_get_their_own_columns():
    assert rule_columns(shoppers(), max_rules=2)["rule"] == ["age ≤ 30", "age > 45"]
    assert {"prediction_y0", "rate_y1"} <= set(rule_columns(random_model("labels", 0)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": ["no"]}, "Pass X"),
        ({"rate_of": "maybe"}, "classes of 'buys'"),
        ({"max_levels": 0}, "max_levels"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        rule_columns(shoppers(), **options)
