"""What comes of an action: moves, meals, wounds, upkeep and death."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from optreward.ecology.land import flags_at, leave_corpse, set_flags, take_from_corpse, toward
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
from optreward.ecology.records import Body, Group, WorldSettings
from optreward.numerics.kernels import inlined
from optreward.numerics.vectors import WIDTH, load, put_field, take_field, where

MEAL_BITS = 4
"""A group's meals are counted in one integer, with so many bits for each food."""
_DEAD = -1  # in place of the flags that a member met


@inlined
def agents_act(
    settings: WorldSettings, land: Land, agents: Species, carnivores: Species, group: Group
) -> None:
    """What is common comes first, for the whole group. What is rare then follows one by one.

    The common part has no branch that chance decides, since those are mispredicted. The grid and
    the bodies have a loop each, so that no store's address waits for the grid.
    """
    _move_on_grid(land, agents, group)
    if len(land.foods.stock) > 1 or land.foods.harm[0]:
        waiting = _move_bodies(land, agents, group, foods_vary=True)
    else:
        waiting = _move_bodies(land, agents, group, foods_vary=False)
    if agents.traits.is_paid:
        _pay_for_moves(land, agents, group)
    has_rules = agents.extras.amounts.shape[1] > 0
    if has_rules:
        put_field(agents.extras.deeds, load(group.slots, 0), "outcome", load(group.outcomes, 0))
    while waiting:
        member = trailing_zeros(waiting)
        waiting &= waiting - 1
        slot = group.slots[member]
        outcome = group.outcomes[member]
        body = agents.bodies[slot]
        if outcome == STAYED:
            target = np.int64(body.cell) + toward(land, body.action)
            if land.meetings[flags_at(land, target)].is_rare:
                _bump(settings, land, agents, carnivores, slot, target)
                body.energy -= agents.traits.upkeep
        elif outcome != NOTHING and land.foods.harm[outcome]:
            _wound(settings, land, agents, slot, land.foods.harm[outcome], BY_FOOD + outcome)
        _starve_if_empty(settings, land, agents, body)


@inlined
def _move_on_grid(land: Land, agents: Species, group: Group) -> None:
    """Move the members' flags, and leave in the group what each met and where it now is."""
    for member in range(WIDTH):
        if agents.bodies[group.slots[member]].cause != ALIVE:
            group.met[member] = _DEAD
            continue
        action = np.uintp(group.actions[member])
        cell = group.cells[member]
        column = group.columns[member]
        target = np.uintp(cell + land.moves[action])
        target_column = np.uintp(column + land.moves[action + np.uintp(4)])
        here = land.rows[cell]
        there = land.rows[target]
        meeting = land.meetings[there]
        carried = here & meeting.carried
        new_cell = cell + (land.moves[action] & meeting.moves)
        group.met[member] = there
        group.cells[member] = new_cell
        entered = there ^ meeting.eaten ^ carried
        land.rows[target] = entered
        land.columns[target_column] = entered
        land.rows[cell] = here ^ carried
        land.columns[column] = here ^ carried


@inlined
def _move_bodies(land: Land, agents: Species, group: Group, foods_vary: bool) -> np.int64:
    """Move, eat and pay upkeep. Foods vary unless there is only a harmless plant.

    Returns a bit for each member that meets something rare, eats what is harmful, or starves.
    """
    foods = land.foods
    most_energy = agents.traits.most_energy
    waiting = np.int64(0)
    meals = np.int64(0)
    for member in range(WIDTH):
        if group.met[member] == _DEAD:
            group.outcomes[member] = STAYED
            continue
        slot = group.slots[member]
        cell = group.cells[member]
        body = agents.bodies[slot]
        meeting = land.meetings[np.uintp(group.met[member])]
        gain = meeting.gain
        outcome = meeting.outcome
        waiting |= np.int64(meeting.is_rare) << member
        food = np.int64(0)
        eaten = np.int64(meeting.eaten) // PLANT  # 1 or 0
        if foods_vary:
            food = np.int64(land.food_at[cell])
            gain = eaten * foods.energy[np.uintp(food)]
            outcome += eaten * food
            waiting |= (eaten & (foods.harm[np.uintp(food)] > 0)) << member
        meals += eaten << (MEAL_BITS * food)
        fed = body.energy + gain
        energy = where(fed < most_energy, fed, most_energy) - meeting.cost
        body.energy = energy
        if energy <= 0:
            waiting |= np.int64(1) << member
        action = group.actions[member]
        body.cell = cell
        body.action = action
        land.occupant[cell] = slot
        group.outcomes[member] = outcome
    food_count = len(foods.stock) if foods_vary else 1
    for number in range(food_count):
        count = (meals >> (MEAL_BITS * number)) & ((1 << MEAL_BITS) - 1)
        foods.stock[number] -= count
        land.tally.plants -= count
    return waiting


