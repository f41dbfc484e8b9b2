"""A node's rows dealt to its children, in order, so that nothing ever needs sorting again."""

from __future__ import annotations

from typing import Any

from hornbeam.kernels.growth.ordering import fetch, gather_keys, list_of, rows_of
from hornbeam.kernels.growth.state import LEARNED, MULTIWAY, UNPLACED, Arena, Focus, Ranks, Scratch, Worker
from hornbeam.kernels.runtime import inline, step
from hornbeam.kernels.runtime.lanes import LANES, bits_of, load, packed, running_sum, store, where
from hornbeam.kernels.runtime.machine import count_bits


@step
def note_neighbours(ranks: Ranks, rows: Any, keys: Any, node: Any, cut: int) -> None:
    """Find rows that hold the values on either side of a cut. There is none above a cut before the gaps."""
    below, above = -1, ranks.n_values[node.column] << 32
    beyond = above
    for position in range(len(rows)):
        marked = keys[position] << 32 | rows[position]
        below = max(below, marked if keys[position] <= cut else -1)
        above = min(above, marked if keys[position] > cut else beyond)
    node.low, node.high = below & 0xFFFFFFFF, above & 0xFFFFFFFF if above < beyond else -1


@step
def mark_branches(w: Worker, f: Focus, node: Any) -> None:
    """Write each position's branch. Gaps are left unplaced, unless they have learned a side."""
    s, rows, cut, branches = w.scratch, rows_of(w.arena, f), f.task[0].cut, f.branch
    keys, gap = s.keys, w.ranks.n_values[node.column]
    gap_branch = node.gap_branch if w.rules.gaps == LEARNED else UNPLACED
    gather_keys(w.ranks, w.arena, f, node.column, keys)
    if not w.ranks.is_category[node.column]:
        for position in range(len(rows)):
            branches[position] = gap_branch if keys[position] == gap else int(keys[position] > cut)
        if w.rules.is_binned:
            node.low = node.high = cut
        else:
            note_neighbours(w.ranks, rows, keys, node, cut)
    elif w.rules.categories == MULTIWAY:
        for position in range(len(rows)):
            branches[position] = gap_branch if keys[position] == gap else keys[position]
    else:
        for position in range(len(rows) if node.others == 1 else 0):
            s.level_side[keys[position]] = 1
        for index in range(node.first_level, node.first_level + node.n_levels):
            s.level_side[w.store.level_code[index]] = w.store.level_branch[index]
        s.level_side[gap] = gap_branch
        for position in range(len(rows)):
            branches[position] = s.level_side[keys[position]]


@inline
def _copy(target: Any, source: Any, size: int) -> None:
    for index in range(0, size, LANES):
        store(target, index, size - index, load(source, index, size - index))


@inline
def _part(values: Any, right: int, count: int, left_end: Any, right_end: Any) -> None:
    """Append each value to its side; `right` has a bit for each. What follows them there is overwritten."""
    store(left_end, 0, count, packed(values, right ^ (1 << LANES) - 1))
    store(right_end, 0, LANES, packed(values, right))


@step
def deal_in_two(arena: Arena, f: Focus, s: Scratch, notes_moves: bool) -> None:
    """Part the rows in place. `branch` can be left with their new positions, complemented on the right."""
    rows, branches, spill, n_left, n_right = rows_of(arena, f), f.branch, s.spill, 0, 0
    for index in range(0, len(rows), LANES):
        count = min(len(rows) - index, LANES)
        some, sides = load(rows, index, count), load(branches, index, count)
        right = bits_of(sides > 0)
        _part(some, right, count, rows[n_left:], spill[n_right:])
        if notes_moves:
            moves = where(sides > 0, -n_right - running_sum(sides), n_left - 1 + running_sum(1 - sides))
            store(branches, index, LANES, moves)
        n_right += count_bits(right)
        n_left = index + count - n_right
    _copy(rows[n_left:], spill, n_right)
    f.branch_start[0], f.branch_size[0], f.branch_start[1], f.branch_size[1] = 0, n_left, n_left, n_right
    f.now[0].target, f.now[0].n_branches = f.task[0].start, 0


@inline
def _deal_list_in_two(order: Any, moves: Any, spill: Any) -> None:
    n_left = n_right = 0
    fetch(order, moves, order)
    for index in range(0, len(order), LANES):
        count = min(len(order) - index, LANES)
        moved = load(order, index, count)
        right = bits_of(moved < 0)
        _part(where(moved < 0, -1 - moved, moved), right, count, order[n_left:], spill[n_right:])
        n_right += count_bits(right)
        n_left = index + count - n_right
    _copy(order[n_left:], spill, n_right)


