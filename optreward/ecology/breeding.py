"""Rule 3 of a step: births, and what a child inherits."""

from typing import Any

import numpy as np

from optreward.core.kernels import inlined
from optreward.core.streams import HALF, draw, fraction, normal
from optreward.ecology.land import at, place_of, put, toward
from optreward.ecology.layout import ALIVE, CREATURES, NOBODY, Land, Lives, Species
from optreward.ecology.learners import HEREDITY, MUTATION


@inlined
def breed(rules: Any, land: Land, species: Species, lives: Lives, genes: Any) -> None:
    """Each creature with the energy, oldest first, has a child in its first free neighbour."""
    traits, census = species.traits, species.census
    breeds_at, first_child = traits.breeds_at, census.ids
    for parent in species.slots[: census.listed]:
        body = species.bodies[parent]
        if body.energy < breeds_at:
            continue
        cell, direction = np.int64(body.cell), 0
        while direction < 4 and at(land, cell + toward(land, direction)):
            direction += 1
        if direction == 4 or census.alive >= traits.limit:
            continue
        body.energy -= traits.birth_cost
        body.owed += traits.birth_reward
        census.births += 1
        child = _add(rules, land, species, lives, cell + toward(land, direction))
        life, parents = lives.rows[child], lives.rows[parent]
        life.parent, life.generation = parents.id, parents.generation + 1
        parents.as_parent += 1
        if traits.adaptive:
            mate = NOBODY
            if rules.evolves:
                mate = _find_mate(rules, land, traits.flag, lives, cell, first_child)
            if mate != NOBODY:
                life.mate = lives.rows[mate].id
                lives.rows[mate].as_mate += 1
            _inherit(rules, lives, genes, child, parent, mate, species.bodies[child].key)
            _express(species, lives, genes, child)
    census.limit_steps += census.alive >= traits.limit > 0


@inlined
def arrive(rules: Any, land: Land, species: Species, lives: Lives, genes: Any, cell: int) -> None:
    """A creature without parents appears, with a founder's random genes."""
    slot = _add(rules, land, species, lives, cell)
    if species.traits.adaptive:
        for gene in range(len(genes)):
            bits = draw(species.bodies[slot].key, genes[gene].number, HEREDITY)
            lives.genomes[slot, gene] = rules.founder_sd * normal(bits)
            lives.from_mate[slot, gene] = False
        _express(species, lives, genes, slot)


@inlined
def _add(rules: Any, land: Land, species: Species, lives: Lives, cell: int) -> Any:
    traits, census = species.traits, species.census
    slot = species.slots[census.listed]
    body, life = species.bodies[slot], lives.rows[slot]
    life.id = census.ids
    body.key = draw(draw(rules.key, 0, CREATURES + traits.kind), life.id, 0)
    body.cell, body.energy, body.health = cell, traits.birth_energy, traits.health
    body.owed = body.calls_until = body.action = 0
    body.cause = life.cause = ALIVE
    life.parent = life.mate = life.died = NOBODY
    life.born = land.tally.step
    life.generation = life.as_parent = life.as_mate = 0
    census.ids += 1
    census.listed += 1
    census.alive += 1
    put(land, cell, traits.flag)
    land.occupant[cell] = slot
    return slot


@inlined
def _find_mate(rules: Any, land: Land, flag: int, lives: Lives, cell: int, first_child: int) -> Any:
    """The slot of the nearest other of the species, the oldest of equals, not born in this step."""
    x, y = place_of(land, cell)
    mate, oldest = NOBODY, first_child
    for distance in range(1, rules.mate_distance + 1):
        for row in range(max(y - distance, 1), min(y + distance + 1, rules.height - 1)):
            aside = distance - abs(row - y)
            for column in (max(x - aside, 0), min(x + aside, rules.width - 1)):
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
    rules: Any, lives: Lives, genes: Any, child: int, parent: int, mate: int, key: Any
) -> None:
    crossover = rules.crossover if mate != NOBODY else 0.0
    mutation = rules.mutation if rules.evolves else 0.0
    donors = (np.uintp(parent), np.uintp(max(mate, 0)))
    for gene in range(len(genes)):
        bits = draw(key, genes[gene].number, HEREDITY)
        lives.from_mate[child, gene] = crossed = fraction(bits) < crossover
        lives.genomes[child, gene] = lives.genomes[donors[1] if crossed else donors[0], gene]
        if fraction(bits >> HALF) < mutation:
            change = rules.mutation_sd * normal(draw(key, genes[gene].number, MUTATION))
            lives.genomes[child, gene] += np.float32(change)


@inlined
def _express(species: Species, lives: Lives, genes: Any, slot: int) -> None:
    """Make a mind from a genome, and from nothing else: what was learned is not inherited."""
    size = len(species.minds) // len(species.slots)
    mind = species.minds[slot * size : (slot + 1) * size]
    mind[:] = 0
    for gene in range(len(genes)):
        mind[np.uintp(genes[gene].place)] = lives.genomes[slot, gene]