@inlined
def _pay_for_moves(land: Land, agents: Species, group: Group) -> None:
    slots = load(group.slots, 0)
    outcomes = load(group.outcomes, 0)
    owed = take_field(agents.bodies, slots, "owed")
    owed = where(outcomes > NOTHING, owed + rewards_for(agents, slots, MEAL), owed)
    for food in range(len(land.foods.stock)):
        owed = where(outcomes == food, owed + rewards_for(agents, slots, FIRST_FOOD + food), owed)
    owed = where(outcomes > STAYED, owed + rewards_for(agents, slots, MOVE), owed)
    put_field(agents.bodies, slots, "owed", owed)


@inlined
def _bump(
    settings: WorldSettings,
    land: Land,
    agents: Species,
    carnivores: Species,
    slot: int,
    target: int,
) -> None:
    """An agent meets what keeps it from moving."""
    there = flags_at(land, target)
    if there & WALL:
        _wound(settings, land, agents, slot, settings.wall_damage, BY_WALL)
    elif there & CARNIVORE:
        _wound(settings, land, carnivores, land.occupant[target], agents.traits.damage, BY_AGENT)
    elif there & AGENT:
        _wound(settings, land, agents, land.occupant[target], agents.traits.damage, BY_AGENT)
    else:
        _bite(land, agents, slot, target)


@inlined
def carnivore_acts(
    settings: WorldSettings,
    land: Land,
    carnivores: Species,
    agents: Species,
    slot: int,
    action: int,
) -> None:
    body = carnivores.bodies[slot]
    body.action = action
    cell = np.int64(body.cell)
    target = cell + toward(land, action)
    there = flags_at(land, target)
    cost = carnivores.traits.upkeep
    if not there & ~PLANT:
        set_flags(land, cell, flags_at(land, cell) & ~CARNIVORE)
        set_flags(land, target, there | CARNIVORE)
        body.cell = target
        land.occupant[np.uintp(target)] = slot
        cost += carnivores.traits.move_cost
    elif there & (WALL | TREE | CARNIVORE):
        pass
    elif there & AGENT:
        damage = carnivores.traits.damage
        _wound(settings, land, agents, land.occupant[target], damage, BY_CARNIVORE)
    else:
        _bite(land, carnivores, slot, target)
    body.energy -= cost
    _starve_if_empty(settings, land, carnivores, body)


@inlined
def _bite(land: Land, species: Species, slot: int, cell: int) -> None:
    body = species.bodies[slot]
    energy = take_from_corpse(land, land.corpse_at[cell], species.traits.bite)
    body.energy = min(body.energy + energy, species.traits.most_energy)
    pay(species, slot, MEAL, 1.0)


@inlined
def _starve_if_empty(settings: WorldSettings, land: Land, species: Species, body: Body) -> None:
    if body.energy <= 0 and body.cause == ALIVE:
        die(settings, land, species, body, STARVED)


@inlined
def _wound(
    settings: WorldSettings, land: Land, species: Species, slot: int, damage: float, cause: int
) -> None:
    body = species.bodies[slot]
    body.health -= damage
    if damage > 0:
        pay(species, slot, WOUND, 1.0)
    if body.health <= 0:
        die(settings, land, species, body, cause)


@inlined
def die(settings: WorldSettings, land: Land, species: Species, body: Body, cause: int) -> None:
    cell = np.int64(body.cell)
    body.cause = cause
    species.census.alive -= 1
    set_flags(land, cell, flags_at(land, cell) & ~(CREATURE | CALLER))
    if settings.corpse_energy > 0:
        leave_corpse(land, cell, species.traits.corpse, settings.corpse_energy)