@step
def deal_entries(arena: Arena, f: Focus, s: Scratch) -> int:
    """Part a sparse node's entries. Returns how many go left."""
    first, size, moves = f.task[0].first_entry, f.task[0].n_entries, f.branch
    columns, ranks, positions = (
        arena.entry_column[first:],
        arena.entry_rank[first:],
        arena.entry_position[first:],
    )
    spill, room, n_left, n_right = s.entry_spill, size + LANES, 0, 0
    fetch(positions, moves, positions[:size])
    for index in range(0, size, LANES):
        count = min(size - index, LANES)
        moved = load(positions, index, count)
        right = bits_of(moved < 0)
        _part(load(columns, index, count), right, count, columns[n_left:], spill[n_right:])
        _part(load(ranks, index, count), right, count, ranks[n_left:], spill[room + n_right :])
        _part(
            where(moved < 0, -1 - moved, moved), right, count, positions[n_left:], spill[2 * room + n_right :]
        )
        n_right += count_bits(right)
        n_left = index + count - n_right
    _copy(columns[n_left:], spill, n_right)
    _copy(ranks[n_left:], spill[room:], n_right)
    _copy(positions[n_left:], spill[2 * room :], n_right)
    return n_left


@step
def plan_branches(w: Worker, f: Focus, n_branches: int) -> int:
    """Size the children, with each unplaced row in every one that has rows. Returns their total size."""
    arena, rows, start, n_spread = w.arena, rows_of(w.arena, f), f.task[0].start, 0
    for branch in range(n_branches):
        f.branch_size[branch], f.branch_weight[branch] = 0, 0.0
    placed_weight = 0.0
    for position in range(len(rows)):
        branch = f.branch[position]
        if branch == UNPLACED:
            f.slot[position] = n_spread
            n_spread += 1
            continue
        f.slot[position] = f.branch_size[branch]
        f.branch_size[branch] += 1
        if len(arena.fraction):
            weight = w.targets.weights[rows[position]] * arena.fraction[start + position]
            f.branch_weight[branch] += weight
            placed_weight += weight
    total, n_filled = 0, 0
    for branch in range(n_branches):
        if f.branch_size[branch]:
            f.branch_size[branch] += n_spread
            f.branch_weight[branch] /= placed_weight
            f.filled_branches[n_filled] = branch
            n_filled += 1
        f.branch_start[branch] = total
        total += f.branch_size[branch]
    f.now[0].n_branches, f.now[0].n_spread = n_filled, n_spread
    return total


@inline
def _dealt_to(f: Focus, position: int, turn: int) -> tuple[int, int]:
    """The branch and new position of a row, or of one of its copies. Copies come last in each child."""
    if f.branch[position] != UNPLACED:
        return f.branch[position], f.slot[position]
    branch = f.filled_branches[turn]
    return branch, f.branch_size[branch] - f.now[0].n_spread + f.slot[position]


@step
def deal_in_many(arena: Arena, f: Focus, s: Scratch, total: int) -> None:
    rows, now, start = rows_of(arena, f), f.now[0], f.task[0].start
    for position in range(len(rows)):
        is_spread = f.branch[position] == UNPLACED
        for turn in range(now.n_branches if is_spread else 1):
            branch, place = _dealt_to(f, position, turn)
            s.spill[f.branch_start[branch] + place] = rows[position]
            if len(arena.fraction):
                share = f.branch_weight[branch] if is_spread else 1.0
                s.spill_weight[f.branch_start[branch] + place] = arena.fraction[start + position] * share
    _copy(arena.rows[now.target :], s.spill, total)
    if len(arena.fraction):
        _copy(arena.fraction[now.target :], s.spill_weight, total)


@step
def deal_list(arena: Arena, f: Focus, s: Scratch, slot: int) -> None:
    order, now = list_of(arena, f, slot), f.now[0]
    if now.n_branches == 0:
        _deal_list_in_two(order, f.branch, s.spill)
        return
    for turn in range(now.n_branches):
        s.cursor[f.filled_branches[turn]] = f.branch_start[f.filled_branches[turn]]
    for index in range(len(order)):
        for turn in range(now.n_branches if f.branch[order[index]] == UNPLACED else 1):
            branch, place = _dealt_to(f, order[index], turn)
            s.spill[s.cursor[branch]] = place
            s.cursor[branch] += 1
    total = s.cursor[f.filled_branches[now.n_branches - 1]]
    _copy(arena.lists[slot * arena.capacity + now.target :], s.spill, total)
