"""The grower, with its rules for the whole fit and no rows, put to work on one node's sums."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from hornbeam.distributed.binning import GAP_KEY, Bins, values_of
from hornbeam.distributed.encoding import Encoded, Part
from hornbeam.distributed.placing import Totals, Units
from hornbeam.kernels import summing
from hornbeam.kernels.growth import state
from hornbeam.kernels.growth.state import SLOTS, WEIGHT
from hornbeam.learning.growing.grower import Grower
from hornbeam.learning.growing.harvest import cuts_between
from hornbeam.learning.growing.objective import Objective, Sample, power_of_two_above
from hornbeam.learning.growing.ranked import rank_table
from hornbeam.learning.growing.settings import Growth
from hornbeam.learning.rows import Size
from hornbeam.model.impurity import CRITERIA, class_impurity
from hornbeam.model.questions import Questions


class Plan(NamedTuple):
    """A split that is worth making."""

    question: Questions
    gap_branch: int
    saw_gaps: bool
    gain: float
    tasks: list[np.ndarray]
    """Each child's depth, seed and monotonic bounds."""
    shares: np.ndarray
    """Each child's part of the weight that the question places."""


@dataclass(eq=False)
class Subject:
    """A node as the search sees it."""

    task: np.ndarray
    totals: Totals
    loss: float
    slots: np.ndarray
    """The columns of the workers' sums that the engine reads."""
    centre: float


