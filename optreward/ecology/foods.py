"""The ecology's foods. The plant is the first, and `domain.foods` adds others."""

from typing import Annotated

from pydantic import Field

from optreward.core.settings import Settings, Share

PLANT = "plant"
MAX_FOODS = 9  # with the plant; a frame's byte has three bits for the others


class Food(Settings):
    energy: Annotated[float, Field(ge=-1e6, le=1e6)] = 3
    harm: Annotated[float, Field(ge=0, le=1e6)] = 0
    growth: Share = 0.005
    cover: Share = 0.1
    start: Annotated[int, Field(ge=0, le=2**22)] = 20
    least: Annotated[int, Field(ge=0, le=2**22)] = 0
    look: str = ""
    """Foods of one look cannot be told apart. By default each has its own."""
    seasonality: Share = 1
    peak: Share = 0


PLANT_KEYS = {
    "energy": "plant_energy",
    "growth": "plant_growth",
    "cover": "plant_cover",
    "start": "plants",
    "least": "plant_least",
}
"""The keys of `[domain]` that say the same of the plant."""
