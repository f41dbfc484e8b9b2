import json
import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from arbitrary_models import KINDS, chain, random_model, random_rows
from views.handmade import blended_stump, cut, shoppers, stump

from hornbeam.views.reasons import explain


def rows_of(model, seed):
    for cells in random_rows(model.schema, 8, seed).array.tolist():
        yield [
            None if math.isnan(cell) else column.levels[int(cell)] if column.is_category else cell
            for column, cell in zip(model.schema.columns, cells, strict=True)
        ]


def test_the_path_shows_the_rows_own_values():
    assert str(explain(shoppers(), {"age": 31, "job": "nurse", "pay": 0})).splitlines() == [
        "Prediction: buys = no (80%)",
        "  all rows: [0] no (71%), 100 rows",
        "  age = 31, so age > 30 → [2] no (58%), 60 rows",
        "  age = 31, so age ≤ 45 → [3] yes (67%), 30 rows",
        "  job = nurse → [5] no (80%), 10 rows",
        "Probabilities: no 80.0%, yes 20.0%.",
        "Training rows in leaf 5: no 8, yes 2.",
    ]


@pytest.mark.parametrize(
    ("job", "status", "words"),
    [
        (None, "missing", "job is missing"),
        ("spy", "unseen", "never seen"),
        ("pilot", "absent", "no training row here"),
    ],
)
def test_gaps_unseen_levels_and_absent_levels_are_told_apart(job, status, words):
    step = explain(shoppers(), [40, job, 0]).steps[-1]
    assert (step.value, step.status, step.how, step.child) == (job, status, "default", 4)
    assert words in step.reason


def test_a_learned_side_a_surrogate_and_blending_are_named():
    row = [None, "cook", 12]
    assert explain(stump(cut(0, 5), saw_gaps=True), row).steps[0].how == "learned"
    with_surrogate = stump(cut(0, 5), gaps=1, surrogates=[cut(2, 9, below=1)])
    assert "the surrogate pay > 9 (pay = 12) stands in for age ≤ 5" in str(explain(with_surrogate, row))
    assert "no surrogate can place it" in str(explain(with_surrogate, [None, "cook", None]))
    blended = explain(blended_stump(), row)
    assert blended.leaves == pytest.approx({1: 2 / 3, 2: 1 / 3})
    assert "66.7% of the row follows age ≤ 30" in str(blended)


@pytest.mark.parametrize("threshold", [1 / 3, 2 / 3])
def test_a_value_is_never_on_the_wrong_side_of_the_printed_cut(threshold):
    model = stump(cut(0, threshold, 0.1, 0.9))
    for value in (threshold, *np.nextafter(threshold, [0, 1]), threshold - 1e-7, threshold + 1e-7):
        reason = explain(model, [value, "cook", 0]).steps[0].reason
        _, _, shown, _, _, sign, printed = reason.replace(",", "").split()
        assert float(shown) == value
        assert (float(shown) <= float(printed)) == (sign == "≤") == (value <= threshold)


def test_costs_are_shown_when_they_overrule_the_majority():
    reason = explain(shoppers(costs=np.array([[0, 1], [5, 0]])), [40, "nurse", 0])
    assert reason.prediction == "yes"
    assert "least expected cost: yes 0.8, no 1." in str(reason)


@pytest.mark.parametrize("kind", KINDS)
def test_the_explained_answer_is_the_models_and_fits_in_json(kind):
    for seed in range(4):
        model = random_model(kind, seed)
        for row in rows_of(model, seed):
            reason = explain(model, row)
            assert reason.prediction == pytest.approx(np.asarray(model.predict_one(row)).tolist())
            assert json.loads(json.dumps(reason.to_dict(), allow_nan=False))["summary"] in str(reason)
            assert model.is_ensemble or sum(reason.leaves.values()) == pytest.approx(1)


@pytest.mark.parametrize("kind", ["forest", "boosting", "two-way", "softmax"])
def test_an_ensembles_contributions_add_up_to_its_answer(kind):
    model = random_model(kind, 1)
    for row in rows_of(model, 1):
        reason, scores = explain(model, row), model.scores([row])[0]
        if kind == "two-way":
            chance = reason.probabilities[reason.prediction]
            expected = math.log(chance / (1 - chance))
        else:
            expected = reason.prediction if kind == "boosting" else scores[reason.prediction]
        assert reason.baseline + sum(part.change for part in reason.contributions) == pytest.approx(expected)


def test_a_row_may_come_in_any_form_but_must_be_one_row():
    row = {"age": 40.0, "job": "cook", "pay": 0.0}
    frame = pd.DataFrame([row, row])
    for form in (list(row.values()), frame.iloc[0], frame[:1], pa.Table.from_pylist([row])):
        assert explain(shoppers(), form) == explain(shoppers(), row)
    with pytest.raises(ValueError, match="2 rows"):
        explain(shoppers(), frame)


def test_a_very_long_path_is_shortened_only_in_print():
    reason = explain(chain(4999, 1), [math.inf])
    assert len(reason.steps) == 4999
    assert "4,939 more steps" in str(reason)
    assert json.dumps(reason.to_dict(), allow_nan=False)
