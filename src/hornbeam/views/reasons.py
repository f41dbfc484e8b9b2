"""Why one row gets its answer."""

from __future__ import annotations

from typing import Any

import numpy as np

from hornbeam.model.model import Model
from hornbeam.views import wording
from hornbeam.views.conditions import Branch, Conditions, Gaps
from hornbeam.views.explanation import Contribution, Explanation, How, Step
from hornbeam.views.outcomes import COSTS_NOTE, Outcomes, centre_name, prediction_texts, target_names
from hornbeam.views.row import Row

_MAX_LEVELS, _MAX_CLASSES = 12, 5


def explain(model: Model, row: Any) -> Explanation:
    read = Row(model, row)
    return _explain_ensemble(model, read) if model.is_ensemble else _explain_tree(model, read)


def _answer(model: Model, estimate: np.ndarray, digits: int) -> dict[str, Any]:
    """The fields of an explanation that state the answer."""
    schema, probabilities = model.schema, None
    summary = ", ".join(prediction_texts(model, estimate[None, :], digits)[0])
    if len(schema.targets) == 1:
        summary = f"{target_names(model)[0]} = {summary}"
    if schema.is_classification:
        pairs = zip(schema.targets, schema.target_slices, strict=True)
        each = [dict(zip(t.labels.tolist(), estimate[part].tolist(), strict=True)) for t, part in pairs]
        probabilities = each if len(each) > 1 else each[0]
    prediction = model.predictions(estimate[None, :]).tolist()[0]
    return {"prediction": prediction, "probabilities": probabilities, "summary": f"Prediction: {summary}"}


def _by_class(model: Model, numbers: np.ndarray, order: np.ndarray, text: Any) -> str:
    labels = model.schema.targets[0].labels
    listed = [f"{wording.printable(labels[code])} {text(numbers[code])}" for code in order[:_MAX_CLASSES]]
    return ", ".join(listed) + ", …" * (len(order) > _MAX_CLASSES)


def _likeliest(numbers: np.ndarray) -> np.ndarray:
    return np.argsort(-numbers, kind="stable")[: np.count_nonzero(numbers)]


def _decision_notes(model: Model, estimate: np.ndarray) -> list[str]:
    if not model.schema.is_classification or len(model.schema.targets) > 1:
        return []
    chances = _by_class(model, estimate, _likeliest(estimate), lambda chance: wording.percent(chance, 1))
    notes = [f"Probabilities: {chances}."]
    if model.costs is not None:
        costs = estimate @ model.costs
        listed = _by_class(
            model, costs, np.argsort(costs, kind="stable"), lambda cost: wording.rounded(cost, 3)
        )
        notes.append(f"The prediction has the least expected cost: {listed}.")
    return notes


def _explain_tree(model: Model, row: Row) -> Explanation:
    tree, conditions, outcomes = model.tree, row.conditions(model), Outcomes(model)
    shares = row.shares(tree)
    nodes = np.flatnonzero(shares).tolist()
    leaves = [node for node in nodes if tree.is_leaf[node]]
    branches = {branch.child: branch for node in nodes for branch in conditions.branches(node)}
    start, *summaries = outcomes.summaries(nodes)
    steps = [
        _step(conditions, row, branches[child], shares.item(child), summary)
        for child, summary in zip(nodes[1:], summaries, strict=True)
    ]
    estimate = row.estimate(model)
    notes = _decision_notes(model, estimate)
    if len(leaves) > 1:
        notes.append(f"The answer is the mean of {len(leaves):,} leaves, weighted by the row's part in each.")
    elif tree.weight[leaves[0]] > 0:
        notes += _evidence(outcomes, leaves[0])
    return Explanation(
        **_answer(model, estimate, max(6, outcomes.digits)),
        start=f"  all rows: [0] {start}",
        steps=steps,
        leaves={leaf: shares.item(leaf) for leaf in leaves},
        baseline=None,
        contributions=[],
        notes=notes + [note for note in outcomes.caveats(nodes) if note != COSTS_NOTE],
    )


def _evidence(outcomes: Outcomes, leaf: int) -> list[str]:
    model, values = outcomes.model, outcomes.tree.value[leaf]
    if len(model.schema.targets) > 1:
        return []
    if model.schema.is_classification:
        listed = _by_class(model, values, _likeliest(values), wording.amount)
        return [f"Training {'weight' if outcomes.weighted else 'rows'} in leaf {leaf}: {listed}."]
    centre = wording.rounded(values.item(), max(6, outcomes.digits))
    return [f"Training {centre_name(model)} in leaf {leaf}: {centre}."] * outcomes.adjusted


