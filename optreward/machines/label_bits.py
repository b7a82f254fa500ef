"""Sets of labels as the bits of one number, for domains whose sets of labels cannot be listed.

A machine's formulas then become *clauses*, which compiled code tries in order. A clause holds if
all the bits that it needs are set, and none that it bars.
"""

import string
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Integers
from optreward.machines.conditions import Labels, parse_formula
from optreward.machines.machine import Machine
from optreward.machines.wiring import Wiring

LETTERS = frozenset(string.ascii_letters)
FIRST_CODE = ord("A")
"""A letter's bit is its code less this."""

CLAUSE = np.dtype([("needed", "i8"), ("barred", "i8"), ("edge", "i8"), ("target", "i8")])


def bits_of(labels: Iterable[str]) -> int:
    return sum(1 << (ord(letter) - FIRST_CODE) for letter in set(labels))


def labels_of(bits: int) -> Labels:
    return frozenset(letter for letter in LETTERS if bits & bits_of(letter))


class Clauses(NamedTuple):
    """Each state's last clause always holds. It takes no edge, and ends the machine."""

    first: Integers  # [state]
    clauses: NDArray[np.void]


def clauses_of(machines: Sequence[Machine], wiring: Wiring) -> Clauses:
    """States and edges have the numbers that the machines' `wiring` gives them."""
    edges = [edge for machine in machines for edge in machine.edges]
    first = []
    clauses: list[tuple[int, int, int, int]] = []
    for state in range(wiring.states):
        first.append(len(clauses))
        for number in np.flatnonzero(wiring.source == state).tolist():
            for needed, barred in parse_formula(edges[number].formula).clauses:
                clauses.append((bits_of(needed), bits_of(barred), number, wiring.target[number]))
        clauses.append((0, 0, len(edges), wiring.states))
    return Clauses(np.array(first, np.int64), np.array(clauses, CLAUSE))
