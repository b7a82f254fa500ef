"""The counts of the learners with networks or tiles. `test_approximate.py` has their twins."""

from dataclasses import replace

import gymnasium
import numpy as np
import pytest

import optreward
from optreward.engine.network_settings import lacking_counts
from optreward.formulas.vocabulary import OF_VISITS
from optreward.kinds.registry import resolve
from optreward.simulators.dynamics import Spaces
from optreward.simulators.sites import grid_of
from tests.learners.scripted import FETCH, TOUCH, Scripted
from tests.learners.test_approximate_scores import IN_COPIES, LEARNERS, PPO
from tests.simulators.drift import Drift, Glide
from tests.support import TANGLE

SCRIPTED = {"domain": {"name": Scripted}}


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"lifetime.score": "test-episodes"},
        {"lifetime.score": "final", "lifetime.tests": 3},
        {"domain.tasks": FETCH, "reward.machines": TOUCH},
    ],
    ids=["life", "with tests", "with final tests", "with a machine that pauses"],
)
def test_the_same_path_is_paid_as_it_is_with_a_table(name, settings):
    formula = "visits + 10 * recency - 100 * novelty + previous(place) / 8"
    expected = optreward.history(SCRIPTED, formula, settings=settings)
    steps = optreward.history(SCRIPTED, formula, settings=settings | {"learner": LEARNERS[name]})
    assert expected["reward"].nunique() > 20
    assert np.allclose(steps["reward"], expected["reward"], atol=1e-4)


@pytest.mark.parametrize("score", ["life", "test-episodes"])
def test_tiles_without_traces_are_paid_and_act_as_q_learning_does(score):
    formula = "coin - 3 + action_novelty - action_recency / 2 + surprise / 8"
    greedy = {"epsilon": 0, "q_noise": 0, "alpha": 0.5, "gamma": 0.75, "reward_shift": -0.5}
    expected, steps = (
        optreward.history(SCRIPTED, formula, settings={"learner": learner, "lifetime.score": score})
        for learner in (greedy, greedy | {"name": "tile-q", "lam": 0})
    )
    assert expected["action"].nunique() == 9
    assert steps["action"].tolist() == expected["action"].tolist()
    assert np.allclose(steps["reward"], expected["reward"], atol=1e-4)


