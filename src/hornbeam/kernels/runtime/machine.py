"""Single machine operations that Numba has no spelling for."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba.core import types

from hornbeam.kernels.runtime.compiling import intrinsic
from hornbeam.kernels.runtime.spans import WORD, SpanType, address_of, stack_span

_Intrinsic = tuple[Any, Any]


@intrinsic
def atomic_add(typing: Any, span: Any, index: Any, amount: Any) -> _Intrinsic:
    """Add to an int64 and return what it held."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cell = address_of(context, builder, arguments[0], arguments[1])
        return builder.atomic_rmw("add", cell, arguments[2], "seq_cst")

    return types.int64(span, types.int64, types.int64), generate


@intrinsic
def atomic_swap(typing: Any, span: Any, index: Any, value: Any) -> _Intrinsic:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cell = address_of(context, builder, arguments[0], arguments[1])
        return builder.atomic_rmw("xchg", cell, arguments[2], "seq_cst")

    return types.int64(span, types.int64, types.int64), generate


@intrinsic
def atomic_read(typing: Any, span: Any, index: Any) -> _Intrinsic:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(address_of(context, builder, *arguments), "acquire", 8)

    return types.int64(span, types.int64), generate


@intrinsic
def lowest_bit(typing: Any, word: Any) -> _Intrinsic:
    """The position of the lowest set bit of a word that is not zero."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(1))

    return types.int64(types.int64), generate


@intrinsic
def count_bits(typing: Any, word: Any) -> _Intrinsic:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), generate


@intrinsic
def shift_down(typing: Any, word: Any, places: Any) -> _Intrinsic:
    """A right shift that brings in zeros."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.lshr(*arguments)

    return types.int64(types.int64, types.int64), generate


@intrinsic
def pick(typing: Any, condition: Any, if_true: Any, if_false: Any) -> _Intrinsic:
    """A choice between integers that must not become a branch, because it cannot be predicted."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chosen = builder.select(*arguments)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64, types.int64), generate


@intrinsic
def float_bits(typing: Any, value: Any) -> _Intrinsic:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], WORD)

    return types.int64(types.float64), generate


@intrinsic
def bits_as_float(typing: Any, word: Any) -> _Intrinsic:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], ir.DoubleType())

    return types.float64(types.int64), generate


@intrinsic
def four_floats(typing: Any) -> _Intrinsic:
    """A span on the caller's stack, which the compiler can keep in registers."""
    span = SpanType(types.float64)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return stack_span(context, builder, span, 4)

    return span(), generate


@intrinsic
def add_to_cells(typing: Any, span: Any, index: Any, amounts: Any) -> _Intrinsic:
    """Add a tuple of two or four floats to as many neighbouring ones, in one vector instruction."""
    size = len(amounts)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.DoubleType(), size)
        cell = address_of(context, builder, arguments[0], arguments[1], WORD(size))
        cell, added = builder.bitcast(cell, vector.as_pointer()), vector(None)
        for lane in range(size):
            added = builder.insert_element(added, builder.extract_value(arguments[2], lane), WORD(lane))
        builder.store(builder.fadd(builder.load(cell, align=8), added), cell, align=8)
        return context.get_dummy_value()

    return types.none(span, types.int64, types.UniTuple(types.float64, size)), generate


@intrinsic
def compare_and_swap(typing: Any, span: Any, index: Any, expected: Any, value: Any) -> _Intrinsic:
    """Store `value` only if the cell holds `expected`, and return whether it did."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cell = address_of(context, builder, arguments[0], arguments[1])
        return builder.extract_value(builder.cmpxchg(cell, arguments[2], arguments[3], "seq_cst"), 1)

    return types.boolean(span, types.int64, types.int64, types.int64), generate


@intrinsic
def bit_length(typing: Any, word: Any) -> _Intrinsic:
    """The number of bits in a word, taken as unsigned."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sub(WORD(64), builder.ctlz(arguments[0], ir.IntType(1)(0)))

    return types.int64(types.int64), generate
