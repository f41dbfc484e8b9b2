"""Named groups of arrays and numbers that reach a kernel as one pointer.

Numba passes a tuple of arrays as seven words per array and counts references to each, at every call.
That is dearer than the search of a small node, so kernels take structs instead. Their arrays are flat.
"""

from __future__ import annotations

import ctypes
import struct
import typing
from typing import Annotated, Any, ClassVar, dataclass_transform

import numpy as np
from llvmlite import ir
from numba import from_dtype
from numba.core import types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import NativeValue, infer_getattr, lower_getattr_generic, models, register_model, unbox

from hornbeam.kernels.runtime.spans import WORD, SpanType, make_span

I8 = Annotated[Any, np.dtype(np.int8)]
I32 = Annotated[Any, np.dtype(np.int32)]
I64 = Annotated[Any, np.dtype(np.int64)]
U8 = Annotated[Any, np.dtype(np.uint8)]
U32 = Annotated[Any, np.dtype(np.uint32)]
U64 = Annotated[Any, np.dtype(np.uint64)]
F32 = Annotated[Any, np.dtype(np.float32)]
F64 = Annotated[Any, np.dtype(np.float64)]

_SCALARS = {int: types.int64, bool: types.boolean, float: types.float64}


def records(**fields: Any) -> np.dtype:
    """A record dtype, for the state that kernels change: a struct's own fields are fixed."""
    return np.dtype(list(fields.items()), align=True)


def _address_of(array: np.ndarray) -> int:
    """`array.ctypes.data` at a fifth of the cost. NumPy's C interface puts it first in the object."""
    return ctypes.c_size_t.from_address(id(array) + object.__basicsize__).value


class StructType(types.Type):
    def __init__(self, struct: type[Struct]) -> None:
        self.struct = struct
        super().__init__(struct.__name__)


register_model(StructType)(models.OpaqueModel)


@dataclass_transform(kw_only_default=True)
class Struct:
    """Declare fields as annotations: an array alias, int, float, bool, a struct or a tuple of structs.

    A class variable that is a bool or an int is a constant at compile time.
    """

    _numba_type_: ClassVar[StructType]
    _fields: ClassVar[dict[str, Any]]
    _layout: ClassVar[dict[str, tuple[int, Any]]]
    _packer: ClassVar[struct.Struct]

    def __init_subclass__(cls) -> None:
        cls._numba_type_ = StructType(cls)
        cls._fields, cls._layout, codes = {}, {}, ""
        numba_type: Any
        for name, hint in typing.get_type_hints(cls, include_extras=True).items():
            origin = typing.get_origin(hint)
            if origin is ClassVar:
                continue
            if origin is Annotated:
                kind = hint.__metadata__[0]
                numba_type, code = SpanType(from_dtype(kind)), "Qq"
            elif origin is tuple:
                kind, numba_type, code = tuple, SpanType(hint.__args__[0]._numba_type_), "Qq"
            elif hint in _SCALARS:
                kind, numba_type, code = None, _SCALARS[hint], "d" if hint is float else "q"
            else:
                kind, numba_type, code = Struct, hint._numba_type_, "Q"
            cls._fields[name], cls._layout[name] = kind, (len(codes), numba_type)
            codes += code
        cls._packer = struct.Struct(codes)

    def __init__(self, **values: Any) -> None:
        words: list[Any] = []
        for name, kind in self._fields.items():
            value = values[name]
            if kind is None:
                words.append(value)
            elif kind is Struct:
                words.append(value._address)
            elif kind is tuple:
                values[f"_{name}"] = addresses = np.array([item._address for item in value], np.uint64)
                words += (_address_of(addresses), len(value))
            elif value.dtype == kind and value.flags.c_contiguous:
                words += (_address_of(value), value.size)
            else:
                raise TypeError(f"{type(self).__name__}.{name} must be a contiguous array of {kind}.")
        memory = np.frombuffer(self._packer.pack(*words), np.uint8)
        vars(self).update(values, _memory=memory, _address=_address_of(memory))

    def replace(self, **changes: Any) -> typing.Self:
        return type(self)(**({name: getattr(self, name) for name in self._fields} | changes))

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("Kernels hold the addresses of a struct's fields; use replace().")

    def __reduce__(self) -> Any:
        raise TypeError("A struct holds addresses, so it cannot be copied or pickled.")


@unbox(StructType)
def _unbox(struct_type: StructType, value: Any, unboxer: Any) -> NativeValue:
    address = unboxer.pyapi.object_getattr_string(value, "_address")
    pointer = unboxer.pyapi.long_as_voidptr(address)
    unboxer.pyapi.decref(address)
    return NativeValue(pointer)


@infer_getattr
class _Fields(AttributeTemplate):
    key = StructType

    def generic_resolve(self, owner: StructType, name: str) -> Any:  # type: ignore[override]
        if name in owner.struct._layout:
            return owner.struct._layout[name][1]
        return _SCALARS.get(type(getattr(owner.struct, name, None)))


@lower_getattr_generic(StructType)
def _read_field(context: Any, builder: Any, owner: StructType, pointer: Any, name: str) -> Any:
    if name not in owner.struct._layout:
        constant = getattr(owner.struct, name)
        return context.get_constant(_SCALARS[type(constant)], constant)
    offset, field = owner.struct._layout[name]

    def load(word: int, as_type: Any) -> Any:
        slot = builder.gep(builder.bitcast(pointer, WORD.as_pointer()), [WORD(word)], inbounds=True)
        value = builder.load(builder.bitcast(slot, as_type.as_pointer()))
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    if isinstance(field, SpanType):
        start = load(offset, ir.IntType(8).as_pointer())
        return make_span(context, builder, field, start, load(offset + 1, WORD))
    if field == types.boolean:
        return builder.icmp_signed("!=", load(offset, WORD), WORD(0))
    return load(offset, context.get_value_type(field))
