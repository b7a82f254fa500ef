"""Formulas: single letters, True and False, with `!`, `&` and `|` binding in that order."""

import functools
import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from optreward.core.errors import InputError, quote

Labels = frozenset[str]

_LITERAL = re.compile(r"([!\s]*)(True|False|[A-Za-z])\s*")


class Formula(NamedTuple):
    clauses: tuple[tuple[Labels, Labels], ...]
    """Each way to hold: the letters needed, and those barred."""
    letters: Labels

    def holds(self, labels: Labels) -> bool:
        return any(needed <= labels and not barred & labels for needed, barred in self.clauses)


@functools.lru_cache(4096)
def parse_formula(text: str) -> Formula:
    clauses, letters = [], set[str]()
    for clause in text.split("|"):
        signs: dict[bool, set[str]] = {True: set(), False: set()}
        for literal in clause.split("&"):
            if not (match := _LITERAL.fullmatch(literal)):
                raise InputError(
                    f"the formula {quote(text)} has {quote(literal.strip())} where a single "
                    "letter, True or False belongs. Join those with !, & and |, without brackets."
                )
            signs[match[1].count("!") % 2 == 0].add(match[2])
        needed, barred = (frozenset(signs[sign] - {"True", "False"}) for sign in (True, False))
        letters |= needed | barred
        if "False" not in signs[True] and "True" not in signs[False]:
            clauses.append((needed, barred))
    return Formula(tuple(clauses), frozenset(letters))


def letters_of(labellings: Iterable[Labels]) -> list[str]:
    """The labels that a formula can name."""
    return sorted({name for each in labellings for name in each if re.fullmatch("[A-Za-z]", name)})


def telling_apart(taken: Iterable[Labels], others: Collection[Labels]) -> str:
    """A short formula that holds for each of `taken`, and for none of the `others`."""
    clauses: list[str] = []
    for labels in taken:
        if clauses and parse_formula("|".join(clauses)).holds(labels):
            continue
        letters = letters_of([labels, *others])
        literals, left = [], list(others)
        while left:
            ruled_out = [sum((x in labels) != (x in other) for other in left) for x in letters]
            letter = letters[ruled_out.index(max(ruled_out))]
            left = [other for other in left if (letter in labels) == (letter in other)]
            literals.append(letter if letter in labels else f"!{letter}")
        clauses.append("&".join(sorted(literals, key=lambda x: (len(x), x))) or "True")
    return "|".join(clauses)
