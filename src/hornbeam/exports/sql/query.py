"""A query built as a chain of named steps, each of which selects from the one before."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from hornbeam.data.schema import Schema, Target
from hornbeam.exports.sql.dialects import Dialect
from hornbeam.exports.sql.expressions import Speller

_LONGEST_NAME = 63


class Query:
    """The query's own columns start with an underscore, and no other column inside it does."""

    def __init__(
        self, dialect: Dialect, schema: Schema, used: Sequence[int], table: Sequence[str], keep: Sequence[str]
    ) -> None:
        _check_distinct(dialect, schema, used)
        self.dialect, self.recursive = dialect, False
        self._steps: list[str] = []
        # A step with the table's name would hide the table.
        self._prefix = "step_" if table[-1].lower().startswith("model_") else "model_"
        names = {
            at: dialect.name(schema.names[at]) if _can_stay(schema.names[at]) else f"_column_{at}"
            for at in used
        }
        self.spell = Speller(dialect, schema.columns, names)
        self.kept = {f"_kept_{index}": name for index, name in enumerate(keep)}
        self.inputs = list(names.values())
        # Qualified, or SQLite would take the name of an absent column for a string.
        self.reading = {
            name: dialect.read(f"source.{dialect.name(schema.names[at])}", schema.columns[at])
            for at, name in names.items()
        } | {alias: f"source.{dialect.name(name)}" for alias, name in self.kept.items()}
        self.last = ".".join(map(dialect.name, table)) + " AS source"

    def define(self, name: str, body: str, header: str = " AS") -> str:
        self._steps.append(f"{self._prefix}{name}{header} (\n{body}\n)")
        return self.named(name)

    def named(self, name: str) -> str:
        return self._prefix + name

    def selection(self, columns: Mapping[str, str], source: str) -> str:
        if len(columns) > self.dialect.max_columns:
            raise ValueError(
                f"This query needs {len(columns):,} columns, and {self.dialect.title}'s limit is "
                f"{self.dialect.max_columns:,}. Use fewer classes or columns, or the dialect 'duckdb'."
            )
        items = [name if name == value else f"{value} AS {name}" for name, value in columns.items()]
        return "  SELECT\n    " + ",\n    ".join(items or ["1 AS _nothing"]) + f"\n  FROM {source}"

    def step(self, name: str, columns: Mapping[str, str], carried: Sequence[str] = ()) -> None:
        """Select new columns from the last step, and pass on those `carried` and those the user keeps."""
        passed = {name: name for name in (*carried, *self.kept) if name not in columns}
        self.last = self.define(
            name, self.selection({**columns, **passed}, f"{self.last} {self.dialect.fence}".strip())
        )

    def finish(self, outputs: Sequence[tuple[str, str]]) -> str:
        taken = {self.dialect.identity(name) for name, _ in outputs}
        columns = {self.dialect.name(name): value for name, value in outputs}
        for alias, name in self.kept.items():
            while self.dialect.identity(name) in taken:
                name = "data_" + name
            taken.add(self.dialect.identity(name))
            columns[self.dialect.name(name)] = alias
        steps = ",\n".join(self._steps)
        order = "\n  ORDER BY _row" if self.recursive else ""
        result = self.selection(columns, self.last).lstrip()
        return f"WITH {'RECURSIVE ' * self.recursive}{steps}\n{result}{order}\n"


def _can_stay(name: str) -> bool:
    # SQLite renames a subquery's column that is called true or false.
    return not name.startswith("_") and name.lower() not in ("true", "false")


def _check_distinct(dialect: Dialect, schema: Schema, used: Sequence[int]) -> None:
    wanted = {dialect.identity(schema.names[at]): schema.names[at] for at in used}
    for name in schema.names:
        if (twin := wanted.get(dialect.identity(name), name)) != name:
            raise ValueError(
                f"{dialect.title} takes the columns {name!r} and {twin!r} for the same one. "
                "Rename one and fit again."
            )


def output_names(dialect: Dialect, targets: Sequence[Target]) -> list[str]:
    """A prediction for each target, then each class's probability. Numbers replace unusable names."""

    def usable(names: list[str]) -> bool:
        fit = all("\0" not in name and len(name.encode()) <= _LONGEST_NAME for name in names)
        return fit and len(set(map(dialect.identity, names))) == len(names)

    predictions = [f"prediction_{target.name}" for target in targets[1:]]
    if not usable(predictions):
        predictions = [f"prediction_{index}" for index in range(1, len(targets))]
    probabilities = [
        f"probability_{f'{target.name}_' * (len(targets) > 1)}{label}"
        for target in targets
        if target.classes is not None
        for label in target.classes.tolist()
    ]
    if not usable(probabilities):
        probabilities = [f"probability_{index}" for index in range(len(probabilities))]
    return ["prediction", *predictions, *probabilities]
