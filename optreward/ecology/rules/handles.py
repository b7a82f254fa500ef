"""Letting compiled code use the classes of `views.py`, whose source then serves both it and Python.

A *view* is a pair of a world's arrays and a slot. In compiled code the arrays are the address of a
table, which has each one's address and length.
"""

import functools
import inspect
import math
import operator
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    make_attribute_wrapper,
    models,
    overload,
    overload_attribute,
    overload_method,
    register_model,
    type_callable,
)
from numba.np.arrayobj import populate_array
from numpy.typing import NDArray

from optreward.compiler.random_stream import always
from optreward.core.hashes import short_hash
from optreward.numerics.vectors.vector_type import (
    Builder,
    Context,
    Definition,
    Signature,
    Type,
    Value,
    Values,
)

F = TypeVar("F")

WorldArrays: TypeAlias = Any
"""The arrays of `arrays.py` as attributes: a namespace in Python, and a table in compiled code."""

_INLINED = {"jit_options": {"forceinline": True}}
_WORD = ir.IntType(64)


class _ArraysType(types.Type):  # type: ignore[misc]
    def __init__(self, dtypes: Mapping[str, np.dtype[Any]]) -> None:
        self.arrays = {
            name: types.Array(numba.from_dtype(dtype), 1, "C") for name, dtype in dtypes.items()
        }
        super().__init__(f"Arrays{short_hash(repr(dtypes).encode())}")


register_model(_ArraysType)(models.OpaqueModel)


def table_of(arrays: Mapping[str, NDArray[Any]]) -> NDArray[np.int64]:
    return np.array([(array.ctypes.data, len(array)) for array in arrays.values()], np.int64)


@functools.cache
def opener(dtypes: tuple[tuple[str, np.dtype[Any]], ...]) -> Any:
    """For compiled code, a function from the address of a table to arrays of these types."""
    kind = _ArraysType(dict(dtypes))

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> Value:
        return builder.inttoptr(given[0], cgutils.voidptr_t)

    return intrinsic(lambda typing, address: (kind(types.int64), emit))


@infer_getattr
class _ArraysAttributes(AttributeTemplate):  # type: ignore[misc]
    key = _ArraysType

    def generic_resolve(self, kind: Type, name: str) -> Any:
        return kind.arrays.get(name)


@lower_getattr_generic(_ArraysType)
def _array(context: Context, builder: Builder, kind: Type, table: Value, name: str) -> Any:
    words = builder.bitcast(table, _WORD.as_pointer())
    first = 2 * list(kind.arrays).index(name)
    address = builder.load(builder.gep(words, [_WORD(first)]))
    length = builder.load(builder.gep(words, [_WORD(first + 1)]))
    array = context.make_array(kind.arrays[name])(context, builder)
    size = _WORD(context.get_abi_sizeof(context.get_data_type(kind.arrays[name].dtype)))
    data = builder.inttoptr(address, array.data.type)
    populate_array(array, data, shape=[length], strides=[size], itemsize=size, meminfo=None)
    return array._getvalue()


class _NumbersType(types.Type):  # type: ignore[misc]
    """A record whose fields are given only finite numbers, or cannot be changed at all."""

    def __init__(self, record: Type, writable: bool) -> None:
        self.record = record
        self.writable = writable
        super().__init__(f"Numbers({record}, {writable})")


register_model(_NumbersType)(models.OpaqueModel)


@intrinsic(prefer_literal=True)
def guarded(typing: Context, record: Type, writable: Type) -> Definition:
    """A record as a `_NumbersType`. `writable` is a constant."""

    def emit(context: Context, builder: Builder, signature: Signature, given: Values) -> Value:
        return builder.bitcast(given[0], cgutils.voidptr_t)

    return _NumbersType(record, writable.literal_value)(record, writable), emit


@infer_getattr
class _NumbersAttributes(AttributeTemplate):  # type: ignore[misc]
    key = _NumbersType

    def generic_resolve(self, kind: Type, name: str) -> Any:
        if name not in kind.record.fields:
            return None
        return types.float64 if kind.record.typeof(name) in types.real_domain else types.int64


