"""`fit` gives the library's model, and a score that nothing in the fit has seen."""

import re

import numpy as np
import pandas as pd
import pytest
from reference_data import load
from rich.cells import cell_len

import hornbeam
from hornbeam.cli import problem


def credit():
    table = hornbeam.read_table("credit-g.csv")
    return table.iloc[:, :-1], table.iloc[:, -1]


@pytest.mark.parametrize(
    ("flags", "estimator", "parameters"),
    [
        ("", "CARTClassifier", {}),
        (
            "--cost BAD good 5 --set alpha=1se",
            "CARTClassifier",
            {"costs": {("bad", "good"): 5}, "alpha": "1se"},
        ),
        ("--max-depth 3 --pruning None", "CARTClassifier", {"max_depth": 3, "pruning": None}),
        ("-a c45 --set confidence=0.1", "C45Classifier", {"confidence": 0.1}),
        ("-a id3 --class-weight \"{'bad': 3}\"", "ID3Classifier", {"class_weight": {"bad": 3}}),
        (
            "-a forest --n-estimators 5 --seed 7",
            "RandomForestClassifier",
            {"n_estimators": 5, "random_state": 7},
        ),
        ("-a boosting --set n-estimators=5", "GradientBoostingClassifier", {"n_estimators": 5}),
    ],
)
def test_the_model_is_the_librarys(command, flags, estimator, parameters):
    assert command(f"fit credit-g.csv --folds 2 -o m.json --json {flags}").json["estimator"] == estimator
    X, y = credit()
    expected = getattr(hornbeam, estimator)(**parameters).fit(X, y)
    assert np.array_equal(hornbeam.load("m.json").predict_proba(X), expected.predict_proba(X))


def test_target_weights_and_ignored_columns(command):
    command("fit credit-g.csv -t Credit_Amount --weights age --ignore class,job --no-score -o m.json")
    X, _ = credit()
    features = X.drop(columns=["credit_amount", "age", "job"])
    expected = hornbeam.CARTRegressor().fit(features, X.credit_amount, X.age)
    assert np.array_equal(hornbeam.load("m.json").predict(features), expected.predict(features))


@pytest.mark.parametrize(
    ("plans", "method", "n_rows"), [(problem._PLANS, "5-fold", 1000), ((), "held out", 200)]
)
def test_a_tree_that_memorises_noise_scores_no_better_than_chance(
    command, write, monkeypatch, plans, method, n_rows
):
    monkeypatch.setattr(problem, "_PLANS", plans)
    rng = np.random.default_rng(0)
    write("noise.csv", x=rng.random(1000), y=rng.choice(["a", "b"], 1000))
    (score,) = command("fit noise.csv --pruning none --json -o m.json").json["scores"]
    assert method in score["method"] and score["rows"] == n_rows
    assert 0.4 < score["model"]["accuracy"] < 0.6
    assert command("evaluate m.json noise.csv --json").json["scores"][0]["model"]["accuracy"] == 1


def test_leave_one_out_equals_a_loop_over_the_library(command):
    table = hornbeam.read_table("weather-nominal.csv")
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    right = [
        hornbeam.ID3Classifier().fit(X.drop(row), y.drop(row)).predict(X.loc[[row]])[0] == y[row]
        for row in X.index
    ]
    (score,) = command("fit weather-nominal.csv -a id3 --folds 14 --json").json["scores"]
    assert score["model"]["accuracy"] == pytest.approx(np.mean(right))
    assert score["no_skill"]["accuracy"] == pytest.approx(9 / 14)


def test_class_weights_steer_the_fit_but_not_the_score(command):
    (score,) = command("fit credit-g.csv --class-weight balanced --pruning none --json").json["scores"]
    assert np.sum(score["confusion"]["counts"], axis=1).tolist() == [300, 700]


def test_validation_and_test_files(command):
    table = pd.read_csv("credit-g.csv")
    for name, rows in {
        "a": table[:300],
        "b": table[300:600],
        "val": table[600:800],
        "test": table[800:],
    }.items():
        rows.to_csv(f"part-{name}.csv" if len(name) == 1 else f"{name}.csv", index=False)
    found = command(
        "fit 'part-*.csv' -a c45 --validation val.csv --test test.csv --json --report r.html"
    ).json
    X, y = credit()
    expected = hornbeam.C45Classifier(pruning="reduced-error")
    expected.fit(X[:600], y[:600], X_val=X[600:800], y_val=y[600:800])
    assert (found["rows"], found["leaves"]) == (600, expected.get_n_leaves())
    assert found["scores"][0]["model"]["accuracy"] == pytest.approx(expected.score(X[800:], y[800:]))
    with open("r.html", encoding="utf-8") as page:
        assert "On 200 rows that the fit had not seen" in page.read()


@pytest.mark.parametrize(
    ("values", "flags", "task"),
    [
        ([0, 1], "", "classify"),
        ([1, 2, 3], "", "classify"),
        ([1, 2, 3], "--task regress", "regress"),
        ([1, 2, 3], "--criterion poisson", "regress"),
        ([0.5, 1.5], "", "regress"),
        ([0.5, 1.5], "--task classify", "classify"),
        (range(15), "", "regress"),
        (range(15), "-a c45", "classify"),
    ],
)
def test_a_numeric_target_is_classified_if_it_has_few_whole_values(command, write, values, flags, task):
    y = np.resize(list(values), 60)
    write("d.csv", x=y / 7, y=y)
    assert command(f"fit d.csv --json --no-score --pruning none -o m.json {flags}").json["task"] == task
    assert np.array(command("predict m.json d.csv").out.split()[1:], float).tolist() == y.tolist()


