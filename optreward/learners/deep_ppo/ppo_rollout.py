"""How PPO gathers a *rollout* of `n_steps` steps in each copy. Advantages come from GAE(lambda):

    delta = r + gamma * V(s') - V(s)        A = delta + gamma * lambda * A'

At a time limit, gamma times the value of the observation reached is added to the reward.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.engine.cpu.networks import environment_steps, greedy, normalization
from optreward.engine.cpu.networks.environment_steps import ACTING, Life
from optreward.engine.cpu.networks.greedy import Head
from optreward.engine.cpu.networks.matrices import LANES, Numbers
from optreward.engine.cpu.networks.network import BLOCK, Adam, Network, forward, show
from optreward.engine.cpu.networks.normalization import Normalizer
from optreward.learners.deep_ppo import ppo_loss
from optreward.learners.deep_ppo.ppo_loss import ACTION, LOG_CHANCE
from optreward.numerics import portable
from optreward.numerics.kernels import called, compact
from optreward.numerics.streams import draw, uniform
from optreward.numerics.vectors import store
from optreward.simulators.dynamics import GOES_ON, TRUNCATED

_WHOLE = "n_envs", "n_steps", "batch_size", "n_epochs", "normalize_advantage", "ortho_init"
_REAL = "learning_rate", "gamma", "gae_lambda", "clip_range", "clip_range_vf", "ent_coef"
_REAL_TOO = "vf_coef", "max_grad_norm", "target_kl", "log_std_init"
_SCHEDULES = "learning_rate_fall", "clip_range_fall", "clip_range_vf_fall", "lived"
_PROGRESS = "gathered", "epochs_left", "used", "shuffles"  # `used` samples, in this epoch
SETTINGS = np.dtype(
    [(key, "i8") for key in (*_WHOLE, "gaussian", *_PROGRESS)]
    + [(key, "f8") for key in (*_REAL, *_REAL_TOO, *_SCHEDULES)]
)
SAMPLE = np.dtype(
    [(key, "f4") for key in ("log_chance", "reward", "value", "advantage", "goes_on")]
)


class Mind(NamedTuple):
    settings: NDArray[np.void]  # [1]
    actor: Network
    critic: Network
    adam: Adam
    head: Head
    normalizer: Normalizer
    observations: Numbers  # [sample, number], as they were seen; a step's copies are neighbours
    reached: Numbers  # [copy, number]: the observation at its last time limit
    actions: Numbers  # [sample, number], before any clipping
    samples: NDArray[np.void]
    order: NDArray[np.int32]
    facts: Numbers


@compact
def _observe(life: Life, mind: Mind, first: int, count: int, at: int) -> None:
    """Put what some copies see in the rollout, from a place on."""
    for column in range(count):
        copy, sample = np.uint64(first + column), np.uint64(at + column)
        for number in range(mind.observations.shape[1]):
            mind.observations[sample, number] = life.observations[copy, number]
    if mind.normalizer.settings[0].norm_obs:
        for column in range(count):
            normalization.standardise(mind.normalizer, mind.observations[at + column], np.int64(1))


@compact
def _choose(life: Life, mind: Mind, first: int, count: int) -> None:
    """Draw the actions of a block of copies, into `facts`."""
    actor, facts, clock = mind.actor, mind.facts, life.clock[0]
    limits, edges = mind.head
    gathered = mind.settings[0].gathered
    _observe(life, mind, first, count, gathered)
    for column in range(count):
        show(actor, column, mind.observations, gathered + column)
    outputs = forward(actor, count)
    ppo_loss.softmax(actor, edges, count)
    for column in range(count):
        key = draw(clock.key, clock.step + column, ACTING)
        for at in range(len(limits)):
            noise = portable.exp(actor.weights[at]) * portable.normal(draw(key, at, 0))
            facts[ACTION + at * BLOCK + column] = (
                actor.values[outputs + at * BLOCK + column] + noise
            )
        for part in range(len(edges) - 1):
            left = uniform(key, part, 0)
            choice = 0
            for at in range(edges[part], edges[part + 1] - 1):
                left -= actor.errors[outputs + at * BLOCK + column]
                choice += left >= 0
            facts[ACTION + part * BLOCK + column] = choice
    for column in range(0, count, LANES):
        chance = ppo_loss.log_chance(actor, edges, facts, column, len(limits) > 0)
        store(facts, LOG_CHANCE + column, chance)


@called
def act(life: Life, mind: Mind, first: int, count: int) -> None:
    """Take a step in each of a block of copies."""
    settings, facts, normalizer = mind.settings[0], mind.facts, mind.normalizer
    limits = mind.head.limits
    _choose(life, mind, first, count)
    for column in range(count):
        copy, at = first + column, settings.gathered
        sample = mind.samples[at]
        sample.log_chance = facts[LOG_CHANCE + column]
        if not environment_steps.check(life, math.isfinite(sample.log_chance)):
            return
        for number in range(mind.actions.shape[1]):
            action = mind.actions[at, number] = facts[ACTION + number * BLOCK + column]
            if len(limits):
                action = min(max(action, limits[number, 0]), limits[number, 1])
            life.actions[copy, number] = action
        value = greedy.estimate(life, normalizer, mind.critic, copy, True)
        status = environment_steps.take(life, copy)
        after = greedy.estimate(
            life, normalizer, mind.critic, copy, environment_steps.bootstraps(status)
        )
        step = normalizer.last_steps[copy]
        step.reward = environment_steps.pay(life, copy, status, (value, value, after))
        step.status = status
        if status == TRUNCATED:
            for number in range(mind.reached.shape[1]):
                mind.reached[copy, number] = life.observations[copy, number]
        settings.gathered += 1
        environment_steps.move_on(life, copy, status)


@compact
def keep_rewards(life: Life, mind: Mind) -> None:
    """Once every copy has taken a step, whose rewards are scaled by statistics that include it."""
    settings, critic, normalizer = mind.settings[0], mind.critic, mind.normalizer
    normalization.add_observations(normalizer, life.observations)
    normalization.add_rewards(normalizer)
    samples = mind.samples[settings.gathered - settings.n_envs :]
    for copy in range(settings.n_envs):
        step = normalizer.last_steps[copy]
        reward = normalization.scaled_reward(normalizer, step.reward)
        if step.status == TRUNCATED:
            normalization.show(normalizer, critic, 0, mind.reached, copy)
            reward += settings.gamma * critic.values[forward(critic, np.int64(1))]
        sample = samples[copy]
        sample.reward = reward
        sample.goes_on = step.status == GOES_ON


@called
def estimate_advantages(life: Life, mind: Mind) -> None:
    """If life ends within a step of the copies, those that took it are not learned from."""
    settings, samples, critic = mind.settings[0], mind.samples, mind.critic
    copies, start = settings.n_envs, life.clock[0].step - settings.gathered
    size = settings.gathered - settings.gathered % copies
    stepped = settings.gathered - size
    _observe(life, mind, stepped, copies - stepped, settings.gathered)
    for first in range(0, size + copies, BLOCK):
        count = min(BLOCK, size + copies - first)
        for column in range(count):
            show(critic, column, mind.observations, first + column)
        outputs = forward(critic, count)
        for column in range(count):
            samples[first + column].value = critic.values[outputs + column]
            samples[first + column].advantage = 0
            environment_steps.check_value(life, critic.values[outputs + column])
    for at in range(size - 1, -1, -1):
        sample = samples[at]
        following = samples[at + copies]
        delta = sample.reward + settings.gamma * following.value * sample.goes_on - sample.value
        decay = settings.gamma * settings.gae_lambda * sample.goes_on
        sample.advantage = delta + decay * following.advantage
        if start + at < len(life.notes):
            note = life.notes[start + at]
            note.value, note.td_error, note.advantage = sample.value, delta, sample.advantage
        mind.order[at] = at
    settings.gathered, settings.epochs_left = size, settings.n_epochs if size else 0
    settings.lived = life.clock[0].step / life.clock[0].steps
