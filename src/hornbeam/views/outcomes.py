"""What a model answers and what its nodes hold, in words."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from hornbeam.model.model import Model, node_answers
from hornbeam.views import wording

COSTS_NOTE = "The prediction is the class of least expected cost, not always the likeliest."


def is_weighted(model: Model) -> bool:
    return not np.allclose(model.tree.weight, model.tree.n_rows, rtol=1e-9, atol=0)


def centre_name(model: Model) -> str:
    """What a regression node's value is of its training rows."""
    return "median" if model.criterion == "absolute_error" else "mean"


def boosted_score(model: Model) -> str | None:
    """What a boosted tree adds to. Its numbers are steps, which are no mean of any target."""
    return wording.printable(model.notes["adds_to"]) if "adds_to" in model.notes else None


def check_fits_target(model: Model) -> None:
    """For whatever compares a tree with y. A boosted tree was fitted to the errors of those before it."""
    if score := boosted_score(model):
        raise ValueError(
            f"This boosted tree only adds a step to {score}, so it cannot be scored or split on the target. "
            "Score the whole model; one of its trees has pictures and rules."
        )


def target_names(model: Model) -> list[str]:
    return [wording.printable(target.name) for target in model.schema.targets]


def headline(model: Model) -> str:
    if model.is_ensemble:
        size = wording.counted(len(model.trees), "tree")
    else:
        size = f"{wording.counted(model.tree.n_leaves, 'leaf', 'leaves')}, depth {model.tree.depth.max():,}"
    return f"{model.estimator} for {', '.join(target_names(model))}: {size}"


def prediction_texts(model: Model, estimates: np.ndarray, digits: int) -> list[list[str]]:
    """For each row of `estimates` and each target: the class with its probability, or the value."""
    if model.schema.is_classification:
        columns = []
        chosen = model.decisions(estimates).T
        for target, part, codes in zip(model.schema.targets, model.schema.target_slices, chosen, strict=True):
            labels = [wording.printable(label) for label in target.labels.tolist()]
            chances = estimates[:, part][np.arange(len(codes)), codes]
            pairs = zip(codes.tolist(), chances.tolist(), strict=True)
            columns.append([f"{labels[code]} ({wording.percent(chance)})" for code, chance in pairs])
    else:
        columns = [[wording.rounded(value, digits) for value in values] for values in estimates.T.tolist()]
    if len(columns) > 1:
        named = zip(target_names(model), columns, strict=True)
        columns = [[f"{name}: {text}" for text in column] for name, column in named]
    return [list(row) for row in zip(*columns, strict=True)]


class Outcomes:
    """The answers and counts of a single tree's nodes."""

    def __init__(self, model: Model) -> None:
        self.model, self.tree = model, model.tree
        self.weighted = is_weighted(model)

    @cached_property
    def estimates(self) -> np.ndarray:
        """The nodes' answers, with 0 where the children's cancel and leave only rounding."""
        answers = self.model.answers[0]
        if self.model.schema.is_classification:
            return answers
        first_child = np.roll(answers, -1, axis=0) * ~self.tree.is_leaf[:, None]
        return np.where(np.abs(answers) < 1e-12 * np.abs(first_child), 0.0, answers)

    @cached_property
    def digits(self) -> int:
        """The significant digits to print of a predicted number."""
        if self.model.schema.is_classification:
            return 0
        return max(map(wording.digits_to_tell_apart, self.estimates.T))

    @cached_property
    def observed(self) -> np.ndarray:
        """Each node's class shares or mean among its own training rows, before any smoothing."""
        return node_answers(replace(self.tree, estimate=None), self.model.schema.is_classification)

    @cached_property
    def adjusted(self) -> bool:
        """Whether the answers differ from what the training rows alone would give."""
        return self.tree.estimate is not None and not np.array_equal(self.tree.estimate, self.observed)

    def rows(self, node: int) -> str:
        n_rows = self.tree.n_rows.item(node)
        return wording.counted(n_rows, "row") if n_rows else "no rows"

    def summaries(self, nodes: list[int]) -> list[str]:
        """Such as `good (87%), 457 rows`, or `3,933 (457 rows)`."""
        form = "{}, {}" if self.model.schema.is_classification else "{} ({})"
        pairs = zip(nodes, prediction_texts(self.model, self.estimates[nodes], self.digits), strict=True)
        return [form.format(", ".join(texts), self.rows(node)) for node, texts in pairs]

    def caveats(self, nodes: list[int]) -> list[str]:
        """What a reader of these nodes could otherwise get wrong."""
        model, notes = self.model, []
        classifies = model.schema.is_classification
        if model.costs is not None:
            notes.append(COSTS_NOTE)
        if score := boosted_score(model):
            notes.append(f"This tree is one step of boosting: a leaf's number is added to {score}.")
        if self.adjusted:
            how = "smoothed toward the nodes above" if model.shrinkage else "the model's adjusted estimates"
            raw = "class shares" if classifies else f"{centre_name(model)}s"
            notes.append(
                f"{'Probabilities' if classifies else 'Predictions'} are {how}, not the rows' own {raw}."
            )
        if self.weighted:
            notes.append("Estimates are weighted; row counts are not.")
        n_rows = self.tree.n_rows[nodes]
        if (n_rows != n_rows.round()).any():
            notes.append("A training row with a missing value counts in part in several nodes.")
        if (n_rows == 0).any():
            notes.append("A node with no rows answers as its parent does.")
        return notes
