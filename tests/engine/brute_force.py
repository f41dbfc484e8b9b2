"""A splitter that tries every split and scores it from the definitions. It shares no code with the engine.

X is a float matrix, with NaN for gaps and level codes in the category columns.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import xlogy

from hornbeam.model.splits import Cut, split_at

TIED = 1e-9


@dataclass
class Rules:
    criterion: str
    n_levels: dict[int, int] = field(default_factory=dict)
    """For each category column."""
    categories: str = "subset"
    gaps: str = "learned"
    by_ratio: bool = False
    max_depth: float = np.inf
    min_samples_split: int = 2
    min_samples_leaf: int = 1
    min_weight_fraction_leaf: float = 0.0
    min_impurity_decrease: float = 0.0
    monotonic_cst: list[int] | None = None
    min_weight_cut: float = 0.0
    min_weight_split: float = 0.0
    settles_ties: bool = True
    """False where gains may differ by less than rounding, so that any near-best split will do."""
    draws_columns: bool = False
    """Any column may win, with its own best split."""
    draws_cuts: bool = False
    """Any split may win."""


def losses(criterion, y, weights):
    """Weight times impurity, averaged over the outputs, for each row of the matrix `weights`."""
    totals, loss = weights.sum(axis=1), 0.0
    safe = np.where(totals > 0, totals, 1.0)
    for target in y.T:
        if criterion in ("gini", "entropy", "error"):
            shares = weights @ (target[:, None] == np.unique(target)) / safe[:, None]
            if criterion == "gini":
                loss += totals * (shares * (1 - shares)).sum(axis=1)
            elif criterion == "entropy":
                loss += -totals * xlogy(shares, shares).sum(axis=1) / np.log(2)
            else:
                loss += totals * (1 - shares.max(axis=1))
        elif criterion == "absolute_error":
            loss += (weights @ np.abs(target[:, None] - np.unique(target))).min(axis=1)
        elif criterion == "poisson":
            sums = weights @ target
            loss += weights @ xlogy(target, target) - xlogy(sums, sums / safe)
        else:
            centred = target - target.mean()
            loss += weights @ centred**2 - (weights @ centred) ** 2 / safe
    return loss / y.shape[1]


def left_sides(x, is_category, rules):
    """A mask of the rows that go left for every two-way split, in the order that settles ties."""
    is_gap = np.isnan(x)
    values = np.unique(x[~is_gap])
    if not is_category:
        sides = x <= values[:, None]
    elif rules.categories == "one-vs-rest":
        sides = np.vstack([x == values[:, None], ~is_gap])
    else:
        subsets = (np.arange(1, 2 ** len(values))[:, None] >> np.arange(len(values))) & 1
        sides = subsets @ (x == values[:, None]) > 0
    if is_gap.any() and rules.gaps == "learned":
        sides = np.stack([sides, sides | is_gap], axis=1).reshape(-1, len(x))
    return sides


def two_way_gains(sides, counted, y, w, rules, least_weight, bounds, direction):
    """The gain of each split of the `counted` rows, or minus infinity if it is not allowed."""
    parts = [sides & counted, ~sides & counted]
    gains, is_allowed = losses(rules.criterion, y, (w * counted)[None]), True
    for part in parts:
        gains = gains - losses(rules.criterion, y, part * w)
        is_allowed &= (part.sum(axis=1) >= rules.min_samples_leaf) & (part @ w >= least_weight * (1 - TIED))
        if rules.criterion == "poisson":
            is_allowed &= (part @ y > 0).all(axis=1)
    if direction:
        low, high = ((part * w) @ y[:, 0] / np.maximum(part @ w, 1e-300) for part in parts)
        is_allowed &= direction * (high - low) >= -1e-12
        is_allowed &= np.minimum(low, high) >= bounds[0] - 1e-12
        is_allowed &= np.maximum(low, high) <= bounds[1] + 1e-12
    return np.where(is_allowed, gains, -np.inf)


def branch_of(question, x):
    """Each value's branch, or -1."""
    if isinstance(question, Cut):
        return np.where(np.isnan(x), -1, (x > question.threshold) ^ question.below)
    branch = np.where(np.isnan(x) | (question.others is None), -1, question.others or 0)
    for index, group in enumerate(question.groups):
        branch[np.isin(x, group)] = index
    return branch


