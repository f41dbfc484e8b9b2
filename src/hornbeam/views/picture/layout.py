"""Where each box goes: in rows by depth, as close as they fit, each parent centred over its children."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hornbeam.views.picture.scene import Scene

Size = tuple[float, float]
Point = tuple[float, float]

_BETWEEN = 15.0
_ABOVE_BOX = 7.0
_SHORTEST_BEND, _TALLEST_BEND = 20.0, 64.0


class Layout(NamedTuple):
    """In points, with y growing downward from the top of the first box."""

    centres: dict[str, Point]
    curves: dict[str, list[Point]]
    """The Bézier points of the edge into each box."""
    labels: dict[str, Point]
    size: Size


def lay_out(scene: Scene, boxes: dict[str, Size], labels: dict[str, Size]) -> Layout:
    """An edge bends first and then drops through its label, so no edge meets another's label."""
    top = scene.boxes[0].name
    children: dict[str, list[str]] = {box.name: [] for box in scene.boxes}
    for link in scene.links:
        children[link.parent].append(link.child)
    widths = {name: max(boxes[name][0], labels.get(name, (0, 0))[0]) for name in children}
    offsets, left, right = _pack(children, widths)

    layout = Layout({top: (-left, boxes[top][1] / 2)}, {}, {}, (0, 0))
    parents, bottom = [top], boxes[top][1]
    while pairs := [(parent, child) for parent in parents for child in children[parent]]:
        reach = max(abs(offsets[child]) for _, child in pairs)
        bend_end = bottom + min(_SHORTEST_BEND + reach / 12, _TALLEST_BEND)
        label_end = bend_end + max(labels[child][1] for _, child in pairs)
        row_top, middle = label_end + _ABOVE_BOX, (bottom + bend_end) / 2
        for parent, child in pairs:
            from_x, from_y = layout.centres[parent]
            x, start = from_x + offsets[child], (from_x, from_y + boxes[parent][1] / 2)
            layout.centres[child] = (x, row_top + boxes[child][1] / 2)
            layout.labels[child] = (x, label_end - labels[child][1] / 2)
            drop = [(x, bend_end), (x, bend_end), (x, row_top), (x, row_top)]
            layout.curves[child] = [start, (from_x, middle), (x, middle), *drop]
        parents = [child for _, child in pairs]
        bottom = row_top + max(boxes[name][1] for name in parents)
    return layout._replace(size=(right - left, bottom))


def _pack(children: dict[str, list[str]], widths: dict[str, float]) -> tuple[dict[str, float], float, float]:
    """Each box's offset from its parent, and the whole tree's left and right ends from the top box."""
    offsets: dict[str, float] = {}
    outlines: dict[str, np.ndarray] = {}  # A subtree's (left, right) at each of its depths.
    for name in reversed(children):
        outline, places = np.empty((0, 2)), []
        for child in children[name]:
            own = outlines.pop(child)
            shared = min(len(outline), len(own))
            place = float((outline[:shared, 1] - own[:shared, 0]).max()) + _BETWEEN if shared else 0.0
            own += place
            both = np.column_stack([outline[:shared, 0], own[:shared, 1]])
            outline = np.vstack([both, outline[shared:], own[shared:]])
            places.append(place)
        centre = (places[0] + places[-1]) / 2 if places else 0.0
        offsets.update(zip(children[name], (place - centre for place in places), strict=True))
        outlines[name] = np.vstack([[-widths[name] / 2, widths[name] / 2], outline - centre])
    (whole,) = outlines.values()
    return offsets, float(whole[:, 0].min()), float(whole[:, 1].max())
