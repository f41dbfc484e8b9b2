"""Models of every shape that the model layer allows, and rows that sit on their edges."""

from dataclasses import replace

import numpy as np

from hornbeam.data.schema import Column, Schema, Target
from hornbeam.data.table import UNSEEN, Frame
from hornbeam.kernels.routing import BLEND, NO_BRANCH
from hornbeam.model.model import Model
from hornbeam.model.questions import Questions, run_starts
from hornbeam.model.tree import Tree

DAY = 86_400e6
COLUMNS = (
    Column("prediction"),
    Column('it\'s "x"; --\n%s ?'),
    Column("_leaf", whole=True),
    Column(
        "纹理",
        "category",
        ("it's", "a,b", "R&D <5", "纹理", "", "back\\slash", "A", "a", "a ", "*/ %s\n", "1"),
    ),
    Column("select", "category", (3, -1, 0, 2**40, 7, 8, 9)),
    Column("real", "category", (0.1, 1, 1 / 3, 1e300, -2.5, 1e-7)),
    Column("true", "category", (False, True)),
    Column("many", "category", tuple(f"level {index}" for index in range(70))),
    Column("day", "date"),
    Column("naive", "datetime"),
    Column("zoned", "datetime", timezone="Europe/Paris"),
    Column("time", "time"),
    Column("wait", "duration"),
)
LABELS = (
    np.array(["it's", "No", "no", "纹理\\"], object),
    np.array([-3, 0, 2**40]),
    np.array([False, True]),
    np.array([1.0, 2.0]),
    np.array(["only"]),
)
_EDGES = (0.0, 0.1, 2.45, 5e-324, 1.7976931348623157e308, 2.0**53, 1e22, 1e23, -np.inf, np.inf, np.inf)


def questions_of(listed):
    """From tuples of (column, threshold, others, {code: branch})."""
    if not listed:
        return Questions.blank(0)
    column, threshold, others, levels = zip(*listed, strict=True)
    threshold, pairs = np.array(threshold, float), [pair for d in levels for pair in sorted(d.items())]
    with np.errstate(over="ignore"):
        upper = np.nextafter(threshold, np.inf)
    codes, branches = np.array(pairs, np.int32).reshape(-1, 2).T.copy()
    starts = run_starts(np.array([len(d) for d in levels]))
    return Questions(
        np.array(column, np.int32),
        threshold,
        threshold,
        upper,
        np.array(others, np.int32),
        starts,
        codes,
        branches,
    )


LEAF = (-1, np.nan, NO_BRANCH, {})


def tree_of(n_children, questions, gap_branch, leaf_weights, answer, **more):
    """`answer` turns the nodes' weights into their values."""
    n_children = np.array(n_children, np.int32)
    zeros = np.zeros(len(n_children))
    gaps = np.array(gap_branch, np.int32) * (n_children > 0)
    tree = Tree(
        n_children, questions_of(questions), gaps, zeros > 0, zeros, zeros, zeros, zeros[:, None], **more
    )
    weight = tree.subtree_sums(np.where(tree.is_leaf, leaf_weights, 0))
    return replace(tree, n_rows=weight, weight=weight, value=answer(weight))


def _threshold(random, column):
    if column.kind == "number":
        if random.random() < 0.2:
            return random.choice(_EDGES)
        return (
            random.integers(-9, 9) / 2 if column.whole else random.normal() * 10.0 ** random.integers(-12, 12)
        )
    if column.kind == "time":
        return float(random.integers(1, DAY - 1))
    if column.kind == "date":
        return random.integers(-40_000, 40_000) * DAY / 2
    return float(random.integers(-(2**54), 2**54) >> random.integers(0, 30))


def _question(random, columns, multiway, surrogate=False):
    position = random.integers(len(columns))
    column = columns[position]
    if not column.is_category:
        return 2, (position, _threshold(random, column), random.integers(2) if surrogate else 1, {})
    n_levels = len(column.levels)
    n_branches = random.integers(2, min(n_levels, 6) + 1) if multiway else 2
    codes = random.choice(n_levels, random.integers(1, n_levels + 1), replace=False)
    others = random.integers(n_branches) if random.random() < 0.4 else NO_BRANCH
    return n_branches, (position, np.nan, others, {code: random.integers(n_branches) for code in codes})


def _values(random, schema, counts, weight):
    if not counts:
        return random.normal(size=(len(weight), schema.width)) * 10.0 ** random.integers(-3, 3)
    parts = [random.integers(1, 4, (len(weight), target.width)) for target in schema.targets]  # Many ties.
    return np.hstack([part / part.sum(axis=1, keepdims=True) for part in parts]) * weight[:, None]


def random_tree(random, schema, counts, style, depth):
    n_children, questions, gaps, surrogates, owners, pending = [], [], [], [], [], [0]
    while pending:
        level = pending.pop()
        n_branches, question = 0, LEAF
        if level < depth and random.random() < 0.95 - 0.08 * level:
            n_branches, question = _question(random, schema.columns, style in ("multiway", "blend"))
            for _ in range(random.integers(4) if style == "surrogate" else 0):
                surrogates.append(_question(random, schema.columns, False, surrogate=True)[1])
                owners.append(len(questions))
        n_children.append(n_branches)
        questions.append(question)
        gaps.append(
            BLEND if style == "blend" and random.random() < 0.9 else random.integers(max(n_branches, 1))
        )
        pending += [level + 1] * n_branches
    weights = random.integers(0, 6, len(questions)) * random.choice([1, 0.1])
    weights[1:][np.array(n_children[:-1], int) > 0] += (
        1  # First children, so that every inner node has weight.
    )
    weights[0] += 1
    return tree_of(
        n_children,
        questions,
        gaps,
        weights,
        lambda weight: _values(random, schema, counts, weight),
        surrogates=questions_of(surrogates),
        surrogate_node=np.array(owners, np.int32),
        agreement=np.ones(len(owners)),
    )


