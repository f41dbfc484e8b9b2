"""Users' files: read for training, streamed for prediction, and written as CSV."""

from hornbeam.files.options import ReadOptions
from hornbeam.files.prediction import Batch, read_batches
from hornbeam.files.training import Dataset, read_dataset, read_table
from hornbeam.files.writer import Coded, write_csv

__all__ = [
    "Batch",
    "Coded",
    "Dataset",
    "ReadOptions",
    "read_batches",
    "read_dataset",
    "read_table",
    "write_csv",
]
