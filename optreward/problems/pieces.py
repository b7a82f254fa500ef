"""The one loop that stops and resumes: a unit's work, done piece after piece."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from optreward.core.arrays import Arrays, Integers


class Progress(NamedTuple):
    """What some work did within an allowance. It has either `arrays` or a `state`."""

    steps: int
    """Those that were simulated."""
    spent: int
    """How much of the allowance that took, in the steps of a tabular learner."""
    arrays: Arrays | None = None
    """The results by name, each [candidate, lifetime, ...], once all the work has ended."""
    state: Any = None
    """Until then, all that the same work needs to go on."""


class Piece(NamedTuple):
    """Some candidates in some lifetimes, by their places in the whole."""

    rows: Integers
    columns: range


def blocks(rows: Integers, lifetimes: int, height: int = 1, width: int = 1) -> Iterator[Piece]:
    """Pieces of at most that size, which cover these rows. By default each is one lifetime."""
    for top in range(0, len(rows), height):
        for left in range(0, lifetimes, width):
            yield Piece(rows[top : top + height], range(left, min(left + width, lifetimes)))


def work_through(
    pieces: Iterable[Piece],
    work: Callable[[Piece, int, Any], Progress],
    blank: Arrays,
    allowance: int,
    state: Any,
) -> Progress:
    """Fill copies of the `blank` arrays, from a `state` that this gave or from None.

    `work` takes a piece, the allowance that is left, and its own state or None. Its arrays may be
    shorter than the blank ones along any later axis, and may lack some of them or have others.
    """
    finished, earlier, piece_state = state or (0, blank, None)
    arrays = {name: array.copy() for name, array in earlier.items()}  # A unit may be run twice.
    steps = 0
    spent = 0
    for number, piece in enumerate(islice(pieces, finished, None), finished):
        if spent >= allowance and number > finished:
            return Progress(steps, spent, state=(number, arrays, None))
        progress = work(piece, max(1, allowance - spent), piece_state)
        piece_state = None
        steps += progress.steps
        spent += progress.spent
        if progress.arrays is None:
            return Progress(steps, spent, state=(number, arrays, progress.state))
        columns = slice(piece.columns.start, piece.columns.stop)
        for name in arrays.keys() & progress.arrays.keys():
            found = progress.arrays[name]
            place: Any = piece.rows, columns, *map(slice, found.shape[2:])
            arrays[name][place] = found
    return Progress(steps, spent, arrays)


def as_one_lifetime(results: dict[str, Any]) -> Arrays:
    """The results of a single lifetime, as those of a piece."""
    return {name: np.asarray(value)[None, None] for name, value in results.items()}
