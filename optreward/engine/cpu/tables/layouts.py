"""The types of what the lanes' kernels take, and which of it a stopped batch has to keep.

A *record* is a NumPy record that is declared as a class, so that its fields have types and
comments. Unlike a tuple of arrays it is a single pointer, which leaves the registers to the loop.
"""

import functools
from collections.abc import Iterator
from typing import Annotated, Any, TypeAlias, TypeVar, cast, get_args

import numpy as np
from numpy.typing import NDArray

from optreward.formulas import registers
from optreward.numerics.kernels import aligned_zeros

T = TypeVar("T")

LANES = registers.LANES
"""Four vectors, and as many as a formula is worked out for."""

# The fields of a record that have a number for each lane.
FlagLanes: TypeAlias = Annotated[NDArray[np.uint8], np.uint8]
Int32Lanes: TypeAlias = Annotated[NDArray[np.int32], np.int32]
Int64Lanes: TypeAlias = Annotated[NDArray[np.int64], np.int64]
KeyLanes: TypeAlias = Annotated[NDArray[np.uint64], np.uint64]
Float32Lanes: TypeAlias = Annotated[NDArray[np.float32], np.float32]
Float64Lanes: TypeAlias = Annotated[NDArray[np.float64], np.float64]

Table: TypeAlias = NDArray[np.float32]
"""What a pack's agents have learned: by default [lane, row, action], flat."""
Actions: TypeAlias = tuple[int, ...]
"""As many zeros as the domain has actions, which makes that number a constant to the compiler."""
Records: TypeAlias = NDArray[np.void]
SettingsRecord: TypeAlias = Any
"""One candidate's record of `Learner.records`, with a field for each of its settings."""

Rebuilt: TypeAlias = Annotated[T, "rebuilt"]
"""Marks a field of a named tuple that a stopped batch need not keep: a constant, scratch space,
or a view of another field."""


@functools.cache
def dtype_of(record_class: type, lanes: int = LANES) -> np.dtype[np.void]:
    fields: list[Any] = []
    for name, annotation in record_class.__annotations__.items():
        if get_args(annotation):  # One of the aliases above, with a number for each lane.
            fields.append((name, get_args(annotation)[-1], (lanes,)))
        elif annotation is int:
            fields.append((name, np.int64))
        else:
            fields.append((name, annotation))
    return np.dtype(fields, align=True)


def new_record(record_class: type[T]) -> T:
    """A record of zeros. Only compiled code can read its fields as attributes."""
    return cast(T, aligned_zeros(1, dtype_of(cast(type, record_class)))[0])


def _changing(named_tuple: Any, prefix: str) -> Iterator[tuple[str, NDArray[Any] | np.void]]:
    for name, annotation in type(named_tuple).__annotations__.items():
        value = getattr(named_tuple, name)
        if "rebuilt" in get_args(annotation):
            continue
        if isinstance(value, np.ndarray | np.void):
            yield prefix + name, value
        elif hasattr(value, "_fields"):
            yield from _changing(value, f"{prefix}{name}.")


def state_of(named_tuple: Any) -> dict[str, Any]:
    """All the arrays and records in a named tuple that are not `Rebuilt`, by their dotted names."""
    return dict(_changing(named_tuple, ""))


def restore(named_tuple: Any, state: dict[str, Any]) -> None:
    """Copy a state in. The state stays as it is, since a unit may be run twice."""
    for name, value in _changing(named_tuple, ""):
        if isinstance(value, np.ndarray):
            value[...] = state[name]
        else:
            for field in value.dtype.names or ():
                value[field] = state[name][field]
