"""Long work reports its progress here; whoever wants to show it installs a listener."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, float, float], None]
_listener: ContextVar[Listener | None] = ContextVar("hornbeam_progress", default=None)


def report(task: str, done: float, total: float) -> None:
    listener = _listener.get()
    if listener is not None:
        listener(task, done, total)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send the reports made inside the block to `listener(task, done, total)`; None silences them."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def line_printer() -> Listener:
    """A listener that prints a line on standard error for each tenth of a task."""
    shown: dict[str, int] = {}

    def show(task: str, done: float, total: float) -> None:
        tenth = int(10 * done / total)
        if shown.get(task) != tenth:
            shown[task] = tenth
            print(f"{task}: {10 * tenth}%", file=sys.stderr)

    return show
