"""The picture of a tree, as SVG, PNG, PDF or Graphviz source."""

from __future__ import annotations

import html
from pathlib import Path
from typing import Any

import numpy as np

from hornbeam.model.model import Model
from hornbeam.system import writing
from hornbeam.views.excerpt import check_limit, excerpt
from hornbeam.views.picture import rendering
from hornbeam.views.picture.scene import Scene, compose
from hornbeam.views.row import Row

_READABLE_LEAVES, _READABLE_DEPTH, _READABLE_PATH = 20, 10, 30
_WHOLE_LEAVES = 25  # Cutting only a few leaves saves too little room.
_FORMATS = ("svg", "png", "pdf")


class Picture:
    """A tree that has been laid out. Notebooks show it."""

    def __init__(self, scene: Scene) -> None:
        self._drawing = rendering.arrange(scene)
        self.title = scene.title

    @property
    def svg(self) -> str:
        """An <svg> element, which can stand alone or inside a page."""
        return rendering.render(self._drawing, "svg").decode()

    def save(self, path: writing.PathLike) -> None:
        content = rendering.render(self._drawing, format_of(path))
        with writing.replacing(path) as scratch:
            scratch.write_bytes(content)

    def _repr_svg_(self) -> str:
        return self.svg

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        svg = self.svg
        fitted = svg.replace("<svg", '<svg style="max-width:100%;height:auto"', 1)
        page = f'<div role="img" aria-label="{html.escape(self.title)}">{fitted}</div>'
        return {"image/svg+xml": svg, "text/html": page}

    def __repr__(self) -> str:
        return f"<Picture of {self.title}. Keep it with save('tree.svg').>"


def format_of(path: writing.PathLike) -> str:
    """Call it before long work, to refuse a bad file name early."""
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in _FORMATS:
        raise ValueError(f"Cannot tell what kind of picture {path} is. End its name in .svg, .png or .pdf.")
    return kind


def _scene(
    model: Model,
    readable: bool,
    max_leaves: int | None = None,
    max_depth: int | None = None,
    node: int = 0,
    highlight: Any = None,
    title: str | None = None,
) -> Scene:
    tree = model.tree
    check_limit("max_leaves", max_leaves, 1)
    row = None if highlight is None else Row(model, highlight)
    path = set() if row is None else set(row.shares(tree).nonzero()[0].tolist())
    if readable and max_leaves is None and max_depth is None:
        n_leaves = int(tree.is_leaf[tree.check_node(node) : tree.end[node]].sum())
        max_leaves = _WHOLE_LEAVES if n_leaves <= _WHOLE_LEAVES else _READABLE_LEAVES
        max_depth = _READABLE_DEPTH
        if below := [step for step in path if node <= step < tree.end[node]]:
            # Make room for the whole path, within reason.
            n_ends = int(np.minimum(tree.n_children[below], 5).sum()) - len(below) + 3
            max_leaves = max(max_leaves, min(n_ends, _READABLE_PATH + 2))
            max_depth = max(max_depth, min(int(np.ptp(tree.depth[below])), _READABLE_PATH))
    part = excerpt(tree, node, max_depth=max_depth, max_ends=max_leaves, favoured=path)
    return compose(model, part, row, title)


def draw(model: Model, **options: Any) -> Picture:
    """Takes `max_leaves`, `max_depth`, `node`, `highlight` and `title`. With no limit, cuts a large tree."""
    return Picture(_scene(model, True, **options))


def plot(model: Model, path: writing.PathLike | None = None, **options: Any) -> Picture | None:
    """Write the picture to `path`, or return it if there is no path."""
    if path is None:
        return draw(model, **options)
    format_of(path)
    draw(model, **options).save(path)
    return None


def to_dot(model: Model, **options: Any) -> str:
    """Takes the options of `draw`, but cuts the tree only if they ask for that."""
    return rendering.dot_source(_scene(model, False, **options))
