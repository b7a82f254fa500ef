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

    steps: int = Field(
        75_000, ge=1, le=MAX_STEPS, description="How many steps an agent learns for."
    )
    episode: int | None = Field(
        None,
        ge=1,
        le=MAX_STEPS,
        description="Return to a start after this many steps. Without it, life is one long "
        "episode.",
        examples=[200],
    )
    score: Literal["life", "test-episodes"] = Field(
        "life",
        description='"life" counts every step. "test-episodes" counts only a test, without '
        "learning, after each episode.",
    )
    bins: int = Field(
        TIME_BINS, ge=1, le=MAX_BINS, description="How many points a learning curve has."
    )
    window: int | None = Field(
        None,
        ge=1,
        le=MAX_WINDOW,
        description="Also record fitness per step over the last N episodes, as a share of the "
        "optimal policy's.",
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
