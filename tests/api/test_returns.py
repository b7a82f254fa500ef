"""Scoring by the return of an episode, which is the default for Gymnasium's episodic tasks."""

import gymnasium
import numpy as np
import pytest

import optreward
from optreward import Domain, InputError, Outcome
from optreward.domains import returns
from optreward.domains.lifetime import Lifetime
from optreward.planning import fitness_bounds
from optreward.problems.interface import Unit
from tests.planted import REWARDS, Corridor
from tests.support import TANGLE, assert_parts_agree, study

CLIFF = "gymnasium:CliffWalking-v1"
EPISODES = {"lifetime.score": "episodes"}


class Walk(gymnasium.Env):
    """Each step costs 1, and the last of `length` steps forward ends an episode, if it `ends`."""

    def __init__(self, length=5, ends=True, table=True):
        self.observation_space = gymnasium.spaces.Discrete(length)
        self.action_space = gymnasium.spaces.Discrete(2)
        self.moves = {
            cell: {
                0: [(1.0, cell, -1, False)],
                1: [(1.0, (cell + 1) % length, -1, ends and cell + 1 == length)],
            }
            for cell in range(length)
        }
        if table:
            self.P = self.moves
            self.initial_state_distrib = np.eye(length)[0]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = 0
        return self.cell, {}

    def step(self, action):
        ((_, self.cell, reward, terminated),) = self.moves[self.cell][action]
        return self.cell, reward, terminated, False, {}


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("Walk-v0", Walk)
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)


def walk(**options):
    return {"domain": {"name": "gymnasium:Walk-v0", "options": options}}


class Gamble(Domain):
    """Half of all episodes end at once with nothing. The rest take ten steps, and gain 1."""

    actions = ("wait",)
    terms = events = ("won",)
    fitness = fitness_reward = {"won": 1}

    def starts(self, environment):
        return [0]

    def step(self, environment, state, action, phase):
        if state == 0:
            yield Outcome(0.5, 0, term={}, terminal=True)
            yield Outcome(0.5, 1, term={})
        elif state < 9:
            yield Outcome(1, state + 1, term={})
        else:
            yield Outcome(1, 0, ["won"], "won", terminal=True)


def mean_return(steps, limit, ends):
    """The score, from a history, as the manual puts it."""
    by_bin = {}
    for _, episode in steps.groupby("episode"):
        first, last = (sum(end <= step for end in ends) for step in episode.index[[0, -1]])
        if first == last and (episode["terminated"].any() or len(episode) == limit):
            by_bin.setdefault(first, []).append(episode["raw_fitness"].sum())
    assert len(by_bin) == len(ends)
    return np.mean([np.mean(each) for each in by_bin.values()])


def test_the_default_search_of_the_cliff_gives_a_winner_that_arrives():
    small = {"lifetime.steps": 20_000, "search.confirm": 24, "search.explain": 0}
    run = optreward.search(CLIFF, settings=small)
    late = optreward.history(run).tail(2000)
    assert late["terminated"].sum() > 20 * late["truncated"].sum()
    assert run.summary["ceiling"] == -13
    assert "in an episode of at most 100 steps" in (run.folder / "report.html").read_text("utf-8")


def test_the_sum_over_life_is_still_to_be_had():
    run = optreward.evaluate(CLIFF, lifetimes=1, settings={"lifetime.score": "life"})
    steps = optreward.history(run)
    assert run.candidates["mean"][0] == steps["raw_fitness"].sum() < -75_000
    assert not steps["truncated"][:-1].any()


@pytest.mark.parametrize(
    ("spec", "settings", "score", "limit"),
    [
        ("gymnasium:FrozenLake-v1", {}, "episodes", 100),
        ("gymnasium:CliffWalkingSlippery-v1", {}, "episodes", 200),
        (CLIFF, {"lifetime.episode": 30}, "episodes", 30),
        (CLIFF, {"fitness.range": [-10_000, 0]}, "episodes", 100),
        (CLIFF, {"lifetime.episode": None}, "life", None),
        (CLIFF, {"fitness.counts": lambda counts: counts["fitness"].sum(axis=1)}, "life", None),
        (CLIFF, {"learner.name": "dqn"}, "final", 100),
        (CLIFF, {"learner.name": "dqn", "lifetime.score": "life"}, "life", None),
        (CLIFF, {"learner.name": "dqn", "domain.state_terms": False}, "final", 100),
        (walk(length=200), {}, "episodes", 500),
        (walk(ends=False), {}, "life", None),
        (walk(table=False), {}, "final", 1000),
        (walk(table=False, length=600), {}, "final", 3000),
    ],
)
def test_the_score_and_the_time_limit_suit_the_environment(spec, settings, score, limit):
    lifetime = study(spec, settings).lifetime
    assert (lifetime.score, lifetime.episode) == (score, limit)


