"""Rule 3 of a step: births, and what a child inherits."""

import math
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from optreward.ecology.land import at, place_of, put, toward
from optreward.ecology.layout import ALIVE, BIRTH, CREATURES, NOBODY, STAYED, Land, Lives, Species
from optreward.ecology.learners import HEREDITY, MUTATION
from optreward.ecology.payments import pay
from optreward.numerics.kernels import inlined
from optreward.numerics.mutations import student
from optreward.numerics.streams import GOLDEN, HALF, LOW_HALF, SLOTS, draw, mix, normal
from optreward.numerics.vectors import (
    WIDTH,
    cast,
    lanes_of,
    load,
    members,
    splat,
    store,
    take_field,
    where,
)


@inlined
def breed(
    settings: Any, land: Land, species: Species, lives: Lives, genes: Any, asked: bool, ready: Any
) -> None:
    """Each creature with the energy, oldest first, has a child in its first free neighbour.

    If a user's rules were `asked`, it is each that wants a child and can pay for it.
    `ready` is room for their slots.
    """
    traits, census = species.traits, species.census
    breeds_at, first_child, deeds = traits.breeds_at, census.ids, species.extras.deeds
    count, bodies = 0, species.bodies
    for slot in species.slots[: census.listed]:
        if deeds[slot].wants_child if asked else bodies[slot].energy >= breeds_at:
            ready[np.uintp(count)] = slot
            count += 1
    for parent in ready[:count]:
        body = bodies[parent]
        cell, direction = np.int64(body.cell), 0
        while direction < 4 and at(land, cell + toward(land, direction)):
            direction += 1
        if (
            direction == 4
            or census.alive >= traits.limit
            or (asked and body.energy <= traits.birth_cost)
        ):
            continue
        body.energy -= traits.birth_cost
        pay(species, parent, BIRTH, 1)
        census.births += 1
        child = _add(settings, land, species, lives, cell + toward(land, direction))
        life, parents = lives.rows[child], lives.rows[parent]
        life.parent, life.generation = parents.id, parents.generation + 1
        parents.as_parent += 1
        deeds[child].founder, deeds[child].parent = deeds[parent].founder, parent
        if traits.adaptive:
            mate = NOBODY
            if settings.evolves:
                mate = _find_mate(settings, land, traits.flag, lives, cell, first_child)
            if mate != NOBODY:
                life.mate = lives.rows[mate].id
                lives.rows[mate].as_mate += 1
            _inherit(settings, lives, genes, child, parent, mate, species.bodies[child].key)
            _express(species, lives, genes, child)
    census.limit_steps += census.alive >= traits.limit > 0


@inlined
def arrive(
    settings: Any, land: Land, species: Species, lives: Lives, genes: Any, cell: int
) -> None:
    """A creature without parents appears, with a founder's random genes."""
    slot = _add(settings, land, species, lives, cell)
    if species.traits.adaptive:
        for gene in range(len(genes)):
            bits = draw(species.bodies[slot].key, genes[gene].number, HEREDITY)
            lives.genomes[slot, gene] = genes[gene].mean + genes[gene].sd * normal(bits)
            lives.from_mate[slot, gene] = False
        _express(species, lives, genes, slot)


@inlined
def _add(settings: Any, land: Land, species: Species, lives: Lives, cell: int) -> Any:
    traits, census = species.traits, species.census
    slot = species.slots[census.listed]
    body, life = species.bodies[slot], lives.rows[slot]
    life.id = census.ids
    body.key = draw(draw(settings.key, 0, CREATURES + traits.kind), life.id, 0)
    body.cell, body.energy, body.health = cell, traits.birth_energy, traits.health
    body.owed = body.calls_until = body.action = 0
    body.cause = life.cause = ALIVE
    life.parent = life.mate = life.died = NOBODY
    life.born = land.tally.step
    life.generation = life.as_parent = life.as_mate = 0
    deeds = species.extras.deeds[slot]
    deeds.founder, deeds.outcome = life.id, STAYED
    deeds.wants_child = deeds.doomed = deeds.mourned = False
    if species.extras.amounts.shape[1]:
        species.extras.amounts[slot] = 0
        species.extras.state[slot] = 0
    census.ids += 1
    census.listed += 1
    census.alive += 1
    put(land, cell, traits.flag)
    land.occupant[cell] = slot
    return slot


@inlined
def _find_mate(
    settings: Any, land: Land, flag: int, lives: Lives, cell: int, first_child: int
) -> Any:
    """The slot of the nearest other of the species, the oldest of equals, not born in this step."""
    x, y = place_of(land, cell)
    mate, oldest = NOBODY, first_child
    for distance in range(1, settings.mate_distance + 1):
        for row in range(max(y - distance, 1), min(y + distance + 1, settings.height - 1)):
            aside = distance - abs(row - y)
            for column in (max(x - aside, 0), min(x + aside, settings.width - 1)):
                other = row << land.shift | column
                if at(land, other) & flag:
                    slot = int(land.occupant[other])
                    if lives.rows[slot].id < oldest:
                        mate, oldest = slot, lives.rows[slot].id
        if mate != NOBODY:
            break
    return mate


@inlined
def _inherit(
    settings: Any, lives: Lives, genes: Any, child: int, parent: int, mate: int, key: Any
) -> None:
    """A vector of genes at a time. The last overlaps the one before, and draws the same again."""
    crossover = _threshold(settings.crossover if mate != NOBODY else 0.0)
    mutation = _threshold(settings.mutation if settings.evolves else 0.0)
    genomes, count = lives.genomes, len(genes)
    for start in range(0, count, WIDTH):
        first = min(start, count - WIDTH)
        numbers = cast(take_field(genes, members() + first, "number"), np.uint64)
        bits = mix((numbers * SLOTS + HEREDITY) * GOLDEN + key)
        crossed = bits & LOW_HALF < crossover
        own, other = load(genomes[parent], first), load(genomes[max(mate, 0)], first)
        store(genomes[child], first, where(crossed, other, own))
        store(lives.from_mate[child].view(np.uint8), first, where(crossed, 1, splat(np.uint8(0))))
        mutated = lanes_of(bits >> HALF < mutation)
        while mutated:
            gene = first + np.intp(trailing_zeros(mutated))
            mutated &= np.uint8(mutated - 1)
            size = student(draw(key, genes[gene].number, MUTATION), settings.mutation_df)
            genomes[child, gene] += np.float32(genes[gene].mutation_sd * size)


@inlined
def _threshold(chance: float) -> int:
    """Half of a draw is below this just when its `fraction` is below the chance."""
    return math.ceil(chance * 2.0**32 - 0.5)


@inlined
def _express(species: Species, lives: Lives, genes: Any, slot: int) -> None:
    """Make a mind from a genome, and from nothing else: what was learned is not inherited."""
    size = len(species.minds) // len(species.slots)
    mind = species.minds[slot * size : (slot + 1) * size]
    mind[:] = 0
    for gene in range(len(genes)):
        mind[np.uintp(genes[gene].place)] = lives.genomes[slot, gene]
