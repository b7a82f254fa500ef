"""One edge of a reward machine."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, NamedTuple

from optreward.core.errors import InputError, quote
from optreward.core.settings import MAX_VALUE
from optreward.machines.conditions import parse_formula

MAX_EDGES = 4000

Function = Callable[[Any, str, Any], float]


class Edge(NamedTuple):
    source: int
    target: int
    formula: str
    reward: float | Function = 0.0
    """A number, or a function of the domain's (state, action, next state)."""

    def checked(self) -> "Edge":
        if not isinstance(self.formula, str):
            raise InputError(f"the formula {quote(self.formula)} is not text.")
        parse_formula(self.formula)
        reward = self.reward
        if not callable(reward):
            if not isinstance(reward, Real) or not abs(reward) <= MAX_VALUE:
                raise InputError(
                    f"the reward {quote(reward)} is neither a function nor a number within the "
                    f"limit of +-{MAX_VALUE:g}."
                )
            reward = float(reward) + 0.0
        return Edge(
            checked_state(self.source),
            checked_state(self.target),
            "".join(self.formula.split()),
            reward,
        )

    @property
    def pays(self) -> str:
        """Its reward in words."""
        if callable(self.reward):
            return str(getattr(self.reward, "__name__", "function"))
        return repr(self.reward).removesuffix(".0")


def checked_state(given: object) -> int:
    if not isinstance(given, Integral):
        raise InputError(f"the state {quote(given)} is not a whole number.")
    return int(given)