class Engine:
    def __init__(self, data: Encoded, size: Size, growth: Growth) -> None:
        schema, self.growth = data.schema, growth
        stand_in = Part(np.zeros((2, len(schema.columns))), data.extremes)
        self._ranked = rank_table(stand_in.table(schema), 1)
        self.objective = objective = Objective.of(schema.targets, data.extremes, growth.criterion)
        scale = 1.0 if size.is_whole else power_of_two_above(size.row_weight)
        sample = Sample(None, np.ones(2), scale, size.weight / scale, False)
        self._worker = Grower(self._ranked, objective, growth).workers(sample)[0]
        self.rules, self.is_category = self._worker.rules, [column.is_category for column in schema.columns]
        starts = np.array([part.start for part in schema.target_slices], np.int32)
        self.units = Units(
            CRITERIA[growth.criterion],
            starts if objective.has_classes else None,
            objective.width,
            scale,
            objective.value_scale,
        )

    def impurity(self, totals: Totals) -> float:
        """In the units that users know."""
        objective = self.objective
        if objective.has_classes:
            return class_impurity(self.growth.criterion, totals.value[None], objective.n_outputs).item()
        return float(totals.loss / totals.weight * objective.impurity_scale) if totals.loss > 0 else 0.0

    def may_split(self, task: np.ndarray, totals: Totals) -> bool:
        rules, objective = self.rules, self.objective
        if objective.has_classes:
            is_mixed = np.count_nonzero(totals.value) > objective.n_outputs
        else:
            is_mixed = (totals.least < totals.most).any()
        is_large = totals.n_arrivals >= rules.min_rows_split and totals.weight >= rules.min_weight_split
        return bool(is_mixed and is_large and task["depth"] < rules.max_depth)

    def subject(self, task: np.ndarray, totals: Totals) -> Subject:
        objective = self.objective
        if not objective.has_classes:
            centre = 0.0 if self.units.criterion == state.POISSON else totals.value[-1]
            return Subject(task, totals, float(totals.loss), np.arange(SLOTS + objective.width), centre)
        loss = self.impurity(totals) * float(totals.weight) / objective.impurity_scale
        classes = np.array([1]) if self._worker.scalar else np.flatnonzero(totals.value)
        return Subject(task, totals, loss, np.r_[:SLOTS, SLOTS + classes], 0.0)

    def _term_size(self, subject: Subject) -> float:
        """The size of the terms that gains are differences of, which sets how much they can be rounded."""
        totals, criterion = subject.totals, self.units.criterion
        if criterion == state.POISSON:
            means = totals.value[totals.value > 0]
            return float(totals.weight * means @ (1 + np.abs(np.log(means))))
        if self._worker.scalar or not self.objective.has_classes:
            return subject.loss
        size = self.objective.n_outputs * float(totals.weight)
        return size * (1 + abs(math.log(totals.weight))) if criterion == state.ENTROPY else size

    def _in_slots(self, subject: Subject, sums: np.ndarray) -> np.ndarray:
        """Two classes are searched as the second one's excess over its share, like any number."""
        sums = sums[..., subject.slots]
        if self._worker.scalar and self.objective.has_classes:
            sums[..., SLOTS] -= sums[..., WEIGHT] * self._worker.focus.now[0]["centre"]
        return sums

    def open(self, subject: Subject, total: np.ndarray | None = None) -> list[int]:
        """Put a node in focus, and return its columns in the order in which they are tried."""
        focus, totals = self._worker.focus, subject.totals
        focus.task[0], now = subject.task, focus.now[0]
        is_share = self._worker.scalar and self.objective.has_classes
        now["centre"] = totals.value[1] / totals.weight if is_share else subject.centre
        now["width"], now["loss"], now["best_gain"] = len(subject.slots), subject.loss, state.NO_GAIN
        if total is not None:
            focus.total[: len(subject.slots)] = self._in_slots(subject, total)
        summing.open_node(self._worker, self._term_size(subject))
        return focus.candidates[: len(self.is_category)].tolist()

    @property
    def margins(self) -> tuple[float, float]:
        """Gains are tied within the first. A cut that falls short by the second cannot affect the choice."""
        now = self._worker.focus.now[0]
        return now["tolerance"], now["slack"]

    def search(self, subject: Subject, index: int, bins: Bins) -> int:
        """Search the cuts between one candidate's bins. Returns how many bins there are."""
        worker = self._worker
        column, n_values, is_gap = (
            worker.focus.candidates[index],
            worker.ranks.n_values,
            bins.least == GAP_KEY,
        )
        if self.is_category[column]:
            ranks = np.where(is_gap, n_values[column], values_of(bins.least)).astype(np.int64)
        else:
            ranks, n_values[column] = np.arange(len(is_gap)), len(is_gap) - is_gap[-1]
        n_bins, width = int(n_values[column]) + 1, state.SCALAR_WIDTH if worker.scalar else len(subject.slots)
        if len(worker.scratch.present) <= n_bins:
            scratch = worker.scratch.replace(present=np.empty(2 * n_bins, np.uint32))
            self._worker = worker = worker.replace(scratch=scratch)
        sums = np.zeros((n_bins, width))
        sums[ranks, : len(subject.slots)] = self._in_slots(subject, bins.sums)
        return summing.search_candidate(worker, summing.Histogram(sums=sums, n_bins=n_bins), index)

    def result(self, index: int) -> tuple[float, int]:
        """The candidate's best gain, and the last bin on the left of that cut."""
        found = self._worker.focus.results[index]
        return found["gain"], found["cut"]

    def choose(self, first: int, stop: int) -> int:
        return summing.choose_candidate(self._worker, first, stop)

    def _question(self, node: Any, cut: int, bins: Bins) -> tuple[Questions, np.ndarray]:
        """The recorded split's question, and the weight that it sends down each branch."""
        column, store, question = node["column"], self._worker.store, Questions.blank(1)
        question.column[0], question.others[0] = column, node["others"]
        known = bins.at(bins.least != GAP_KEY)
        weights = known.sums[:, WEIGHT]
        if not self.is_category[column]:
            upper = np.append(values_of(known.least[cut + 1 : cut + 2]), np.nan)[:1]
            cuts = cuts_between(self._ranked, question.column, values_of(known.most[cut : cut + 1]), upper)
            question.threshold[:], question.lower[:], question.upper[:] = cuts
            return question, np.array([weights[: cut + 1].sum(), weights[cut + 1 :].sum()])
        if self.rules.categories == state.MULTIWAY:
            codes = branches = np.arange(self._ranked.ranks.n_values[column], dtype=np.int32)
            placed = np.bincount(values_of(known.least).astype(np.int64), weights, len(codes))
        else:
            codes = store.level_code[: node["n_levels"]].copy()
            branches, left = store.level_branch[: len(codes)].astype(np.int32), self._worker.scratch.best[0]
            placed = np.array([left["left_weight"], left["known_weight"] - left["left_weight"]])
        question.level_start[1] = len(codes)
        return replace(question, level_code=codes, level_branch=branches), placed

    def plan(self, subject: Subject, winner: int, bins: Bins) -> Plan | None:
        n_present, worker = self.search(subject, winner, bins), self._worker
        if not summing.record_split(worker, winner, n_present):
            return None
        (gain, cut), node, tasks = self.result(winner), worker.store.nodes[0], []
        question, placed = self._question(node, cut, bins)
        for branch in range(len(placed)):
            summing.focus_on_child(worker, branch)
            tasks.append(worker.focus.task[0].copy())
        return Plan(question, node["gap_branch"], bool(node["saw_gaps"]), gain, tasks, placed / placed.sum())
