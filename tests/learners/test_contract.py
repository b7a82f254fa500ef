"""What every learner must do. Most cases have nine actions, so that a kernel compiles once."""

import pickle

import numpy as np
import pytest

import optreward
from optreward import Machine
from optreward.learners.catalogue import learners
from optreward.problems.interface import Unit
from optreward.searches.interface import methods
from tests.support import TANGLE, assert_parts_agree, study

TASK = Machine([(0, 1, "p&q", 0), (0, 0, "!p|!q", 0), (1, 2, "p&q", 1), (1, 1, "!p|!q", 0)], 0, [2])
NETWORK = {"net_arch": [16], "learning_rate": 0.01}
BRISK = {
    "deep-ppo": NETWORK | {"n_steps": 64, "n_epochs": 3},
    "dqn": NETWORK | {"target_update_interval": 50},
}
"""The networks' defaults are for far longer lives."""


@pytest.fixture(params=learners())
def settings(request):
    learner = {f"learner.{key}": value for key, value in BRISK.get(request.param, {}).items()}
    return {"domain.tasks": TASK, "learner.name": request.param, "lifetime.episode": 20, **learner}


@pytest.fixture
def made(settings):
    """Its terms: meeting p and q, not meeting them, and the same for the second time."""
    return study(TANGLE, {**settings, "lifetime.steps": 4000})


def unit_of(made, *rewards):
    return Unit(made.space.with_settings(np.array(rewards, float)), "contract", range(24))


def test_it_learns_what_it_is_paid_for(made):
    unit = unit_of(made, (0.5, -0.1, 1, -0.1), (-1, 0.1, -1, 0.1))
    helped, misled = made.problem.run(unit, 10**12).arrays["fitness"].mean(axis=1)
    assert helped > 100 + 1.5 * misled


@pytest.mark.parametrize("learner", ["q-learning", "crm", "qrm", "hrm"])
def test_the_learners_of_office_fetch_coffee_when_paid_to(learner):
    made = study("office", {"domain.tasks": "coffee", "learner.name": learner})
    unit = unit_of(made, (0.1, 0, 1, 0), (-2, 1, -2, 1))
    helped, misled = made.problem.run(unit, 10**9).arrays["fitness"].mean(axis=1)
    assert helped > 1000 + 10 * misled


@pytest.mark.parametrize("score", ["test-episodes", "final"])
def test_every_packing_and_interruption_gives_the_same_bits(settings, score):
    settings |= {"lifetime.score": score, "learner.gamma": [0.5, 0.9]}
    settings["reward.features"] = ["novelty"]
    if learners()[settings["learner.name"]].approximates and score == "test-episodes":
        settings |= {"lifetime.score": "final", "reward.features": [], "reward.delayed": True}
    made = study(TANGLE, settings)
    rewards = np.random.default_rng(0).uniform(-1, 1, (9, len(made.space.terms)))
    whole = Unit(made.space.with_settings(rewards), "packing", range(3, 8), detailed=True)
    expected = made.problem.run(whole, 10**12).arrays
    assert len(np.unique(expected["fitness"])) > 5
    parts = ([5], range(5), 10**12), (range(2, 13), range(1, 5), 20_000)
    assert_parts_agree(made.problem, whole, expected, *parts)


@pytest.mark.parametrize("method", methods())
def test_every_search_finds_a_winner_whose_lifetimes_can_be_lived_again(settings, method):
    search = {"method": method, "lifetimes": 4, "confirm": 4, "explain": 2, "budget": 60_000}
    settings |= {"search": search, "lifetime.bins": 2}
    if methods()[method].reads == "values":
        settings["reward.values"] = [-0.1, 1]
    learner = learners()[settings["learner.name"]]
    if methods()[method].needs_formulas:
        if learner.reads_machines or learner.adapts_reward:
            reason = "adapts the weights" if learner.adapts_reward else "would have paid"
            with pytest.raises(optreward.InputError, match=reason):
                optreward.search(TANGLE, settings=settings)
            return
        settings["domain.tasks"] = None
    run = optreward.search(TANGLE, settings=settings, workers=1)
    for name, fitness in run.lifetimes.query("lifetime == 2")[["candidate", "fitness"]].to_numpy():
        steps = optreward.history(run, name, lifetime=2)
        assert (len(steps), steps["fitness"].sum()) == (300, fitness)
        assert np.isfinite(steps[["value", "td_error", "advantage"]]).all(axis=None)
    assert run.lifetimes["fitness"].max() > 0


def test_a_feature_of_history_adds_to_its_reward(settings):
    settings["reward.features"] = "action_novelty"
    steps = optreward.history(TANGLE, (0, 0, 0, 0, 0.5), settings=settings)
    sites = steps["state"] // 2 % 4
    expected = 0.5 / np.sqrt(1 + steps.groupby([sites, "action"], observed=True).cumcount())
    same = np.isclose(steps["reward"] % 1, expected, atol=0.02)  # HRM's options add 1.
    if learners()[settings["learner.name"]].adapts_reward:
        same = same[:10]
    assert same.all()


def test_its_problem_travels_by_pickle_and_fills_its_blank(made):
    unit = unit_of(made, (0, 0, 1, 0))
    here = made.problem.run(unit, 10**12)
    there = pickle.loads(pickle.dumps(made.problem)).run(unit, 10**12)
    assert here.steps == there.steps == here.arrays["steps"].sum()
    for name, blank in made.problem.blank(unit).items():
        assert there.arrays[name].shape == blank.shape
        assert np.array_equal(here.arrays[name], there.arrays[name])


def test_overflow_is_reported_as_nan(made):
    fitness = made.problem.run(unit_of(made, (3e38,) * 4, (0, 0, 1, 0)), 10**12).arrays["fitness"]
    assert np.isnan(fitness[0]).all() != made.learner.adapts_reward  # That one clips.
    assert np.isfinite(fitness[1]).all()


MIXED = {
    "q-learning": {"epsilon": [0.1, 0.4], "q_init": [0, 1]},
    "sarsa": {"lam": [0, 0.9], "traces": ["replacing", "accumulating"]},
    "reinforce": {"batch": [3, 50], "baseline": [True, False]},
    "ppo": {"batch": [7, 40], "epochs": [1, 3]},
}


@pytest.mark.parametrize("learner", MIXED)
@pytest.mark.parametrize("rewards", [8, 4, 3], ids=["one lifetime a pack", "two", "uneven"])
def test_agents_in_full_packs_live_as_they_do_alone(learner, rewards):
    settings = {"learner": {"name": learner, **MIXED[learner]}, "lifetime.episode": 90}
    made = study("hungry-thirsty", {**settings, "domain.size": 4, "lifetime.steps": 2000})
    candidates = made.space.with_settings(np.random.default_rng(0).uniform(-1, 1, (rewards, 4)))
    whole = Unit(candidates, "contract", range(4), detailed=True)
    expected = made.problem.run(whole, 10**12).arrays
    alone = [([row], range(row % 4, row % 4 + 1), 10**12) for row in range(len(candidates))]
    assert_parts_agree(made.problem, whole, expected, *alone)
    assert len(np.unique(expected["policy"][:, 0], axis=0)) > len(candidates) / 2
