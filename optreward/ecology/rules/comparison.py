"""Running one method of the rules both in Python and compiled, from the same world."""

from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from optreward.compiler.comparison import difference
from optreward.compiler.methods import Methods

_CHANGED = {
    "world_state": "world.state",
    "state": "agent.state",
    "events": "agent.events",
    "bodies": "agent",
    "senses": "a channel",
    "deeds": "agent",
    "rows": "a cell",
    "food_at": "a cell's food",
}
"""The arrays that rules may change, with what a message calls them."""
_KEPT_IN_STEP = "columns", "occupant", "stock", "tally", "hooks"


def _saved(arrays: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    return {name: arrays[name].copy() for name in (*_CHANGED, *_KEPT_IN_STEP)}


def _restore(arrays: dict[str, NDArray[Any]], saved: dict[str, NDArray[Any]]) -> None:
    for name, array in saved.items():
        arrays[name][:] = array


def compare(
    code: Methods,
    method: str,
    arrays: dict[str, NDArray[Any]],
    in_python: Callable[[], None],
    compiled: Callable[[], int],
) -> None:
    """Refuse the rules if the two calls leave different worlds. The world goes on from Python's."""
    before = _saved(arrays)
    in_python()
    expected = _saved(arrays)
    _restore(arrays, before)
    status = compiled()
    if status:
        code.explain(status, method, lambda: None)  # Python has just gone through.
    found = _saved(arrays)
    _restore(arrays, expected)
    for name, what in _CHANGED.items():
        parting = difference(what, arrays[name], found[name])
        if parting:
            _restore(arrays, before)
            raise code.differs(parting, method, in_python)
