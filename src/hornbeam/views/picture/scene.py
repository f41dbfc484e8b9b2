"""What a picture says: its boxes, edges and legend, not yet placed."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hornbeam.model.model import Model
from hornbeam.views import wording
from hornbeam.views.conditions import Branch, Conditions
from hornbeam.views.excerpt import Excerpt
from hornbeam.views.outcomes import (
    Outcomes,
    boosted_score,
    centre_name,
    headline,
    prediction_texts,
    target_names,
)
from hornbeam.views.picture import markup
from hornbeam.views.picture.colouring import Paint, paint
from hornbeam.views.row import Row
from hornbeam.views.rule_texts import rule_texts
from hornbeam.views.text import label_branches

_INNER_BORDER, _PATH = "#8d9299", "#111111"
_THINNEST, _WIDEST = 0.8, 11.0
_LABEL_LETTERS, _BOX_LETTERS, _NOTE_LETTERS = 20, 16, 100
_MAX_LEVELS, _MAX_TARGETS = 8, 4


class Box(NamedTuple):
    name: str
    label: str
    style: str
    """DOT attributes."""


class Link(NamedTuple):
    parent: str
    child: str
    label: str
    style: str


class Scene(NamedTuple):
    title: str
    heading: str
    boxes: list[Box]
    """The top one is first, and a parent comes before its children."""
    links: list[Link]
    key: list[str]
    notes: str


def compose(model: Model, part: Excerpt, row: Row | None, title: str | None) -> Scene:
    tree, outcomes = model.tree, Outcomes(model)
    conditions = Conditions(model) if row is None else row.conditions(model)
    shares = np.zeros(tree.n_nodes) if row is None else row.shares(tree)
    colours = paint(outcomes, part)
    boxes, links = _boxes(outcomes, part, colours, shares), []
    labels, gap_notes = label_branches(
        conditions, part.children, lambda branch: _edge_label(conditions, branch, shares.item(branch.child))
    )
    all_rows = tree.n_rows.item(part.nodes[0]) or 1.0

    def edge_style(n_rows: float, share: float) -> str:
        width = _THINNEST + (_WIDEST - _THINNEST) * n_rows / all_rows
        return f'penwidth={max(width, 2):.1f} color="{_PATH}"' if share else f"penwidth={width:.1f}"

    for node in sorted(part.children):
        for child in part.children[node]:
            style = edge_style(tree.n_rows.item(child), shares.item(child))
            links.append(Link(str(node), str(child), labels[child], style))
        if len(omitted := part.omitted(tree, node)):
            n_rows, name = tree.n_rows[omitted].sum(), f"more{node}"
            more = wording.counted(len(omitted), "more branch", "more branches")
            label = markup.stack([more, markup.small(wording.counted(n_rows, "row"), 10)])
            boxes.append(Box(name, label, 'style="rounded,dashed"'))
            links.append(Link(str(node), name, _on_white(["…"]), edge_style(n_rows, shares[omitted].sum())))

    title = headline(model) if title is None else wording.printable(title)
    heading = [
        f'<FONT POINT-SIZE="15">{markup.bold(line)}</FONT>' for line in markup.wrapped(title, width=70)
    ]
    heading = heading * bool(title) + _note_lines(_scope(conditions, part))
    notes = [*_reading_notes(outcomes), *gap_notes, *outcomes.caveats(part.nodes)]
    if row is not None:
        notes.insert(0, _path_note(outcomes, part, shares))
    return Scene(
        title or headline(model),
        markup.stack(heading or [" "], 'CELLPADDING="1"', "LEFT"),
        boxes,
        links,
        colours.key,
        markup.stack(_note_lines(notes), 'CELLPADDING="1"', "LEFT"),
    )


def _boxes(outcomes: Outcomes, part: Excerpt, colours: Paint, shares: np.ndarray) -> list[Box]:
    model, tree, boxes = outcomes.model, outcomes.tree, []
    answers = prediction_texts(model, outcomes.estimates[part.nodes], outcomes.digits)
    for node, texts, bar, border, fill in zip(part.nodes, answers, *colours[:3], strict=True):
        lines = [line for text in texts[:_MAX_TARGETS] for line in markup.wrapped(text, width=_BOX_LETTERS)]
        lines = [*map(markup.bold, lines), *["…"] * (len(texts) > _MAX_TARGETS), bar]
        lines.append(markup.small(f"#{node} · {outcomes.rows(node)}"))
        if node in part.children:
            border, style = _INNER_BORDER, ""
        elif tree.is_leaf[node]:
            style = f'fillcolor="{fill}" '
        else:
            style = f'fillcolor="{fill}" style="rounded,filled,dashed" '
            lines.append(markup.small(f"{part.leaves_below[node]:,} leaves below"))
        style += f'color="{_PATH}" penwidth=2.4' if shares[node] else f'color="{border}"'
        boxes.append(Box(str(node), markup.stack(lines, 'CELLPADDING="1"'), style))
    return boxes


def _edge_label(conditions: Conditions, branch: Branch, share: float) -> str:
    name, stated = conditions.name(branch.column), branch.stated
    test = conditions.text(stated._replace(gaps=False), _MAX_LEVELS)
    if not conditions.has_values(stated):
        phrases = [name, conditions.text(stated).removeprefix(name + " ")]
    elif test.endswith("}"):  # A list is broken between its levels.
        codes, negated = conditions.listing(stated)
        *firsts, last = conditions.level_texts(branch.column, codes, _MAX_LEVELS)
        phrases = [f"{name} {'not in' if negated else 'in'}", *[f"{text}," for text in firsts], last + "}"]
        phrases[1] = "{" + phrases[1]
    else:
        phrases = [name, test.removeprefix(name + " ")]
    if stated.gaps and conditions.has_values(stated):
        phrases.append("or missing")
    # Each part is shortened by itself, so that a long name cannot crowd out the test.
    if markup.text_width(" ".join(phrases)) <= _LABEL_LETTERS:
        lines = [markup.escaped(" ".join(phrases))]
    else:
        lines = [
            *markup.wrapped(phrases[0], width=_LABEL_LETTERS + 4, max_lines=4),
            *markup.wrapped(*phrases[1:], width=_LABEL_LETTERS + 4, max_lines=12),
        ]
    lines[-1] += " *" * branch.is_fallback
    if share:
        lines = list(map(markup.bold, lines))
    if branch.surrogates:
        first = conditions.text(branch.surrogates[0].placed, 3)
        lines += map(markup.small, markup.wrapped("if missing:", first, width=_LABEL_LETTERS + 4))
    if 0 < share < 1 - 1e-9:
        lines.append(markup.small(f"{markup.escaped(wording.percent(share))} of the row"))
    return _on_white(lines)


def _on_white(lines: list[str]) -> str:
    return markup.stack(lines, 'CELLPADDING="1" BGCOLOR="white"')


def _note_lines(notes: list[str]) -> list[str]:
    return [markup.small(line, 10) for note in notes for line in markup.wrapped(note, width=_NOTE_LETTERS)]


def _scope(conditions: Conditions, part: Excerpt) -> list[str]:
    top, notes = part.nodes[0], []
    if top:
        notes.append(f"Below node {top}, where {rule_texts(conditions, [top], _MAX_LEVELS, brief=True)[0]}")
    if notice := part.cut_notice(conditions.tree):
        notes.append(f"{notice} Dashed boxes stand for the rest.")
    return notes


def _reading_notes(outcomes: Outcomes) -> list[str]:
    model = outcomes.model
    name = target_names(model)[0]
    if model.schema.is_classification:
        box = f"the prediction (its probability), a bar of the training rows by {name}"
    else:
        answer = f"{'predicted' if outcomes.adjusted else centre_name(model)} {name}"
        box = f"the {'step' if boosted_score(model) else answer}, its place in the range shown"
    notes = [f"Boxes: {box}, #node and rows.", "Wider edges carry more training rows."]
    return notes + [f"Colours and bars are for {name}."] * (len(model.schema.targets) > 1)


def _path_note(outcomes: Outcomes, part: Excerpt, shares: np.ndarray) -> str:
    if not shares[part.nodes[0]]:
        return "The chosen row does not reach this part of the tree."
    ends = [node for node in part.nodes if outcomes.tree.is_leaf[node]]
    is_whole = shares[ends].sum() > shares[part.nodes[0]] - 1e-9
    return "Black: the chosen row's path" + ("." if is_whole else ", which goes on below what is shown.")
