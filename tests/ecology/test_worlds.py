"""Foods, seasons, evolved rewards and heavy tails, as a user sets them."""

import numpy as np
import pytest
from scipy import stats

import optreward
from optreward.ecology import layout
from optreward.kinds.registry import resolve
from tests.ecology.worlds import FOODS, SMALL_RUN

RICH = {**SMALL_RUN, "domain.foods": FOODS, "domain.evolved_rewards": ["poison", "move"]}


def test_a_rich_world_resumes_and_reruns_from_its_own_spec():
    settings = {**RICH, "domain.season": 40, "domain.foods.plant": {"energy": 4, "peak": 0.2}}
    whole = optreward.evolve(settings=settings, out="whole")
    optreward.evolve(settings={**settings, "evolution.steps": 77}, out="parts")
    for run in (
        optreward.evolve(settings=settings, out="parts"),
        optreward.evolve("whole/spec.toml"),
    ):
        assert run.lineage.equals(whole.lineage) and run.series.equals(whole.series)
    assert whole.record["spec"]["domain"]["plant_energy"] == 4
    assert {"poison_reward", "visual_N_poison"} <= set(whole.lineage)
    assert "visual_N_husk" not in whole.lineage and "poison" in set(whole.lineage["cause"])
    assert whole.series.filter(like="cells_of_").sum(axis=1).equals(whole.series["plants"])


def test_foods_in_another_order_are_another_run():
    optreward.evolve(settings=RICH, out="run")
    with pytest.raises(optreward.InputError, match="order of foods"):
        optreward.evolve(
            settings={**RICH, "domain.foods": dict(reversed(FOODS.items()))}, out="run"
        )


def test_new_genes_change_no_other_draw():
    plain = optreward.evolve(settings={**SMALL_RUN, "evolution.strategies": "B"}).lineage
    more = {"domain.evolved_rewards": ["move"], "domain.foods.plant.look": "leaf"}
    wider = optreward.evolve(settings={**SMALL_RUN, "evolution.strategies": "B", **more}).lineage
    assert wider[plain.columns].astype({"cause": object}).equals(plain.astype({"cause": object}))


def test_growth_follows_the_seasons():
    """Nothing is eaten and few cells fill, so each season's growth is its share of the year's."""
    still = {
        "agents": 1,
        "agent_upkeep": 0,
        "agent_move_cost": 0,
        "wall_damage": 0,
        "carnivores": 0,
    }
    still |= {"carnivore_every": 0, "trees": 0, "tree_least": 0, "tree_growth": 0, "plants": 0}
    still |= {"plant_least": 0, "plant_growth": 0, "width": 400, "height": 400, "season": 40}
    still |= {"foods": {"late": {"look": "plant", "growth": 0.0005, "start": 0, "peak": 0.25}}}
    run = optreward.evolve(
        {"domain": {"name": "ecology", **still}}, settings={"evolution.steps": 40}
    )
    grown = np.diff(run.series.groupby("step")["cells_of_late"].sum())
    chances = 1 + np.cos(2 * np.pi * (np.arange(1, 41) / 40 - 0.25))
    expected = chances.reshape(4, 10).sum(axis=1) * 0.0005 * 0.98 * 398**2 * 8
    assert (abs(grown - expected) < 4 * np.sqrt(expected) + 0.02 * expected).all()


def test_no_carnivore_arrives_after_the_last_step_for_it():
    inert = {
        "carnivores": 0,
        "carnivore_upkeep": 0,
        "carnivore_move_cost": 0,
        "carnivore_damage": 0,
    }
    inert |= {"carnivore_bite": 0, "agent_damage": 0, "carnivore_every": 10, "carnivores_until": 30}
    run = optreward.evolve(
        {"domain": {"name": "ecology", **inert}}, settings={"evolution.steps": 90}
    )
    assert set(run.replicates["carnivores"]) == {3}


