"""A tree as an outline of text, and as nested dictionaries."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from hornbeam.model.model import Model
from hornbeam.views import wording
from hornbeam.views.conditions import Branch, Conditions, Gaps
from hornbeam.views.excerpt import Excerpt, check_limit, excerpt
from hornbeam.views.outcomes import Outcomes, headline
from hornbeam.views.rule_texts import rule_texts

_MAX_LEVELS, _MAX_INDENT = 30, 40


def label_branches(
    conditions: Conditions,
    parents: Iterable[int],
    label: Callable[[Branch], str] | None = None,
    max_levels: int = _MAX_LEVELS,
) -> tuple[dict[int, str], list[str]]:
    """A label for each child of these nodes, and notes on where they send what the labels leave unsaid."""
    labels = {}
    fallback = surrogates = blends = absent = False
    for parent in parents:
        for branch in conditions.branches(parent, max_surrogates=1):
            if label is None:
                labels[branch.child] = conditions.text(branch.stated, max_levels) + " *" * branch.is_fallback
            else:
                labels[branch.child] = label(branch)
            fallback |= branch.is_fallback
            surrogates |= bool(branch.surrogates)
            blends |= branch.gaps is Gaps.IN_PART
            absent |= bool(branch.answer.unplaced.levels)
    notes = []
    if surrogates:
        notes.append("A missing value follows the node's surrogate splits, if one can place it.")
    if fallback:
        notes.append(f"* Missing values {'otherwise ' * surrogates}go this way.")
    if blends:
        notes.append("A missing value goes down every branch, in proportion to the training rows.")
    if absent:
        notes.append("A level that is on none of a node's branches counts as missing.")
    return labels, notes


def to_text(
    model: Model,
    *,
    max_depth: int | None = None,
    max_lines: int | None = None,
    node: int = 0,
    max_levels: int = _MAX_LEVELS,
) -> str:
    """`max_lines` bounds the lines of the outline. A heading comes before them, and a few notes after."""
    tree, conditions, outcomes = model.tree, Conditions(model), Outcomes(model)
    check_limit("max_lines", max_lines, 1)
    part = excerpt(tree, node, max_depth=max_depth, max_nodes=max_lines)
    labels, gap_notes = label_branches(conditions, part.children, max_levels=max_levels)
    labels[part.nodes[0]] = rule_texts(conditions, part.nodes[:1], max_levels, brief=True)[0]
    summaries = dict(zip(part.nodes, outcomes.summaries(part.nodes), strict=True))

    lines = [headline(model)]
    # Each entry is a node, or a finished line for branches left out.
    pending: list[tuple[int | str, str, str, int]] = [(part.nodes[0], "", "", 0)]
    while pending:
        item, lead, indent, depth = pending.pop()
        if depth > _MAX_INDENT:
            lead += f"(depth {depth}) "
        if isinstance(item, str):
            lines.append(lead + item)
            continue
        line = f"{lead}[{item}] {labels[item]}{' → ' if tree.is_leaf[item] else ': '}{summaries[item]}"
        if item not in part.children:
            lines.append(line if tree.is_leaf[item] else f"{line} … {part.leaves_below[item]:,} leaves below")
            continue
        lines.append(line)
        for position, child in enumerate(reversed(_entries(model, part, item))):
            fork, stem = ("├─ ", "│  ") if position else ("└─ ", "   ")
            pending.append((child, indent + fork, indent + stem * (depth < _MAX_INDENT), depth + 1))
    notice = part.cut_notice(tree)
    notes = [*filter(None, [notice]), *gap_notes, *outcomes.caveats(part.nodes)]
    return "\n".join(lines + notes)


def _entries(model: Model, part: Excerpt, node: int) -> list[int | str]:
    omitted = part.omitted(model.tree, node)
    if len(omitted) == 0:
        return list(part.children[node])
    more = wording.counted(len(omitted), "more branch", "more branches")
    return [*part.children[node], f"… {more}, {wording.counted(model.tree.n_rows[omitted].sum(), 'row')}"]


def to_dict(model: Model) -> Any:
    """`{column: {branch: subtree}}`, in which a leaf is its prediction (a list, for several targets)."""
    tree, conditions = model.tree, Conditions(model)
    subtrees = model.node_predictions.tolist()
    for node in reversed((~tree.is_leaf).nonzero()[0].tolist()):
        branches = conditions.branches(node, max_surrogates=1)
        keys = [_key(conditions, branch) for branch in branches]
        if len(set(keys)) < len(keys):  # A level that is spelt like another branch's test.
            keys = [conditions.text(branch.stated) for branch in branches]
        below = {key: subtrees[branch.child] for key, branch in zip(keys, branches, strict=True)}
        subtrees[node] = {model.schema.columns[branches[0].column].name: below}
    return subtrees[0]


def _key(conditions: Conditions, branch: Branch) -> Any:
    condition = branch.stated
    if conditions.n_levels(condition) == 1:
        (code,), _ = conditions.listing(condition)
        return conditions.columns[condition.column].levels[code]
    test = conditions.text(condition).removeprefix(conditions.name(condition.column) + " ")
    for sign, plain in (("≤ ", "<="), ("> ", ">"), ("≠ ", "!=")):
        if test.startswith(sign):
            return plain + test.removeprefix(sign)
    return test
