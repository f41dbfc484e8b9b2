"""A tree in the arrays that scikit-learn documents for `tree_`."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from hornbeam.data.conforming import conform_vector
from hornbeam.data.schema import Schema
from hornbeam.data.table import Dense
from hornbeam.data.vectors import to_vector
from hornbeam.kernels.routing import BLEND
from hornbeam.model.model import Model
from hornbeam.model.questions import NO_QUESTIONS
from hornbeam.model.splits import Grouping, split_at

LEAF = -1
UNDEFINED = -2


def by_output(schema: Schema, answers: np.ndarray) -> np.ndarray:
    """Answers that have their targets side by side, as (answers, targets, classes) padded with zeros."""
    padded = np.zeros((len(answers), len(schema.targets), max(target.width for target in schema.targets)))
    for output, part in enumerate(schema.target_slices):
        padded[:, output, : part.stop - part.start] = answers[:, part]
    return padded


class TreeArrays:
    """A read-only view, computed on first use. Nodes have Hornbeam's numbers, which are in preorder.

    A split on a boolean column has the threshold 0.5, with False on the left. A split on any other
    category has no threshold, and shows NaN.
    """

    def __init__(self, model: Model) -> None:
        self._model, self._tree = model, model.tree
        self.node_count = self.capacity = self._tree.n_nodes
        self.n_features = len(model.schema.columns)
        self.n_outputs = len(model.schema.targets)
        self.n_classes = np.array([target.width for target in model.schema.targets], np.intp)
        self.max_n_classes = int(self.n_classes.max())

    def __reduce__(self) -> tuple[type, tuple[Model]]:
        return TreeArrays, (self._model,)

    @property
    def max_depth(self) -> int:
        return int(self._tree.depth.max())

    @property
    def n_leaves(self) -> int:
        return self._tree.n_leaves

    @cached_property
    def _binary(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Left children, right children, thresholds, and whether gaps go left."""
        tree = self._tree
        inner = np.flatnonzero(~tree.is_leaf)
        if len(multiway := inner[tree.n_children[inner] != 2]):
            raise AttributeError(
                f"children_left, children_right, threshold and missing_go_to_left describe two-way splits, "
                f"but node {multiway[0]} has {tree.n_children[multiway[0]]} branches. Read this tree with "
                "rules() or to_dict(), or fit a CART tree."
            )
        left, right = np.full((2, tree.n_nodes), LEAF, np.intp)
        left[inner], right[inner] = inner + 1, tree.end[inner + 1]
        threshold = np.where(tree.is_leaf, UNDEFINED, tree.questions.threshold)
        gaps_left = (~tree.is_leaf & (tree.gap_branch == 0)).astype(np.uint8)
        is_boolean = np.array([column.levels == (False, True) for column in self._model.schema.columns])
        for node in inner[is_boolean[tree.questions.column[inner]]].tolist():
            if_false, if_true = self._boolean_branches(node)
            threshold[node] = np.inf if if_false == if_true else 0.5
            if if_false == 1:
                left[node], right[node] = right[node], left[node]
                gaps_left[node] = tree.gap_branch[node] == 1
        return left, right, threshold, gaps_left

    def _boolean_branches(self, node: int) -> tuple[int | None, int | None]:
        split = split_at(self._tree, node)
        assert split is not None and isinstance(split.question, Grouping)
        listed = {code: branch for branch, codes in enumerate(split.question.groups) for code in codes}
        unlisted = split.gap_branch if split.question.others is None else split.question.others
        return listed.get(0, unlisted), listed.get(1, unlisted)

    @property
    def children_left(self) -> np.ndarray:
        return self._binary[0]

    @property
    def children_right(self) -> np.ndarray:
        return self._binary[1]

    @property
    def threshold(self) -> np.ndarray:
        return self._binary[2]

    @property
    def missing_go_to_left(self) -> np.ndarray:
        return self._binary[3]

    @cached_property
    def feature(self) -> np.ndarray:
        return np.where(self._tree.is_leaf, UNDEFINED, self._tree.questions.column).astype(np.intp)

    @cached_property
    def split_kind(self) -> np.ndarray:
        """-1 at a leaf, 0 for a split by `threshold`, and 1 for one by sets of levels."""
        return np.where(self._tree.is_leaf, LEAF, np.isnan(self.threshold)).astype(np.int8)

    @cached_property
    def value(self) -> np.ndarray:
        """(nodes, outputs, classes): class fractions, or predicted values."""
        return by_output(self._model.schema, self._model.answers[0])

    @cached_property
    def impurity(self) -> np.ndarray:
        return self._tree.impurity.copy()

    @cached_property
    def n_node_samples(self) -> np.ndarray:
        return np.rint(self._tree.n_rows).astype(np.intp)

    @cached_property
    def weighted_n_node_samples(self) -> np.ndarray:
        return self._tree.weight.copy()

    def apply(self, X: Any) -> np.ndarray:
        return self._model.leaves(X)[:, 0]

    def predict(self, X: Any) -> np.ndarray:
        answers = by_output(self._model.schema, self._model.estimates(X))
        return answers[:, 0] if self.n_outputs == 1 else answers

    def decision_path(self, X: Any) -> Any:
        """A CSR matrix of rows by nodes, with ones along the path to each row's leaf."""
        from scipy.sparse import csr_matrix

        visited, starts = self._tree.paths(self.apply(X))
        return csr_matrix(
            (np.ones(len(visited), np.intp), visited, starts), (len(starts) - 1, self.node_count)
        )

    def compute_feature_importances(self, normalize: bool = True) -> np.ndarray:
        shares, tree = self._model.importances(), self._tree
        if normalize:
            return shares
        remaining = tree.impurity[tree.is_leaf] @ (tree.weight[tree.is_leaf] / tree.weight[0])
        return shares * (tree.impurity[0] - remaining)

    def compute_node_depths(self) -> np.ndarray:
        """The root has depth 1, as in scikit-learn."""
        return self._tree.depth.astype(np.int64) + 1


def partial_dependence(model: Model, grid: np.ndarray, positions: Any) -> np.ndarray:
    """The answer at each grid point when every split on another column is blended by training weight."""
    columns, tree = model.schema.columns, model.tree
    cells = np.full((len(grid), len(columns)), np.nan)
    for position, values in zip(positions, np.asarray(grid).T, strict=True):
        encoded = conform_vector(to_vector(columns[position].name, values), columns[position])
        cells[:, position] = (
            np.where(encoded < 0, np.nan, encoded) if columns[position].is_category else encoded
        )
    asked = tree.is_leaf | np.isin(tree.questions.column, positions)
    blending = replace(
        tree,
        gap_branch=np.where(asked, tree.gap_branch, BLEND).astype(np.int32),
        surrogates=NO_QUESTIONS,
        surrogate_node=tree.surrogate_node[:0],
        agreement=tree.agreement[:0],
    )
    return replace(model, trees=(blending,)).estimates(Dense(columns, cells))[:, 0]
