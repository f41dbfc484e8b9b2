"""Conditions, trees and look-ups as SQL expressions."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from hornbeam.data.schema import Column
from hornbeam.exports.conditions import Compare, Condition, Presence, Test, outline, threshold_note
from hornbeam.exports.sql.dialects import Dialect
from hornbeam.model.tree import Tree

_ARMS = 16


class Speller:
    """Writes the expressions of one query. `names` are those of the columns, once they have been read."""

    def __init__(self, dialect: Dialect, columns: Sequence[Column], names: Mapping[int, str]) -> None:
        self.dialect, self.columns, self.names = dialect, columns, names

    def test(self, test: Test) -> str:
        """True where the test holds; elsewhere false or NULL, which WHEN treats alike."""
        name, column = self.names[test.column], self.columns[test.column]
        if isinstance(test, Presence):
            if test.value == test.gap:
                return "1 = 1" if test.gap else "1 = 0"
            return f"{name} IS NULL" if test.gap else f"{name} IS NOT NULL"
        if isinstance(test, Compare):
            note = threshold_note(test.threshold, column)
            written = f"{name} {'>' if test.above else '<='} {self.dialect.number(test.threshold)}"
            written += f" /* {note} */" if note else ""
        else:
            written = self.dialect.among(name, self.dialect.levels(column, test.codes), test.negated)
        return f"{written} OR {name} IS NULL" if test.gap else written

    def condition(self, condition: Condition) -> str:
        if not condition.earlier:
            return self.test(condition.last)
        arms = " ".join(f"WHEN {self.test(when)} THEN {self.test(then)}" for when, then in condition.earlier)
        return f"CASE {arms} ELSE {self.test(condition.last)} END"

    def tree(self, tree: Tree, at_leaf: Callable[[int], str]) -> str:
        """The value of `at_leaf` for the leaf that a row reaches."""
        lines: list[str] = []
        has_case = [False]  # For each open block, whether it has needed a CASE.
        for kind, node, condition in outline(tree):
            indent = "\n" + "  " * (len(has_case) + 2)
            if condition is not None:
                lines.append(
                    f"{'' if has_case[-1] else 'CASE'}{indent}WHEN {self.condition(condition)} THEN "
                )
                has_case[-1] = True
                self._check_nesting(len(has_case) + bool(condition.earlier))
                has_case.append(False)
            elif kind == "leaf":
                lines.append(f"{indent}ELSE {at_leaf(node)} END" if has_case[-1] else at_leaf(node))
            else:
                has_case.pop()
        return "".join(lines)

    def _check_nesting(self, nesting: int) -> None:
        if nesting > self.dialect.max_nesting:
            raise ValueError(
                f"This tree needs CASE nested more than {self.dialect.max_nesting} deep, the limit of "
                f"{self.dialect.title}'s parser. Prune it, or choose another dialect."
            )

    def lookup(self, key: str, values: Mapping[int, str]) -> str:
        """The value for `key`, which must be among the rising keys of `values`, in logarithmic time."""
        if len(values) <= _ARMS and len(set(values.values())) > 1:
            return f"CASE {key} {' '.join(f'WHEN {at} THEN {value}' for at, value in values.items())} END"
        runs: list[tuple[int, str]] = []  # The last key of each run of one value.
        for at, value in values.items():
            if runs and runs[-1][1] == value:
                runs.pop()
            runs.append((at, value))
        while len(runs) > 1:
            groups = [runs[start : start + _ARMS] for start in range(0, len(runs), _ARMS)]
            runs = [(group[-1][0], self._by_range(key, group)) for group in groups]
        return runs[0][1]

    def _by_range(self, key: str, runs: Sequence[tuple[int, str]]) -> str:
        arms = "".join(
            f"WHEN {key} <= {self.dialect.constant(str(last))} THEN {value} " for last, value in runs[:-1]
        )
        return f"\n      CASE {arms}ELSE {runs[-1][1]} END" if arms else runs[-1][1]


def total(terms: Sequence[str]) -> str:
    """A sum, in brackets of bounded length, since every + adds to an expression's depth."""
    if len(terms) > 200:
        terms = [f"({total(terms[start : start + 200])})" for start in range(0, len(terms), 200)]
    return " + ".join(terms)
