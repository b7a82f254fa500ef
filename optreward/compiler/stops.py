"""Why and where compiled code stopped, as one number.

A function that Numba compiled returns a status, which is 1 after an exception. A user's function
adds the *site* of its line to that, or gives another `Reason`, and its callers pass the number on.
"""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from types import CodeType

REASON_BITS = 5

Line = tuple[str, int]
"""A file, and a number in it."""


class Reason(IntEnum):
    # Python raises for these, and a user's `except` catches them.
    RAISED = 1
    DOMAIN = 2
    INDEX = 3
    UNBOUND = 4
    # Python's trial raises for these.
    FIELD = 5
    RECURSION = 6
    # Python may go on after these, even for ever.
    OVERFLOW = 7
    NARROW_OVERFLOW = 8
    NEGATIVE_POWER = 9
    FRACTION = 10
    INEXACT = 11
    UNORDERED = 12
    OVERLAP = 13
    TIES = 14
    LONG_RANGE = 15
    INTERRUPTED = 16

    @property
    def can_be_caught(self) -> bool:
        return self <= Reason.UNBOUND

    @property
    def python_raises(self) -> bool:
        return self <= Reason.RECURSION


SENTENCES = {
    Reason.RAISED: "Compiled code raised an error there, although Python goes on.",
    Reason.DOMAIN: "A number there is outside the domain of its operation, or the result is not a "
    "finite real number.",
    Reason.INDEX: "An index there is out of range, or a shape does not fit.",
    Reason.UNBOUND: "A variable there has no value yet.",
    Reason.FIELD: "A field is given a value that it cannot hold.",
    Reason.RECURSION: "Its recursion is too deep.",
    Reason.OVERFLOW: "A whole number there outgrows 64 bits. Use a float, or keep it smaller.",
    Reason.NARROW_OVERFLOW: "A number there outgrows its NumPy type. Convert it with int() or "
    ".astype(np.int64) first.",
    Reason.NEGATIVE_POWER: "A whole number is raised to a negative power. Make the base a float, "
    "as in 10.0 ** n.",
    Reason.FRACTION: "A number that is not whole is put where only whole ones fit. Use floats "
    "there, or cut it yourself with int() or .astype(np.int64).",
    Reason.INEXACT: "A whole number past 2^53 is used as a float, which would round it. Convert "
    "it with float(), or keep it apart from floats.",
    Reason.UNORDERED: "It needs the order of some numbers, and one of them is nan.",
    Reason.TIES: "The method argsort meets equal numbers, whose order in NumPy depends on the "
    "processor. Write np.argsort(a), which here keeps them in their order.",
    Reason.LONG_RANGE: "A function is given a range of over a billion numbers, and Ctrl-C could "
    "not stop it. Write a `for` loop.",
    Reason.OVERLAP: "The array for the result overlaps one that is read. Add .copy() to that.",
}


def parts_of(status: int) -> tuple[int, Reason]:
    """The site of a status, which is 0 outside the user's code, and its reason."""
    return status >> REASON_BITS, Reason(status % (1 << REASON_BITS))


def _lines(code: CodeType) -> Iterator[Line]:
    for line, *_ in code.co_positions():
        yield code.co_filename, line or code.co_firstlineno
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _lines(inner)


class Sites:
    """A site is the number of an instruction, from 1. Cached code outlives a line's own number."""

    def __init__(self, codes: Iterable[CodeType]) -> None:
        self._lines = [line for code in codes for line in _lines(code)]
        self._first: dict[Line, int] = {}
        for site, line in enumerate(self._lines, 1):
            self._first.setdefault(line, site)

    def site(self, line: Line) -> int:
        return self._first.get(line, 0)

    def line(self, site: int) -> Line:
        return self._lines[site - 1]
