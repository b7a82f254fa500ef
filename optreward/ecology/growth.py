"""Rule 4 of a step: corpses decay, plants grow, and trees die and grow.

"Each cell with probability p, in random order" needs no visit to each. Hits fall on random cells
as a Poisson process, at the rate -log(1 - p) for each. A cell is then hit at least once with
probability p, independently of the others, and a second hit changes nothing.
"""

import math
from typing import Any

from optreward.core.kernels import inlined
from optreward.core.streams import draw, fraction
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
from optreward.ecology.turns import die

NEARLY_CERTAIN = 1 - 1e-9  # stands for a probability of 1, whose rate is infinite
PIECE = 500.0  # the largest mean whose exp(-mean) is safely above 0


@inlined
def _hits(rules: Any, key: Any, chance: float) -> int:
    """A Poisson count, by Knuth's product of uniforms, a piece of the mean at a time."""
    mean = -math.log1p(-min(chance, NEARLY_CERTAIN)) * (rules.width - 2) * (rules.height - 2)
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
def decay(rules: Any, land: Land) -> None:
    for number in range(land.tally.corpses - 1, -1, -1):
        take_from_corpse(land, number, rules.corpse_decay)


@inlined
def grow_plants(rules: Any, land: Land) -> None:
    key, plants = draw(rules.key, land.tally.step, PLANT_GROWTH), land.tally.plants
    most = math.ceil(rules.plant_cover * (rules.open_cells - land.tally.trees))
    for hit in range(_hits(rules, key, rules.plant_growth)):
        if plants >= most:
            break
        cell = random_cell(rules, land, draw(key, hit, 0))
        there = at(land, cell)
        put(land, cell, there | PLANT * (there == 0))
        plants += there == 0
    land.tally.plants = plants


@inlined
def fell_trees(rules: Any, land: Land, agents: Species) -> None:
    key = draw(rules.key, land.tally.step, TREE_DEATH)
    for hit in range(_hits(rules, key, rules.tree_death)):
        cell = random_cell(rules, land, draw(key, hit, 0))
        there = at(land, cell)
        put(land, cell, there & ~TREE)
        land.tally.trees -= there & TREE != 0
        if there & (TREE | AGENT) == TREE | AGENT:
            die(rules, land, agents, agents.bodies[land.occupant[cell]], BY_TREE)


@inlined
def grow_trees(rules: Any, land: Land) -> None:
    key = draw(rules.key, land.tally.step, TREE_GROWTH)
    for hit in range(_hits(rules, key, rules.tree_growth)):
        cell = random_cell(rules, land, draw(key, hit, 0))
        there = at(land, cell)
        put(land, cell, there | TREE * (there & ~CORPSE == 0))
        land.tally.trees += there & ~CORPSE == 0


@inlined
def top_up(rules: Any, land: Land) -> None:
    tally = land.tally
    tally.plants += _sow(rules, land, PLANT, rules.plant_least - tally.plants, PLANT_TOP_UP)
    tally.trees += _sow(rules, land, TREE, rules.tree_least - tally.trees, TREE_TOP_UP)


@inlined
def _sow(rules: Any, land: Land, flag: int, wanted: int, slot: int) -> Any:
    """Put so many on random free cells, and return how many there was room for."""
    for number in range(wanted):
        key = draw(draw(rules.key, land.tally.step, slot), number, 0)
        cell = chance_upon_free_cell(rules, land, key)
        if cell == NOWHERE:
            return number + scatter_on_free_cells(rules, land, flag, wanted - number, key)[0]
        put(land, cell, flag)
    return max(wanted, 0)
