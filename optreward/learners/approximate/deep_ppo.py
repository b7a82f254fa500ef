"""Proximal policy optimisation with two networks, as Stable-Baselines3 has it.

The agent gathers a *rollout* of `n_steps` steps in each copy. Advantages come from GAE(lambda):

    delta = r + gamma * V(s') - V(s)        A = delta + gamma * lambda * A'

At a time limit, gamma times the value of the observation reached is added to the reward. Each of
`n_epochs` passes shuffles the rollout, and takes a step of Adam on `ppo_loss` for each minibatch.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.core import portable
from optreward.core.dynamics import GOES_ON, TRUNCATED, Spaces
from optreward.core.estimates import Floats
from optreward.core.kernels import Kernel, called, compact
from optreward.core.problem import Arrays
from optreward.core.streams import below, draw, uniform
from optreward.core.vectors import store
from optreward.learners.approximate import greedy, living, network, ppo_loss
from optreward.learners.approximate.arrays import Allocator
from optreward.learners.approximate.living import ACTING, SAMPLES, WEIGHTS, Life
from optreward.learners.approximate.matrices import LANES, Numbers
from optreward.learners.approximate.network import BLOCK, Adam, Network, forward, show
from optreward.learners.approximate.ppo_loss import ACTION, LOG_CHANCE
from optreward.learners.approximate.program import Program, record

ADAM_EPSILON = 1e-5
MOST_LOG_STD = 40  # Beyond it, a variance overflows.

_WHOLE = "n_envs", "n_steps", "batch_size", "n_epochs", "normalize_advantage", "ortho_init"
_REAL = "learning_rate", "gamma", "gae_lambda", "clip_range", "clip_range_vf", "ent_coef"
_REAL_TOO = "vf_coef", "max_grad_norm", "target_kl", "log_std_init"
_PROGRESS = "gathered", "epochs_left", "used", "shuffles"  # `used` samples, in this epoch
SETTINGS = np.dtype(
    [(key, "i8") for key in (*_WHOLE, "gaussian", *_PROGRESS)]
    + [(key, "f8") for key in (*_REAL, *_REAL_TOO)]
)
SAMPLE = np.dtype(
    [(key, "f4") for key in ("log_chance", "reward", "value", "advantage", "goes_on")]
)


class Mind(NamedTuple):
    settings: NDArray[np.void]  # [1]
    actor: Network
    critic: Network
    adam: Adam
    limits: Floats  # [action, low or high], with no rows if an action is chosen
    observations: Numbers  # [sample, number]; a step's copies are neighbours
    actions: Numbers  # [sample, number], before any clipping
    samples: NDArray[np.void]
    order: NDArray[np.int32]
    facts: Numbers


@Kernel
def be_born(life: Life, mind: Mind) -> None:
    settings, key = mind.settings[0], draw(life.clock[0].key, 0, WEIGHTS)
    for own, last_gain in ((mind.actor, 0.01), (mind.critic, 1.0)):
        if settings.ortho_init:
            network.start_orthogonally(own, key, last_gain)
        else:
            network.start_uniformly(own, key)
    for action in range(len(mind.limits)):
        mind.actor.weights[action] = settings.log_std_init


@compact
def _choose(life: Life, mind: Mind, first: int, count: int) -> None:
    """Draw the actions of a block of copies, into `facts`."""
    actor, facts, clock = mind.actor, mind.facts, life.clock[0]
    for column in range(count):
        show(actor, column, life.observations, first + column)
    outputs = forward(actor, count)
    if not len(mind.limits):
        ppo_loss.softmax(actor, count)
    for column in range(count):
        key = draw(clock.key, clock.step + column, ACTING)
        for at in range(len(mind.limits)):
            noise = portable.exp(actor.weights[at]) * portable.normal(draw(key, at, 0))
            facts[ACTION + at * BLOCK + column] = (
                actor.values[outputs + at * BLOCK + column] + noise
            )
        if not len(mind.limits):
            left, action = uniform(key, 0, 0), 0
            for at in range(actor.layers[-1].outputs - 1):
                left -= actor.errors[outputs + at * BLOCK + column]
                action += left >= 0
            facts[ACTION + column] = action
    for column in range(0, count, LANES):
        chance = ppo_loss.log_chance(actor, facts, column, len(mind.limits) > 0)
        store(facts, LOG_CHANCE + column, chance)


@called
def _act(life: Life, mind: Mind, first: int, count: int) -> None:
    """Take a step in each of a block of copies."""
    settings, facts = mind.settings[0], mind.facts
    _choose(life, mind, first, count)
    for column in range(count):
        copy, at = first + column, settings.gathered
        sample = mind.samples[at]
        sample.log_chance = facts[LOG_CHANCE + column]
        if not living.check(life, math.isfinite(sample.log_chance)):
            return
        for number in range(mind.observations.shape[1]):
            mind.observations[at, number] = life.observations[copy, number]
        for number in range(mind.actions.shape[1]):
            action = mind.actions[at, number] = facts[ACTION + number * BLOCK + column]
            if len(mind.limits):
                action = min(max(action, mind.limits[number, 0]), mind.limits[number, 1])
            life.actions[copy, number] = action
        value, status = greedy.estimate(life, mind.critic, copy, True), living.take(life, copy)
        after = greedy.estimate(life, mind.critic, copy, living.bootstraps(status))
        reward = living.pay(life, copy, status, (value, value, after))
        if status == TRUNCATED:
            show(mind.critic, 0, life.observations, copy)
            reward += settings.gamma * mind.critic.values[forward(mind.critic, np.int64(1))]
        sample.reward, sample.goes_on = reward, status == GOES_ON
        settings.gathered += 1
        living.move_on(life, copy, status)


@called
def _estimate_advantages(life: Life, mind: Mind) -> None:
    """If life ends within a step of the copies, those that took it are not learned from."""
    settings, samples, critic = mind.settings[0], mind.samples, mind.critic
    copies, start = settings.n_envs, life.clock[0].step - settings.gathered
    size = settings.gathered - settings.gathered % copies
    for at in range(settings.gathered, size + copies):
        for number in range(mind.observations.shape[1]):
            mind.observations[at, number] = life.observations[at - size, number]
    for first in range(0, size + copies, BLOCK):
        count = min(BLOCK, size + copies - first)
        for column in range(count):
            show(critic, column, mind.observations, first + column)
        outputs = forward(critic, count)
        for column in range(count):
            samples[first + column].value = critic.values[outputs + column]
            samples[first + column].advantage = 0
            living.check_value(life, critic.values[outputs + column])
    for at in range(size - 1, -1, -1):
        own, then = samples[at], samples[at + copies]
        error = own.reward + settings.gamma * then.value * own.goes_on - own.value
        own.advantage = error + settings.gamma * settings.gae_lambda * own.goes_on * then.advantage
        if start + at < len(life.notes):
            note = life.notes[start + at]
            note.value, note.td_error, note.advantage = own.value, error, own.advantage
        mind.order[at] = at
    settings.gathered, settings.epochs_left = size, settings.n_epochs if size else 0


@compact
def _standardised(mind: Mind, batch: NDArray[np.int32]) -> tuple[float, float]:
    """What to take from each advantage, and what then to multiply it by."""
    if len(batch) < 2 or not mind.settings[0].normalize_advantage:
        return 0.0, 1.0
    mean = squares = 0.0
    for at in batch:
        mean += mind.samples[np.uint32(at)].advantage
    mean /= len(batch)
    for at in batch:
        squares += (mind.samples[np.uint32(at)].advantage - mean) ** 2
    return mean, 1 / (math.sqrt(squares / (len(batch) - 1)) + 1e-8)


@called
def add_gradient(mind: Mind, batch: NDArray[np.int32]) -> float:
    """That of the loss on these samples. Gives the divergence from the policy that acted."""
    settings, actor, critic, facts = mind.settings[0], mind.actor, mind.critic, mind.facts
    (mean, scale), divergence = _standardised(mind, batch), 0.0
    for first in range(0, len(batch), BLOCK):
        count = min(BLOCK, len(batch) - first)
        for column in range(count):
            at = np.uint32(batch[first + column])
            sample, own = mind.samples[at], facts[column:]
            show(actor, column, mind.observations, at)
            own[ppo_loss.SHARE], own[LOG_CHANCE] = 1 / len(batch), sample.log_chance
            own[ppo_loss.ADVANTAGE] = (sample.advantage - mean) * scale
            own[ppo_loss.RETURN], own[ppo_loss.VALUE] = (
                sample.value + sample.advantage,
                sample.value,
            )
            for number in range(mind.actions.shape[1]):
                own[ACTION + number * BLOCK] = mind.actions[at, number]
        for column in range(count, BLOCK):
            facts[ppo_loss.SHARE + column] = 0
        forward(actor, count)
        divergence += ppo_loss.actor_errors(actor, facts, count, settings)
        network.backward(actor, count)
        forward(critic, count)
        ppo_loss.critic_errors(critic, facts, count, settings)
        network.backward(critic, count)
    return divergence


@compact
def _update(life: Life, mind: Mind) -> None:
    """Learn from the next minibatch."""
    settings, actor, order = mind.settings[0], mind.actor, mind.order
    if settings.used == 0:
        key = draw(life.clock[0].key, settings.shuffles, SAMPLES)
        settings.shuffles += 1
        for at in range(1, settings.gathered):
            other = below(draw(key, at, 0), at + 1)
            order[at], order[other] = order[other], order[at]
    end = min(settings.used + settings.batch_size, settings.gathered)
    if add_gradient(mind, order[settings.used : end]) > 1.5 * settings.target_kl:
        for at in range(len(actor.gradient)):
            actor.gradient[at] = 0
        settings.epochs_left, end = 1, settings.gathered
    else:
        rate, most = settings.learning_rate, settings.max_grad_norm
        living.check(life, network.descend(actor, mind.adam, rate, most, ADAM_EPSILON))
        for action in range(len(mind.limits)):
            living.check(life, abs(actor.weights[action]) < MOST_LOG_STD)
    settings.used = end % settings.gathered
    settings.epochs_left -= settings.used == 0
    if not settings.epochs_left:
        settings.gathered = 0


@Kernel
def learn(life: Life, mind: Mind, turns: int) -> bool:
    settings, clock = mind.settings[0], life.clock[0]
    for _ in range(turns):
        if settings.epochs_left and clock.health == living.ALIVE:
            _update(life, mind)
        elif living.is_learning(life):
            copies = min(settings.n_envs, clock.steps - clock.step)
            for first in range(0, copies, BLOCK):
                _act(life, mind, first, min(BLOCK, copies - first))
            if settings.gathered == settings.n_envs * settings.n_steps or clock.step == clock.steps:
                _estimate_advantages(life, mind)
        else:
            return True
    return False


@Kernel
def test(life: Life, mind: Mind, turns: int) -> Any:
    return greedy.test(life, mind.actor, mind.critic, mind.limits, turns)


class PpoProgram(Program):
    be_born, learn, test = be_born, learn, test

    def __init__(
        self, new: Allocator, settings: Mapping[str, Any], spaces: Spaces, steps: int
    ) -> None:
        limits = np.zeros((0, 2)) if spaces.limits is None else spaces.limits.copy()
        self.activation, outputs = settings["activation_fn"], (len(spaces.actions), 1)
        (actor, critic), adam = network.networks(
            new, spaces, settings["net_arch"], self.activation, outputs, len(limits)
        )
        unset = {"target_kl": math.inf, "clip_range_vf": math.inf, "gaussian": len(limits) > 0}
        size = min(settings["n_envs"] * settings["n_steps"], steps) + settings["n_envs"]
        self.mind = Mind(
            record(new, SETTINGS, unset | dict(settings)),
            actor,
            critic,
            adam,
            limits,
            new((size, len(spaces.names)), np.float32),
            new((size, len(limits) or 1), np.float32),
            new(size, SAMPLE),
            new(size, np.int32),
            new(ACTION + BLOCK * (len(limits) or 1), np.float32),
        )
        self.effort = 30 + len(actor.weights) * (1 + 3 * settings["n_epochs"]) // 300

    def policy(self) -> Arrays:
        return {**network.as_arrays(self.mind.actor), "activation": np.array(self.activation)}
