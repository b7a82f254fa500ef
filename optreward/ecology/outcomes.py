"""What comes of an action: moves, meals, wounds, upkeep and death."""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from optreward.ecology.land import at, leave_corpse, put, take_from_corpse, toward
from optreward.ecology.layout import (
    AGENT,
    ALIVE,
    BY_AGENT,
    BY_CARNIVORE,
    BY_FOOD,
    BY_WALL,
    CALLER,
    CARNIVORE,
    CREATURE,
    FIRST_FOOD,
    MEAL,
    MOVE,
    NOTHING,
    PLANT,
    STARVED,
    STAYED,
    TREE,
    WALL,
    WOUND,
    Land,
    Species,
)
from optreward.ecology.payments import pay, rewards_for
from optreward.numerics.kernels import inlined
from optreward.numerics.vectors import WIDTH, load, put_field, take_field, where

MEAL_BITS = 4
"""A group's meals are counted in one integer, with so many bits for each food."""


@inlined
def agents_act(settings: Any, land: Land, both: Any, group: Any) -> None:
    """What is common comes first, for the whole group. What is rare then follows one by one."""
    agents = both[0]
    if len(land.foods.stock) > 1 or land.foods.harm[0]:
        waiting = _move_all(land, agents, group, True)
    else:
        waiting = _move_all(land, agents, group, False)
    if agents.traits.is_paid:
        _pay_for_moves(land, agents, group)
    if agents.extras.amounts.shape[1]:
        put_field(agents.extras.deeds, load(group.slots, 0), "outcome", load(group.outcomes, 0))
    while waiting:
        member = trailing_zeros(waiting)
        waiting &= waiting - 1
        slot, outcome = group.slots[member], group.outcomes[member]
        body = agents.bodies[slot]
        if outcome == STAYED:
            target = np.int64(body.cell) + toward(land, body.action)
            if land.meetings[at(land, target)].is_rare:
                _bump(settings, land, both, slot, target)
                body.energy -= agents.traits.upkeep
        elif outcome != NOTHING and land.foods.harm[outcome]:
            _wound(settings, land, agents, slot, land.foods.harm[outcome], BY_FOOD + outcome)
        _starve(settings, land, agents, body)


@inlined
def _move_all(land: Land, agents: Species, group: Any, varied: bool) -> Any:
    """Move, eat and pay upkeep, without a branch that chance decides: those are mispredicted.

    Returns a bit for each member that meets something rare, eats what is harmful, or starves.
    Foods are `varied` unless there is only a harmless plant. The grid and the bodies have a loop
    each, so that no store's address waits for the grid: that would hold up the next member's loads.
    """
    waiting = eaten = np.int64(0)
    foods, most = land.foods, agents.traits.most_energy
    for member in range(WIDTH):
        if agents.bodies[group.slots[member]].cause != ALIVE:
            group.met[member] = -1
            continue
        action = np.uintp(group.actions[member])
        cell, column = group.cells[member], group.columns[member]
        target = np.uintp(cell + land.moves[action])
        beside = np.uintp(column + land.moves[action + np.uintp(4)])
        here, there = land.rows[cell], land.rows[target]
        meeting = land.meetings[there]
        carried = here & meeting.carried
        group.met[member], group.cells[member] = there, cell + (land.moves[action] & meeting.moves)
        land.rows[target] = land.columns[beside] = there ^ meeting.eaten ^ carried
        land.rows[cell] = land.columns[column] = here ^ carried
    for member in range(WIDTH):
        if group.met[member] < 0:
            group.outcomes[member] = STAYED
            continue
        slot, cell = group.slots[member], group.cells[member]
        body, meeting = agents.bodies[slot], land.meetings[np.uintp(group.met[member])]
        gain, outcome = meeting.gain, meeting.outcome
        waiting |= np.int64(meeting.is_rare) << member
        food, ate = np.int64(0), np.int64(meeting.eaten) // PLANT
        if varied:
            food = np.int64(land.food_at[cell])
            gain, outcome = foods.energy[np.uintp(food)] * ate, outcome + food * ate
            waiting |= (ate & (foods.harm[np.uintp(food)] > 0)) << member
        eaten += ate << MEAL_BITS * food
        energy = body.energy + gain
        body.energy = energy = (energy if energy < most else most) - meeting.cost
        if energy <= 0:
            waiting |= np.int64(1) << member
        body.cell, body.action, land.occupant[cell] = cell, group.actions[member], slot
        group.outcomes[member] = outcome
    for kind in range(len(foods.stock) if varied else 1):
        meals = eaten >> MEAL_BITS * kind & (1 << MEAL_BITS) - 1
        foods.stock[kind] -= meals
        land.tally.plants -= meals
    return waiting