def placed_by(split, X):
    """Each row's branch, or -1 if it is shared among them."""
    branch = branch_of(split.question, X[:, split.question.column])
    for surrogate in split.surrogates:
        branch = np.where(branch < 0, branch_of(surrogate.question, X[:, surrogate.question.column]), branch)
    if split.gap_branch is not None:
        branch[branch < 0] = split.gap_branch
    return branch


def shares_of(split, X, w):
    """(branches, rows): the part of each row that goes down each branch."""
    branch = placed_by(split, X)
    shares = (branch == np.arange(len(split.children))[:, None]).astype(float)
    shares[:, branch < 0] = (shares @ w / (shares @ w).sum())[:, None]
    return shares


@dataclass
class Best:
    score: float
    gain: float
    left: np.ndarray | None


def best_of_column(column, x, y, w, rules, least_weight, bounds, tolerance):
    is_category, is_gap = column in rules.n_levels, np.isnan(x)
    counted = ~is_gap | (rules.gaps == "learned")
    if is_category and rules.categories == "multiway":
        parts, left = x == np.unique(x[~is_gap])[:, None], None
        if len(parts) < 2 or parts.sum(axis=1).min() < rules.min_samples_leaf:
            return None
        gain = losses("entropy", y, (w * counted)[None])[0] - losses("entropy", y, parts * w).sum()
    else:
        sides = left_sides(x, is_category, rules)
        direction = rules.monotonic_cst[column] if rules.monotonic_cst else 0
        gains = two_way_gains(sides, counted, y, w, rules, least_weight, bounds, direction)
        if not np.isfinite(gains).any():
            return None
        first = np.argmax(gains >= gains.max() - tolerance)
        gain, left = gains[first], sides[first]
        parts = np.array([left & counted, ~left & counted])
    if not rules.by_ratio:
        return Best(gain, gain, left)
    sizes = np.append(parts @ w, is_gap @ w)
    return Best(gain / (-xlogy(sizes, sizes / w.sum()).sum() / np.log(2)), gain, left)


def check_statistics(tree, node, y, w, parts, rules, classes):
    loss, where = losses(rules.criterion, y, w[None])[0], f"node {node}"
    np.testing.assert_allclose([tree.n_rows[node], tree.weight[node]], [parts.sum(), w.sum()], err_msg=where)
    assert abs(tree.impurity[node] - loss / w.sum()) <= 1e-8 * (1 + loss / w.sum()), where
    if classes is not None:
        expected = np.concatenate([w @ (t[:, None] == c) for t, c in zip(y.T, classes, strict=True)])
    elif rules.criterion == "absolute_error":
        assert np.isclose((w @ np.abs(y - tree.value[node])).mean(), loss, 1e-9, 1e-12 * w.sum()), where
        return loss
    else:
        expected = w @ y / w.sum()
    assert np.allclose(tree.value[node], expected, 1e-9, 1e-11), where
    return loss


