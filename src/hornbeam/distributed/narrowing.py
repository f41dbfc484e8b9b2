"""One node's exact best split, from bins that are refined only where it could be hiding.

A cut between two bins is a real cut, so the engine's best among those is a gain that can be had. A bin whose
bound falls short of that needs no second look. The others are divided until each holds one value, and then
the engine has seen every cut that could win or tie.
"""

from __future__ import annotations

import numpy as np

from hornbeam.distributed.binning import GAP_KEY, Bins, Probe
from hornbeam.distributed.bounds import Limits, class_spread, gain_bounds
from hornbeam.distributed.engine import Engine, Plan, Subject
from hornbeam.kernels.growth import state
from hornbeam.kernels.growth.state import COUNT, SLOTS, WEIGHT
from hornbeam.kernels.summing import LIST, SKIP, SUM

# For one node in one round: the rows that may be listed by value, and the finer bins to aim at.
LISTED_ROWS = 1 << 14
FINER_BINS = 1 << 16
_FEWEST_PIECES, _MOST_PIECES = 4, 256


def _finer(column: int, bins: Bins, n_pieces: int, lists_all: bool) -> Probe:
    """Pieces span equal ranges of keys, so that a few rounds reach single values whatever their spread."""
    is_listed = lists_all | (bins.sums[:, COUNT] <= n_pieces)
    least, most = bins.least.view(np.uint64), bins.most.view(np.uint64)
    step = (most - least) // np.where(is_listed, 1, n_pieces).astype(np.uint64) + np.uint64(1)
    counts = ((most - least) // step).astype(np.int64) + 2  # The last one skips to the next bin in doubt.
    ends = np.cumsum(counts)
    piece = (np.arange(ends[-1]) - np.repeat(ends - counts, counts)).astype(np.uint64)
    first_key = (np.repeat(least, counts) + piece * np.repeat(step, counts)).view(np.int64)
    action = np.repeat(np.where(is_listed, LIST, SUM), counts)
    first_key[ends - 1], action[ends - 1] = bins.most + 1, SKIP
    return Probe(column, first_key, action, int(bins.most[-1]), int(bins.sums[is_listed, COUNT].sum()))


class Narrowing:
    """Answer its `probes` through `receive` until there are none. Then `plan` is the node's split, if any."""

    def __init__(self, engine: Engine, subject: Subject, first_probes: list[Probe]) -> None:
        self._engine, self.subject, self._first_probes = engine, subject, first_probes
        self._candidates = engine.open(subject)
        self._bins: dict[int, Bins] = {}
        self._bounds: dict[int, np.ndarray] = {}
        self._total: np.ndarray | None = None
        self.plan: Plan | None = None
        self._try(0, engine.rules.max_features)

    def _try(self, first: int, stop: int) -> None:
        self._tried = range(first, min(stop, len(self._candidates)))
        self.probes = [self._first_probes[column] for column in self._candidates[first:stop]]

    def receive(self, found: dict[int, Bins]) -> None:
        for column, bins in found.items():
            if column in self._bins:
                bins = Bins.joined([self._bins[column], bins])
            self._bins[column] = bins.at(np.argsort(bins.least, kind="stable"))
            self._bounds.pop(column, None)
        if self._total is None:
            self._total = next(iter(self._bins.values())).sums.sum(axis=0)
        engine, tried = self._engine, self._tried
        engine.open(self.subject, self._total)
        for index in tried:
            engine.search(self.subject, index, self._bins[self._candidates[index]])
        winner = engine.choose(tried.start, tried.stop)
        doubts = {self._candidates[index]: self._in_doubt(index, winner) for index in tried}
        if any(is_doubtful.any() for is_doubtful in doubts.values()):
            self._refine({column: is_doubtful for column, is_doubtful in doubts.items() if is_doubtful.any()})
        elif winner < 0:  # As in memory: if no drawn column can split the node, draw on until one can.
            self._try(tried.stop, tried.stop + 1)
        else:
            self.probes, self.plan = (
                [],
                engine.plan(self.subject, winner, self._bins[self._candidates[winner]]),
            )

    def _refine(self, doubts: dict[int, np.ndarray]) -> None:
        doubtful = {column: self._bins[column].at(is_doubtful) for column, is_doubtful in doubts.items()}
        counts = np.concatenate([bins.sums[:, COUNT] for bins in doubtful.values()])
        n_pieces = min(max(FINER_BINS // len(counts), _FEWEST_PIECES), _MOST_PIECES)
        lists_all = counts.sum() <= LISTED_ROWS
        self.probes = [_finer(column, bins, n_pieces, lists_all) for column, bins in doubtful.items()]
        for column, is_doubtful in doubts.items():
            self._bins[column] = self._bins[column].at(~is_doubtful)

    def _in_doubt(self, index: int, winner: int) -> np.ndarray:
        """A mask of the candidate's bins that must be divided."""
        engine, column = self._engine, self._candidates[index]
        bins = self._bins[column]
        is_mixed = bins.least < bins.most
        if engine.rules.choice == state.J48_RATIO or not is_mixed.any():  # J48 counts every cut.
            return is_mixed
        if column not in self._bounds:
            self._bounds[column] = self._bound(column)
        leader = index if engine.rules.scores_every_column else winner
        (gain, cut), bounds = engine.result(max(leader, 0)), self._bounds[column]
        if leader < 0 or gain == state.NO_GAIN:
            return is_mixed & (bounds > state.NO_GAIN)
        # An earlier cut wins a tie, and a later one has to be better.
        tolerance, slack = engine.margins
        places = np.arange(len(bounds))
        is_earlier = places <= cut if index == leader else index < leader
        could_win = bounds >= np.where(is_earlier, gain - slack, gain + tolerance / 2)
        if index == leader:  # The threshold lies between two values.
            could_win[cut : cut + 2] = True
        return is_mixed & could_win

    def _bound(self, column: int) -> np.ndarray:
        engine, subject, bins = self._engine, self.subject, self._bins[column]
        rules, criterion, n_known = (
            engine.rules,
            engine.units.criterion,
            np.count_nonzero(bins.least != GAP_KEY),
        )
        sums = bins.sums[:, subject.slots]
        sums, gaps = sums[:n_known], sums[n_known:].sum(axis=0)
        learns_side = rules.gaps == state.LEARNED and gaps[COUNT] > 0
        total = sums.sum(axis=0) + gaps * learns_side
        if engine.objective.has_classes:
            spread = class_spread(criterion, sums, total[SLOTS:] / total[WEIGHT])
        else:
            spread = bins.sums[:n_known, len(subject.slots) : -1], bins.sums[:n_known, -1]
        limits = Limits(
            rules.min_rows_leaf,
            rules.min_weight_cut,
            rules.direction[column] if rules.is_monotonic else 0,
            subject.task["least"] - subject.centre,
            subject.task["most"] - subject.centre,
        )
        bounds = np.full(len(bins.least), state.NO_GAIN)
        for first in (0 * gaps, gaps)[: 1 + learns_side]:
            found = gain_bounds(criterion, sums, spread, first, total, limits)
            bounds[:n_known] = np.maximum(bounds[:n_known], np.nan_to_num(found, nan=np.inf, neginf=-np.inf))
        return bounds
