"""A scene as DOT, and through the Graphviz that pygraphviz bundles.

Graphviz measures the labels and draws. The layout is our own, since dot's puts labels beside the wrong edges.
"""

from __future__ import annotations

import math
import os
import re
import tempfile
import unicodedata
import warnings
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

from hornbeam.views.picture import markup
from hornbeam.views.picture.layout import Point, Size, lay_out
from hornbeam.views.picture.scene import Scene

_FONT = 'fontname="Helvetica,Arial,sans-serif" fontsize=11 fontcolor="#16191d"'
_DEFAULTS = f"""\
graph [{_FONT} bgcolor=white pad=0.2 ordering=out]
node [{_FONT} shape=box style="rounded,filled" fillcolor=white color="#8d9299"
      margin="0.08,0.04" width=0 height=0]
edge [{_FONT} color="#b4bac2" arrowhead=none]"""
_PLAIN = 'shape=plain style=""'
_CAPTION_GAP = 14
_DPI, _MOST_PIXELS, _LONGEST_SIDE = 144, 5e7, 30_000


class Drawing(NamedTuple):
    source: str
    """DOT with a position for everything."""
    size: Size
    middles: dict[str, float]
    """The x of each box, which is also that of the label above it."""


def _graph(statements: Iterable[str]) -> str:
    return "\n".join(["digraph tree {", _DEFAULTS, *statements, "}\n"])


def _parsed(source: str) -> Any:
    import pygraphviz

    return pygraphviz.AGraph(string=source)


def dot_source(scene: Scene) -> str:
    """For any Graphviz to lay out."""
    caption = markup.stack([scene.heading, *scene.key, scene.notes], 'CELLPADDING="4"')
    return _graph(
        [
            f"label=<{caption}>",
            *(f"{box.name} [label=<{box.label}> {box.style}]" for box in scene.boxes),
            *(f"{link.parent} -> {link.child} [label=<{link.label}> {link.style}]" for link in scene.links),
        ]
    )


def _measure(labels: list[str], style: str = _PLAIN) -> list[Size]:
    graph = _parsed(_graph(f'{i} [label=<{label}> pos="0,0" {style}]' for i, label in enumerate(labels)))
    graph.layout("nop2")
    sizes = (graph.get_node(i).attr for i in range(len(labels)))
    return [(72 * float(size["width"]), 72 * float(size["height"])) for size in sizes]


@cache
def _load_fonts_quietly() -> None:
    """The bundled Fontconfig is older than most systems' settings, and says so at length on first use."""
    try:
        stderr = os.dup(2)
    except OSError:
        return
    try:
        with tempfile.TemporaryFile() as held:
            os.dup2(held.fileno(), 2)
            _measure(["x"])
            held.seek(0)
            os.write(stderr, b"".join(line for line in held if not line.startswith(b"Fontconfig warning")))
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


def arrange(scene: Scene) -> Drawing:
    _load_fonts_quietly()
    captions = [scene.heading, *scene.key, scene.notes]
    box_labels, link_labels = [box.label for box in scene.boxes], [link.label for link in scene.links]
    _check_fonts("".join(captions + box_labels + link_labels))
    caption_sizes = _measure(captions)
    layout = lay_out(
        scene,
        dict(zip((box.name for box in scene.boxes), _measure(box_labels, ""), strict=True)),
        dict(zip((link.child for link in scene.links), _measure(link_labels), strict=True)),
    )
    width = max(layout.size[0], *(size[0] for size in caption_sizes))
    left, top = (width - layout.size[0]) / 2, caption_sizes[0][1] + _CAPTION_GAP

    def place(point: Point) -> str:
        return f"{left + point[0]:.1f},{-top - point[1]:.1f}"

    statements = [
        f"{box.name} [label=<{box.label}> {box.style} "
        f'pos="{place(layout.centres[box.name])}" id="node{box.name}"]'
        for box in scene.boxes
    ]
    for link in scene.links:
        curve = " ".join(map(place, layout.curves[link.child]))
        where = f'pos="{curve}" lp="{place(layout.labels[link.child])}" id="edge{link.child}"'
        statements.append(f"{link.parent} -> {link.child} [label=<{link.label}> {link.style} {where}]")
    y = 0.0
    for index, (label, size) in enumerate(zip(captions, caption_sizes, strict=True)):
        where = f'pos="{size[0] / 2:.1f},{-y - size[1] / 2:.1f}" id="caption{index}"'
        statements.append(f"caption{index} [label=<{label}> {_PLAIN} {where}]")
        y += size[1] + (4 if index else layout.size[1] + 2 * _CAPTION_GAP)
    middles = {name: left + x for name, (x, _) in layout.centres.items()}
    return Drawing(_graph(["outputorder=edgesfirst notranslate=true", *statements]), (width, y), middles)


def render(drawing: Drawing, kind: str) -> bytes:
    graph = _parsed(drawing.source)
    if kind == "png":
        width, height = drawing.size
        scale = min(math.sqrt(_MOST_PIXELS / (width * height)), _LONGEST_SIDE / max(width, height))
        if scale < 0.7:
            raise ValueError(
                "This picture is too large for a PNG. Lower max_leaves or max_depth, or use .svg."
            )
        graph.graph_attr["dpi"] = f"{min(_DPI, 72 * scale):.1f}"
    content = bytes(graph.draw(format=kind, prog="nop2"))
    return _tidied(content.decode(), drawing.middles).encode() if kind == "svg" else content


def _tidied(svg: str, middles: dict[str, float]) -> str:
    """Graphviz places a line by its left end, which is off centre for a reader who has other fonts."""

    def centred(group: re.Match[str]) -> str:
        return re.sub(
            'text-anchor="start" x="[^"]*"', f'text-anchor="middle" x="{middles[group[1]]:.1f}"', group[0]
        )

    # Its titles would show its own names for things as tooltips.
    svg = re.sub(r"<title>[^<]*</title>\s|<!--.*-->\s", "", svg[svg.index("<svg") :])
    return re.sub(r'<g id="(?:node|edge)(\w+)".*?</g>', centred, svg, flags=re.DOTALL)


def _check_fonts(text: str) -> None:
    """With no font for a letter, Pango silently draws a box: one as wide as an unassigned code point's."""
    scripts: dict[str, str] = {}
    for letter in sorted(set(text)):
        if letter.isalpha() and "\u0250" <= letter <= "\uffff":
            scripts.setdefault(unicodedata.name(letter, "?").split()[0], letter)
    if not scripts:
        return
    box, *sizes = _measure([letter * 50 for letter in ("\u0378", *scripts.values())])
    if lacking := [letter for letter, size in zip(scripts.values(), sizes, strict=True) if size == box]:
        is_cjk = markup.text_width(lacking[0]) == 2
        font, package = ("Noto Sans CJK", "fonts-noto-cjk") if is_cjk else ("Noto Sans", "fonts-noto-core")
        warnings.warn(
            f"No installed font has {lacking[0]!r}, so a PNG or PDF will show boxes for such letters. "
            f"Install {font} (on Debian or Ubuntu: apt install {package}).",
            stacklevel=2,
        )
