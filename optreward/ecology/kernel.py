"""The ecology's steps, rule by rule, and what is recorded of them. Steps count from 1."""

from typing import Any

import numpy as np

from optreward.ecology import growth, hooks, turns
from optreward.ecology.land import NOWHERE, free_cell
from optreward.ecology.layout import (
    AGENTS,
    ALIVE,
    ARRIVAL,
    EACH_STEP,
    FOOD_FLAGS,
    ON_ACT,
    ON_BIRTH,
    PLANT,
    SENSE,
    WANTS_CHILD,
    Chronicle,
    Land,
    Lives,
    Scratch,
    Species,
)
from optreward.ecology.network import has_diverged
from optreward.ecology.payments import pay_for_own_events
from optreward.ecology.reproduction import arrive, breed
from optreward.numerics.kernels import Kernel, inlined
from optreward.numerics.streams import draw

HITS_A_TURN = 10  # of growth, which take as long as a creature's turn
CELLS_A_TURN = 50  # in a pass over a crowded world


def _advance(
    settings: Any,
    genes: Any,
    blocks: tuple[int, ...],
    land: Land,
    both: tuple[Species, Species],
    lives: tuple[Lives, Lives],
    scratch: Scratch,
    logs: tuple[Lives, Lives],
    chronicle: Chronicle,
    until: int,
    allowance: int,
) -> int:
    """Step until extinction, step `until`, a full buffer or `allowance` turns. Return the turns."""
    agents, carnivores = both
    tally, own, spent = land.tally, scratch.hooks, 0
    if tally.step == 0:
        _record(settings, land, both, lives[0], chronicle)
    while agents.census.alive and tally.step < until and spent < allowance:
        if _is_full(both, logs, chronicle) or own.failed:
            break
        tally.step += 1
        for species in both:
            species.census.steps += species.census.alive
            spent += species.census.alive
        chances = settings.tree_death + settings.tree_growth
        for food in land.foods.growth:
            chances += food.growth
        spent += 2 + int(chances * settings.open_cells) // HITS_A_TURN
        if tally.plants + tally.trees + agents.census.alive > 0.9 * settings.open_cells:
            spent += settings.open_cells // CELLS_A_TURN

        if settings.alarm_calls:
            turns.sound_alarms(settings, land, agents, lives[0])
        hooks.run(settings, land, agents, own, SENSE, 0)
        if own.methods:
            pay_for_own_events(agents)
        for kind in range(2):
            turns.take_turns(settings, land, both, kind, scratch, blocks)
            hooks.run(settings, land, agents, own, ON_ACT if kind == AGENTS else WANTS_CHILD, 0)
        hooks.mourn(settings, land, agents, own)
        parents = agents.census.alive
        for kind in range(2):
            _clear_away(land, both[kind], lives[kind], logs[kind], scratch.order)
            asked = kind == AGENTS and hooks.defines(own, WANTS_CHILD) != 0
            breed(settings, land, both[kind], lives[kind], genes, asked, scratch.order)
        hooks.run(settings, land, agents, own, ON_BIRTH, parents)
        growth.decay(settings, land)
        growth.grow_foods(settings, land)
        growth.fell_trees(settings, land, agents)
        growth.grow_trees(settings, land)
        growth.top_up(settings, land)
        hooks.run(settings, land, agents, own, EACH_STEP, 0)
        hooks.mourn(settings, land, agents, own)
        _clear_away(land, agents, lives[0], logs[0], scratch.order)
        for species in both:
            _heal(species)

        cell = free_cell(settings, land, draw(settings.key, tally.step, ARRIVAL))
        due = settings.carnivore_every and tally.step % settings.carnivore_every == 0
        due = due and tally.step <= settings.carnivores_until
        if cell == NOWHERE:
            tally.full_steps += 1
        elif due and carnivores.census.alive < carnivores.traits.limit:
            arrive(settings, land, carnivores, lives[1], genes, cell)
        _record(settings, land, both, lives[0], chronicle)
    return spent


advance = Kernel(_advance)


@inlined
def _heal(species: Species) -> None:
    healing, most = species.traits.healing, species.traits.health
    for slot in species.slots[: species.census.listed]:
        species.bodies[slot].health = min(species.bodies[slot].health + healing, most)


@inlined
def _clear_away(land: Land, species: Species, lives: Lives, log: Lives, dead: Any) -> None:
    """Log the dead, and free their slots. The living keep their order."""
    census, slots = species.census, species.slots
    if census.listed == census.alive:
        return
    kept = gone = np.uintp(0)
    for slot in slots[: census.listed]:
        if species.bodies[slot].cause == ALIVE:
            slots[kept], kept = slot, kept + np.uintp(1)
        else:
            dead[gone], gone = slot, gone + np.uintp(1)
    census.listed = kept
    for place, slot in enumerate(dead[:gone]):
        slots[census.listed + place] = slot
        if species.traits.adaptive:
            size = len(species.minds) // len(slots)
            census.diverged += has_diverged(species.minds[: (slot + 1) * size])
        if len(log.rows):
            life, row = lives.rows[slot], log.written[0]
            life.died, life.cause = land.tally.step, species.bodies[slot].cause
            log.rows[row] = life
            for gene in range(log.genomes.shape[1]):
                log.genomes[row, gene] = lives.genomes[slot, gene]
                log.from_mate[row, gene] = lives.from_mate[slot, gene]
            log.written[0] += 1


@inlined
def _is_full(both: Any, logs: Any, chronicle: Chronicle) -> bool:
    """Whether the next step might not fit. In it, each may have a child, and both die."""
    full = 0 < len(chronicle.samples) <= chronicle.recording.samples
    full |= 0 < len(chronicle.frames) <= chronicle.recording.frames
    for kind in range(2):
        full |= 0 < len(logs[kind].rows) < logs[kind].written[0] + 2 * both[kind].census.alive
    return bool(full)


@inlined
def _record(settings: Any, land: Land, both: Any, lives: Lives, chronicle: Chronicle) -> None:
    recording, tally, agents = chronicle.recording, land.tally, both[0]
    if len(chronicle.samples) and (
        tally.step % recording.series_every == 0 or not agents.census.alive
    ):
        sample, means = chronicle.samples[recording.samples], chronicle.means[recording.samples]
        sample.step, sample.plants, sample.trees = tally.step, tally.plants, tally.trees
        sample.agents, sample.births = agents.census.alive, agents.census.births
        sample.carnivores = both[1].census.alive
        means[:] = 0
        for slot in agents.slots[: agents.census.listed]:
            for gene in range(len(means)):
                means[gene] += lives.genomes[slot, gene]
        for gene in range(len(means)):
            means[gene] /= max(agents.census.alive, 1)
        for food in range(len(land.foods.stock)):
            chronicle.stocks[recording.samples, food] = land.foods.stock[food]
        for byte in range(chronicle.states.shape[1]):
            chronicle.states[recording.samples, byte] = land.state[byte]
        recording.samples += 1
    if len(chronicle.frames) and tally.step == recording.next_frame < recording.frames_end:
        for y in range(settings.height):
            for x in range(settings.width):
                flags, food = land.rows[y << land.shift | x], land.food_at[y << land.shift | x]
                is_other = flags == PLANT and food > 0
                chronicle.frames[recording.frames, y, x] = FOOD_FLAGS[food] if is_other else flags
        recording.frames += 1
        recording.next_frame += recording.frames_every
