"""From a path to a `Source`: standard input, gzip, and the choice of format by content."""

from __future__ import annotations

import gzip
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import IO, Any

from hornbeam.data.schema import did_you_mean
from hornbeam.files import delimited, stored
from hornbeam.files.layout import Expected
from hornbeam.files.options import ReadOptions
from hornbeam.files.source import Source
from hornbeam.system.writing import PathLike

Paths = PathLike | Sequence[PathLike]
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def path_list(paths: Paths) -> list[str]:
    if hasattr(paths, "read"):  # Its lines would be taken for paths.
        raise TypeError("Give the file's path, not an open file.")
    found = [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if not found:
        raise ValueError("Give at least one file to read.")
    return found


@contextmanager
def open_source(path: str, options: ReadOptions, expected: Expected) -> Iterator[Source]:
    source = Source("standard input" if path == "-" else path)
    with ExitStack() as stack:
        stream: Any = sys.stdin.buffer if path == "-" else stack.enter_context(_open(path))
        if path == "-" or not stream.seekable():
            # Every format looks ahead and then starts again, which a pipe cannot do.
            spool = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(stream, spool)
            stream = spool
        try:
            if _start(stream).startswith(b"\x1f\x8b"):
                stream = stack.enter_context(gzip.GzipFile(fileobj=stream, mode="rb"))
            start = _start(stream)
            if start.startswith(_WORKBOOKS):
                stored.read_workbook(source, stream, options, expected)
            elif options.sheet is not None:
                raise ValueError(f"{source.label} is not a workbook, so the sheet option does not apply.")
            elif start.startswith(b"PAR1\x15") or path.lower().endswith(".parquet"):
                stored.read_parquet(source, stream)
            else:
                text = stack.enter_context(delimited.decoded(source, stream, options))
                if re.match(rb"(\xef\xbb\xbf)?(\s|%[^\n]*\n)*@relation\s", start, re.I):
                    stored.read_arff(source, text)
                else:
                    delimited.read_delimited(source, text, options, expected)
            yield source
        except UnicodeError as error:
            raise ValueError(
                f"{source.label} is not {getattr(error, 'encoding', options.encoding)} text throughout. "
                "Set the encoding option, for example to windows-1252 or gbk."
            ) from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise ValueError(f"{source.label} is a damaged or unfinished gzip file: {error}.") from None


def missing_file(path: str) -> FileNotFoundError:
    folder, name = os.path.split(path)
    others = os.listdir(folder or ".") if os.path.isdir(folder or ".") else []
    return FileNotFoundError(f"There is no file {path}.{did_you_mean(name, others)}")


def _open(path: str) -> IO[bytes]:
    if os.path.isdir(path):
        raise IsADirectoryError(f"{path} is a folder. Name the file or files in it.")
    if not os.path.exists(path):
        raise missing_file(path)
    return open(path, "rb")


def _start(stream: IO[bytes]) -> bytes:
    stream.seek(0)
    start = stream.read(2**16)
    stream.seek(0)
    return start
