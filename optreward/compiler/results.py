"""In compiled code, reading what a user's method gives, whatever its type."""

from typing import Any

from numba import types
from numba.extending import intrinsic, overload

from optreward.numerics.kernels import inlined


@intrinsic  # type: ignore[untyped-decorator]
def gives_nothing(typing: Any, state: Any) -> Any:
    """Stands for a method that is not to be called."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.get_dummy_value()

    return types.none(state), emit


def holds(ended: Any) -> Any:
    """Whether what a method gave is true. It may give nothing."""


@overload(holds)
def _typed_holds(ended):  # type: ignore[no-untyped-def]
    if isinstance(ended, types.NoneType):
        return lambda ended: False
    return _is_true


def _is_true(ended):  # type: ignore[no-untyped-def]
    if ended is None:
        return False
    if ended != 0 and ended != 1:
        raise TypeError
    return ended != 0


def has_names(given: Any, names: tuple[str, ...]) -> Any:
    """Whether a dict has these keys, in this order."""


def _has_names(given, names):  # type: ignore[no-untyped-def]
    same = len(given) == len(names)
    for at, name in enumerate(given.keys()):
        same = same and name == names[at]
    return same


@overload(has_names)
def _typed_has_names(given, names):  # type: ignore[no-untyped-def]
    if isinstance(given, types.DictType) and len(names):
        return _has_names
    return lambda given, names: True  # Other types fix the names, and the trial has seen them.


@inlined
def are_within(numbers: Any, limit: float) -> bool:
    within = True
    for at in range(len(numbers)):
        within &= abs(numbers[at]) <= limit
    return within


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
