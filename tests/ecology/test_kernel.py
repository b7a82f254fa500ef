import numpy as np
import pytest

from domains.hazard import Hazard
from domains.sharing import Sharing
from optreward.ecology import layout, tables
from optreward.ecology.keys import EVENTS as EVENTS_OF_ALL
from optreward.ecology.world import EcologyWorld, empty_log
from tests.ecology import twin_minds
from tests.ecology.meddling import MEDDLED_WORLD
from tests.ecology.twin import SPECIES, Twin
from tests.ecology.worlds import FOODS, FOREVER, LIVELY, setup

EVENTS = {"birth_reward": 10, "meal_reward": 1, "wound_reward": -1, "nearness_reward": 0.1}
OPTIONS = {
    "plain": {},
    "alarm calls": {"alarm_calls": True},
    "typed vision": {"typed_vision": True},
    "event rewards added": EVENTS,
    "event rewards alone": {**EVENTS, "evaluation": False},
    "adaptive carnivores": {
        "adaptive_carnivores": True,
        "carnivore_breeds_at": 10,
        "carnivore_limit": 9,
    },
    "foods and seasons": {"foods": FOODS, "season": 30},
    "evolved rewards": {
        "evolved_rewards": [*EVENTS_OF_ALL, "plant"],
        "event_rewards": {"move": -0.1},
        "mutation_df": 1.5,
    },
    "an end to arrivals": {"carnivores": 0, "carnivore_every": 5, "carnivores_until": 10},
    "given weights": {"founder_weights": {"health_norm": 1, "energy_norm": 2}},
}
EVERYTHING = {key: value for option in OPTIONS.values() for key, value in option.items()}


def ground_of(twin):
    ground = np.zeros((twin.e.height, twin.e.width), np.uint8)
    corpses = {"agent": layout.AGENT_CORPSE, "carnivore": layout.CARNIVORE_CORPSE}
    for flags in (
        dict.fromkeys(twin.walls, layout.WALL),
        dict.fromkeys(twin.trees, layout.TREE),
        dict.fromkeys(twin.plants, layout.PLANT),
        {cell: corpses[species] for cell, (species, _) in twin.corpses.items()},
        {each.cell: layout.AGENT for each in twin.alive("agent")},
        {each.cell: layout.CARNIVORE for each in twin.alive("carnivore")},
        {cell: layout.CALLER for cell in twin.creatures if twin.is_calling(cell)},
    ):
        for (x, y), flag in flags.items():
            ground[y, x] |= flag
    return ground


def assert_same_state(world, twin):
    state, shift, width = world.snapshot(), world.setup.shift, world.setup.genes.width
    np.testing.assert_array_equal(state["ground"], ground_of(twin))
    assert state["tally"].item() == (
        twin.step,
        len(twin.plants),
        len(twin.trees),
        len(twin.corpses),
        twin.full_steps,
    )
    corpses = {(energy, y << shift | x) for (x, y), (_, energy) in twin.corpses.items()}
    foods = list(twin.foods)
    assert world.land.foods.stock.tolist() == list(map(twin.stock, foods))
    assert all(foods[world.land.food_at[y << shift | x]] == f for (x, y), f in twin.plants.items())
    assert set(state["corpses"].tolist()) == corpses
    for species in SPECIES:
        alive = twin.alive(species)
        bodies = [
            (each.energy, each.health, each.cell[1] << shift | each.cell[0]) for each in alive
        ]
        assert state[f"{species} bodies"][["energy", "health", "cell"]].tolist() == bodies
        for numbers, each in zip(state[f"{species} minds"], alive, strict=True):
            if each.mind:
                rows = numbers[width : 5 * width].reshape(4, width)
                assert (rows[: len(twin.outputs), : len(twin.inputs)] == each.mind.weights).all()


def assert_same_lineage(world, twin):
    state, genes = world.snapshot(), world.setup.genes.names
    for species, log in zip(SPECIES, world.logs, strict=True):
        everyone = twin.everyone[species]
        dead = (array[: log.written[0]] for array in log[:3])
        living = (state[f"{species} {key}"] for key in ("rows", "genomes", "from_mate"))
        found = [*zip(*dead, strict=True), *zip(*living, strict=True)]
        assert sorted(row["id"] for row, _, _ in found) == list(range(len(everyone)))
        for row, genome, from_mate in found:
            each = everyone[row["id"]]
            assert row[["parent", "mate", "born", "died", "cause"]].item() == (
                each.parent.id if each.parent else -1,
                each.mate.id if each.mate else -1,
                each.born,
                each.died or -1,
                tables.causes_in(twin.e).index(each.cause) if each.cause else -1,
            )
            if each.mind:
                assert dict(zip(genes, genome, strict=True)) == each.genome
                assert set(np.compress(from_mate, genes)) == each.from_mate


