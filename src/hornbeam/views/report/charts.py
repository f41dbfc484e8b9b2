"""The report's charts, as inline SVG."""

from __future__ import annotations

import math
from html import escape
from typing import NamedTuple

import numpy as np

from hornbeam.views import wording

_WIDTH, _HEIGHT = 560, 320
_LEFT, _RIGHT, _TOP, _BOTTOM = 84, 536, 30, 272
_BLUE, _ORANGE = "#0072b2", "#b36b00"
_MAX_POINTS, _MAX_MARKS, _N_BINS = 3000, 60, 41
_WIDE_RANGE = 20


class _Axis(NamedTuple):
    title: str
    low: float
    high: float
    ticks: list[tuple[float, str]]
    is_log: bool = False

    def at(self, values: np.ndarray | float, start: float, end: float) -> np.ndarray:
        place, low, high = ((np.log if self.is_log else np.asarray)(v) for v in (values, self.low, self.high))
        return start + (place - low) / (high - low) * (end - start)


def _log_axis(title: str, low: float, high: float) -> _Axis:
    factors, margin = (1, 2, 5) if high < 2000 * low else (1,), (high / low) ** 0.03
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1, 1 + (high > 1e9 * low))
    ticks = [tick for power in powers for factor in factors if low <= (tick := factor * 10.0**power) <= high]
    return _Axis(title, low / margin, high * margin, [(tick, wording.rounded(tick)) for tick in ticks], True)


