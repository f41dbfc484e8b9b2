"""Each leaf's rule: the conditions on its path, merged column by column.

A rule reads `30 < age ≤ 45 and (job = cook or missing) [may be missing: age]`. Its brackets hold whatever
else is needed to select exactly the rows that reach the leaf.
"""

from __future__ import annotations

from bisect import bisect_left
from typing import NamedTuple

from hornbeam.views.conditions import Branch, Condition, Conditions, Gaps

_LEVELS_IN_ALL = 2_000_000
_LEVELS_AT_LEAST = 20
_STEPS_WITH_SURROGATES = 200_000


class _Clause(NamedTuple):
    """Everything that a path asks of one column."""

    condition: Condition
    learned: bool
    """Whether training chose to send gaps along the path, which is worth saying in the condition itself."""
    surrogates: tuple[tuple[Condition, str], ...]
    """Values that go down the path only if the row passes a test of other columns."""
    blended: tuple[Condition, ...]
    """The values that go down the path only in part."""


class _Words(NamedTuple):
    term: str
    may_be_missing: str
    in_part_if_missing: str
    provisos: tuple[str, ...]


def rule_texts(
    conditions: Conditions, leaves: list[int], max_levels: int | None = None, brief: bool = False
) -> list[str]:
    """The rules of some leaves (or other nodes, none below another), given in rising order.

    Brief rules mention surrogates without spelling them out.
    """
    # Many leaves times many levels or surrogates would be gigabytes.
    if max_levels is None:
        max_levels = max(_LEVELS_AT_LEAST, _LEVELS_IN_ALL // len(leaves))
    brief = brief or conditions.tree.depth[leaves].sum() > _STEPS_WITH_SURROGATES
    ends, texts = conditions.tree.end, []
    path: dict[int, tuple[_Clause, _Words]] = {}
    # A branch to enter, or a column's entry to put back on the way out.
    pending: list[Branch | tuple[int, tuple[_Clause, _Words] | None]] = [*reversed(conditions.branches(0))]
    if leaves[0] == 0:
        return ["all rows"]
    while pending:
        item = pending.pop()
        if not isinstance(item, Branch):
            if item[1] is None:
                del path[item[0]]
            else:
                path[item[0]] = item[1]
            continue
        wanted = bisect_left(leaves, item.child)
        if wanted == len(leaves) or leaves[wanted] >= ends[item.child]:
            continue
        before = path.get(item.column)
        test = "as surrogates decide" if brief else _surrogate_test(conditions, item, max_levels)
        clause = _extended(before[0] if before else None, item, test)
        path[item.column] = (clause, _words(conditions, clause, max_levels))
        pending.append((item.column, before))
        if leaves[wanted] == item.child:
            texts.append(_joined([words for _, words in path.values()]))
        else:
            pending.extend(reversed(conditions.branches(item.child, 1 if brief else None)))
    return texts


def _extended(clause: _Clause | None, branch: Branch, surrogate_test: str) -> _Clause:
    takes_unplaced = branch.gaps is not Gaps.NO or bool(branch.surrogates)
    condition = branch.answer.either if takes_unplaced else branch.answer.placed
    learned = branch.gaps is Gaps.LEARNED and not branch.surrogates
    surrogates = ((branch.answer.unplaced, surrogate_test),) if branch.surrogates else ()
    blended = (branch.answer.unplaced,) if branch.gaps is Gaps.IN_PART else ()
    if clause is None:
        return _Clause(condition, learned, surrogates, blended)
    return _Clause(
        clause.condition & condition,
        clause.learned or learned,
        tuple(dict.fromkeys(clause.surrogates + surrogates)),
        tuple(dict.fromkeys(clause.blended + blended)),
    )


def _words(conditions: Conditions, clause: _Clause, max_levels: int) -> _Words:
    condition, provisos = clause.condition, []

    def possible(unplaced: Condition) -> str:
        """The text of those of some unplaced values that the rest of the path lets through."""
        left = unplaced & condition
        return conditions.text(left, max_levels) if left.gaps or conditions.has_values(left) else ""

    for unplaced, test in clause.surrogates:
        if case := possible(unplaced):
            provisos.append(f"if {case}: {test}")
    name, blended = conditions.name(condition.column), dict.fromkeys(map(possible, clause.blended))
    in_part = name if f"{name} is missing" in blended else ""
    provisos += [f"in part if {case}" for case in blended if case not in ("", f"{name} is missing")]

    # Gaps that pass only by default, in part or on a proviso are left to the brackets.
    is_aside = condition.gaps and not clause.learned and conditions.has_values(condition)
    if is_aside and not conditions.has_every_value(condition):
        term = conditions.term(condition._replace(gaps=False), max_levels)
        return _Words(term, "" if provisos or in_part else name, in_part, tuple(provisos))
    return _Words(conditions.term(condition, max_levels), "", in_part, tuple(provisos))


def _surrogate_test(conditions: Conditions, branch: Branch, max_levels: int) -> str:
    if not branch.surrogates:
        return ""
    *earlier, last = branch.surrogates
    test = conditions.term(last.placed if branch.gaps is Gaps.NO else last.either, max_levels)
    for placed, unplaced in reversed(earlier):
        test = (
            f"({conditions.text(placed, max_levels)} or {conditions.term(unplaced, max_levels)} and {test})"
        )
    return test


def _joined(parts: list[_Words]) -> str:
    rule = " and ".join([part.term for part in parts])
    asides = [proviso for part in parts for proviso in part.provisos]
    if names := [part.in_part_if_missing for part in parts if part.in_part_if_missing]:
        asides.insert(0, f"in part if missing: {', '.join(names)}")
    if names := [part.may_be_missing for part in parts if part.may_be_missing]:
        asides.insert(0, f"may be missing: {', '.join(names)}")
    return f"{rule} [{'; '.join(asides)}]" if asides else rule
