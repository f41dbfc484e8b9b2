"""Fitting and predicting on Dask collections. This layer only moves and sums; the engine decides."""

from hornbeam.distributed.fitting import learn
from hornbeam.distributed.predicting import leaves, predictions, probabilities, score

__all__ = ["learn", "leaves", "predictions", "probabilities", "score"]
