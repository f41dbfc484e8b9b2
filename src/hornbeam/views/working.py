"""The working behind a tree: the splits that competed at a node, and what pruning weighed."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hornbeam.kernels.growth import state
from hornbeam.learning.editing import given_stump
from hornbeam.learning.growing.settings import Growth
from hornbeam.learning.pruning.decisions import Decision, Steps
from hornbeam.learning.rows import RowsInMemory
from hornbeam.learning.surveying import Candidate, Survey, scored
from hornbeam.model.impurity import ClassSplit, class_impurity
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree
from hornbeam.views import wording
from hornbeam.views.conditions import Conditions

Columns = dict[str, list[Any]]
Record = dict[str, Any]

_MAX_LEVELS, _MAX_BRANCHES = 6, 6
_NO_SPLIT = "no split here"
_TIED = 1e-9
_J48_LEEWAY = 1e-3  # In bits: how far below the average gain a split may still compete.


def _as_columns(records: Sequence[Record]) -> Columns:
    return {name: [record[name] for record in records] for name in records[0]} if records else {}


def _split_text(model: Model, stump: Tree) -> str:
    conditions = Conditions(replace(model, trees=(stump,)))
    branches = conditions.branches(0)
    if len(branches) == 2:
        return conditions.text(branches[0].stated, _MAX_LEVELS)
    levels = [conditions.level_texts(b.column, b.stated.levels, 1)[0] for b in branches[:_MAX_BRANCHES]]
    more = [f"… {len(branches) - _MAX_BRANCHES:,} more"] * (len(branches) > _MAX_BRANCHES)
    return f"{conditions.name(branches[0].column)} = {' | '.join(levels + more)}"


def loss_name(model: Model) -> str:
    return {"absolute_error": "absolute_error", "poisson": "poisson_loss"}.get(
        model.criterion, "squared_error"
    )


def _class_figures(model: Model, stump: Tree, gap_weight: float) -> Record:
    """With several targets, each figure is the mean over them."""
    splits = [ClassSplit(stump.value[1:, part], gap_weight) for part in model.schema.target_slices]

    def mean(values: list[float]) -> float:
        return sum(values) / len(values)

    return {
        "gain": mean([split.gain("entropy") for split in splits]),
        "split_info": splits[0].split_information,
        "gain_ratio": mean([split.gain_ratio for split in splits]),
        "gini": mean([split.impurity_after("gini") for split in splits]),
        "error": mean([split.impurity_after("error") for split in splits]),
        "known_entropy": float(class_impurity("entropy", stump.value[:1], len(splits))[0]),
    }


def _fall(stump: Tree) -> float:
    losses = stump.impurity * stump.weight
    return max(float(losses[0] - losses[1:].sum()), 0.0)


def _record(model: Model, candidate: Candidate) -> Record:
    stump, is_classification = candidate.stump, model.schema.is_classification
    names = ["gain", "split_info", "gain_ratio", "gini", "error", "known_entropy"]
    if not is_classification:
        names = [loss_name(model), "fall", "left_value", "right_value"]
    record = {"column": model.schema.names[candidate.column], "split": "", "threshold": math.nan}
    record |= dict.fromkeys([*names, "known_share"], math.nan)
    if stump is None:
        # No split is the same as one branch that takes every row.
        return record | dict.fromkeys(names[:3] if is_classification else ["fall"], 0.0)
    record["split"], record["threshold"] = _split_text(model, stump), stump.questions.threshold.item(0)
    record["known_share"] = float(stump.weight[0] / (stump.weight[0] + candidate.gap_weight))
    if is_classification:
        return record | _class_figures(model, stump, candidate.gap_weight)
    figures = [float(stump.impurity[1:] @ stump.weight[1:]), _fall(stump), *stump.value[1:, 0].tolist()]
    return record | dict(zip(names, figures, strict=True))


def _judge_as_j48(survey: Survey, candidates: list[Candidate], records: list[Record]) -> list[float]:
    """Add J48's corrections to the records. Returns each one's score, or -inf if it may not win."""
    growth = survey.growth
    n_cases = survey.rows.size.weight / growth.weight_unit
    counted = []
    for candidate, record in zip(candidates, records, strict=True):
        penalty = math.log2(candidate.n_cuts or 1) / n_cases
        record["corrected_gain"] = gain = record["gain"] - penalty
        record["corrected_ratio"] = gain / record["split_info"] if record["split_info"] else 0.0
        has_many_levels = growth.many_levels is not None and growth.many_levels[candidate.column]
        # A category that gains nothing cannot win, but it does lower the average.
        if not has_many_levels and (candidate.is_allowed or _has_two_large_branches(survey, candidate)):
            counted.append(gain)
    average, scores = sum(counted) / len(counted) if counted else math.inf, []
    least = wording.counted(growth.min_weight_leaf / growth.weight_unit, "row")
    for candidate, record in zip(candidates, records, strict=True):
        notes, competes = [], False
        if (candidate.n_cuts or 0) > 1:
            notes.append(f"gain less log2({candidate.n_cuts:,} cuts)/{wording.amount(n_cases)}")
        if candidate.stump is None:
            notes = [_NO_SPLIT]
        elif candidate.n_cuts == 0:
            notes.append("ruled out: no cut leaves enough rows on both sides")
        elif candidate.n_cuts is None and not _has_two_large_branches(survey, candidate):
            notes.append(f"ruled out: two branches need {least} each")
        elif not candidate.is_allowed:
            notes.append("ruled out: no gain left")
        elif not counted:
            notes.append("ruled out: too many levels for so few rows")
        elif record["corrected_gain"] < average - _J48_LEEWAY:
            notes.append(f"ruled out: gain below the average, {average:.4f}")
        else:
            competes = True
        record["note"] = "; ".join(notes)
        scores.append(record["corrected_ratio"] if competes else -math.inf)
    return scores


def _has_two_large_branches(survey: Survey, candidate: Candidate) -> bool:
    column = survey.rows.schema.columns[candidate.column]
    if not column.is_category:
        return False
    codes = survey.rows.table.values(candidate.column)
    known = ~np.isnan(codes)
    weights = np.bincount(codes[known].astype(np.intp), survey.rows.all_weights[known])
    return int(np.count_nonzero(weights >= survey.growth.min_weight_leaf * (1 - 1e-7))) >= 2


def _judge(growth: Growth, candidate: Candidate, record: Record) -> float:
    """Add a note to the record. Returns its score, or -inf if it may not win."""
    if candidate.stump is None or not candidate.is_allowed:
        record["note"] = _NO_SPLIT if candidate.stump is None else "ruled out by the limits on a branch"
        return -math.inf
    has_many_levels = growth.many_levels is not None and growth.many_levels[candidate.column]
    record["note"] = "discounted for its choice of levels" if has_many_levels else ""
    return record["gain_ratio"] if growth.choice == state.GREATEST_RATIO else _fall(candidate.stump)


def split_columns(model: Model, rows: RowsInMemory, node: int = 0) -> Columns:
    """A row for each column: its best split of the rows at `node`, with the textbooks' scores.

    `gain` is in bits: that of the rows with a value, times their share. `gini`, `error` and a regressor's
    loss are what remains after the split. `winner` marks the column that the node asks about or, at a
    leaf, the one that would have won; `tied` marks it and its equals, if it has any.
    """
    survey = Survey(model, rows, node)
    candidates = survey.best_of_each_column()
    records = [_record(model, candidate) for candidate in candidates]
    if survey.growth.choice == state.J48_RATIO:
        scores = np.array(_judge_as_j48(survey, candidates, records))
    else:
        scores = np.array([_judge(survey.growth, *pair) for pair in zip(candidates, records, strict=True)])
    slack = _TIED * max(scores.max(), 0.0)
    best = int(np.argmax(scores >= scores.max() - slack)) if scores.max() > -math.inf else -1
    winner = best if model.tree.is_leaf[survey.node] else model.tree.questions.column.item(survey.node)
    tied = np.isclose(scores, scores[winner], rtol=0, atol=slack) & (scores > -math.inf)
    columns = _as_columns(records)
    notes = columns.pop("note")
    return columns | {
        "winner": [position == winner for position in range(len(records))],
        "tied": (tied & (tied.sum() > 1)).tolist(),
        "note": notes,
    }


def every_cut_columns(model: Model, rows: RowsInMemory, node: int = 0) -> Columns:
    """The scores of each midpoint and, where the tree asks `A = a`, of each level. For small tables."""
    survey, records = Survey(model, rows, node), []
    here, growth = survey.rows, survey.growth
    for position, column in enumerate(model.schema.columns):
        values = here.table.values(position)[here.used]
        values = np.unique(values[~np.isnan(values)])
        splits: list[Any] = []
        if column.kind == "number":
            midpoints = values[:-1] / 2 + values[1:] / 2
            splits = [float(f"{cut:.12g}") for cut in midpoints.tolist()]
            splits = [
                cut for cut, low, high in zip(splits, values, values[1:], strict=False) if low <= cut < high
            ]
        elif column.is_category and growth.categories == state.ONE_VS_REST and len(values) > 1:
            splits = [[column.levels[int(code)]] for code in values]
        for split in splits:
            stump = given_stump(here, growth, position, split)
            records.append(_record(model, scored(stump, here, growth, position)))
    return _as_columns(records)


def _whole_tree_losses(decisions: list[Decision]) -> list[tuple[float, float]]:
    """For decisions made on validation rows: the whole tree's loss with each split, and with a leaf there."""
    losses = []
    is_top_down = decisions[0].method == "pre-pruning"
    ordered = decisions if is_top_down else decisions[::-1]  # The root comes first.
    total = ordered[0].as_leaf if is_top_down or ordered[0].action == "collapse" else ordered[0].as_subtree
    for decision in ordered:
        change = decision.as_subtree - decision.as_leaf
        is_leaf = is_top_down or decision.action == "collapse"
        with_split, with_leaf = (total + change, total) if is_leaf else (total, total - change)
        losses.append((with_split, with_leaf))
        total = with_leaf if is_top_down and decision.action == "collapse" else with_split
    return losses if is_top_down else losses[::-1]


