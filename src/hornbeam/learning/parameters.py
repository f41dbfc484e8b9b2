"""What each parameter may be. A name means the same on every estimator that has it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np


class Rule(NamedTuple):
    wording: str
    accepts: Callable[[Any], bool]


def is_int(value: Any) -> bool:
    return isinstance(value, int | np.integer)


def _ints(least: int, most: float = math.inf) -> Rule:
    wording = f"an int in the range [{least}, {most}{')' if most == math.inf else ']'}"
    return Rule(wording, lambda value: is_int(value) and least <= value <= most)


def _floats(interval: str, or_ints: bool = True) -> Rule:
    least, most = map(float, interval[1:-1].split(","))

    def accepts(value: Any) -> bool:
        if not isinstance(value, float | Real) or (is_int(value) and not or_ints):
            return False
        number = float(value)
        return (
            least < number < most
            or (number, interval[0]) == (least, "[")
            or (number, interval[-1]) == (most, "]")
        )

    return Rule(f"a float in the range {interval}", accepts)


def words(*options: str) -> Rule:
    return Rule(" or ".join(map(repr, options)), lambda value: isinstance(value, str) and value in options)


_NONE = Rule("None", lambda value: value is None)
_FLAG = (Rule("True or False", lambda value: isinstance(value, bool | np.bool_)),)
_LIST = Rule("a list", lambda value: isinstance(value, Iterable) and not isinstance(value, str))
_DICT = Rule("a dict", lambda value: isinstance(value, Mapping))
_NOT_NEGATIVE = _floats("[0.0, inf)")
_SHARE = _floats("(0.0, 1.0]", or_ints=False)

RULES: dict[str, tuple[Rule, ...]] = {
    "alpha": (words("auto", "cv", "1se"), _floats("[0.0, inf]")),
    "bootstrap": _FLAG,
    "categorical_features": (words("from_dtype"), _LIST, _NONE),
    "categorical_split": (words("subset", "one-vs-rest"),),
    "ccp_alpha": (_NOT_NEGATIVE,),
    "class_weight": (
        _NONE,
        words("balanced"),
        _DICT,
        Rule("a list of dicts", lambda v: isinstance(v, list) and all(map(_DICT.accepts, v))),
    ),
    "confidence": (_floats("(0.0, 0.5]"),),
    "costs": (_NONE, _DICT),
    "cp": (_NOT_NEGATIVE,),
    "cv": (_NONE, _ints(2), Rule("a splitter", lambda value: hasattr(value, "get_n_splits")), _LIST),
    "l2_regularization": (_NOT_NEGATIVE,),
    "learning_rate": (_NOT_NEGATIVE,),
    "max_bins": (_ints(2, 255), _NONE),
    "max_depth": (_ints(1), _NONE),
    "max_features": (_NONE, _ints(1), _SHARE, words("sqrt", "log2")),
    "max_leaf_nodes": (_ints(2), _NONE),
    "max_samples": (_NONE, _ints(1), _floats("(0.0, inf)", or_ints=False)),
    "min_gain": (_NOT_NEGATIVE,),
    "min_impurity_decrease": (_NOT_NEGATIVE,),
    "min_samples_leaf": (_ints(1), _floats("(0.0, 1.0)", or_ints=False)),
    "min_samples_split": (_ints(2), _SHARE),
    "min_validation_gain": (_NONE, _floats("(-inf, inf)")),
    "min_weight_fraction_leaf": (_floats("[0.0, 0.5]"),),
    "missing": (words("learned", "surrogate"),),
    "monotonic_cst": (_NONE, _LIST),
    "n_estimators": (_ints(1),),
    "n_iter_no_change": (_NONE, _ints(1)),
    "n_jobs": (_NONE, Rule("an int other than 0", lambda value: is_int(value) and value != 0)),
    "n_leaves": (_ints(1),),
    "oob_score": (*_FLAG, Rule("a function", callable)),
    "pruning": (_NONE, words("cost-complexity", "error-based", "reduced-error")),
    "random_state": (_NONE, _ints(0), Rule("a RandomState", lambda value: hasattr(value, "random"))),
    "risk": (_NONE, words("error", "impurity")),
    "shrinkage": (words("cv"), _NOT_NEGATIVE),
    "splitter": (words("best", "random"),),
    "subsample": (_floats("(0.0, 1.0]"),),
    "subtree_raising": _FLAG,
    "tol": (_NOT_NEGATIVE,),
    "validation_fraction": (_floats("(0.0, 1.0)"),),
    "variant": (words("j48", "textbook"),),
    "verbose": (_ints(0),),
    "warm_start": _FLAG,
}


def check(
    values: Mapping[str, Any], owner: str, own_rules: Mapping[str, tuple[Rule, ...]] | None = None
) -> None:
    for name, value in values.items():
        rules = own_rules[name] if own_rules and name in own_rules else RULES[name]
        for rule in rules:
            if rule.accepts(value):
                break
        else:
            wanted = " or ".join(rule.wording for rule in rules)
            raise ValueError(f"The {name!r} parameter of {owner} must be {wanted}. Got {value!r} instead.")


def or_none(name: str) -> tuple[Rule, ...]:
    return (*RULES[name], _NONE)


def seed_of(random_state: Any) -> int:
    if is_int(random_state):
        return int(random_state) % 2**63
    return int((np.random if random_state is None else random_state).random() * 2**53)


def count_of(value: Any, n_rows: int, least: int = 1) -> int:
    """A number of rows, given as a count or as a share of `n_rows`."""
    return int(value) if is_int(value) else max(least, math.ceil(value * n_rows))


def feature_count(max_features: Any, n_columns: int) -> int:
    if max_features is None:
        return n_columns
    if isinstance(max_features, str):
        return max(1, int(math.sqrt(n_columns) if max_features == "sqrt" else math.log2(n_columns)))
    return (
        min(int(max_features), n_columns) if is_int(max_features) else max(1, int(max_features * n_columns))
    )
