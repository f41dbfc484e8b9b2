"""Trees as Python functions of a row. Names and levels reach the source only through repr()."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

from hornbeam.data.schema import Column
from hornbeam.exports.conditions import (
    Compare,
    Condition,
    Presence,
    Test,
    condition,
    inner_nodes,
    outline,
    threshold_note,
)
from hornbeam.model.tree import Tree


def literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, float) and math.isinf(value):
        return "math.inf" if value > 0 else "-math.inf"
    return repr(value)


def _test(test: Test, columns: Sequence[Column]) -> str:
    column = columns[test.column]
    value = f"row[{column.name!r}]"
    missing = f"{value} is None" if column.is_category else f"math.isnan({value})"
    if isinstance(test, Presence):
        if test.value == test.gap:
            return str(test.gap)
        return missing if test.gap else f"{value} is not None" if column.is_category else f"not {missing}"
    if isinstance(test, Compare):
        compared = f"{value} {'>' if test.above else '<='} {literal(test.threshold)}"
        return f"{compared} or {missing}" if test.gap else compared
    listed = [literal(column.levels[code]) for code in test.codes] + ["None"] * (test.gap != test.negated)
    if len(listed) == 1:
        return f"{value} {'!=' if test.negated else '=='} {listed[0]}"
    return f"{value} {'not in' if test.negated else 'in'} {{{', '.join(listed)}}}"


def _if(condition: Condition, columns: Sequence[Column]) -> str:
    earlier = "".join(
        f"({_test(then, columns)}) if {_test(when, columns)} else " for when, then in condition.earlier
    )
    first = condition.earlier[0][1] if condition.earlier else condition.last
    note = threshold_note(first.threshold, columns[first.column]) if isinstance(first, Compare) else ""
    return f"if {earlier}{_test(condition.last, columns)}:" + (f"  # {note}" if note else "")


def whole_tree(
    name: str, tree: Tree, columns: Sequence[Column], notes: Sequence[Any] | None
) -> Iterator[str]:
    """A function that returns the number of a row's leaf."""
    yield f"def {name}(row):"
    depth = 1
    for kind, node, test in outline(tree):
        if test is not None:
            yield "    " * depth + _if(test, columns)
            depth += 1
        elif kind == "leaf":
            yield "    " * depth + f"return {node}" + ("" if notes is None else f"  # {notes[node]!r}")
        else:
            depth -= 1


def blending_tree(name: str, tree: Tree, columns: Sequence[Column]) -> Iterator[str]:
    """A function for each node that returns a child, or None to blend; and one that returns the arrivals."""
    nodes, blends = [], {}
    for node, split in inner_nodes(tree):
        yield f"def {name}_node_{node}(row):"
        for branch, child in enumerate(split.children):
            yield "    " + _if(condition(split, branch), columns)
            yield f"        return {child}"
        yield "    return None\n\n"
        nodes.append(f"    {node}: {name}_node_{node},")
        if split.gap_branch is None:
            blends[node] = [child for child in split.children if tree.weight[child] > 0]
    table = name.upper()
    yield from (f"{table}_NODES = {{", *nodes, "}")
    yield f"{table}_WEIGHTS = {literal(tree.weight.tolist())}"
    yield f"{table}_BLENDS = {blends}\n\n"
    yield f"def {name}(row):"
    yield f"    return _arrivals(row, {table}_NODES, {table}_WEIGHTS, {table}_BLENDS)"
