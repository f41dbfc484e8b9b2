"""The grower's search on sums, for rows that are spread over a cluster.

A partition sums its rows into bins. The engine's own steps then search the bins of all partitions together.
"""

from __future__ import annotations

from hornbeam.kernels.growth.categories import record_levels
from hornbeam.kernels.growth.choice import choose, gap_branch_of, is_worthwhile
from hornbeam.kernels.growth.columns import begin_column, end_column, search_histogram
from hornbeam.kernels.growth.drawing import draw_columns, return_columns
from hornbeam.kernels.growth.histograms import list_present
from hornbeam.kernels.growth.nodes import become_child, blank
from hornbeam.kernels.growth.state import COUNT, MULTIWAY, WEIGHT, Worker
from hornbeam.kernels.growth.tally import set_tolerance
from hornbeam.kernels.ranking import order_key
from hornbeam.kernels.routing import Cells
from hornbeam.kernels.runtime import F64, I8, I32, I64, Struct, inline, kernel
from hornbeam.kernels.runtime.machine import pick

# What becomes of the rows in a bin.
SKIP, SUM, LIST = range(3)
BLOCK = 512


class Arrived(Struct):
    """A partition's rows, grouped by the node that they reach. Each adds some amounts to some slots."""

    cells: Cells
    node_start: I64
    rows: I64
    weight: F64
    n_amounts: int
    slot: I32
    amount: F64


class Binning(Struct):
    """A probe is one column at one node. Each of its bins runs from its own first key to the next bin's.

    A probe with a `scale` has bins of equal width instead, which need no search, and then one for gaps.
    """

    node: I64
    column: I64
    last_key: I64
    origin: F64
    scale: F64
    bin_start: I64
    first_key: I64
    action: I8
    # By bin.
    width: int
    sums: F64
    least: I64
    most: I64
    # By listed row.
    listed_bin: I64
    listed_key: I64
    listed_arrival: I64
    # By row of a block.
    keys: I64
    arrivals: I64
    bins: I64


@inline
def _value(part: Arrived, column: int, arrival: int) -> float:
    cells = part.cells
    at = column * cells.column_step + part.rows[arrival] * cells.row_step
    return cells.singles[at] if len(cells.singles) else cells.doubles[at]


@inline
def _add(part: Arrived, job: Binning, found: int, key: int, arrival: int, n_amounts: int) -> None:
    sums, at = job.sums, found * job.width
    sums[at + COUNT] += 1.0
    sums[at + WEIGHT] += part.weight[arrival]
    for cell in range(arrival * n_amounts, (arrival + 1) * n_amounts):
        sums[at + part.slot[cell]] += part.amount[cell]
    job.least[found], job.most[found] = min(job.least[found], key), max(job.most[found], key)


@inline
def _fill_evenly(part: Arrived, job: Binning, probe: int, first: int, stop: int, n_amounts: int) -> None:
    column, origin, scale = job.column[probe], job.origin[probe], job.scale[probe]
    lowest, gap = job.bin_start[probe], job.bin_start[probe + 1] - 1
    last = float(gap - 1 - lowest)
    for arrival in range(first, stop):
        value = _value(part, column, arrival)
        place = (value - origin) * scale
        place = place if place > 0.0 else 0.0
        found = pick(value == value, lowest + int(place if place < last else last), gap)
        _add(part, job, found, order_key(value), arrival, n_amounts)


@inline
def _gather(part: Arrived, job: Binning, probe: int, first: int, stop: int) -> int:
    """Fetch the keys that lie within the probe's range. Returns how many do."""
    column, low, high, n_kept = job.column[probe], job.first_key[job.bin_start[probe]], job.last_key[probe], 0
    for arrival in range(first, stop):
        key = order_key(_value(part, column, arrival))
        job.keys[n_kept], job.arrivals[n_kept] = key, arrival
        n_kept += (low <= key) & (key <= high)
    return n_kept


