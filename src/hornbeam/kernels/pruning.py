"""Passes over a grown tree that pruning and shrinkage need."""

from __future__ import annotations

from typing import Any

from hornbeam.kernels.runtime import F64, I32, I64, U8, Struct, inline, kernel, step


class Links(Struct):
    parent: I32
    n_children: I32
    risk: F64
    # A skew heap for each subtree, of the collapses that it will undergo, the last one on top.
    top: I32
    left: I32
    right: I32
    saved: F64
    added: F64
    alpha: F64
    is_absorbed: U8


@step
def _merged(links: Links, first: int, second: int) -> int:
    root = tail = -1
    while first >= 0 or second >= 0:
        if first < 0 or (second >= 0 and links.alpha[second] > links.alpha[first]):
            first, second = second, first
        if tail < 0:
            root = first
        else:
            links.left[tail] = first
        if second < 0:
            break
        tail, first = first, links.right[first]
        links.right[tail] = links.left[tail]
    return root


@kernel
def weakest_links(links: Links) -> None:
    """The α at which each node collapses, exactly, in n log n. `saved` starts at 0 and `top` at -1."""
    for node in range(len(links.parent) - 1, -1, -1):
        risk, top = links.risk[node], links.top[node]
        links.alpha[node] = 0.0
        if links.n_children[node]:
            saved, added = risk - links.saved[node], links.n_children[node] - 1.0
            saved = saved if saved > 1e-12 * risk else 0.0
            # A link below that is stronger than this one falls together with it.
            while top >= 0 and links.alpha[top] * added > saved:
                saved += links.saved[top]
                added += links.added[top]
                links.is_absorbed[top] = True
                top = _merged(links, links.left[top], links.right[top])
            links.saved[node], links.added[node], links.alpha[node] = saved, added, saved / added
            links.left[node], links.right[node], top = top, -1, node
        if node:
            parent = links.parent[node]
            links.saved[parent] += risk
            links.top[parent] = _merged(links, links.top[parent], top)
    for node in range(1, len(links.parent)):
        links.alpha[node] = min(links.alpha[node], links.alpha[links.parent[node]])


class Choices(Struct):
    parent: I32
    n_children: I32
    as_leaf: F64
    as_subtree: F64
    is_cut: U8


@kernel
def cut_where_better(choices: Choices, tolerance: float) -> None:
    """From the leaves up, cut each node whose loss as a leaf is lower than its pruned subtree's."""
    for node in range(len(choices.parent) - 1, -1, -1):
        loss = choices.as_leaf[node]
        if choices.n_children[node]:
            choices.is_cut[node] = loss < choices.as_subtree[node] - tolerance
            loss = loss if choices.is_cut[node] else choices.as_subtree[node]
        if node:
            choices.as_subtree[choices.parent[node]] += loss


class Shrinking(Struct):
    parent: I32
    weight: F64
    plain: F64
    shrunk: F64
    width: int


@kernel
def shrink(job: Shrinking, strength: float) -> None:
    """Hierarchical shrinkage: each step from parent to child is damped, more so under a small parent."""
    plain, shrunk, width = job.plain, job.shrunk, job.width
    for slot in range(width):
        shrunk[slot] = plain[slot]
    for node in range(1, len(job.parent)):
        weight, here, above = job.weight[job.parent[node]], node * width, job.parent[node] * width
        share = weight / (weight + strength)
        for slot in range(width):
            shrunk[here + slot] = shrunk[above + slot] + share * (plain[here + slot] - plain[above + slot])


SQUARED, ABSOLUTE, BRIER, COST = range(4)


class Trial(Struct):
    """Rows that have reached leaves, to be scored at every node on their way."""

    parent: I32
    leaf: I32
    weight: F64
    truth: F64
    costs: F64
    decision: I64
    answers: F64
    width: int
    norm: F64
    loss: F64
    squares: F64


@inline
def _score_by(measure: int, trial: Trial) -> None:
    answers, width = trial.answers, trial.width
    for index in range(len(trial.leaf)):
        node, weight, truth = trial.leaf[index], trial.weight[index], trial.truth[index]
        label = int(truth) if measure >= BRIER else 0
        while node >= 0:
            if measure == SQUARED:
                loss = (truth - answers[node]) * (truth - answers[node])
            elif measure == ABSOLUTE:
                loss = abs(truth - answers[node])
            elif measure == BRIER:  # A class that the tree never saw has a negative label.
                loss = trial.norm[node] + 1.0 - (2.0 * answers[node * width + label] if label >= 0 else 0.0)
            elif len(trial.costs) and label >= 0:
                loss = trial.costs[label * width + trial.decision[node]]
            else:
                loss = 1.0 if label != trial.decision[node] else 0.0
            trial.loss[node] += weight * loss
            trial.squares[node] += weight * loss * loss
            node = trial.parent[node]


@kernel
def score_nodes(trial: Trial, measure: int) -> None:
    """The summed loss, and squared loss, that each node would have as a leaf."""
    for node in range(len(trial.parent)):
        trial.loss[node] = trial.squares[node] = 0.0
        if measure == BRIER:
            trial.norm[node] = _norm(trial.answers[node * trial.width : (node + 1) * trial.width])
    if measure == SQUARED:
        _score_by(SQUARED, trial)
    elif measure == BRIER:
        _score_by(BRIER, trial)
    else:
        _score_by(measure, trial)


@inline
def _norm(values: Any) -> float:
    total = 0.0
    for index in range(len(values)):
        total += values[index] * values[index]
    return total
