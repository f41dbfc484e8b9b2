"""The parts of an exported module: its public functions, its trees, and the helpers that they call."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator

import numpy as np

from hornbeam.data.schema import Column
from hornbeam.exports.conditions import level_type, used_columns
from hornbeam.exports.python import prelude
from hornbeam.exports.python.trees import blending_tree, literal, whole_tree
from hornbeam.model.model import TIE, Model

_OPENING = '''"""A model exported by Hornbeam. Call predict(row).

A row is a dict with the names in COLUMNS, or a sequence in that order. None and NaN are missing values,
and so is a level that the model never saw.
"""

from __future__ import annotations

'''


def to_python(model: Model) -> str:
    """Source that defines `predict(row)`, with `predict_proba` for a classifier and `leaf` for one tree."""
    used = [model.schema.columns[position] for position in used_columns(model)]
    imports = ["math"]
    if any(column.kind not in ("number", "category") for column in used):
        imports = ["datetime", "math", "zoneinfo"]
    parts = [
        _OPENING
        + "".join(f"import {name}\n" for name in imports)
        + "from typing import Any\n\n"
        + "\n".join(_constants(model)),
        *_public_functions(model),
        *("\n".join(_tree(model, index)) for index in range(len(model.trees))),
        "\n".join(_estimates(model)),
        *(inspect.getsource(helper).rstrip() for helper in _helpers(model, used)),
        "\n".join(_tables(model, used)),
    ]
    return "\n\n\n".join(parts) + "\n"


def _constants(model: Model) -> Iterator[str]:
    yield f"COLUMNS = {model.schema.names!r}"
    if model.schema.is_classification:
        labels = [target.labels.tolist() for target in model.schema.targets]
        yield f"CLASSES = {literal(labels[0] if len(labels) == 1 else labels)}"


def _public_functions(model: Model) -> Iterator[str]:
    def per_target(name: str, summary: str, values: list[str]) -> str:
        if len(values) > 1:
            summary += ", for each target"
        returned = (
            values[0] if len(values) == 1 else "[\n" + "".join(f"        {v},\n" for v in values) + "    ]"
        )
        return (
            f'def {name}(row):\n    """{summary}."""\n    estimates = _estimates(row)\n    return {returned}'
        )

    schema = model.schema
    if schema.is_classification:
        decisions, tables = [], []
        for index, (target, part) in enumerate(zip(schema.targets, schema.target_slices, strict=True)):
            alone = len(schema.targets) == 1
            classes = "CLASSES" if alone else f"CLASSES[{index}]"
            estimates = "estimates" if alone else f"estimates[{part.start}:{part.stop}]"
            gains = "None" if model.costs is None else "_GAINS"
            decisions.append(f"{classes}[_decide({estimates}, {list(target.tie_order)}, {TIE!r}, {gains})]")
            tables.append(f"dict(zip({classes}, {estimates}))")
        yield per_target("predict", "The predicted class", decisions)
        yield per_target("predict_proba", "A dict from each class to its probability", tables)
    else:
        yield per_target("predict", "The predicted value", [f"estimates[{i}]" for i in range(schema.width)])
    if not model.is_ensemble:
        leaf, summary = "_tree_0(_read(row, COLUMNS, _READERS))", "The number of the row's leaf"
        if model.tree.blends:
            leaf = f"max({leaf}, key=lambda arrival: round(arrival[1] * 1e12))[0]"
            summary += "; for a blended row, the first of those that get most of it"
        yield f'def leaf(row):\n    """{summary}."""\n    return {leaf}'


def _tree(model: Model, index: int) -> Iterator[str]:
    tree, columns = model.trees[index], model.schema.columns
    if tree.blends:
        return blending_tree(f"_tree_{index}", tree, columns)
    notes = None if model.is_ensemble else model.node_predictions.tolist()
    return whole_tree(f"_tree_{index}", tree, columns, notes)


def _blends(model: Model) -> bool:
    return any(tree.blends for tree in model.trees)


def _estimates(model: Model) -> Iterator[str]:
    def answer(index: int) -> str:
        found = f"_tree_{index}(row)"
        return (
            f"_blend({found}, _ANSWERS[{index}])"
            if model.trees[index].blends
            else f"_ANSWERS[{index}][{found}]"
        )

    yield "def _estimates(row):"
    yield "    row = _read(row, COLUMNS, _READERS)"
    if not model.is_ensemble:
        yield f"    return {answer(0)}"
        return
    yield from (
        "    answers = [",
        *(f"        {answer(index)}," for index in range(len(model.trees))),
        "    ]",
    )
    if model.baseline is None:
        yield f"    scores = [0.0] * {model.schema.width}"
        yield "    for answer in answers:"
        yield "        scores = [score + answer[slot] for slot, score in enumerate(scores)]"
        yield "    return [score / len(answers) for score in scores]"
        return
    yield f"    scores = {literal(model.baseline.tolist())}"
    yield "    for index, answer in enumerate(answers):"
    yield "        scores[index % len(scores)] += answer[0]"
    if not model.schema.is_classification:
        yield "    return scores"
    else:
        logits = "scores" if len(model.baseline) == model.schema.width else "[0.0, *scores]"
        yield f"    return _softmax({logits})"


def _reader(column: Column) -> tuple[Callable, list[str]]:
    """The function that reads a column, and the source of its further arguments."""
    if column.kind == "number":
        return prelude._number, []
    if not column.is_category:
        return prelude._microseconds, [repr(column.kind), repr(column.timezone)]
    types = {"text": "(str,)", "mixed": "(str, int, float)"}.get(level_type(column), "(int, float)")
    return prelude._level, [f"{{{', '.join(map(literal, column.levels))}}}", types]


def _helpers(model: Model, used: list[Column]) -> Iterator[Callable]:
    yield prelude._read
    yield prelude._plain
    yield from dict.fromkeys(_reader(column)[0] for column in used)
    if _blends(model):
        yield prelude._arrivals
        yield prelude._blend
    if model.schema.is_classification:
        yield prelude._decide
        if model.baseline is not None:
            yield prelude._softmax


def _tables(model: Model, used: list[Column]) -> Iterator[str]:
    yield "_READERS = {"
    for column in used:
        read, settings = _reader(column)
        yield f"    {column.name!r}: [{', '.join([read.__name__, *settings])}],"
    yield "}"
    if model.costs is not None:
        yield "# For each prediction, minus its cost for each actual class, as a share of the greatest cost."
        yield f"_GAINS = {literal((-model.costs / model.costs.max()).T.tolist())}"
    yield "# For each tree, each leaf's probabilities, values, or part of a score."
    yield "_ANSWERS = ["
    for tree, answers in zip(model.trees, model.answers, strict=True):
        leaves = np.flatnonzero(tree.is_leaf)
        rows = zip(leaves.tolist(), answers[leaves].tolist(), strict=True)
        yield from ("    {", *(f"        {leaf}: {literal(row)}," for leaf, row in rows), "    },")
    yield "]"
