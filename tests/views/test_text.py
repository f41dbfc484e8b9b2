import datetime as dt
import math
from dataclasses import replace

import numpy as np
import pytest
from arbitrary_models import chain, random_model
from hypothesis import given, settings
from hypothesis import strategies as st
from views.handmade import MARKUP, Ask, classifier, cut, groups, marked_up, shoppers, stump

from hornbeam.data.schema import Column
from hornbeam.data.vectors import microseconds
from hornbeam.views import wording
from hornbeam.views.text import to_dict, to_text


def test_the_outline():
    assert to_text(shoppers()).splitlines() == [
        "CARTClassifier for buys: 4 leaves, depth 3",
        "[0] all rows: no (71%), 100 rows",
        "├─ [1] age ≤ 30 → no (90%), 40 rows",
        "└─ [2] age > 30 *: no (58%), 60 rows",
        "   ├─ [3] age ≤ 45 *: yes (67%), 30 rows",
        "   │  ├─ [4] job in {clerk, cook} * → yes (90%), 20 rows",
        "   │  └─ [5] job = nurse → no (80%), 10 rows",
        "   └─ [6] age > 45 → no (83%), 30 rows",
        "* Missing values go this way.",
        "A level that is on none of a node's branches counts as missing.",
    ]


def test_gaps_are_printed_where_training_sent_them():
    left, right = (to_text(stump(cut(0, 5), gaps=side, saw_gaps=True)) for side in (0, 1))
    assert "age ≤ 5 or missing" in left
    assert "age > 5 or missing" in right
    model = stump(cut(0, math.inf), gaps=1, saw_gaps=True)
    assert "[1] age is not missing" in to_text(model)
    assert "[2] age is missing" in to_text(model)
    assert to_dict(model) == {"age": {"is not missing": "no", "is missing": "yes"}}


def test_costs_smoothing_and_weights_are_owned_up_to():
    model = shoppers(costs=np.array([[0, 1], [5, 0]]), shrinkage=2.0)
    tree = replace(model.tree, n_rows=model.tree.n_rows * 2, estimate=model.answers[0] * 0.9 + 0.05)
    text = to_text(replace(model, trees=(tree,)))
    assert "all rows: yes (31%), 200 rows" in text
    assert all(word in text for word in ("expected cost", "smoothed", "weighted"))


@pytest.mark.parametrize("seed", range(10))
def test_a_cut_outline_keeps_to_its_lines_and_says_so(seed):
    model = random_model("classes", seed)
    for most in (1, 2, 3, 7, 20, model.tree.n_nodes):
        text = to_text(model, max_lines=most)
        n_lines = sum(line[0] in "[├└│ " for line in text.splitlines())
        assert n_lines <= most
        assert ("Cut to fit" in text) == (most < model.tree.n_nodes)
    assert n_lines == model.tree.n_nodes


def test_a_wide_node_shows_its_heaviest_branches():
    column = Column("code", "category", tuple(range(1000)))
    model = classifier(Ask(groups(0, *([i] for i in range(1000))), [[i, 1] for i in range(1000)]), [column])
    lines = to_text(model, max_lines=4).splitlines()
    assert "code = 998" in lines[2]
    assert lines[4] == f"└─ … 998 more branches, {sum(range(999)):,} rows"


def test_a_subtree_and_a_depth_can_be_chosen():
    text = to_text(shoppers(), node=2, max_depth=1)
    assert "[3] age ≤ 45 *: yes (67%), 30 rows … 2 leaves below" in text
    assert "[1]" not in text


def test_a_very_deep_tree_prints_in_short_lines_and_nests():
    model = chain(4999, 1)
    lines = to_text(model).splitlines()
    assert max(map(len, lines)) < 200
    assert sum("(depth 4999)" in line for line in lines) == 2
    nested = to_dict(model)
    for threshold in range(4999):
        nested = nested["x0"][f">{threshold}"]
    assert nested == 1


