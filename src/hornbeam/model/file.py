"""The model file: one versioned JSON document (see docs/model-file.md)."""

from __future__ import annotations

import codecs
import json
import os
import zlib
from typing import Any

import msgspec
import numpy as np

from hornbeam.data.schema import Column, Kind, Schema, Target
from hornbeam.model.file_trees import Count, Record, add_to_checksum, read_tree, spell_tree
from hornbeam.model.file_values import Number, read, spell, spell_number, spell_numbers
from hornbeam.model.model import Model, Pruning
from hornbeam.model.validation import check_model, check_schema, located, require
from hornbeam.system import limits
from hornbeam.system.writing import PathLike, replacing

FORMAT = "hornbeam-model"
VERSION = 1

# What a bad document can raise on its way to being a model. msgspec's errors are ValueErrors.
_FAULTS = (ValueError, TypeError, ArithmeticError, RecursionError)


class _Stamp(msgspec.Struct):
    """The entries that every version of the format has."""

    format: Any = None
    version: Any = None


class _ColumnRecord(Record):
    name: str
    kind: Kind = "number"
    levels: list[Any] = msgspec.field(default_factory=list)
    whole: bool = False
    timezone: str | None = None
    spelling: dict[str, str] = msgspec.field(default_factory=dict)


class _TargetRecord(Record):
    name: str
    classes: Any = None
    tie_order: list[Count] = msgspec.field(default_factory=list)
    n_declared: Count = 0
    spelling: dict[str, str] = msgspec.field(default_factory=dict)


class _PruningRecord(Record):
    risk: str
    alpha: Number
    cv_error: list[Number] | None
    cv_standard_error: list[Number] | None


class _Description(Record):
    """All of a model but its trees."""

    estimator: str
    parameters: dict[str, Any]
    criterion: str
    shrinkage: Number
    named: bool
    columns: list[_ColumnRecord]
    targets: list[_TargetRecord]
    costs: list[list[Number]] | None
    baseline: list[Number] | None
    pruning: _PruningRecord | None
    notes: dict[str, Any]


class _Document(Record, kw_only=True):
    """Trees stay as text until their turn, so that only one is ever held as Python numbers."""

    format: str
    version: int
    checksum: int | None = None
    model: msgspec.Raw
    trees: list[msgspec.Raw]
    grown: msgspec.Raw = msgspec.Raw()


def save_model(model: Model, path: PathLike) -> None:
    """Write the whole file or nothing. The same model always gives the same bytes."""
    try:
        check_model(model)  # Better to hear now than when the file is needed.
        description = msgspec.json.encode(_describe(model))
    except ValueError as fault:
        raise ValueError(f"Cannot save the model to {path}: {fault}.") from None
    document = _Document(
        format=FORMAT,
        version=VERSION,
        checksum=_checksum(description, model),
        model=msgspec.Raw(b"\n" + description),
        trees=[spell_tree(tree) for tree in model.trees],
    )
    if model.pruning is not None:
        document.grown = spell_tree(model.pruning.grown)
    text = msgspec.json.encode(document)
    limits.MODEL_FILE_BYTES.check(len(text) + 1, "The model's file")
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.writelines([text, b"\n"])


def load_model(path: PathLike) -> Model:
    """Raises ValueError unless the file holds a sound model. Nothing in the file is ever run."""
    with open(os.fspath(path), "rb") as file:
        limits.MODEL_FILE_BYTES.check(os.fstat(file.fileno()).st_size, f"The model file {path}")
        start = file.read(4096).removeprefix(codecs.BOM_UTF8)
        # A table passed by mistake may be large, and its first character gives it away.
        text = start + file.read() if start.lstrip().startswith(b"{") else start
    return parse_model(text, str(path))


