"""What the methods that search between bounds have in common."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from optreward.core.arrays import Floats
from optreward.core.settings import listed
from optreward.estimation.deals import Deal
from optreward.rewards.box import Box
from optreward.rewards.space import Space
from optreward.searches.interface import Method, Search
from optreward.searches.race import Race


def as_sources(given: Any) -> Any:
    """A `Run` or a path becomes the name of its folder or file."""
    if given is None or given == "none":
        return None
    sources = [getattr(source, "folder", source) for source in listed(given)]
    return [str(source) if isinstance(source, Path) else source for source in sources]


class Bounded(Method):
    reads = "bounds"

    scale: Literal["log", "linear"] = Field(
        "log",
        description='The scale on which terms vary between their bounds: signed "log", or '
        '"linear".',
    )

    start: Annotated[list[str | dict[str, Any]] | None, BeforeValidator(as_sources)] = Field(
        None,
        description="Rewards to try first: earlier runs' folders, CSV files, or tables by term.",
        examples=[["runs/first", {"goal": 1}]],
    )

    def among(self, candidates: Floats, deal: Deal, allowance: int | None) -> Search:
        return Race(candidates, self.lifetimes, deal, allowance)

    def choices(self, space: Space) -> Mapping[str, list[Any]]:
        return Box(space, self.scale).choices()
