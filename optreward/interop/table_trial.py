"""Playing a Gymnasium environment, to see that it keeps to its transition table."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

STEPS = 5000
STEPS_A_PAIR = 50  # more, for each state and action, if the environment is not Gymnasium's own
MAX_STEPS = 100_000
DISCOUNT = 0.99
MAX_SURPRISE = 25
"""Chance strays so far from a probability less than twice in e^25 times, by Chernoff's bound."""


def departure(env: Any, limit: int | None) -> str | None:
    """The first way in which it is seen to differ from its table, if any."""
    table = env.unwrapped.P
    starts = dict(enumerate(map(float, env.unwrapped.initial_state_distrib)))
    steps = STEPS
    if not type(env.unwrapped).__module__.startswith("gymnasium."):
        pairs = int(env.observation_space.n) * int(env.action_space.n)
        steps = min(MAX_STEPS, STEPS + STEPS_A_PAIR * pairs)
    explorer = _Explorer(table, int(env.action_space.n))
    started: Counter[Hashable] = Counter()
    age = 0
    for step in range(steps):
        if age == 0:
            state = start = env.reset(seed=None if step else 0)[0]
            if not starts.get(int(state)):
                return f"an episode started in state {state}, which `initial_state_distrib` lacks"
            started[int(state)] += 1
        action = explorer.choose(int(state), int(start))
        next_state, reward, terminated, truncated, _ = env.step(action)
        outcome = int(next_state), float(reward), bool(terminated)
        if not _chances(table[int(state)][action]).get(outcome):
            return f"action {action} in state {state} gave {outcome}, which its table lacks"
        explorer.outcomes[int(state), action][outcome] += 1
        state = next_state
        age += 1
        if truncated and not terminated and age != limit:
            return f"it cut an episode short after {age} steps, and no TimeLimit wrapper says so"
        if terminated or truncated:
            age = 0
    if stray := _stray(started, starts):
        return f"its episodes started in state {stray}"
    for (state, action), outcomes in explorer.outcomes.items():
        if stray := _stray(outcomes, _chances(table[state][action])):
            return f"action {action} in state {state} gave {stray}"
    return None


class _Explorer:
    """An agent that heads for the actions it has tried least, as random ones may reach no goal."""

    def __init__(self, table: Any, actions: int) -> None:
        self.table = table
        self.actions = actions
        self.outcomes: dict[tuple[int, int], Counter[Hashable]] = defaultdict(Counter)
        self._values: dict[int, float] = defaultdict(lambda: 1.0)
        self._tries: Counter[tuple[int, int]] = Counter()

    def choose(self, state: int, start: int) -> int:
        """`start` stands for the state that follows an episode's end."""
        values = []
        for action in range(self.actions):
            ahead = sum(
                chance * self._values[start if terminated else int(next_state)]
                for chance, next_state, _, terminated in self.table[state][action]
            )
            values.append(max(1 / (1 + self._tries[state, action]), DISCOUNT * ahead))
        self._values[state] = max(values)
        action = int(np.argmax(values))
        self._tries[state, action] += 1
        return action


def _chances(entries: Any) -> dict[Hashable, float]:
    """A table may list one outcome several times."""
    chances: dict[Hashable, float] = defaultdict(float)
    for chance, next_state, reward, terminated in entries:
        chances[int(next_state), float(reward), bool(terminated)] += chance
    return chances


def _stray(counts: Counter[Hashable], chances: Mapping[Any, float]) -> str | None:
    """An outcome that came far more or less often than it should, in words."""
    total = counts.total()
    for outcome, chance in chances.items():
        count = counts[outcome]
        sides = (count, chance * total), (total - count, (1 - chance) * total)
        surprise = sum(seen * math.log(seen / due) for seen, due in sides if seen and due > 0)
        if surprise > MAX_SURPRISE:
            return f"{outcome} in {count} of {total} tries, but its table's chance is {chance:.3g}"
    return None