def parse_model(text: bytes, name: str) -> Model:
    """The model in the bytes of a file, which messages call `name`."""
    stranger = f"{name} is not a Hornbeam model file. Give a file written by save() or by `hornbeam fit -o`."
    remedy = "Restore it from a copy, or save the model again."
    require(text and not text.isspace(), f"{name} is empty. {remedy}")
    try:
        stamp = msgspec.json.decode(text, type=_Stamp)
    except _FAULTS as fault:
        require(text.lstrip().startswith(b"{"), stranger)
        raise ValueError(f"{name} is damaged or cut short: {fault}. {remedy}") from None
    require(stamp.format == FORMAT, stranger)
    if type(stamp.version) is int and stamp.version > VERSION:
        raise ValueError(
            f"{name} is in version {stamp.version} of the model format, which is newer than the version "
            f"{VERSION} that this Hornbeam reads. Upgrade Hornbeam."
        )
    try:
        document = msgspec.json.decode(text, type=_Document)
        model = _read_model(document)
        is_intact = document.checksum is None or document.checksum == _checksum(bytes(document.model), model)
    except _FAULTS as fault:
        raise ValueError(f"{name} is damaged: {str(fault).rstrip('.'):.400}. {remedy}") from None
    if not is_intact:
        raise ValueError(
            f"{name} is damaged or was edited: its contents do not match its checksum. {remedy} "
            'If you changed it on purpose, delete its "checksum" entry.'
        )
    return model


def _checksum(description: bytes, model: Model) -> int:
    canonical = json.dumps(msgspec.json.decode(description), sort_keys=True, separators=(",", ":"))
    checksum = zlib.crc32(canonical.encode())
    for tree in model.trees if model.pruning is None else (*model.trees, model.pruning.grown):
        checksum = add_to_checksum(tree, checksum)
    return checksum


def _spelt(array: np.ndarray | None) -> list[Any] | None:
    return None if array is None else spell_numbers(array)


def _floats(items: list[Any] | None) -> np.ndarray | None:
    return None if items is None else np.array(items, np.float64)


def _describe_pruning(pruning: Pruning) -> _PruningRecord:
    errors = _spelt(pruning.cv_error), _spelt(pruning.cv_standard_error)
    return _PruningRecord(str(pruning.risk), spell_number(pruning.alpha), *errors)


def _describe(model: Model) -> _Description:
    schema = model.schema
    return _Description(
        estimator=model.estimator,
        parameters=spell(model.parameters),
        criterion=str(model.criterion),
        shrinkage=spell_number(model.shrinkage),
        named=bool(schema.named),
        columns=[
            _ColumnRecord(
                str(c.name), c.kind, list(map(spell, c.levels)), bool(c.whole), c.timezone, dict(c.spelling)
            )
            for c in schema.columns
        ],
        targets=[
            _TargetRecord(
                str(t.name),
                spell(t.classes),
                list(map(int, t.tie_order)),
                int(t.n_declared),
                dict(t.spelling),
            )
            for t in schema.targets
        ],
        costs=None if model.costs is None else [spell_numbers(row) for row in model.costs],
        baseline=_spelt(model.baseline),
        pruning=None if model.pruning is None else _describe_pruning(model.pruning),
        notes=spell(model.notes),
    )


def _read_schema(description: _Description) -> Schema:
    columns = tuple(
        Column(c.name, c.kind, tuple(map(read, c.levels)), c.whole, c.timezone, c.spelling)
        for c in description.columns
    )
    targets = tuple(
        Target(t.name, read(t.classes), tuple(t.tie_order), t.n_declared, t.spelling)
        for t in description.targets
    )
    require(all(isinstance(t.classes, np.ndarray | None) for t in targets), "the classes are not an array")
    schema = Schema(columns, targets, description.named)
    check_schema(schema)
    return schema


def _read_model(document: _Document) -> Model:
    require(document.version == VERSION, f"there is no version {document.version} of the format")
    description = msgspec.json.decode(document.model, type=_Description)
    schema, record = _read_schema(description), description.pruning
    width = schema.width if description.baseline is None else 1
    trees, pruning = [], None
    for index, text in enumerate(document.trees):
        with located(f"tree {index}"):
            trees.append(read_tree(text, width))
    require((record is None) == (len(document.grown) == 0), "a pruning record and its grown tree go together")
    if record is not None:
        with located("the pruning record"):
            errors = _floats(record.cv_error), _floats(record.cv_standard_error)
            pruning = Pruning(read_tree(document.grown, width), record.risk, float(record.alpha), *errors)
    parameters, notes = read(description.parameters), read(description.notes)
    require(isinstance(parameters, dict) and isinstance(notes, dict), "the parameters or notes have no names")
    model = Model(
        schema=schema,
        trees=tuple(trees),
        estimator=description.estimator,
        parameters=parameters,
        criterion=description.criterion,
        shrinkage=float(description.shrinkage),
        costs=_floats(description.costs),
        baseline=_floats(description.baseline),
        pruning=pruning,
        notes=notes,
    )
    check_model(model)
    return model
