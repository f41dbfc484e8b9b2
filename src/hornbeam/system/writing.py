"""Files are written whole or not at all."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]


def _is_stream(path: PathLike) -> bool:
    return os.path.exists(path) and not os.path.isfile(path)


def check_writable(path: PathLike) -> None:
    """Call it before long work whose result goes to `path`."""
    if not os.fspath(path):
        raise FileNotFoundError("Cannot write a file whose name is empty. Give a file name.")
    if os.path.isdir(path) or os.fspath(path).endswith(("/", os.sep)):
        raise IsADirectoryError(f"Cannot write {path}: it is a folder. Give a file name.")
    if _is_stream(path):
        return
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
        raise PermissionError(f"Cannot write {path}: it or its folder is read-only. Choose another place.")


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block succeeds."""
    check_writable(path)
    if _is_stream(path):
        yield Path(path)  # A pipe or a device must be written to, not replaced.
        return
    target = Path(os.path.realpath(path))
    scratch = target.with_name(f".hornbeam-{os.urandom(6).hex()}{target.suffix}")
    try:
        scratch.touch()
        if target.exists():
            shutil.copymode(target, scratch)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")
