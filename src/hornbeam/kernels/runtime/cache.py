"""The disk cache of compiled kernels.

Numba's own cache misses changes to a callee in another file, raises on a damaged file or a read-only
install, and shares one index between processes. Here each kernel is one checksummed file, named by
everything that it was built from.
"""

from __future__ import annotations

import hashlib
import os
import pickle
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, compiler, serialize
from platformdirs import user_cache_path

from hornbeam.system.writing import replacing

_DIGEST_BYTES = 32


@cache
def cache_folder() -> Path:
    digest = hashlib.sha256(repr((numba.__version__, sys.version, numba.config.BOUNDSCHECK)).encode())  # type: ignore[attr-defined]
    for source in sorted(Path(__file__).parent.parent.rglob("*.py")):
        digest.update(source.read_bytes())
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    root = Path(chosen, "hornbeam") if chosen else user_cache_path("hornbeam", appauthor=False)
    return root / digest.hexdigest()[:20]


@cache
def _announce() -> None:
    with suppress(OSError, AttributeError):
        sys.stderr.write("hornbeam: compiling kernels for this machine; later runs will reuse them.\n")


class KernelCache(caching.NullCache):
    def __init__(self, name: str) -> None:
        self._name = name

    def _path(self, signature: Any, context: Any) -> Path:
        key = repr((str(signature), context.codegen().magic_tuple()))
        return cache_folder() / f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:16]}.kernel"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(OSError):
            stored = self._path(sig, target_context).read_bytes()
            digest, payload = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
            if hashlib.sha256(payload).digest() == digest:
                return compiler.CompileResult._rebuild(target_context, *pickle.loads(payload))
        _announce()
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        payload = serialize.dumps(cres._reduce())
        with suppress(OSError):  # With nowhere to write, each process compiles for itself.
            cache_folder().mkdir(parents=True, exist_ok=True, mode=0o700)
            with replacing(self._path(sig, cres.target_context)) as scratch:
                scratch.write_bytes(hashlib.sha256(payload).digest() + payload)
