"""Rules 1 and 2 of a step: the agents' turns, then the carnivores'.

Turns are taken one at a time, in random order. But a *group* of creatures that are next in the
order, none of which can reach another or its lines of sight, may all observe and think, in the
lanes of a vector, before any acts. That gives the same result, faster.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from optreward.core.kernels import inlined
from optreward.core.streams import below, draw, fraction
from optreward.core.vectors import WIDTH, lane, lanes_of, load, splat, where
from optreward.ecology.land import (
    at,
    is_near,
    leave_corpse,
    place_of,
    put,
    take_from_corpse,
    toward,
)
from optreward.ecology.layout import (
    AGENT,
    AGENTS,
    ALIVE,
    BY_AGENT,
    BY_CARNIVORE,
    BY_WALL,
    CALLER,
    CARNIVORE,
    CORPSE,
    CREATURE,
    ORDER,
    PLANT,
    STARVED,
    TREE,
    WALL,
    Land,
    Lives,
    Scratch,
    Species,
)
from optreward.ecology.learners import ACTION, CALL
from optreward.ecology.network import Minds, sigmoid
from optreward.ecology.senses import hunt, think


@inlined
def sound_alarms(rules: Any, land: Land, agents: Species, lives: Lives) -> None:
    step = land.tally.step
    for slot in agents.slots[: agents.census.listed]:
        body = agents.bodies[slot]
        cell = np.int64(body.cell)
        if is_near(rules, land, cell, rules.alarm_distance, CARNIVORE):
            readiness = lane(sigmoid(splat(lives.genomes[slot, rules.call_gene])), 0)
            if fraction(draw(body.key, step, CALL)) < readiness:
                body.calls_until = step + rules.alarm_steps
        put(land, cell, at(land, cell) & ~CALLER | CALLER * (step < body.calls_until))


@inlined
def take_turns(rules: Any, land: Land, both: Any, kind: int, scratch: Scratch, blocks: Any) -> None:
    species, actions, step = both[kind], scratch.group.actions, land.tally.step
    _shuffle(rules, land, species, scratch)
    done, turns = 0, species.census.listed
    while done < turns:
        size = min(_independent(scratch, done, species.traits.sight), turns - done)
        slots = scratch.order[done:]
        done += size
        if species.traits.adaptive and rules.thinks:
            think(rules, land, species, slots, Minds(species.minds, blocks, scratch.group, size))
        else:
            for member in range(size):
                body = species.bodies[slots[member]]
                luck = draw(body.key, step, ACTION)
                if species.traits.adaptive:
                    actions[member] = below(luck, 4)
                else:
                    actions[member] = hunt(rules, land, body, species.traits.sight, luck)
        for member in range(size):
            slot = slots[member]
            body = species.bodies[slot]
            if body.cause != ALIVE:
                continue
            body.action = actions[member]
            target = np.int64(body.cell) + toward(land, actions[member])
            if kind == AGENTS:
                moved = _agent_acts(rules, land, both[0], both[1], slot, target)
            else:
                moved = _carnivore_acts(rules, land, both[0], both[1], slot, target)
            _pay_upkeep(rules, land, species, body, moved)


@inlined
def _agent_acts(
    rules: Any, land: Land, agents: Species, carnivores: Species, slot: int, target: int
) -> bool:
    """Return whether it moved."""
    body, there = agents.bodies[slot], at(land, target)
    if not there & (WALL | CREATURE | CORPSE * (there & TREE == 0)):
        plant = there & PLANT != 0
        land.tally.plants -= plant
        _eat(agents, body, rules.plant_energy * plant, plant)
        _move(land, body, slot, target, there & ~PLANT)
        return True
    if there & WALL:
        _wound(rules, land, agents, slot, rules.wall_damage, BY_WALL)
    elif there & TREE:
        pass
    elif there & AGENT:
        _wound(rules, land, agents, land.occupant[target], agents.traits.damage, BY_AGENT)
    elif there & CARNIVORE:
        _wound(rules, land, carnivores, land.occupant[target], agents.traits.damage, BY_AGENT)
    else:
        _bite(land, agents, body, target)
    return False


@inlined
def _carnivore_acts(
    rules: Any, land: Land, agents: Species, carnivores: Species, slot: int, target: int
) -> bool:
    """Return whether it moved."""
    body, there = carnivores.bodies[slot], at(land, target)
    if not there & ~PLANT:
        _move(land, body, slot, target, there)
        return True
    if there & (WALL | TREE | CARNIVORE):
        pass
    elif there & AGENT:
        _wound(rules, land, agents, land.occupant[target], carnivores.traits.damage, BY_CARNIVORE)
    else:
        _bite(land, carnivores, body, target)
    return False


@inlined
def _shuffle(rules: Any, land: Land, species: Species, scratch: Scratch) -> None:
    """Put those alive at the start of the step in a random order (Fisher and Yates, inside out)."""
    key, order = draw(rules.key, land.tally.step, ORDER + species.traits.kind), scratch.order
    for turn in range(species.census.listed):
        other = np.uintp(below(draw(key, turn, 0), turn + 1))
        order[turn] = order[other]
        order[other] = species.slots[turn]
    for turn in range(species.census.listed):
        x, y = place_of(land, np.int64(species.bodies[order[turn]].cell))
        scratch.xs[WIDTH + turn], scratch.ys[WIDTH + turn] = x, y


@inlined
def _independent(scratch: Scratch, first: int, sight: int) -> Any:
    """How many turns, from `first` on, make a group."""
    reach = np.float32((sight + 1) ** 2 + 2)
    xs, ys, clashes = load(scratch.xs, WIDTH + first), load(scratch.ys, WIDTH + first), 1 << WIDTH
    for back in range(1, WIDTH):
        across = xs - load(scratch.xs, WIDTH + first - back)
        down = ys - load(scratch.ys, WIDTH + first - back)
        across, down = across * across, down * down
        beside_a_line = where(across < down, across, down) < 2
        clashes |= lanes_of(beside_a_line & (across + down < reach)) & -1 << back
    return trailing_zeros(clashes)


@inlined
def _move(land: Land, body: Any, slot: int, target: int, staying: int) -> None:
    cell = np.int64(body.cell)
    here = at(land, cell)
    put(land, cell, here & ~(CREATURE | CALLER))
    put(land, target, staying | here & (CREATURE | CALLER))
    body.cell, land.occupant[np.uintp(target)] = target, slot


@inlined
def _eat(species: Species, body: Any, energy: float, meals: int) -> None:
    body.energy = min(body.energy + energy, species.traits.most_energy)
    body.owed += species.traits.meal_reward * np.float32(meals)


@inlined
def _bite(land: Land, species: Species, body: Any, cell: int) -> None:
    _eat(species, body, take_from_corpse(land, land.corpse_at[cell], species.traits.bite), 1)


@inlined
def _pay_upkeep(rules: Any, land: Land, species: Species, body: Any, moved: bool) -> None:
    body.energy -= species.traits.upkeep + species.traits.move_cost * moved
    if body.energy <= 0 and body.cause == ALIVE:
        die(rules, land, species, body, STARVED)


@inlined
def _wound(rules: Any, land: Land, species: Species, slot: int, damage: float, cause: int) -> None:
    body = species.bodies[slot]
    body.health -= damage
    body.owed += species.traits.wound_reward * np.float32(damage > 0)
    if body.health <= 0:
        die(rules, land, species, body, cause)


@inlined
def die(rules: Any, land: Land, species: Species, body: Any, cause: int) -> None:
    cell = np.int64(body.cell)
    body.cause = cause
    species.census.alive -= 1
    put(land, cell, at(land, cell) & ~(CREATURE | CALLER))
    if rules.corpse_energy > 0:
        leave_corpse(land, cell, species.traits.corpse, rules.corpse_energy)
