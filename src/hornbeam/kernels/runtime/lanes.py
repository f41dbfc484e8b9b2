"""Eight numbers that a kernel works on at once: floats, 32-bit integers or truth values.

These are LLVM's own vectors, so they compile for any processor. Arithmetic and comparisons go lane by
lane, and a plain number stands for eight of itself. Wherever there is a `count`, the lanes from there on
touch no memory and read as zero.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

from hornbeam.kernels.runtime.compiling import intrinsic
from hornbeam.kernels.runtime.spans import WORD, address_of

LANES = 8
_INT, _BIT = ir.IntType(32), ir.IntType(1)
_Intrinsic = tuple[Any, Any]


class LanesType(types.Type):
    def __init__(self, item: Any, stored: Any, suffix: str) -> None:
        self.item, self.vector, self.suffix = item, ir.VectorType(stored, LANES), f"v{LANES}{suffix}"
        super().__init__(f"lanes<{item}>")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        super().__init__(manager, lanes, lanes.vector)


_FLOATS = LanesType(types.float64, ir.DoubleType(), "f64")
_INTEGERS = LanesType(types.int32, _INT, "i32")
_MASK = LanesType(types.boolean, _BIT, "i1")
_HELD_IN = {types.float64: _FLOATS, types.int32: _INTEGERS, types.uint32: _INTEGERS}


def _call(builder: Any, name: str, result: Any, *arguments: Any, fastmath: tuple[str, ...] = ()) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, kind, name), arguments, fastmath=fastmath
    )


def _shuffled(builder: Any, value: Any, sources: Any) -> Any:
    """Source 8 is a zero. With +0.0 LLVM would pick an instruction that stalls AMD's processors."""
    zeros = value.type([-0.0] * LANES if value.type == _FLOATS.vector else None)
    return builder.shuffle_vector(value, zeros, _INTEGERS.vector(list(sources)))


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, wanted: LanesType) -> Any:
    if isinstance(given, LanesType):
        return value
    item = context.cast(builder, value, given, wanted.item)
    return _shuffled(builder, builder.insert_element(wanted.vector(None), item, _INT(0)), [0] * LANES)


def _first(context: Any, builder: Any, count: Any) -> Any:
    bound = _as_lanes(context, builder, count, types.int64, _INTEGERS)
    return builder.icmp_signed("<", _INTEGERS.vector(list(range(LANES))), bound)


def _lanes_among(*given: Any) -> Any:
    return next((kind for kind in given if isinstance(kind, LanesType)), None)


def _define(operations: tuple[Any, ...], emit: Callable[..., Any], compares: bool = False) -> None:
    def result(left: Any, right: Any) -> Any:
        lanes = _lanes_among(left, right)
        return _MASK if lanes is not None and compares else lanes

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes, pairs = _lanes_among(*signature.args), zip(arguments, signature.args, strict=True)
        return emit(builder, lanes is _FLOATS, *(_as_lanes(context, builder, *pair, lanes) for pair in pairs))

    for operation in operations:
        type_callable(operation)(lambda context: result)
        for operands in ((LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)):
            lower_builtin(operation, *operands)(generate)


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, is_float, *both: getattr(builder, "f" * is_float + name)(*both)


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, is_float, *both: (builder.fcmp_ordered if is_float else builder.icmp_signed)(
        sign, *both
    )


_define((operator.add, operator.iadd), _arithmetic("add"))
_define((operator.sub,), _arithmetic("sub"))
_define((operator.mul,), _arithmetic("mul"))
_define((operator.truediv,), _arithmetic("div"))
_define((operator.and_, operator.iand), _arithmetic("and_"))
for _name, _sign in {"lt": "<", "le": "<=", "eq": "==", "ge": ">=", "gt": ">"}.items():
    _define((getattr(operator, _name),), _comparison(_sign), compares=True)


@intrinsic
def spread(typing: Any, value: Any) -> _Intrinsic:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _as_lanes(context, builder, arguments[0], types.float64, _FLOATS)

    return _FLOATS(types.float64), generate


@intrinsic
def mask_of(typing: Any, bits: Any) -> _Intrinsic:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(builder.trunc(arguments[0], ir.IntType(LANES)), _MASK.vector)

    return _MASK(types.int64), generate


@intrinsic
def bits_of(typing: Any, mask: Any) -> _Intrinsic:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.zext(builder.bitcast(arguments[0], ir.IntType(LANES)), WORD)

    return types.int64(_MASK), generate


@intrinsic
def first_lanes(typing: Any, count: Any) -> _Intrinsic:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _first(context, builder, arguments[0])

    return _MASK(types.int64), generate


@intrinsic
def where(typing: Any, mask: Any, if_true: Any, if_false: Any) -> _Intrinsic:
    lanes = _lanes_among(if_true, if_false, _FLOATS)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments[1:], signature.args[1:], strict=True)
        return builder.select(arguments[0], *(_as_lanes(context, builder, *pair, lanes) for pair in pairs))

    return lanes(mask, if_true, if_false), generate


