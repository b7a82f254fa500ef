"""PPO's life in one block of a card: rollouts, and the minibatches of updates. See `rule.py`."""

import math
from typing import Any

import numpy as np

from optreward.card.kernels import CardKernel
from optreward.card.threads import each_thread, shared_numbers, wait_for_all
from optreward.engine.cpu.networks import adam
from optreward.engine.cpu.networks.layers import BLOCK
from optreward.engine.cpu.networks.life import check, is_alive, is_learning, is_testing
from optreward.engine.cuda import network
from optreward.engine.cuda.copies import CardAgent
from optreward.engine.cuda.network import PITCH, THREADS, in_fours
from optreward.engine.cuda.networks import CardNetworkProgram
from optreward.learners.deep_ppo import cuda_policy, cuda_rollout, rule, updates
from optreward.learners.deep_ppo.mind import PpoMind
from optreward.numerics import portable32
from optreward.numerics.kernels import inlined

MEAN, SCALE = range(2)
"""The columns of `CardAgent.minibatches`: what standardises each one's advantages."""


@inlined
def _begin_epoch(agent: CardAgent) -> None:
    mind = agent.mind
    settings = mind.settings[0]
    gathered = mind.progress[0].gathered
    for thread in each_thread():
        if thread == 0:
            updates.shuffle(agent.life, mind)
    for thread in each_thread():
        for first in range(thread * settings.batch_size, gathered, THREADS * settings.batch_size):
            minibatch = mind.order[first : min(first + settings.batch_size, gathered)]
            mean, scale = rule.advantage_normalization(mind.samples, minibatch, settings)
            agent.minibatches[first // settings.batch_size, MEAN] = mean
            agent.minibatches[first // settings.batch_size, SCALE] = scale


@inlined
def _put_actor_errors(agent: CardAgent, column: int, index: int, share: np.float32) -> None:
    """It adds the sample's share of `approx_kl` to its thread's part of the sum."""
    mind = agent.mind
    settings = mind.settings[0]
    progress = mind.progress[0]
    sample = mind.samples[index]
    standardising = agent.minibatches[progress.used // settings.batch_size]
    advantage = np.float32((sample.advantage - standardising[MEAN]) * standardising[SCALE])
    outputs = cuda_policy.outputs_of(mind, column)
    log_ratio = cuda_policy.log_prob(outputs, mind.actions[index]) - sample.log_prob
    ratio = portable32.exp(log_ratio)
    slope = rule.policy_loss_slope(ratio, advantage, rule.clip_range(settings, progress.lived))
    entropy_weight = share * np.float32(settings.ent_coef)
    cuda_policy.put_errors(outputs, mind.actions[index], slope * share, entropy_weight)
    shared_numbers()[network.parts_at(mind.actor) + column] += (
        rule.approx_kl(ratio, log_ratio) * share
    )


@inlined
def _critic_error(mind: PpoMind, value: np.float32, index: int, share: np.float32) -> np.float32:
    settings = mind.settings[0]
    sample = mind.samples[index]
    error: np.float32 = rule.value_error(
        values=value,
        old_values=sample.value,
        returns=sample.value + sample.advantage,
        clip_range_vf=rule.clip_range_vf(settings, mind.progress[0].lived),
    )
    return error * (share * np.float32(2 * settings.vf_coef))


@inlined
def _add_gradient(agent: CardAgent, first: int, count: int, share: np.float32) -> None:
    """That of the loss on so many samples of `order`, each with this share of their minibatch."""
    mind = agent.mind
    for column in each_thread():
        if column < count:
            network.show(mind.actor, column, mind.observations[mind.order[first + column]])
        elif column < in_fours(count):
            network.show_nothing(mind.actor, column)
    for turn in range(2):
        is_actor = turn == 0
        learner = mind.actor if is_actor else mind.critic
        outputs_at = network.outputs_at(learner)
        network.forward(learner, count)
        for column in each_thread():
            if column >= in_fours(count):
                continue
            place = network.cell(outputs_at, 0, column)
            if column >= count and is_actor:
                cuda_policy.put_no_errors(mind, column)
            elif column >= count:
                shared_numbers()[place] = 0
            elif is_actor:
                _put_actor_errors(agent, column, mind.order[first + column], share)
            else:
                index = mind.order[first + column]
                shared_numbers()[place] = _critic_error(mind, shared_numbers()[place], index, share)
        deviations = len(mind.limits)
        if is_actor and deviations:
            slopes_at = outputs_at + deviations * PITCH
            network.add_sums_of_rows(learner.gradient, 0, slopes_at, deviations, in_fours(count))
        network.backward(learner, count)


@inlined
def _update(agent: CardAgent) -> None:
    """Learn from the next minibatch. The block must have waited since its last phase."""
    mind = agent.mind
    actor = mind.actor
    settings = mind.settings[0]
    used = mind.progress[0].used
    end = updates.end_of_minibatch(mind)
    if used == 0:
        _begin_epoch(agent)
    for thread in each_thread():
        shared_numbers()[network.parts_at(actor) + thread] = 0
    for first in range(used, end, BLOCK):
        _add_gradient(agent, first, min(BLOCK, end - first), np.float32(1 / (end - used)))

    stops_early = rule.stops_early(network.sum_of_parts(actor), settings)
    norm = 0.0
    if stops_early:
        for thread in each_thread():
            for at in range(thread, len(actor.gradient), THREADS):
                actor.gradient[at] = 0
    else:
        norm = network.gradient_norm(actor)
        learning_rate = rule.learning_rate(settings, mind.progress[0].lived)
        step = adam.next_step(mind.adam, learning_rate, norm, settings.max_grad_norm)
        network.descend(actor, mind.adam, step)
    for thread in each_thread():
        if thread == 0:
            if not stops_early:
                adam.count_step(mind.adam)
            check(agent.life, math.isfinite(norm))
            updates.move_on(agent.life, mind, stops_early)


def _live(agent: CardAgent, turns: int) -> None:
    life = agent.life
    network.take_in_weights(agent.mind.actor)
    for _ in range(turns):
        wait_for_all()
        if agent.mind.progress[0].epochs_left and is_alive(life):
            _update(agent)
        elif is_testing(life):
            cuda_rollout.take_test_step(agent)
        elif is_learning(life):
            cuda_rollout.step_copies(agent)
        else:
            for thread in each_thread():
                if thread == 0:
                    agent.is_over[0] = True
            return


class PpoProgram(CardNetworkProgram):
    live = CardKernel(_live)

    @staticmethod
    def shared_bytes(mind: PpoMind) -> int:
        return network.shared_bytes([mind.actor, mind.critic], more_rows=len(mind.limits))

    @staticmethod
    def minibatches(mind: PpoMind) -> int:
        return -(-len(mind.samples) // int(mind.settings["batch_size"][0]))

    @staticmethod
    def for_one_update(settings: dict[str, Any], steps: int) -> dict[str, Any]:
        whole = {"n_steps": steps, "n_epochs": 1, "batch_size": steps * settings["n_envs"]}
        return settings | whole | {"learning_rate": 1e-3, "learning_rate_schedule": "constant"}
