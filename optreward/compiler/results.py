"""In compiled code, reading what a user's method gives, whatever its type."""

from typing import Any

from numba import types
from numba.extending import overload


def holds(ended: Any) -> Any:
    """Whether what a method gave is true. It may give nothing."""


@overload(holds)
def _typed_holds(ended):  # type: ignore[no-untyped-def]
    if isinstance(ended, types.NoneType):
        return lambda ended: False
    return lambda ended: ended is not None and ended != 0


def write(out: Any, at: int, seen: Any) -> Any:
    """Put the numbers of a tuple, an array or a dict from `out[at]` on, and give where they end."""


def _write_number(out, at, seen):  # type: ignore[no-untyped-def]
    if at < len(out):
        out[at] = seen
    return at + 1


def _write_items(out, at, seen):  # type: ignore[no-untyped-def]
    for item in seen:
        at = write(out, at, item)
    return at


def _write_unlike_items(out, at, seen):  # type: ignore[no-untyped-def]
    half = write(out, at, seen[0])
    return write(out, half, seen[1:])


def _write_array(out, at, seen):  # type: ignore[no-untyped-def]
    for item in seen.flat:
        at = write(out, at, item)
    return at


@overload(write)
def _typed_write(out, at, seen):  # type: ignore[no-untyped-def]
    if isinstance(seen, types.NoneType):
        return lambda out, at, seen: at
    if isinstance(seen, types.DictType | types.LiteralStrKeyDict):
        return lambda out, at, seen: write(out, at, seen.values())
    if isinstance(seen, types.Array):
        return _write_array
    if isinstance(
        seen, types.UniTuple | types.NamedUniTuple | types.List | types.DictValuesIterableType
    ):
        return _write_items
    if isinstance(seen, types.BaseTuple):
        return _write_unlike_items
    return _write_number
