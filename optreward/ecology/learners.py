"""The ecology's learners. Each learns from the last step's inputs x, action a and reward r:

    q-learning   w[a] += alpha * (r + gamma * max Q(now) - Q(x, a)) * x
    reinforce    w[k] += rate * r * ((k == a) - p[k]) * x,  for softmax probabilities p
    crbp         w[k] += rate * (target[k] - s[k]) * s[k] * (1 - s[k]) * x,  for two sigmoids s

and then chooses its action. Vectors have a lane for each member of a group.
"""

from typing import Annotated, Any, ClassVar

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from pydantic import Field

from optreward.core.settings import Choices, Share
from optreward.ecology import network
from optreward.ecology.network import ONE, ZERO, Minds, exp, larger, output, sigmoid
from optreward.ecology.settings import DIRECTIONS
from optreward.numerics.kernels import inlined
from optreward.numerics.streams import draw
from optreward.numerics.vectors import (
    WIDTH,
    Vector,
    cast,
    lanes_of,
    load,
    narrow,
    splat,
    store,
    where,
)
from optreward.rewards.settings import LearnerSettings

Q_LEARNING, REINFORCE, CRBP = range(3)
HEREDITY, MUTATION, ACTION, REHEARSAL, CALL, FIRST_METHOD = range(6)
"""Slots of a creature's own random stream. Each method of a user's rules has one."""


class Learner(LearnerSettings):
    """The kernel finds its settings by name, beside the ecology's."""

    number: ClassVar[int]
    outputs: ClassVar[tuple[str, ...]] = DIRECTIONS

    name: str = Field("", description="The learning algorithm: q-learning, reinforce or crbp.")


class QLearning(Learner):
    number = Q_LEARNING
    scales = {"alpha": "log", "epsilon": "log", "gamma": "horizon"}

    name: str = "q-learning"
    alpha: Choices[Share] = Field([0.1], description="The learning rate.")
    epsilon: Choices[Share] = Field([0.1], description="The chance of a random action.")
    gamma: Choices[Share] = Field([0.9], description="The discount factor.")


class Reinforce(Learner):
    number = REINFORCE
    scales = {"rate_positive": "log", "rate_negative": "log"}

    name: str = "reinforce"
    rate_positive: Choices[Share] = Field(
        [0.05], description="The learning rate for a positive reward."
    )
    rate_negative: Choices[Share] = Field(
        [0.02], description="The learning rate for a negative reward."
    )


class Crbp(Learner):
    number = CRBP
    outputs = ("high", "low")  # bits: 00, 01, 10 and 11 are N, S, E and W
    scales = {"rate": "log"}

    name: str = "crbp"
    rate: Choices[Share] = Field([0.05], description="The learning rate.")
    repeats: Choices[Annotated[int, Field(ge=1, le=1000)]] = Field(
        [20], description="The most updates for one reward."
    )
    noise: Choices[Annotated[float, Field(gt=0, le=1)]] = Field(
        [0.5], description="A bit is 1 with the chance (s - 0.5) / noise + 0.5."
    )


LEARNERS: dict[str, type[Learner]] = {"q-learning": QLearning, "reinforce": Reinforce, "crbp": Crbp}


@inlined
def decide(settings: Any, minds: Minds, rewards: Vector, step: int) -> None:
    """Learn from the group's last actions, and replace them with its next."""
    luck = draw(load(minds.group.keys, 0), step, ACTION)
    if settings.learner == Q_LEARNING:
        actions = _q_learning(settings, minds, rewards, luck)
    elif settings.learner == REINFORCE:
        actions = _reinforce(settings, minds, rewards, luck)
    else:
        actions = _crbp(settings, minds, rewards, luck, step)
    store(minds.group.actions, 0, actions)
    network.remember_inputs(minds)


@inlined
def _uniform(luck: Vector) -> Vector:
    """In [0, 1), from the low half of a draw."""
    return cast(narrow(luck) >> 8, np.float32) * np.float32(2.0**-24)


