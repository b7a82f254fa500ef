"""PPO on CartPole as a JAX user writes it: one compiled training, with `vmap` over seeds."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from optreward.simulators import cart_pole as pole

COPIES, ROLLOUT, LIMIT, LENGTH = 8, 128, 500, 0.5
GAMMA, LAMBDA, CLIP, RATE = 0.99, 0.95, 0.2, 3e-4


def _layers(seeds: int, outputs: int, last_gain: float) -> list[Any]:
    """Made in NumPy, since JAX's batched QR can hang on a machine with two cores."""
    layers, dice = [], np.random.default_rng(outputs)
    for inputs, units, gain in ((4, 64, 2**0.5), (64, 64, 2**0.5), (64, outputs, last_gain)):
        square = np.linalg.qr(dice.normal(size=(seeds, 64, 64))).Q.astype(np.float32)
        layers.append((gain * square[:, :inputs, :units], np.zeros((seeds, units), np.float32)))
    return layers


def _network(layers: Any, x: Any) -> Any:
    for weights, biases in layers[:-1]:
        x = jnp.tanh(x @ weights + biases)
    return x @ layers[-1][0] + layers[-1][1]


def _moved(state: Any, action: Any) -> Any:
    _, velocity, angle, spin = state.T
    sine, cosine = jnp.sin(angle), jnp.cos(angle)
    mass, moment = pole.CART_MASS + pole.POLE_MASS, pole.POLE_MASS * LENGTH
    push = ((2 * action - 1) * pole.FORCE + moment * spin**2 * sine) / mass
    inertia = LENGTH * (4 / 3 - pole.POLE_MASS * cosine**2 / mass)
    turning = (pole.GRAVITY * sine - cosine * push) / inertia
    rates = velocity, push - moment * turning * cosine / mass, spin, turning
    return state + pole.TICK * jnp.stack(rates, axis=1)


def _starts(key: Any) -> Any:
    return jax.random.uniform(key, (COPIES, 4), minval=-0.05, maxval=0.05)


def _rollout(weights: Any, world: Any, key: Any) -> Any:
    def step(world: Any, key: Any) -> Any:
        (state, age), (acting, starting) = world, jax.random.split(key)
        logs = jax.nn.log_softmax(_network(weights[0], state))
        action = jax.random.categorical(acting, logs)
        reached = _moved(state, action)
        fallen = (abs(reached[:, 0]) > pole.TRACK_END) | (abs(reached[:, 2]) > pole.MOST_TILT)
        over = fallen | (age + 1 == LIMIT)
        world = jnp.where(over[:, None], _starts(starting), reached), jnp.where(over, 0, age + 1)
        return world, (
            state,
            action,
            jnp.where(action, logs[:, 1], logs[:, 0]),
            reached,
            fallen,
            over,
        )

    world, (seen, action, log, reached, fallen, over) = jax.lax.scan(
        step, world, jax.random.split(key, ROLLOUT)
    )
    value, later = (_network(weights[1], own)[..., 0] for own in (seen, reached))

    def carry(advantage: Any, own: Any) -> Any:
        advantage = own[0] + GAMMA * LAMBDA * ~own[1] * advantage
        return advantage, advantage

    errors = 1 + GAMMA * later * ~fallen - value
    advantage = jax.lax.scan(carry, jnp.zeros(COPIES), (errors, over), reverse=True)[1]
    samples = seen, action, log, advantage, advantage + value
    return world, [own.reshape(-1, *own.shape[2:]) for own in samples], over.sum()


def _loss(weights: Any, batch: Any) -> Any:
    seen, action, old, advantage, target = batch
    logs = jax.nn.log_softmax(_network(weights[0], seen))
    ratio = jnp.exp(jnp.where(action, logs[:, 1], logs[:, 0]) - old)
    advantage = (advantage - advantage.mean()) / (advantage.std(ddof=1) + 1e-8)
    gain = jnp.minimum(ratio * advantage, ratio.clip(1 - CLIP, 1 + CLIP) * advantage)
    return jnp.mean(0.5 * (_network(weights[1], seen)[:, 0] - target) ** 2 - gain)


def _descend(learner: Any, batch: Any) -> Any:
    weights, mean, square, steps = learner
    slope, each, steps = jax.grad(_loss)(weights, batch), jax.tree.map, steps + 1
    norm = jnp.sqrt(sum((own**2).sum() for own in jax.tree.leaves(slope)))
    slope = each(lambda g: g * jnp.minimum(1, 0.5 / (norm + 1e-6)), slope)
    mean = each(lambda m, g: 0.9 * m + 0.1 * g, mean, slope)
    square = each(lambda v, g: 0.999 * v + 0.001 * g**2, square, slope)
    size, scale = RATE / (1 - 0.9**steps), 1 / (1 - 0.999**steps)
    weights = each(
        lambda w, m, v: w - size * m / (jnp.sqrt(v * scale) + 1e-5), weights, mean, square
    )
    return (weights, mean, square, steps), None


def _train(steps: int, epochs: int, batch: int, key: Any, weights: Any) -> Any:
    def update(carried: Any, key: Any) -> Any:
        (learner, world), keys = carried, jax.random.split(key, 1 + epochs)
        world, samples, episodes = _rollout(learner[0], world, keys[0])
        order = jax.vmap(lambda own: jax.random.permutation(own, COPIES * ROLLOUT))(keys[1:])
        batches = [own[order.reshape(-1, batch)] for own in samples]
        return (jax.lax.scan(_descend, learner, batches)[0], world), episodes

    keys = jax.random.split(key, 1 + steps // (COPIES * ROLLOUT))
    zeros = jax.tree.map(jnp.zeros_like, weights)
    start = (weights, zeros, zeros, 0.0), (_starts(keys[0]), jnp.zeros(COPIES, int))
    return jax.lax.scan(update, start, keys[1:])[1]


@functools.cache
def _compiled(steps: int, epochs: int, batch: int) -> Any:
    return jax.jit(jax.vmap(functools.partial(_train, steps, epochs, batch)))


def work(steps: int, epochs: int, batch: int, seeds: int) -> int:
    """Train so many side by side, and give the steps taken."""
    keys = jax.random.split(jax.random.key(0), seeds)
    weights = _layers(seeds, 2, 0.01), _layers(seeds, 1, 1.0)
    episodes = _compiled(steps, epochs, batch)(keys, weights).block_until_ready()
    if episodes[:, -1].mean() > episodes[:, 0].mean() / 2:
        raise RuntimeError("The agents in JAX did not learn to balance for longer.")
    return seeds * steps
