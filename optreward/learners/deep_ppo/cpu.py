"""PPO's life on the CPU: rollouts, and the minibatches of their updates. See `rule.py`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Arrays
from optreward.engine.cpu.networks import (
    adam,
    initialization,
    layers,
    normalization,
)
from optreward.engine.cpu.networks.allocator import Allocator
from optreward.engine.cpu.networks.layers import BLOCK
from optreward.engine.cpu.networks.life import (
    WEIGHTS,
    AgentLife,
    check,
    is_alive,
    is_learning,
    is_testing,
)
from optreward.engine.cpu.networks.network import backward, forward, show
from optreward.engine.cpu.networks.program import NetworkProgram
from optreward.learners.deep_ppo import cpu_loss, cpu_rollout, rule, updates
from optreward.learners.deep_ppo.mind import PpoMind, new_mind
from optreward.numerics.kernels import Kernel, called, inlined
from optreward.numerics.references import by_reference
from optreward.numerics.streams import draw
from optreward.simulators.dynamics import Spaces


@Kernel
def be_born(whole_life: AgentLife, whole_mind: PpoMind) -> None:
    life = by_reference(whole_life)
    mind = by_reference(whole_mind)
    settings = mind.settings[0]
    key = draw(life.clock[0].key, 0, WEIGHTS)
    if settings.ortho_init:
        initialization.start_orthogonally(mind.actor, key, rule.ACTOR_GAIN)
        initialization.start_orthogonally(mind.critic, key, rule.CRITIC_GAIN)
    else:
        initialization.start_uniformly(mind.actor, key)
        initialization.start_uniformly(mind.critic, key)
    for number in range(len(mind.limits)):
        mind.actor.weights[number] = settings.log_std_init
    normalization.add_observations(mind.normalizer, life.observations)


@called
def _add_gradient(mind: PpoMind, minibatch: NDArray[np.int32]) -> float:
    """That of the loss on these samples. Gives their mean `approx_kl`."""
    block = mind.block
    mean, scale = rule.advantage_normalization(mind.samples, minibatch, mind.settings[0])
    approx_kl = 0.0
    for first in range(0, len(minibatch), BLOCK):
        count = min(BLOCK, len(minibatch) - first)
        for column in range(count):
            index = np.uint32(minibatch[first + column])
            sample = mind.samples[index]
            show(mind.actor, column, mind.observations, index)
            block.shares[column] = 1 / len(minibatch)
            block.log_probs[column] = sample.log_prob
            block.advantages[column] = (sample.advantage - mean) * scale
            block.returns[column] = sample.value + sample.advantage
            block.old_values[column] = sample.value
            for number in range(mind.actions.shape[1]):
                block.actions[number * BLOCK + column] = mind.actions[index, number]
        for column in range(count, BLOCK):
            block.shares[column] = 0
        forward(mind.actor, count)
        approx_kl += cpu_loss.actor_errors(mind, count)
        backward(mind.actor, count)
        forward(mind.critic, count)
        cpu_loss.critic_errors(mind, count)
        backward(mind.critic, count)
    return approx_kl


@inlined
def _update(life: AgentLife, mind: PpoMind) -> None:
    """Learn from the next minibatch."""
    settings = mind.settings[0]
    progress = mind.progress[0]
    actor = mind.actor
    if progress.used == 0:
        updates.shuffle(life, mind)
    approx_kl = _add_gradient(mind, mind.order[progress.used : updates.end_of_minibatch(mind)])
    stops_early = rule.stops_early(approx_kl, settings)
    if stops_early:
        for at in range(len(actor.gradient)):
            actor.gradient[at] = 0
    else:
        learning_rate = rule.learning_rate(settings, progress.lived)
        check(life, adam.descend(actor, mind.adam, learning_rate, settings.max_grad_norm))
    updates.move_on(life, mind, stops_early)


@inlined
def _step_copies(life: AgentLife, mind: PpoMind) -> None:
    settings = mind.settings[0]
    clock = life.clock[0]
    copies = min(settings.n_envs, life.schedule.steps - clock.step)
    for first in range(0, copies, BLOCK):
        cpu_rollout.act(life, mind, first, min(BLOCK, copies - first))
    if copies == settings.n_envs and is_alive(life):
        cpu_rollout.keep_rewards(life, mind)
    if updates.rollout_has_ended(life, mind):
        cpu_rollout.finish_rollout(life, mind)


@Kernel
def live(whole_life: AgentLife, whole_mind: PpoMind, turns: int) -> bool:
    life = by_reference(whole_life)
    mind = by_reference(whole_mind)
    for _ in range(turns):
        if mind.progress[0].epochs_left and is_alive(life):
            _update(life, mind)
        elif is_testing(life):
            cpu_rollout.take_test_step(life, mind)
        elif is_learning(life):
            _step_copies(life, mind)
        else:
            return True
    return False


class PpoProgram(NetworkProgram):
    be_born = be_born
    live = live
    mind: PpoMind

    def __init__(
        self, allocator: Allocator, settings: Mapping[str, Any], spaces: Spaces, steps: int
    ) -> None:
        self.mind = new_mind(allocator, settings, spaces, steps)
        self.copies = settings["n_envs"]
        self.activation = settings["activation_fn"]
        passes = 1 + 3 * settings["n_epochs"]
        self.effort = 30 + len(self.mind.actor.weights) * passes // 300

    def policy(self) -> Arrays:
        return {
            **layers.as_arrays(self.mind.actor),
            **normalization.as_arrays(self.mind.normalizer),
            "activation": np.array(self.activation),
        }
