"""Each classic way to prune, written once for every algorithm."""

from hornbeam.learning.pruning.after_fitting import prune_model, pruning_columns

__all__ = ["prune_model", "pruning_columns"]