def decision_columns(steps: Steps, method: str, alpha: float = 0.0, most: int | None = None) -> Columns:
    """One method's pruning decisions in order: the last `most`, which are those nearest the root.

    Cost-complexity adds each link's own α and the losses with `alpha` × leaves. The methods that use
    validation rows add the whole tree's loss.
    """
    grown, made = steps.grown, [decision for decision in steps.decisions if decision.method == method]
    if grown is None or not made:
        return {}
    first = 0 if most is None else max(0, len(made) - most)
    if most is not None and method == "pre-pruning":
        first = 0
    elif most is not None and method == "cost-complexity":  # Show where the pruning stopped.
        first = min(first, max(0, sum(decision.action == "collapse" for decision in made) - most // 2))
    is_cut = np.zeros(grown.n_nodes, bool)
    is_cut[[d.node for d in steps.decisions if d.action == "collapse" and d.method != method]] = True
    is_cut[[decision.node for decision in made[:first]]] = True
    totals = _whole_tree_losses(made) if method in ("pre-pruning", "reduced-error") else None
    records = []
    for index, decision in enumerate(made[first:][:most], first):
        node = decision.node
        record: Record = {"node": node, "as_subtree": decision.as_subtree, "as_leaf": decision.as_leaf}
        if method == "cost-complexity":
            kept = grown.survivors(is_cut)
            n_leaves = int((is_cut | grown.is_leaf)[kept[(kept >= node) & (kept < grown.end[node])]].sum())
            is_cut[node] = True
            record |= {"leaves": n_leaves, "alpha": decision.alpha}
            record |= {"before": decision.as_subtree + alpha * n_leaves, "after": decision.as_leaf + alpha}
        elif method == "error-based":
            record["if_raised"] = decision.if_raised
        elif totals is not None:
            record["tree_with_split"], record["tree_with_leaf"] = totals[index]
        records.append(record | {"action": decision.action})
    return _as_columns(records)


def why_one_leaf(model: Model, rows: RowsInMemory) -> str:
    """The reason that a tree has no split, and what would give it one."""
    parameters, target = model.parameters, wording.printable(model.schema.targets[0].name)
    truth = rows.y[rows.used]
    if (truth == truth[0]).all():
        return f"{target} has the same value in every row, so there is nothing to learn."
    if model.pruning is not None and model.pruning.grown.n_leaves > 1:
        grown = f"A tree of {model.pruning.grown.n_leaves:,} leaves was grown"
        if model.pruning.cv_error is None:
            return f"{grown}, and none of its splits is worth α = {wording.rounded(model.pruning.alpha)}."
        few = f" {rows.size.n_rows} rows are too few to confirm a split." * (rows.size.n_rows < 50)
        return f"{grown}, but in cross-validation no part of it did clearly better than one answer.{few}"
    survey = Survey(model, rows, 0)
    candidates = survey.best_of_each_column()
    if all(candidate.stump is None for candidate in candidates):
        return f"No column tells rows with different values of {target} apart."
    if rows.size.n_rows < survey.growth.min_rows_split:
        return f"There are fewer rows than min_samples_split, {survey.growth.min_rows_split:,}."
    if not any(candidate.is_allowed for candidate in candidates):
        return "Every split is ruled out: it leaves too few rows in a branch, or gains nothing."
    if parameters.get("min_gain") and survey.rows.grow(replace(survey.growth, max_depth=1)).n_nodes == 1:
        return f"No split scores min_gain, {wording.rounded(parameters['min_gain'])}."
    if parameters.get("min_validation_gain") is not None or parameters.get("pruning") == "reduced-error":
        return "No split did better than one answer on the validation rows."
    return "Its splits were pruned, since they were not expected to make fewer errors than one answer."
