"""One environment of a domain's tables, with a reward, as Gymnasium has them."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np

from optreward.core.arrays import Floats
from optreward.core.sketches import Sketch, as_pixels
from optreward.domains.lifetime import Lifetime
from optreward.domains.tables import TERMINAL, Tables
from optreward.formulas.evaluator import CompiledFormula
from optreward.formulas.visits import ENDED, Visits
from optreward.interop import render_modes


@dataclass(eq=False, repr=False)
class TableEnv(gymnasium.Env[Any, Any]):
    """A seed starts a new lifetime. A reset without one starts that lifetime's next episode."""

    tables: Tables
    at: int  # the environment's place in the tables
    paid: Floats  # [kind]
    past: CompiledFormula | None  # what the agent's past adds to that
    delayed: bool
    lifetime: Lifetime
    observations: Sequence[Hashable]
    """What each observation's number stands for, as `actions` has it for actions."""
    actions: Sequence[str]
    events: Sequence[str]
    sketch: Callable[[int], Sketch] | None
    """Of a state of the tables. Without it, the environment pickles as plain data."""
    render_mode: str | None = None
    inputs: Floats | None = None
    """What `past` reads [input, kind], if not the inputs of the tables."""

    metadata = render_modes.METADATA

    def __post_init__(self) -> None:
        self.observation_space = gymnasium.spaces.Discrete(len(self.observations))
        self.action_space = gymnasium.spaces.Discrete(len(self.actions))
        self._gains = self.tables.gains
        if self.inputs is None and self.past and len(self.past.code.inputs):
            self.inputs = self.tables.inputs()
        self._be_born()

    def _be_born(self) -> None:
        if self.past:
            self.past.be_born()
        self._state = TERMINAL
        self._clock = 0
        self._episodes = 0
        self._shown = int(self.tables.first_state[self.at])
        self._visits = Visits()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._be_born()
        tables = self.tables
        starts = self.at * tables.turns + self._episodes % tables.turns
        start = self._drawn(tables.start_probability, *tables.first_start[starts : starts + 2])
        self._state = self._shown = int(tables.start_state[start])
        self._episode_step = 0
        self._held = 0.0
        self._episodes += 1
        return int(tables.observation[self._state]), {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if self._state == TERMINAL:
            raise gymnasium.error.ResetNeeded("The episode is over, or yet to start. Call reset().")
        if not self.action_space.contains(action):
            raise gymnasium.error.InvalidAction(f"{action!r} is not in {self.action_space}.")
        tables = self.tables
        left = self._state
        phase = int(tables.phases.searchsorted(self._clock, side="right")) - 1
        outcome = self._drawn(tables.probability, *self._outcomes(left, phase, int(action)))
        reached = int(tables.successor[outcome])
        kind = tables.kind[outcome]
        limit = self.lifetime.episode or self.lifetime.steps
        terminated = reached == TERMINAL
        truncated = not terminated and self._episode_step + 1 == limit
        paused = tables.pauses is not None and tables.pauses[kind]
        arrival = TERMINAL if paused else reached
        remembered = self._remembered(left, int(action), arrival, kind, truncated)
        self._held += self.paid[kind] + remembered
        self._clock += 1
        self._episode_step += 1

        reward = 0.0
        if terminated or truncated or paused or not self.delayed:
            reward = float(self._held)
            self._held = 0.0
        self._state = TERMINAL if truncated else reached
        self._shown = left if terminated else reached
        events = dict(zip(self.events, tables.events[kind].tolist(), strict=False))
        info = {"fitness": float(self._gains[kind]), "events": events}
        return int(tables.observation[self._shown]), reward, terminated, truncated, info

    def render(self) -> Any:
        if self.sketch is None:
            return None
        if self.render_mode == "ansi":
            return f"{self.observations[self.tables.observation[self._shown]]}\n"
        return as_pixels(self.sketch(self._shown))

    def _drawn(self, chances: Floats, first: int, stop: int) -> int:
        until = chances[first : stop - 1].cumsum()
        return int(first + until.searchsorted(self.np_random.random(), side="right"))

    def _outcomes(self, state: int, phase: int, action: int) -> list[int]:
        choice = (state * len(self.tables.phases) + phase) * self.tables.actions + action
        return list(self.tables.first_outcome[choice : choice + 2])

    def _site(self, state: int) -> int | None:
        if state == TERMINAL:
            return ENDED
        tables = self.tables
        return int(tables.site[tables.first_observation[self.at] + tables.observation[state]])

    def _remembered(
        self, left: int, action: int, reached: int, kind: int, truncated: bool
    ) -> float:
        if not self.past:
            return 0.0
        agent = {"age": self._clock, "episode_step": self._episode_step}
        agent |= self._visits.count(self._site(left), action, self._site(reached), truncated)
        domain = np.zeros((0, 1)) if self.inputs is None else self.inputs[:, kind, None]
        return float(self.past(domain, agent)[0])

    @cached_property
    def P(self) -> dict[int, dict[int, list[tuple[float, int, float, bool]]]]:
        """The transition table, as FrozenLake has it."""
        tables = self.tables
        states = range(*tables.first_state[self.at : self.at + 2])
        seen = tables.observation.tolist()
        hidden = len({seen[state] for state in states}) < len(states)
        if hidden or len(tables.phases) > 1 or self.past or self.delayed:
            raise AttributeError(
                "There is no P: what follows depends on more than the observation."
            )

        def row(state: int, outcome: int) -> tuple[float, int, float, bool]:
            reached = int(tables.successor[outcome])
            ends = reached == TERMINAL
            chance = float(tables.probability[outcome])
            paid = float(self.paid[tables.kind[outcome]])
            return chance, seen[state if ends else reached], paid, ends

        return {
            seen[state]: {
                action: [row(state, each) for each in range(*self._outcomes(state, 0, action))]
                for action in range(tables.actions)
            }
            for state in states
        }
