"""The settings of Q-learning with tiles."""

from typing import Annotated

from pydantic import Field

from optreward.core.settings import Choices
from optreward.engine.network_settings import Approximate, Size
from optreward.learners.sarsa.settings import Sarsa


class TileQ(Approximate, Sarsa):
    description = "action values that are linear in overlapping tiles"
    program = "TileProgram"
    listed = ("tilings", "max_tiles")

    name: str = "tile-q"
    tilings: Choices[Annotated[int, Field(ge=1, le=1024)]] = Field(
        [8], description="How many shifted grids cover the observations. They share alpha."
    )
    tiles: Choices[Annotated[int, Field(ge=1, le=1000)]] = Field(
        [8], description="The tiles of a grid across the range of each number."
    )
    max_tiles: Choices[Size] = Field(
        [1 << 18], description="If there are more tiles in all, they are hashed onto this many."
    )