@inlined
def _q_learning(settings: Any, minds: Minds, rewards: Vector, luck: Vector) -> Vector:
    """It notes the Q of the action chosen."""
    group = minds.group
    north, south, east, west = (
        output(minds, 0),
        output(minds, 1),
        output(minds, 2),
        output(minds, 3),
    )
    if settings.learns:
        best = larger(larger(north, south), larger(east, west))
        errors = rewards - network.notes(minds, 0) + best * settings.gamma
        store(group.amounts, 0, errors * settings.alpha)
        for member in range(WIDTH):
            network.nudge(minds, member, group.actions[member], group.amounts[member])
        last, new = load(group.actions, 0), network.output_taken(minds)
        north, south = where(last == 0, new, north), where(last == 1, new, south)
        east, west = where(last == 2, new, east), where(last == 3, new, west)
    best = larger(larger(north, south), larger(east, west))
    greedy = where(north == best, 0, where(south == best, 1, where(east == best, 2, _all(3))))
    actions = where(_uniform(luck) < settings.epsilon, narrow(luck >> 62), greedy)
    upright, level = where(actions == 0, north, south), where(actions == 2, east, west)
    network.note(minds, 0, where(actions < 2, upright, level))
    return actions


@inlined
def _reinforce(settings: Any, minds: Minds, rewards: Vector, luck: Vector) -> Vector:
    """It notes (k == a) - p[k] for each action k."""
    if settings.learns:
        rates = where(rewards > ZERO, settings.rate_positive, splat(settings.rate_negative))
        sizes, pulls, amounts = rates * rewards, network.four_notes(minds), minds.group.amounts
        for action in range(4):
            store(amounts, action * WIDTH, sizes * pulls[action])
        for member in range(WIDTH):
            network.nudge_all(minds, member)
    north, south, east, west = (
        output(minds, 0),
        output(minds, 1),
        output(minds, 2),
        output(minds, 3),
    )
    best = larger(larger(north, south), larger(east, west))
    odds = exp(north - best), exp(south - best), exp(east - best), exp(west - best)
    total = odds[0] + odds[1] + odds[2] + odds[3]
    point = _uniform(luck) * total
    actions = where(point < odds[0] + odds[1] + odds[2], 2, _all(3))
    actions = where(point < odds[0], 0, where(point < odds[0] + odds[1], 1, actions))
    pulls = (
        _taken(actions, 0) - odds[0] / total,
        _taken(actions, 1) - odds[1] / total,
        _taken(actions, 2) - odds[2] / total,
        _taken(actions, 3) - odds[3] / total,
    )
    network.note_four(minds, pulls)
    return actions


@inlined
def _crbp(settings: Any, minds: Minds, rewards: Vector, luck: Vector, step: int) -> Vector:
    """It notes both sigmoids."""
    if settings.learns:
        last, rewarded = load(minds.group.actions, 0), rewards > ZERO
        targets = where(rewarded, last, last ^ 3)
        busy = rewarded | (rewards < ZERO)
        high, low = network.notes(minds, 0), network.notes(minds, 1)
        keys = draw(load(minds.group.keys, 0), step, REHEARSAL)
        for repeat in range(int(settings.repeats)):
            _pull(settings, minds, lanes_of(busy), 0, cast(targets >> 1, np.float32), high)
            _pull(settings, minds, lanes_of(busy), 1, cast(targets & 1, np.float32), low)
            high = sigmoid(network.output_before(minds, 0))
            low = sigmoid(network.output_before(minds, 1))
            again = _two_bits(settings, high, low, draw(keys, repeat, 0)) == last
            busy = busy & (again ^ rewarded)
            if not lanes_of(busy):
                break
    high, low = sigmoid(output(minds, 0)), sigmoid(output(minds, 1))
    network.note(minds, 0, high)
    network.note(minds, 1, low)
    return _two_bits(settings, high, low, luck)


@inlined
def _pull(settings: Any, minds: Minds, lanes: Any, number: int, target: Vector, s: Vector) -> None:
    store(minds.group.amounts, 0, (target - s) * s * (splat(ONE) - s) * settings.rate)
    while lanes:
        member = np.intp(trailing_zeros(lanes))
        network.nudge(minds, member, number, minds.group.amounts[member])
        lanes ^= np.uint8(1 << member)


@inlined
def _two_bits(settings: Any, high: Vector, low: Vector, luck: Vector) -> Vector:
    half = np.float32(0.5)
    first = _uniform(luck >> 32) < (high - half) / settings.noise + half
    second = _uniform(luck) < (low - half) / settings.noise + half
    return where(first, 2, _all(0)) | where(second, 1, _all(0))


@inlined
def _all(action: int) -> Vector:
    return splat(np.int32(action))


@inlined
def _taken(actions: Vector, action: int) -> Vector:
    return where(actions == action, ONE, splat(ZERO))
