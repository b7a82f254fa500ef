"""How PPO acts on a card: a thread for each copy. `cpu_rollout.py` has the same, copy by copy."""

import math

import numpy as np

from optreward.card.threads import each_thread, shared_numbers, wait_for_all
from optreward.engine.cpu.networks import environment_steps, normalization
from optreward.engine.cpu.networks.layers import BLOCK
from optreward.engine.cpu.networks.life import (
    AgentLife,
    ValueEstimates,
    action_draw,
    check,
    check_value,
    explores_in_tests,
    is_alive,
    test_copy,
    tick,
)
from optreward.engine.cpu.networks.matrices import Numbers
from optreward.engine.cuda import copies, network
from optreward.engine.cuda.copies import CardAgent
from optreward.engine.cuda.network import PITCH, THREADS, in_fours
from optreward.learners.deep_ppo import cuda_policy, updates
from optreward.learners.deep_ppo.mind import PpoMind
from optreward.numerics.kernels import inlined
from optreward.simulators.dynamics import GOES_ON, TRUNCATED


@inlined
def _observe(life: AgentLife, mind: PpoMind, copy: int, sample: int) -> None:
    observation = mind.observations[sample]
    for number in range(len(observation)):
        observation[number] = life.observations[copy, number]
    if mind.normalizer.settings[0].norm_obs:
        normalization.standardise(mind.normalizer, observation, np.int64(1))


@inlined
def _show_as_now(mind: PpoMind, column: int, observation: Numbers) -> None:
    """Under today's statistics. The two networks share the rows of their inputs."""
    network.show(mind.actor, column, observation)
    if mind.normalizer.settings[0].norm_obs:
        shown = shared_numbers()[network.inputs_at(mind.actor) + column :]
        normalization.standardise(mind.normalizer, shown, np.int64(PITCH))


@inlined
def _value(mind: PpoMind, column: int) -> np.float32:
    value: np.float32 = shared_numbers()[network.cell(network.outputs_at(mind.critic), 0, column)]
    return value


@inlined
def _step(life: AgentLife, mind: PpoMind, copy: int, action: Numbers) -> tuple[float, int]:
    """Gives the reward and the status."""
    for number in range(len(action)):
        amount = action[number]
        if len(mind.limits):
            amount = min(max(amount, mind.limits[number, 0]), mind.limits[number, 1])
        life.actions[copy, number] = amount
    status = environment_steps.take(life, copy)
    unread = ValueEstimates(q=0.0, value=0.0, next_value=0.0, later=0.0, reward_scale=1.0)
    return environment_steps.pay(life, copy, status, unread), status


@inlined
def take_test_step(agent: CardAgent) -> None:
    mind = agent.mind
    copy = test_copy(agent.life)
    for thread in each_thread():
        if thread == 0:
            _show_as_now(mind, 0, agent.life.observations[copy])
        elif thread < 4:
            network.show_nothing(mind.actor, thread)
    network.forward(mind.actor, 1)
    for thread in each_thread():
        if thread == 0:
            life = copies.life_in_tests(agent)
            outputs = cuda_policy.outputs_of(mind, 0)
            action = mind.block.actions[: mind.actions.shape[1]]
            if not check(life, cuda_policy.are_finite(outputs)):
                continue
            if explores_in_tests(life):
                cuda_policy.draw_action(outputs, action_draw(life, copy, 0), action)
            else:
                cuda_policy.choose_likeliest(outputs, action)
            _, status = _step(life, mind, copy, action)
            environment_steps.end_any_episode(life, copy, status)


@inlined
def _act_in_copy(agent: CardAgent, copy: int, column: int, index: int) -> None:
    """Take a step, which is the rollout's sample of this index."""
    mind = agent.mind
    life = copies.life_of(agent, copy)
    outputs = cuda_policy.outputs_of(mind, column)
    action = mind.actions[index]
    if not check(life, cuda_policy.are_finite(outputs)):
        return
    cuda_policy.draw_action(outputs, action_draw(life, copy, 0), action)
    mind.samples[index].log_prob = cuda_policy.log_prob(outputs, action)
    if not check(life, math.isfinite(mind.samples[index].log_prob)):
        return
    mind.ticks[index] = tick(life)
    reward, status = _step(life, mind, copy, action)
    updates.note_step(life, mind, copy, reward, status)
    environment_steps.end_any_episode(life, copy, status)


