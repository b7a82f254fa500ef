"""What a creature observes, and what it makes of that."""

import numpy as np
from numpy.typing import NDArray

from optreward.ecology import network
from optreward.ecology.decisions import decide
from optreward.ecology.genes import FIRST_SIGHT
from optreward.ecology.land import RUN, flags_at, look_along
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
    Slots,
    Species,
)
from optreward.ecology.network import ONE, ZERO, GroupMinds, larger
from optreward.ecology.payments import rewards_for
from optreward.ecology.records import Group, WorldSettings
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
"""The events that pay for nearness, with the flags of what is near."""

_IN_TREE = np.array([0, 0, 1], np.float32)  # by a cell's flag TREE
_CHANNEL_STARTS = np.arange(WIDTH, dtype=np.int32) * WIDTH  # in a block of `percepts.channels`
_EACH_MEMBER = (0,) * WIDTH


@inlined
def prepare(
    land: Land, species: Species, group: Group, slots: Slots, cells: NDArray[np.uint32]
) -> None:
    """Take from each member's body what cannot change before its turn.

    Past the group's size it takes that of the next turns, which only the spare mind sees.
    """
    energy_share = species.traits.energy_share
    for member in range(WIDTH):
        body = species.bodies[slots[member]]
        group.keys[member] = body.key
        group.actions[member] = body.action
        group.in_tree[member] = _IN_TREE[flags_at(land, cells[member]) & TREE]
        group.energy[member] = body.energy * energy_share


@inlined
def _observe(land: Land, species: Species, minds: GroupMinds, sight: int, closely: bool) -> None:
    """Fill the inputs that every world has. If members look `closely`, note what they see."""
    group = minds.group
    signals = species.signals
    health_share = species.traits.health_share
    for member in range(WIDTH):
        cell = np.int64(group.cells[member])
        column = np.int64(group.columns[member])
        to_north = look_along(land.columns, column, NORTH, sight, ANYTHING)
        to_south = look_along(land.columns, column, SOUTH, sight, ANYTHING)
        to_east = look_along(land.rows, cell, EAST, sight, ANYTHING)
        to_west = look_along(land.rows, cell, WEST, sight, ANYTHING)
        health = np.float32(species.bodies[group.slots[member]].health * health_share)
        north = signals[np.uintp(to_north)]
        south = signals[np.uintp(to_south)]
        east = signals[np.uintp(to_east)]
        west = signals[np.uintp(to_west)]
        inputs = ONE, group.in_tree[member], health, group.energy[member], north, south, east, west
        store(minds.percepts.inputs, member * network.width(minds), unsplit(vector_of(inputs)))
        if closely:
            _note_seen(land, minds, member, NORTH, cell - (to_north << land.shift), north)
            _note_seen(land, minds, member, SOUTH, cell + (to_south << land.shift), south)
            _note_seen(land, minds, member, EAST, cell + to_east, east)
            _note_seen(land, minds, member, WEST, cell - to_west, west)


@inlined
def _note_seen(
    land: Land, minds: GroupMinds, member: int, direction: int, cell: int, signal: np.float32
) -> None:
    percepts = minds.percepts
    place = direction * WIDTH + member
    flags = flags_at(land, cell)
    percepts.signals[place] = signal
    percepts.things[place] = flags
    percepts.looks[place] = land.foods.look[land.food_at[np.uintp(cell)]]


@inlined
def _signals_of(minds: GroupMinds, direction: int, flags: int, food_look: int) -> Vector:
    """The signals of things with one of these flags. Foods must also have this look."""
    percepts = minds.percepts
    place = direction * WIDTH
    is_other = (load(percepts.things, place) & flags) == 0
    signals = where(is_other, ZERO, load(percepts.signals, place))
    if flags == PLANT:
        return where(load(percepts.looks, place) == food_look, signals, ZERO)
    return signals


@inlined
def _nearness(minds: GroupMinds, flags: int) -> Vector:
    """The strongest signal of a thing in any direction."""
    strongest = splat(ZERO)
    for direction in range(4):
        strongest = larger(strongest, _signals_of(minds, direction, flags, 0))
    return strongest


@inlined
def _see_by_kind(minds: GroupMinds) -> None:
    """Typed vision, which replaces the usual four channels of sight."""
    channels = minds.percepts.channels
    for member in range(WIDTH):
        first_input = member * network.width(minds)
        for channel in range(FIRST_SIGHT):
            channels[channel * WIDTH + member] = minds.percepts.inputs[first_input + channel]
    for direction in range(4):
        for kind in range(len(KIND_FLAGS)):
            channel = FIRST_SIGHT + direction * len(KIND_FLAGS) + kind
            store(channels, channel * WIDTH, _signals_of(minds, direction, KIND_FLAGS[kind], 0))


@inlined
def _fill_other_inputs(settings: WorldSettings, species: Species, minds: GroupMinds) -> None:
    """Work out the other inputs by channel, for all members at once, and then transpose them."""
    channels = minds.percepts.channels
    first_changed = WIDTH
    if settings.typed_vision:
        _see_by_kind(minds)
        first_changed = 0
    if settings.alarm_calls:
        store(channels, (settings.first_look - 1) * WIDTH, _nearness(minds, CALLER))
    for look in range(settings.looks):
        for direction in range(4):
            channel = settings.first_look + 4 * look + direction
            store(channels, channel * WIDTH, _signals_of(minds, direction, PLANT, look + 1))
    senses = species.extras.senses
    for sense in range(senses.shape[1]):
        channel = settings.first_look + 4 * settings.looks + sense
        sensed = take(senses, load(minds.group.slots, 0) * senses.shape[1] + sense)
        store(channels, channel * WIDTH, sensed)
    width = network.width(minds)
    for first in range(first_changed, width, WIDTH):
        by_member = gather_rows(channels[first * WIDTH :], _CHANNEL_STARTS, 0, _EACH_MEMBER)
        for member in range(WIDTH):
            store(minds.percepts.inputs, member * width + first, by_member[member])


@inlined
def think(settings: WorldSettings, land: Land, species: Species, minds: GroupMinds) -> None:
    """The group's members observe, learn, and leave their next actions in it."""
    traits = species.traits
    has_other_inputs = network.width(minds) > WIDTH
    # Where the sight is a constant, each look is one load.
    if traits.sight > RUN:
        _observe(land, species, minds, traits.sight, closely=True)
    elif has_other_inputs or traits.paid_for_sights:
        _observe(land, species, minds, RUN, closely=True)
    else:
        _observe(land, species, minds, RUN, closely=False)
    if has_other_inputs:
        _fill_other_inputs(settings, species, minds)

    rewards = splat(ZERO)
    if traits.is_paid:
        slots = load(minds.group.slots, 0)
        rewards = take_field(species.bodies, slots, "owed")
        put_field(species.bodies, slots, "owed", splat(ZERO))
        if traits.paid_for_sights:
            for event, flags in SIGHTS:
                rewards += rewards_for(species, slots, event) * _nearness(minds, flags)
    if traits.evaluation and settings.learns:
        rewards += network.improvement(minds)
    decide(settings, minds, rewards, land.tally.step)
