"""The report's sections on the tree itself: its picture, outline and rules."""

from __future__ import annotations

import json
import re
from html import escape
from typing import Any

from hornbeam.data.table import Table
from hornbeam.model.model import Model
from hornbeam.views import wording
from hornbeam.views.conditions import Conditions
from hornbeam.views.outcomes import Outcomes, boosted_score
from hornbeam.views.picture import draw
from hornbeam.views.report import elements
from hornbeam.views.rules import rule_columns
from hornbeam.views.text import label_branches

_MAX_RULES, _MAX_LEVELS, _LONG_ASIDE = 1000, 30, 160
_ASIDES = re.compile(r"(?= \[(?:may be missing:|in part if|if) )")
_SHARES = ("share", "probability", "rate")


def picture(model: Model) -> str:
    buttons = (("in", "Zoom in"), ("out", "Zoom out"), ("fit", "Fit"))
    tools = "".join(f'<button data-zoom="{action}">{text}</button>' for action, text in buttons)
    return (
        f'<div class="tools">{tools}<span class="note">Drag to pan; Ctrl + scroll to zoom.</span></div>'
        f'<div id="viewport" tabindex="0" role="img" aria-label="The tree. Arrow keys pan; + and - zoom.">'
        f"{draw(model, title='').svg}</div>"
    )


def outline(model: Model) -> str:
    """Every node, as data from which the page builds only the lines that are unfolded."""
    tree, conditions, outcomes = model.tree, Conditions(model), Outcomes(model)
    nodes = list(range(tree.n_nodes))
    labels, notes = label_branches(conditions, (~tree.is_leaf).nonzero()[0].tolist())
    notes += outcomes.caveats(nodes)
    data = {
        "label": [labels.get(node, "all rows") for node in nodes],
        "answer": outcomes.summaries(nodes),
        "end": tree.end.tolist(),
    }
    # With no "<" in it, the data cannot end its script element.
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
    return (
        '<div class="tools"><button id="unfold">Unfold all</button><button id="fold">Fold all</button>'
        f'<input id="find-node" type="number" min="0" max="{tree.n_nodes - 1}" placeholder="Go to node" '
        'aria-label="Go to node"></div><div id="lines"></div>'
        f"<noscript>The outline needs JavaScript.</noscript>{elements.note(*notes)}"
        f'<script type="application/json" id="nodes">{text}</script>'
    )


def rules(model: Model, table: Table | None, y: Any, sample_weight: Any) -> str:
    columns = rule_columns(model, table, y, sample_weight, max_levels=_MAX_LEVELS, max_rules=_MAX_RULES)
    digits, suffixes = Outcomes(model).digits, [f"_{target.name}" for target in model.schema.targets]
    cells = {
        "leaf": [
            f'<td class="number" data-value="{n}"><a href="#outline" data-node="{n}">{n}</a></td>'
            for n in columns["leaf"]
        ],
        "rule": [_rule_cell(rule) for rule in columns["rule"]],
    }
    for name, values in list(columns.items())[2:]:
        kind, _, rest = name.partition("_")
        suffix = f"_{rest}" if rest else ""
        if suffix and (len(suffixes) == 1 or suffix not in suffixes):
            continue  # An end of an interval, which is shown with its middle.
        heading = f"{kind} of {rest}" if rest else "rows" if kind == "n" else kind
        if kind == "prediction" and model.schema.is_classification:
            cells[heading] = list(map(elements.cell, values))
            continue
        cells[heading] = [elements.number_cell(_figure(kind, value, digits), value) for value in values]
        if f"{kind}_low{suffix}" in columns:
            ends = zip(columns[f"{kind}_low{suffix}"], columns[f"{kind}_high{suffix}"], strict=True)
            cells[f"95% interval {rest}".strip()] = [
                elements.number_cell(f"{_figure(kind, low, digits)} to {_figure(kind, high, digits)}", low)
                for low, high in ends
            ]
    return (
        elements.note(*_rule_notes(model, table is None, len(columns["leaf"])))
        + '<div class="tools"><input id="filter" type="search" placeholder="Filter" aria-label="Filter">'
        + '<span class="note">Click a heading to sort.</span></div>'
        + elements.table(cells, zip(*cells.values(), strict=True), "rules")
    )


def _rule_cell(rule: str) -> str:
    conditions, *asides = map(escape, _ASIDES.split(rule, maxsplit=1))
    aside = "".join(asides)
    if len(aside) > _LONG_ASIDE:
        aside = f"<details><summary>if values are missing</summary>{aside}</details>"
    return f'<td class="rule">{conditions}<div class="note">{aside}</div></td>'


def _figure(kind: str, value: float, digits: int) -> str:
    if value != value:
        return ""
    if kind in _SHARES:
        return wording.percent(value, int(kind == "share"))
    if kind == "lift":
        return f"{value:.2f}"
    return wording.amount(value) if kind in ("n", "weight") else wording.rounded(value, digits)


def _rule_notes(model: Model, on_training: bool, n_shown: int) -> list[str]:
    notes = [f"Counted on the {'training rows' if on_training else 'rows given to this report'}."]
    if n_shown < model.tree.n_leaves:
        notes.append(f"These are the {n_shown:,} of {model.tree.n_leaves:,} rules that cover most rows.")
    if model.schema.is_classification:
        notes.append(
            "Probability is the model's estimate for the predicted class, rate is that class's share of the "
            "counted rows, and lift is the rate over its share of all rows."
        )
    elif not boosted_score(model):
        notes.append("Lift is the rule's figure over that of all rows.")
    return [*notes, "A tree looks better on its training rows than on new ones."]
