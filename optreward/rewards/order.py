"""Conditions on a reward's terms, such as `hungry_thirsty <= hungry_quenched < 0`."""

import math
import operator
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Floats
from optreward.core.errors import InputError, quote, suggest

_TESTS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}


class Side(NamedTuple):
    term: int | None
    number: float = 0.0

    def of(self, rewards: Floats) -> Floats:
        return np.full(len(rewards), self.number) if self.term is None else rewards[:, self.term]


class OrderCondition(NamedTuple):
    left: Side
    symbol: str
    right: Side

    def ascending(self) -> tuple[Side, Side]:
        """The side that must be lower, then the other."""
        return (self.left, self.right) if "<" in self.symbol else (self.right, self.left)

    def holds(self, rewards: Floats) -> NDArray[np.bool_]:
        return np.asarray(_TESTS[self.symbol](self.left.of(rewards), self.right.of(rewards)))


def parse_order(text: str, terms: Sequence[str]) -> list[OrderCondition]:
    """The comparisons in a chain of terms and numbers."""
    words = [word.strip() for word in re.split(f"({'|'.join(_TESTS)})", text)]
    if len(words) < 3 or not all(words):
        raise InputError(
            f"reward.order: {quote(text)} is not a comparison. Join terms or numbers with "
            f"{', '.join(_TESTS)}; for equal terms use reward.tie."
        )
    sides = [_side(word, text, terms) for word in words[::2]]
    return list(map(OrderCondition, sides, words[1::2], sides[1:]))


def _side(word: str, text: str, terms: Sequence[str]) -> Side:
    if word in terms:
        return Side(terms.index(word))
    try:
        if math.isfinite(number := float(word)):
            return Side(None, number)
    except ValueError:
        pass
    raise InputError(
        f"reward.order: in {quote(text)}, {quote(word)} is neither a term nor a finite number. "
        + suggest(word, terms)
    )
