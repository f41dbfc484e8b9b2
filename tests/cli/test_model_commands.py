"""The commands that use a saved model give the library's answers."""

import io
import json
import runpy
import sqlite3

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import hornbeam
from hornbeam import exports

NEW_DAYS = {
    "Day": ["=1+1", "007"],
    "windy": ["TRUE", "FALSE"],
    "HUMIDITY": ["high", "high"],
    "temperature": ["hot", "hot"],
    "outlook": ["overcast", "foggy"],
}


def frame(outcome):
    return pd.read_csv(io.StringIO(outcome.out))


@pytest.mark.parametrize("algorithm", ["c45", "forest --n-estimators 4", "boosting --n-estimators 4"])
def test_every_command_works_with_every_kind_of_model(command, folder, algorithm):
    command(f"fit credit-g.csv --no-score -o m.json -a {algorithm}")
    model, table = hornbeam.load("m.json"), hornbeam.read_table("credit-g.csv")
    predicted, chances = model.predict(table), model.predict_proba(table)
    found = frame(command("predict m.json credit-g.csv --probabilities"))
    assert found.prediction.tolist() == predicted.tolist()
    assert np.allclose(found[["probability_bad", "probability_good"]], chances, rtol=1e-14, atol=0)
    (score,) = command("evaluate m.json credit-g.csv --json --report r.html").json["scores"]
    assert score["confusion"]["counts"] == metrics.confusion_matrix(table["class"], predicted).tolist()
    assert str(model.explain(table.iloc[6])) in command("explain m.json credit-g.csv --row 7").out
    assert "agrees" in command("export m.json --to sql --verify credit-g.csv").err
    assert "[0] all rows" in command("show m.json --member 0 --max-depth 1").out
    assert command("show m.json --json").json["trees"] == len(model.model_.trees)
    assert (folder / "r.html").stat().st_size


def test_predict_carries_columns_and_counts_unseen_levels(command, write, weather):
    write("new.csv", **NEW_DAYS)
    outcome = command("predict weather.json new.csv --carry day,outlook --leaf")
    assert outcome.out.splitlines()[:2] == ["Day,outlook,prediction,leaf", "'=1+1,overcast,yes,1"]
    assert outcome.out.splitlines()[2].startswith("007,foggy,")
    assert "'outlook'" in outcome.err and "in 1 row (first on line 3 of new.csv)" in outcome.err
    first = command("predict weather.json new.csv --carry day --json").out.splitlines()[0]
    assert json.loads(first) == {"Day": "=1+1", "prediction": "yes"}


def test_predict_keeps_the_order_of_files_and_of_batches(command, write):
    x = np.random.default_rng(0).random(300_000)
    write("train.csv", x=[0.25, 0.75], y="ab")
    write("one.csv", x=x[:-5], prediction="p" * (len(x) - 5))
    write("two.csv", prediction="q" * 5, x=x[-5:])
    command("fit train.csv --pruning none -o m.json")
    assert (
        "300,000 predictions" in command("predict m.json one.csv two.csv -o out.csv --carry prediction").err
    )
    found = pd.read_csv("out.csv")
    assert found.prediction.tolist() == np.where(x <= 0.5, "a", "b").tolist()
    assert found.prediction_input.tolist()[-6:] == list("pqqqqq")
    assert f"x = {x[-1]}" in command("explain m.json one.csv two.csv --row 300000").out


def test_a_file_with_no_rows_gives_a_header(command, write, weather):
    write("new.csv", **dict.fromkeys(NEW_DAYS, ()))
    assert command("predict weather.json new.csv --carry Day").out == "Day,prediction\n"


def test_a_file_with_no_header_and_an_empty_column_is_read_again(command, folder):
    (folder / "d.csv").write_text("0.5,,1.5,0\n0.5,,2.5,1\n" * 3)
    (folder / "new.csv").write_text("0.5,,2.5\n0.5,,1.5\n")
    command("fit d.csv --header-row 0 --pruning none -o m.json")
    assert command("predict m.json d.csv").out.split()[1:] == list("010101")
    assert command("predict m.json new.csv").out.split()[1:] == list("10")


def test_a_missing_column_is_not_taken_for_one_that_the_model_uses(command, write, weather):
    write("new.csv", outlook=["sunny"], humidity=["high"], windy=["TRUE"], day=[1])
    assert "are 'outlook', 'humidity', 'windy', 'day'." in command("predict weather.json new.csv", 1).err