def _linear_axis(title: str, values: np.ndarray) -> _Axis:
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    margin = 0.04 * ((high - low) or abs(high) or 1.0) + 4 * math.ulp(max(abs(low), abs(high)))
    low, high = low - margin * (low != 0 or high == 0), high + margin
    digits = wording.digits_to_tell_apart(np.array([low, high]))
    n_steps = 6 if len(wording.rounded(high, digits)) < 9 else 3
    power = 10.0 ** math.floor(math.log10((high - low) / n_steps))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if (high - low) / (power * factor) <= n_steps)
    ticks = [i * step for i in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return _Axis(title, low, high, [(tick, wording.rounded(tick, digits)) for tick in ticks])


class _Chart(NamedTuple):
    across: _Axis
    up: _Axis

    def x(self, values: np.ndarray | float) -> np.ndarray:
        return self.across.at(values, _LEFT, _RIGHT).round(1)

    def y(self, values: np.ndarray | float) -> np.ndarray:
        return self.up.at(values, _BOTTOM, _TOP).round(1)

    def points(self, xs: np.ndarray, ys: np.ndarray) -> list[str]:
        return list(
            dict.fromkeys(f"{x},{y}" for x, y in zip(self.x(xs).tolist(), self.y(ys).tolist(), strict=True))
        )

    def dots(self, xs: np.ndarray, ys: np.ndarray, colour: str, opacity: float = 1.0) -> str:
        pairs = zip(self.x(xs).tolist(), self.y(ys).tolist(), strict=True)
        circles = "".join(f'<circle cx="{x}" cy="{y}" r="2.5"/>' for x, y in pairs)
        return f'<g fill="{colour}" fill-opacity="{opacity}">{circles}</g>'

    def svg(self, description: str, marks: list[str]) -> str:
        frame = []
        for tick, text in self.up.ticks:
            frame.append(f'<path class="grid" d="M{_LEFT},{self.y(tick)}H{_RIGHT}"/>')
            frame.append(f'<text x="{_LEFT - 8}" y="{self.y(tick)}" dy="4" text-anchor="end">{text}</text>')
        for tick, text in self.across.ticks:
            frame.append(f'<path class="axis" d="M{self.x(tick)},{_BOTTOM}v5"/>')
            frame.append(f'<text x="{self.x(tick)}" y="{_BOTTOM + 19}" text-anchor="middle">{text}</text>')
        frame.append(f'<path class="axis" d="M{_LEFT},{_BOTTOM}H{_RIGHT}"/>')
        middle = (_LEFT + _RIGHT) / 2
        frame.append(
            f'<text x="{middle}" y="{_HEIGHT - 8}" text-anchor="middle">{escape(self.across.title)}</text>'
        )
        frame.append(f'<text x="4" y="16">{escape(self.up.title)}</text>')
        opening = (
            f'<svg class="chart" viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{description}">'
        )
        return "".join([opening, *frame, *marks, "</svg>"])


def pruning_curve(
    leaves: np.ndarray, curves: dict[str, np.ndarray], spread: np.ndarray, measure: str, n_leaves: int
) -> str:
    """`spread` is the standard error of the cross-validated curve, if there is one."""
    tested = curves.get("cross-validated")
    band = [] if tested is None else [tested + spread, np.maximum(tested - spread, 0)]
    errors = np.concatenate([*curves.values(), *band])
    if tested is not None and tested.max() > _WIDE_RANGE * tested.min() > 0:
        up = _log_axis(
            measure, tested.min() / 3, errors.max()
        )  # Or the least error would be lost in a flat line.
    else:
        up = _linear_axis(measure, np.append(errors, 0))
    chart, marks = _Chart(_log_axis("leaves", 1, max(leaves.max(), n_leaves)), up), []
    if band:
        outline = chart.points(leaves, band[0]) + chart.points(leaves, np.maximum(band[1], up.low))[::-1]
        marks.append(f'<polygon points="{" ".join(outline)}" fill="{_BLUE}" fill-opacity="0.15"/>')
    for index, (name, curve) in enumerate(curves.items()):
        colour, dashes = (_ORANGE, 'stroke-dasharray="5 3"') if name == "training" else (_BLUE, "")
        line, key_x = f'fill="none" stroke="{colour}" stroke-width="2" {dashes}', 290 + 110 * index
        fits = curve >= up.low if up.is_log else slice(None)
        marks.append(f'<polyline points="{" ".join(chart.points(leaves[fits], curve[fits]))}" {line}/>')
        marks.append(f'<path d="M{key_x},12h22" {line}/><text x="{key_x + 28}" y="16">{name}</text>')
        if len(leaves) <= _MAX_MARKS:
            marks.append(chart.dots(leaves[fits], curve[fits], colour))
    x = chart.x(n_leaves)
    side = 'dx="-6" text-anchor="end"' if x > (_LEFT + _RIGHT) / 2 else 'dx="6"'
    marks.append(f'<path class="chosen" d="M{x},{_TOP}V{_BOTTOM}"/>')
    marks.append(f'<text class="chosen" x="{x}" y="{_TOP + 10}" {side}>this tree: {n_leaves:,}</text>')
    return chart.svg("Error against the number of leaves", marks)


def residuals(predicted: np.ndarray, actual: np.ndarray, weights: np.ndarray, target: str) -> str:
    counts = weights > 0
    predicted, errors, weights = predicted[counts], (actual - predicted)[counts], weights[counts]
    error_axis = _linear_axis("actual − predicted", np.append(errors, 0))
    scatter = _Chart(_linear_axis(f"predicted {wording.printable(target)[:60]}", predicted), error_axis)
    shown = np.random.default_rng(0).permutation(len(errors))[:_MAX_POINTS]
    if len(shown) < len(errors):  # The worst misses are what a reader looks for.
        shown = np.union1d(shown, [errors.argmin(), errors.argmax()])
    marks = [
        scatter.dots(predicted[shown], errors[shown], _BLUE, 0.6 if len(shown) < 500 else 0.25),
        f'<path class="chosen" d="M{_LEFT},{scatter.y(0)}H{_RIGHT}"/>',
    ]
    if len(shown) < len(errors):
        sample = f"a sample of {_MAX_POINTS:,} rows, and the two extremes"
        marks.append(f'<text x="{_RIGHT}" y="16" text-anchor="end">{sample}</text>')

    heights, edges = np.histogram(errors, _N_BINS, (error_axis.low, error_axis.high), weights=weights)
    heights = 100 * heights / heights.sum()
    histogram = _Chart(error_axis, _linear_axis("% of all rows", np.append(heights, 0)))
    bars = [
        f'<path d="M{left},{_BOTTOM}V{min(top, _BOTTOM - 1)}H{right - 1:.1f}V{_BOTTOM}z" fill="{_BLUE}"/>'
        for left, right, top, height in zip(
            histogram.x(edges[:-1]), histogram.x(edges[1:]), histogram.y(heights), heights, strict=True
        )
        if height
    ]
    both = scatter.svg("Residuals against predictions", marks) + histogram.svg(
        "The spread of residuals", bars
    )
    return f'<h3>Residuals</h3><div class="charts">{both}</div>'
