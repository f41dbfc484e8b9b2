"""How a kernel sees a struct's array: a pointer and a length.

Indexing has no wrap-around and no reference counting, and narrow integers are read as int64, so signed
and unsigned arithmetic never mix. With NUMBA_BOUNDSCHECK=1 every access is checked.
"""

from __future__ import annotations

import operator
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

WORD = ir.IntType(64)


class SpanType(types.Type):
    def __init__(self, item: Any) -> None:
        self.item = item
        super().__init__(f"span<{item}>")

    @property
    def read_as(self) -> Any:
        if self.item in (types.int8, types.uint8, types.int32, types.uint32):
            return types.int64
        return types.float64 if isinstance(self.item, types.Float) else self.item


@register_model(SpanType)
class _SpanModel(models.StructModel):
    def __init__(self, manager: Any, span: SpanType) -> None:
        super().__init__(manager, span, [("start", types.CPointer(span.item)), ("length", types.int64)])


def make_span(context: Any, builder: Any, span: SpanType, start: Any, length: Any) -> Any:
    value = context.get_value_type(span)
    start = builder.bitcast(start, value.elements[0])
    return builder.insert_value(builder.insert_value(value(ir.Undefined), start, 0), length, 1)


def check_index(context: Any, builder: Any, index: Any, bound: Any) -> None:
    if numba.config.BOUNDSCHECK:  # type: ignore[attr-defined]
        with builder.if_then(builder.icmp_unsigned(">=", index, bound), likely=False):
            context.call_conv.return_user_exc(builder, IndexError, ("index is out of bounds",))


def address_of(context: Any, builder: Any, span: Any, index: Any, n_items: Any = None) -> Any:
    check_index(context, builder, index, builder.extract_value(span, 1))
    if n_items is not None:
        check_index(
            context,
            builder,
            builder.add(index, builder.sub(n_items, WORD(1))),
            builder.extract_value(span, 1),
        )
    return builder.gep(builder.extract_value(span, 0), [index], inbounds=True)


@type_callable(operator.getitem)
def _type_read(context: Any) -> Any:
    def result(span: Any, index: Any) -> Any:
        if not isinstance(span, SpanType):
            return None
        if isinstance(index, types.SliceType):
            return span
        return span.read_as if isinstance(index, types.Integer) else None

    return result


@lower_builtin(operator.getitem, SpanType, types.Integer)
def _read(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    span, index_type = signature.args
    index = context.cast(builder, arguments[1], index_type, types.int64)
    item = context.unpack_value(builder, span.item, address_of(context, builder, arguments[0], index))
    return context.cast(builder, item, span.item, span.read_as)


@lower_builtin(operator.getitem, SpanType, types.SliceType)
def _slice(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    bounds = context.make_helper(builder, signature.args[1], arguments[1])
    start, length = (builder.extract_value(arguments[0], field) for field in (0, 1))
    # An omitted stop arrives as the greatest integer.
    stop = builder.select(builder.icmp_signed("==", bounds.stop, WORD(2**63 - 1)), length, bounds.stop)
    check_index(context, builder, stop, builder.add(length, WORD(1)))
    check_index(context, builder, bounds.start, builder.add(stop, WORD(1)))
    first = builder.gep(start, [bounds.start])
    return make_span(context, builder, signature.args[0], first, builder.sub(stop, bounds.start))


@type_callable(operator.setitem)
def _type_write(context: Any) -> Any:
    def result(span: Any, index: Any, value: Any) -> Any:
        return types.none if isinstance(span, SpanType) and isinstance(index, types.Integer) else None

    return result


@lower_builtin(operator.setitem, SpanType, types.Integer, types.Any)
def _write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    span, index_type, value_type = signature.args
    index = context.cast(builder, arguments[1], index_type, types.int64)
    value = context.cast(builder, arguments[2], value_type, span.item)
    context.pack_value(builder, span.item, value, address_of(context, builder, arguments[0], index))
    return context.get_dummy_value()


@type_callable(len)
def _type_length(context: Any) -> Any:
    return lambda span: types.int64 if isinstance(span, SpanType) else None


@lower_builtin(len, SpanType)
def _length(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.extract_value(arguments[0], 1)


def stack_span(context: Any, builder: Any, span: SpanType, length: int) -> Any:
    start = cgutils.alloca_once(builder, context.get_data_type(span.item), size=length)
    return make_span(context, builder, span, start, WORD(length))
