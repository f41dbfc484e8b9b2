"""The `hornbeam` command: how a run starts, and every way in which it can end."""

from __future__ import annotations

import gc
import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

import click

from hornbeam.cli import terminal
from hornbeam.cli.commands import hornbeam

FAILED, CLOSED_PIPE = 1, 141
_received: list[int] = []


def run(arguments: Sequence[str]) -> int:
    """Carry out one command and return its exit status. A user's mistake is a message, not a traceback."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: terminal.notify(str(message))
            with hornbeam.make_context("hornbeam", list(arguments)) as context:
                hornbeam.invoke(context)
        sys.stdout.flush()
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.UsageError as error:
        command = "hornbeam" if error.ctx is None else error.ctx.command_path
        hint = ""
        if isinstance(error, click.NoSuchOption) and command.endswith(" fit") and not error.possibilities:
            hint = " An estimator's parameter is given as --set NAME=VALUE."
        message = error.format_message().replace("\n\t", " ")  # Click lists choices on indented lines.
        terminal.complain(f"{message}{hint}\nSee `{command} --help`.")
        return error.exit_code
    except BrokenPipeError:
        return CLOSED_PIPE
    except (ValueError, OSError, ImportError, MemoryError) as error:
        if _received or os.environ.get("HORNBEAM_TRACEBACK"):
            raise
        terminal.complain(_reason(error))
        return FAILED
    return 0


def _reason(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "There is not enough memory. Use fewer rows or columns, or grow a smaller tree."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error)


def _interrupt(number: int, _: Any) -> NoReturn:
    _received.append(number)
    raise KeyboardInterrupt


def _interrupt_again(unraisable: Any) -> None:
    """An interrupt that lands in one of the compiler's callbacks is swallowed there."""
    if _received:
        threading.Timer(0.02, signal.raise_signal, _received[:1]).start()
    else:
        sys.__unraisablehook__(unraisable)


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    sys.unraisablehook = _interrupt_again
    gc.set_threshold(200_000)  # Importing Numba makes many objects, and no garbage.
    try:
        status = run(sys.argv[1:])
    except BaseException:
        if not _received:  # Libraries turn an interrupt into errors of their own.
            raise
        terminal.notify("Interrupted.")
        os._exit(128 + _received[0])  # Files are tidied by now; a thread may still be compiling.
    if status == CLOSED_PIPE:
        os._exit(status)  # Python would try to flush once more, and complain.
    gc.freeze()
    sys.exit(status)