@inlined
def _pay_for_moves(land: Land, agents: Species, group: Any) -> None:
    slots, outcomes = load(group.slots, 0), load(group.outcomes, 0)
    owed = take_field(agents.bodies, slots, "owed")
    owed = where(outcomes > NOTHING, owed + rewards_for(agents, slots, MEAL), owed)
    for food in range(len(land.foods.stock)):
        owed = where(outcomes == food, owed + rewards_for(agents, slots, FIRST_FOOD + food), owed)
    owed = where(outcomes > STAYED, owed + rewards_for(agents, slots, MOVE), owed)
    put_field(agents.bodies, slots, "owed", owed)


@inlined
def _bump(settings: Any, land: Land, both: Any, slot: int, target: int) -> None:
    """An agent meets what keeps it from moving."""
    agents, there = both[0], at(land, target)
    if there & WALL:
        _wound(settings, land, agents, slot, settings.wall_damage, BY_WALL)
    elif there & CREATURE:
        victims = both[1] if there & CARNIVORE else agents
        _wound(settings, land, victims, land.occupant[target], agents.traits.damage, BY_AGENT)
    else:
        _bite(land, agents, slot, target)


@inlined
def carnivore_acts(settings: Any, land: Land, both: Any, slot: int, action: int) -> None:
    agents, carnivores = both
    body = carnivores.bodies[slot]
    cell = np.int64(body.cell)
    target, body.action = cell + toward(land, action), action
    there = at(land, target)
    moved = not there & ~PLANT
    if moved:
        put(land, cell, at(land, cell) & ~CARNIVORE)
        put(land, target, there | CARNIVORE)
        body.cell, land.occupant[np.uintp(target)] = target, slot
    elif there & (WALL | TREE | CARNIVORE):
        pass
    elif there & AGENT:
        damage = carnivores.traits.damage
        _wound(settings, land, agents, land.occupant[target], damage, BY_CARNIVORE)
    else:
        _bite(land, carnivores, slot, target)
    body.energy -= carnivores.traits.upkeep + carnivores.traits.move_cost * moved
    _starve(settings, land, carnivores, body)


@inlined
def _bite(land: Land, species: Species, slot: int, cell: int) -> None:
    body, traits = species.bodies[slot], species.traits
    energy = take_from_corpse(land, land.corpse_at[cell], traits.bite)
    body.energy = min(body.energy + energy, traits.most_energy)
    pay(species, slot, MEAL, 1)


@inlined
def _starve(settings: Any, land: Land, species: Species, body: Any) -> None:
    if body.energy <= 0 and body.cause == ALIVE:
        die(settings, land, species, body, STARVED)


@inlined
def _wound(
    settings: Any, land: Land, species: Species, slot: int, damage: float, cause: int
) -> None:
    body = species.bodies[slot]
    body.health -= damage
    pay(species, slot, WOUND, damage > 0)
    if body.health <= 0:
        die(settings, land, species, body, cause)


@inlined
def die(settings: Any, land: Land, species: Species, body: Any, cause: int) -> None:
    cell = np.int64(body.cell)
    body.cause = cause
    species.census.alive -= 1
    put(land, cell, at(land, cell) & ~(CREATURE | CALLER))
    if settings.corpse_energy > 0:
        leave_corpse(land, cell, species.traits.corpse, settings.corpse_energy)
