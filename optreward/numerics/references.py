"""Handing a kernel's named tuples to its steps by reference.

Numba spreads a tuple over the arguments of every call, seven for each array, and a step that gets
forty arrays spends most of its compilation on passing them on. A reference is one pointer. Its
fields read as the tuple's do, but it cannot be unpacked or indexed. Once the steps are inlined,
LLVM removes the pointer, so the kernel runs no slower.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import intrinsic, lower_getattr_generic, models, register_model


class ReferenceType(types.Type):  # type: ignore[misc]
    def __init__(self, named_tuple: Any) -> None:
        self.named_tuple = named_tuple
        super().__init__(f"Reference({named_tuple.instance_class.__name__})")

    @property
    def key(self) -> Any:
        return self.named_tuple

    def declared_type(self, name: str) -> Any:
        return self.named_tuple[self.named_tuple.fields.index(name)]

    def field_type(self, name: str) -> Any:
        """A named tuple in a named tuple is a reference too."""
        field = self.declared_type(name)
        return ReferenceType(field) if isinstance(field, types.BaseNamedTuple) else field


register_model(ReferenceType)(models.OpaqueModel)


@infer_getattr
class _FieldTypes(AttributeTemplate):  # type: ignore[misc]
    key = ReferenceType

    def generic_resolve(self, reference: ReferenceType, name: str) -> Any:
        return reference.field_type(name) if name in reference.named_tuple.fields else None


@lower_getattr_generic(ReferenceType)
def _read_field(context: Any, builder: Any, kind: ReferenceType, reference: Any, name: str) -> Any:
    whole = builder.bitcast(reference, context.get_value_type(kind.named_tuple).as_pointer())
    field = cgutils.gep_inbounds(builder, whole, 0, kind.named_tuple.fields.index(name))
    if isinstance(kind.declared_type(name), types.BaseNamedTuple):
        return builder.bitcast(field, cgutils.voidptr_t)
    return builder.load(field)


@intrinsic
def by_reference(typing: Any, value: Any) -> Any:
    """A reference to a named tuple, which lasts until the caller returns."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(cgutils.alloca_once_value(builder, arguments[0]), cgutils.voidptr_t)

    return ReferenceType(value)(value), emit
