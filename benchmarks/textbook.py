"""The yardstick: Q-learning on Hungry-Thirsty as one first writes it in Numba. Never tune it."""

import functools
import itertools
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from optreward.domains.hungry_thirsty import HungryThirsty, State

STEPS, STATES, ACTIONS = 75_000, 144, 6
REWARD = np.array([-0.05, -0.01, 1.0, 0.5])


@functools.cache
def successors() -> NDArray[np.int64]:
    """[state, action, thirst strikes]. A state's number modulo 4 is its term."""
    domain = HungryThirsty.parse("domain", {})
    flags = False, True
    states: list[Any] = [
        State(*each) for each in itertools.product(domain.grid.cells, flags, flags)
    ]
    table = np.empty((STATES, ACTIONS, 2), np.int64)
    for (s, state), (a, action) in itertools.product(enumerate(states), enumerate(domain.actions)):
        outcomes = list(domain.step(((0, 0), (5, 0)), state, action, 0))
        table[s, a] = [states.index(outcomes[end].state) for end in (0, -1)]
    return table


def _live(successor: NDArray[np.int64], reward: NDArray[np.float64], seed: int) -> Any:
    np.random.seed(seed)
    values = np.random.uniform(-0.001, 0.001, (STATES, ACTIONS))
    now = 1 + 4 * np.random.randint(36)
    meals = 0
    for _ in range(STEPS):
        explores = np.random.random() < 0.1
        action = np.random.randint(ACTIONS) if explores else values[now].argmax()
        then = successor[now, action, int(np.random.random() < 0.1)]
        target = reward[then % 4] + 0.99 * np.max(values[then])
        values[now, action] += 0.1 * (target - values[now, action])
        meals += then % 4 >= 2
        now = then
    return meals


live = numba.njit(_live)


def work(lifetimes: int = 200) -> int:
    """Live some lifetimes, and return the steps taken."""
    for seed in range(lifetimes):
        live(successors(), REWARD, seed)
    return lifetimes * STEPS
