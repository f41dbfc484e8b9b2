"""How each database spells names and values, and how it reads a column as the model does."""

from __future__ import annotations

import math
from collections.abc import Sequence
from decimal import Decimal

from hornbeam.data.schema import Column, Level
from hornbeam.exports.conditions import level_type

_FLAGS = (["false", "true"], ["no", "yes"], ["f", "t"], ["n", "y"])


class Dialect:
    title: str
    double: str
    max_columns: int
    max_nesting = 100
    fence = ""
    """Ends a subquery so that its expressions are not copied into each place that uses them."""
    true, false = "TRUE", "FALSE"
    is_boolean = "typeof({}) = 'BOOLEAN'"

    def name(self, name: str) -> str:
        if not name or "\0" in name:
            raise ValueError(f"{self.title} cannot have {name!r} as a name. Rename it.")
        return '"' + name.replace('"', '""') + '"'

    def identity(self, name: str) -> bytes:
        """Equal for two names that the database takes to be the same."""
        return name.encode().lower()

    def text(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def constant(self, written: str) -> str:
        """A number as the query holds it."""
        return written

    def number(self, number: float) -> str:
        if math.isinf(number):
            return f"CAST('{'-' * (number < 0)}Infinity' AS {self.double})"
        return repr(number)

    def literal(self, value: Level) -> str:
        if isinstance(value, bool):
            return self.true if value else self.false
        if isinstance(value, str):
            return self.text(value)
        return str(value) if isinstance(value, int) else self.number(value)

    def levels(self, column: Column, codes: Sequence[int]) -> list[str]:
        levels = [column.levels[code] for code in codes]
        # One float among the levels makes the column a double, and the others must follow.
        is_real = not all(isinstance(level, str) for level in levels) and level_type(column) == "real"
        return [self.literal(float(level) if is_real else level) for level in levels]

    def among(self, value: str, literals: Sequence[str], negated: bool = False) -> str:
        if len(literals) == 1:
            return f"{value} {'<>' if negated else '='} {literals[0]}"
        return f"{value} {'NOT IN' if negated else 'IN'} ({', '.join(literals)})"

    def greatest(self, values: Sequence[str]) -> str:
        return values[0] if len(values) == 1 else f"GREATEST({', '.join(values)})"

    def as_double(self, value: str) -> str:
        return f"CAST({value} AS {self.double})"

    def read(self, source: str, column: Column) -> str:
        """A double or one of the column's levels, with NULL for every gap and unseen level."""
        if column.kind == "number":
            return self.read_number(source)
        if not column.is_category:
            return self.as_double(self.read_microseconds(source, column))
        kind = level_type(column)
        if kind == "boolean":
            source = self.read_boolean(source)
        elif kind == "real":
            source = self.read_number(source)
        elif kind == "text":
            source = self.read_text(self._spelled_flag(source, column))
        elif kind == "integer":
            source = self.read_integer(source)
        else:
            self.check_mixed(column)
        known = self.among(source, self.levels(column, range(len(column.levels))))
        return f"CASE WHEN {known} THEN {source} END"

    def _spelled_flag(self, source: str, column: Column) -> str:
        """Loading a file makes booleans of its yes and no, which would all pass as unseen levels."""
        words = sorted(map(str, column.levels[:3]), key=str.lower)
        if [word.lower() for word in words] not in _FLAGS:
            return source
        no, yes = map(self.text, words)
        text, is_boolean = f"CAST({source} AS TEXT)", self.is_boolean.format(source)
        return (
            f"CASE WHEN {is_boolean} AND {text} = '{self.true.lower()}' THEN {yes} "
            f"WHEN {is_boolean} AND {text} = '{self.false.lower()}' THEN {no} ELSE {text} END"
        )

    def read_number(self, source: str) -> str:
        # NaN is a gap, but these databases sort it above infinity.
        return f"NULLIF({self.as_double(source)}, 'NaN')"

    def read_integer(self, source: str) -> str:
        return source

    def read_text(self, source: str) -> str:
        return f'CAST({source} AS TEXT) COLLATE "C"'  # A column's own collation could merge levels.

    def read_boolean(self, source: str) -> str:
        return f"CAST({source} AS BOOLEAN)"

    def read_microseconds(self, source: str, column: Column) -> str:
        raise NotImplementedError

    def check_mixed(self, column: Column) -> None:
        raise ValueError(
            f"Column {column.name!r} has both text and numbers as levels, which no {self.title} column can "
            "hold. Convert it to text and fit again."
        )


class DuckDB(Dialect):
    title, double, max_columns = "DuckDB", "DOUBLE", 2**31

    def text(self, text: str) -> str:
        parts = [Dialect.text(self, part) for part in text.split("\0")]
        return parts[0] if len(parts) == 1 else f"({' || chr(0) || '.join(parts)})"

    def number(self, number: float) -> str:
        # Without an exponent it would be a DECIMAL, whose conversion can miss the nearest double.
        written = super().number(number)
        return written if math.isinf(number) or "e" in written else written + "e0"

    def among(self, value: str, literals: Sequence[str], negated: bool = False) -> str:
        if len(literals) < 5:
            return super().among(value, literals, negated)
        # A longer IN, and list_contains too, becomes a join, which shuffles the rows.
        position = f"list_position([{', '.join(literals)}], {value})"
        return f"{value} IS NOT NULL AND COALESCE({position}, 0) = 0" if negated else f"{position} > 0"

    def read_microseconds(self, source: str, column: Column) -> str:
        return f"epoch_us({source})"


class PostgreSQL(Dialect):
    title, double, max_columns, fence = "PostgreSQL", "DOUBLE PRECISION", 1664, "OFFSET 0"
    is_boolean = "pg_typeof({}) = 'boolean'::regtype"

    def identity(self, name: str) -> bytes:
        return name.encode()[:63].decode(errors="ignore").encode()

    def text(self, text: str) -> str:
        if "\0" in text:
            raise ValueError(
                f"PostgreSQL cannot hold the NUL character in {text!r}. Remove it and fit again."
            )
        # The E form means the same whatever standard_conforming_strings is.
        return "E" + super().text(text.replace("\\", "\\\\")) if "\\" in text else super().text(text)

    def read_boolean(self, source: str) -> str:
        return super().read_boolean(f"CAST({source} AS TEXT)")  # A BIGINT of 0 or 1 has no direct cast.

    def read_microseconds(self, source: str, column: Column) -> str:
        return f"EXTRACT(EPOCH FROM {source}) * 1000000"


class SQLite(Dialect):
    title, double, max_columns, fence = "SQLite", "REAL", 2000, "LIMIT -1 OFFSET 0"
    max_nesting = 14  # Before version 3.46 its parser has a stack of 100, and each CASE takes five places.
    true, false = "1", "0"  # TRUE would mean a column of that name, if there were one.
    is_boolean = "typeof({}) = 'integer'"

    def text(self, text: str) -> str:
        parts = [Dialect.text(self, part) for part in text.split("\0")]
        return parts[0] if len(parts) == 1 else f"({' || char(0) || '.join(parts)})"

    def number(self, number: float) -> str:
        """SQLite can misread the last bit of a decimal, so those that could suffer are written as ratios."""
        if math.isinf(number):
            return "-9e999" if number < 0 else "9e999"
        decimal = Decimal(repr(number))
        if decimal == Decimal(number) and len(repr(number)) < 16 and "e" not in repr(number):
            return self.constant(repr(number))
        places = -int(decimal.as_tuple().exponent)
        if 0 < places <= 18 and abs(digits := int(decimal.scaleb(places))) < 2**53:
            return f"({self.constant(f'{digits}.0')} / {10**places})"
        fraction, exponent = math.frexp(number)
        whole, rest = divmod(abs(exponent - 53), 62)
        factors = [2**rest] * (rest > 0) + [2**62] * whole
        scaling = "".join(f" {'/' if exponent < 53 else '*'} {factor}" for factor in factors)
        return f"({self.constant(f'{int(fraction * 2**53)}.0')}{scaling} /* {number!r} */)"

    def greatest(self, values: Sequence[str]) -> str:
        if len(values) > 100:  # A function takes 127 arguments.
            values = [self.greatest(values[start : start + 100]) for start in range(0, len(values), 100)]
        return values[0] if len(values) == 1 else f"MAX({', '.join(values)})"

    def read_number(self, source: str) -> str:
        return self.as_double(f"NULLIF({source}, '')")  # Importing a CSV file leaves '' for a gap.

    def read_integer(self, source: str) -> str:
        return f"CAST(NULLIF({source}, '') AS NUMERIC)"

    def read_text(self, source: str) -> str:
        return f"CAST({source} AS TEXT) COLLATE BINARY"

    def read_boolean(self, source: str) -> str:
        return (
            f"CASE lower({source}) WHEN 'true' THEN 1 WHEN 'false' THEN 0 ELSE {self.read_number(source)} END"
        )

    def read_microseconds(self, source: str, column: Column) -> str:
        if column.kind == "duration":
            return f"NULLIF({source}, '')"
        # SQLite's date functions round to milliseconds, so the fraction of a second is read apart.
        point = f"instr({source} || '.', '.')"
        rest = f"substr({source}, {point} + 1)"
        zone = f"ltrim({rest}, '0123456789')"
        digits = f"substr({rest}, 1, length({rest}) - length({zone}))"
        day = "'1970-01-01 ' || " if column.kind == "time" else ""
        seconds = f"strftime('%s', {day}substr({source}, 1, {point} - 1) || {zone})"
        return f"{seconds} * 1000000 + substr({digits} || '000000', 1, 6)"

    def check_mixed(self, column: Column) -> None:
        """A column with no declared type holds anything."""


class LargeSQLite(SQLite):
    """SQLite compares each bare constant with all before it, but passes over those inside a function."""

    def constant(self, written: str) -> str:
        return f"ifnull({written}, 0)"


DIALECTS = {"duckdb": DuckDB(), "sqlite": SQLite(), "postgresql": PostgreSQL()}


def dialect_for(name: str, n_nodes: int) -> Dialect:
    if name not in DIALECTS:
        raise ValueError(f"dialect must be one of {', '.join(map(repr, DIALECTS))}, but is {name!r}.")
    return LargeSQLite() if name == "sqlite" and n_nodes > 5000 else DIALECTS[name]
