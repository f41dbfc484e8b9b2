"""`hornbeam show`: a saved model as an outline, rules, a pruning table, a picture or a report."""

from __future__ import annotations

from typing import Any

from hornbeam.cli import paths, summaries, terminal
from hornbeam.cli.loading import loaded, require_one_tree
from hornbeam.model.model import Model
from hornbeam.views.outcomes import headline
from hornbeam.views.rules import rule_columns
from hornbeam.views.text import to_text

_MOST_LINES = 200


def show(
    model_path: str,
    rules: bool,
    pruning: bool,
    plot: str | None,
    report: str | None,
    node: int,
    max_depth: int | None,
    whole: bool,
    member: int | None,
    as_json: bool,
) -> None:
    paths.check_outputs([plot, report], [model_path])
    paths.check_picture(plot)
    paths.check_documents(report)
    model = loaded(model_path, member)
    for flag, given in {"--rules": rules, "--pruning": pruning, "--plot": plot, "--node": node}.items():
        if given:
            require_one_tree(model, flag)
    if (rules or as_json) and plot is None and (node or max_depth is not None):
        raise ValueError("--rules and --json list every leaf. Leave out --node and --max-depth.")
    if plot is not None:
        from hornbeam.views.picture import draw

        with terminal.working("Drawing"):
            draw(
                model, node=node, max_depth=max_depth, max_leaves=model.tree.n_leaves if whole else None
            ).save(plot)
    if report is not None:
        from hornbeam.views.report import write_report

        write_report(model, report)
    if as_json:
        terminal.say_json(_data(model, pruning))
    elif rules or pruning:
        terminal.say(
            headline(model),
            summaries.rules_text(model, rule_columns(model, **summaries.rule_limits(whole))) if rules else "",
            summaries.pruning_text(model, whole) if pruning else "",
        )
    elif plot is None and report is None:
        terminal.say(*_overview(model, node, max_depth, whole))
    terminal.notify(*paths.written(plot, report))


def _overview(model: Model, node: int, max_depth: int | None, whole: bool) -> list[str]:
    if model.is_ensemble:
        hint = f"To see one of the trees, add --member N, from 0 to {len(model.trees) - 1}."
        return [headline(model), summaries.importances_text(model), hint]
    outline = to_text(model, node=node, max_depth=max_depth, max_lines=None if whole else _MOST_LINES)
    is_cut = not whole and max_depth is None and model.tree.end[node] - node > _MOST_LINES
    return [outline + "\n--node N shows the part below a node, and --all everything." * int(is_cut)]


def _data(model: Model, pruning: bool) -> dict[str, Any]:
    data = summaries.model_data(model)
    if not model.is_ensemble:
        data["rules"] = terminal.records(rule_columns(model))
    return data | ({"pruning": summaries.pruning_data(model)} if pruning else {})
