"""What each parameter means, for `help()`. A test holds docs/parameters.md to the same words."""

from __future__ import annotations

import inspect
import textwrap
from typing import TypeVar

from hornbeam.learning.learners import Learner

Described = TypeVar("Described", bound=type[Learner])

MEANINGS = {
    "alpha": "The price of a leaf in cost-complexity pruning: a number, or chosen by cross-validation with "
    '`"cv"` (least error), `"1se"` (smallest within a standard error) or `"auto"` (smallest within 0.2%).',
    "bootstrap": "Whether each tree gets its own sample of the rows, drawn with replacement.",
    "categorical_features": "The columns that are categories: names, positions, a mask or `None`. "
    '`"from_dtype"` takes text, category and boolean columns, and in ID3 integer ones too.',
    "categorical_split": '`"subset"` parts the levels into two sets; `"one-vs-rest"` asks `A = a`.',
    "ccp_alpha": "The price of a leaf in cost-complexity pruning, per unit of training weight.",
    "class_weight": 'A dict of weights by class, or `"balanced"`; for a forest also `"balanced_subsample"`. '
    "It multiplies the sample weights.",
    "confidence": "The confidence level of error-based pruning, at most 0.5. A lower one prunes more.",
    "costs": "`{(actual, predicted): cost}`, for splits, pruning and decisions. Other mistakes cost 1.",
    "criterion": 'The impurity: `"gini"` or `"entropy"` for classes (CART also has `"error"`), and '
    '`"squared_error"`, `"absolute_error"` or `"poisson"` for numbers.',
    "cv": "A number of folds, a splitter, or pairs of row positions. `None` takes 3 to 10 folds, by table "
    "size.",
    "l2_regularization": "Added to each leaf's sum of second derivatives, which damps small leaves.",
    "learning_rate": "The factor on each tree's step.",
    "loss": '`"log_loss"` for classes and `"squared_error"` for numbers.',
    "max_bins": "The most bins in a column, up to 255. `None` searches every cut.",
    "max_depth": "The most splits on a path. `None` is no limit.",
    "max_features": 'The columns that each node draws: a count, a share, `"sqrt"`, `"log2"`, or `None` for '
    "all.",
    "max_leaf_nodes": "The most leaves to grow, best split first. `None` is no limit.",
    "max_samples": "The rows drawn for each tree: a count or a share. `None` draws as many as there are.",
    "min_gain": "The textbooks' ε: a node is a leaf if its best fall in impurity, or gain ratio, is below "
    "it.",
    "min_impurity_decrease": "The least fall in impurity, times the node's share of the weight, worth a "
    "split.",
    "min_samples_leaf": "The fewest rows in a leaf, as a count or a share. In C4.5 it is J48's least weight "
    "for two branches, and `None` means 2, or 1 in the textbook variant.",
    "min_samples_split": "The fewest rows in a node that is split, as a count or a share.",
    "min_validation_gain": "Pre-pruning: split only where the validation score rises by more than this.",
    "min_weight_fraction_leaf": "The least share of the training weight in a leaf.",
    "missing": '`"learned"` sends gaps to the better side; `"surrogate"` places them by other columns.',
    "monotonic_cst": "1, -1 or 0 for each column, or a dict by name: the prediction may only rise with the "
    "column, only fall, or do either. For one numeric target or two classes.",
    "n_estimators": "The number of trees, or of rounds of boosting.",
    "n_iter_no_change": "Stop after this many rounds with no gain on validation rows. `None` never stops "
    "early.",
    "n_jobs": "Threads. `None` uses the cores that the process may use. It never changes the model.",
    "oob_score": "Whether to score each row by the trees that did not draw it; or a function to score by.",
    "pruning": '`"cost-complexity"`, `"error-based"` (for classes), `"reduced-error"` or `None`.',
    "random_state": "The seed for folds, held-out rows, and samples of rows, columns and cuts.",
    "risk": 'What cost-complexity pruning weighs: `"impurity"` or `"error"`. `None` is error if there are '
    "costs, and otherwise impurity.",
    "shrinkage": 'How far each estimate is pulled toward its ancestors\', in rows; 0 is not at all. `"cv"` '
    "chooses it along with alpha, and is 0 if alpha is not cross-validated.",
    "splitter": '`"best"` searches every cut; `"random"` draws one for each column.',
    "subsample": "The chance that a row takes part in a round.",
    "subtree_raising": "Whether error-based pruning may put a node's heaviest branch in its place.",
    "tol": "The least fall in validation loss that counts as a gain; for numbers, as a share of the first "
    "loss.",
    "validation_fraction": "The share of rows held out where validation rows are needed and not given.",
    "variant": '`"j48"` follows Weka; `"textbook"` simply takes the greatest gain ratio.',
    "verbose": "Above 0, progress is shown on standard error.",
    "warm_start": "Whether a fit keeps the trees already grown, and adds to them.",
}


def with_parameters(estimator: Described) -> Described:
    """Add a numpydoc section on the parameters to an estimator's docstring."""
    lines = [inspect.cleandoc(estimator.__doc__ or ""), "", "Parameters", "----------"]
    for name, parameter in sorted(inspect.signature(estimator).parameters.items()):
        lines += [
            f"{name} : default={parameter.default!r}",
            textwrap.indent(textwrap.fill(MEANINGS[name], 90), "    "),
        ]
    estimator.__doc__ = "\n".join(lines)
    return estimator
