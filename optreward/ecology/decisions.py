"""The rules of the ecology's learners. Each learns from the last inputs x, action a and reward r:

    q-learning   w[a] += alpha * (r + gamma * max Q(now) - Q(x, a)) * x
    reinforce    w[k] += rate * r * ((k == a) - p[k]) * x,  for softmax probabilities p
    crbp         w[k] += rate * (target[k] - s[k]) * s[k] * (1 - s[k]) * x,  for two sigmoids s

and then chooses its action. Vectors have a lane for each member of a group.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from optreward.ecology import network
from optreward.ecology.layout import ACTION, EAST, NORTH, REHEARSAL, SOUTH, WEST
from optreward.ecology.learners import Q_LEARNING, REINFORCE
from optreward.ecology.network import ONE, ZERO, GroupMinds, floored_exp, larger, output, sigmoid
from optreward.ecology.records import WorldSettings
from optreward.numerics.kernels import inlined
from optreward.numerics.streams import draw
from optreward.numerics.vectors import WIDTH, Vector, cast, lanes_of, load, narrow, store, where

_HIGH, _LOW = range(2)  # the outputs of crbp, which are the bits of its action
_HALF = np.float32(0.5)


@inlined
def decide(settings: WorldSettings, minds: GroupMinds, rewards: Vector, step: int) -> None:
    """Learn from the group's last actions, and replace them with its next."""
    draws = draw(load(minds.group.keys, 0), step, ACTION)
    if settings.learner == Q_LEARNING:
        actions = _q_learning(settings, minds, rewards, draws)
    elif settings.learner == REINFORCE:
        actions = _reinforce(settings, minds, rewards, draws)
    else:
        actions = _crbp(settings, minds, rewards, draws, step)
    store(minds.group.actions, 0, actions)
    network.remember_inputs(minds)


@inlined
def _uniform(draws: Vector) -> Vector:
    """Numbers in [0, 1), from the low halves of draws."""
    return cast(narrow(draws) >> 8, np.float32) * np.float32(2.0**-24)


@inlined
def _first_of(north: Vector, south: Vector, east: Vector) -> Vector:
    """The first direction whose mask holds, or else west."""
    return where(north, NORTH, where(south, SOUTH, where(east, EAST, np.int32(WEST))))


@inlined
def _q_learning(
    settings: WorldSettings, minds: GroupMinds, rewards: Vector, draws: Vector
) -> Vector:
    """Epsilon-greedy actions. A mind's note is the Q of the action chosen."""
    group = minds.group
    north = output(minds, NORTH)
    south = output(minds, SOUTH)
    east = output(minds, EAST)
    west = output(minds, WEST)
    if settings.learns:
        next_value = larger(larger(north, south), larger(east, west))
        delta = rewards - network.read_note(minds, 0) + next_value * settings.gamma
        store(group.amounts, 0, delta * settings.alpha)
        for member in range(WIDTH):
            network.nudge(minds, member, group.actions[member], group.amounts[member])
        last_actions = load(group.actions, 0)
        updated = network.output_taken(minds)
        north = where(last_actions == NORTH, updated, north)
        south = where(last_actions == SOUTH, updated, south)
        east = where(last_actions == EAST, updated, east)
        west = where(last_actions == WEST, updated, west)
    best = larger(larger(north, south), larger(east, west))
    greedy = _first_of(north == best, south == best, east == best)
    actions = where(_uniform(draws) < settings.epsilon, narrow(draws >> 62), greedy)
    north_or_south = where(actions == NORTH, north, south)
    east_or_west = where(actions == EAST, east, west)
    network.write_note(minds, 0, where(actions < EAST, north_or_south, east_or_west))
    return actions


