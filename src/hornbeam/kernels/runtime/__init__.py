"""The small dialect that kernels are written in: how they compile, cache and receive their data."""

from hornbeam.kernels.runtime.compiling import inline, kernel, step, variants
from hornbeam.kernels.runtime.structs import F32, F64, I8, I32, I64, U8, U32, U64, Struct, records

__all__ = [
    "F32",
    "F64",
    "I8",
    "I32",
    "I64",
    "U8",
    "U32",
    "U64",
    "Struct",
    "inline",
    "kernel",
    "records",
    "step",
    "variants",
]