def test_dictionary_keys():
    assert to_dict(shoppers()) == {
        "age": {
            "<=30": "no",
            ">30": {"age": {"<=45": {"job": {"in {clerk, cook}": "yes", "nurse": "no"}}, ">45": "no"}},
        }
    }
    assert to_dict(stump(groups(1, [1], others=1))) == {"job": {"cook": "no", "!=cook": "yes"}}
    with_empty = classifier(
        Ask(groups(0, [0], [1], [2]), [[1, 0], [0, 0], [0, 2]]), [Column("n", "category", (0, 1, 2))]
    )
    assert to_dict(with_empty) == {"n": {0: "no", 1: "yes", 2: "yes"}}
    assert to_dict(classifier([1, 2])) == "yes"
    assert tuple(*to_dict(marked_up()).values()) == MARKUP


def test_a_level_cannot_take_another_branchs_key():
    column = Column("c", "category", ("is missing", "b"))
    assert len(to_dict(stump(groups(0, [0]), [column], gaps=1, saw_gaps=True))["c"]) == 2


@pytest.mark.parametrize(
    ("threshold", "lower", "upper", "printed"),
    [
        ((0.36 + 0.403) / 2, 0.36, 0.403, "0.3815"),
        (0.002, 0.001, 0.003, "0.002"),
        (5e-9, 4e-9, 6e-9, "5e-09"),
        (20250304.5, 20250304, 20250305, "20250304.5"),
        (1 / 3, 0.3, 0.4, "0.333333"),
        (1e12 + 0.5, 1e12, 1e12 + 1, "1000000000000"),
        (1.5e39, 1e39, 2e39, "1.5e+39"),
        (-math.inf, -math.inf, 0, "-inf"),
    ],
)
def test_printed_thresholds(threshold, lower, upper, printed):
    assert f"age > {printed} →" in to_text(stump(cut(0, threshold, lower, upper)))


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(allow_nan=False), min_size=3, max_size=3, unique=True))
def test_printing_never_rounds_across_a_training_value(numbers):
    lower, threshold, upper = sorted(numbers)
    column = Column("x")
    assert (
        lower <= float(wording.value_text(column, wording.short_cut(column, threshold, lower, upper))) < upper
    )


@pytest.mark.parametrize(
    ("column", "lower", "upper", "printed"),
    [
        (
            Column("t", "datetime"),
            dt.datetime(2025, 3, 3, 9),
            dt.datetime(2025, 3, 3, 9, 0, 10),
            "2025-03-03 09:00:05",
        ),
        (Column("t", "date"), dt.date(1960, 1, 1), dt.date(1960, 1, 2), "1960-01-01"),
        (Column("t", "time"), dt.time(9, 0, 0, 200), dt.time(9, 0, 0, 400), "09:00:00.000300"),
        (Column("t", "duration"), dt.timedelta(hours=-3), dt.timedelta(hours=-2), "-2:30:00"),
        (
            Column("t", "datetime", timezone="Asia/Tokyo"),
            dt.datetime(2025, 1, 1, tzinfo=dt.UTC),
            dt.datetime(2025, 1, 1, 2, tzinfo=dt.UTC),
            "2025-01-01 10:00:00+09:00",
        ),
    ],
)
def test_temporal_cuts_print_as_what_they_are(column, lower, upper, printed):
    lower, upper = microseconds(lower), microseconds(upper)
    assert f"t > {printed} →" in to_text(stump(cut(0, (lower + upper) / 2, lower, upper), [column]))


def test_awkward_levels_are_quoted_and_control_characters_are_spelt_out():
    levels = ("it's", "a,b", "", "missing", "<0", "x\n\x1b[2J")
    assert list(map(wording.level_text, levels)) == [
        "it's",
        '"a,b"',
        '""',
        '"missing"',
        '"<0"',
        r'"x\n\x1b[2J"',
    ]


def test_close_predictions_far_from_zero_are_told_apart():
    model = chain(1, 1, leaf_values=[1e9, 1e9 + 0.25])
    model.tree.value[0] = 1e9 + 0.125
    assert "1,000,000,000.25" in to_text(model)


def test_percentages_never_round_to_none_or_all():
    assert [wording.percent(share) for share in (0, 0.001, 0.5, 0.999, 1)] == [
        "0%",
        "<1%",
        "50%",
        ">99%",
        "100%",
    ]


@pytest.mark.parametrize("view", [to_text, to_dict])
def test_an_ensemble_is_asked_for_a_member(view):
    with pytest.raises(ValueError, match="member"):
        view(random_model("forest", 0))
