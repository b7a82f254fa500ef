"""Every way of scoring, for the learners with networks or tiles."""

import numpy as np
import pandas as pd
import pytest

import optreward
from optreward import InputError
from optreward.problems.interface import Unit
from tests.learners.scripted import FETCH, TOUCH, VISIT, Scripted
from tests.simulators.drift import Drift, Glide
from tests.support import TANGLE, assert_parts_agree, study

PPO = {"name": "deep-ppo", "net_arch": [4], "n_steps": 10, "batch_size": 16, "n_epochs": 2}
DQN = {"name": "dqn", "net_arch": [4], "learning_starts": 9, "target_update_interval": 10}
TILE_Q = {"name": "tile-q"}
LEARNERS = {"deep-ppo": PPO, "dqn": DQN, "tile-q": TILE_Q}
IN_COPIES = {"deep-ppo": PPO | {"n_envs": 3}, "dqn": DQN | {"n_envs": 4}, "tile-q": TILE_Q}
DRIFT = {"domain": {"name": Drift}}


def first_candidate(experiment):
    rewards = np.linspace(-0.5, 1, len(experiment.space.terms))
    return experiment.space.with_settings(rewards[None])[:1]


def results_of(spec, settings, lifetimes=1):
    experiment = study(spec, settings)
    unit = Unit(first_candidate(experiment), "scores", range(lifetimes), detailed=True)
    return experiment.problem.run(unit, 10**12).arrays


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("score", ["life", "episodes", "test-episodes"])
@pytest.mark.parametrize(
    "tasks",
    [{}, {"domain.tasks": [FETCH, VISIT], "reward.machines": [TOUCH, VISIT]}],
    ids=["plain", "tasks"],
)
def test_the_same_path_gives_the_results_of_a_table(name, score, tasks):
    spec = {"domain": {"name": Scripted}}
    settings = {"lifetime.score": score, "lifetime.window": 5, **tasks}
    if tasks and score == "episodes":  # That score takes only one task.
        settings |= {"domain.tasks": FETCH, "reward.machines": TOUCH}
    expected = results_of(spec, settings | {"learner.name": "q-learning"})
    found = results_of(spec, settings | {"learner": LEARNERS[name]})
    assert len(np.unique(expected["pace"])) > 2
    assert found.keys() == expected.keys()
    for key in expected.keys() - {"policy"}:
        assert np.allclose(found[key], expected[key], rtol=1e-12, atol=0), key


@pytest.mark.parametrize("name", IN_COPIES)
@pytest.mark.parametrize("spec", [TANGLE, DRIFT], ids=["tabular", "stepped"])
@pytest.mark.parametrize("score", ["episodes", "test-episodes"])
def test_a_history_adds_up_to_its_fitness(name, spec, score):
    settings = {"learner": IN_COPIES[name], "lifetime.score": score, "lifetime.episode": 7}
    settings["lifetime.steps"] = 302
    run = optreward.evaluate(spec, lifetimes=2, settings=settings, workers=1)
    steps = optreward.history(spec, lifetime=1, settings=settings)
    fitness = run.lifetimes["fitness"][1]
    assert fitness != 0
    assert steps["fitness"].sum() == pytest.approx(fitness)
    assert run.events.query("lifetime == 1")["fitness"].sum() == pytest.approx(fitness)
    assert (~steps["testing"]).sum() == 302


@pytest.mark.parametrize("name", IN_COPIES)
def test_a_test_follows_each_episode_and_teaches_nothing(name):
    learner = IN_COPIES[name] | ({} if name == "tile-q" else {"normalize": True})
    settings = {"learner": learner, "lifetime.steps": 302}
    untested = optreward.history(DRIFT, settings=settings | {"lifetime.score": "life"})
    steps = optreward.history(DRIFT, settings=settings | {"lifetime.score": "test-episodes"})
    learning = steps.query("not testing").reset_index(drop=True)
    columns = ["copy", "episode", "action", "reward", "value", "td_error", "advantage"]
    pd.testing.assert_frame_equal(learning[columns], untested[columns].reset_index(drop=True))

    ends = steps["terminated"] | steps["truncated"]
    episodes = learning.groupby(["copy", "episode"])
    is_whole = episodes["terminated"].any() | episodes["truncated"].any()
    cut_steps = episodes.size()[~is_whole].sum()
    assert (ends & steps["testing"]).sum() == is_whole.sum() + np.ceil(cut_steps / 7)
    tests_due = (ends & ~steps["testing"]).cumsum() - (ends & steps["testing"]).cumsum()
    first_copy_learns = (steps["copy"] == 0) & ~steps["testing"]
    assert not tests_due.shift(fill_value=0)[first_copy_learns].any()


