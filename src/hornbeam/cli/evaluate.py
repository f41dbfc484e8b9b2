"""`hornbeam evaluate`: a model's scores on rows whose answers are known."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from hornbeam.cli import paths, summaries, terminal
from hornbeam.cli.labelled import read_labelled
from hornbeam.cli.loading import loaded, require_one_tree
from hornbeam.views.outcomes import check_fits_target, headline
from hornbeam.views.rules import rule_columns
from hornbeam.views.scoring import Trial


def evaluate(
    model_path: str,
    data: Sequence[str],
    target: str | None,
    weights: str | None,
    rules: bool,
    report: str | None,
    member: int | None,
    as_json: bool,
    reading: Mapping[str, Any],
) -> None:
    data = paths.expanded(data)
    paths.check_outputs([report], [model_path, *data])
    paths.check_documents(report)
    model = loaded(model_path, member)
    check_fits_target(model)
    if rules:
        require_one_tree(model, "--rules")
    with terminal.Notices() as notices:
        rows = read_labelled(data, model.schema, reading, notices, target, weights)
        given = rows.table, rows.answers(model.schema), rows.weights
        with terminal.working("Scoring"):
            trial = Trial(f"from {paths.label(data)}", model.estimates(rows.table), rows.truth, rows.weights)
            counted = rule_columns(model, *given, **summaries.rule_limits(as_json)) if rules else {}
            if report is not None:
                from hornbeam.views.report import write_report

                write_report(model, report, *given)
        if as_json:
            found = {"scores": summaries.scores_data(model, trial), "notices": terminal.in_flags(notices)}
            terminal.say_json(found | ({"rules": terminal.records(counted)} if rules else {}))
        else:
            listing = summaries.rules_text(model, counted) if rules else ""
            terminal.say(headline(model), summaries.scores_text(model, trial), listing)
        notices += paths.written(report)
