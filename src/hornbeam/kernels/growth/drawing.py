"""What a node leaves to chance: its columns, and the random splitter's cuts. Its seed alone settles both."""

from __future__ import annotations

from hornbeam.kernels.growth.ordering import mix
from hornbeam.kernels.growth.state import Focus, Scratch, Worker
from hornbeam.kernels.runtime import inline, step
from hornbeam.kernels.runtime.machine import pick

_FEW_ROWS = 128


@step
def draw_columns(s: Scratch, f: Focus, first: int, stop: int) -> None:
    deck, seed = s.deck, f.task[0].seed
    for index in range(first, stop):
        other = index + ((mix(seed, index) >> 25) * (len(deck) - index) >> 38)
        f.candidates[index], deck[other] = deck[other], deck[index]


@inline
def return_columns(s: Scratch, f: Focus, n_drawn: int) -> None:
    """Put the deck back in order. Only the places of drawn columns were written to."""
    for index in range(n_drawn):
        s.deck[f.candidates[index]] = f.candidates[index]


@inline
def _side_of_level(seed: int, level: int, first_level: int) -> int:
    return (mix(seed, level) ^ mix(seed, first_level)) & 1


@step
def draw_cut(w: Worker, f: Focus, column: int, low: int, high: int, is_final: bool) -> tuple[int, int]:
    """Replace the gathered keys by the sides of one random split: (its last rank on the left, top key)."""
    keys, gap, seed = (
        w.scratch.keys[: f.task[0].size],
        w.ranks.n_values[column],
        mix(f.task[0].seed, -2 - column),
    )
    cut, top = low, 1
    if high == gap:
        top, high = gap, low
        for position in range(len(keys)):
            high = max(high, keys[position] if keys[position] != gap else low)
    if not w.ranks.is_category[column]:
        values, share = w.ranks.values[w.ranks.value_start[column] :], seed / 2.0**63
        drawn, above = values[low] * (1.0 - share) + values[high] * share, high
        if len(keys) <= _FEW_ROWS:  # Their cache misses overlap, and those of a bisection do not.
            for position in range(len(keys)):
                key = min(keys[position], high)
                cut = max(cut, pick((values[key] <= drawn) & (key < high), key, low))
        while above - cut > 1 and len(keys) > _FEW_ROWS:
            middle = (cut + above) >> 1
            cut, above = (middle, above) if values[middle] <= drawn else (cut, middle)
        for position in range(len(keys)):
            keys[position] = gap if keys[position] == gap else int(keys[position] > cut)
        return cut, top
    is_parted = low == high
    while not is_parted:  # Any subset will do that has a level on each side.
        seed, position = mix(seed, 0), 0
        while position < len(keys) and not is_parted:
            is_parted = keys[position] != gap and _side_of_level(seed, keys[position], low) == 1
            position += 1
    for position in range(len(keys)):
        if is_final:
            w.scratch.best_side[keys[position]] = _side_of_level(seed, keys[position], low)
        elif keys[position] != gap:
            keys[position] = _side_of_level(seed, keys[position], low)
    return cut, top
