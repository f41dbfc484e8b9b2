"""The colours and bars of nodes, and the key that explains them."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np

from hornbeam.views import wording
from hornbeam.views.excerpt import Excerpt
from hornbeam.views.outcomes import Outcomes
from hornbeam.views.picture import markup

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
_CLASS_COLOURS = ("#e69f00", "#0072b2", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442")
_DARKER = {"#f0e442": "#b5a900"}  # A thin line of the yellow itself is hard to see on white.
_GREYS = ("#8d9299", "#c3c7cc")
_NUMBER_COLOUR, _TRACK = "#0072b2", "#d9dde2"
_BAR_WIDTH, _BAR_HEIGHT = 64, 7
_KEYS_PER_LINE = 4


class Paint(NamedTuple):
    """For each node that is shown."""

    bars: list[str]
    borders: list[str]
    fills: list[str]
    key: list[str]
    """Lines of the legend."""


@cache
def _tint(colour: str, strength: float) -> str:
    return "#" + bytes(round(255 - (255 - part) * strength) for part in bytes.fromhex(colour[1:])).hex()


def paint(outcomes: Outcomes, part: Excerpt) -> Paint:
    """With several targets, colours and bars are the first one's."""
    if outcomes.model.schema.is_classification:
        return _paint_classes(outcomes, part)
    return _paint_numbers(outcomes, part.nodes)


def _paint_classes(outcomes: Outcomes, part: Excerpt) -> Paint:
    nodes = part.nodes
    model, tree, target = outcomes.model, outcomes.tree, outcomes.model.schema.targets[0]
    decided = model.decisions(outcomes.estimates[nodes])[:, 0]
    order = np.array(target.tie_order)
    if len(order) > len(_CLASS_COLOURS):  # Colour the classes that the picture has most to say about.
        is_predicted = np.bincount(decided, [node not in part.children for node in nodes], target.width) > 0
        order = np.lexsort((-tree.value[nodes[0], : target.width], ~is_predicted))
    colours = dict(zip(order.tolist(), _CLASS_COLOURS, strict=False))

    ends = np.rint(np.cumsum(outcomes.observed[nodes][:, order], axis=1) * _BAR_WIDTH).astype(np.int16)
    widths = np.diff(ends, axis=1, prepend=0) * (tree.weight[nodes] > 0)[:, None]
    known: dict[bytes, str] = {}
    bars = [known.get(row.tobytes()) or known.setdefault(row.tobytes(), _class_bar(row)) for row in widths]

    keys = [(colour, wording.printable(target.labels[code])) for code, colour in colours.items()]
    if n_others := target.width - len(colours):
        keys.append((_GREYS[0], wording.counted(n_others, "other class", "other classes")))
    borders = [colours.get(code, _GREYS[0]) for code in decided.tolist()]
    fills = [_tint(colour, 0.16) for colour in borders]
    return Paint(bars, [_DARKER.get(colour, colour) for colour in borders], fills, _key_lines(keys))


def _class_bar(widths: np.ndarray) -> str:
    blocks = [
        (_CLASS_COLOURS[slot] if slot < len(_CLASS_COLOURS) else _GREYS[position % 2], int(widths[slot]))
        for position, slot in enumerate(widths.nonzero()[0].tolist())
    ]
    return markup.strip(blocks or [(_TRACK, _BAR_WIDTH)], _BAR_HEIGHT)


def _key_lines(keys: list[tuple[str, str]]) -> list[str]:
    cells = [
        f"<TD>{markup.strip([(colour, 11)], 11)}</TD>"
        f'<TD ALIGN="LEFT"> {markup.wrapped(name, width=36, max_lines=1)[0]}   </TD>'
        for colour, name in keys
    ]
    rows = ["".join(cells[first : first + _KEYS_PER_LINE]) for first in range(0, len(cells), _KEYS_PER_LINE)]
    return [markup.table(rows, 'CELLPADDING="1"')]


def _paint_numbers(outcomes: Outcomes, nodes: list[int]) -> Paint:
    values = outcomes.estimates[nodes, 0]
    low, high = float(values.min()), float(values.max())
    steps = np.rint((values - low) / ((high - low) or 1.0) * _BAR_WIDTH).astype(int).tolist()
    fills = [_tint(_NUMBER_COLOUR, 0.04 + 0.3 * step / _BAR_WIDTH) for step in range(_BAR_WIDTH + 1)]
    bars = []
    for step in range(_BAR_WIDTH + 1):  # A mark on a scale: a filled bar would suggest that it starts at 0.
        before = round(step * (1 - 6 / _BAR_WIDTH))
        blocks = [(_TRACK, before), (_NUMBER_COLOUR, 6), (_TRACK, _BAR_WIDTH - 6 - before)]
        bars.append(markup.strip([block for block in blocks if block[1]], _BAR_HEIGHT))
    ramp = markup.strip([(fill, 10) for fill in fills[::8]], 11)
    first, last = (wording.rounded(value, outcomes.digits) for value in (low, high))
    key = [markup.table([f"<TD>{first} </TD><TD>{ramp}</TD><TD> {last}</TD>"])] if high > low else []
    return Paint(
        [bars[step] for step in steps], [_NUMBER_COLOUR] * len(nodes), [fills[s] for s in steps], key
    )
