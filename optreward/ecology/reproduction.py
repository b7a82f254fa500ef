"""Rule 3 of a step: births, and what a child inherits."""

import math

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from optreward.ecology.land import NOWHERE, cell_at, flags_at, place_of, set_flags, toward
from optreward.ecology.layout import (
    ALIVE,
    BIRTH,
    CREATURES,
    HEREDITY,
    MUTATION,
    NOBODY,
    STAYED,
    Key,
    Land,
    Lives,
    Slots,
    Species,
)
from optreward.ecology.payments import pay
from optreward.ecology.records import Records, WorldSettings
from optreward.numerics.kernels import inlined
from optreward.numerics.mutations import student
from optreward.numerics.portable import normal
from optreward.numerics.streams import GOLDEN, HALF, LOW_HALF, SLOTS, draw, mix
from optreward.numerics.vectors import (
    WIDTH,
    cast,
    lanes_of,
    load,
    members,
    store,
    take_field,
    where,
)


@inlined
def breed(
    settings: WorldSettings,
    land: Land,
    species: Species,
    lives: Lives,
    genes: Records,
    by_wish: bool,
    ready: Slots,
) -> None:
    """Each creature with the energy, oldest first, has a child in its first free neighbour.

    Under a user's rules it may be `by_wish`: each that wants a child and can pay for it has one.
    `ready` is room for their slots.
    """
    traits = species.traits
    census = species.census
    deeds = species.extras.deeds
    first_child = census.ids
    for parent in ready[: _list_parents(species, by_wish, ready)]:
        body = species.bodies[parent]
        cell = np.int64(body.cell)
        cradle = _first_free_neighbour(land, cell)
        if cradle == NOWHERE or census.alive >= traits.limit:
            continue
        if by_wish and body.energy <= traits.birth_cost:
            continue
        body.energy -= traits.birth_cost
        pay(species, parent, BIRTH, 1.0)
        census.births += 1

        child = _add(settings, land, species, lives, cradle)
        child_life = lives.rows[child]
        parent_life = lives.rows[parent]
        child_life.parent = parent_life.id
        child_life.generation = parent_life.generation + 1
        parent_life.as_parent += 1
        deeds[child].founder = deeds[parent].founder
        deeds[child].parent = parent
        if traits.adaptive:
            mate = NOBODY
            if settings.evolves:
                mate = _find_mate(settings, land, traits.flag, lives, cell, first_child)
            if mate != NOBODY:
                child_life.mate = lives.rows[mate].id
                lives.rows[mate].as_mate += 1
            _inherit(settings, lives, genes, child, parent, mate, species.bodies[child].key)
            _express(species, lives, genes, child)
    if traits.limit > 0 and census.alive >= traits.limit:
        census.limit_steps += 1


@inlined
def _list_parents(species: Species, by_wish: bool, ready: Slots) -> int:
    breeds_at = species.traits.breeds_at
    count = 0
    for slot in species.slots[: species.census.listed]:
        if by_wish:
            is_ready = species.extras.deeds[slot].wants_child != 0
        else:
            is_ready = species.bodies[slot].energy >= breeds_at
        if is_ready:
            ready[np.uintp(count)] = slot
            count += 1
    return count


@inlined
def _first_free_neighbour(land: Land, cell: int) -> int:
    for direction in range(4):
        neighbour: int = cell + toward(land, direction)
        if not flags_at(land, neighbour):
            return neighbour
    return NOWHERE


@inlined
def arrive(
    settings: WorldSettings, land: Land, species: Species, lives: Lives, genes: Records, cell: int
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
def _add(
    settings: WorldSettings, land: Land, species: Species, lives: Lives, cell: int
) -> np.uint32:
    """Put a new creature in a cell, as yet without parents or genes, and return its slot."""
    traits = species.traits
    census = species.census
    slot: np.uint32 = species.slots[census.listed]

    life = lives.rows[slot]
    life.id = census.ids
    life.parent = life.mate = life.died = NOBODY
    life.born = land.tally.step
    life.cause = ALIVE
    life.generation = life.as_parent = life.as_mate = 0

    body = species.bodies[slot]
    body.key = draw(draw(settings.key, 0, CREATURES + traits.kind), life.id, 0)
    body.cell = cell
    body.energy = traits.birth_energy
    body.health = traits.health
    body.owed = body.calls_until = body.action = 0
    body.cause = ALIVE

    deeds = species.extras.deeds[slot]
    deeds.founder = life.id
    deeds.outcome = STAYED
    deeds.wants_child = deeds.doomed = deeds.mourned = False
    for column in range(species.extras.amounts.shape[1]):
        species.extras.amounts[slot, column] = 0
    for byte in range(species.extras.state.shape[1]):
        species.extras.state[slot, byte] = 0

    census.ids += 1
    census.listed += 1
    census.alive += 1
    set_flags(land, cell, traits.flag)
    land.occupant[cell] = slot
    return slot


@inlined
def _find_mate(
    settings: WorldSettings, land: Land, flag: int, lives: Lives, cell: int, first_child: int
) -> int:
    """The slot of the nearest other of the species, the oldest of equals, not born in this step."""
    x, y = place_of(land, cell)
    mate = NOBODY
    lowest_id = first_child
    for distance in range(1, settings.mate_distance + 1):
        for row in range(max(y - distance, 1), min(y + distance + 1, settings.height - 1)):
            aside = distance - abs(row - y)
            for column in (max(x - aside, 0), min(x + aside, settings.width - 1)):
                other = cell_at(land, column, row)
                if flags_at(land, other) & flag:
                    slot = int(land.occupant[other])
                    if lives.rows[slot].id < lowest_id:
                        mate = slot
                        lowest_id = lives.rows[slot].id
        if mate != NOBODY:
            break
    return mate


@inlined
def _inherit(
    settings: WorldSettings,
    lives: Lives,
    genes: Records,
    child: int,
    parent: int,
    mate: int,
    key: Key,
) -> None:
    """Cross and mutate a vector of genes at a time.

    The last vector overlaps the one before, and draws the same again for the genes in both.
    """
    crossover = _threshold(settings.crossover if mate != NOBODY else 0.0)
    mutation = _threshold(settings.mutation if settings.evolves else 0.0)
    genomes = lives.genomes
    for start in range(0, len(genes), WIDTH):
        first = min(start, len(genes) - WIDTH)
        numbers = cast(take_field(genes, members() + first, "number"), np.uint64)
        bits = mix((numbers * SLOTS + HEREDITY) * GOLDEN + key)  # `draw`, for a vector of steps
        crossed = (bits & LOW_HALF) < crossover
        of_parent = load(genomes[parent], first)
        of_mate = load(genomes[max(mate, 0)], first)
        store(genomes[child], first, where(crossed, of_mate, of_parent))
        store(lives.from_mate[child].view(np.uint8), first, where(crossed, 1, np.uint8(0)))
        mutated = lanes_of((bits >> HALF) < mutation)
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
def _express(species: Species, lives: Lives, genes: Records, slot: int) -> None:
    """Make a mind from a genome, and from nothing else: what was learned is not inherited."""
    size = len(species.minds) // len(species.slots)
    mind = species.minds[slot * size : (slot + 1) * size]
    mind[:] = 0
    for gene in range(len(genes)):
        mind[np.uintp(genes[gene].place)] = lives.genomes[slot, gene]
