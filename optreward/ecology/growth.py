"""Rule 4 of a step: corpses decay, foods grow, and trees die and grow.

"Each cell with probability p, in random order" needs no visit to each. Hits fall on random cells
as a Poisson process, at the rate -log(1 - p) for each. A cell is then hit at least once with
probability p, independently of the others, and a second hit changes nothing.
"""

import math

import numpy as np

from optreward.ecology.land import (
    NOWHERE,
    chance_upon_free_cell,
    flags_at,
    random_cell,
    scatter_on_free_cells,
    set_flags,
    take_from_corpse,
)
from optreward.ecology.layout import (
    AGENT,
    BY_TREE,
    CORPSE,
    FOOD_GROWTH,
    FOOD_TOP_UP,
    PLANT,
    TREE,
    TREE_DEATH,
    TREE_GROWTH,
    TREE_TOP_UP,
    Key,
    Land,
    Species,
)
from optreward.ecology.outcomes import die
from optreward.ecology.records import Record, WorldSettings
from optreward.numerics import portable
from optreward.numerics.kernels import inlined
from optreward.numerics.streams import draw, fraction

NEARLY_CERTAIN = 1 - 1e-9  # stands for a probability of 1, whose rate is infinite
LARGEST_MEAN = 500.0  # whose exp(-mean) is safely above 0


@inlined
def _hits(settings: WorldSettings, key: Key, chance: float) -> int:
    """A Poisson count, by Knuth's product of uniforms. A large mean is taken in parts."""
    rate = -portable.log(1 - min(chance, NEARLY_CERTAIN))
    mean = rate * (settings.width - 2) * (settings.height - 2)
    drawn = 0
    parts = 0
    while mean > 0:
        threshold = portable.exp(-min(mean, LARGEST_MEAN))
        product = 1.0
        while product >= threshold:
            product *= fraction(draw(key, drawn, 1))
            drawn += 1
        mean -= LARGEST_MEAN
        parts += 1
    return drawn - parts


@inlined
def decay_corpses(settings: WorldSettings, land: Land) -> None:
    for number in range(land.tally.corpses - 1, -1, -1):
        take_from_corpse(land, number, settings.corpse_decay)


@inlined
def _food_key(settings: WorldSettings, land: Land, slot: int, food: int) -> Key:
    return draw(draw(settings.key, land.tally.step, slot), food, 0)


@inlined
def _chance_in_season(settings: WorldSettings, step: int, food: Record) -> float:
    if not settings.season:
        return float(food.growth)
    time_of_year = step % settings.season / settings.season
    angle = 2 * math.pi * (time_of_year - food.peak)
    return float(food.growth * max(0.0, 1 + food.seasonality * portable.cos(angle)))


@inlined
def grow_foods(settings: WorldSettings, land: Land) -> None:
    """Whether a cell is free is a matter of chance, so a branch on it would be mispredicted."""
    has_several = len(land.foods.stock) > 1
    for food, growth in enumerate(land.foods.growth):
        key = _food_key(settings, land, FOOD_GROWTH, food)
        stock = land.foods.stock[food]
        most = math.ceil(growth.cover * (settings.open_cells - land.tally.trees))
        chance = _chance_in_season(settings, land.tally.step, growth)
        for hit in range(_hits(settings, key, chance)):
            if stock >= most:
                break
            cell = random_cell(settings, land, draw(key, hit, 0))
            there = flags_at(land, cell)
            grown = np.int64(there == 0)
            set_flags(land, cell, there | grown * PLANT)
            stock += grown
            if has_several:
                index = np.uintp(cell)
                land.food_at[index] += grown * (food - land.food_at[index])
        land.tally.plants += stock - land.foods.stock[food]
        land.foods.stock[food] = stock


@inlined
def fell_trees(settings: WorldSettings, land: Land, agents: Species) -> None:
    key = draw(settings.key, land.tally.step, TREE_DEATH)
    for hit in range(_hits(settings, key, settings.tree_death)):
        cell = random_cell(settings, land, draw(key, hit, 0))
        there = flags_at(land, cell)
        set_flags(land, cell, there & ~TREE)
        land.tally.trees -= np.int64(there & TREE != 0)
        if there & (TREE | AGENT) == TREE | AGENT:
            die(settings, land, agents, agents.bodies[land.occupant[cell]], BY_TREE)


@inlined
def grow_trees(settings: WorldSettings, land: Land) -> None:
    key = draw(settings.key, land.tally.step, TREE_GROWTH)
    for hit in range(_hits(settings, key, settings.tree_growth)):
        cell = random_cell(settings, land, draw(key, hit, 0))
        there = flags_at(land, cell)
        grown = np.int64(there & ~CORPSE == 0)
        set_flags(land, cell, there | grown * TREE)
        land.tally.trees += grown


@inlined
def top_up(settings: WorldSettings, land: Land) -> None:
    tally = land.tally
    stock = land.foods.stock
    for food, growth in enumerate(land.foods.growth):
        key = _food_key(settings, land, FOOD_TOP_UP, food)
        sown = _sow(settings, land, PLANT, food, growth.least - stock[food], key)
        tally.plants += sown
        stock[food] += sown
    key = draw(settings.key, tally.step, TREE_TOP_UP)
    tally.trees += _sow(settings, land, TREE, 0, settings.tree_least - tally.trees, key)


@inlined
def _sow(settings: WorldSettings, land: Land, flag: int, food: int, wanted: int, key: Key) -> int:
    """Put so many on random free cells, and return how many there was room for."""
    for sown in range(wanted):
        seed_key = draw(key, sown, 0)
        cell = chance_upon_free_cell(settings, land, seed_key)
        if cell == NOWHERE:
            rest, _ = scatter_on_free_cells(settings, land, flag, food, wanted - sown, seed_key)
            return int(sown + rest)
        set_flags(land, cell, flag)
        land.food_at[cell] = food
    return max(wanted, 0)
