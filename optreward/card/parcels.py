"""Handing a named tuple of arrays and numbers to a kernel on a card.

It travels as a row of 64-bit *words*. A number is one word. An array is its address on the card,
its shape and its strides. In the kernel it is a *parcel*, whose fields read as the tuple's do. Each
is loaded where it is read, so a parcel takes no registers. Read what a hot loop needs before it.
"""

import struct
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import intrinsic, lower_getattr_generic, models, register_model
from numba.np.arrayobj import populate_array
from numpy.typing import NDArray

from optreward.card.threads import POINTER, WORD, call_device


def arrays_in(value: Any) -> Iterator[NDArray[Any]]:
    if isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from arrays_in(item)


def as_words(value: Any, address_of: Callable[[NDArray[Any]], int]) -> list[int]:
    """Each fits an int64."""
    if isinstance(value, np.ndarray):
        return [address_of(value), *value.shape, *value.strides]
    if isinstance(value, tuple):
        return [word for item in value for word in as_words(item, address_of)]
    if isinstance(value, float | np.floating):
        return list(struct.unpack("q", struct.pack("d", value)))
    return [int(value)]


def _word_count(kind: Any) -> int:
    if isinstance(kind, types.Array):
        return 1 + 2 * int(kind.ndim)
    return sum(map(_word_count, kind)) if isinstance(kind, types.BaseTuple) else 1


class ParcelType(types.Type):  # type: ignore[misc]
    """Any fields of `own` stand in place of the named tuple's, or beside them."""

    def __init__(self, named_tuple: Any, own: Any = types.Tuple([])) -> None:  # noqa: B008
        self.named_tuple = named_tuple
        self.own = own
        super().__init__(f"Parcel({named_tuple.instance_class.__name__})")

    @property
    def key(self) -> Any:
        return self.named_tuple, self.own

    def is_own(self, name: str) -> bool:
        return name in getattr(self.own, "fields", ())

    def field_type(self, name: str) -> Any:
        """A named tuple in a named tuple is a parcel too."""
        if self.is_own(name):
            return self.own[self.own.fields.index(name)]
        if name not in self.named_tuple.fields:
            return None
        field = self.named_tuple[self.named_tuple.fields.index(name)]
        return ParcelType(field) if isinstance(field, types.BaseNamedTuple) else field


@register_model(ParcelType)
class _ParcelModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: ParcelType) -> None:
        super().__init__(manager, kind, [("words", types.CPointer(types.int64)), ("own", kind.own)])


@infer_getattr
class _FieldTypes(AttributeTemplate):  # type: ignore[misc]
    key = ParcelType

    def generic_resolve(self, parcel: ParcelType, name: str) -> Any:
        return parcel.field_type(name)


def _parcel(context: Any, builder: Any, kind: ParcelType, words: Any, own: Any = None) -> Any:
    parcel = cgutils.create_struct_proxy(kind)(context, builder)
    parcel.words = words
    if own is not None:
        parcel.own = own
    return parcel._getvalue()


def _array(context: Any, builder: Any, kind: Any, words: Any) -> Any:
    address, *sizes = (
        builder.load(builder.gep(words, [WORD(at)])) for at in range(_word_count(kind))
    )
    item_type = context.get_data_type(kind.dtype)
    start = builder.bitcast(
        call_device(builder, "pointer", POINTER, address), item_type.as_pointer()
    )
    array = context.make_array(kind)(context, builder)
    item_size = WORD(context.get_abi_sizeof(item_type))
    populate_array(array, start, sizes[: kind.ndim], sizes[kind.ndim :], item_size, meminfo=None)
    return array._getvalue()


def _value(context: Any, builder: Any, kind: Any, words: Any) -> Any:
    """The value of this type whose words start here."""
    if isinstance(kind, ParcelType):
        return _parcel(context, builder, kind, words)
    if isinstance(kind, types.Array):
        return _array(context, builder, kind, words)
    if isinstance(kind, types.BaseTuple):
        items = []
        for item in kind:
            items.append(_value(context, builder, item, words))
            words = builder.gep(words, [WORD(_word_count(item))])
        return context.make_tuple(builder, kind, items)
    word = builder.load(words)
    if isinstance(kind, types.Float):
        double = builder.bitcast(word, context.get_value_type(types.float64))
        return context.cast(builder, double, types.float64, kind)
    return context.cast(builder, word, types.int64, kind)


@lower_getattr_generic(ParcelType)
def _read_field(context: Any, builder: Any, kind: ParcelType, value: Any, name: str) -> Any:
    parcel = cgutils.create_struct_proxy(kind)(context, builder, value)
    if kind.is_own(name):
        return builder.extract_value(parcel.own, kind.own.fields.index(name))
    earlier = kind.named_tuple.types[: kind.named_tuple.fields.index(name)]
    words = builder.gep(parcel.words, [WORD(sum(map(_word_count, earlier)))])
    return _value(context, builder, kind.field_type(name), words)


@intrinsic
def with_own(typing: Any, parcel: Any, own: Any) -> Any:
    """The parcel, with the fields of a named tuple that belong to one thread."""
    kind = ParcelType(parcel.named_tuple, own)

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        words = cgutils.create_struct_proxy(parcel)(context, builder, given[0]).words
        return _parcel(context, builder, kind, words, given[1])

    return kind(parcel, own), emit
