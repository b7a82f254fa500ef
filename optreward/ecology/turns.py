"""Rules 1 and 2 of a step: the agents' turns, then the carnivores'.

Turns are taken one at a time, in random order. But a *group* of creatures that are next in the
order, none of which can reach another or its lines of sight, may all observe and think, in the
lanes of a vector, before any acts. That gives the same result, faster. All of a step's groups are
formed first, since a creature stays where it is until its turn.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from optreward.ecology.land import flags_at, is_near, set_flags
from optreward.ecology.layout import (
    ACTION,
    AGENTS,
    ALIVE,
    CALL,
    CALLER,
    CARNIVORE,
    ORDER,
    Land,
    Scratch,
    Species,
)
from optreward.ecology.network import GroupMinds, mind_size, row_width, sigmoid
from optreward.ecology.outcomes import agents_act, carnivore_acts
from optreward.ecology.pursuit import hunt
from optreward.ecology.records import Group, WorldSettings
from optreward.ecology.senses import prepare, think
from optreward.numerics.kernels import inlined
from optreward.numerics.streams import below, draw, fraction
from optreward.numerics.vectors import (
    WIDTH,
    cast,
    lanes_of,
    load,
    load_like,
    members,
    prefetch,
    splat,
    store,
    where,
    zeros,
)

SHORTS = 2 * WIDTH  # the int16 in a vector
LINE = 16  # the float32 in a cache line


@inlined
def sound_alarms(settings: WorldSettings, land: Land, agents: Species) -> None:
    step = land.tally.step
    for slot in agents.slots[: agents.census.listed]:
        body = agents.bodies[slot]
        cell = np.int64(body.cell)
        if is_near(settings, land, cell, settings.alarm_distance, CARNIVORE):
            readiness = sigmoid(agents.genomes[slot, settings.call_gene])
            if fraction(draw(body.key, step, CALL)) < readiness:
                body.calls_until = step + settings.alarm_steps
        silent = flags_at(land, cell) & ~CALLER
        set_flags(land, cell, where(step < body.calls_until, silent | CALLER, silent))


@inlined
def take_turns(
    settings: WorldSettings,
    land: Land,
    kind: int,
    species: Species,
    others: Species,
    scratch: Scratch,
    blocks: tuple[int, ...],
) -> None:
    """Each of a species, whose `kind` is AGENTS or CARNIVORES, takes its turn."""
    size = mind_size(row_width(blocks, scratch.percepts))
    _shuffle(settings, land, species, scratch)
    _find_clashes(land, species, scratch)
    groups = scratch.groups[: _form_groups(land, species, scratch, size)]
    thinks = species.traits.adaptive and settings.thinks
    for number, group in enumerate(groups):
        if thinks:
            minds = GroupMinds(species.minds, blocks, group, scratch.percepts)
            think(settings, land, species, minds)
            if number + 1 < len(groups):
                for start in groups[number + 1].starts:
                    for line in range(0, size, LINE):
                        prefetch(species.minds, start + line)
        else:
            _choose_without_thought(settings, land, species, group)
        if kind == AGENTS:
            agents_act(settings, land, species, others, group)
        else:
            for member in range(WIDTH):
                slot = group.slots[member]
                if species.bodies[slot].cause == ALIVE:
                    carnivore_acts(settings, land, species, others, slot, group.actions[member])


@inlined
def _choose_without_thought(
    settings: WorldSettings, land: Land, species: Species, group: Group
) -> None:
    """Creatures with minds act at random, and those without hunt."""
    for member in range(WIDTH):
        body = species.bodies[group.slots[member]]
        if body.cause != ALIVE:
            continue
        bits = draw(body.key, land.tally.step, ACTION)
        if species.traits.adaptive:
            group.actions[member] = below(bits, 4)
        else:
            group.actions[member] = hunt(settings, land, body, species.traits.sight, bits)


@inlined
def _shuffle(settings: WorldSettings, land: Land, species: Species, scratch: Scratch) -> None:
    """Put those alive at the start of the step in a random order (Fisher and Yates, inside out)."""
    key = draw(settings.key, land.tally.step, ORDER + species.traits.kind)
    order = scratch.order
    swaps = scratch.cells  # Drawn first, since loads wait for a store whose address is late.
    for turn in range(species.census.listed):
        swaps[turn] = below(draw(key, turn, 0), turn + 1)
    for turn in range(species.census.listed):
        other = swaps[turn]
        order[turn] = order[other]
        order[other] = species.slots[turn]
    store(order, species.census.listed, splat(np.uint32(0)))  # The last group reads past the end.


@inlined
def _find_clashes(land: Land, species: Species, scratch: Scratch) -> None:
    """For each turn, how many turns back the last creature is that may change what it meets.

    That is one on or beside its lines of sight, or a cell past their ends.
    """
    turns = species.census.listed
    reach = species.traits.sight + 1
    x_mask = (1 << land.shift) - 1
    for turn in range(turns):
        scratch.cells[turn] = species.bodies[scratch.order[turn]].cell
    for turn in range(0, turns, WIDTH):
        cells = load(scratch.cells, turn)
        store(scratch.xs, WIDTH + turn, cast(cells & x_mask, np.int16))
        store(scratch.ys, WIDTH + turn, cast(cells >> land.shift, np.int16))
    zero = zeros(scratch.xs, SHORTS)
    for turn in range(WIDTH, WIDTH + turns, SHORTS):
        xs = load_like(zero, scratch.xs, turn)
        ys = load_like(zero, scratch.ys, turn)
        gaps = zero + WIDTH
        for back in range(WIDTH - 1, 0, -1):
            across = xs - load_like(zero, scratch.xs, turn - back)
            down = ys - load_like(zero, scratch.ys, turn - back)
            across = where(across < 0, zero - across, across)
            down = where(down < 0, zero - down, down)
            aside = where(across < down, across, down)
            along = where(across > down, across, down)
            gaps = where((aside <= 1) & (along <= reach), back, gaps)
        store(scratch.gaps, turn - WIDTH, gaps)


@inlined
def _form_groups(land: Land, species: Species, scratch: Scratch, size_of_mind: int) -> int:
    """Cut the order into groups, fill each up with the spare, and return their number."""
    turns = species.census.listed
    spare = len(species.slots) - 1
    spare_cell = species.bodies[spare].cell
    row_length = 1 << land.shift
    turn = 0
    formed = 0
    while turn < turns:
        clashes = lanes_of(cast(load(scratch.gaps, turn), np.int32) <= members())
        size = min(trailing_zeros(clashes | (1 << WIDTH)), turns - turn)
        is_member = members() < size
        cells = where(is_member, load(scratch.cells, turn), spare_cell)
        slots = where(is_member, load(scratch.order, turn), spare)
        group = scratch.groups[formed]
        store(group.slots, 0, slots)
        store(group.starts, 0, cast(slots * size_of_mind, np.int64))
        store(group.cells, 0, cells)
        store(group.columns, 0, ((cells & (row_length - 1)) * row_length) | (cells >> land.shift))
        if species.traits.adaptive:
            prepare(land, species, group, scratch.order[turn:], scratch.cells[turn:])
        turn += size
        formed += 1
    return formed