@pytest.mark.parametrize(
    ("spec", "reward", "settings"),
    [
        (CLIFF, None, {"lifetime.steps": 2345}),
        (CLIFF, None, {"lifetime.steps": 60}),
        (CLIFF, None, {"lifetime.steps": 150}),
        (CLIFF, {"formula": "step_minus_100 * -9 - 1 / (1 + visits)"}, {"lifetime.steps": 900}),
        (Corridor, REWARDS["guided"], {"lifetime.window": 5, "lifetime.bins": 7}),
        (TANGLE, None, {"lifetime.episode": 7, "domain.ending": 0.2}),
        ("office", None, {"domain.tasks": "coffee", "lifetime": {"steps": 4000, "episode": 90}}),
    ],
)
def test_fitness_equals_that_of_the_histories_and_of_the_curves(spec, reward, settings):
    run = optreward.evaluate(spec, reward, lifetimes=3, settings=settings | EPISODES)
    lifetime = Lifetime(**run.record["spec"]["lifetime"])
    for number, curve in run.events.groupby("lifetime"):
        steps = optreward.history(run, lifetime=number)
        expected = mean_return(steps, min(lifetime.episode, lifetime.steps), curve["step"])
        assert run.lifetimes["fitness"][number] == pytest.approx(expected)
        assert steps["fitness"].sum() == pytest.approx(expected)
        assert curve["fitness"].sum() == pytest.approx(expected)
        assert (curve["episode_fitness"] / curve["episodes"]).mean() == pytest.approx(expected)


def test_a_lifetime_is_the_same_in_pieces_and_without_detail():
    class Uneven(Corridor):
        fitness = {"arrivals": 1.1, "coins": 0.07}

    made = study(Uneven, EPISODES | {"lifetime.window": 3})
    candidates = made.space.with_settings(np.array([[1, 0, -0.01, 0.1, 0], [1, 0.5, 0, 0, 0]]))
    whole = Unit(candidates, "packing", range(20), detailed=True)
    expected = made.problem.run(whole, 10**12).arrays
    assert_parts_agree(made.problem, whole, expected, ([1], range(3, 6), 77))
    plain = Unit(candidates, "packing", range(20))
    assert_parts_agree(made.problem, plain, expected, ([0, 1], range(20), 5000))


@pytest.mark.parametrize("steps", [10, 11, 25, 200])
def test_neither_long_nor_unfinished_episodes_bias_it(steps):
    settings = EPISODES | {"lifetime.steps": steps, "lifetime.episode": 10}
    run = optreward.evaluate(Gamble, lifetimes=20_000, settings=settings)
    found = run.candidates.iloc[0]
    assert run.summary["ceiling"] == 0.5
    assert abs(found["mean"] - 0.5) < 3.5 * found["sd"] / np.sqrt(20_000)


def test_many_short_episodes_count_only_for_the_time_that_they_take():
    lengths = [1] * 100 + [50] * 18
    last = np.isin(np.arange(1, 1001), np.cumsum(lengths))
    shares = returns.shares(last, last, 50, Lifetime(steps=1000, bins=10).bin_ends())
    assert shares[:100].sum() == pytest.approx(0.1)


def test_the_ceiling_of_final_tests_is_the_best_return():
    assert study(CLIFF, {"learner.name": "dqn", "domain.state_terms": False}).ceiling().value == -13


@pytest.mark.parametrize(
    ("spec", "settings", "ends"),
    [
        (CLIFF, {}, (-10_000, -13)),
        (CLIFF, {"lifetime.episode": 12}, (-1200, -12)),
        (CLIFF, {"learner.name": "dqn", "domain.state_terms": False}, (-10_000, -13)),
        ("gymnasium:FrozenLake-v1", {}, (0, 1)),
        ("gymnasium:Taxi", {}, (-2000, 15)),
        (walk(ends=False), EPISODES | {"lifetime.episode": 30}, (-30, -30)),
    ],
)
def test_the_range_is_that_of_the_worst_and_the_best_episode(spec, settings, ends):
    low, high = study(spec, settings).deal("test").fitness_bounds
    assert (low.item(), high.item()) == ends


def test_the_range_still_holds_where_an_episode_is_too_long_to_follow(monkeypatch):
    monkeypatch.setattr(fitness_bounds, "MAX_WORK", 10_000)
    low, high = study(CLIFF).deal("test").fitness_bounds
    assert low.item() == -10_000
    assert -13 < high.item() < 0


@pytest.mark.parametrize(
    ("spec", "settings", "message"),
    [
        ("hungry-thirsty", {}, "needs episodes"),
        (Corridor, {"fitness.counts": len}, "both say what fitness is"),
        ("office", {}, "several tasks"),
    ],
)
def test_what_cannot_be_scored_so_is_refused(spec, settings, message):
    with pytest.raises(InputError, match=message):
        study(spec, settings | EPISODES)
