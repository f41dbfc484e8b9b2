"""The default CART against seven peer settings, on the folds that they were scored on."""

import numpy as np
import pandas as pd
from reference_data import answers, load

from hornbeam import CARTClassifier, CARTRegressor


def fold_scores(name):
    X, y = load(name)
    folds, predicted, leaves = np.arange(len(y)) % 5, [], []
    for fold in range(5):
        fitted = (CARTRegressor if y.dtype == float else CARTClassifier)().fit(
            X[folds != fold], y[folds != fold]
        )
        held = X[folds == fold]
        part = pd.DataFrame(fitted.predict_proba(held), columns=fitted.classes_) if y.dtype != float else {}
        predicted.append(pd.DataFrame(part).assign(answer=fitted.predict(held)).set_index(held.index))
        leaves.append(fitted.get_n_leaves())
    predicted = pd.concat(predicted).sort_index().fillna(0)
    answer = predicted.pop("answer")
    if y.dtype == float:
        return {"r2": 1 - ((answer - y) ** 2).mean() / y.var(ddof=0)}
    brier = (predicted.sub(pd.get_dummies(y.astype(str), dtype=float), fill_value=0) ** 2).sum(axis=1).mean()
    return {"accuracy": (answer == y.astype(str)).mean(), "brier": brier, "leaves": np.mean(leaves)}


def test_the_default_beats_its_peers():
    reference = answers("accuracy")
    ours = pd.DataFrame(map(fold_scores, reference)).mean()
    rows = [{"peer": peer, **scores} for peers in reference.values() for peer, scores in peers.items()]
    peers = pd.DataFrame(rows).groupby("peer").mean()
    assert ours.accuracy >= peers.accuracy.max() - 0.003
    assert ours.brier <= 0.95 * peers.brier.min()
    assert ours.r2 >= peers.r2.max() + 0.01
    assert ours.leaves <= peers.leaves["j48"]


def test_thousands_of_tail_numbers_do_not_win_splits_by_chance():
    X, y = load("flights")
    is_held = np.arange(len(y)) % 5 == 0
    with_them, without = (
        CARTRegressor().fit(table[~is_held], y[~is_held]).score(table[is_held], y[is_held])
        for table in (X, X.drop(columns="tailnum"))
    )
    assert with_them >= without - 0.005
