"""Runs the growth kernel on a team of threads."""

from __future__ import annotations

import time
from typing import Any, NamedTuple

import numpy as np

from hornbeam.kernels import ranking
from hornbeam.kernels.growth import loop, state, team
from hornbeam.learning.growing.harvest import harvest
from hornbeam.learning.growing.memory import CACHED_CELLS, Memory
from hornbeam.learning.growing.objective import NO_FLOATS, Objective, Sample
from hornbeam.learning.growing.ranked import Ranked
from hornbeam.learning.growing.settings import Growth
from hornbeam.model.impurity import CRITERIA
from hornbeam.model.tree import Tree
from hornbeam.system import progress, threads

_CELLS_PER_THREAD = 10_000
_CELLS_PER_CALL = 4_000_000
# In a table this large one node outlasts a person's patience, so the calling thread only watches.
_CELLS_TO_WATCH = 20_000_000
_UNLIMITED = 1 << 60
_ROUNDING = 1 - 1e-12
_NO_BOOST = state.Boost(noise=NO_FLOATS, rate=0.0, scores=NO_FLOATS, weights=NO_FLOATS)
_NO_DIRECTION = np.empty(0, np.int8)


class Start(NamedTuple):
    """What a tree inherits if it is a branch of a larger one."""

    least: float = -np.inf
    most: float = np.inf
    """The bounds that monotonic constraints put on its means."""
    shares: np.ndarray | float = 1.0
    """How much of each row in the sample reaches it."""


_AT_ROOT = Start()


def _can_screen(ranked: Ranked, objective: Objective, growth: Growth) -> bool:
    is_squares = CRITERIA[growth.criterion] == state.SQUARES and objective.n_outputs == 1
    is_special = objective.is_newton or ranked.ranks.is_sparse or growth.draws_cuts
    return is_squares and growth.choice == state.GREATEST_GAIN and not is_special


def _rules(
    ranked: Ranked, objective: Objective, growth: Growth, sample: Sample, most_levels: int
) -> state.Rules:
    n_columns, is_j48 = ranked.ranks.n_columns, growth.choice == state.J48_RATIO
    leeway = 1 - state.J48_TOLERANCE / 2 if is_j48 else _ROUNDING
    min_leaf = leeway * max(
        growth.min_weight_fraction * sample.total, growth.min_weight_leaf / sample.scale, 1e-300
    )
    score_scale = objective.impurity_scale if growth.choice == state.GREATEST_GAIN else 1.0
    return state.Rules(
        criterion=CRITERIA[growth.criterion],
        gaps=growth.gaps,
        categories=growth.categories,
        choice=growth.choice,
        max_depth=_UNLIMITED if growth.max_depth is None else min(growth.max_depth, _UNLIMITED),
        max_leaves=min(growth.max_leaves or 0, _UNLIMITED),
        min_rows_split=min(max(growth.min_rows_split, 2 * growth.min_rows_leaf), _UNLIMITED),
        min_weight_split=max(2 * min_leaf, leeway * growth.min_weight_split / sample.scale),
        min_rows_leaf=min(growth.min_rows_leaf, _UNLIMITED),
        min_weight_leaf=min_leaf,
        min_weight_cut=max(min_leaf, growth.min_weight_cut / sample.scale),
        weight_unit=growth.weight_unit / sample.scale,
        n_declared_classes=objective.n_declared_classes,
        min_gain=growth.min_impurity_decrease
        and growth.min_impurity_decrease * sample.total / objective.impurity_scale,
        min_score=growth.min_gain and growth.min_gain / score_scale,
        l2=growth.l2 / sample.scale,
        max_features=growth.max_features or n_columns,
        most_levels=most_levels,
        draws_columns=growth.shuffles_columns or growth.max_features is not None,
        draws_cuts=growth.draws_cuts,
        exact_subsets=growth.exact_subsets,
        scores_every_column=growth.choice != state.GREATEST_GAIN,
        cached_cells=CACHED_CELLS,
        screened_rows=state.SCREENED_ROWS * _can_screen(ranked, objective, growth),
        is_binned=ranked.bin_rows is not None,
        is_monotonic=growth.monotonic is not None,
        direction=_NO_DIRECTION if growth.monotonic is None else growth.monotonic,
        has_many_levels=np.zeros(n_columns, np.uint8)
        if growth.many_levels is None
        else growth.many_levels.view(np.uint8),
    )


