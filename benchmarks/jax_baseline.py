"""The yardstick's job as a JAX user writes it: `vmap` over `scan`."""

import functools
from typing import Any

import jax
import jax.numpy as jnp

from benchmarks.textbook import ACTIONS, REWARD, STATES, STEPS, successors

UNCHECKED = "promise_in_bounds"


def _live(key: Any) -> Any:
    successor = jnp.asarray(successors())
    reward = jnp.asarray(REWARD, jnp.float32)
    birth_key, start_key, steps_key = jax.random.split(key, 3)

    def step(carried: Any, draws: Any) -> Any:
        # Carrying the row, and writing it whole, was the fastest of the ways tried.
        values, row, now, meals = carried
        action = jnp.where(draws[0] < 0.1, (draws[1] * ACTIONS).astype(int), row.argmax())
        then = successor[now, action, (draws[2] < 0.1).astype(int)]
        target = reward[then % 4] + 0.99 * values.at[then].get(mode=UNCHECKED).max()
        row = jnp.where(jnp.arange(ACTIONS) == action, row + 0.1 * (target - row), row)
        values = values.at[now].set(row, mode=UNCHECKED)
        return (values, values[then], then, meals + (then % 4 >= 2)), None

    values = jax.random.uniform(birth_key, (STATES, ACTIONS), minval=-0.001, maxval=0.001)
    first = 1 + 4 * jax.random.randint(start_key, (), 0, 36)
    start = values, values[first], first, jnp.zeros((), int)
    return jax.lax.scan(step, start, jax.random.uniform(steps_key, (STEPS, 3)))[0][3]


@functools.cache
def _compiled() -> Any:
    return jax.jit(jax.vmap(_live))


def meals(lifetimes: int) -> Any:
    return _compiled()(jax.random.split(jax.random.key(0), lifetimes)).block_until_ready()


def work(lifetimes: int) -> int:
    """Live so many side by side, and return the steps taken."""
    return len(meals(lifetimes)) * STEPS
