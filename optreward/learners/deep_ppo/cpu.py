"""Proximal policy optimisation with two networks, as Stable-Baselines3 has it.

The agent gathers a rollout, as `ppo_rollout` describes. Each of `n_epochs` passes then shuffles it,
and takes a step of Adam on `ppo_loss` for each minibatch.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from optreward.core.arrays import Arrays
from optreward.engine.cpu.networks import environment_steps, greedy, network, normalization
from optreward.engine.cpu.networks.allocator import Allocator
from optreward.engine.cpu.networks.environment_steps import SAMPLES, WEIGHTS, Life
from optreward.engine.cpu.networks.network import BLOCK, forward, show
from optreward.engine.cpu.networks.program import NetworkProgram, falls, record
from optreward.learners.deep_ppo import ppo_loss
from optreward.learners.deep_ppo.ppo_loss import ACTION, LOG_CHANCE
from optreward.learners.deep_ppo.ppo_rollout import (
    SAMPLE,
    SETTINGS,
    Mind,
    act,
    estimate_advantages,
    keep_rewards,
)
from optreward.numerics.kernels import Kernel, called, compact
from optreward.numerics.streams import below, draw
from optreward.simulators.dynamics import Spaces

ADAM_EPSILON = 1e-5
MOST_LOG_STD = 40  # Beyond it, a variance overflows.


@Kernel
def be_born(life: Life, mind: Mind) -> None:
    settings, key = mind.settings[0], draw(life.clock[0].key, 0, WEIGHTS)
    for own, last_gain in ((mind.actor, 0.01), (mind.critic, 1.0)):
        if settings.ortho_init:
            network.start_orthogonally(own, key, last_gain)
        else:
            network.start_uniformly(own, key)
    for action in range(len(mind.head.limits)):
        mind.actor.weights[action] = settings.log_std_init
    normalization.add_observations(mind.normalizer, life.observations)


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
        divergence += ppo_loss.actor_errors(actor, mind.head.edges, facts, count, settings)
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
        rate = settings.learning_rate - settings.learning_rate_fall * settings.lived
        most = settings.max_grad_norm
        environment_steps.check(life, network.descend(actor, mind.adam, rate, most, ADAM_EPSILON))
        for action in range(len(mind.head.limits)):
            environment_steps.check(life, abs(actor.weights[action]) < MOST_LOG_STD)
    settings.used = end % settings.gathered
    settings.epochs_left -= settings.used == 0
    if not settings.epochs_left:
        settings.gathered = 0


@Kernel
def learn(life: Life, mind: Mind, turns: int) -> bool:
    settings, clock = mind.settings[0], life.clock[0]
    for _ in range(turns):
        if settings.epochs_left and clock.health == environment_steps.ALIVE:
            _update(life, mind)
        elif environment_steps.is_learning(life):
            copies = min(settings.n_envs, clock.steps - clock.step)
            for first in range(0, copies, BLOCK):
                act(life, mind, first, min(BLOCK, copies - first))
            if copies == settings.n_envs and clock.health == environment_steps.ALIVE:
                keep_rewards(life, mind)
            if settings.gathered == settings.n_envs * settings.n_steps or clock.step == clock.steps:
                estimate_advantages(life, mind)
        else:
            return True
    return False


@Kernel
def test(life: Life, mind: Mind, turns: int) -> Any:
    return greedy.test(life, mind.normalizer, mind.actor, mind.critic, mind.head, turns)


class PpoProgram(NetworkProgram):
    be_born, learn, test = be_born, learn, test

    def __init__(
        self, new: Allocator, settings: Mapping[str, Any], spaces: Spaces, steps: int
    ) -> None:
        head = greedy.head_of(spaces)
        deviations = len(head.limits)
        layers = settings["net_arch"]
        if not isinstance(layers, Mapping):
            layers = {"pi": layers, "vf": layers}
        shapes = [*layers["pi"], deviations or sum(spaces.choices)], [*layers["vf"], 1]
        self.activation = settings["activation_fn"]
        (actor, critic), adam = network.networks(new, spaces, shapes, self.activation, deviations)
        unset = {"target_kl": math.inf, "clip_range_vf": math.inf, "gaussian": deviations > 0}
        size = min(settings["n_envs"] * settings["n_steps"], steps) + settings["n_envs"]
        numbers = deviations or len(spaces.choices)  # of an action
        self.mind = Mind(
            record(new, SETTINGS, unset | dict(settings) | falls(settings)),
            actor,
            critic,
            adam,
            head,
            normalization.normalizer_of(new, settings, spaces),
            new((size, len(spaces.names)), np.float32),
            new((settings["n_envs"], len(spaces.names)), np.float32),
            new((size, numbers), np.float32),
            new(size, SAMPLE),
            new(size, np.int32),
            new(ACTION + BLOCK * numbers, np.float32),
        )
        self.effort = 30 + len(actor.weights) * (1 + 3 * settings["n_epochs"]) // 300

    def policy(self) -> Arrays:
        return {
            **network.as_arrays(self.mind.actor),
            **normalization.as_arrays(self.mind.normalizer),
            "activation": np.array(self.activation),
        }
