"""`hornbeam fit` on a Dask cluster. Each file is a partition, read by a worker with the usual reader."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import dask
import numpy as np
from distributed import Client, Future, KilledWorker

from hornbeam.cli import paths, terminal
from hornbeam.cli.labelled import Labelled, Training, as_target, check_features, training_part
from hornbeam.cli.problem import Problem, tried
from hornbeam.cli.request import Request
from hornbeam.data.conforming import conform_vector
from hornbeam.data.inputs import vectors_of
from hornbeam.data.schema import Column
from hornbeam.data.table import Frame
from hornbeam.data.vectors import is_blank_vector
from hornbeam.distributed import fitting
from hornbeam.distributed.cluster import Cluster
from hornbeam.distributed.encoding import Part, declares_levels, encode, united
from hornbeam.distributed.local import local_cluster
from hornbeam.distributed.rows import RowsOnCluster
from hornbeam.files import ReadOptions, read_dataset
from hornbeam.files.source import find_column
from hornbeam.learning.learners.base import Extras
from hornbeam.learning.pruning.decisions import Steps
from hornbeam.learning.rows import Rows
from hornbeam.model.model import Model
from hornbeam.system import limits, progress
from hornbeam.views.scoring import Trial

_MOST_ROWS_FOR_FOLDS = 1_000_000
_MOST_NOTICES = 20


class _Layout(NamedTuple):
    """What the first file decides for all of them."""

    path: str
    options: ReadOptions
    protected: list[str]
    columns: tuple[Column, ...]
    notices: list[str]


@dataclass(frozen=True, eq=False)
class _File:
    rows: Training
    notices: list[str]

    def __sizeof__(self) -> int:
        return sum(array.nbytes for array in self.rows.features.arrays)


class _Summary(NamedTuple):
    target: Column
    values: np.ndarray
    """Enough of a numeric target's distinct values to tell whether they are classes."""
    n_rows: int
    notices: list[str]


def _layout(options: ReadOptions, protected: Sequence[str | None], path: str) -> _Layout:
    dataset = read_dataset([path], options, protected)
    features, target, _ = training_part(dataset, path, [])
    check_features(features, target[0], path)
    columns = dataset.frame.columns
    kinds = {
        vector[0].name: vector[0].kind for vector in vectors_of(dataset.frame) if not is_blank_vector(vector)
    }
    options = replace(options, kinds={**options.kinds, **kinds}, keep=[column.name for column in columns])
    return _Layout(path, options, [columns[at].name for at in dataset.protected], columns, dataset.notices)


def _check_alike(layout: _Layout, frame: Frame, path: str) -> list[int]:
    """Returns the positions in `frame` of the first file's columns."""
    names = [column.name for column in frame.columns]
    positions = [find_column(column.name, names, path) for column in layout.columns]
    for wanted, (found, array) in zip(layout.columns, vectors_of(frame.select(positions)), strict=True):
        if is_blank_vector((found, array)):
            continue
        if any(found.spelling.get(aspect, way) != way for aspect, way in wanted.spelling.items()):
            raise ValueError(
                f"{path} and {layout.path} seem to write {wanted.name!r} in different ways. Save them alike, "
                "or say how with --decimal, --day-first or --date-format."
            )
    return positions


def _read(layout: _Layout, path: str) -> _File:
    dataset = read_dataset([path], layout.options, layout.protected)
    names = [column.name for column in layout.columns]
    frame = dataset.frame.select(_check_alike(layout, dataset.frame, path))
    frame = replace(
        frame, columns=tuple(replace(c, name=n) for c, n in zip(frame.columns, names, strict=True))
    )
    dataset = replace(dataset, frame=frame, protected=tuple(map(names.index, layout.protected)))
    notices: list[str] = []
    return _File(training_part(dataset, path, notices), notices)


def _telling_values(values: np.ndarray) -> np.ndarray:
    distinct = np.unique(values)
    return distinct[np.argsort(distinct % 1 == 0, kind="stable")[: limits.CLASSES.most + 1]]


def _summarise(file: _File) -> _Summary:
    column, values = file.rows.target
    return _Summary(column, _telling_values(values), len(values), file.notices)


