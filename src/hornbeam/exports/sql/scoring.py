"""The steps of a query: read the columns, find leaves, add up their answers, and decide."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from hornbeam.exports.conditions import condition, inner_nodes, used_columns
from hornbeam.exports.sql.dialects import dialect_for
from hornbeam.exports.sql.expressions import total
from hornbeam.exports.sql.query import Query, output_names
from hornbeam.model.model import TIE, Model
from hornbeam.model.tree import Tree

_TREES_PER_STEP = 200


def to_sql(
    model: Model, dialect: str = "duckdb", table: str | Sequence[str] = "data", keep: Sequence[str] = ()
) -> str:
    """A SELECT of `prediction`, the probabilities, `leaf` for a single tree, and the `keep` columns."""
    parts, keep = ([names] if isinstance(names, str) else list(names) for names in (table, keep))
    if not parts or not all(isinstance(name, str) for name in (*parts, *keep)):
        raise TypeError("table must be a name or a sequence of its parts, and keep a sequence of names.")
    query = Query(
        dialect_for(dialect, sum(tree.n_nodes for tree in model.trees)),
        model.schema,
        used_columns(model),
        parts,
        keep,
    )
    if model.is_ensemble:
        outputs = _decided(query, model, _linked(query, model, _summed(query, model)), [])
    elif model.tree.blends:
        outputs = _decided(query, model, _blended(query, model), ["_leaf", "_row"])
    else:
        outputs = _looked_up(query, model)
    names = output_names(query.dialect, model.schema.targets)
    leaf = [] if model.is_ensemble else [("leaf", "_leaf")]
    return query.finish([*zip(names, outputs, strict=True), *leaf])


def _at_leaves(query: Query, key: str, tree: Tree, values: np.ndarray) -> str:
    leaves = np.flatnonzero(tree.is_leaf)
    found = query.spell.lookup(
        key, dict(zip(leaves.tolist(), map(query.dialect.literal, values[leaves].tolist()), strict=True))
    )
    return query.dialect.as_double(found) if values.dtype.kind == "f" else found


def _looked_up(query: Query, model: Model) -> list[str]:
    """A row has one leaf, so everything about it is known in advance."""
    tree, answers = model.tree, model.answers[0]
    query.step("inputs", query.reading)
    query.step("leaves", {"_leaf": query.spell.tree(tree, str)})
    columns = list(answers.T)
    if model.schema.is_classification:
        chosen = zip(model.schema.targets, model.decisions(answers).T, strict=True)
        columns = [target.labels[positions] for target, positions in chosen] + columns
    return [_at_leaves(query, "_leaf", tree, values) for values in columns]


def _summed(query: Query, model: Model) -> list[str]:
    """Add the trees' answers in the model's order, a bounded number of trees at each step."""
    if any(tree.blends for tree in model.trees):
        raise ValueError("SQL cannot express an ensemble whose trees blend gaps. Export it to Python.")
    dialect = query.dialect
    starts = [0.0] * model.schema.width if model.baseline is None else model.baseline.tolist()
    scores = [f"_score_{index}" for index in range(len(starts))]
    initial = {
        score: dialect.as_double(dialect.number(start)) for score, start in zip(scores, starts, strict=True)
    }
    query.step("inputs", query.reading | initial)
    for first in range(0, len(model.trees), _TREES_PER_STEP):
        terms, leaves = [[score] for score in scores], {}
        for index in range(first, min(first + _TREES_PER_STEP, len(model.trees))):
            tree, answers = model.trees[index], model.answers[index]
            if answers.shape[1] == 1:
                terms[index % len(scores)].append(_only_answer(query, tree, answers))
                continue
            leaves[f"_leaf_{index}"] = query.spell.tree(tree, str)
            for score_terms, values in zip(terms, answers.T, strict=True):
                score_terms.append(_at_leaves(query, f"_leaf_{index}", tree, values))
        if leaves:
            query.step(f"leaves_{first}", leaves, [*query.inputs, *scores])
        sums = {score: "\n    + ".join(parts) for score, parts in zip(scores, terms, strict=True)}
        query.step(f"sums_{first}", sums, query.inputs if first + _TREES_PER_STEP < len(model.trees) else ())
    if model.baseline is None:
        query.step("means", {score: f"{score} / {len(model.trees)}" for score in scores})
    return scores


def _only_answer(query: Query, tree: Tree, answers: np.ndarray) -> str:
    return query.spell.tree(tree, lambda leaf: query.dialect.number(answers.item(leaf)))


def _linked(query: Query, model: Model, scores: list[str]) -> list[str]:
    if model.baseline is None or not model.schema.is_classification:
        return scores
    dialect = query.dialect
    logits = ["0"] * (model.schema.width - len(scores)) + scores
    query.step("top", {"_top": dialect.greatest(logits)}, scores)
    # PostgreSQL raises an error where exp() would underflow.
    odds = {
        f"_odds_{index}": f"CASE WHEN {logit} - _top < -700 THEN 0 ELSE EXP({logit} - _top) END"
        for index, logit in enumerate(logits)
    }
    query.step("odds", odds)
    query.step("total", {"_total": total(list(odds))}, list(odds))
    probabilities = {f"_probability_{index}": f"{name} / _total" for index, name in enumerate(odds)}
    query.step("probabilities", probabilities)
    return list(probabilities)


def _blended(query: Query, model: Model) -> list[str]:
    """Walk the tree in a recursive query, in which a row that a node cannot place takes every branch.

    A node chooses a child's number, or minus one minus its own to blend. The size is linear in the tree's,
    there is no nesting, and a row costs only the nodes that it visits.
    """
    tree, dialect = model.tree, query.dialect
    choices, moves = dict.fromkeys(range(tree.n_nodes), "CAST(NULL AS INTEGER)"), []
    for node, split in inner_nodes(tree):
        arms = []
        for branch, child in enumerate(split.children):
            arms.append(f"WHEN {query.spell.condition(condition(split, branch))} THEN {child}")
            moves.append(f"({child}, {child}, 1, 1)")
            if split.gap_branch is None and tree.weight[child] > 0:
                weights = ", ".join(dialect.number(tree.weight.item(at)) for at in (child, node))
                moves.append(f"({-1 - node}, {child}, {weights})")
        choices[node] = f"\n        CASE {' '.join(arms)} ELSE {-1 - node} END"

    query.recursive = True
    numbered = query.selection({"_row": "ROW_NUMBER() OVER ()"} | query.reading, query.last)
    inputs = query.define("inputs", numbered, " AS MATERIALIZED")
    listed = "  VALUES\n    " + ",\n    ".join(moves)
    moving = query.define("moves", listed, "(_choice, _child, _part, _whole) AS MATERIALIZED")
    carried = ", ".join(["_row", *query.inputs])
    walk = query.define(
        "walk",
        f"  SELECT {carried}, 0 AS _node, {dialect.as_double('1')} AS _share FROM {inputs}\n"
        "  UNION ALL\n"
        f"  SELECT {carried}, _child, _share * {dialect.as_double('_part')} / {dialect.as_double('_whole')}\n"
        f"  FROM {query.named('walk')} JOIN {moving} ON _choice = {query.spell.lookup('_node', choices)}",
    )
    is_leaf = query.spell.lookup("_node", dict(enumerate(map(str, tree.is_leaf.astype(int).tolist()))))
    rank = "ROW_NUMBER() OVER (PARTITION BY _row ORDER BY ROUND(_share * 1e12) DESC, _node)"
    arrivals = query.define(
        "arrivals", f"  SELECT _row, _node, _share, {rank} AS _rank\n  FROM {walk} WHERE {is_leaf} = 1"
    )
    estimates = {
        f"_estimate_{index}": f"SUM(_share * {_at_leaves(query, '_node', tree, values)})"
        for index, values in enumerate(model.answers[0].T)
    }
    sums = {"_row": "_row", "_leaf": "MAX(CASE WHEN _rank = 1 THEN _node END)"} | estimates
    query.last = query.define("blends", query.selection(sums, f"{arrivals} GROUP BY _row"))
    if query.kept:
        query.last += f" JOIN {inputs} USING (_row)"
    return list(estimates)


def _decided(query: Query, model: Model, estimates: list[str], carried: list[str]) -> list[str]:
    """Each target's prediction, followed by the probabilities."""
    if not model.schema.is_classification:
        return estimates
    dialect, merits, parts = query.dialect, estimates, model.schema.target_slices
    if model.costs is not None:
        gains = (-model.costs / model.costs.max()).T.tolist()
        weighted = {
            f"_merit_{part.start + index}": total(
                [f"{name} * {dialect.number(gain)}" for name, gain in zip(estimates[part], row, strict=True)]
            )
            for part in parts
            for index, row in enumerate(gains)
        }
        query.step("merits", weighted, [*estimates, *carried])
        merits = list(weighted)
    bars = {
        f"_bar_{index}": f"{dialect.greatest(merits[part])} - {dialect.number(TIE)}"
        for index, part in enumerate(parts)
    }
    query.step("ties", bars, [*estimates, *merits, *carried])
    predictions = []
    for target, part, bar in zip(model.schema.targets, parts, bars, strict=True):
        labels, names = target.labels.tolist(), merits[part]
        arms = [f"WHEN {names[at]} >= {bar} THEN {dialect.literal(labels[at])}" for at in target.tie_order]
        chosen = f"CASE {' '.join(arms)} END"
        predictions.append(dialect.as_double(chosen) if target.labels.dtype.kind == "f" else chosen)
    return predictions + estimates
