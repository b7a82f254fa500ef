"""What a creature observes, and what it makes of that."""

from typing import Any

import numpy as np

from optreward.ecology import network
from optreward.ecology.genes import FIRST_SIGHT
from optreward.ecology.land import at, look_along
from optreward.ecology.layout import (
    AGENT,
    AGENT_NEARNESS,
    ANYTHING,
    CALLER,
    CARNIVORE,
    CARNIVORE_NEARNESS,
    CORPSE,
    EAST,
    NEARNESS,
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
from optreward.ecology.network import ONE, ZERO, Minds, larger
from optreward.ecology.payments import rewards_for
from optreward.numerics.kernels import inlined
from optreward.numerics.vectors import (
    WIDTH,
    Vector,
    gather_rows,
    load,
    put_field,
    splat,
    store,
    take,
    take_field,
    unsplit,
    vector_of,
    where,
)

KIND_FLAGS = (WALL, TREE, PLANT, CORPSE, AGENT, CARNIVORE)  # in the order of `settings.KINDS`
SIGHTS = (NEARNESS, PLANT), (AGENT_NEARNESS, AGENT), (CARNIVORE_NEARNESS, CARNIVORE)
IN_TREE = np.array([0, 0, 1], np.float32)  # by a cell's flag TREE
ROWS = np.arange(WIDTH, dtype=np.int32) * WIDTH  # where each channel of a block starts


@inlined
def prepare(land: Land, species: Species, group: Any, slots: Any, cells: Any) -> None:
    """Take from each member's body what cannot change before its turn.

    Past the group's size it takes those of the next turns, which only the spare mind sees.
    """
    share = species.traits.energy_share
    for member in range(WIDTH):
        body = species.bodies[slots[member]]
        group.keys[member], group.actions[member] = body.key, body.action
        group.in_tree[member] = IN_TREE[at(land, cells[member]) & TREE]
        group.energy[member] = body.energy * share


@inlined
def _observe(land: Land, species: Species, minds: Minds, sight: int, closely: bool) -> None:
    """Fill the inputs that every world has. If they look `closely`, note what they see."""
    group, signals, share = minds.group, species.signals, species.traits.health_share
    for member in range(WIDTH):
        cell, column = np.int64(group.cells[member]), np.int64(group.columns[member])
        north = np.uintp(look_along(land.columns, column, NORTH, sight, ANYTHING))
        south = np.uintp(look_along(land.columns, column, SOUTH, sight, ANYTHING))
        east = np.uintp(look_along(land.rows, cell, EAST, sight, ANYTHING))
        west = np.uintp(look_along(land.rows, cell, WEST, sight, ANYTHING))
        health = np.float32(species.bodies[group.slots[member]].health * share)
        n, s, e, w = signals[north], signals[south], signals[east], signals[west]
        inputs = vector_of((ONE, group.in_tree[member], health, group.energy[member], n, s, e, w))
        store(minds.percepts.inputs, member * network.width(minds), unsplit(inputs))
        if closely:
            _note(land, minds, member, NORTH, cell - (np.int64(north) << land.shift), n)
            _note(land, minds, member, SOUTH, cell + (np.int64(south) << land.shift), s)
            _note(land, minds, member, EAST, cell + np.int64(east), e)
            _note(land, minds, member, WEST, cell - np.int64(west), w)


@inlined
def _note(land: Land, minds: Minds, member: int, direction: int, cell: int, signal: Any) -> None:
    seen, place = minds.percepts, direction * WIDTH + member
    seen.signals[place], seen.things[place] = signal, at(land, cell)
    seen.looks[place] = land.foods.look[land.food_at[np.uintp(cell)]]


@inlined
def _signals_of(minds: Minds, direction: int, flags: int, food_look: int) -> Vector:
    """Of things with one of these flags. For foods, only of those with this look."""
    seen, place = minds.percepts, direction * WIDTH
    signals = where(load(seen.things, place) & flags == 0, ZERO, load(seen.signals, place))
    if flags == PLANT:
        return where(load(seen.looks, place) == food_look, signals, splat(ZERO))
    return signals


@inlined
def _nearness(minds: Minds, flags: int) -> Vector:
    """The strongest signal of a thing in any direction."""
    strongest = splat(ZERO)
    for direction in range(4):
        strongest = larger(strongest, _signals_of(minds, direction, flags, 0))
    return strongest


@inlined
def _fill_other_inputs(settings: Any, species: Species, minds: Minds) -> None:
    """They are worked out by channel, for all members at once, and then transposed."""
    group, width, senses = minds.group, network.width(minds), species.extras.senses
    channels = minds.percepts.channels
    if settings.typed_vision:
        for member in range(WIDTH):
            for channel in range(FIRST_SIGHT):
                channels[channel * WIDTH + member] = minds.percepts.inputs[member * width + channel]
        for direction in range(4):
            for kind in range(len(KIND_FLAGS)):
                channel = FIRST_SIGHT + direction * len(KIND_FLAGS) + kind
                store(channels, channel * WIDTH, _signals_of(minds, direction, KIND_FLAGS[kind], 0))
    if settings.alarm_calls:
        store(channels, (settings.first_look - 1) * WIDTH, _nearness(minds, CALLER))
    for own in range(settings.looks):
        for direction in range(4):
            channel = settings.first_look + 4 * own + direction
            store(channels, channel * WIDTH, _signals_of(minds, direction, PLANT, own + 1))
    for own in range(senses.shape[1]):
        channel = settings.first_look + 4 * settings.looks + own
        store(channels, channel * WIDTH, take(senses, load(group.slots, 0) * senses.shape[1] + own))
    for first in range(0 if settings.typed_vision else WIDTH, width, WIDTH):
        rows = gather_rows(channels[first * WIDTH :], ROWS, 0, network.MEMBERS)
        for member in range(WIDTH):
            store(minds.percepts.inputs, member * width + first, rows[member])


@inlined
def think(settings: Any, land: Land, species: Species, minds: Minds) -> None:
    """The group's members observe, learn, and leave their next actions in it."""
    traits, group, is_wide = species.traits, minds.group, network.width(minds) > WIDTH
    if traits.sight > 8:
        _observe(land, species, minds, traits.sight, True)
    elif is_wide or traits.paid_for_sights:  # With a constant sight, each look is one load.
        _observe(land, species, minds, 8, True)
    else:
        _observe(land, species, minds, 8, False)
    if is_wide:
        _fill_other_inputs(settings, species, minds)
    rewards = splat(ZERO)
    if traits.is_paid:
        rewards = take_field(species.bodies, load(group.slots, 0), "owed")
        put_field(species.bodies, load(group.slots, 0), "owed", splat(ZERO))
    if traits.paid_for_sights:
        slots = load(group.slots, 0)
        for event, flags in SIGHTS:
            rewards = rewards + rewards_for(species, slots, event) * _nearness(minds, flags)
    if traits.evaluation and settings.learns:
        rewards = rewards + network.improvement(minds)
    decide(settings, minds, rewards, land.tally.step)
