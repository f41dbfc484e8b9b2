"""How each node of a tree would do, as a leaf, on rows that it was not grown on."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hornbeam.data.schema import Schema
from hornbeam.kernels import pruning as kernels
from hornbeam.model.model import decide, node_answers
from hornbeam.model.tree import Tree

MEASURES = {
    "squared": kernels.SQUARED,
    "absolute": kernels.ABSOLUTE,
    "brier": kernels.BRIER,
    "cost": kernels.COST,
}


class Judge(NamedTuple):
    """A way to score predictions of one target."""

    measure: str
    tie_order: tuple[int, ...] = ()
    costs: np.ndarray | None = None

    @classmethod
    def of(cls, schema: Schema, criterion: str, costs: np.ndarray | None, counts_errors: bool) -> Judge:
        if not schema.is_classification:
            return cls("absolute" if criterion == "absolute_error" else "squared")
        return cls("cost" if counts_errors else "brier", schema.targets[0].tie_order, costs)

    @property
    def counts_classes(self) -> bool:
        return bool(self.tie_order)


def shrunk(tree: Tree, plain: np.ndarray, strength: float) -> np.ndarray:
    """Each node's answer, pulled toward its ancestors' (Agarwal and others, 2022)."""
    if strength == 0:
        return plain
    job = kernels.Shrinking(
        parent=tree.parent, weight=tree.weight, plain=plain, shrunk=np.empty_like(plain), width=plain.shape[1]
    )
    kernels.shrink(job, float(strength))
    return job.shrunk


class Visit(NamedTuple):
    """Rows that have been sent down a tree: an entry for each leaf that each one reached."""

    tree: Tree
    leaves: np.ndarray
    weights: np.ndarray
    truth: np.ndarray

    def node_losses(self, judge: Judge, answers: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """For each node, the weighted sums of its rows' losses and of their squares."""
        n_nodes = self.tree.n_nodes
        answers = node_answers(self.tree, judge.counts_classes) if answers is None else answers
        decides = judge.measure == "cost"
        trial = kernels.Trial(
            parent=self.tree.parent,
            leaf=self.leaves,
            weight=self.weights,
            truth=self.truth,
            costs=np.empty(0) if judge.costs is None else judge.costs,
            decision=decide(answers, judge.tie_order, judge.costs) if decides else np.empty(0, np.int64),
            answers=answers,
            width=answers.shape[1],
            norm=np.empty(n_nodes),
            loss=np.empty(n_nodes),
            squares=np.empty(n_nodes),
        )
        kernels.score_nodes(trial, MEASURES[judge.measure])
        return trial.loss, trial.squares
