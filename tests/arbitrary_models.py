"""Sound models that no data stands behind, with every kind of node in them."""

from dataclasses import replace

import numpy as np

from hornbeam.data.schema import Column, Schema, Target
from hornbeam.data.table import Dense
from hornbeam.kernels.routing import BLEND
from hornbeam.model.model import Model, Pruning
from hornbeam.model.questions import NO_QUESTIONS, Questions
from hornbeam.model.tree import Tree

COLUMNS = (
    Column("a"),
    Column("b", whole=True),
    Column("c"),
    Column("wood", "category", ("ash", "elm", "oak", "yew")),
    Column("grade", "category", (1, 2, 3)),
)
KINDS = ("classes", "numbers", "targets", "labels", "shrunk", "forest", "boosting", "two-way", "softmax")


def class_target(name, n_classes):
    return Target(name, np.arange(n_classes), tuple(range(n_classes)), n_classes)


def _question(random, position, n_branches, is_surrogate=False):
    question, levels = Questions.blank(1), COLUMNS[position].levels
    question.column[0] = position
    if not levels:
        question.threshold[0] = random.choice([-1, -0.0, 0.25, 1, np.inf], p=[0.2, 0.25, 0.25, 0.2, 0.1])
        question.lower[0], question.upper[0] = question.threshold[0] - 0.1, question.threshold[0] + 0.1
        question.others[0] = random.integers(2) if is_surrogate else 1
        return question
    codes = np.sort(random.permutation(len(levels))[: random.integers(2, len(levels) + 1)]).astype(np.int32)
    question.others[0], question.level_start[1] = random.integers(-1, n_branches), len(codes)
    branches = random.integers(n_branches, size=len(codes), dtype=np.int32)
    return replace(question, level_code=codes, level_branch=branches)


def random_tree(random, schema, depth=4):
    """With multiway nodes, empty branches, blending, surrogates and columns asked about repeatedly."""
    n_children, questions, gap_branch, weights, surrogates, surrogate_node = [], [], [], [], [], []
    pending = [(0, 100.0)]
    while pending:
        level, weight = pending.pop()
        position = random.integers(len(COLUMNS))
        n = random.integers(2, 5) if COLUMNS[position].levels else 2
        n *= level < depth and (level == 0 or random.random() < 0.75)
        n_children.append(n)
        weights.append(weight)
        questions.append(_question(random, position, n) if n else Questions.blank(1))
        gap_branch.append(0 if n == 0 else BLEND if weight and random.random() < 0.4 else random.integers(n))
        for _ in range(random.integers(3) if n == 2 else 0):
            surrogates.append(_question(random, random.integers(len(COLUMNS)), 2, is_surrogate=True))
            surrogate_node.append(len(weights) - 1)
        parts = (
            random.permutation([1.0, *(random.random(n - 1) * (random.random(n - 1) < 0.85))]) if n else []
        )
        pending += [(level + 1, weight * part / sum(parts)) for part in parts]
    n_children, weights = np.array(n_children, np.int32), np.array(weights)
    if schema.is_classification:
        pure = [np.eye(t.width)[random.integers(t.width, size=(2, len(weights)))] for t in schema.targets]
        value = np.hstack([pair.mean(axis=0) for pair in pure]) * weights[:, None]
    else:
        value = random.normal(size=(len(weights), schema.width)).round(1)
    return Tree(
        n_children=n_children,
        questions=Questions.joined(questions),
        gap_branch=np.array(gap_branch, np.int32),
        saw_gaps=(random.random(len(weights)) < 0.5) & (n_children > 0),
        n_rows=np.ceil(weights),
        weight=weights,
        impurity=random.random(len(weights)),
        value=value,
        surrogates=Questions.joined([NO_QUESTIONS, *surrogates]),
        surrogate_node=np.array(surrogate_node, np.int32),
        agreement=random.random(len(surrogates)),
    )


def random_model(kind, seed):
    random = np.random.default_rng(seed)
    targets = {
        "numbers": (Target("y"),),
        "boosting": (Target("y"),),
        "targets": (Target("y0"), Target("y1")),
        "labels": (class_target("y0", 2), class_target("y1", 3)),
        "two-way": (class_target("y", 2),),
    }.get(kind, (class_target("y", 4),))
    schema = Schema(COLUMNS, targets, True)
    task = "Classifier" if schema.is_classification else "Regressor"
    criterion = "gini" if schema.is_classification else "squared_error"
    if kind in ("boosting", "two-way", "softmax"):
        baseline = random.normal(size=4 if kind == "softmax" else 1)
        trees = tuple(random_tree(random, schema.of_scores, 2) for _ in range(2 * len(baseline)))
        return Model(schema, trees, f"GradientBoosting{task}", {}, "squared_error", baseline=baseline)
    if kind == "forest":
        trees = tuple(random_tree(random, schema, depth) for depth in (3, 0, 4))
        return Model(schema, trees, f"RandomForest{task}", {}, criterion)
    tree = random_tree(random, schema)
    if kind != "shrunk":
        return Model(schema, (tree,), f"DecisionTree{task}", {}, criterion)
    pruning = Pruning(tree, "error", 0.5, random.random(2), random.random(2))
    tree = tree.collapsed(tree.depth == 3)
    tree = replace(tree, estimate=random.dirichlet(np.ones(4), tree.n_nodes))
    return Model(schema, (tree,), "CARTClassifier", {}, criterion, 2.5, 1 - np.eye(4), pruning=pruning)


def random_rows(schema, n_rows, seed):
    """Encoded rows, a fifth of whose cells are gaps."""
    random = np.random.default_rng(seed)
    cells = np.column_stack(
        [
            random.integers(max(1, len(c.levels)), size=n_rows)
            if c.is_category
            else random.normal(size=n_rows)
            for c in schema.columns
        ]
    )
    return Dense(schema.columns, np.where(random.random(cells.shape) < 0.2, np.nan, cells))


def chain(n_splits, n_columns, leaf_weights=None, leaf_values=None):
    """A regression tree: split i asks `x[i % n_columns] <= i // n_columns`, with leaf i on its left."""
    n_nodes = 2 * n_splits + 1
    inner, leaves = np.arange(0, n_nodes - 1, 2), np.r_[1:n_nodes:2, n_nodes - 1]
    questions, n_children = Questions.blank(n_nodes), np.zeros(n_nodes, np.int32)
    questions.threshold[inner], questions.column[inner] = np.divmod(np.arange(n_splits), n_columns)
    questions.others[inner], n_children[inner] = 1, 2
    weight, value = np.zeros(n_nodes), np.zeros((n_nodes, 1))
    weight[leaves] = 1.0 if leaf_weights is None else leaf_weights
    weight[inner] = np.cumsum(weight[leaves][::-1])[:0:-1]
    value[leaves, 0] = np.arange(n_splits + 1) % 2 if leaf_values is None else leaf_values
    no_gaps = np.zeros(n_nodes, np.int32)
    tree = Tree(n_children, questions, no_gaps, no_gaps > 0, weight, weight, np.zeros(n_nodes), value)
    schema = Schema(tuple(Column(f"x{i}") for i in range(n_columns)), (Target("y"),), False)
    return Model(schema, (tree,), "DecisionTreeRegressor", {}, "squared_error")
