"""How PPO acts: in its copies, to gather a rollout, and in its tests."""

import math

import numpy as np

from optreward.engine.cpu.networks import environment_steps, normalization, outputs
from optreward.engine.cpu.networks.layers import BLOCK
from optreward.engine.cpu.networks.life import (
    AgentLife,
    Bits,
    ValueEstimates,
    action_draw,
    check,
    check_value,
    explores_in_tests,
    test_copy,
    tick,
)
from optreward.engine.cpu.networks.matrices import LANES
from optreward.engine.cpu.networks.network import forward, show
from optreward.learners.deep_ppo import cpu_loss, rule, updates
from optreward.learners.deep_ppo.cpu_loss import output_at
from optreward.learners.deep_ppo.mind import PpoMind
from optreward.numerics.kernels import called, inlined
from optreward.numerics.streams import uniform
from optreward.numerics.vectors import store
from optreward.simulators.dynamics import GOES_ON, TRUNCATED


@called
def _observe(life: AgentLife, mind: PpoMind, first: int, count: int) -> None:
    """Put what some copies see at the end of the rollout."""
    observations = mind.observations
    for column in range(count):
        copy = np.uint64(first + column)
        sample = np.uint64(mind.progress[0].gathered + column)
        for number in range(observations.shape[1]):
            observations[sample, number] = life.observations[copy, number]
        if mind.normalizer.settings[0].norm_obs:
            normalization.standardise(mind.normalizer, observations[sample], np.int64(1))


@called
def _draw_action(mind: PpoMind, column: int, key: Bits) -> None:
    """Put one in the block, from outputs that have been through `softmax`."""
    actor = mind.actor
    edges = mind.edges
    for number in range(len(mind.limits)):
        mean = actor.values[output_at(actor, number, column)]
        noise = rule.noise(key, number, actor.weights[number])
        mind.block.actions[number * BLOCK + column] = mean + noise
    for part in range(len(edges) - 1):
        left = uniform(key, part, 0)
        choice = 0
        for output in range(edges[part], edges[part + 1] - 1):
            left -= actor.errors[output_at(actor, output, column)]
            choice += int(left >= 0)
        mind.block.actions[part * BLOCK + column] = choice


@inlined
def _choose_likeliest(mind: PpoMind) -> None:
    """The same for the first sample's means, or its highest logits."""
    actor = mind.actor
    column = np.int64(0)
    for number in range(len(mind.limits)):
        mind.block.actions[number * BLOCK] = actor.values[output_at(actor, number, column)]
    for part in range(len(mind.edges) - 1):
        choice, _ = outputs.best_among(actor, column, mind.edges[part], mind.edges[part + 1])
        mind.block.actions[part * BLOCK] = choice


@called
def _step(life: AgentLife, mind: PpoMind, copy: int, column: int) -> tuple[float, int]:
    """Take one of the block's actions in a copy. Gives the reward and the status."""
    for number in range(life.actions.shape[1]):
        action = mind.block.actions[number * BLOCK + column]
        if len(mind.limits):
            action = min(max(action, mind.limits[number, 0]), mind.limits[number, 1])
        life.actions[copy, number] = action
    value = 0.0
    if life.formula.reads_learner:
        value = outputs.value_seen(life, mind.normalizer, mind.critic, copy)
    status = environment_steps.take(life, copy)
    next_value = 0.0
    if life.formula.reads_learner and environment_steps.bootstraps(status):
        next_value = outputs.value_seen(life, mind.normalizer, mind.critic, copy)
    estimates = ValueEstimates(
        q=value,
        value=value,
        next_value=next_value,
        later=mind.settings[0].gamma * next_value,
        reward_scale=normalization.reward_scale(mind.normalizer),
    )
    return environment_steps.pay(life, copy, status, estimates), status


@inlined
def take_test_step(life: AgentLife, mind: PpoMind) -> None:
    copy = test_copy(life)
    column = np.int64(0)
    if not check(life, math.isfinite(outputs.value_seen(life, mind.normalizer, mind.actor, copy))):
        return
    if explores_in_tests(life):
        cpu_loss.softmax(mind, np.int64(1))
        _draw_action(mind, column, action_draw(life, copy, column))
    else:
        _choose_likeliest(mind)
    _, status = _step(life, mind, copy, column)
    environment_steps.move_on(life, copy, status)


@inlined
def act(life: AgentLife, mind: PpoMind, first: int, count: int) -> None:
    """Take a step in each of a block of copies, and add it to the rollout."""
    progress = mind.progress[0]
    block = mind.block
    _observe(life, mind, first, count)
    for column in range(count):
        show(mind.actor, column, mind.observations, progress.gathered + column)
    forward(mind.actor, count)
    cpu_loss.softmax(mind, count)
    for column in range(count):
        _draw_action(mind, column, action_draw(life, first + column, column))
    for column in range(0, count, LANES):
        store(block.log_probs, column, cpu_loss.log_prob(mind, column))

    for column in range(count):
        copy = first + column
        if not check(life, math.isfinite(block.log_probs[column])):
            return
        mind.samples[progress.gathered].log_prob = block.log_probs[column]
        mind.ticks[progress.gathered] = tick(life)
        for number in range(mind.actions.shape[1]):
            mind.actions[progress.gathered, number] = block.actions[number * BLOCK + column]
        progress.gathered += 1
        reward, status = _step(life, mind, copy, column)
        updates.note_step(life, mind, copy, reward, status)
        environment_steps.move_on(life, copy, status)


@inlined
def keep_rewards(life: AgentLife, mind: PpoMind) -> None:
    """Once every copy has taken a step, whose rewards are scaled by statistics that include it."""
    settings = mind.settings[0]
    critic = mind.critic
    normalizer = mind.normalizer
    normalization.add_observations(normalizer, life.observations)
    normalization.add_rewards(normalizer)
    for copy in range(settings.n_envs):
        step = normalizer.last_steps[copy]
        reward = normalization.scaled_reward(normalizer, step.reward)
        if step.status == TRUNCATED:
            normalization.show(normalizer, critic, np.int64(0), mind.last_observations, copy)
            reward += settings.gamma * critic.values[forward(critic, np.int64(1))]
        sample = mind.samples[mind.progress[0].gathered - settings.n_envs + copy]
        sample.reward = reward
        sample.next_non_terminal = step.status == GOES_ON


@inlined
def _estimate_values(life: AgentLife, mind: PpoMind, size: int) -> None:
    critic = mind.critic
    for first in range(0, size, BLOCK):
        count = min(BLOCK, size - first)
        for column in range(count):
            show(critic, column, mind.observations, first + column)
        start = forward(critic, count)
        for column in range(count):
            mind.samples[first + column].value = critic.values[start + column]
            mind.samples[first + column].advantage = 0
            check_value(life, critic.values[start + column])


@called
def finish_rollout(life: AgentLife, mind: PpoMind) -> None:
    """If life ends within a step of the copies, those that took it are not learned from."""
    settings = mind.settings[0]
    progress = mind.progress[0]
    left_out = progress.gathered % settings.n_envs
    size = progress.gathered - left_out
    _observe(life, mind, left_out, settings.n_envs - left_out)
    _estimate_values(life, mind, size + settings.n_envs)
    updates.begin(life, mind, size)
