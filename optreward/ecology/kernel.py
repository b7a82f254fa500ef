"""The steps of the ecology, rule by rule, as its reference page has them. They count from 1."""

from optreward.ecology import growth, recording, turns
from optreward.ecology.hooks import defines, mourn, run_method
from optreward.ecology.land import NOWHERE, free_cell
from optreward.ecology.layout import (
    AGENTS,
    ARRIVAL,
    CARNIVORES,
    EACH_STEP,
    ON_ACT,
    ON_BIRTH,
    SENSE,
    WANTS_CHILD,
    Chronicle,
    Land,
    Lives,
    Scratch,
    Species,
)
from optreward.ecology.payments import pay_for_rules_events
from optreward.ecology.records import Records, WorldSettings
from optreward.ecology.reproduction import arrive, breed
from optreward.numerics.kernels import Kernel, inlined
from optreward.numerics.references import by_reference
from optreward.numerics.streams import draw

HITS_A_TURN = 10  # of growth, which take as long as a creature's turn
CELLS_A_TURN = 50  # in a pass over a crowded world


def _advance(
    settings: WorldSettings,
    genes: Records,
    blocks: tuple[int, ...],
    whole_land: Land,
    species: tuple[Species, Species],
    lives: tuple[Lives, Lives],
    whole_scratch: Scratch,
    logs: tuple[Lives, Lives],
    whole_chronicle: Chronicle,
    until: int,
    allowance: int,
) -> int:
    """Step until extinction, step `until`, a full buffer or `allowance` turns. Return the turns.

    The pairs are by kind: the agents', then the carnivores'. A loop over the two is compiled once.
    """
    land = by_reference(whole_land)
    scratch = by_reference(whole_scratch)
    chronicle = by_reference(whole_chronicle)
    agents = by_reference(species[AGENTS])
    carnivores = by_reference(species[CARNIVORES])
    hooks = scratch.hooks
    spent = 0
    if land.tally.step == 0:
        recording.record(settings, land, agents, carnivores, chronicle)
    while agents.census.alive and land.tally.step < until and spent < allowance:
        if (
            hooks.failed
            or recording.chronicle_is_full(chronicle)
            or recording.log_is_full(logs[AGENTS], agents)
            or recording.log_is_full(logs[CARNIVORES], carnivores)
        ):
            break
        land.tally.step += 1
        agents.census.steps += agents.census.alive
        carnivores.census.steps += carnivores.census.alive
        spent += _cost_in_turns(settings, land, agents, carnivores)

        # Rules 1 and 2: the agents act, and then the carnivores.
        if settings.alarm_calls:
            turns.sound_alarms(settings, land, agents)
        run_method(settings, land, agents, hooks, SENSE, 0)
        if hooks.methods:
            pay_for_rules_events(agents)
        for kind in range(2):
            acting = by_reference(species[kind])
            others = by_reference(species[1 - kind])
            turns.take_turns(settings, land, kind, acting, others, scratch, blocks)
            run_method(settings, land, agents, hooks, ON_ACT if kind == AGENTS else WANTS_CHILD, 0)
        mourn(settings, land, agents, hooks)

        # Rule 3: births.
        first_newborn = agents.census.alive
        for kind in range(2):
            breeding = by_reference(species[kind])
            recording.clear_away(land, breeding, lives[kind], logs[kind], scratch.order)
            by_wish = kind == AGENTS and defines(hooks, WANTS_CHILD)
            breed(settings, land, breeding, lives[kind], genes, by_wish, scratch.order)
        run_method(settings, land, agents, hooks, ON_BIRTH, first_newborn)

        # Rule 4: things grow and decay.
        growth.decay_corpses(settings, land)
        growth.grow_foods(settings, land)
        growth.fell_trees(settings, land, agents)
        growth.grow_trees(settings, land)
        growth.top_up(settings, land)
        run_method(settings, land, agents, hooks, EACH_STEP, 0)
        mourn(settings, land, agents, hooks)
        recording.clear_away(land, agents, lives[AGENTS], logs[AGENTS], scratch.order)

        _heal(agents)
        _heal(carnivores)
        _let_carnivore_in(settings, land, carnivores, lives[CARNIVORES], genes)
        recording.record(settings, land, agents, carnivores, chronicle)
    return spent


advance = Kernel(_advance)


@inlined
def _cost_in_turns(
    settings: WorldSettings, land: Land, agents: Species, carnivores: Species
) -> int:
    """About how long the coming step takes."""
    chances = settings.tree_death + settings.tree_growth
    for food in land.foods.growth:
        chances += food.growth
    hits = int(chances * settings.open_cells)
    cost: int = 2 + agents.census.alive + carnivores.census.alive + hits // HITS_A_TURN
    if land.tally.plants + land.tally.trees + agents.census.alive > 0.9 * settings.open_cells:
        cost += settings.open_cells // CELLS_A_TURN
    return cost


@inlined
def _heal(species: Species) -> None:
    healing = species.traits.healing
    most = species.traits.health
    for slot in species.slots[: species.census.listed]:
        body = species.bodies[slot]
        body.health = min(body.health + healing, most)


@inlined
def _let_carnivore_in(
    settings: WorldSettings, land: Land, carnivores: Species, lives: Lives, genes: Records
) -> None:
    """A cell is sought in every step, so as to count the steps in which the world is full."""
    step = land.tally.step
    cell = free_cell(settings, land, draw(settings.key, step, ARRIVAL))
    if cell == NOWHERE:
        land.tally.full_steps += 1
        return
    if not settings.carnivore_every or step > settings.carnivores_until:
        return
    if step % settings.carnivore_every == 0 and carnivores.census.alive < carnivores.traits.limit:
        arrive(settings, land, carnivores, lives, genes, cell)
