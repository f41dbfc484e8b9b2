"""A partition's rows summed into the bins that the search asks for.

key     An integer that orders as a column's values do, with gaps last.
probe   The bins wanted for one column at one node.
sums    [count, weight, a slot for each class] or, in regression, [count, weight, each target's amount, the
        part of each that lies above the node's mean, the loss about that mean].
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hornbeam.distributed.encoding import Part
from hornbeam.distributed.placing import Front, Units
from hornbeam.kernels import routing, summing
from hornbeam.kernels.growth.state import COUNT, POISSON, SLOTS, WEIGHT
from hornbeam.model.questions import run_starts

GAP_KEY = 2**63 - 1


def keys_of(values: np.ndarray) -> np.ndarray:
    bits = values.astype(np.float64).view(np.int64)
    return np.where(np.isnan(values), GAP_KEY, np.where(bits < 0, -(bits & GAP_KEY), bits))


def values_of(keys: np.ndarray) -> np.ndarray:
    return np.copysign(np.abs(keys).view(np.float64), keys)


def width_of(units: Units) -> int:
    return SLOTS + (2 * units.width + 1 if units.class_starts is None else units.width)


class Probe(NamedTuple):
    column: int
    first_key: np.ndarray
    action: np.ndarray
    last_key: int = GAP_KEY
    n_listed: int = 0
    """The number of rows, in all partitions, in the bins that are to be listed value by value."""
    origin: float = 0.0
    scale: float = 0.0
    """Bins per unit of value, if they are of equal width."""


class Bins(NamedTuple):
    """Bins that hold rows, in order, with the least and the greatest key in each."""

    least: np.ndarray
    most: np.ndarray
    sums: np.ndarray

    def at(self, chosen: np.ndarray | slice) -> Bins:
        return Bins(self.least[chosen], self.most[chosen], self.sums[chosen])

    @classmethod
    def joined(cls, parts: list[Bins]) -> Bins:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Reply(NamedTuple):
    """Each summed bin has one entry, and a listed bin one for each distinct value."""

    asked: np.ndarray
    """The entry's bin in the request."""
    is_listed: np.ndarray
    bins: Bins


class Request(NamedTuple):
    """The probes of some nodes, in the kernel's arrays."""

    front: Front
    units: Units
    means: np.ndarray
    node: np.ndarray
    column: np.ndarray
    last_key: np.ndarray
    origin: np.ndarray
    scale: np.ndarray
    bin_start: np.ndarray
    first_key: np.ndarray
    action: np.ndarray
    n_listed: int

    @classmethod
    def of(cls, front: Front, units: Units, means: np.ndarray, wanted: list[list[Probe]]) -> Request:
        probes = (probe for some in wanted for probe in some)
        column, first_key, action, last_key, n_listed, origin, scale = zip(*probes, strict=True)
        node = np.repeat(np.arange(len(wanted)), list(map(len, wanted)))
        ranges = np.array(column), np.array(last_key), np.array(origin), np.array(scale)
        bins = (
            run_starts(np.array(list(map(len, action)))),
            np.concatenate(first_key),
            np.concatenate(action).astype(np.int8),
        )
        return cls(front, units, means, node, *ranges, *bins, sum(n_listed))

    def answers(self, reply: Reply) -> list[dict[int, Bins]]:
        """For each node, the bins of each column that it probed."""
        starts = np.searchsorted(reply.asked, self.bin_start).tolist()
        found: list[dict[int, Bins]] = [{} for _ in self.front.leaves]
        for probe, (node, column) in enumerate(zip(self.node.tolist(), self.column.tolist(), strict=True)):
            found[node][column] = reply.bins.at(slice(starts[probe], starts[probe + 1]))
        return found


def _arrived(request: Request, part: Part, weights: np.ndarray | None) -> summing.Arrived:
    units, placed = request.units, request.front.place(part, weights)
    weight, y = units.of(part, weights, placed)
    if units.class_starts is not None:
        slot, amount = SLOTS + y, np.repeat(weight[:, None], y.shape[1], axis=1)
    else:
        means = request.means.take(placed.node, axis=0)
        excess = weight[:, None] * (y - means)
        own = weight[:, None] * y if units.criterion == POISSON else excess
        amount = np.column_stack([own, np.maximum(excess, 0.0), units.loss_about(means, y, weight)])
        slot = np.tile(np.arange(SLOTS, width_of(units), dtype=np.int32), (len(y), 1))
    return summing.Arrived(
        cells=routing.cells_of(part.matrix),
        node_start=placed.node_start,
        rows=placed.rows,
        weight=weight,
        n_amounts=amount.shape[1],
        slot=np.ascontiguousarray(slot, np.int32),
        amount=np.ascontiguousarray(amount),
    )


def _listed(arrived: summing.Arrived, job: summing.Binning, n_listed: int) -> Reply:
    arrivals, keys = job.listed_arrival[:n_listed], job.listed_key[:n_listed]
    sums = np.zeros((n_listed, job.width))
    sums[:, COUNT], sums[:, WEIGHT] = 1.0, arrived.weight[arrivals]
    np.put_along_axis(sums, arrived.slot[arrivals], arrived.amount[arrivals], axis=1)
    return Reply(job.listed_bin[:n_listed], np.ones(n_listed, bool), Bins(keys, keys, sums))


def fill_bins(request: Request, part: Part, weights: np.ndarray | None) -> Reply:
    arrived, n_bins, width = _arrived(request, part, weights), len(request.action), width_of(request.units)
    job = summing.Binning(
        **{name: getattr(request, name) for name in request._fields[3:-1]},
        width=width,
        sums=np.zeros((n_bins, width)),
        least=np.full(n_bins, GAP_KEY),
        most=np.full(n_bins, -GAP_KEY),
        **{f"listed_{name}": np.empty(request.n_listed, np.int64) for name in ("bin", "key", "arrival")},
        **{name: np.empty(summing.BLOCK, np.int64) for name in ("keys", "arrivals", "bins")},
    )
    n_listed = summing.fill_bins(arrived, job)
    if n_listed > request.n_listed:
        raise ValueError("A partition changed during the fit. Make X and y repeatable, or save them first.")
    filled = np.flatnonzero(job.sums[:, COUNT])
    summed = Reply(filled, np.zeros(len(filled), bool), Bins(job.least, job.most, job.sums).at(filled))
    return merge_replies([summed, _listed(arrived, job, n_listed)]) if n_listed else summed


def merge_replies(replies: list[Reply]) -> Reply:
    asked = np.concatenate([reply.asked for reply in replies])
    if len(asked) == 0:
        return replies[0]
    is_listed = np.concatenate([reply.is_listed for reply in replies])
    bins = Bins.joined([reply.bins for reply in replies])
    value = bins.least * is_listed
    order = np.lexsort((value, asked))
    asked, value, bins = asked[order], value[order], bins.at(order)
    firsts = np.flatnonzero(np.r_[True, (asked[1:] != asked[:-1]) | (value[1:] != value[:-1])])
    merged = Bins(
        np.minimum.reduceat(bins.least, firsts),
        np.maximum.reduceat(bins.most, firsts),
        np.add.reduceat(bins.sums, firsts),
    )
    return Reply(asked[firsts], is_listed[order[firsts]], merged)
