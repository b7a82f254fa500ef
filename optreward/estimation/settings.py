"""What a user states about fitness in every kind of spec: its range, and any goal."""

import itertools
import math
from collections.abc import Collection
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from optreward.core.errors import InputError, quote, suggest
from optreward.core.settings import Settings, listed
from optreward.estimation.goals import FITNESS, Goal, TradeOff, goal_of, parse_limits
from optreward.estimation.intervals import Met


def _rising(ends: list[float | None]) -> list[float | None]:
    if len(ends) != 2 or (ends[0] is not None and ends[1] is not None and ends[0] >= ends[1]):
        raise ValueError('it should be [lowest, highest], with "none" for an end that is not known')
    return ends


def _as_limits(given: Any) -> Any:
    """One text is a list of one, and an empty list is no limit."""
    return None if given is None or str(given).lower() == "none" else listed(given) or None


def _readable(texts: list[str]) -> list[str]:
    for text in texts:
        _check_is_a_measure(parse_limits(text)[0].measure)
    for upper, lower in itertools.permutations(goal_of(texts, None).limits, 2):
        if upper.measure == lower.measure and upper.sign > lower.sign and upper.bound < lower.bound:
            raise ValueError(f"nothing can keep both {upper} and {lower}")
    return texts


def _as_trade_off(text: str) -> str | None:
    if text.lower() == "none":
        return None
    _check_is_a_measure(TradeOff.parse(text).measure)
    return text


def _check_is_a_measure(name: str) -> None:
    if name in (FITNESS, ""):
        raise ValueError("it should name a measure, which is a number other than fitness")


class FitnessSettings(Settings):
    """What the spec's `[fitness]` section has in every kind."""

    range: Annotated[list[float | None], AfterValidator(_rising)] | None = Field(
        default=None,
        description="The least and the most that a lifetime can score. Intervals allow for rare "
        "lifetimes anywhere in it. By default it is what the domain allows, or what the run met.",
        examples=[[0, 1]],
    )
    subject_to: Annotated[
        Annotated[list[str], AfterValidator(_readable)] | None, BeforeValidator(_as_limits)
    ] = Field(
        default=None,
        description="Limits on the means of measures, which are a trainer's other numbers, or "
        "counts of events. The winner is the fittest that keeps them.",
        examples=[["energy <= 180"]],
    )
    trade_off: Annotated[str, AfterValidator(_as_trade_off)] | None = Field(
        default=None,
        description="A measure against which a search finds the whole front of fitness. Low is "
        'good, or high if you write "-energy".',
        examples=["energy"],
    )

    @property
    def goal(self) -> Goal | None:
        if not (self.subject_to or self.trade_off):
            return None
        return goal_of(self.subject_to, self.trade_off)

    def refuse_unknown_measures(self, known: Collection[str], whose: str) -> None:
        """`whose` are words such as "the trainer gives"."""
        goal = self.goal or Goal()
        for name in goal.measures:
            if name not in known:
                is_limited = any(limit.measure == name for limit in goal.limits)
                key = "fitness.subject_to" if is_limited else "fitness.trade_off"
                mend = suggest(name, known) if known else "It has none besides fitness."
                raise InputError(f"{key}: {whose} no measure {quote(name)}. {mend}")

    @property
    def ends(self) -> tuple[float, float]:
        low, high = self.range or (None, None)
        if low is None:
            low = -math.inf
        if high is None:
            high = math.inf
        return low, high

    def refuse_outside(self, met: Met) -> None:
        low, high = self.ends
        if met.least < low or met.most > high:
            score = met.least if met.least < low else met.most
            raise InputError(
                f"A lifetime scored {score!r}, which is outside fitness.range = {self.range}. "
                "Widen or remove that key, and resume with the same --out."
            )
