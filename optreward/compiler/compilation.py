"""What the functions of one user's class share while they are compiled."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from optreward.compiler.list_indexes import ListIndexes
from optreward.compiler.origins import Origins
from optreward.compiler.stops import Sites

GLOBAL = "__compilation__"
"""The global in which each of those functions has its `Compilation`."""


@dataclass
class Compilation:
    sites: Sites
    jitted: Callable[[Any], Any]
    """Marks one more function, such as a lambda, to be compiled with checks."""
    origins: Origins = field(default_factory=Origins)
    list_indexes: ListIndexes = field(default_factory=ListIndexes)
    recurses: bool = False
    converts_operands: bool = False
    """Whether the code uses float32 or an IntEnum."""


def compilation_of(function: Any) -> Compilation:
    """The compilation of a function in Numba's intermediate form."""
    return function.func_id.func.__globals__[GLOBAL]  # type: ignore[no-any-return]