def _address(context: Any, builder: Any, arguments: Any, lanes: LanesType) -> Any:
    span, at, count = arguments[:3]
    n_items = builder.select(builder.icmp_signed("<", count, WORD(LANES)), count, WORD(LANES))
    return builder.bitcast(address_of(context, builder, span, at, n_items), lanes.vector.as_pointer())


@intrinsic
def load(typing: Any, span: Any, at: Any, count: Any) -> _Intrinsic:
    lanes = _HELD_IN[span.item]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cells, mask = _address(context, builder, arguments, lanes), _first(context, builder, arguments[2])
        name = f"llvm.masked.load.{lanes.suffix}.p0"
        return _call(builder, name, lanes.vector, cells, _INT(4), mask, lanes.vector(None))

    return lanes(span, types.int64, types.int64), generate


@intrinsic
def store(typing: Any, span: Any, at: Any, count: Any, values: Any) -> _Intrinsic:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cells = _address(context, builder, arguments, values)
        # Some processors are slow to store under a mask.
        with builder.if_else(builder.icmp_signed(">=", arguments[2], WORD(LANES))) as (whole, part):
            with whole:
                builder.store(arguments[3], cells, align=4)
            with part:
                name, mask = f"llvm.masked.store.{values.suffix}.p0", _first(context, builder, arguments[2])
                _call(builder, name, ir.VoidType(), arguments[3], cells, _INT(4), mask)
        return context.get_dummy_value()

    return types.none(span, types.int64, types.int64, values), generate


_CHOSEN_FIRST = np.argsort(~np.arange(1 << LANES)[:, None] >> np.arange(LANES) & 1, kind="stable")


@intrinsic
def packed(typing: Any, values: Any, bits: Any) -> _Intrinsic:
    """The lanes whose bits are set, in order, and then the others."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        table = cgutils.make_bytearray(_CHOSEN_FIRST.astype(np.uint8).tobytes())
        table = builder.bitcast(
            context.insert_unique_const(builder.module, "chosen_first", table), WORD.as_pointer()
        )
        sources = builder.load(builder.gep(table, [arguments[1]]), align=1)
        sources = builder.zext(
            builder.bitcast(sources, ir.VectorType(ir.IntType(8), LANES)), _INTEGERS.vector
        )
        result = values.vector(None)
        for lane in map(_INT, range(LANES)):  # LLVM turns this into one permutation.
            item = builder.extract_element(arguments[0], builder.extract_element(sources, lane))
            result = builder.insert_element(result, item, lane)
        return result

    return values(values, types.int64), generate


@intrinsic
def running_sum(typing: Any, values: Any) -> _Intrinsic:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = arguments[0]
        for shift in (1, 2, 4):
            earlier = _shuffled(builder, sums, [LANES] * shift + [*range(LANES - shift)])
            sums = _arithmetic("add")(builder, values is _FLOATS, sums, earlier)
        return sums

    return values(values), generate


@intrinsic
def mantissa_and_power(typing: Any, values: Any) -> _Intrinsic:
    """(m, p) such that the magnitude is m·2^p, with m between √½ and √2."""
    parts = types.UniTuple(_FLOATS, 2)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        words = ir.VectorType(WORD, LANES)
        bits = builder.and_(builder.bitcast(arguments[0], words), words([2**63 - 1] * LANES))
        root_half = words([np.sqrt(0.5).view(np.int64).item()] * LANES)
        power = builder.ashr(builder.sub(bits, root_half), words([52] * LANES))
        mantissa = builder.bitcast(builder.sub(bits, builder.shl(power, words([52] * LANES))), _FLOATS.vector)
        power = builder.sitofp(builder.trunc(power, _INTEGERS.vector), _FLOATS.vector)
        return context.make_tuple(builder, parts, (mantissa, power))

    return parts(_FLOATS), generate


@intrinsic
def lane_of(typing: Any, values: Any, lane: Any) -> _Intrinsic:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(*arguments)

    return values.item(values, types.int64), generate


@intrinsic
def greatest(typing: Any, values: Any) -> _Intrinsic:
    """No lane may be NaN."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(
            builder, "llvm.vector.reduce.fmax.v8f64", ir.DoubleType(), *arguments, fastmath=("nnan",)
        )

    return types.float64(_FLOATS), generate


@intrinsic
def total(typing: Any, values: Any) -> _Intrinsic:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = arguments[0]
        for shift in (4, 2, 1):
            sums = builder.fadd(sums, _shuffled(builder, sums, [lane ^ shift for lane in range(LANES)]))
        return builder.extract_element(sums, _INT(0))

    return types.float64(_FLOATS), generate
