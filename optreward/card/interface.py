"""What a card provides, whether it is real or simulated."""

from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from optreward.card.kernels import Program

Bytes = NDArray[np.uint8]


class Launch(NamedTuple):
    program: Program
    blocks: int
    threads: int
    shared_bytes: int
    words: int
    """The address of the first block's parcel."""
    words_a_block: int
    """How far apart the blocks' parcels lie, which is 0 if all share one."""
    work: int


class Stretch(Protocol):
    """Some of a card's memory. What is done with one stretch may overlap with another's work."""

    address: int
    """A multiple of 64."""

    def put(self, start: int, content: Bytes) -> None: ...

    def clear(self, start: int, size: int) -> None: ...

    def get(self, start: int, size: int) -> Bytes: ...

    def run(self, launch: Launch) -> None:
        """Return once it has ended."""


class Card(Protocol):
    name: str
    is_simulated: bool
    memory: int
    """The bytes that its stretches may have together."""
    shared_memory: int
    """The most bytes that a block may have."""

    def stretch(self, size: int) -> AbstractContextManager[Stretch]: ...