def random_model(seed, style):
    """`style` is binary, multiway, surrogate, blend, forest or boosting."""
    random = np.random.default_rng(seed)
    n_targets = 2 if seed % 5 == 4 and style != "boosting" else 1
    labels, costs, baseline = LABELS[random.integers(len(LABELS))], None, None
    if seed % 3 == 0:
        targets = [Target(f"y{index}") for index in range(n_targets)]
    else:
        orders = [tuple(random.permutation(len(labels)).tolist()) for _ in range(n_targets)]
        targets = [Target(f"y{index}", labels, order, len(labels)) for index, order in enumerate(orders)]
        if seed % 4 == 1 and n_targets == 1 and len(labels) > 1:
            costs = random.integers(1, 4, (len(labels), len(labels))) * (1 - np.eye(len(labels)))
    schema = Schema(COLUMNS, tuple(targets), True)
    if style == "boosting":
        baseline = random.normal(size=1 if schema.width == 2 else schema.width)
        trees = [random_tree(random, schema.of_scores, False, "binary", 3) for _ in range(3 * len(baseline))]
    else:
        n_trees = 4 if style == "forest" else 1
        trees = [random_tree(random, schema, schema.is_classification, style, 5) for _ in range(n_trees)]
    name = {"forest": "RandomForest", "boosting": "GradientBoosting"}.get(style, "CART")
    name += "Classifier" if schema.is_classification else "Regressor"
    return Model(schema, tuple(trees), name, {}, "gini", costs=costs, baseline=baseline)


def edge_rows(model, n_rows=400, seed=0):
    """Values at and next to every threshold, infinities, gaps and unseen levels, in random combinations."""
    random, arrays = np.random.default_rng(seed), []
    asked = Questions.joined([part for tree in model.trees for part in (tree.questions, tree.surrogates)])
    for position, column in enumerate(model.schema.columns):
        if column.is_category:
            arrays.append(random.integers(UNSEEN, len(column.levels), n_rows).astype(np.int32))
            continue
        cuts = asked.threshold[asked.column == position]
        if column.kind == "number":
            with np.errstate(over="ignore"):
                pool = [
                    cuts,
                    np.nextafter(cuts, np.inf),
                    np.nextafter(cuts, -np.inf),
                    [np.inf, -np.inf, -0.0],
                ]
        else:
            unit = DAY if column.kind == "date" else 1
            cuts = np.floor(cuts[np.isfinite(cuts)] / unit) * unit
            pool = [cuts, cuts + unit, cuts - unit, [0.0]]
        values = random.permutation(np.resize(random.permutation(np.concatenate(pool)), n_rows))
        arrays.append(np.where(random.random(n_rows) < 0.15, np.nan, values))
    return Frame(model.schema.columns, arrays, model.schema.named)


def chain(depth, lean="right", gap_branch=0):
    """A tree that peels off one value of x at each level; its leaves predict 0, 1, 2, …"""
    if lean == "right":
        n_children, cuts = (
            [2, 0] * depth + [0],
            [q for at in range(depth) for q in ((0, at + 0.5, 1, {}), LEAF)],
        )
        cuts.append(LEAF)
    else:
        n_children = [2] * depth + [0] * (depth + 1)
        cuts = [(0, at + 0.5, 1, {}) for at in reversed(range(depth))] + [LEAF] * (depth + 1)
    tree = tree_of(
        n_children, cuts, [gap_branch] * len(cuts), 1.0, lambda w: np.arange(len(w), dtype=float)[:, None]
    )
    return regressor((Column("x"),), tree)


def regressor(columns, tree, named=True):
    return Model(Schema(tuple(columns), (Target("y"),), named), (tree,), "CARTRegressor", {}, "squared_error")


def stump(columns, question, n_branches=2, gap_branch=0, named=True):
    size = n_branches + 1
    values = np.arange(size, dtype=float)[:, None]
    tree = tree_of(
        [n_branches] + [0] * n_branches,
        [question] + [LEAF] * n_branches,
        [gap_branch] * size,
        1.0,
        lambda _: values,
    )
    return regressor(columns, tree, named)


def full_tree(depth, gap_branch=0):
    """Every leaf is at this depth, so blocks must nest as deep."""
    n_children, cuts, pending = [], [], [(0, 2**depth)]
    while pending:
        low, high = pending.pop()
        middle = (low + high) // 2
        n_children.append(2 * (high - low > 1))
        cuts.append((0, middle / 3, 1, {}) if high - low > 1 else LEAF)
        pending += [(middle, high), (low, middle)] * (high - low > 1)
    tree = tree_of(n_children, cuts, [gap_branch] * len(cuts), 1.0, lambda w: np.arange(len(w))[:, None] / 7)
    return regressor((Column("x"),), tree)
