"""Small pieces of HTML. Each escapes the text that it is given."""

from __future__ import annotations

from collections.abc import Iterable
from html import escape

from hornbeam.views import wording


def note(*sentences: str) -> str:
    return f'<p class="note">{escape(" ".join(sentences))}</p>' if sentences else ""


def cell(text: object, tag: str = "td") -> str:
    return f"<{tag}>{escape(wording.printable(text))}</{tag}>"


def number_cell(text: str, value: float) -> str:
    """The page sorts by `value`."""
    if value != value:
        return '<td class="number" data-value="-Infinity">–</td>'
    return f'<td class="number" data-value="{value}">{escape(text)}</td>'


def table(headings: Iterable[str], rows: Iterable[Iterable[str]], kind: str) -> str:
    """`headings` are text; `rows` hold finished cells."""
    head = "".join(cell(heading, "th") for heading in headings)
    body = "\n".join(f"<tr>{''.join(row)}</tr>" for row in rows)
    content = f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody>"
    return f'<div class="scroll"><table class="{kind}">{content}</table></div>'