def race(strategy, learner, steps=70, pool=None, interpreted=False, **settings):
    """Step the kernel and the twin side by side, and return the twin."""
    start = setup(strategy, learner, pool=pool, **{**LIVELY, **settings})
    ecology = start.ecology
    genomes = [] if pool is None else [dict(zip(start.genes.names, g, strict=True)) for g in pool]
    rules = ecology.rules(**ecology.rule_settings) if start.rules else None
    twin = Twin(ecology, strategy, learner, start.learner_settings, start.key, genomes, rules)
    world = EcologyWorld(start)
    if interpreted:
        world.rules.interpret()
    world.logs = tuple(empty_log(20_000, lives.genomes.shape[1]) for lives in world.lives)
    assert_same_state(world, twin)
    while not world.has_ended(steps):
        world.advance(world.step + 1, FOREVER)
        twin.advance()
        assert_same_state(world, twin)
    assert_same_lineage(world, twin)
    assert len(twin.everyone["agent"]) > ecology.agents
    return twin


@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize("learner", twin_minds.LEARNERS)
def test_the_twin_equals_the_kernel_for_each_learner_and_option(learner, option):
    assert race("ERL", learner, **OPTIONS[option]).step > 40


@pytest.mark.parametrize("strategy", ["E", "L", "F", "B"])
def test_the_twin_equals_the_kernel_under_each_strategy_with_all_options(strategy):
    race(strategy, "reinforce", **{**EVERYTHING, "evaluation": True})


def test_the_twin_equals_the_kernel_through_every_cause_of_death():
    twin = race("ERL", "q-learning", 200)
    assert {each.cause for each in twin.everyone["agent"]} == {None, *layout.CAUSES}
    assert any(each.from_mate for each in twin.everyone["agent"])
    assert any(each.parent for each in twin.everyone["carnivore"])


def test_the_twin_equals_the_kernel_with_whole_genomes_given():
    pool = np.random.default_rng(0).normal(size=(3, 40)).astype(np.float32)
    twin = race("L", "q-learning", pool=pool, founder_weights={"in_tree": 0})
    assert {each.genome["bias"] for each in twin.everyone["agent"]} == set(pool[:, 7])


@pytest.mark.parametrize(
    "settings",
    [
        {"width": 48, "height": 34, "agents": 70, "plants": 400, "plant_growth": 0.4},
        {"width": 60, "height": 30, "agent_sight": 19, "carnivore_sight": 17, "plant_cover": 0.03},
        {"agent_sight": 1, "carnivore_sight": 1, "mate_distance": 9, "corpse_energy": 0},
        {"agent_limit": 31, "walls": 0.3, "alarm_calls": True, "alarm_distance": 11},
    ],
    ids=["roomy", "far-sighted", "short-sighted", "hemmed in"],
)
def test_the_twin_equals_the_kernel_in_other_worlds(settings):
    race("ERL", "reinforce", 40, **settings)


def test_the_twin_equals_the_kernel_in_a_full_world():
    assert race("ERL", "crbp", 40, plant_least=1000, plant_growth=0.9, plant_cover=1).full_steps


def test_the_twin_equals_the_kernel_in_a_nearly_full_world():
    race(
        "ERL",
        "reinforce",
        40,
        plant_least=335,
        agent_limit=32,
        carnivore_every=2,
        carnivore_limit=9,
    )


@pytest.mark.parametrize(
    "foods",
    [{"plant": {"harm": 2}}, {"husk": FOODS["husk"]}, {"plant": {"look": "leaf"}, **FOODS}],
    ids=["a harmful plant", "no look of its own", "no look of a plant"],
)
def test_the_twin_equals_the_kernel_with_other_foods(foods):
    twin = race("ERL", "q-learning", foods=foods, evolved_rewards=[*foods, "nearness"], season=9)
    harmful = {name for name, food in foods.items() if food.get("harm")}
    assert harmful <= {each.cause for each in twin.everyone["agent"]}


@pytest.mark.parametrize("interpreted", [False, True], ids=["compiled", "in Python"])
def test_the_twin_equals_the_kernel_under_rules_that_reach_across_the_world(interpreted):
    twin = race("ERL", "reinforce", 50, interpreted=interpreted, **MEDDLED_WORLD)
    assert twin.step == 50 and twin.ruling.world.state.falls > 5
    assert any(each.died == each.born for each in twin.everyone["agent"])


def test_the_twin_equals_the_kernel_under_the_example_rules():
    twin = race("ERL", "q-learning", rules=Sharing, event_rewards={"gave": 1, "received": -1})
    assert twin.ruling.world.state.gifts > 5
    twin = race("ERL", "q-learning", rules=Hazard, rule_settings={"fertile_at": 7, "life_scale": 9})
    assert "rule" in {each.cause for each in twin.everyone["agent"]}


def test_the_exponential_is_accurate():
    powers = np.linspace(-40, 0, 4001, dtype=np.float32)
    np.testing.assert_allclose(list(map(twin_minds.exp, powers)), np.exp(powers), rtol=1e-5)