def _merge_summaries(summaries: list[_Summary]) -> _Summary:
    columns, values, sizes, notices = zip(*summaries, strict=True)
    target = united(list(columns), [False] * len(columns), any(map(declares_levels, columns)))
    said = [notice for some in notices for notice in some][:_MOST_NOTICES]
    return _Summary(target, _telling_values(np.concatenate(values)), sum(sizes), said)


def _target(request: Request, summary: _Summary, notices: list[str]) -> Column:
    """Decided on a stand-in for the rows, in which each value repeats if it does so on average in them."""
    column, n_values = summary.target, len(summary.target.levels) or len(summary.values)
    values = np.resize(summary.values, min(summary.n_rows, 2 * n_values))
    return as_target((column, values), request.asked_task, request.needs_classes, notices)[0]


def _features(file: _File) -> Frame:
    return file.rows.features


def _answers(target: Column, file: _File) -> Frame:
    return Frame((target,), [conform_vector(file.rows.target, target)])


def _weights(file: _File) -> np.ndarray | None:
    return file.rows.weights


def _try_part(model: Model, method: str, part: Part, held: np.ndarray, weights: np.ndarray | None) -> Trial:
    used = np.flatnonzero(held)
    table = Part(part.matrix[used], part.y[used]).table(model.schema)
    return tried(model, Labelled(table, part.y[used], None if weights is None else weights[used]), method, 1)


@dataclass
class _ProblemOnCluster(Problem):
    own_weights: Sequence[Future] = ()

    def learn(self, rows: Rows, steps: Steps | None = None) -> Model:
        assert isinstance(rows, RowsOnCluster)
        return fitting.learn_from(self.learner, rows, Extras(self.validation))

    def tried_on(self, rest: Rows, held: Rows, method: str) -> Trial:
        assert isinstance(held, RowsOnCluster)
        work, data = partial(_try_part, self.learn(rest), method), held.data
        parts = held.cluster.each(work, data.parts, data.weights, self.own_weights)
        return held.cluster.merged(parts, Trial.joined)


def _check(request: Request) -> None:
    if request.workers is not None and request.scheduler is not None:
        raise ValueError("--workers starts a cluster, and --scheduler joins one. Give one of them.")
    if request.steps or "-" in request.data:
        needs = "--steps" if request.steps else "Standard input"
        raise ValueError(f"{needs} needs all the rows in one place. Leave out --workers or --scheduler.")
    fitting.check_settings(request.draft_learner())


def _problem(request: Request, cluster: Cluster, notices: list[str]) -> Problem:
    files = list(map(os.path.abspath, request.data))
    first = cluster.each(partial(_layout, ReadOptions(**request.reading), request.protected), files[:1])
    (layout,) = cluster.gathered(first)
    read = cluster.each(partial(_read, layout), files)
    summaries = cluster.each(_summarise, read, priority=1)
    cluster.watched(summaries, "Reading the files")
    summary = cluster.merged(summaries, _merge_summaries)
    notices += layout.notices + summary.notices
    if request.folds is not None and summary.n_rows > _MOST_ROWS_FOR_FOLDS:
        raise ValueError(
            f"--folds keeps an answer for every row, and {paths.label(request.data)} has {summary.n_rows:,}. "
            "Leave it out to score on a held-out part."
        )
    target = _target(request, summary, notices)
    learner = request.learner(target)
    takers: list[Any] = [_features, partial(_answers, target), _weights]
    partitions: list[Any] = [tuple(dask.delayed(take)(file) for take in takers) for file in read]
    data = encode(cluster, learner, partitions)
    rows = fitting.training_rows(cluster, learner, data)
    return _ProblemOnCluster(learner, rows, own_weights=data.weights)


@contextmanager
def problem_on_cluster(request: Request, notices: list[str]) -> Iterator[Problem]:
    _check(request)
    with ExitStack() as stack:
        if not sys.stderr.isatty():  # A long job's log should show that it is alive.
            stack.enter_context(progress.listening(progress.line_printer()))
        try:
            with terminal.working("Reading"):
                place = request.scheduler or stack.enter_context(local_cluster(request.workers or 1))
                stack.enter_context(Client(place))
                problem = _problem(request, Cluster(), notices)
            yield problem
        except KilledWorker:
            raise OSError(
                "Workers keep dying on one task, most likely for want of memory. Split the data into smaller "
                "files, or use fewer workers with more memory each."
            ) from None