def check_tree(model, X, y, weights, rules):
    """Assert that every node holds the right sums and the right split. Returns the number of splits."""
    tree, y = model.tree, y.reshape(len(y), -1)
    weights = np.ones(len(y)) if weights is None else np.asarray(weights, float)
    classes = [target.classes for target in model.schema.targets] if model.schema.is_classification else None
    least_weight = max(rules.min_weight_fraction_leaf * weights.sum(), rules.min_weight_cut)
    used = np.flatnonzero(weights > 0)
    waiting = [(0, used, np.ones(len(used)), (-np.inf, np.inf))]
    while waiting:
        node, rows, parts, bounds = waiting.pop()
        split = split_at(tree, node)
        if len(rows) == 0:
            assert split is None and tree.weight[node] == 0, f"node {node} has no rows"
            continue
        here, truth, w = X[rows], y[rows], weights[rows] * parts
        loss = check_statistics(tree, node, truth, w, parts, rules, classes)
        if rules.monotonic_cst:
            answer = np.clip(w @ truth[:, 0] / w.sum(), *bounds)
            assert np.isclose(model.answers[0][node, -1], answer), f"node {node} is out of bounds"
        tolerance = TIED * abs(loss) + 1e-12 * w.sum()
        found = {}
        is_large = len(rows) >= rules.min_samples_split and w.sum() >= rules.min_weight_split
        if is_large and tree.depth[node] < rules.max_depth and (truth != truth[0]).any():
            for column, x in enumerate(here.T):
                if best := best_of_column(column, x, truth, w, rules, least_weight, bounds, tolerance):
                    found[column] = best
        top = max((best.score for best in found.values()), default=-np.inf)
        if top + tolerance < rules.min_impurity_decrease * weights.sum():
            assert split is None, f"node {node} should be a leaf"
            continue
        assert split is not None, f"node {node} should be split"
        winners = [
            c for c, best in found.items() if best.score >= top - (TIED if rules.by_ratio else tolerance)
        ]
        column, shares = split.question.column, shares_of(split, here, w)
        winners = list(found) if rules.draws_columns else winners[: 1 if rules.settles_ties else None]
        where = f"node {node}"
        assert column in winners, f"{where}: {column}, not {winners}"
        if not rules.draws_cuts:
            check_split(split, shares, found[column], here[:, column], truth, w, rules, tolerance, where)
        if rules.gaps == "surrogate":
            check_surrogates(split, here, w, rules, where)
        child_bounds = [list(bounds) for _ in split.children]
        if rules.monotonic_cst and (direction := rules.monotonic_cst[column]):
            middle = np.mean((shares * w) @ truth[:, 0] / (shares @ w))
            child_bounds[0][direction > 0] = child_bounds[1][direction < 0] = middle
        for child, share, limits in zip(split.children, shares, child_bounds, strict=True):
            waiting.append((child, rows[share > 0], (parts * share)[share > 0], limits))
    return tree.n_nodes - tree.n_leaves


def check_split(split, shares, best, x, y, w, rules, tolerance, where):
    is_gap, question = np.isnan(x), split.question
    counted = ~is_gap | (rules.gaps == "learned")
    gain = losses(rules.criterion, y, (w * counted)[None])[0]
    gain -= losses(rules.criterion, y, shares * w * counted).sum()
    assert abs(gain - best.gain) <= 2 * tolerance, f"{where} gains {gain}, not {best.gain}"
    assert split.saw_gaps == is_gap.any(), where
    if best.left is None:
        assert question.groups == tuple((code,) for code in range(rules.n_levels[question.column])), where
    elif isinstance(question, Cut):
        is_left = shares[0] == 1
        assert not rules.settles_ties or (is_left == best.left)[counted].all(), f"{where} has another cut"
        if (above := x[~is_left & ~is_gap]).size:
            assert x[is_left & ~is_gap].max() <= question.threshold < above.min(), where
    if rules.gaps == "learned" and not is_gap.any():
        assert (shares @ w)[split.gap_branch] >= w.sum() / 2 * (1 - TIED), f"{where} sends gaps the rare way"


def check_surrogates(split, X, w, rules, where):
    """They are the five columns that can best mimic the split, if that beats going with the majority."""
    branch = branch_of(split.question, X[:, split.question.column])
    left, right = w * (branch == 0), w * (branch == 1)
    placed, agreements = (left + right).sum(), {}
    for column, x in enumerate(X.T):
        values = np.unique(x[~np.isnan(x)])[:, None]
        if column in rules.n_levels:
            agreed = np.maximum((x == values) @ left, (x == values) @ right).sum()
        else:
            low, high = (x <= values) & (branch >= 0), (x > values) & (branch >= 0)
            is_allowed = np.minimum(low.sum(axis=1), high.sum(axis=1)) >= 2
            either_way = np.maximum(low @ left + high @ right, low @ right + high @ left)
            agreed = either_way[is_allowed].max(initial=0)
        if column != split.question.column and agreed > max(left.sum(), right.sum()) + TIED * placed:
            agreements[column] = agreed / placed
    best = sorted(agreements, key=lambda column: -round(agreements[column], 10))[:5]
    assert [surrogate.question.column for surrogate in split.surrogates] == best, where
    for question, agreement in split.surrogates:
        mimicked = branch_of(question, X[:, question.column])
        actual = ((mimicked == 0) @ left + (mimicked == 1) @ right) / placed
        assert np.allclose([agreement, actual], agreements[question.column]), where
