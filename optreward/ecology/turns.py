"""Rules 1 and 2 of a step: the agents' turns, then the carnivores'.

Turns are taken one at a time, in random order. But a *group* of creatures that are next in the
order, none of which can reach another or its lines of sight, may all observe and think, in the
lanes of a vector, before any acts. That gives the same result, faster. All of a step's groups are
formed first, since a creature stays where it is until its own turn.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from optreward.ecology.land import at, is_near, put
from optreward.ecology.layout import (
    AGENTS,
    ALIVE,
    CALLER,
    CARNIVORE,
    ORDER,
    Land,
    Lives,
    Scratch,
    Species,
)
from optreward.ecology.learners import ACTION, CALL
from optreward.ecology.network import Minds, mind_size, sigmoid
from optreward.ecology.outcomes import agents_act, carnivore_acts
from optreward.ecology.pursuit import hunt
from optreward.ecology.senses import prepare, think
from optreward.numerics.kernels import inlined
from optreward.numerics.streams import below, draw, fraction
from optreward.numerics.vectors import (
    WIDTH,
    cast,
    lane,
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


@inlined
def sound_alarms(settings: Any, land: Land, agents: Species, lives: Lives) -> None:
    step = land.tally.step
    for slot in agents.slots[: agents.census.listed]:
        body = agents.bodies[slot]
        cell = np.int64(body.cell)
        if is_near(settings, land, cell, settings.alarm_distance, CARNIVORE):
            readiness = lane(sigmoid(splat(lives.genomes[slot, settings.call_gene])), 0)
            if fraction(draw(body.key, step, CALL)) < readiness:
                body.calls_until = step + settings.alarm_steps
        put(land, cell, at(land, cell) & ~CALLER | CALLER * (step < body.calls_until))


@inlined
def take_turns(
    settings: Any, land: Land, both: Any, kind: int, scratch: Scratch, blocks: Any
) -> None:
    species, step = both[kind], land.tally.step
    _shuffle(settings, land, species, scratch)
    _find_clashes(land, species, scratch)
    groups = scratch.groups[: _form_groups(land, species, scratch, blocks)]
    thinks = species.traits.adaptive and settings.thinks
    for number, group in enumerate(groups):
        if thinks:
            think(settings, land, species, Minds(species.minds, blocks, group, scratch.percepts))
        else:
            for member in range(WIDTH):
                body = species.bodies[group.slots[member]]
                if body.cause != ALIVE:
                    continue
                luck = draw(body.key, step, ACTION)
                if species.traits.adaptive:
                    group.actions[member] = below(luck, 4)
                else:
                    group.actions[member] = hunt(settings, land, body, species.traits.sight, luck)
        if thinks and number + 1 < len(groups):
            for start in groups[number + 1].starts:
                for line in range(0, mind_size(WIDTH * len(blocks)), 2 * WIDTH):
                    prefetch(species.minds, start + line)
        if kind == AGENTS:
            agents_act(settings, land, both, group)
        else:
            for member in range(WIDTH):
                slot = group.slots[member]
                if species.bodies[slot].cause == ALIVE:
                    carnivore_acts(settings, land, both, slot, group.actions[member])


@inlined
def _shuffle(settings: Any, land: Land, species: Species, scratch: Scratch) -> None:
    """Put those alive at the start of the step in a random order (Fisher and Yates, inside out)."""
    key, order = draw(settings.key, land.tally.step, ORDER + species.traits.kind), scratch.order
    others = scratch.cells  # Drawn first, since loads wait for a store whose address is late.
    for turn in range(species.census.listed):
        others[turn] = below(draw(key, turn, 0), turn + 1)
    for turn in range(species.census.listed):
        other = others[turn]
        order[turn] = order[other]
        order[other] = species.slots[turn]
    store(order, species.census.listed, splat(np.uint32(0)))  # The last group reads past the end.


@inlined
def _find_clashes(land: Land, species: Species, scratch: Scratch) -> None:
    """For each turn, how many turns back the last creature is that may change what it meets.

    That is one on or beside its lines of sight, or a cell past their ends.
    """
    turns, reach = species.census.listed, species.traits.sight + 1
    for turn in range(turns):
        scratch.cells[turn] = species.bodies[scratch.order[turn]].cell
    for turn in range(0, turns, WIDTH):
        cells = load(scratch.cells, turn)
        store(scratch.xs, WIDTH + turn, cast(cells & (1 << land.shift) - 1, np.int16))
        store(scratch.ys, WIDTH + turn, cast(cells >> land.shift, np.int16))
    zero = zeros(scratch.xs, SHORTS)
    for turn in range(WIDTH, WIDTH + turns, SHORTS):
        xs, ys = load_like(zero, scratch.xs, turn), load_like(zero, scratch.ys, turn)
        gaps = zero + WIDTH
        for back in range(WIDTH - 1, 0, -1):
            across = xs - load_like(zero, scratch.xs, turn - back)
            down = ys - load_like(zero, scratch.ys, turn - back)
            across = where(across < 0, zero - across, across)
            down = where(down < 0, zero - down, down)
            aside, along = where(across < down, across, down), where(across > down, across, down)
            gaps = where((aside < 2) & (along < reach + 1), back, gaps)
        store(scratch.gaps, turn - WIDTH, gaps)


@inlined
def _form_groups(land: Land, species: Species, scratch: Scratch, blocks: Any) -> Any:
    """Fill each up with the spare creature, and return their number."""
    spare, turns = len(species.slots) - 1, species.census.listed
    nobody, nowhere, shift = splat(np.uint32(spare)), splat(species.bodies[spare].cell), land.shift
    done = filled = 0
    while done < turns:
        clashes = lanes_of(cast(load(scratch.gaps, done), np.int32) < members() + 1)
        size = min(trailing_zeros(clashes | 1 << WIDTH), turns - done)
        cells = where(members() < size, load(scratch.cells, done), nowhere)
        slots = where(members() < size, load(scratch.order, done), nobody)
        group = scratch.groups[filled]
        store(group.slots, 0, slots)
        store(group.starts, 0, cast(slots * mind_size(WIDTH * len(blocks)), np.int64))
        store(group.cells, 0, cells)
        store(group.columns, 0, (cells & (1 << shift) - 1) * (1 << shift) | cells >> shift)
        if species.traits.adaptive:
            prepare(land, species, group, scratch.order[done:], scratch.cells[done:])
        done, filled = done + size, filled + 1
    return filled
