"""Times several programs on the same work, and prints the results as Markdown."""

import gc
import re
import sys
import time
from typing import NamedTuple

from scipy.stats import gmean

THREADS = 2
_SECONDS_TO_REPEAT = 1.5


class Lap(NamedTuple):
    seconds: float
    outcome: object


def timed(call, judge=lambda result: None):
    """The least time of as many calls as fit in a short while, and what `judge` makes of the result."""
    gc.collect()
    times = []
    while sum(times) < _SECONDS_TO_REPEAT and len(times) < 2000:
        result, start = None, time.perf_counter()  # The last result is freed off the clock.
        result = call()
        times.append(time.perf_counter() - start)
    return Lap(min(times), judge(result))


def race(name, calls, judge=lambda result: None):
    """Hornbeam comes first, and is called once beforehand so that its kernels are loaded."""
    calls["Hornbeam"]()
    return {program: timed(call, judge) for program, call in calls.items()}


def is_wanted(name):
    """A benchmark's arguments are patterns that choose its rows."""
    return not sys.argv[1:] or any(re.search(pattern, name) for pattern in sys.argv[1:])


def duration(seconds):
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def ratio(laps, *programs):
    """How many times as long as Hornbeam the fastest of these programs took."""
    return min(laps[program].seconds for program in programs if program in laps) / laps["Hornbeam"].seconds


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells):
    print(
        "| " + " | ".join(f"{c:.1f}×" if isinstance(c, float) else str(c) for c in cells) + " |", flush=True
    )


def summary(what, ratios):
    if ratios:
        print(f"\n{what}: geometric mean {gmean(ratios):.1f}×, least {min(ratios):.1f}×.", flush=True)
