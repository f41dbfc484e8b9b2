"""Reads a printed rule as docs/views.md describes it, knowing nothing of the tree or of the views' code."""

import re

_NUMBER = r"-?(?:inf|[\d.]+(?:e[-+]\d+)?)"


def _comparison(text, row):
    """A comparison is false for a missing value, which is None."""
    if found := re.fullmatch(rf"({_NUMBER}) < (\w+) ≤ ({_NUMBER})", text):
        return row[found[2]] is not None and float(found[1]) < row[found[2]] <= float(found[3])
    name, operator, operand = re.fullmatch(r"(\w+) (is|≤|>|=|≠|in|not in) (.*)", text).groups()
    value = row[name]
    if operator == "is":
        return {"missing": value is None, "not missing": value is not None, "anything": True}[operand]
    if value is None:
        return False
    if operator in "≤>":
        return (value <= float(operand)) == (operator == "≤")
    return (str(value) in operand.strip("{}").split(", ")) == (operator in ("=", "in"))


def _column(text):
    return re.match(rf"\(?(?:{_NUMBER} < )?(\w+)", text)[1]


def _holds(text, row):
    """Comparisons joined by "and", "or" and brackets, with Python's precedence."""
    words, column = [], None
    for token in filter(None, re.split(r"(\(|\)| and | or )", text)):
        if token in ("(", ")", " and ", " or "):
            words.append(token)
        elif token == "missing":
            words.append(str(row[column] is None))
        else:
            column = _column(token)
            words.append(str(_comparison(token, row)))
    return eval("".join(words))


def selects(rule, row):
    """Returns "no", "whole" or "part"."""
    if rule == "all rows":
        return "whole"
    conditions, _, asides = rule.removesuffix("]").partition(" [")
    excused, in_part = set(), False
    for aside in filter(None, asides.split("; ")):
        head, _, tail = aside.partition(": ")
        if head in ("may be missing", "in part if missing"):
            missing = {name for name in tail.split(", ") if row[name] is None}
            excused |= missing
            in_part |= bool(missing) and head.startswith("in part")
        elif _holds(case := head.removeprefix("in part ").removeprefix("if "), row):
            excused.add(_column(case))
            in_part |= not tail
            if tail and not _holds(tail, row):
                return "no"
    if all(_column(term) in excused or _holds(term, row) for term in conditions.split(" and ")):
        return "part" if in_part else "whole"
    return "no"