@inlined
def _act(agent: CardAgent, first: int, count: int, gathered: int) -> None:
    """Take a step in each of a block of copies."""
    mind = agent.mind
    for column in each_thread():
        if column < count:
            _observe(agent.life, mind, first + column, gathered + first + column)
            network.show(mind.actor, column, mind.observations[gathered + first + column])
        elif column < in_fours(count):
            network.show_nothing(mind.actor, column)
    network.forward(mind.actor, count)
    for column in each_thread():
        if column < count:
            _act_in_copy(agent, first + column, column, gathered + first + column)


@inlined
def _keep_rewards(agent: CardAgent, first: int, count: int, gathered: int) -> None:
    """Of a block of copies, once the statistics include their steps."""
    mind = agent.mind
    last_steps = mind.normalizer.last_steps
    wait_for_all()
    is_any_cut = False
    for copy in range(first, first + count):
        is_any_cut |= last_steps[copy].status == TRUNCATED
    if is_any_cut:
        for column in each_thread():
            if column < count:
                _show_as_now(mind, column, mind.last_observations[first + column])
            elif column < in_fours(count):
                network.show_nothing(mind.critic, column)
        network.forward(mind.critic, count)
    for column in each_thread():
        if column < count:
            step = last_steps[first + column]
            reward = normalization.scaled_reward(mind.normalizer, step.reward)
            if step.status == TRUNCATED:
                reward += mind.settings[0].gamma * _value(mind, column)
            sample = mind.samples[gathered + first + column]
            sample.reward = reward
            sample.next_non_terminal = step.status == GOES_ON


@inlined
def _finish_rollout(agent: CardAgent, gathered: int) -> None:
    """If life ends within a step of the copies, those that took it are not learned from."""
    life = agent.life
    mind = agent.mind
    n_envs = mind.settings[0].n_envs
    left_out = gathered % n_envs
    size = gathered - left_out
    for thread in each_thread():
        for copy in range(left_out + thread, n_envs, THREADS):
            _observe(life, mind, copy, size + copy)
    for first in range(0, size + n_envs, BLOCK):
        count = min(BLOCK, size + n_envs - first)
        for column in each_thread():
            if column < count:
                network.show(mind.critic, column, mind.observations[first + column])
            elif column < in_fours(count):
                network.show_nothing(mind.critic, column)
        network.forward(mind.critic, count)
        for column in each_thread():
            if column < count:
                mind.samples[first + column].value = _value(mind, column)
                mind.samples[first + column].advantage = 0
                check_value(life, _value(mind, column))  # Any that write here write the same.
    for thread in each_thread():
        if thread == 0:
            updates.begin(life, mind, size)


@inlined
def step_copies(agent: CardAgent) -> None:
    """The block must have waited since its last phase."""
    life = agent.life
    mind = agent.mind
    n_envs = mind.settings[0].n_envs
    gathered = mind.progress[0].gathered
    stepping = min(n_envs, life.schedule.steps - life.clock[0].step)
    for first in range(0, stepping, BLOCK):
        _act(agent, first, min(BLOCK, stepping - first), gathered)
    for thread in each_thread():
        if thread == 0:
            copies.gather_clocks(agent, stepping)
            mind.progress[0].gathered += stepping
            if stepping == n_envs:
                normalization.add_observations(mind.normalizer, life.observations)
                normalization.add_rewards(mind.normalizer)
    wait_for_all()
    if not is_alive(life):
        return
    has_ended = updates.rollout_has_ended(life, mind)
    if stepping == n_envs:
        for first in range(0, n_envs, BLOCK):
            _keep_rewards(agent, first, min(BLOCK, n_envs - first), gathered)
    if has_ended:
        _finish_rollout(agent, gathered + stepping)