@pytest.mark.parametrize("name", IN_COPIES)
def test_all_copies_share_one_count_by_the_domains_sites(name):
    steps = optreward.history(TANGLE, "action_novelty", settings={"learner": IN_COPIES[name]})
    earlier = steps.groupby([steps["state"] // 2 % 4, "action"], observed=True).cumcount()
    assert np.allclose(steps["reward"], (1 + earlier) ** -0.5)


class Dials(gymnasium.Env):
    """Its two dials show more numbers than a grid would have cells."""

    observation_space = gymnasium.spaces.Box(-40, 40, (2,), np.int8)
    action_space = gymnasium.spaces.MultiDiscrete([2, 3])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.integers(-1, 2, 2).astype(np.int8), {}

    def step(self, action):
        return self.np_random.integers(-1, 2, 2).astype(np.int8), 0.0, False, False, {}


def test_whole_numbers_and_actions_with_parts_are_counted_exactly(monkeypatch):
    registered = gymnasium.envs.registration.EnvSpec("Dials-v0", Dials, max_episode_steps=9)
    monkeypatch.setitem(gymnasium.registry, registered.id, registered)
    settings = {"learner": PPO, "lifetime.steps": 200, "lifetime.score": "life"}
    steps = optreward.history("gymnasium:Dials-v0", "action_novelty", settings=settings)
    earlier = steps.groupby(
        [steps["observation"].map(tuple), steps["action"].map(tuple)]
    ).cumcount()
    assert earlier.max() > 5
    assert np.allclose(steps["reward"], (1 + earlier) ** -0.5)


@pytest.mark.parametrize("key", ["reward.formula", "reward.features"])
@pytest.mark.parametrize(
    ("domain", "name", "reason"),
    [
        (Glide, "action_novelty", "continuous, so none is ever taken twice"),
        ("gymnasium:CartPole-v1", "novelty", "2 have none, such as 'observation_1'"),
    ],
)
def test_counts_that_cannot_be_kept_are_refused(key, domain, name, reason):
    with pytest.raises(optreward.InputError, match=reason):
        resolve({"domain": {"name": domain}}, {key: name})


def test_ranges_that_a_spec_gives_are_those_of_the_grid():
    ranges = {"observation_1": [-3, 3], "observation_3": [-2, 2]}
    settings = {"learner": PPO, "domain.ranges": ranges, "reward.features": "novelty"}
    settings["lifetime"] = {"steps": 200, "score": "life"}
    steps = optreward.history("gymnasium:CartPole-v1", {"own": 0, "novelty": 1}, settings=settings)
    highs = np.array([4.8, 3, np.radians(24), 2])
    left, reached = (
        [tuple(((seen + highs) / highs * 5).clip(0, 9).astype(int)) for seen in steps[column]]
        for column in ("observation", "next_observation")
    )
    assert not steps["truncated"][:-1].any()
    visits = np.array([left[: step + 1].count(cell) for step, cell in enumerate(reached)])
    visits[steps["terminated"]] = range(steps["terminated"].sum())
    assert visits.max() > 5
    assert np.allclose(steps["reward"], (1 + visits) ** -0.5)


@pytest.mark.parametrize("name", ["deep-ppo", "dqn"])
def test_surprise_does_not_feed_the_statistics_that_scale_it(name):
    """In the units of the reward, it would grow with their deviation, and that with it."""
    settings = {"learner": IN_COPIES[name] | {"normalize": True}, "lifetime.steps": 3000}
    steps = optreward.history({"domain": {"name": Drift}}, "own + 10 * surprise", settings=settings)
    assert 1 < steps["reward"][2000:3000].mean() < 100


def spaces_of(numbers, **others):
    names = [f"x{number}" for number in range(numbers)]
    return Spaces(names, np.tile([-1.0, 1.0], (numbers, 1)), ["left", "right"], **others)


@pytest.mark.parametrize(("numbers", "cells"), [(1, 10), (6, 10), (7, 7), (12, 3), (19, 2)])
def test_a_grid_has_as_many_cells_as_its_limit_allows(numbers, cells):
    grid = grid_of(spaces_of(numbers))
    assert grid.size == cells**numbers
    assert grid.cell(np.full(numbers, -5)) == (0,) * numbers
    assert grid.cell(np.ones(numbers)) == (cells - 1,) * numbers
    assert not lacking_counts(spaces_of(numbers))


def test_the_state_of_a_machine_is_no_part_of_a_site():
    grid = grid_of(spaces_of(5, without_machine=spaces_of(2)))
    assert grid.cell([0, 1, 1, 0, 0]) == grid.cell([0, 1, 0, 0, 1]) == (5, 9)
    four = spaces_of(1, categories=4, first_category=-2)
    assert [grid_of(four).cell(category) for category in (-2, 1)] == [(0,), (3,)]
    grid = grid_of(spaces_of(1, categories=12, without_machine=four))
    assert [grid.cell(category) for category in (2, 3, 11)] == [(0,), (1,), (3,)]


def test_what_cannot_be_counted_is_lacking_with_its_reason():
    endless = replace(spaces_of(2), ranges=np.array([[0, 1], [0, np.inf]]))
    assert lacking_counts(endless).keys() == set(OF_VISITS)
    assert "domain.ranges = { x1 = " in lacking_counts(endless)["novelty"]
    assert "20 numbers" in lacking_counts(spaces_of(20))["visits"]
    assert not lacking_counts(spaces_of(200, whole_numbers=True))
    continuous = lacking_counts(spaces_of(2, limits=np.ones((2, 2))))
    assert continuous.keys() == {"action_recency", "action_novelty"}
