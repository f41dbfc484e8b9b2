"""A model: a schema and one or more trees, with the rule that turns their answers into a prediction."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from hornbeam.data.conforming import conform, encode_row
from hornbeam.data.schema import Schema
from hornbeam.data.table import Dense, Frame, Table
from hornbeam.kernels import descending, routing
from hornbeam.model.descent import Batch, suits_columns
from hornbeam.model.tree import PicklesFields, Tree
from hornbeam.system import threads

TIE = 1e-9
"""Classes whose merits are this close to the best one's are tied, so that rounding never picks a class."""

_ROWS_PER_BATCH = 1 << 15
_CELLS_PER_BATCH = 1 << 22
# With fewer in each tree, threads would spend more time in waiting for each other.
_STEPS_WORTH_SHARING = 20_000


@dataclass(frozen=True, eq=False)
class Pruning:
    """What cost-complexity pruning started from, so that another size can be chosen with no refit."""

    grown: Tree
    risk: str
    alpha: float
    cv_error: np.ndarray | None = None
    cv_standard_error: np.ndarray | None = None
    """Both have an entry for each subtree of the weakest-link sequence, the largest first."""


@dataclass(frozen=True, eq=False)
class Model(PicklesFields):
    """One tree answers alone, and a forest with its trees' mean.

    In boosting, which has a `baseline`, tree t adds its answer to score t % len(baseline). A regressor
    predicts its score; a classifier takes the logistic function of one score, or the softmax of several.
    """

    schema: Schema
    trees: tuple[Tree, ...]
    estimator: str
    """The name of the estimator class that this is a fit of."""
    parameters: Mapping[str, Any]
    criterion: str
    shrinkage: float = 0.0
    costs: np.ndarray | None = None
    """costs[actual, predicted], in the order of the target's classes."""
    baseline: np.ndarray | None = None
    pruning: Pruning | None = None
    notes: Mapping[str, Any] = field(default_factory=dict)
    """Small JSON values that the fit found: choices made by cross-validation, out-of-bag scores."""

    @property
    def is_ensemble(self) -> bool:
        return not self.estimator.startswith(("DecisionTree", "CART", "C45", "ID3"))

    @property
    def tree(self) -> Tree:
        if self.is_ensemble:
            raise ValueError(
                f"This needs a single tree, and the model is an ensemble of {len(self.trees)}. "
                "Choose one of them: model.member(0) in Python, or --member 0 on the command line."
            )
        return self.trees[0]

    def member(self, index: int) -> Model:
        """One tree of an ensemble, as a model of its own. A boosted tree predicts its part of a score."""
        if not -len(self.trees) <= index < len(self.trees):
            raise ValueError(f"There is no member {index}: the trees are 0 to {len(self.trees) - 1}.")
        if not self.is_ensemble:
            return self
        schema = self.schema if self.baseline is None else self.schema.of_scores
        kind = "DecisionTreeClassifier" if schema.is_classification else "DecisionTreeRegressor"
        notes = {} if self.baseline is None else {"adds_to": self._score_name(index % len(self.baseline))}
        parameters = {"criterion": self.criterion}
        return Model(schema, (self.trees[index],), kind, parameters, self.criterion, notes=notes)

    def _score_name(self, score: int) -> str:
        target = self.schema.targets[0]
        if target.classes is None:
            return f"the predicted {target.name}"
        if target.width == 2:
            return f"the log-odds of {target.labels[1]}"
        return f"the score of {target.labels[score]}"

    @cached_property
    def answers(self) -> list[np.ndarray]:
        """For each tree, (nodes, width): each node's probabilities, predictions or part of a score."""
        counts_classes = self.schema.is_classification and self.baseline is None
        return [node_answers(tree, counts_classes) for tree in self.trees]

    @cached_property
    def node_predictions(self) -> np.ndarray:
        """What each node of a single tree predicts."""
        return self.predictions(self.answers[0])

    def encode(self, X: Any) -> Table:
        return conform(X, self.schema, self.estimator)

    def in_batches(self, table: Table, work: Callable[[Batch, slice], None], n_jobs: int | None) -> None:
        n_steps = table.n_rows * self.trees[0].mean_depth
        n_threads = threads.thread_count(n_jobs) if n_steps > _STEPS_WORTH_SHARING else 1
        size = max(1, min(_ROWS_PER_BATCH, -(-table.n_rows // n_threads)))
        n_columns = len(table.columns)
        is_worth_turning = (
            isinstance(table, Dense) and 2 * len(self.trees) > n_columns and suits_columns(self.trees[-1])
        )
        if isinstance(table, Frame) or is_worth_turning:  # Copied to a matrix a batch at a time.
            size, cells = min(size, max(1, _CELLS_PER_BATCH // n_columns)), None
        else:
            cells = routing.cells_of(table.matrix())

        def run(rows: slice) -> None:
            if cells is None:
                work(Batch.of(np.asfortranarray(table.take(rows).matrix(), np.float64)), rows)
            else:
                work(Batch(cells, rows), rows)

        threads.parallel_map(run, threads.spans(table.n_rows, size), n_threads)

    def leaves(self, X: Any, n_jobs: int | None = None) -> np.ndarray:
        """(rows, trees)."""
        table = self.encode(X)
        leaves = np.empty((table.n_rows, len(self.trees)), np.intp)

        def work(batch: Batch, rows: slice) -> None:
            for index, tree in enumerate(self.trees):
                leaves[rows, index] = batch.leaves(tree)

        self.in_batches(table, work, n_jobs)
        return leaves

    def scores(self, X: Any, n_jobs: int | None = None) -> np.ndarray:
        """The trees' answers, averaged or (in boosting) added to the baseline in order."""
        table, answers = self.encode(X), self.answers
        if self.baseline is None:
            scores, n_scores = np.zeros((table.n_rows, self.schema.width)), 1
        else:
            scores, n_scores = np.tile(self.baseline, (table.n_rows, 1)), len(self.baseline)

        def work(batch: Batch, rows: slice) -> None:
            totals = scores[rows]
            for index, tree in enumerate(self.trees):
                threads.stop_if_cancelled()
                batch.add_answers(tree, answers[index], totals, index % n_scores)

        self.in_batches(table, work, n_jobs)
        if self.baseline is None and len(self.trees) > 1:
            scores /= len(self.trees)
        return scores

    def link(self, scores: np.ndarray) -> np.ndarray:
        if self.baseline is None or not self.schema.is_classification:
            return scores
        if scores.shape[1] < self.schema.width:
            scores = np.column_stack([np.zeros(len(scores)), scores])
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def estimates(self, X: Any, n_jobs: int | None = None) -> np.ndarray:
        """(rows, width): class probabilities, or predicted values, with the targets side by side."""
        return self.link(self.scores(X, n_jobs))

    def decisions(self, estimates: np.ndarray) -> np.ndarray:
        """(rows, targets): the position of each predicted class."""
        pairs = zip(self.schema.targets, self.schema.target_slices, strict=True)
        return np.column_stack(
            [decide(estimates[:, part], target.tie_order, self.costs) for target, part in pairs]
        )

    def labels_at(self, positions: np.ndarray) -> np.ndarray:
        labels = [target.labels[positions[:, i]] for i, target in enumerate(self.schema.targets)]
        return labels[0] if len(labels) == 1 else np.column_stack(labels)

    def predictions(self, estimates: np.ndarray) -> np.ndarray:
        """Labels or values: (rows,), or (rows, targets) if there are several targets."""
        if self.schema.is_classification:
            return self.labels_at(self.decisions(estimates))
        return estimates[:, 0] if estimates.shape[1] == 1 else estimates

    def predict(self, X: Any, n_jobs: int | None = None) -> np.ndarray:
        if self.is_ensemble or self.trees[0].blends:
            return self.predictions(self.estimates(X, n_jobs))
        return self.node_predictions.take(self.leaves(X, n_jobs)[:, 0], axis=0)

    @cached_property
    def _one_tree(self) -> tuple[routing.Routes, np.ndarray, np.ndarray] | None:
        return None if self.is_ensemble else (self.tree.routes, self.tree.is_leaf, self.node_predictions)

    def predict_one(self, row: Any) -> Any:
        values = encode_row(row, self.schema)
        if self._one_tree is not None:
            routes, is_leaf, predictions = self._one_tree
            node = descending.descend_one(routes, values)
            if is_leaf[node]:
                return predictions.item(node) if predictions.ndim == 1 else predictions[node].copy()
        predicted = self.predict(Frame.of_row(self.schema.columns, values), 1)
        return predicted.item(0) if predicted.ndim == 1 else predicted[0]

    def importances(self) -> np.ndarray:
        """Each column's share of the fall in impurity."""
        total = np.zeros(len(self.schema.columns))
        for tree in self.trees:
            loss = tree.impurity * (tree.weight / tree.weight[0])
            fall = loss - np.bincount(tree.parent[1:], loss[1:], minlength=tree.n_nodes)
            inner = ~tree.is_leaf
            gains = np.bincount(tree.questions.column[inner], np.maximum(fall[inner], 0), len(total))
            total += gains / gains.sum() if self.baseline is None and gains.any() else gains
        return total / total.sum() if total.any() else total


def node_answers(tree: Tree, counts_classes: bool) -> np.ndarray:
    if tree.estimate is not None:
        return tree.estimate
    if not counts_classes:
        return tree.value
    return tree.fill_empty(tree.value / np.where(tree.weight > 0, tree.weight, 1.0)[:, None])


def decide(probabilities: np.ndarray, tie_order: tuple[int, ...], costs: np.ndarray | None) -> np.ndarray:
    """The first class in `tie_order` whose merit is within TIE of the best.

    Merit is the probability or, with costs, minus the expected cost as a share of the greatest cost.
    """
    merit = probabilities if costs is None else probabilities @ (-costs / costs.max())
    if len(tie_order) == 2:
        first, second = tie_order
        return np.where(merit[:, first] >= merit[:, second] - TIE, first, second)
    order = np.array(tie_order)
    tied = merit >= merit.max(axis=1, keepdims=True) - TIE
    return order[tied[:, order].argmax(axis=1)]
