"""How long an agent lives, how its life divides into episodes, and which steps count."""

from typing import Literal, Self

from pydantic import Field, model_validator

from optreward.core.problem import TIME_BINS
from optreward.core.settings import Settings

MAX_STEPS = 1_000_000_000
MAX_BINS = 1000
MAX_WINDOW = 100_000


class Lifetime(Settings):
    """The spec's `[lifetime]` section."""

    steps: int = Field(75_000, ge=1, le=MAX_STEPS, description="learning steps")
    episode: int | None = Field(
        None,
        ge=1,
        le=MAX_STEPS,
        description="restart every so many steps; absent: one unbroken life",
        examples=[200],
    )
    score: Literal["life", "test-episodes"] = Field(
        "life", description='or "test-episodes": count only a frozen episode after each one'
    )
    bins: int = Field(TIME_BINS, ge=1, le=MAX_BINS, description="points of a learning curve")
    window: int | None = Field(
        None,
        ge=1,
        le=MAX_WINDOW,
        description="also record the pace: fitness a step in so many last episodes, over the best",
        examples=[400],
    )

    @model_validator(mode="after")
    def _tests_need_episodes(self) -> Self:
        if self.tested and self.episode is None:
            raise ValueError(
                "lifetime.score = 'test-episodes' needs episodes. Set lifetime.episode, say to 200."
            )
        if self.window and self.episode is None:
            raise ValueError("lifetime.window counts episodes. Set lifetime.episode, say to 200.")
        return self

    @property
    def tested(self) -> bool:
        return self.score == "test-episodes"

    @property
    def simulated(self) -> int:
        """The steps of a lifetime, test episodes included, if no episode ends early."""
        if self.tested and self.episode:
            return self.steps + -(-self.steps // self.episode) * self.episode
        return self.steps
