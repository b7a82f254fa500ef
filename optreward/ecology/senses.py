"""What a creature observes, and what it makes of that."""

from typing import Any

import numpy as np

from optreward.core.kernels import inlined
from optreward.core.streams import below
from optreward.core.vectors import WIDTH, load, splat, store, vector_of
from optreward.ecology import network
from optreward.ecology.genes import FIRST_SIGHT
from optreward.ecology.land import at, look, toward
from optreward.ecology.layout import (
    AGENT,
    AGENT_CORPSE,
    ANYTHING,
    CALLER,
    CARNIVORE,
    CORPSE,
    EAST,
    NORTH,
    PLANT,
    SOUTH,
    TREE,
    WALL,
    WEST,
    Land,
    Species,
)
from optreward.ecology.learners import decide
from optreward.ecology.network import ONE, ZERO, Minds

KIND_FLAGS = (WALL, TREE, PLANT, CORPSE, AGENT, CARNIVORE)  # in the order of `settings.KINDS`
PREY, COVER = AGENT | AGENT_CORPSE, WALL | TREE


@inlined
def observe(rules: Any, land: Land, species: Species, body: Any, minds: Minds, member: int) -> Any:
    """Fill a member's inputs. Return the nearness of food, unless nothing pays for it."""
    traits, signals, cell = species.traits, species.signals, np.int64(body.cell)
    north = np.uintp(look(land, cell, NORTH, traits.sight, ANYTHING))
    south = np.uintp(look(land, cell, SOUTH, traits.sight, ANYTHING))
    east = np.uintp(look(land, cell, EAST, traits.sight, ANYTHING))
    west = np.uintp(look(land, cell, WEST, traits.sight, ANYTHING))
    in_tree = np.float32(at(land, cell) & TREE != 0)
    health = np.float32(body.health * traits.health_share)
    energy = np.float32(body.energy * traits.energy_share)
    n, s, e, w = signals[north], signals[south], signals[east], signals[west]
    inputs, first = minds.group.inputs, member * network.width(minds)
    store(inputs, first, vector_of((ONE, in_tree, health, energy, n, s, e, w)))
    if network.width(minds) == WIDTH and traits.nearness_reward == ZERO:
        return ZERO

    nearness = alarm = ZERO
    kinds = len(KIND_FLAGS) if rules.typed_vision else 1
    for direction in range(4):
        distance = (north, south, east, west)[direction]
        signal = signals[distance]
        thing = at(land, cell + np.int64(distance) * toward(land, direction))
        nearness = max(nearness, signal * np.float32(thing & PLANT != 0))
        alarm = max(alarm, signal * np.float32(thing & CALLER != 0))
        if rules.typed_vision:
            for kind in range(len(KIND_FLAGS)):
                channel = np.uintp(first + FIRST_SIGHT + direction * kinds + kind)
                inputs[channel] = signal * np.float32(thing & KIND_FLAGS[kind] != 0)
    if rules.alarm_calls:
        inputs[first + FIRST_SIGHT + 4 * kinds] = alarm
    return nearness


@inlined
def think(rules: Any, land: Land, species: Species, slots: Any, minds: Minds) -> None:
    """The creatures in `slots` observe, learn, and leave their next actions in the group."""
    group, traits, size = minds.group, species.traits, network.mind_size(network.width(minds))
    store(group.starts, 0, splat(len(minds.numbers) - size))
    for member in range(minds.size):
        body = species.bodies[slots[member]]
        nearness = observe(rules, land, species, body, minds, member)
        group.starts[member], group.keys[member] = np.int64(slots[member]) * size, body.key
        group.actions[member] = body.action
        group.amounts[member], body.owed = body.owed + traits.nearness_reward * nearness, ZERO
    rewards = load(group.amounts, 0)
    if traits.evaluation and rules.learns:
        rewards = rewards + network.improvement(minds)
    decide(rules, minds, rewards, land.tally.step)


@inlined
def _appeal(rules: Any, land: Land, cell: int, direction: int, sight: int) -> Any:
    """That of the best prey on one line of sight, or 0. Without alarms only its order matters."""
    distance = look(land, cell, direction, sight, COVER | PREY)
    thing = at(land, cell + distance * toward(land, direction))
    seen = (distance <= sight) & (thing & PREY != 0)
    if not rules.alarm_calls:
        return np.float64((sight + 1 - distance) * seen)
    appeal = (1 - (distance - 1) / rules.alarm_fade) * seen
    distance = look(land, cell, direction, sight, COVER | CALLER)
    if distance <= sight and at(land, cell + distance * toward(land, direction)) & CALLER:
        appeal = max(appeal, (1 - (distance - 1) / rules.alarm_fade) * rules.alarm_lure)
    return appeal


@inlined
def hunt(rules: Any, land: Land, body: Any, sight: int, luck: Any) -> Any:
    """The direction of the most appealing prey, or else a random one that is not wall."""
    cell = np.int64(body.cell)
    north, south = (
        _appeal(rules, land, cell, NORTH, sight),
        _appeal(rules, land, cell, SOUTH, sight),
    )
    east, west = _appeal(rules, land, cell, EAST, sight), _appeal(rules, land, cell, WEST, sight)
    best = max(north, south, east, west)
    chosen = (north < best) * (1 + (south < best) * (1 + (east < best)))
    ways = count = 0
    for direction in range(4):
        passable = at(land, cell + toward(land, direction)) & WALL == 0
        ways |= direction * passable << 2 * count
        count += passable
    wandering = ways >> 2 * below(luck, count) & 3
    return chosen if best > 0 else wandering
