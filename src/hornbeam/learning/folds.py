"""Rows dealt to folds, repeatably and evenly."""

from __future__ import annotations

import numpy as np


def deal(places: np.ndarray, n_folds: int, seed: int) -> np.ndarray:
    """The fold of the row at each place in a queue.

    Each run of `n_folds` places goes to different folds, starting from one that a hash picks. So a queue
    ordered by class is stratified, and a row's fold needs nothing but its own place.
    """
    runs = (places // n_folds).astype(np.uint64) + np.uint64((seed * 0x9E3779B97F4A7C15 + 1) % 2**64)
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        runs = (runs ^ runs >> np.uint64(29)) * np.uint64(multiplier)
    return (places + (runs >> np.uint64(33)).astype(np.int64)) % n_folds


def queue_places(labels: np.ndarray) -> np.ndarray:
    """Each row's place when the rows queue by class, and in their own order within a class."""
    places = np.empty(len(labels), np.int64)
    places[np.argsort(labels.astype(np.uint16), kind="stable")] = np.arange(len(labels))
    return places


def is_held_out(places: np.ndarray, fraction: float, seed: int) -> np.ndarray:
    """A mask of about `fraction` of the places, spread evenly along the queue."""
    phase = (seed * 0.6180339887498949 + 0.5) % 1.0
    return np.floor((places + 1) * fraction + phase) > np.floor(places * fraction + phase)