@pytest.mark.parametrize("degrees", [1, 2.5])
def test_mutations_follow_students_t(degrees):
    settings = {"domain.mutation_df": degrees, "domain.mutation": 1, "domain.mate_distance": 0}
    lives = optreward.evolve(settings={**SMALL_RUN, **settings}).table("lineage", "ERL", 0)
    lives = lives.set_index("id")
    children = lives.dropna(subset="parent")
    genes = ["bias", "in_tree", "visual_N"]
    changes = (children[genes].to_numpy() - lives.loc[children["parent"], genes].to_numpy()) / 0.05
    assert stats.kstest(changes.ravel(), stats.t(degrees).cdf).pvalue > 0.001
    assert stats.kstest(changes.ravel(), "norm").pvalue < 0.001


def test_a_search_chooses_the_founders_value_of_an_evolved_reward():
    problem = resolve("ecology", {**RICH, "domain.event_rewards": {"husk": 0}}).problem
    terms = problem.ecology.terms
    assert terms[-4:] == ["nearness", "move", "poison", "husk"]
    setup = problem.setup(np.array([*range(len(terms)), 0.1, 0.1, 0.9]), "test", 0)
    genomes = setup.start()["agent genomes"]
    assert set(genomes[:, setup.genes.names.index("poison_reward")]) == {terms.index("poison")}
    assert setup.ecology.event_rewards == {"move": 0, "poison": 0, "husk": terms.index("husk")}


def test_evolved_rewards_are_evaluated_and_found_new_worlds():
    evolved = optreward.evolve(settings={**RICH, "domain.event_rewards": {"move": 2}})
    scored = optreward.evaluate("ecology", evolved, lifetimes=2, settings=RICH).candidates
    means = evolved.survivors.groupby("replicate")["move_reward"].mean()
    assert scored["move"].tolist() == pytest.approx((means + 2).tolist())
    heirs = optreward.evolve(settings={**RICH, "domain.founders_from": evolved.folder}).lineage
    assert set(heirs.query("born == 0")["poison_reward"]) <= set(evolved.survivors["poison_reward"])


def test_frames_and_the_replay_tell_the_foods_apart():
    run = optreward.evolve(settings={**RICH, "evolution.frames": 1})
    (frame,) = run.frames("ERL", 0)[1]
    assert [(frame == flags).sum() for flags in layout.FOOD_FLAGS[:3]] == [100, 20, 5]
    assert "poison_reward" in optreward.replay(run, steps=9).read_text("utf-8")


@pytest.mark.parametrize(
    ("domain", "words"),
    [
        ({"foods": {"poison": {"hurm": 1}}}, "Did you mean 'domain.foods.poison.harm'"),
        ({"foods": {"poison": {"harm": -1}}}, "domain.foods.poison.harm = -1"),
        ({"foods": ["poison"]}, "a table for each food"),
        ({"foods": {"red berry": {}}}, "one word"),
        ({"foods": {"a": {"look": "wall"}}}, "cannot name a food or a look"),
        ({"foods": {"move": {}}}, "'move' is taken"),
        ({"foods": {f"f{n}": {} for n in range(9)}}, "past the limit of 9"),
        ({"foods": {"a": {"start": 10_000}}}, "cells without wall"),
        ({"foods": {"plant": {"energy": 1}}, "plant_energy": 2}, "differ"),
        ({"evolved_rewards": ["meals"]}, "Did you mean 'meal'"),
        ({"evolved_rewards": ["meal", "meal"]}, "listed once"),
        ({"event_rewards": {"meal": 1}}, "domain.meal_reward"),
        ({"founder_weights": {"move_reward": 1}}, "unknown"),
        ({"rule_settings": {"a": 1}}, "needs domain.rules"),
        ({"mutation_df": 0.5}, "lower limit of 1"),
    ],
)
def test_a_world_that_cannot_be_is_refused(domain, words):
    with pytest.raises(optreward.InputError, match=words):
        resolve({"domain": {"name": "ecology", **domain}})
