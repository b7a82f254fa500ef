"""How DQN acts: in its copies, to fill its replay buffer, and in its tests."""

import math

import numpy as np

from optreward.engine.cpu.networks import environment_steps, normalization, outputs
from optreward.engine.cpu.networks.layers import BLOCK
from optreward.engine.cpu.networks.life import (
    AgentLife,
    ValueEstimates,
    action_draw,
    check,
    check_value,
    explores_in_tests,
    is_test,
    test_copy,
    tick,
)
from optreward.engine.cpu.networks.network import forward
from optreward.formulas.registers import LATER
from optreward.learners.dqn import rule
from optreward.learners.dqn.cpu_mind import DqnMind
from optreward.numerics.kernels import called, inlined
from optreward.numerics.streams import below, fraction


@called
def _choose(life: AgentLife, mind: DqnMind, first: int, count: int, epsilon: float) -> None:
    """Fill in the choices of a block of copies."""
    online = mind.online
    for column in range(count):
        normalization.show(mind.normalizer, online, column, life.observations, first + column)
    start = forward(online, count)
    for column in range(count):
        choice = mind.choices[column]
        choice.action, choice.highest = outputs.best(online, column)
        bits = action_draw(life, first + column, column)
        if fraction(bits) < epsilon:
            choice.action = below(bits, online.layers[-1].outputs)
        choice.q_value = online.values[start + choice.action * BLOCK + column]


@called
def _step(life: AgentLife, mind: DqnMind, copy: int, column: int) -> tuple[float, int]:
    """Take one of the block's choices in a copy. Gives the reward and the status."""
    normalizer = mind.normalizer
    choice = mind.choices[column]
    now = tick(life)
    is_noted = now < len(life.notes) and not is_test(life, copy)
    life.actions[copy, 0] = choice.action
    status = environment_steps.take(life, copy)
    next_value = 0.0
    later = 0.0
    if life.formula.reads_learner and environment_steps.bootstraps(status):
        next_value = outputs.value_seen(life, normalizer, mind.online, copy)
    if (is_noted or life.formula.code.reads[LATER]) and environment_steps.bootstraps(status):
        later = mind.settings[0].gamma * outputs.value_seen(life, normalizer, mind.target, copy)
    estimates = ValueEstimates(
        q=choice.q_value,
        value=choice.highest,
        next_value=next_value,
        later=later,
        reward_scale=normalization.reward_scale(normalizer),
    )
    reward = environment_steps.pay(life, copy, status, estimates)
    if is_noted:
        note = life.notes[now]
        note.value = choice.highest
        note.advantage = choice.q_value - choice.highest
        note.td_error = normalization.scaled_reward(normalizer, reward) + later - choice.q_value
    return reward, status


@inlined
def take_test_step(life: AgentLife, mind: DqnMind) -> None:
    copy = test_copy(life)
    epsilon = 0.0
    if explores_in_tests(life):
        epsilon = rule.exploration_rate(mind.settings[0], life.clock[0].step, life.schedule.steps)
    _choose(life, mind, copy, np.int64(1), epsilon)
    if check(life, math.isfinite(mind.choices[0].highest)):
        _, status = _step(life, mind, copy, np.int64(0))
        environment_steps.move_on(life, copy, status)


@inlined
def act(life: AgentLife, mind: DqnMind, first: int, count: int, epsilon: float) -> None:
    """Take a step in each of a block of copies, and add it to the buffer."""
    _choose(life, mind, first, count, epsilon)
    for column in range(count):
        copy = first + column
        if not check_value(life, mind.choices[column].highest):
            return
        place = life.clock[0].step % len(mind.transitions)
        for number in range(life.observations.shape[1]):
            mind.observations[place, number] = life.observations[copy, number]
        reward, status = _step(life, mind, copy, column)
        for number in range(life.observations.shape[1]):
            mind.next_observations[place, number] = life.observations[copy, number]
        transition = mind.transitions[place]
        transition.action = mind.choices[column].action
        transition.reward = reward
        transition.status = status
        mind.normalizer.last_steps[copy].reward = reward
        mind.normalizer.last_steps[copy].status = status
        environment_steps.move_on(life, copy, status)