@pytest.mark.parametrize("copies", [1, 4, 7])
def test_copies_change_no_count_of_tests_where_episodes_take_their_whole_time(copies):
    settings = {"learner": PPO | {"n_envs": copies}, "domain.size": 4}
    settings["lifetime"] = {"steps": 205, "episode": 10, "score": "test-episodes"}
    assert results_of("hungry-thirsty", settings)["steps"] == 205 + 21 * 10


@pytest.mark.parametrize(
    ("domain", "learner"),
    [
        (Drift, PPO),
        (Glide, PPO),
        (Drift, DQN | {"exploration_final_eps": 0.5}),
        (Drift, TILE_Q | {"epsilon": 0.5}),
    ],
)
def test_tests_between_episodes_explore_and_final_ones_do_not(domain, learner):
    frozen = learner | {"alpha" if learner["name"] == "tile-q" else "learning_rate": 0}
    spec = {"domain": {"name": domain}, "learner": frozen}
    policy = optreward.policy(spec)

    def share_of_greedy(score):
        tests = optreward.history(spec, settings={"lifetime.score": score}).query("testing")
        taken = np.stack(tests["action"]) if domain is Glide else tests["action"].cat.codes
        return np.isclose(policy(np.stack(tests["observation"])), taken, atol=1e-4).mean()

    assert share_of_greedy("final") == 1
    assert share_of_greedy("test-episodes") < 0.8


class Gamble(optreward.Domain):
    """An episode takes one step and gains nothing, or just as often ten steps and gains 1."""

    actions = ("wait",)
    terms = ("win",)
    events = ("win",)
    fitness = {"win": 1.0}
    fitness_reward = {"win": 1.0}

    def starts(self, environment):
        return [-1, 10]

    def step(self, environment, state, action, phase):
        events = ["win"] if state == 1 else []
        yield optreward.Outcome(1.0, state - 1, events, {"win": len(events)}, terminal=state <= 1)


def test_the_mean_return_of_several_copies_favours_no_length_of_episode():
    """The mean of all the copies' episodes together would be about 0.42."""
    settings = {"learner": DQN | {"n_envs": 16, "net_arch": [], "learning_starts": 10**6}}
    settings["lifetime"] = {"steps": 1600, "episode": 10, "score": "episodes"}
    results = results_of({"domain": {"name": Gamble}}, settings, lifetimes=100)
    assert results["episodes"].shape[-1] == 5, "each copy has room for two episodes in a bin"
    error = results["fitness"].std(ddof=1) / 10
    assert error < 0.005
    assert results["fitness"].mean() == pytest.approx(0.5, abs=3 * error)


def test_a_life_too_short_for_an_episode_in_each_copy_is_refused():
    settings = {"learner": PPO | {"n_envs": [1, 50]}, "lifetime.score": "episodes"}
    with pytest.raises(InputError, match="each gets only 6 steps, where an episode may take 7"):
        optreward.evaluate(DRIFT, settings=settings)


@pytest.mark.parametrize("name", IN_COPIES)
@pytest.mark.parametrize("score", ["episodes", "test-episodes"])
def test_scores_and_counts_of_visits_survive_interruptions(monkeypatch, name, score):
    monkeypatch.setattr("optreward.engine.cpu.networks.agents.RESUMING_SHARE", np.inf)
    settings = {"learner": IN_COPIES[name], "reward.features": ["recency", "action_novelty"]}
    settings["lifetime"] = {"steps": 300, "episode": 6, "score": score, "window": 4}
    settings["domain.tasks"] = optreward.Machine([(0, 1, "p", 1), (0, 0, "!p", 0)], 0, [1])
    experiment = study(TANGLE, settings)
    whole = Unit(first_candidate(experiment), "scores", range(2), detailed=True)
    expected = experiment.problem.run(whole, 10**12).arrays
    assert experiment.problem.run(whole.part(np.array([0]), range(1)), 1).continuation
    assert_parts_agree(experiment.problem, whole, expected, ([0], range(2), 1))
