"""`hornbeam fit`: from files to a model, its score, and whatever else was asked for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from importlib.util import find_spec

from hornbeam.cli import paths, summaries, terminal
from hornbeam.cli.labelled import (
    Labelled,
    as_target,
    check_features,
    read_labelled,
    read_whole,
    training_part,
)
from hornbeam.cli.problem import STAGE, Problem, tried
from hornbeam.cli.request import Request
from hornbeam.data.schema import Schema
from hornbeam.data.table import Frame
from hornbeam.learning.pruning.decisions import Steps
from hornbeam.learning.rows import RowsInMemory
from hornbeam.model.file import save_model
from hornbeam.model.model import Model
from hornbeam.views import wording
from hornbeam.views.outcomes import headline
from hornbeam.views.scoring import Trial
from hornbeam.views.text import to_text

_KINDS = {"number": "numeric", "category": "categorical"}
_SCREEN = 35  # Lines of the tree.


def fit(request: Request) -> None:
    request = checked(request)
    with terminal.Notices() as notices, _posed(request, notices) as problem:
        notices.flush()
        solve(request, problem, notices)


def _posed(request: Request, notices: list[str]) -> AbstractContextManager[Problem]:
    if request.workers is None and request.scheduler is None:
        return nullcontext(problem_in_memory(request, notices))
    if not (find_spec("dask") and find_spec("distributed")):
        raise ImportError("--workers and --scheduler need Dask: pip install 'dask[complete]'")
    from hornbeam.cli.cluster import problem_on_cluster

    return problem_on_cluster(request, notices)


def checked(request: Request) -> Request:
    """Refuse all that can be refused before any data is read, and expand the patterns."""
    request = replace(request, data=paths.expanded(request.data))
    others = [
        path for given in (request.validation, request.test) if given for path in paths.expanded([given])
    ]
    paths.check_apart(request.data, others)
    paths.check_outputs([request.output, request.plot, request.report], [*request.data, *others])
    paths.check_picture(request.plot)
    paths.check_documents(request.output, request.report)
    request.draft_learner()
    if request.no_score + (request.test is not None) + (request.folds is not None) > 1:
        raise ValueError("--test, --folds and --no-score each decide the scoring. Give one of them.")
    if request.algorithm == "forest" and request.validation is not None:
        raise ValueError("A forest has no use for --validation. To score it on those rows, use --test.")
    if request.is_ensemble and request.steps:
        raise ValueError("--steps shows the working of one tree. Use --algorithm cart, c45 or id3.")
    if request.is_ensemble and request.plot is not None and request.member is None:
        raise ValueError("--plot draws one tree, and this model has many. Choose one with --member 0.")
    return request


def problem_in_memory(request: Request, notices: list[str]) -> Problem:
    dataset = read_whole(request.data, request.reading, request.protected, notices)
    features, target, weights = training_part(dataset, paths.label(request.data), notices)
    check_features(features, target[0], paths.label(request.data))
    column, values = as_target(target, request.asked_task, request.needs_classes, notices)
    learner = request.learner(column)
    return Problem(learner, learner.rows_of(features, Frame((column,), [values]), weights), weights)


def _other_rows(request: Request, path: str, schema: Schema, notices: list[str]) -> Labelled:
    return read_labelled(paths.expanded([path]), schema, request.reading, notices, weights=request.weights)


def solve(request: Request, problem: Problem, notices: list[str]) -> None:
    """Learn, score, write the files and print. Files come first, so that a closed pipe loses none."""
    schema = problem.rows.schema
    if request.validation is not None:
        problem.validation = RowsInMemory(
            schema, *_other_rows(request, request.validation, schema, notices), 1
        )
    test = None if request.test is None else _other_rows(request, request.test, schema, notices)
    steps = Steps() if request.steps else None
    with terminal.working("Learning"):
        model = problem.learn(problem.rows, steps)
    shown = model if request.member is None else model.member(request.member)
    with terminal.working(STAGE):
        if test is not None:
            trial: Trial | None = tried(model, test, f"from {request.test}", request.threads)
        else:
            trial = None if request.no_score else problem.trial(request.folds, request.seed)
    if trial is None and not request.no_score:
        notices.append("There are too few rows to score the model on some that it has not seen.")
    with terminal.working("Writing"):
        if request.output is not None:
            save_model(model, request.output)
        _write_views(request, model, shown, trial)
    _print(request, problem, model, shown, trial, steps, notices)
    notices += paths.written(request.output, request.plot, request.report)
    if request.output is None and not request.as_json:
        notices.append("The model was not saved. To keep it, add -o model.json.")


def _write_views(request: Request, model: Model, shown: Model, trial: Trial | None) -> None:
    if request.plot is not None:
        from hornbeam.views.picture import plot

        plot(shown, request.plot)
    if request.report is not None:
        from hornbeam.views.report import write_report

        write_report(model, request.report, trial=trial)


def _print(
    request: Request,
    problem: Problem,
    model: Model,
    shown: Model,
    trial: Trial | None,
    steps: Steps | None,
    notices: Sequence[str],
) -> None:
    reason, working = _why_one_leaf(problem, model), None
    if steps is not None and isinstance(problem.rows, RowsInMemory):
        from hornbeam.cli.steps import Working

        working = Working(model, problem.rows, steps)
    if request.as_json:
        terminal.say_json(
            summaries.model_data(model)
            | {
                "rows": problem.rows.size.n_rows,
                "scores": [] if trial is None else summaries.scores_data(model, trial),
            }
            | ({"why_one_leaf": reason} if reason else {})
            | ({} if working is None else {"steps": working.data()})
            | {"notices": terminal.in_flags(notices)}
        )
        return
    terminal.say(
        _introduction(request, model.schema, problem.rows.size.n_rows),
        "" if working is None else working.text(),
        headline(model)
        if shown.is_ensemble
        else to_text(shown, max_lines=_SCREEN, max_levels=summaries.FEW_LEVELS),
        reason or _one_decision(model),
        "" if trial is None else summaries.scores_text(model, trial),
        summaries.importances_text(model),
    )


def _introduction(request: Request, schema: Schema, n_rows: int) -> str:
    counts = Counter(column.kind for column in schema.columns).most_common()
    kinds = ", ".join(f"{count:,} {_KINDS.get(kind, kind)}" for kind, count in counts)
    target = schema.targets[0]
    name = wording.printable(target.name) + " (the last column; --target overrides)" * (
        request.target is None
    )
    task = "Regressing" if target.classes is None else "Classifying"
    what = "a number" if target.classes is None else wording.counted(target.width, "class", "classes")
    return (
        f"Read {wording.counted(n_rows, 'row')} of {paths.label(request.data)}.\n"
        f"{task} {name}, {what}, from {wording.counted(len(schema.columns), 'column')}: {kinds}."
    )


def _why_one_leaf(problem: Problem, model: Model) -> str:
    if model.is_ensemble or model.tree.n_leaves > 1 or not isinstance(problem.rows, RowsInMemory):
        return ""
    from hornbeam.views.working import why_one_leaf

    was_pruned = model.pruning is not None and model.pruning.grown.n_leaves > 1
    advice = "\n--pruning none shows the tree as it was grown." * was_pruned
    return f"The tree is a single leaf. {why_one_leaf(model, problem.rows)}{advice}"


def _one_decision(model: Model) -> str:
    if model.is_ensemble or not model.schema.is_classification or model.tree.n_leaves == 1:
        return ""
    if len(decisions := set(model.node_predictions[model.tree.is_leaf].tolist())) > 1:
        return ""
    return (
        f"Every leaf predicts {wording.printable(decisions.pop())}; only the probabilities differ.\n"
        "--class-weight balanced favours the rarer classes; --pruning none shows the tree as it was grown."
    )