@inline
def _find_bins(job: Binning, probe: int, n_keys: int) -> None:
    """The binary searches move in step, so that none waits for its own last comparison."""
    keys, bins, first_key = job.keys, job.bins, job.first_key
    size = job.bin_start[probe + 1] - job.bin_start[probe]
    for index in range(n_keys):
        bins[index] = job.bin_start[probe]
    while size > 1:
        half = size >> 1
        for index in range(n_keys):
            low = bins[index]
            bins[index] = pick(first_key[low + half] <= keys[index], low + half, low)
        size -= half


@inline
def _add_to_bins(part: Arrived, job: Binning, n_keys: int, n_listed: int) -> int:
    for index in range(n_keys):
        found, key, arrival = job.bins[index], job.keys[index], job.arrivals[index]
        if job.action[found] == SUM:
            _add(part, job, found, key, arrival, part.n_amounts)
        elif job.action[found] == LIST:
            if n_listed < len(job.listed_key):
                job.listed_bin[n_listed], job.listed_key[n_listed] = found, key
                job.listed_arrival[n_listed] = arrival
            n_listed += 1
    return n_listed


@kernel
def fill_bins(part: Arrived, job: Binning) -> int:
    """Returns the number of rows to be listed, whether or not there was room for them."""
    n_listed = 0
    for probe in range(len(job.node)):
        start, stop = part.node_start[job.node[probe]], part.node_start[job.node[probe] + 1]
        if job.scale[probe] and part.n_amounts == 1:  # The commonest case gets a loop of its own.
            _fill_evenly(part, job, probe, start, stop, 1)
        elif job.scale[probe]:
            _fill_evenly(part, job, probe, start, stop, part.n_amounts)
        else:
            for first in range(start, stop, BLOCK):
                n_keys = _gather(part, job, probe, first, min(first + BLOCK, stop))
                _find_bins(job, probe, n_keys)
                n_listed = _add_to_bins(part, job, n_keys, n_listed)
    return n_listed


class Histogram(Struct):
    sums: F64
    n_bins: int


@kernel
def open_node(w: Worker, size: float) -> None:
    """With the node's totals in focus, set its tolerance and put its candidates in order."""
    set_tolerance(w, w.focus, size)
    if w.rules.draws_columns:
        draw_columns(w.scratch, w.focus, 0, w.ranks.n_columns)
        return_columns(w.scratch, w.focus, w.ranks.n_columns)


@kernel
def search_candidate(w: Worker, histogram: Histogram, index: int) -> int:
    """Returns the number of bins that hold rows."""
    f = w.focus
    begin_column(w, f, f.candidates[index])
    n_present = list_present(w, f, histogram.sums, histogram.n_bins)
    if n_present > 1:
        search_histogram(w, f, histogram.sums, n_present)
    end_column(w, f, index)
    return n_present


@kernel
def choose_candidate(w: Worker, first: int, stop: int) -> int:
    return choose(w.rules, w.focus, first, stop)


@kernel
def record_split(w: Worker, winner: int, n_present: int) -> bool:
    """If it is worth making, write the split of the candidate last searched into the store's first node."""
    f, node, best = w.focus, w.store.nodes[0], w.scratch.best[0]
    result = f.results[winner]
    if not is_worthwhile(w.rules, f, result, False):
        return False
    blank(node)
    node.column, node.saw_gaps, w.scratch.ledger[0].next_level = f.candidates[winner], result.saw_gaps, 0
    if not w.ranks.is_category[node.column]:
        node.others = 1
    elif w.rules.categories != MULTIWAY:
        record_levels(w, node, w.scratch.present[:n_present], w.ranks.n_values[node.column])
        result.gap_branch, result.left_weight = best.gap_branch, best.left_weight
    node.gap_branch = gap_branch_of(w.rules, result)
    f.task[0].node, f.task[0].gain, f.task[0].middle = 0, result.gain, result.middle
    f.task[1] = f.task[0]
    return True


@kernel
def focus_on_child(w: Worker, branch: int) -> None:
    """Make the task in focus that of a child of the split just recorded."""
    become_child(w, w.focus.task[1], branch, 0)
