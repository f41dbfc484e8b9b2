"""The grower's memory. Kernels never allocate: when one runs out of room it returns, and more is made here.

Arrays are sized for the worst case but left untouched, so the system provides only the pages that get used.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from hornbeam.kernels.growth import state, team
from hornbeam.kernels.growth.histograms import GROUP
from hornbeam.kernels.growth.ordering import DIGIT_BITS
from hornbeam.kernels.runtime.lanes import LANES
from hornbeam.learning.growing.objective import Objective
from hornbeam.learning.growing.ranked import Ranked
from hornbeam.learning.growing.settings import Growth
from hornbeam.system import limits

CACHED_CELLS = 1 << 15
_KEPT_HISTOGRAM_BYTES = 1 << 29
_FIRST_STORE_BYTES = 1 << 29
# Keeping a column's list in order costs this share of sorting a node's rows afresh.
_KEEPING_COST = 0.2


def _enlarged(array: np.ndarray, length: int) -> np.ndarray:
    """A copy whose last axis has at least this length."""
    if array.shape[-1] >= length:
        return array
    larger = np.empty((*array.shape[:-1], length), array.dtype)
    larger[..., : array.shape[-1]] = array
    return larger


class Memory:
    def __init__(
        self, ranked: Ranked, objective: Objective, growth: Growth, n_threads: int, owns_order: bool
    ) -> None:
        ranks = ranked.ranks
        self._ranked, self._objective, self._growth = ranked, objective, growth
        self.most_levels = int(ranks.n_values.max(where=ranks.is_category > 0, initial=0))
        self._width = state.SCALAR_WIDTH if objective.worker.scalar else state.SLOTS + objective.width
        limits.LEVEL_CLASS_PAIRS.check(self.most_levels * objective.width, "The column with most levels")
        self.blends = growth.gaps == state.FRACTION and bool(ranks.has_gaps.any())
        self.arena = self._new_arena(owns_order)
        self.store = self._new_store()
        self.focuses = [self._new_focus() for _ in range(n_threads)]
        self.scratches = [self._new_scratch() for _ in range(n_threads)]
        self.team = self._new_team()

    def _new_arena(self, owns_order: bool) -> state.Arena:
        ranked, growth = self._ranked, self._growth
        n_rows, n_columns, columns = ranked.ranks.n_rows, ranked.ranks.n_columns, ranked.sorted_columns
        draws_few = (growth.max_features or n_columns) < _KEEPING_COST * n_columns
        if growth.draws_cuts or draws_few:
            columns = columns[:0]
        capacity = 2 * n_rows if self.blends else n_rows
        self.borrows_order = owns_order and not self.blends
        list_of = np.full(n_columns, -1, np.int32)
        list_of[columns] = columns if self.borrows_order else np.arange(len(columns))
        picks_entries = ranked.ranks.is_sparse and draws_few
        n_entries = 0 if picks_entries else len(ranked.ranks.nonzeros.row)
        return state.Arena(
            capacity=capacity,
            rows=np.empty(capacity, np.uint32),
            fraction=np.empty(capacity * self.blends),
            lists=ranked.order if self.borrows_order else np.empty((len(columns), capacity), np.uint32),
            list_of=list_of,
            listed=list_of[columns],
            entry_column=np.empty(n_entries, np.uint32),
            entry_rank=np.empty(n_entries, np.uint32),
            entry_position=np.empty(n_entries, np.uint32),
            place_of_row=np.empty(n_rows * picks_entries, np.int32),
        )

    def _new_store(self) -> state.Store:
        growth, n_rows, width = self._growth, self.arena.capacity, self._objective.width
        n_leaves = min(
            n_rows // growth.min_rows_leaf, growth.max_leaves or n_rows, 2 ** min(growth.max_depth or 40, 40)
        )
        n_nodes = min(int(2.1 * n_leaves), _FIRST_STORE_BYTES // (8 * width)) + 1200
        n_levels = 4 * n_nodes + 64 * self.most_levels if self.most_levels else 0
        return state.Store(
            nodes=np.empty(n_nodes, state.NODE),
            values=np.empty(n_nodes * width),
            level_code=np.empty(n_levels, np.int32),
            level_branch=np.empty(n_levels, np.int8),
        )

    def _n_branches(self) -> int:
        return max(2, self.most_levels * (self._growth.categories == state.MULTIWAY))

    def _new_focus(self) -> state.Focus:
        n_rows, n_columns = self._ranked.ranks.n_rows, self._ranked.ranks.n_columns
        worker, n_cells, n_branches = (
            self._objective.worker,
            n_rows * self._objective.n_outputs,
            self._n_branches(),
        )
        return state.Focus(
            task=np.zeros(2, state.TASK),
            now=np.zeros(1, state.NOW),
            board=np.zeros(team.CONTROL_SIZE, np.int64),
            offer=np.empty(1, state.TASK),
            total=np.zeros(self._width + 16),
            weight=np.empty(n_rows + LANES),
            amount=np.empty(0 if worker.one_label else n_cells + LANES),
            slot=np.empty(n_cells if worker.median or not worker.scalar else 0, np.int32),
            branch=np.empty(n_rows + LANES, np.int32),
            candidates=np.arange(n_columns + 1, dtype=np.int32),
            run_start=np.empty((n_columns + 1) * self._ranked.ranks.is_sparse, np.int64),
            results=np.empty(n_columns, state.RESULT),
            branch_start=np.empty(n_branches, np.int64),
            branch_size=np.empty(n_branches, np.int64),
            branch_weight=np.empty(n_branches),
            filled_branches=np.empty(n_branches, np.int32),
            sorted_number=np.empty(n_cells * worker.median),
            sorted_position=np.empty(n_cells * worker.median, np.uint32),
        )

    def _new_scratch(self) -> state.Scratch:
        ranks, width, capacity = self._ranked.ranks, self._width, self.arena.capacity
        n_rows, n_levels, median_rows = (
            ranks.n_rows,
            self.most_levels + 2,
            ranks.n_rows * self._objective.worker.median,
        )
        n_bins = max(
            n_levels, state.NARROW_RANKS, min(CACHED_CELLS // state.SLOTS, int(ranks.n_values.max()) + 1)
        )
        n_cells = max(n_levels * width, GROUP * state.NARROW_RANKS * width, min(CACHED_CELLS, n_bins * width))
        # Padding keeps the small arrays of different threads off each other's cache lines.
        sums = np.zeros((6, width + 16))
        return state.Scratch(
            ledger=np.zeros(3, state.LEDGER)[1:2],
            tasks=np.empty(64 + 2 * self._n_branches(), state.TASK),
            scan=np.zeros(3, state.SCAN)[1:2],
            best=np.zeros(3, state.RESULT)[1:2],
            deck=np.arange(ranks.n_columns, dtype=np.int32),
            class_slot=np.empty(width + 32, np.int32),
            left=sums[0],
            passed=sums[4],
            moved=sums[5],
            chunk=aligned_zeros(7 * state.CHUNK),
            known=sums[1],
            gaps=sums[2],
            zeros=sums[3],
            keys=np.empty(n_rows, np.uint32),
            order=np.empty(max(n_rows, n_levels), np.uint32),
            sorted_keys=np.empty(max(n_rows, n_levels), np.uint32),
            spill=np.empty(max(capacity, n_levels) + 64, np.uint32),
            spill_keys=np.empty(max(n_rows, n_levels), np.uint32),
            spill_weight=np.empty(capacity + 2 * LANES),
            digits=np.empty(1 << DIGIT_BITS, np.uint32),
            cursor=np.empty(self._n_branches() + 2 * GROUP + 16, np.int64),
            histogram=aligned_zeros(n_cells),
            touched=np.zeros(n_bins // 64 + 17, np.int64),
            pairs=aligned_zeros(2 * GROUP * state.NARROW_RANKS),
            present=np.empty(n_bins + 1, np.uint32),
            ordering=np.empty(n_levels, np.uint32),
            level_score=np.empty(n_levels),
            level_side=np.zeros(n_levels, np.int8),
            best_side=np.zeros(n_levels, np.int8),
            entry_spill=np.empty(3 * (len(self.arena.entry_rank) + LANES), np.uint32),
            line_row=np.empty(state.SCREENED_ROWS + 16, np.uint32),
            line_weight=np.empty(state.SCREENED_ROWS + 8),
            line_keys=aligned_zeros(2 * state.SCREENED_ROWS * LANES),
            bounds=np.empty(ranks.n_columns + 2 * LANES),
            links=np.empty(2 * median_rows, np.int32),
            side_loss=np.empty(2 * median_rows),
            side_median=np.zeros(2 * median_rows),
            partial_sums=np.empty(2 * median_rows + 2),
        )

    def _new_team(self) -> state.Team:
        ranks, growth = self._ranked.ranks, self._growth
        n_kept, cells = 0, ranks.n_columns * state.NARROW_RANKS * state.SCALAR_WIDTH
        if self._objective.is_newton and self._ranked.bin_rows is not None and growth.max_features is None:
            n_kept = min(
                (growth.max_leaves or growth.max_depth or 64) + 2, _KEPT_HISTOGRAM_BYTES // (8 * cells)
            )
        return state.Team(
            control=np.zeros(team.CONTROL_SIZE, np.int64),
            members=tuple(self.focuses),
            shares_nodes=len(self.focuses) > 1 and not (growth.max_leaves or self.blends or n_kept),
            histograms=aligned_zeros(n_kept * cells),
            free_histograms=np.empty(n_kept, np.int32),
            keeps_every_column=n_kept > 0 and not ranks.is_wide.any(),
        )

    def empty_store(self) -> None:
        self.team.control[:] = 0
        for scratch in self.scratches:
            scratch.ledger.view(np.int64)[:] = 0

    def make_room(self) -> None:
        """Enlarge whatever has run short."""
        store, arena, control, width = self.store, self.arena, self.team.control, self._objective.width
        if control[team.NEXT_NODE] > len(store.nodes):
            n_nodes = int(control[team.NEXT_NODE])
            limits.TREE_NUMBERS.check(n_nodes * (width + 8), "The tree")
            nodes, values = _enlarged(store.nodes, 2 * n_nodes), _enlarged(store.values, 2 * n_nodes * width)
            store = store.replace(nodes=nodes, values=values)
        if control[team.NEXT_LEVEL] > len(store.level_code):
            limits.TREE_NUMBERS.check(2 * int(control[team.NEXT_LEVEL]), "The tree")
            names = ("level_code", "level_branch")
            store = store.replace(
                **{n: _enlarged(getattr(store, n), 2 * control[team.NEXT_LEVEL]) for n in names}
            )
        self.store = store.replace()  # A new struct marks the workers that hold the old one as stale.
        wanted = int(self.scratches[0].ledger["wanted_positions"][0])
        if wanted > arena.capacity:
            limits.TREE_NUMBERS.check(2 * wanted, "The table, with its gaps shared among branches,")
            arrays: dict[str, Any] = {
                n: _enlarged(getattr(arena, n), 2 * wanted) for n in ("rows", "fraction", "lists")
            }
            self.arena = arena.replace(capacity=2 * wanted, **arrays)
        for index, scratch in enumerate(self.scratches):
            self.scratches[index] = scratch.replace(
                tasks=_enlarged(scratch.tasks, 2 * (scratch.ledger["n_tasks"][0] + self._n_branches() + 1)),
                spill=_enlarged(scratch.spill, self.arena.capacity + 64),
                spill_weight=_enlarged(scratch.spill_weight, self.arena.capacity + 2 * LANES),
            )


def aligned_zeros(size: int) -> np.ndarray:
    """Floats that start on a cache line, so that no bin of a histogram straddles two."""
    padded = np.zeros(size + 8)
    return padded[-padded.ctypes.data % 64 // 8 :][:size]