def test_rows_with_no_target_are_left_out_and_counted(command, write):
    write("d.csv", x=[1.5, 2.5, 3.5, 4.5, 5.5], y=[0, "", 1, "NA", 1])
    fitted = command("fit d.csv --json --pruning none -o m.json")
    assert fitted.json["rows"] == 3 and "Left out 2 rows" in fitted.err
    assert "too few rows to score" in fitted.err
    scored = command("evaluate m.json d.csv --json")
    assert scored.json["scores"][0]["rows"] == 3 and "Left out 2 rows" in scored.err


@pytest.mark.parametrize("algorithm", ["cart", "c45", "forest --n-estimators 3", "boosting --n-estimators 3"])
def test_a_class_of_one_row_is_absent_from_some_folds(command, write, algorithm):
    write("d.csv", x=np.arange(13) / 2, y="a" * 6 + "b" * 6 + "c")
    (score,) = command(f"fit d.csv --json -a {algorithm}").json["scores"]
    assert score["rows"] == 13 and score["confusion"]["counts"][2][2] == 0
    assert score["model"]["brier"] is not None


def test_a_footnote_does_not_become_a_level(command, write):
    write("d.csv", tree=["ash", "yew", "", "Source: the survey"], y=["a", "b", "b", ""])
    command("fit d.csv -a id3 -o m.json")
    assert hornbeam.load("m.json").to_dict() == {"tree": {"ash": "a", "yew": "b"}}


def test_notices_name_flags_and_not_pythons_options(command, folder):
    rows = "".join(f"{n},{['ash', 'ASH', 'NA'][n % 3]},{n % 4},{n % 2}\n" for n in range(1, 13))
    (folder / "d.csv").write_text(f"A title\nid,header_row,x,y\n{rows},Total,18,6\n")
    notices = command("inspect d.csv").err
    assert set(re.findall(r"\((\S+) ", notices)) == {
        "--header-row",
        "--keep-total",
        "--keep",
        "--merge-case",
        "--gaps",
    }
    assert "In 'header_row'" in notices


def test_rows_of_no_weight_are_counted(command, write):
    write("d.csv", x=[1.5, 2.5, 3.5], w=[1, 0, 1], y="aab")
    assert "1 row of d.csv with a weight of 0" in command("fit d.csv --weights w").err


def test_a_single_leaf_says_why(command, write):
    write("d.csv", x=np.arange(20) / 2, y="ab" * 10)
    assert re.search("single leaf.*cross-validation.*\n--pruning none", command("fit d.csv --no-score").out)


def test_a_tree_with_one_decision_and_no_skill_says_so(command, write):
    write("d.csv", x="p" * 20 + "q" * 20, y="a" * 20 + "aaab" * 5)
    out = command("fit d.csv --pruning none").out
    assert "Every leaf predicts a;" in out and "no better than one answer" in out
    out = command("fit d.csv --pruning none --cost b a 9").out
    assert "Every leaf" not in out and "no better" not in out


def test_reading_flags_and_their_names_in_messages(command, folder):
    rows = "".join(f"0{n % 9 + 1}/02/2024|{n},5|{n % 3}|{'ab'[n % 2]}\n" for n in range(12))
    (folder / "d.csv").write_text("when|dose|ward|y\n" + rows)
    assert "with --day-first or --month-first." in command("fit d.csv", 1).err
    found = command(
        "fit d.csv --day-first --separator '|' --decimal , --kind ward=category --no-score --json"
    )
    assert found.json["columns"] == {"when": "date", "dose": "number", "ward": "category"}


def test_steps_give_the_textbooks_gains(command):
    out = command("fit weather-nominal.csv -a id3 --steps --no-score").out
    assert "14 rows: no 5, yes 9; entropy 0.9403" in out
    assert re.search(r"outlook = overcast \| rainy \| sunny +0.2467 +1.5774 +0.1564 +0.3429 +← chosen", out)
    assert re.findall(r"Node \d+: (.*)", out) == ["all rows", "outlook = rainy", "outlook = sunny"]


@pytest.mark.parametrize(
    ("flags", "heading"),
    [
        ("", "Cost-complexity pruning"),
        ("-t age --set alpha=900", "Cost-complexity pruning at α = 900"),
        ("-a c45", "Error-based pruning"),
        ("--pruning reduced-error", "Reduced-error pruning"),
        ("--pruning none --set min_validation_gain=0", "Pre-pruning"),
    ],
)
def test_steps_show_each_way_of_pruning(command, flags, heading):
    line = f"fit credit-g.csv --max-depth 2 --steps --no-score {flags}"
    assert heading in command(line).out
    steps = command(line + " --json").json["steps"]
    assert sum(split["winner"] for split in steps["nodes"][0]["splits"]) == 1
    assert all({"as_subtree", "as_leaf"} <= made[0].keys() for made in steps["pruning"].values())


def test_chinese_tables_are_aligned(command):
    X, y = load("watermelon-2.0")
    X.assign(好瓜=y).to_csv("melons.csv", index=False)
    lines = command("fit melons.csv -a id3").out.splitlines()
    bars = [line for line in lines if "█" in line]
    assert len(bars) > 1 and len({cell_len(line[: line.index("%")]) for line in bars}) == 1
    top = next(at for at, line in enumerate(lines) if "actual ↓" in line)
    assert len(set(map(cell_len, lines[top : top + 3]))) == 1
