"""All that the commands print. Results go to standard output; notices and progress to standard error."""

from __future__ import annotations

import json
import math
import re
import sys
import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from hornbeam.system import progress

_PATIENCE = 0.7  # Seconds of work before a progress bar appears.
_FLAGS = {
    "day_first": "--day-first or --month-first",
    "kinds": "--kind",
    **{
        name: "--" + name.replace("_", "-")
        for name in (
            *("separator", "encoding", "header_row", "sheet", "gaps", "decimal", "date_format"),
            *("keep", "ignore", "merge_case", "keep_total"),
        )
    },
}
_OPTION = "|".join(_FLAGS)
# As in "the gaps option", "(keep overrides)", "(keep_total keeps it)" and "Check header_row".
_MENTION = re.compile(
    rf"\b(?:[Tt]he )?({_OPTION})(?: option\b|(?= or header_row ))"
    rf"|(?<=\()({_OPTION})(?= (?:overrides|keeps|joins|merges|makes)\b)|(?<=Check )(header_row)"
)


def in_flags(messages: Iterable[str]) -> list[str]:
    """The readers' messages name their options as Python spells them."""
    return [_MENTION.sub(lambda found: _FLAGS[found[1] or found[2] or found[3]], text) for text in messages]


def _harmless(text: str) -> str:
    if text.replace("\n", "").isprintable():
        return text
    from hornbeam.views.wording import printable

    return "\n".join(map(printable, text.split("\n")))


def say(*paragraphs: str) -> None:
    print(_harmless("\n\n".join(filter(None, paragraphs))), flush=True)


def notify(*messages: str) -> None:
    for message in in_flags(messages):
        print(_harmless(message), file=sys.stderr, flush=True)


class Notices(list[str]):
    """Collects what a command assumed. It is printed even if the command fails, which it may explain."""

    _n_printed = 0

    def flush(self) -> None:
        notify(*self[self._n_printed :])
        self._n_printed = len(self)

    def __enter__(self) -> Notices:
        return self

    def __exit__(self, *_: object) -> None:
        self.flush()


def complain(message: str) -> None:
    notify(f"Error: {message}")


def _strict(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_strict, value))
    if hasattr(value, "tolist"):
        return _strict(value.tolist())
    return None if isinstance(value, float) and not math.isfinite(value) else value


def say_json(value: Any) -> None:
    print(json.dumps(_strict(value), indent=2, default=str), flush=True)


def records(columns: dict[str, Any]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def table(rows: Iterable[Sequence[object]], left: Collection[int] = (0,), indent: int = 2) -> str:
    """Aligned columns, flush right except those at the positions `left`."""
    from hornbeam.views.wording import printable

    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]

    def padded(position: int, cell: str) -> str:
        padding = " " * (widths[position] - _width(cell))
        return cell + padding if position in left else padding + cell

    lines = ("  ".join(padded(position, cell) for position, cell in enumerate(row)) for row in cells)
    return "\n".join((" " * indent + line).rstrip() for line in lines)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def shortened(text: str, most: int = 40) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


class _Bar:
    """One line of progress, which appears only once the work has proved long."""

    def __init__(self, stage: str) -> None:
        self._stage, self._latest = stage, (stage, 0.0, 0.0)
        self.finished = threading.Event()

    def hear(self, task: str, done: float, total: float) -> None:
        self._latest = (self._stage if task == self._stage else f"{self._stage} · {task}", done, total)

    def show(self) -> None:
        if self.finished.wait(_PATIENCE):
            return
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

        columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
        with Progress(
            *columns,
            TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            auto_refresh=False,
            redirect_stdout=False,
        ) as bar:
            task = bar.add_task(self._stage, total=None)
            while not self.finished.is_set():
                description, done, total = self._latest
                bar.tasks[0].total = total if done < total else None
                bar.update(task, description=description, completed=done, refresh=True)
                self.finished.wait(0.2)


@contextmanager
def working(stage: str, visible: bool = True) -> Iterator[None]:
    """Show the progress of the block, on a terminal only."""
    if not (visible and sys.stderr.isatty()):
        yield
        return
    bar = _Bar(stage)
    painter = threading.Thread(target=bar.show, daemon=True)
    painter.start()
    try:
        with progress.listening(bar.hear):
            yield
    finally:
        bar.finished.set()
        painter.join()