@inlined
def _reinforce(
    settings: WorldSettings, minds: GroupMinds, rewards: Vector, draws: Vector
) -> Vector:
    """Softmax actions. A mind's notes are the gradient (k == a) - p[k], for each action k."""
    if settings.learns:
        rates = where(rewards > ZERO, settings.rate_positive, settings.rate_negative)
        step_sizes = rates * rewards
        last_gradient = network.read_four_notes(minds)
        for action in range(4):
            store(minds.group.amounts, action * WIDTH, step_sizes * last_gradient[action])
        for member in range(WIDTH):
            network.nudge_all(minds, member)
    north = output(minds, NORTH)
    south = output(minds, SOUTH)
    east = output(minds, EAST)
    west = output(minds, WEST)
    best = larger(larger(north, south), larger(east, west))
    north_odds = floored_exp(north - best)
    south_odds = floored_exp(south - best)
    east_odds = floored_exp(east - best)
    west_odds = floored_exp(west - best)
    up_to_south = north_odds + south_odds
    up_to_east = up_to_south + east_odds
    total = up_to_east + west_odds
    point = _uniform(draws) * total
    actions = _first_of(point < north_odds, point < up_to_south, point < up_to_east)
    gradient = (
        where(actions == NORTH, ONE, ZERO) - north_odds / total,
        where(actions == SOUTH, ONE, ZERO) - south_odds / total,
        where(actions == EAST, ONE, ZERO) - east_odds / total,
        where(actions == WEST, ONE, ZERO) - west_odds / total,
    )
    network.write_four_notes(minds, gradient)
    return actions


@inlined
def _crbp(
    settings: WorldSettings, minds: GroupMinds, rewards: Vector, draws: Vector, step: int
) -> Vector:
    """Actions of two random bits. A mind's notes are the two sigmoids."""
    if settings.learns:
        _rehearse(settings, minds, rewards, step)
    high = sigmoid(output(minds, _HIGH))
    low = sigmoid(output(minds, _LOW))
    network.write_note(minds, _HIGH, high)
    network.write_note(minds, _LOW, low)
    return _two_bits(settings, high, low, draws)


@inlined
def _rehearse(settings: WorldSettings, minds: GroupMinds, rewards: Vector, step: int) -> None:
    """Update until a rewarded action would be chosen again, or a punished one would not."""
    last_actions = load(minds.group.actions, 0)
    rewarded = rewards > ZERO
    targets = where(rewarded, last_actions, last_actions ^ 3)
    updating = rewarded | (rewards < ZERO)
    high = network.read_note(minds, _HIGH)
    low = network.read_note(minds, _LOW)
    keys = draw(load(minds.group.keys, 0), step, REHEARSAL)
    for repeat in range(int(settings.repeats)):
        _update_bit(settings, minds, updating, _HIGH, cast(targets >> 1, np.float32), high)
        _update_bit(settings, minds, updating, _LOW, cast(targets & 1, np.float32), low)
        high = sigmoid(network.output_before(minds, _HIGH))
        low = sigmoid(network.output_before(minds, _LOW))
        chosen_again = _two_bits(settings, high, low, draw(keys, repeat, 0)) == last_actions
        updating = updating & (chosen_again ^ rewarded)
        if not lanes_of(updating):
            break


@inlined
def _update_bit(
    settings: WorldSettings, minds: GroupMinds, mask: Vector, bit: int, target: Vector, s: Vector
) -> None:
    """Move one output's sigmoid `s` towards its target, for the members in `mask`."""
    store(minds.group.amounts, 0, (target - s) * s * (ONE - s) * settings.rate)
    lanes = lanes_of(mask)
    while lanes:
        member = np.intp(trailing_zeros(lanes))
        network.nudge(minds, member, bit, minds.group.amounts[member])
        lanes ^= np.uint8(1 << member)


@inlined
def _two_bits(settings: WorldSettings, high: Vector, low: Vector, draws: Vector) -> Vector:
    high_is_set = _uniform(draws >> 32) < (high - _HALF) / settings.noise + _HALF
    low_is_set = _uniform(draws) < (low - _HALF) / settings.noise + _HALF
    return where(high_is_set, 2, np.int32(0)) | where(low_is_set, 1, np.int32(0))
