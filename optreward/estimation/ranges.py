"""The range of fitness, as a user states it."""

import math
from typing import Annotated

from pydantic import AfterValidator, Field

from optreward.core.errors import InputError
from optreward.core.settings import Settings
from optreward.estimation.intervals import Met


def _rising(ends: list[float | None]) -> list[float | None]:
    if len(ends) != 2 or (ends[0] is not None and ends[1] is not None and ends[0] >= ends[1]):
        raise ValueError('it should be [lowest, highest], with "none" for an end that is not known')
    return ends


class Ranged(Settings):
    """What the spec's `[fitness]` section has in every kind."""

    range: Annotated[list[float | None], AfterValidator(_rising)] | None = Field(
        default=None,
        description="The least and the most that a lifetime can score. Intervals allow for rare "
        "lifetimes anywhere in it. By default it is what the domain allows, or what the run met.",
        examples=[[0, 1]],
    )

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
