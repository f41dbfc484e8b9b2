"""The files that a command names: patterns are expanded, and outputs are checked before the long work."""

from __future__ import annotations

import glob
import os
import stat
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress

from hornbeam.system import writing

_OTHER_TABLES = (".tsv", ".xlsx", ".xls", ".ods", ".parquet", ".arff", ".gz", ".zip")
_PICTURES = (".svg", ".png", ".pdf", ".jpg", ".jpeg")


def expanded(patterns: Iterable[str]) -> list[str]:
    """Patterns that the shell left alone, because they were quoted or it is Windows's."""
    paths: list[str] = []
    for pattern in patterns:
        if os.path.exists(pattern) or not set(pattern) & set("*?["):
            paths.append(pattern)
        elif found := sorted(glob.glob(pattern, recursive=True)):
            paths += found
        else:
            raise FileNotFoundError(f"No file matches {pattern}.")
    seen: dict[object, str] = {}
    for path in paths:
        identity = _identity(path) or path
        if identity in seen:
            raise ValueError(f"{path} is given twice, so its rows would count twice. Name it once.")
        seen[identity] = path
    return paths


def label(paths: Sequence[str]) -> str:
    if len(paths) > 1:
        return f"{len(paths):,} files"
    return "standard input" if paths[0] == "-" else paths[0]


def _identity(path: str) -> object:
    """What is equal for two names of one file, through links too. None for a pipe or a device."""
    with suppress(OSError, ValueError):
        found = os.fstat(sys.stdin.fileno()) if path == "-" else os.stat(path)
        return (found.st_dev, found.st_ino) if stat.S_ISREG(found.st_mode) else None
    return None if path == "-" else os.path.realpath(path)


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    taken = {_identity(path): f"the input {label([path])}" for path in inputs if path is not None}
    for path in outputs:
        if path is None or path == "-":
            continue
        identity = _identity(path)
        if identity is not None and identity in taken:
            raise ValueError(f"Writing {path} would overwrite {taken[identity]}. Choose another name.")
        writing.check_writable(path)
        taken[identity] = f"the other output, {path}"


def check_apart(training: Iterable[str], others: Iterable[str]) -> None:
    seen = {_identity(path) or path for path in training}
    for path in others:
        if (_identity(path) or path) in seen:
            raise ValueError(
                f"{label([path])} is given twice. Training, validation and test rows must be different rows."
            )
        seen.add(_identity(path) or path)


def check_picture(path: str | None) -> None:
    if path is not None:
        from hornbeam.views.picture import format_of

        format_of(path)


def check_text_name(path: str | None, as_json: bool) -> None:
    """Text under such a name would look like a damaged file to whatever opens it."""
    if path is not None and path.lower().endswith(
        (*_OTHER_TABLES, *(() if as_json else (".json", ".jsonl")))
    ):
        raise ValueError(f"Predictions are written as CSV, which {path} would not be. End its name in .csv.")


def check_documents(*outputs: str | None) -> None:
    """For models and reports. A table's name here is a slip, as in `fit -o *.csv`, and would destroy it."""
    for path in filter(None, outputs):
        if path == "-" or path.lower().endswith((".csv", *_OTHER_TABLES, *_PICTURES)):
            raise ValueError(
                f"Cannot write {path}: name a model like model.json, and a report like report.html."
                + " For a picture, use --plot." * path.lower().endswith(_PICTURES)
            )


def check_export_name(path: str | None, form: str) -> None:
    """Likewise: the name of a table or of another model is a slip that would destroy it."""
    if path is not None and path.lower().endswith((".csv", ".json", *_OTHER_TABLES, *_PICTURES)):
        raise ValueError(f"Cannot write {path}: name this export like model.{form.replace('python', 'py')}.")


def written(*outputs: str | None) -> list[str]:
    files = [path for path in outputs if path not in (None, "-")]
    return [f"Wrote {', '.join(map(str, files))}."] if files else []
