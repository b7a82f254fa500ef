"""What the kernel records: a row for each of the dead, samples of the series, and frames."""

import numpy as np

from optreward.ecology.land import cell_at
from optreward.ecology.layout import (
    ALIVE,
    FOOD_FLAGS,
    PLANT,
    Chronicle,
    Land,
    Lives,
    Slots,
    Species,
)
from optreward.ecology.network import NOTES_LENGTH
from optreward.ecology.records import WorldSettings
from optreward.numerics.kernels import inlined


@inlined
def clear_away(land: Land, species: Species, lives: Lives, log: Lives, dead: Slots) -> None:
    """Log the dead, and free their slots. The living keep their order. `dead` is working room."""
    census = species.census
    slots = species.slots
    if census.listed == census.alive:
        return
    kept = np.uintp(0)
    gone = np.uintp(0)
    for slot in slots[: census.listed]:
        if species.bodies[slot].cause == ALIVE:
            slots[kept] = slot
            kept += np.uintp(1)
        else:
            dead[gone] = slot
            gone += np.uintp(1)
    census.listed = kept
    for place, slot in enumerate(dead[:gone]):
        slots[census.listed + place] = slot
        if species.traits.adaptive and _has_diverged(species, slot):
            census.diverged += 1
        if len(log.rows):
            life = lives.rows[slot]
            life.died = land.tally.step
            life.cause = species.bodies[slot].cause
            row = log.written[0]
            log.rows[row] = life
            for gene in range(log.genomes.shape[1]):
                log.genomes[row, gene] = lives.genomes[slot, gene]
                log.from_mate[row, gene] = lives.from_mate[slot, gene]
            log.written[0] += 1


@inlined
def _has_diverged(species: Species, slot: int) -> bool:
    """Whether the first output that a creature last noted had overflowed."""
    size = len(species.minds) // len(species.slots)
    return not np.isfinite(species.minds[(slot + 1) * size - NOTES_LENGTH])


@inlined
def log_is_full(log: Lives, species: Species) -> bool:
    """Whether the next step's dead might not fit. Each may have a child, and both may die."""
    return bool(len(log.rows) > 0 and log.written[0] + 2 * species.census.alive > len(log.rows))


@inlined
def chronicle_is_full(chronicle: Chronicle) -> bool:
    recording = chronicle.recording
    if len(chronicle.samples) > 0 and recording.samples >= len(chronicle.samples):
        return True
    return bool(len(chronicle.frames) > 0 and recording.frames >= len(chronicle.frames))


@inlined
def record(
    settings: WorldSettings, land: Land, agents: Species, carnivores: Species, chronicle: Chronicle
) -> None:
    """Take a sample and a frame, where either is due."""
    recording = chronicle.recording
    step = land.tally.step
    if len(chronicle.samples) and (step % recording.series_every == 0 or not agents.census.alive):
        _take_sample(land, agents, carnivores, chronicle)
    if len(chronicle.frames) and step == recording.next_frame and step < recording.frames_end:
        _take_frame(settings, land, chronicle)


@inlined
def _take_sample(land: Land, agents: Species, carnivores: Species, chronicle: Chronicle) -> None:
    row = chronicle.recording.samples
    sample = chronicle.samples[row]
    sample.step = land.tally.step
    sample.plants = land.tally.plants
    sample.trees = land.tally.trees
    sample.agents = agents.census.alive
    sample.births = agents.census.births
    sample.carnivores = carnivores.census.alive
    means = chronicle.means[row]
    means[:] = 0
    for slot in agents.slots[: agents.census.listed]:
        for gene in range(len(means)):
            means[gene] += agents.genomes[slot, gene]
    for gene in range(len(means)):
        means[gene] /= max(agents.census.alive, 1)
    for food in range(len(land.foods.stock)):
        chronicle.stocks[row, food] = land.foods.stock[food]
    for byte in range(chronicle.states.shape[1]):
        chronicle.states[row, byte] = land.state[byte]
    chronicle.recording.samples += 1


@inlined
def _take_frame(settings: WorldSettings, land: Land, chronicle: Chronicle) -> None:
    recording = chronicle.recording
    for y in range(settings.height):
        for x in range(settings.width):
            cell = cell_at(land, x, y)
            shown = np.int64(land.rows[cell])
            if shown == PLANT:
                shown = FOOD_FLAGS[land.food_at[cell]]
            chronicle.frames[recording.frames, y, x] = shown
    recording.frames += 1
    recording.next_frame += recording.frames_every
