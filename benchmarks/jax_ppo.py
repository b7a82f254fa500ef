"""PPO on CartPole as a JAX user writes it: one compiled training, with `vmap` over seeds."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from optreward.simulators import cart_pole as pole

COPIES = 8
ROLLOUT = 128
TIME_LIMIT = 500
POLE_LENGTH = 0.5
GAMMA = 0.99
GAE_LAMBDA = 0.95
CLIP_RANGE = 0.2
LEARNING_RATE = 3e-4


def _layers(seeds: int, outputs: int, last_gain: float) -> list[Any]:
    """Made in NumPy, since JAX's batched QR can hang on a machine with two cores."""
    layers = []
    generator = np.random.default_rng(outputs)
    for inputs, units, gain in ((4, 64, 2**0.5), (64, 64, 2**0.5), (64, outputs, last_gain)):
        square = np.linalg.qr(generator.normal(size=(seeds, 64, 64))).Q.astype(np.float32)
        layers.append((gain * square[:, :inputs, :units], np.zeros((seeds, units), np.float32)))
    return layers


def _network(layers: Any, x: Any) -> Any:
    for weights, biases in layers[:-1]:
        x = jnp.tanh(x @ weights + biases)
    return x @ layers[-1][0] + layers[-1][1]


def _moved(state: Any, action: Any) -> Any:
    _, velocity, angle, spin = state.T
    sine = jnp.sin(angle)
    cosine = jnp.cos(angle)
    mass = pole.CART_MASS + pole.POLE_MASS
    moment = pole.POLE_MASS * POLE_LENGTH
    push = ((2 * action - 1) * pole.FORCE + moment * spin**2 * sine) / mass
    inertia = POLE_LENGTH * (4 / 3 - pole.POLE_MASS * cosine**2 / mass)
    turning = (pole.GRAVITY * sine - cosine * push) / inertia
    rates = velocity, push - moment * turning * cosine / mass, spin, turning
    return state + pole.TICK * jnp.stack(rates, axis=1)


def _starts(key: Any) -> Any:
    return jax.random.uniform(key, (COPIES, 4), minval=-0.05, maxval=0.05)


def _log_probs(logits: Any, actions: Any) -> Any:
    logs = jax.nn.log_softmax(logits)
    return jnp.where(actions, logs[:, 1], logs[:, 0])


def _rollout(weights: Any, envs: Any, key: Any) -> Any:
    actor, critic = weights

    def step(envs: Any, key: Any) -> Any:
        state, age = envs
        acting, starting = jax.random.split(key)
        logits = _network(actor, state)
        action = jax.random.categorical(acting, logits)
        reached = _moved(state, action)
        fallen = (abs(reached[:, 0]) > pole.TRACK_END) | (abs(reached[:, 2]) > pole.MOST_TILT)
        done = fallen | (age + 1 == TIME_LIMIT)
        envs = jnp.where(done[:, None], _starts(starting), reached), jnp.where(done, 0, age + 1)
        return envs, (state, action, _log_probs(logits, action), reached, fallen, done)

    def carry(next_advantage: Any, step: Any) -> Any:
        delta, done = step
        advantage = delta + GAMMA * GAE_LAMBDA * ~done * next_advantage
        return advantage, advantage

    envs, steps = jax.lax.scan(step, envs, jax.random.split(key, ROLLOUT))
    observations, actions, log_probs, reached, fallen, done = steps
    values = _network(critic, observations)[..., 0]
    next_values = _network(critic, reached)[..., 0]
    deltas = 1 + GAMMA * next_values * ~fallen - values
    _, advantages = jax.lax.scan(carry, jnp.zeros(COPIES), (deltas, done), reverse=True)
    samples = observations, actions, log_probs, advantages, advantages + values
    return envs, [array.reshape(-1, *array.shape[2:]) for array in samples], done.sum()


def _loss(weights: Any, batch: Any) -> Any:
    actor, critic = weights
    observations, actions, old_log_probs, advantages, returns = batch
    ratio = jnp.exp(_log_probs(_network(actor, observations), actions) - old_log_probs)
    advantages = (advantages - advantages.mean()) / (advantages.std(ddof=1) + 1e-8)
    gain = jnp.minimum(ratio * advantages, ratio.clip(1 - CLIP_RANGE, 1 + CLIP_RANGE) * advantages)
    return jnp.mean(0.5 * (_network(critic, observations)[:, 0] - returns) ** 2 - gain)


def _descend(learner: Any, batch: Any) -> Any:
    """A step of Adam."""
    weights, mean, square, steps = learner
    steps += 1
    gradient = jax.grad(_loss)(weights, batch)
    norm = jnp.sqrt(sum((leaf**2).sum() for leaf in jax.tree.leaves(gradient)))
    gradient = jax.tree.map(lambda g: g * jnp.minimum(1, 0.5 / (norm + 1e-6)), gradient)
    mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, gradient)
    square = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g**2, square, gradient)
    step_size = LEARNING_RATE / (1 - 0.9**steps)
    scale = 1 / (1 - 0.999**steps)
    weights = jax.tree.map(
        lambda w, m, v: w - step_size * m / (jnp.sqrt(v * scale) + 1e-5), weights, mean, square
    )
    return (weights, mean, square, steps), None


def _train(steps: int, epochs: int, batch: int, key: Any, weights: Any) -> Any:
    """Gives the number of episodes that ended in each rollout."""

    def update(carried: Any, key: Any) -> Any:
        learner, envs = carried
        keys = jax.random.split(key, 1 + epochs)
        envs, samples, episodes = _rollout(learner[0], envs, keys[0])
        order = jax.vmap(lambda key: jax.random.permutation(key, COPIES * ROLLOUT))(keys[1:])
        batches = [array[order.reshape(-1, batch)] for array in samples]
        learner, _ = jax.lax.scan(_descend, learner, batches)
        return (learner, envs), episodes

    keys = jax.random.split(key, 1 + steps // (COPIES * ROLLOUT))
    zeros = jax.tree.map(jnp.zeros_like, weights)
    learner = weights, zeros, zeros, 0.0
    envs = _starts(keys[0]), jnp.zeros(COPIES, int)
    _, episodes = jax.lax.scan(update, (learner, envs), keys[1:])
    return episodes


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
