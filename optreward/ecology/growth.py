"""Rule 4 of a step: corpses decay, foods grow, and trees die and grow.

"Each cell with probability p, in random order" needs no visit to each. Hits fall on random cells
as a Poisson process, at the rate -log(1 - p) for each. A cell is then hit at least once with
probability p, independently of the others, and a second hit changes nothing.
"""

import math
from typing import Any

import numpy as np

from optreward.ecology.land import (
    NOWHERE,
    at,
    chance_upon_free_cell,
    put,
    random_cell,
    scatter_on_free_cells,
    take_from_corpse,
)
from optreward.ecology.layout import (
    AGENT,
    BY_TREE,
    CORPSE,
    PLANT,
    PLANT_GROWTH,
    PLANT_TOP_UP,
    TREE,
    TREE_DEATH,
    TREE_GROWTH,
    TREE_TOP_UP,
    Land,
    Species,
)
from optreward.ecology.outcomes import die
from optreward.numerics import portable
from optreward.numerics.kernels import inlined
from optreward.numerics.streams import draw, fraction

NEARLY_CERTAIN = 1 - 1e-9  # stands for a probability of 1, whose rate is infinite
PIECE = 500.0  # the largest mean whose exp(-mean) is safely above 0


@inlined
def _hits(settings: Any, key: Any, chance: float) -> int:
    """A Poisson count, by Knuth's product of uniforms, a piece of the mean at a time."""
    mean = -math.log1p(-min(chance, NEARLY_CERTAIN)) * (settings.width - 2) * (settings.height - 2)
    drawn = pieces = 0
    while mean > 0:
        product, floor = 1.0, math.exp(-min(mean, PIECE))
        while product >= floor:
            product *= fraction(draw(key, drawn, 1))
            drawn += 1
        mean -= PIECE
        pieces += 1
    return drawn - pieces


@inlined
def decay(settings: Any, land: Land) -> None:
    for number in range(land.tally.corpses - 1, -1, -1):
        take_from_corpse(land, number, settings.corpse_decay)


@inlined
def _key_of(settings: Any, land: Land, slot: int, food: int) -> Any:
    key = draw(settings.key, land.tally.step, slot)
    return draw(key, food, 2) if food else key


@inlined
def _in_season(settings: Any, step: int, growth: Any) -> Any:
    if not settings.season:
        return growth.growth
    angle = 2 * math.pi * (step % settings.season / settings.season - growth.peak)
    return growth.growth * max(0.0, 1 + growth.seasonality * portable.cos(angle))


@inlined
def grow_foods(settings: Any, land: Land) -> None:
    several = len(land.foods.stock) > 1
    for food, growth in enumerate(land.foods.growth):
        key, stock = _key_of(settings, land, PLANT_GROWTH, food), land.foods.stock[food]
        most = math.ceil(growth.cover * (settings.open_cells - land.tally.trees))
        for hit in range(_hits(settings, key, _in_season(settings, land.tally.step, growth))):
            if stock >= most:
                break
            cell = np.uintp(random_cell(settings, land, draw(key, hit, 0)))
            there = at(land, cell)
            put(land, np.int64(cell), there | PLANT * (there == 0))
            stock += there == 0
            if several:
                land.food_at[cell] = land.food_at[cell] * (there != 0) + food * (there == 0)
        land.tally.plants += stock - land.foods.stock[food]
        land.foods.stock[food] = stock


@inlined
def fell_trees(settings: Any, land: Land, agents: Species) -> None:
    key = draw(settings.key, land.tally.step, TREE_DEATH)
    for hit in range(_hits(settings, key, settings.tree_death)):
        cell = random_cell(settings, land, draw(key, hit, 0))
        there = at(land, cell)
        put(land, cell, there & ~TREE)
        land.tally.trees -= there & TREE != 0
        if there & (TREE | AGENT) == TREE | AGENT:
            die(settings, land, agents, agents.bodies[land.occupant[cell]], BY_TREE)


@inlined
def grow_trees(settings: Any, land: Land) -> None:
    key = draw(settings.key, land.tally.step, TREE_GROWTH)
    for hit in range(_hits(settings, key, settings.tree_growth)):
        cell = random_cell(settings, land, draw(key, hit, 0))
        there = at(land, cell)
        put(land, cell, there | TREE * (there & ~CORPSE == 0))
        land.tally.trees += there & ~CORPSE == 0


@inlined
def top_up(settings: Any, land: Land) -> None:
    tally, stock = land.tally, land.foods.stock
    for food, growth in enumerate(land.foods.growth):
        key = _key_of(settings, land, PLANT_TOP_UP, food)
        sown = _sow(settings, land, PLANT, food, growth.least - stock[food], key)
        tally.plants += sown
        stock[food] += sown
    key = draw(settings.key, tally.step, TREE_TOP_UP)
    tally.trees += _sow(settings, land, TREE, 0, settings.tree_least - tally.trees, key)


@inlined
def _sow(settings: Any, land: Land, flag: int, food: int, wanted: int, key: Any) -> Any:
    """Put so many on random free cells, and return how many there was room for."""
    for number in range(wanted):
        own = draw(key, number, 0)
        cell = chance_upon_free_cell(settings, land, own)
        if cell == NOWHERE:
            rest = wanted - number
            return number + scatter_on_free_cells(settings, land, flag, food, rest, own)[0]
        put(land, cell, flag)
        land.food_at[cell] = food
    return max(wanted, 0)
