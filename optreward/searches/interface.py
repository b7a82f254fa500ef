"""What a search method provides."""

import functools
from collections.abc import Iterable
from typing import NamedTuple, Protocol

import numpy as np
from pydantic import Field

from optreward.core.estimates import Deal, Estimates, Floats, Integers
from optreward.core.settings import Settings, discover
from optreward.rewards.space import Space

MAX_LIFETIMES = 10_000_000


class Batch(NamedTuple):
    candidates: Floats
    lifetimes: range


class Scores(NamedTuple):
    """Every candidate tried, its estimate, and the order of merit of those that never diverged."""

    candidates: Floats
    estimates: Estimates
    ranking: Integers


class Search(Protocol):
    @property
    def planned(self) -> int:
        """The most lifetimes that it will ask for, over all candidates."""

    def ask(self) -> Iterable[Batch]:
        """The next round: batches that may be scored at once. None of them ends the search."""

    def tell(self, batch: Batch, fitness: Floats) -> None:
        """Take `fitness[candidate, lifetime]`, NaN where diverged. Batches come in order."""

    def scores(self) -> Scores: ...


class Method(Settings):
    """The spec's `[search]` section. A subclass adds the settings of one method."""

    method: str = Field("", description="how to search")
    lifetimes: int = Field(120, ge=1, le=MAX_LIFETIMES, description="for each candidate")
    budget: int | None = Field(
        None,
        ge=1,
        le=10**18,
        description="the most steps to simulate, baselines and confirmation included",
        examples=[5e9],
    )
    confirm: int = Field(
        1200, ge=1, le=MAX_LIFETIMES, description="fresh lifetimes for the winner and the baselines"
    )

    def start(self, space: Space, deal: Deal) -> Search:
        raise NotImplementedError


@functools.cache
def methods() -> dict[str, type[Method]]:
    return discover("optreward.searches", Method, "method")


def by_mean(estimates: Estimates) -> Integers:
    """Candidates from the highest mean down, the earlier of equals first, without the diverged."""
    order = np.argsort(-estimates.mean, kind="stable")
    return order[: np.count_nonzero(~np.isnan(estimates.mean))]