def test_explain_names_an_unseen_level(command, write, weather, folder):
    write("new.csv", **NEW_DAYS)
    assert "outlook = foggy (never seen" in command("explain weather.json new.csv --row 2 --plot p.svg").out
    assert "<svg" in (folder / "p.svg").read_text("utf-8")
    step = command("explain weather.json new.csv --row 2 --json").json["steps"][0]
    assert (step["value"], step["status"]) == ("foggy", "unseen")


def test_evaluate_with_weights_another_target_and_a_new_class(command, write, weather):
    write("new.csv", **NEW_DAYS, played=["yes", "maybe"], w=[3, 1])
    found = command("evaluate weather.json new.csv --target played --weights w --rules --json").json
    assert found["scores"][0]["model"]["accuracy"] == 0.75
    assert found["rules"][0]["weight"] >= 3
    assert "never saw count as wrong: 1" in command("evaluate weather.json new.csv -t played --rules").out


def test_models_fitted_on_arrays_with_two_targets(command, write):
    X = np.random.default_rng(0).random((30, 2))
    y = X * [2, 3]
    hornbeam.DecisionTreeRegressor().fit(X, y).save("m.json")
    write("new.csv", a=X[:, 0], b=X[:, 1])
    assert np.allclose(frame(command("predict m.json new.csv")), y)
    write("known.csv", x0=X[:, 0], x1=X[:, 1], y0=y[:, 0], y1=y[:, 1] + 1)
    scores = command("evaluate m.json known.csv --json").json["scores"]
    assert [score["model"]["mae"] for score in scores] == pytest.approx([0, 1])


def test_show(command, weather, folder):
    model = hornbeam.load("weather.json")
    assert command("show weather.json").out == model.to_text() + "\n"
    listing = command("show weather.json --rules --pruning").out
    assert all(rule in listing for rule in model.rules().rule) and "← chosen" in listing
    command("show weather.json --plot t.png --report r.html")
    assert (folder / "t.png").read_bytes().startswith(b"\x89PNG")


def test_long_listings_are_cut_unless_all_is_asked_for(command):
    command("fit credit-g.csv -t credit_amount --set alpha=1e6 --no-score -o m.json")
    model = hornbeam.load("m.json")
    n_leaves, n_sizes = model.get_n_leaves(), len(model.pruning_table())
    cut = command("show m.json --rules --pruning").out
    assert f"100 largest of {n_leaves} rules" in cut and f"of {n_sizes} sizes" in cut and "← chosen" in cut
    assert len(command("show m.json --pruning --all").out.splitlines()) == 3 + n_sizes
    assert "--all" in command("show m.json").out
    assert command("show m.json --all").out.count("→") == n_leaves


def test_exports_run(command, weather):
    table = pd.read_csv("weather-nominal.csv", dtype=str)
    with sqlite3.connect(":memory:") as database:
        table.assign(day=range(14)).to_sql("days", database)
        line = "export weather.json --to sql --dialect sqlite --table days --carry day"
        found = pd.read_sql(command(f"{line} --verify weather-nominal.csv").out, database).sort_values("day")
    assert found.prediction.tolist() == table.play.tolist()
    command("export weather.json --to python -o m.py --verify weather-nominal.csv")
    assert runpy.run_path("m.py")["predict"](dict(table.iloc[0])) == table.play[0]
    assert command("export weather.json --to dot").out.startswith("digraph")


def test_an_export_that_differs_fails_and_is_not_written(command, weather, folder, monkeypatch):
    sound = exports.export
    monkeypatch.setattr(exports, "export", lambda *given: sound(*given).replace(b"'high'", b"'low'"))
    failure = command("export weather.json --to sql -o m.sql --verify weather-nominal.csv", 1)
    assert "differs from the model" in failure.err and "line 2 of weather-nominal.csv" in failure.err
    assert not (folder / "m.sql").exists()


def test_inspect(command, write):
    columns = command("inspect weather-nominal.csv --json").json["columns"]
    assert [round(column["gain"], 3) for column in columns[:4]] == [0.247, 0.029, 0.152, 0.048]
    write("d.csv", y=[0.5, 0.5, 2.5, 2.5], dose=[1, 2, 3, "?"], half=[1, 1, 2, 2], when=["2024-03-25"] * 4)
    dose, half, when, y = command("inspect d.csv -t y --json").json["columns"]
    assert (dose["kind"], dose["gaps"], dose["distinct"], dose["range"]) == ("number", 1, 3, [1, 3])
    assert (half["gain"], when["gain"], y["column"]) == (pytest.approx(1), 0, "y")
    outcome = command("inspect d.csv")
    assert "2024-03-25 to 2024-03-25" in outcome.out and "No gains" in outcome.err