def _field(context: Context, builder: Builder, kind: Type, record: Value, name: str) -> Any:
    field = builder.gep(record, [_WORD(kind.record.offset(name))])
    return builder.bitcast(field, context.get_value_type(kind.record.typeof(name)).as_pointer())


@lower_getattr_generic(_NumbersType)
def _number(context: Context, builder: Builder, kind: Type, record: Value, name: str) -> Any:
    number = builder.load(_field(context, builder, kind, record, name))
    is_narrow = kind.record.typeof(name) == types.float32
    return builder.fpext(number, ir.DoubleType()) if is_narrow else number


def _check(number: float) -> None:
    if not math.isfinite(number):
        raise ValueError


@lower_setattr_generic(_NumbersType)
def _set_number(
    context: Context, builder: Builder, signature: Signature, given: Values, name: str
) -> None:
    if not signature.args[0].writable:
        raise TypingError(f"`{name}` cannot be changed")
    context.compile_internal(builder, _check, types.none(types.float64), given[1:])
    builder.store(given[1], _field(context, builder, signature.args[0], given[0], name))


def compilable(view: Any) -> Any:
    """Give a class of views a Numba type, with all its properties and methods."""

    class ViewType(types.Type):  # type: ignore[misc]
        def __init__(self, arrays: Type) -> None:
            self.arrays = arrays
            super().__init__(f"{view.__name__}({arrays})")

    @register_model(ViewType)
    class _Model(models.StructModel):  # type: ignore[misc]
        def __init__(self, manager: Any, kind: Type) -> None:
            super().__init__(manager, kind, [("arrays", kind.arrays), ("slot", types.intp)])

    @lower_builtin(view, _ArraysType, types.Integer)
    def _make(context: Context, builder: Builder, signature: Signature, given: Values) -> Value:
        made = cgutils.create_struct_proxy(signature.return_type)(context, builder)
        made.arrays = given[0]
        made.slot = context.cast(builder, given[1], signature.args[1], types.intp)
        return made._getvalue()

    @lower_setattr_generic(ViewType)
    def _set(
        context: Context, builder: Builder, signature: Signature, given: Values, name: str
    ) -> None:
        setter = getattr(getattr(view, name), "fset", None)
        if setter is None:
            raise TypingError(f"`{name}` cannot be changed")
        context.compile_internal(builder, setter, signature, given)

    @lower_builtin(operator.is_, ViewType, ViewType)
    def _is(context: Context, builder: Builder, signature: Signature, given: Values) -> Value:
        slots = (context.make_helper(builder, signature.args[0], each).slot for each in given)
        return builder.icmp_signed("==", *slots)

    @overload(operator.eq, **_INLINED)
    def _equal(one, other):  # type: ignore[no-untyped-def]
        if isinstance(one, ViewType) and isinstance(other, ViewType):
            return lambda one, other: one is other
        return None

    @overload(operator.ne, **_INLINED)
    def _unequal(one, other):  # type: ignore[no-untyped-def]
        if isinstance(one, ViewType) and isinstance(other, ViewType):
            return lambda one, other: one is not other
        return None

    type_callable(view)(lambda context: lambda arrays, slot: ViewType(arrays))
    for name in ("arrays", "slot"):
        make_attribute_wrapper(ViewType, name, f"_{name}")
    for name, member in vars(view).items():
        if isinstance(member, property):
            overload_attribute(ViewType, name, **_INLINED)(always(member.fget))
        elif inspect.isfunction(member) and not name.startswith("__"):
            overload_method(ViewType, name, **_INLINED)(always(member))
    return view


def compiled_as(implementation: Any) -> Callable[[F], F]:
    """Mark a function that compiled code replaces with another."""

    def mark(function: F) -> F:
        overload(function, **_INLINED)(always(implementation))
        return function

    return mark
