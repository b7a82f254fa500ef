"""How long an agent lives, how its life divides into episodes, and which steps count."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from optreward.core.arrays import Integers
from optreward.core.settings import Settings
from optreward.problems.interface import TIME_BINS, bin_ends

MAX_STEPS = 1_000_000_000
MAX_BINS = 1000
MAX_AVERAGED_BINS = 20  # Each costs time, and the episode that its end cuts.
MAX_WINDOW = 100_000
TESTS = 10
MAX_TESTS = 100_000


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
    score: Literal["life", "episodes", "test-episodes", "final"] = Field(
        "life",
        description='"life" counts every step. With a table, "episodes" is the return of an '
        'episode, on average over life, and "test-episodes" counts only a test, without learning, '
        'after each episode. With networks or tiles, "final" is the mean of some greedy episodes '
        "after learning.",
    )
    tests: int | None = Field(
        None,
        ge=1,
        le=MAX_TESTS,
        description=f'How many episodes "final" takes the mean of. By default {TESTS}.',
        examples=[TESTS],
    )
    bins: int = Field(
        TIME_BINS, ge=1, le=MAX_BINS, description="How many points a learning curve has."
    )
    window: int | None = Field(
        None,
        ge=1,
        le=MAX_WINDOW,
        description="With a table: also record fitness per step over the last N episodes, as a "
        "share of the optimal policy's.",
        examples=[400],
    )

    @model_validator(mode="after")
    def _tests_need_episodes(self) -> Self:
        if self.score != "life" and self.episode is None:
            raise ValueError(
                f"lifetime.score = {self.score!r} needs episodes. Set lifetime.episode, say to 200."
            )
        if self.window and self.episode is None:
            raise ValueError("lifetime.window counts episodes. Set lifetime.episode, say to 200.")
        if self.tests and self.score != "final":
            raise ValueError("lifetime.tests has no effect. Add lifetime.score = 'final'.")
        return self

    @property
    def tested(self) -> bool:
        """Whether a test follows each episode."""
        return self.score == "test-episodes"

    @property
    def averaged(self) -> bool:
        """Whether fitness is the mean return of the episodes of learning."""
        return self.score == "episodes"

    @property
    def per_episode(self) -> bool:
        """Whether fitness is that of one episode, and not a sum over life."""
        return self.score in ("episodes", "final")

    @property
    def limit(self) -> int:
        """The most steps that a scored episode can have."""
        if self.episode is None:
            return self.steps
        return min(self.episode, self.steps) if self.averaged else self.episode

    @property
    def final_tests(self) -> int:
        """The episodes that follow learning."""
        if self.score != "final":
            return 0
        return self.tests or TESTS

    @property
    def simulated(self) -> int:
        """The steps of a lifetime, test episodes included, if no episode ends early."""
        if self.tested and self.episode:
            return self.steps + -(-self.steps // self.episode) * self.episode
        return self.steps + self.final_tests * (self.episode or 0)

    def bin_ends(self, detailed: bool = True) -> Integers:
        """The steps that end the time bins. Where returns are averaged, each holds an episode."""
        if self.averaged:
            room = max(1, self.steps // (2 * self.limit))
            return bin_ends(self.steps, True, min(self.bins, MAX_AVERAGED_BINS, room))
        return bin_ends(self.steps, detailed, self.bins)

    def scored_ends(self) -> Integers:
        """The steps that end the time bins that fitness counts. Final tests make up one bin."""
        return self.bin_ends(not self.final_tests)

    def shares(self, testing: NDArray[np.bool_]) -> NDArray[Any]:
        """Unless `averaged`, how much of each step's gain is fitness, by whether it is a test's."""
        return np.asarray((testing == (self.score != "life")) / max(1, self.final_tests))
