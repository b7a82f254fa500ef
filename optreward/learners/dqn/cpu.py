"""DQN's life on the CPU: its steps, and its updates from the replay buffer. See `rule.py`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from optreward.core.arrays import Arrays
from optreward.engine.cpu.networks import (
    adam,
    environment_steps,
    initialization,
    layers,
    normalization,
    outputs,
)
from optreward.engine.cpu.networks.allocator import Allocator
from optreward.engine.cpu.networks.layers import BLOCK
from optreward.engine.cpu.networks.life import (
    SAMPLES,
    WEIGHTS,
    AgentLife,
    Bits,
    check,
    is_alive,
    is_learning,
    is_testing,
)
from optreward.engine.cpu.networks.matrices import LANES, vector
from optreward.engine.cpu.networks.network import backward, forward
from optreward.engine.cpu.networks.program import NetworkProgram
from optreward.learners.dqn import cpu_acting, rule
from optreward.learners.dqn.cpu_mind import DqnMind, new_mind
from optreward.numerics.kernels import Kernel, called, inlined
from optreward.numerics.references import by_reference
from optreward.numerics.streams import below, draw
from optreward.numerics.vectors import store, zeros
from optreward.simulators.dynamics import GOES_ON, Spaces


@called
def _update_target(mind: DqnMind, tau: float) -> None:
    online = mind.online.weights
    target = mind.target.weights
    for at in range(0, len(online), LANES):
        store(target, at, rule.polyak_update(vector(online, at), vector(target, at), tau))


@Kernel
def be_born(whole_life: AgentLife, whole_mind: DqnMind) -> None:
    life = by_reference(whole_life)
    mind = by_reference(whole_mind)
    initialization.start_uniformly(mind.online, draw(life.clock[0].key, 0, WEIGHTS))
    _update_target(mind, 1.0)
    normalization.add_observations(mind.normalizer, life.observations)


@inlined
def _replay(mind: DqnMind, steps: int, bits: Bits, column: int) -> None:
    """Draw one of the first so many steps, and show the target network where its rewards end."""
    settings = mind.settings[0]
    transitions = mind.transitions
    step = steps - 1 - below(bits, min(steps, len(transitions)))
    replayed = mind.replayed[column]
    replayed.place = step % len(transitions)
    last = replayed.place
    rewards = 0.0
    discount = 1.0
    for summed in range(1, settings.n_steps + 1):
        reward = np.float64(transitions[last].reward)
        rewards += discount * normalization.scaled_reward(mind.normalizer, reward)
        discount *= settings.gamma
        step += settings.n_envs
        if summed == settings.n_steps or transitions[last].status != GOES_ON or step >= steps:
            break
        last = step % len(transitions)
    replayed.rewards = rewards
    replayed.discount = discount if environment_steps.bootstraps(transitions[last].status) else 0.0
    normalization.show(mind.normalizer, mind.target, column, mind.next_observations, last)


@called
def _add_gradient(mind: DqnMind, steps: int, key: Bits) -> None:
    """That of the loss on a minibatch, which `key` draws from the first so many steps."""
    online = mind.online
    batch_size = mind.settings[0].batch_size
    for first in range(0, batch_size, BLOCK):
        count = min(BLOCK, batch_size - first)
        for column in range(count):
            _replay(mind, steps, draw(key, first + column, 0), column)
        forward(mind.target, count)
        for column in range(count):
            replayed = mind.replayed[column]
            _, next_q_value = outputs.best(mind.target, column)
            replayed.target_q_value = rule.target_q_value(
                replayed.rewards, replayed.discount, next_q_value
            )
            normalization.show(mind.normalizer, online, column, mind.observations, replayed.place)
        start = forward(online, count)
        for at in range(start, start + online.layers[-1].outputs * BLOCK, LANES):
            store(online.errors, at, zeros(online.errors, LANES))
        for column in range(count):
            replayed = mind.replayed[column]
            at = start + mind.transitions[replayed.place].action * BLOCK + column
            slope = rule.huber_loss_slope(online.values[at], replayed.target_q_value)
            online.errors[at] = slope / batch_size
        backward(online, count)


@inlined
def _update(life: AgentLife, mind: DqnMind) -> None:
    settings = mind.settings[0]
    progress = mind.progress[0]
    clock = life.clock[0]
    _add_gradient(mind, clock.step, draw(clock.key, progress.updates, SAMPLES))
    learning_rate = rule.learning_rate(settings, clock.step / life.schedule.steps)
    check(life, adam.descend(mind.online, mind.adam, learning_rate, settings.max_grad_norm))
    progress.updates += 1
    progress.updates_due -= 1


@inlined
def _step_copies(life: AgentLife, mind: DqnMind) -> None:
    settings = mind.settings[0]
    clock = life.clock[0]
    copies = min(settings.n_envs, life.schedule.steps - clock.step)
    rounds = clock.step // settings.n_envs + 1
    epsilon = rule.exploration_rate(settings, clock.step, life.schedule.steps)
    for first in range(0, copies, BLOCK):
        cpu_acting.act(life, mind, first, min(BLOCK, copies - first), epsilon)
    if copies == settings.n_envs:
        normalization.add_observations(mind.normalizer, life.observations)
        normalization.add_rewards(mind.normalizer)
    if rule.updates_target_now(settings, rounds):
        _update_target(mind, settings.tau)
    if rule.trains_now(settings, rounds, clock.step):
        mind.progress[0].updates_due = settings.gradient_steps


@Kernel
def live(whole_life: AgentLife, whole_mind: DqnMind, turns: int) -> bool:
    life = by_reference(whole_life)
    mind = by_reference(whole_mind)
    for _ in range(turns):
        if mind.progress[0].updates_due and is_alive(life):
            _update(life, mind)
        elif is_testing(life):
            cpu_acting.take_test_step(life, mind)
        elif is_learning(life):
            _step_copies(life, mind)
        else:
            return True
    return False


class DqnProgram(NetworkProgram):
    be_born = be_born
    live = live
    mind: DqnMind

    def __init__(
        self, allocator: Allocator, settings: Mapping[str, Any], spaces: Spaces, steps: int
    ) -> None:
        self.mind = new_mind(allocator, settings, spaces, steps)
        self.copies = settings["n_envs"]
        self.activation = settings["activation_fn"]
        replayed = int(self.mind.settings["gradient_steps"][0]) * settings["batch_size"]
        passes = 8 + 5 * replayed // (settings["train_freq"] * settings["n_envs"])
        self.effort = 30 + len(self.mind.online.weights) * passes // 300

    def policy(self) -> Arrays:
        return {
            **layers.as_arrays(self.mind.online),
            **normalization.as_arrays(self.mind.normalizer),
            "activation": np.array(self.activation),
        }
