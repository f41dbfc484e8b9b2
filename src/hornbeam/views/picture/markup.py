"""Graphviz's HTML-like labels. Users' text enters them only through `escaped` and `wrapped`."""

from __future__ import annotations

import html
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

MUTED = "#555b63"

_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_WORD = re.compile(r"[^ _/-]*[_/-]+ *|[^ _/-]+ *| +")


def escaped(text: str) -> str:
    # Graphviz expands \N and the like even here, and refuses a label with nothing in it.
    return html.escape(text, quote=False).replace("\\", "\\\\") or " "


def text_width(text: str) -> int:
    if text.isascii():
        return len(text)
    return len(text) + sum([unicodedata.east_asian_width(c) in "WF" for c in _NOT_ASCII.findall(text)])


def _pieces(phrases: Iterable[str], width: int) -> Iterable[str]:
    """Whole phrases where they fit a line, else their words, else their letters."""
    for phrase in phrases:
        for word in [phrase] if text_width(phrase.rstrip()) <= width else _WORD.findall(phrase):
            yield from [word] if text_width(word.rstrip()) <= width else word


@lru_cache(maxsize=4096)
def wrapped(*phrases: str, width: int, max_lines: int = 8) -> tuple[str, ...]:
    """Escaped lines of at most `width` letters, broken between phrases if possible."""
    if text_width(whole := " ".join(phrases)) <= width:
        return (escaped(whole.strip()),)
    lines = [""]
    for piece in _pieces((phrase + " " for phrase in phrases), width):
        if text_width(lines[-1] + piece.rstrip()) > width:
            if len(lines) == max_lines:
                lines[-1] = lines[-1].rstrip() + "…"
                break
            lines.append("")
        lines[-1] += piece
    return tuple(escaped(line.strip()) for line in lines)


def bold(markup: str) -> str:
    return f"<B>{markup}</B>"


def small(markup: str, size: int = 9) -> str:
    return f'<FONT POINT-SIZE="{size}" COLOR="{MUTED}">{markup}</FONT>'


def table(rows: Iterable[str], attributes: str = 'CELLPADDING="0"') -> str:
    """`rows` are runs of cells."""
    return f'<TABLE BORDER="0" CELLSPACING="0" {attributes}><TR>{"</TR><TR>".join(rows)}</TR></TABLE>'


def stack(lines: Iterable[str], attributes: str = 'CELLPADDING="0"', align: str = "") -> str:
    """A cell for each line, since Graphviz spaces the lines of one cell unevenly."""
    opening = f'<TD ALIGN="{align}">' if align else "<TD>"
    return table([f"{opening}{line}</TD>" for line in lines], attributes)


def _block(colour: str, width: int, height: int) -> str:
    return f'<TD FIXEDSIZE="TRUE" WIDTH="{width}" HEIGHT="{height}" BGCOLOR="{colour}"></TD>'


def strip(blocks: list[tuple[str, int]], height: int) -> str:
    """Blocks of (colour, width) side by side, with no gaps."""
    size = f'CELLPADDING="0" FIXEDSIZE="TRUE" WIDTH="{sum(width for _, width in blocks)}" HEIGHT="{height}"'
    return table(["".join([_block(colour, width, height) for colour, width in blocks])], size)
