"""What the methods that search between bounds have in common."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field

from optreward.core.dealing import Deal
from optreward.core.estimates import Floats
from optreward.rewards.box import Box
from optreward.rewards.space import Space
from optreward.searches.interface import Method, Search
from optreward.searches.race import Race


class Bounded(Method):
    reads = "bounds"

    scale: Literal["log", "linear"] = Field(
        "log",
        description='The scale on which terms vary between their bounds: signed "log", or '
        '"linear".',
    )

    def among(self, candidates: Floats, deal: Deal, allowance: int | None) -> Search:
        return Race(candidates, self.lifetimes, deal, allowance)

    def choices(self, space: Space) -> Mapping[str, list[Any]]:
        return Box(space, self.scale).choices()