def _step(conditions: Conditions, row: Row, branch: Branch, share: float, outcome: str) -> Step:
    column, fact = branch.column, row.text(branch.column)
    status: Any = row.status(column)
    condition = conditions.text(branch.stated, _MAX_LEVELS)
    how: How
    if branch.answer.placed.holds(row.encoded[column]):
        test = conditions.text(branch.answer.placed, _MAX_LEVELS)
        how, reason = "value", fact if fact == test else f"{fact}, so {test}"
    else:
        if status == "known":
            status, fact = "absent", f"{fact} (in no training row here, so treated as missing)"
        how, reason = _without_value(conditions, row, branch, share, fact)
    node, name = conditions.tree.parent.item(branch.child), conditions.columns[column].name
    return Step(node, branch.child, name, row.value(column), status, condition, how, share, reason, outcome)


def _without_value(
    conditions: Conditions, row: Row, branch: Branch, share: float, fact: str
) -> tuple[How, str]:
    side = conditions.text(branch.answer.placed, _MAX_LEVELS)
    for placed, _ in branch.surrogates:
        if placed.holds(row.encoded[placed.column]):
            test, own = conditions.text(placed, _MAX_LEVELS), row.text(placed.column)
            seen = test if own == test else f"{test} ({own})"
            return "surrogate", f"{fact}; the surrogate {seen} stands in for {side}"
    if branch.surrogates:
        fact += " and no surrogate can place it"
    if branch.gaps is Gaps.IN_PART:
        return "blended", f"{fact}, so {wording.percent(share, 1)} of the row follows {side}"
    if branch.gaps is Gaps.DEFAULT:
        return "default", f"{fact}; no value was missing here in training, so by default it follows {side}"
    if not conditions.has_values(branch.answer.placed):
        return "learned", fact
    return "learned", f"{fact}; as missing values did in training, it follows {side}"


def _explain_ensemble(model: Model, row: Row) -> Explanation:
    """Credit each change of a tree's answer, from a node to its child, to the node's column."""
    schema, boosts = model.schema, model.baseline is not None
    start = np.zeros(schema.width) if model.baseline is None else model.baseline.astype(np.float64)
    changes = np.zeros((len(schema.columns), len(start)))
    for index, (tree, answers) in enumerate(zip(model.trees, model.answers, strict=True)):
        part = slice(index % len(start), index % len(start) + 1) if boosts else slice(None)
        scale = 1 if boosts else 1 / len(model.trees)
        shares = row.shares(tree)
        children = np.flatnonzero(shares)[1:]
        parents = tree.parent[children]
        moves = (answers[children] - answers[parents]) * shares[children, None] * scale
        np.add.at(changes[:, part], tree.questions.column[parents], moves)
        start[part] += answers[0] * scale
    estimate = row.estimate(model)

    slot, sign, quantity = _explained_quantity(model, estimate)
    moved, baseline = sign * changes[:, slot], sign * start.item(slot)
    order = np.argsort(-np.abs(moved), kind="stable")[: np.count_nonzero(moved)].tolist()
    contributions = [Contribution(schema.names[i], row.value(i), moved.item(i), row.text(i)) for i in order]
    ends = np.array([baseline, baseline + moved.sum()])
    digits = wording.digits_to_tell_apart(ends)
    first, last = (wording.rounded(end, digits) for end in ends.tolist())
    trees = wording.counted(len(model.trees), "tree")
    return Explanation(
        **_answer(model, estimate, max(6, digits)),
        start=f"Along the row's paths through {trees}, the {quantity} moves from {first} to {last}:",
        steps=[],
        leaves={},
        baseline=baseline,
        contributions=contributions,
        notes=[
            *_decision_notes(model, estimate),
            "Each move is credited to the column that the split asked about; these are not SHAP values.",
        ],
    )


def _explained_quantity(model: Model, estimate: np.ndarray) -> tuple[int, int, str]:
    """Which of the model's scores speaks for its answer on the first target, its sign, and its name."""
    name = target_names(model)[0]
    if not model.schema.is_classification:
        return 0, 1, f"estimate of {name}"
    decided = model.decisions(estimate[None, :]).item(0)
    label = f"{name} = {wording.printable(model.schema.targets[0].labels[decided])}"
    if model.baseline is None:
        return decided, 1, f"probability of {label}"
    if len(model.baseline) < model.schema.width:
        return 0, 1 if decided else -1, f"log-odds of {label}"
    return decided, 1, f"score of {label}"
