"""The disk cache, tried with the small kernel behind `hornbeam.measures`."""

import shutil

import pytest
from sturdiness.processes import PACKAGE, finish, start

ENTROPY = "from hornbeam import measures; print(measures.entropy([0, 1]))"


def run(package, cache):
    """(the entropy, whether that took compiling)."""
    output, notices = finish(start(ENTROPY, package=package, NUMBA_CACHE_DIR=cache))
    return float(output), "compiling" in notices


@pytest.fixture
def copied(tmp_path):
    return shutil.copytree(PACKAGE, tmp_path / "site" / "hornbeam")


def test_processes_share_a_cold_cache_and_mend_a_damaged_one(tmp_path):
    for damage in (None, lambda stored: stored[: len(stored) // 2], lambda stored: stored[:-9] + bytes(9)):
        for path in tmp_path.rglob("*.kernel"):
            path.write_bytes(damage(path.read_bytes()))
        together = [start(ENTROPY, NUMBA_CACHE_DIR=tmp_path) for _ in range(2 if damage else 3)]
        outputs, notices = zip(*map(finish, together), strict=True)
        assert set(outputs) == {"1.0"} and "compiling" in "".join(notices)
        assert {path.suffix for path in tmp_path.rglob("*") if path.is_file()} == {".kernel"}
    assert run(PACKAGE, tmp_path) == (1.0, False)


def test_an_upgrade_of_any_kernel_file_is_never_served_stale_code(copied, tmp_path):
    assert run(copied, tmp_path / "cache") == (1.0, True)
    # The kernel is in another file, and has this constant compiled into it.
    source = copied / "kernels" / "growth" / "state.py"
    source.write_text(source.read_text("utf-8") + "SQUARES, ENTROPY = ENTROPY, SQUARES\n", "utf-8")
    assert run(copied, tmp_path / "cache") == (1.0, True)


def test_nothing_is_written_to_the_install_and_nowhere_to_write_is_no_error(copied, tmp_path):
    before = set(copied.rglob("*"))
    (tmp_path / "file").touch()  # Unlike a permission, this also stops the superuser from making a folder.
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), tmp_path / "file")
    process = start(ENTROPY, package=copied, NUMBA_CACHE_DIR=None, PYTHONDONTWRITEBYTECODE=1, **nowhere)
    assert finish(process)[0] == "1.0"
    assert set(copied.rglob("*")) == before
