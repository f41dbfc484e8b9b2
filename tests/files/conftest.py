import itertools

import pytest

from hornbeam.files import ReadOptions, delimited, read_dataset


@pytest.fixture
def save(tmp_path):
    """Write text or bytes to a new file, and return its path."""
    numbers = itertools.count()

    def save(content, encoding="utf-8", name=None):
        path = tmp_path / (name or f"data{next(numbers)}.csv")
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return save


@pytest.fixture
def plain():
    """A frame as a dict of lists, with levels for codes, None for gaps and "unseen" for unseen levels."""

    def cell(column, value):
        if column.is_category:
            return column.levels[value] if value >= 0 else {-1: None, -2: "unseen"}[value]
        return None if value != value else value

    return lambda frame: {
        column.name: [cell(column, value) for value in array.tolist()]
        for column, array in zip(frame.columns, frame.arrays, strict=True)
    }


@pytest.fixture
def read(save, plain):
    return lambda text, **options: plain(read_dataset(save(text), ReadOptions(**options)).frame)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 200)
