import numpy as np
import pytest

import optreward
from optreward import InputError
from optreward.ecology.replicates import Replicates
from optreward.ecology.world import EcologyWorld
from optreward.execution import scheduler
from optreward.kinds.ecology.founders import evolved_rewards
from optreward.problems.interface import Unit
from tests.ecology.worlds import FOREVER, LIVELY, SMALL_RUN
from tests.support import study

BIRTH_ONLY = [0] * 7 + [10, 0, 0, 0]
HEDONIST = [0, 0, 0, 0, 0, 1, 3, 0, 1, -1, 0]
SUICIDAL = [0, 0, 0, 0, 0, -3, -3, 0, -1, 1, 0]


def test_a_candidate_is_the_founders_reward():
    problem = study("ecology", SMALL_RUN).problem
    world = EcologyWorld(problem.setup(np.array([*range(1, 12), 0.3, 0.2, 0.5]), "test", 0))
    genomes = world.snapshot()["agent genomes"]
    assert (genomes[:, :7] == range(1, 8)).all() and genomes[:, 7:].std(axis=0).min() > 0.2
    assert world.agents.payments["fixed"].tolist() == [8, 9, 10, 11, 0, 0, 0, 0]
    assert world.settings[["alpha", "epsilon", "gamma"]].item() == pytest.approx((0.3, 0.2, 0.5))


@pytest.mark.parametrize("fitness", ["births", "survival", "population"])
def test_fitness_is_read_off_the_world(fitness):
    problem = study("ecology", {**SMALL_RUN, "domain.fitness": fitness}).problem
    candidates = np.array([[*reward, 0.1, 0.1, 0.9] for reward in (HEDONIST, SUICIDAL)])
    arrays = problem.run(Unit(candidates, "test", range(3, 6), detailed=True), FOREVER).arrays
    assert arrays["steps"].min() < arrays["steps"].max() == 300
    for row, column in np.ndindex(2, 3):
        world = EcologyWorld(problem.setup(candidates[row], "test", 3 + column))
        world.advance(300, FOREVER)
        end = Replicates.outcome(world.snapshot())
        kinds = {**end, "survival": end["steps"], "population": end["agent_steps"] / 300}
        assert arrays["fitness"][row, column] == kinds[fitness]
        totals = arrays["counts"][row, column].sum(axis=0)
        assert totals.tolist() == [end["steps"], end["births"], end["agent_steps"]]


def test_scores_do_not_depend_on_workers_or_units(monkeypatch):
    def scores(workers):
        rewards = [HEDONIST, SUICIDAL, [3e38] * 11]
        harsh = {"domain.agent_upkeep": LIVELY["agent_upkeep"]}
        settings = {**SMALL_RUN, **harsh, "search.lifetimes": 24}
        return optreward.evaluate("ecology", rewards, settings=settings, workers=workers)

    whole = scores(1)
    monkeypatch.setattr(scheduler, "UNIT_STEPS", 20_000)
    pieces = scores(3)
    assert whole.summary == pieces.summary and whole.events.equals(pieces.events)
    good, bad, wild = whole.summary["candidates"]
    assert good["fitness"]["low"] > bad["fitness"]["high"] and wild["diverged"]


def test_a_search_has_the_birth_only_baseline_and_no_shifted_one():
    few = {
        "reward.values": [0],
        "reward.values.meal": [-1, 1],
        "search.confirm": 24,
        "search.explain": 0,
    }
    summary = optreward.search("ecology", settings={**SMALL_RUN, **few}).summary
    assert list(summary["baseline"]["reward"].values()) == BIRTH_ONLY
    assert summary["best"]["reward"]["meal"] == 1
    assert summary["shifted"] is summary["ceiling"] is None


def test_scores_of_shorter_worlds_are_not_reused_for_longer_ones():
    few = {**SMALL_RUN, "search.lifetimes": 3}
    optreward.evaluate("ecology", settings={**few, "evolution.steps": 20}, out="run")
    again = optreward.evaluate("ecology", settings=few, out="run")
    assert again.summary == optreward.evaluate("ecology", settings=few).summary


def test_what_evolved_is_scored_like_any_other_reward():
    evolved = optreward.evolve(settings={**SMALL_RUN, "domain.meal_reward": 2})
    candidates = optreward.evaluate("ecology", evolved, lifetimes=2, settings=SMALL_RUN).candidates
    means = evolved.survivors.groupby("replicate")["energy_norm"].mean()
    np.testing.assert_allclose(candidates["energy_norm"], means, rtol=1e-5)
    assert candidates["meal"].tolist() == [2] * len(means) != []


def test_a_setting_that_counts_stays_whole_and_another_learner_is_pointed_out(caplog):
    crbp = {**SMALL_RUN, "evolution.steps": 5, "learner.name": "crbp", "learner.repeats": [1, 20]}
    search = {
        "search.method": "cma",
        "search.generations": 1,
        "search.explain": 0,
        "search.confirm": 2,
    }
    run = optreward.search("ecology", settings={**crbp, **search, "search.lifetimes": 1})
    assert run.candidates["repeats"].nunique() > 5 and (run.candidates["repeats"] % 1 == 0).all()
    optreward.evaluate("ecology", run, lifetimes=1, settings={"evolution.steps": 5})
    assert "learner.name was 'crbp' there" in caplog.text


def test_evolved_rewards_come_from_worlds_that_selected_them():
    both, selected = (
        optreward.evolve(settings={**SMALL_RUN, "evolution.strategies": strategies})
        for strategies in (["E", "ERL"], "ERL")
    )
    assert evolved_rewards(both).equals(evolved_rewards(selected))


def test_a_search_needs_agents_that_learn():
    with pytest.raises(InputError, match="do not learn under the strategy E"):
        optreward.search("ecology", settings={"evolution.strategies": "E"})


def test_a_search_takes_one_strategy():
    with pytest.raises(InputError, match="limit of one strategy"):
        optreward.search("ecology", settings={"evolution.strategies": ["ERL", "L"]})
