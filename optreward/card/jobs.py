"""Putting the arrays of some named tuples on the card, launching a kernel, and fetching them."""

import functools
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.card.driver import RealCard
from optreward.card.interface import Bytes, Card, Launch, Stretch
from optreward.card.kernels import Program
from optreward.card.parcels import arrays_in, as_words
from optreward.card.simulator import SimulatedCard
from optreward.core.devices import OR_THE_CPU, is_simulated
from optreward.core.errors import InputError
from optreward.numerics.kernels import CACHE_LINE

_opening = threading.Lock()
_room = threading.Condition()
_bytes_held = 0


@functools.cache
def _opened(simulated: bool, process: int) -> Card:
    return SimulatedCard() if simulated else RealCard()


def the_card() -> Card:
    """That of this process. If it has none, a NoCardError says why."""
    with _opening:
        return _opened(is_simulated(), os.getpid())


class Grid(NamedTuple):
    blocks: int
    threads: int
    shared_bytes: int


def _owner(array: NDArray[Any]) -> NDArray[Any]:
    """The array whose memory it is a view of."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def _address(array: NDArray[Any]) -> int:
    return int(array.__array_interface__["data"][0])


def _as_bytes(owner: NDArray[Any]) -> Bytes:
    return owner.ravel("K").view(np.uint8)


class _Layout:
    """Where arrays lie in a stretch. Views of one array stay so, and each keeps its alignment."""

    def __init__(self) -> None:
        self.size = 0
        self.starts: dict[int, int] = {}
        self._shifts: dict[int, int] = {}
        self.owners: list[NDArray[Any]] = []

    def add(self, arrays: Iterable[NDArray[Any]]) -> None:
        for owner in map(_owner, arrays):
            if id(owner) not in self.starts:
                address = _address(owner)
                start = self.size + (address - self.size) % CACHE_LINE
                self.starts[id(owner)] = start
                self._shifts[id(owner)] = start - address
                self.owners.append(owner)
                self.size = start + owner.nbytes

    def start_of(self, array: NDArray[Any]) -> int:
        return _address(array) + self._shifts[id(_owner(array))]


class Held:
    """Named tuples whose arrays are on the card. The arrays here change only in `fetch`."""

    def __init__(self, stretch: Stretch, layout: _Layout, launch: Launch) -> None:
        self._stretch = stretch
        self._layout = layout
        self._launch = launch

    def launch(self, work: int) -> None:
        self._stretch.run(self._launch._replace(work=work))

    def fetch(self, arrays: Iterable[NDArray[Any]]) -> None:
        """In one copy, from the first of them to the last."""
        owners = {id(owner): owner for owner in map(_owner, arrays) if owner.nbytes}
        starts = {name: self._layout.starts[name] for name in owners}
        first = min(starts.values())
        end = max(starts[name] + owner.nbytes for name, owner in owners.items())
        content = self._stretch.get(first, end - first)
        for name, owner in owners.items():
            start = starts[name] - first
            _as_bytes(owner)[:] = content[start : start + owner.nbytes]


@contextmanager
def _room_for(card: Card, size: int) -> Iterator[None]:
    """Wait until other threads leave so many bytes."""
    global _bytes_held
    if size > card.memory:
        raise InputError(
            f"One unit of this run needs {size / 1e6:,.0f} MB of the GPU's memory, and {card.name} "
            f"has {card.memory / 1e6:,.0f} MB to spare. End other programs that use it, which "
            f"nvidia-smi lists. {OR_THE_CPU}"
        )
    with _room:
        _room.wait_for(lambda: _bytes_held + size <= card.memory)
        _bytes_held += size
    try:
        yield
    finally:
        with _room:
            _bytes_held -= size
            _room.notify_all()


@contextmanager
def holding(
    program: Program, grid: Grid, parcels: Sequence[Any], zeros: Iterable[NDArray[Any]] = ()
) -> Iterator[Held]:
    """There is a named tuple for each block, or one for all.

    Those of their arrays that are among `zeros` are cleared on the card, and not copied there.
    """
    card = the_card()
    cleared = list(zeros)
    are_cleared = {id(_owner(array)) for array in cleared}
    layout = _Layout()
    layout.add(array for array in arrays_in(tuple(parcels)) if id(_owner(array)) not in are_cleared)
    content = np.empty(layout.size, np.uint8)
    for owner in layout.owners:
        start = layout.starts[id(owner)]
        content[start : start + owner.nbytes] = _as_bytes(owner)
    layout.add(cleared)
    words_at = layout.size + -layout.size % CACHE_LINE
    length = len(as_words(parcels[0], _address))
    size = words_at + 8 * length * len(parcels)

    with _room_for(card, size), card.stretch(size) as stretch:
        words = as_words(tuple(parcels), lambda array: stretch.address + layout.start_of(array))
        stretch.put(0, content)
        stretch.clear(len(content), words_at - len(content))
        stretch.put(words_at, np.array(words, np.int64).view(np.uint8))
        apart = length if len(parcels) > 1 else 0
        yield Held(stretch, layout, Launch(program, *grid, stretch.address + words_at, apart, 0))
