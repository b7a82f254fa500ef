"""The conditions of edges: single letters, True and False, with `!`, `&` and `|` in that order."""

import functools
import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from optreward.core.errors import InputError, quote

Labels = frozenset[str]

_LITERAL = re.compile(r"([!\s]*)(True|False|[A-Za-z])\s*")
_TRUTH_VALUES = {"True", "False"}


class Condition(NamedTuple):
    clauses: tuple[tuple[Labels, Labels], ...]
    """Each way to hold: the letters needed, and those barred."""
    letters: Labels

    def holds(self, labels: Labels) -> bool:
        return any(needed <= labels and not barred & labels for needed, barred in self.clauses)


@functools.lru_cache(4096)
def parse_formula(text: str) -> Condition:
    clauses = []
    letters: set[str] = set()
    for clause in text.split("|"):
        plain: set[str] = set()
        negated: set[str] = set()
        for literal in clause.split("&"):
            match = _LITERAL.fullmatch(literal)
            if not match:
                raise InputError(
                    f"the formula {quote(text)} has {quote(literal.strip())} where a single "
                    "letter, True or False belongs. Join those with !, & and |, without brackets."
                )
            negations, name = match.groups()
            if negations.count("!") % 2:
                negated.add(name)
            else:
                plain.add(name)
        needed = frozenset(plain - _TRUTH_VALUES)
        barred = frozenset(negated - _TRUTH_VALUES)
        letters |= needed | barred
        if "False" not in plain and "True" not in negated:
            clauses.append((needed, barred))
    return Condition(tuple(clauses), frozenset(letters))


def letters_of(labellings: Iterable[Labels]) -> list[str]:
    """The labels that a formula can name."""
    return sorted({name for each in labellings for name in each if re.fullmatch("[A-Za-z]", name)})


def telling_apart(taken: Iterable[Labels], others: Collection[Labels]) -> str:
    """A short formula that holds for each of `taken`, and for none of the `others`."""
    clauses: list[str] = []
    for labels in taken:
        if clauses and parse_formula("|".join(clauses)).holds(labels):
            continue
        clauses.append(_clause_for(labels, others))
    return "|".join(clauses)


def _clause_for(labels: Labels, others: Collection[Labels]) -> str:
    """Each literal in turn is the one that rules out the most of the others that are left."""
    letters = letters_of([labels, *others])
    literals = []
    left = list(others)
    while left:
        ruled_out = [
            sum((letter in labels) != (letter in other) for other in left) for letter in letters
        ]
        letter = letters[ruled_out.index(max(ruled_out))]
        left = [other for other in left if (letter in labels) == (letter in other)]
        literals.append(letter if letter in labels else f"!{letter}")
    if not literals:
        return "True"
    return "&".join(sorted(literals, key=lambda literal: (len(literal), literal)))
