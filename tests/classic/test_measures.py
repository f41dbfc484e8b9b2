import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import mutual_info_score

from hornbeam import measures

Y, X = list("aaabbc"), [1, 1, 2, 2, 2, 3]


def test_by_hand():
    assert measures.gini(Y) == pytest.approx(1 - 14 / 36)
    assert measures.gini(Y, X) == pytest.approx(3 / 6 * 4 / 9)
    assert measures.classification_error(Y) == pytest.approx(1 / 2)
    assert measures.classification_error(Y, X) == pytest.approx(1 / 6)
    assert measures.squared_error(1e9 + np.array([1, 3, 2, 2, 5, 7]), X) == pytest.approx(8)
    assert measures.entropy(["a"]) == measures.gain_ratio(Y, [0] * 6) == 0


@pytest.mark.parametrize("column", [list, np.array, pd.Series, pl.Series])
def test_entropies_against_scipy_and_scikit_learn(seed, column):
    rng = np.random.default_rng(seed)
    x = rng.integers(4, size=200)
    y = (x + rng.integers(3, size=200)) % 5
    entropy, gain = stats.entropy(np.bincount(y), base=2), mutual_info_score(y, x) / np.log(2)
    ratio = gain / stats.entropy(np.bincount(x), base=2)
    y, x = column(y.astype(str).tolist()), column(x.tolist())
    assert measures.entropy(y) == pytest.approx(entropy)
    assert measures.conditional_entropy(y, x) == pytest.approx(entropy - gain)
    assert measures.information_gain(y, x) == pytest.approx(gain)
    assert measures.gain_ratio(y, x) == pytest.approx(ratio)


@pytest.mark.parametrize("name", sorted(set(measures.__all__) - {"entropy", "split_information"}))
def test_whole_weights_are_repeats(name):
    y, x, weights = np.array([0, 1, 1, 2, 0, 1]), np.array([1, 1, 2, np.nan, 2, 3]), [2, 1, 3, 2, 1, 0]
    measure = getattr(measures, name)
    assert measure(y, x, sample_weight=weights) == pytest.approx(
        measure(y.repeat(weights), x.repeat(weights))
    )


def test_gaps_scale_the_gain_and_count_as_a_branch():
    y, x = [0, 1, 0, 1], ["a", "b", None, None]
    assert measures.information_gain(y, x) == pytest.approx(0.5)
    assert measures.gain_ratio(y, x) == pytest.approx(0.5 / 1.5)
    assert measures.information_gain(y, [None] * 4) == 0


@pytest.mark.parametrize(
    ("y", "x", "message"),
    [([], [], "empty"), (Y, [1, 2], "one value for each"), ([1, None], [1, 2], "missing")],
)
def test_bad_columns_are_refused(y, x, message):
    with pytest.raises(ValueError, match=message):
        measures.information_gain(y, x)
