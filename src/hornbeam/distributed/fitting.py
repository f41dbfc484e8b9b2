"""A learner's fit on a Dask collection, and the settings that rule it out."""

from __future__ import annotations

from numbers import Integral
from typing import Any

from hornbeam.data.vectors import library_of
from hornbeam.distributed.cluster import Cluster
from hornbeam.distributed.encoding import Encoded, encode
from hornbeam.distributed.partitions import partitions_of
from hornbeam.distributed.rows import RowsOnCluster
from hornbeam.learning.learners import Learner
from hornbeam.learning.learners.base import Extras, check_counts
from hornbeam.learning.learners.boosting import Boosting
from hornbeam.learning.learners.forest import Forest
from hornbeam.learning.rows import Rows
from hornbeam.model.model import Model
from hornbeam.model.tree import Tree
from hornbeam.system import threads

MOST_J48_VALUES = 100_000


def _refusal(setting: str, reason: str, remedy: str) -> ValueError:
    return ValueError(
        f"{setting} cannot be fitted on a Dask collection: {reason}. {remedy}, or fit in memory."
    )


def check_settings(learner: Learner) -> None:
    given = learner.parameters()
    if isinstance(learner, Boosting):
        raise _refusal(learner.estimator, "its bins need each column sorted whole", "Use a tree or a forest")
    if given.get("criterion") == "absolute_error":
        raise _refusal('criterion="absolute_error"', "medians do not add up", 'Use "squared_error"')
    if given.get("splitter") == "random":
        raise _refusal('splitter="random"', "only the best cut is found from sums", 'Use "best"')
    if given.get("missing") == "surrogate":
        raise _refusal('missing="surrogate"', "surrogates are found row by row", 'Use "learned"')
    if given.get("pruning") == "error-based" and given.get("subtree_raising"):
        raise _refusal("subtree_raising", "it needs all the rows in one place", "Set subtree_raising=False")
    if getattr(learner, "cross_validates", False) and not isinstance(given["cv"], Integral | None):
        raise _refusal("A splitter or list as cv", "it holds every row's position", "Give a number of folds")
    if given.get("oob_score"):
        raise _refusal("oob_score", "it keeps an estimate for every row", "Score held-out rows instead")


def training_rows(cluster: Cluster, learner: Learner, data: Encoded) -> RowsOnCluster:
    """Checked, and weighted by class."""
    rows = RowsOnCluster(cluster, data, cluster.n_threads)
    if rows.size.n_rows == 0:
        raise ValueError("Every sample_weight is zero. At least one weight must be a non-zero number.")
    learner.check_targets(rows.schema.targets, data.extremes)
    if getattr(learner, "criterion", None) == "poisson":
        check_counts(data.extremes.min(), max(found.greatest for found in rows.weighings))
    if getattr(learner, "variant", None) == "j48":
        for name in rows.columns.with_more_values_than(MOST_J48_VALUES):
            reason = f"it counts distinct values, and {name!r} has more than {MOST_J48_VALUES:,}"
            raise _refusal('variant="j48"', reason, 'Round the column, use variant="textbook"')
    if (class_weight := getattr(learner, "class_weight", None)) not in (None, "balanced_subsample"):
        rows = rows.with_class_weight(class_weight)
        if rows.size.n_rows == 0:
            raise ValueError(
                "class_weight gives every row a weight of zero. Give some class a weight above 0."
            )
    return rows


def _forest(learner: Forest, rows: RowsOnCluster, earlier: Model | None) -> Model:
    growth, seeds = learner.growth(rows), learner.seeds(earlier)
    kept, n_draws = [] if earlier is None else list(earlier.trees), learner.n_draws(rows.size.n_rows)

    def grow(seed: int) -> Tree:
        sample = rows
        if learner.bootstrap:
            sample = rows.bootstrapped(seed, n_draws, max(1, rows.n_threads // len(seeds)))
            if getattr(learner, "class_weight", None) == "balanced_subsample":
                sample = sample.with_class_weight("balanced")
        return learner.finished(sample.grow(growth, seed), growth)

    trees = kept + threads.parallel_map(grow, seeds[len(kept) :], rows.n_threads, "Growing the forest")
    return learner.model_of(rows, trees, growth.criterion, notes={"seeds": seeds})


def learn_from(learner: Learner, rows: RowsOnCluster, extras: Extras) -> Model:
    if isinstance(learner, Forest):
        return _forest(learner, rows, extras.earlier)
    return learner.learn_from(rows, extras)


def learn(
    learner: Learner,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    X_val: Any = None,
    y_val: Any = None,
    earlier: Model | None = None,
) -> Model:
    """The model that `learner.learn` would give for the computed collections, on the current client."""
    learner.check_parameters()
    check_settings(learner)
    cluster = Cluster()
    with learner.showing_progress():
        schema = None if earlier is None else earlier.schema
        data = encode(cluster, learner, partitions_of(X, y, sample_weight), schema)
        rows = training_rows(cluster, learner, data)
        validation: Rows | None
        if library_of(X_val) == "dask" and y_val is not None:
            held = encode(cluster, learner, partitions_of(X_val, y_val, None), rows.schema)
            validation = RowsOnCluster(cluster, held, 1)
        else:
            validation = learner.validation_rows(rows.schema, X_val, y_val)
        return learn_from(learner, rows, Extras(validation, earlier=earlier))