def _help(worker: state.Worker, budget: int) -> None:
    pause = 0.0
    while (status := loop.grow(worker, budget)) in (loop.PAUSED, loop.IDLE):
        pause = min(2 * pause + 2e-5, 1e-3) if status == loop.IDLE else 0.0
        if pause:
            time.sleep(pause)


class Grower:
    """Grows any number of trees from one ranked table, one at a time, in the same memory."""

    def __init__(
        self, ranked: Ranked, objective: Objective, growth: Growth, n_threads: int = 1, last_use: bool = False
    ) -> None:
        """With `last_use` it grows one tree, in the ranked table's own memory."""
        ranks = ranked.ranks
        if ranks.is_sparse and growth.gaps == state.FRACTION and ranks.has_gaps.any():
            raise ValueError(
                "ID3 and C4.5 cannot share out the NaNs of a sparse matrix. Use CART, or a dense X."
            )
        self.ranked, self.objective, self.growth, self._last_use = ranked, objective, growth, last_use
        self._n_cells = len(ranks.nonzeros.row) if ranks.is_sparse else ranks.n_rows * ranks.n_columns
        self._n_threads = max(1, min(n_threads, self._n_cells // _CELLS_PER_THREAD))
        self.memory = Memory(ranked, objective, growth, self._n_threads, last_use)

    def _fill_arena(self, rows: np.ndarray | None) -> tuple[int, int]:
        """Returns the numbers of rows and of sparse entries."""
        ranked, arena, n_rows = self.ranked, self.memory.arena, self.ranked.ranks.n_rows
        size = n_rows if rows is None else len(rows)
        arena.rows[:size] = np.arange(n_rows, dtype=np.uint32) if rows is None else rows
        needs_lists = len(arena.listed) > 0 and not (rows is None and self.memory.borrows_order)
        if not needs_lists and not ranked.ranks.is_sparse:
            return size, 0
        position = np.full(n_rows, -1, np.int32)
        position[slice(None) if rows is None else rows] = np.arange(size, dtype=np.int32)
        if len(arena.place_of_row):
            arena.place_of_row[:] = position
            return size, 0
        if ranked.ranks.is_sparse:
            cells = ranked.ranks.nonzeros
            positions = position[cells.row]
            kept = slice(None) if rows is None else np.flatnonzero(positions >= 0)
            n_entries = len(positions := positions[kept])
            arena.entry_column[:n_entries], arena.entry_rank[:n_entries] = (
                cells.column[kept],
                cells.rank[kept],
            )
            arena.entry_position[:n_entries] = positions
            return size, n_entries
        chosen = ranking.Selection(position=position, order=ranked.order, columns=ranked.sorted_columns)
        parts = threads.spans(len(arena.listed), max(1, _CELLS_PER_CALL // 4 // n_rows))
        threads.parallel_map(
            lambda p: ranking.select_lists(chosen, arena, p.start, p.stop, size), parts, self._n_threads
        )
        return size, 0

    def _plant(self, sample: Sample, seed: int, start: Start) -> None:
        memory = self.memory
        size, n_entries = self._fill_arena(sample.rows)
        if memory.blends:
            memory.arena.fraction[:size] = start.shares
        least, most = start.least / self.objective.value_scale, start.most / self.objective.value_scale
        memory.team.control[team.OPEN] = 1
        for scratch in memory.scratches:
            scratch.ledger["n_nodes"] = scratch.ledger["settled_weight"] = 0
        ledger, root = memory.scratches[0].ledger[0], memory.scratches[0].tasks
        ledger["n_tasks"], ledger["n_leaves"], ledger["top"] = 1, 0, size
        if n_kept := len(memory.team.free_histograms):
            ledger["n_free_histograms"], memory.team.free_histograms[:] = n_kept, np.arange(n_kept)[::-1]
        root[0] = (-1, 0, size, 0, n_entries, 0, seed, -1, 0, 0.0, least, most, 0.0)

    def _targets(self, sample: Sample) -> state.Targets:
        objective, weights = self.objective, sample.weights
        if weights is None and self.memory.blends:
            weights = np.ones(self.ranked.ranks.n_rows)
        needs_table = CRITERIA[self.growth.criterion] == state.ENTROPY and not self.memory.blends
        return state.Targets(
            n_outputs=objective.n_outputs,
            numbers=objective.numbers,
            labels=objective.labels,
            weights=NO_FLOATS if weights is None else weights,
            is_weighted=weights is not None,
            has_classes=objective.has_classes,
            is_newton=objective.is_newton,
            boost=objective.boost or _NO_BOOST,
            value_width=objective.width,
            xlogx=sample.xlogx_table() if needs_table else NO_FLOATS,
        )

    def workers(self, sample: Sample) -> list[state.Worker]:
        memory, targets = self.memory, self._targets(sample)
        rules = _rules(self.ranked, self.objective, self.growth, sample, memory.most_levels)
        shared: dict[str, Any] = {
            "ranks": self.ranked.ranks,
            "arena": memory.arena,
            "store": memory.store,
            "team": memory.team,
        }
        return [
            self.objective.worker(targets=targets, rules=rules, focus=focus, scratch=scratch, **shared)
            for focus, scratch in zip(memory.focuses, memory.scratches, strict=True)
        ]

    def _run(self, workers: list[state.Worker], total_weight: float) -> None:
        control, watches = self.memory.team.control, self._n_cells > _CELLS_TO_WATCH
        budget = _CELLS_PER_CALL // (8 if self.objective.worker.median else 1 + self.objective.width // 16)
        loop.grow(workers[0], 0)  # Any compiling happens here, where Ctrl-C can reach it.
        helpers = [threads.start(_help, worker, budget) for worker in workers[not watches :]]
        try:
            while True:
                if watches:
                    if threads.have_finished(helpers, seconds=0.1):
                        break
                elif loop.grow(workers[0], budget) in (loop.DONE, loop.HALTED):
                    break
                threads.stop_if_cancelled()
                settled = sum(scratch.ledger["settled_weight"][0] for scratch in self.memory.scratches)
                progress.report("Growing the tree", min(settled, total_weight), total_weight)
        except BaseException:
            control[team.HALT] = team.ABANDONED
            raise
        for helper in helpers:
            if not helper.cancel():
                helper.result()

    def grow_in_store(
        self, workers: list[state.Worker], sample: Sample, seed: int, start: Start = _AT_ROOT
    ) -> tuple[int, int]:
        """Returns the root's place in the store, and the number of nodes."""
        memory, control = self.memory, self.memory.team.control
        self._plant(sample, seed, start)
        while control[team.OPEN]:
            self._run(workers, sample.total)
            if control[team.HALT]:
                memory.make_room()
                control[team.HALT], workers = 0, self.workers(sample)
        progress.report("Growing the tree", 1, 1)
        ledgers = [scratch.ledger[0] for scratch in memory.scratches]
        return int(ledgers[0]["root"]), sum(int(ledger["n_nodes"]) for ledger in ledgers)

    def grow(self, sample: Sample, seed: int = 0, start: Start = _AT_ROOT) -> Tree:
        self.memory.empty_store()
        root, n_nodes = self.grow_in_store(self.workers(sample), sample, seed, start)
        store = self.memory.store
        if self._last_use:  # The ranks go before the tree comes, which lowers the peak of memory.
            del self.memory
            self.ranked.release()
        return harvest(
            self.ranked, self.objective, self.growth, store, root, n_nodes, sample.scale, self._n_threads
        )
