"""Why a reward fails, on domains in which that is known."""

import html
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import optreward
from optreward import Domain, InputError, Outcome
from optreward.planning import comparisons
from optreward.workflows.diagnose import tau_b
from tests.planted import REWARDS, Corridor
from tests.simulators.drift import Drift
from tests.support import PUBLISHED, TANGLE


def diagnoses(*arguments, **options):
    run = optreward.evaluate(*arguments, **options)
    return run, {own.get("name"): own["diagnosis"] for own in run.summary["candidates"]}


def test_each_planted_cause_is_named():
    more = {"lingerer": {"goal": 1, "time": 0.2}, "diver": {"pit": 1}, "flat": {"goal": 0}}
    run, found = diagnoses(Corridor, REWARDS | more)
    assert {
        name: (own["cause"], (own["temptation"] or {}).get("way")) for name, own in found.items()
    } == {
        "farmer": ("misaligned", "loop"),
        "hasty": ("misaligned", "early end"),
        "sparse": ("hard to learn", None),
        "guided": ("sound", None),
        "lingerer": ("misaligned", "loop"),
        "diver": ("misaligned", "early end"),
        "flat": ("misaligned", "indifferent"),
    }
    assert "loop that pays coin, piling up coins" in found["farmer"]["sentence"]
    assert "by falls, after about 1 step, to avoid paying for time" in found["hasty"]["sentence"]
    assert "loop that pays time" in found["lingerer"]["sentence"]
    assert "to collect pit" in found["diver"]["sentence"]
    assert found["sparse"]["optimal_fitness"] == pytest.approx(3000 * 0.9 / 12, rel=1e-6)
    assert found["hasty"]["optimal_fitness"] == 0
    page = (run.folder / "report.html").read_text("utf-8")
    assert all(own["sentence"] in html.unescape(page) for own in found.values())
    assert "guided did best, with a mean fitness of" in page
    assert "landscape" not in page
    assert run.best["name"] == "guided"


def test_only_a_reward_that_trails_another_is_hard_to_learn():
    _, found = diagnoses("hungry-thirsty", {"food": (0, 0, 1, 1), "published": PUBLISHED})
    assert [own["cause"] for own in found.values()] == ["hard to learn", "aligned"]
    assert found["food"]["compared_with"] == 1
    assert "No reward here does better" in found["published"]["sentence"]
    _, alone = diagnoses("hungry-thirsty", {"food": (0, 0, 1, 1)})
    assert alone["food"]["cause"] == "aligned"
    assert "evaluate them together" in alone["food"]["sentence"]


def test_a_reward_that_may_trail_by_chance_is_undecided():
    rewards = {"food": (0, 0, 1, 1), "published": PUBLISHED}
    _, found = diagnoses("hungry-thirsty", rewards, lifetimes=3)
    assert found["food"]["cause"] == "aligned"
    assert re.search(
        r"trails published.* undecided. About \d+ lifetimes", found["food"]["sentence"]
    )


class Ledge(Domain):
    """Two steps forward and one up reach the goal. Random actions keep falling off."""

    actions = ("forward", "up", "jump")
    terms = events = ("goal", "fall")
    fitness = fitness_reward = {"goal": 1, "fall": -1000}
    defaults = {"lifetime": {"steps": 3000}, "learner": {"epsilon": 0, "q_init": 1}}

    def starts(self, environment):
        return [0]

    def step(self, environment, state, action, phase):
        if action == "jump":
            yield Outcome(1, 0, ["fall"], "fall", terminal=True)
        elif action == "up" and state == 2:
            yield Outcome(1, 0, ["goal"], "goal", terminal=True)
        else:
            yield Outcome(1, min(state + (action == "forward"), 2), term={})


def test_a_reward_that_fines_the_goal_is_misaligned_however_badly_random_actions_do():
    _, found = diagnoses(Ledge, {"fined": (-1, -1000), "paid": (1, -1000)})
    assert found["fined"]["random_fitness"] < -900_000
    assert (found["fined"]["cause"], found["fined"]["floor"]) == ("misaligned", 0)
    assert found["paid"]["cause"] == "aligned"  # Its first falls cost more than all its goals.
    assert "Always taking the action 'forward' would do at least" in found["paid"]["sentence"]


def test_only_a_reward_whose_agents_beat_every_constant_action_works():
    class Low(Ledge):
        fitness = {"goal": 1, "fall": -1}

    _, found = diagnoses(Low, {"paid": (10, -10)})
    assert found["paid"]["sentence"].startswith("paid works: ")
    _, found = diagnoses(Corridor, {"guided": REWARDS["guided"]})
    assert found["guided"]["constant_fitness"] == pytest.approx(3000 * 0.9 / 12)
    assert "works" not in found["guided"]["sentence"]
    assert "Always taking the action 'right'" in found["guided"]["sentence"]


@pytest.mark.parametrize(
    ("reward", "learner", "reason", "words"),
    [
        ((-1, 0), {"epsilon": 0.5}, "exploring", "because their random actions"),
        ((0, -1), {"epsilon": 0, "q_init": 0}, "ties", "because it pays fitter policies"),
        ((-1, -1), {"epsilon": 0, "alpha": 0}, "unlearned", "because they have not learned"),
    ],
)
def test_agents_that_beat_a_perfect_learner_are_explained(reward, learner, reason, words):
    class Door(Ledge):
        """The first action opens it, and an agent that cannot choose takes that one."""

        actions = ("open", "wait", "rest", "sleep", "jump")
        fitness = {"goal": 1}

        def step(self, environment, state, action, phase):
            happened = {"open": ["goal"], "jump": ["fall"]}.get(action, [])
            yield Outcome(1, 0, happened, dict.fromkeys(happened, 1))

    _, found = diagnoses(Door, [reward], settings={"learner": learner | {"q_noise": 0}})
    assert found[None]["exceeded_by"] == reason
    assert "even a perfect" not in found[None]["sentence"].lower()
    assert words in found[None]["sentence"]


def test_one_collapse_does_not_hide_what_a_reward_pays_for():
    fitness = np.array([[0.0] * 8, [0.9] * 7 + [0]])
    steps = np.array([[9.0] * 8, [25] * 7 + [80]])
    amounts = np.stack([fitness, steps], axis=-1)
    values, terms = np.array([[1.0, -1], [1, 0]]), ["success", "time"]
    hasty, best = comparisons.judge(values, amounts, fitness, [1, None], terms)
    assert (hasty["cause"], hasty["temptation"]["way"]) == ("misaligned", "early end")
    assert "cause" not in best
    few, _ = comparisons.judge(values, amounts[:, :3], fitness[:, :3], [1, None], terms)
    assert "cause" not in few
    assert 5 <= few["lifetimes_needed"] <= 12


def test_in_a_simulator_a_fitter_candidate_is_never_denied():
    rewards = {"own": {"own": 1}, "shaped": {"own": 1, "speed": 0.5}, "idle": {"speed": -1}}
    settings = {"learner.name": "tile-q", "learner.alpha": 0.5, "lifetime.steps": 20_000}
    run, found = diagnoses("mountain-car", rewards, lifetimes=2, settings=settings)
    assert re.search("undecided. About .* lifetimes", found["idle"]["sentence"])
    assert found["idle"]["sentence"] in (run.folder / "report.html").read_text("utf-8")


def test_a_short_sighted_learner_is_not_blamed_on_its_reward():
    class Tempted(Corridor):
        fitness, fitness_reward = {"arrivals": 100, "coins": 1}, {"goal": 100, "coin": 1}

    _, found = diagnoses(Tempted, settings={"learner.gamma": 0.3})
    assert found[None]["temptation"] == {"way": "discount", "gamma": 0.3}


@pytest.mark.parametrize(
    ("spec", "reward", "settings"),
    [
        (Corridor, (1, 0.3, -0.2, 0.5, -2), {"learner.reward_shift": 0.25}),
        (
            Corridor,
            (1, 0.3, -0.2, 0.5, -2),
            {"learner.name": "dqn", "lifetime.score": "final", "lifetime.tests": 3},
        ),
        (
            "hungry-thirsty",
            PUBLISHED,
            {"lifetime": {"steps": 500, "episode": 50, "score": "test-episodes"}},
        ),
        ("office", None, {"domain.tasks": "coffee", "lifetime.steps": 4000, "learner.name": "crm"}),
        (Drift, (2, -1), {"learner.name": "tile-q", "learner.reward_shift": -0.5}),
    ],
)
def test_events_and_earnings_equal_those_of_the_histories(spec, reward, settings):
    run, found = diagnoses(spec, reward, lifetimes=4, settings=settings)
    lifetime, (found,) = run.record["spec"]["lifetime"], found.values()
    lives = [optreward.history(run, lifetime=number) for number in range(4)]
    scored = [own[own["testing"] == (lifetime["score"] != "life")] for own in lives]
    tests = 1 if lifetime["score"] != "final" else lifetime["tests"] or 10
    earned = np.array([own["reward"].sum() for own in scored]) / tests
    assert sum(found["earned"].values()) == pytest.approx(earned.mean(), rel=1e-5)
    for event in found["events"].keys() & set(lives[0]):
        assert found["events"][event] == pytest.approx(
            np.mean([own[event].sum() for own in scored]) / tests
        )
    expected = stats.kendalltau(earned.round(3), run.lifetimes["fitness"]).statistic
    assert found["tau"] == (None if np.isnan(expected) else pytest.approx(expected, abs=1e-6))


def test_tau_equals_scipys_where_there_are_ties():
    first, second = np.random.default_rng(0).poisson(2, (2, 3, 100)) * 0.1
    expected = stats.kendalltau(first, (first - second).round(9)).statistic
    assert tau_b(first, first - second) == pytest.approx(expected, abs=1e-6)
    assert tau_b(first, 0 * first) is None


def test_differences_are_paired():
    run, found = diagnoses(Corridor, REWARDS)
    lived = run.lifetimes.pivot(index="lifetime", columns="candidate", values="fitness")
    gap = found["guided"]["differences"][2]
    assert (gap["mean"], gap["sd"]) == pytest.approx(
        ((lived[3] - lived[2]).mean(), (lived[3] - lived[2]).std())
    )


def test_in_a_simulator_a_reward_is_compared_with_a_fitter_one():
    rewards = {"shaped": {"own": 1, "speed": 0.5}, "own": {"own": 1}, "stayer": {"own": -1}}
    settings = {"learner.name": "tile-q", "learner.alpha": 0.5, "lifetime.steps": 20_000}
    _, found = diagnoses("mountain-car", rewards | {"idle": {"speed": -1}}, settings=settings)
    assert found["idle"]["cause"] == "misaligned"
    assert "avoid paying for speed" in found["idle"]["sentence"]
    assert "loop that pays own" in found["stayer"]["sentence"]
    assert all(own["optimal_fitness"] is None for own in found.values())


def test_what_cannot_be_solved_says_why():
    settings = {"reward.features": "novelty", "lifetime.steps": 200}
    _, found = diagnoses(TANGLE, {"curious": {"novelty": 1}}, lifetimes=3, settings=settings)
    assert "depends on the agent's past" in found["curious"]["sentence"]
    assert found["curious"]["earned"]["novelty"] is found["curious"]["tau"] is None
    many = optreward.evaluate(Corridor, np.eye(5).repeat(7, axis=0), lifetimes=2)
    assert many.summary["candidates"][0]["diagnosis"] is None


@pytest.mark.parametrize(
    "rewards",
    [
        {"a": {"goal": 1, "time": -0.5}, "b": (0, 2, 0, 0, 0)},
        ["name=a, goal=1, time=\N{MINUS SIGN}0.5", "Coin=2;name=b"],
        "name,goal,time,coin\na,1,-0.5,\nb,,,2\n",
        "Time;Name;Coin;Goal\n-0,5;a;;1\n0;b;2;0\n",
    ],
)
def test_rewards_have_names_and_may_leave_out_zeros(rewards):
    if isinstance(rewards, str):
        Path("rewards.csv").write_text(rewards)
        rewards = "rewards.csv"
    run = optreward.evaluate(Corridor, rewards, lifetimes=1)
    found = {own["name"]: list(own["reward"].values()) for own in run.summary["candidates"]}
    assert found == {"a": [1, 0, -0.5, 0, 0], "b": [0, 2, 0, 0, 0]}
    assert optreward.history(run, "b")["reward"].max() == 2


@pytest.mark.parametrize(
    ("rewards", "message"),
    [
        ({"a": {"gaol": 1}}, "Did you mean 'goal'"),
        ({"a": {"goal": 1, "treasure": 1}}, "'treasure' is no term"),
        ({"a": {}}, "no column for goal"),
        ("goal=0,5", "with points in its numbers"),
        ("name,goal,time\nGroup A,,\na,1,0\n", "line 2"),
        ("name,goal,reward for time\na,1,-1\n", "'reward for time' is no term"),
    ],
)
def test_a_term_that_may_have_been_meant_is_never_taken_as_zero(rewards, message):
    if "\n" in rewards:
        Path("rewards.csv").write_text(rewards)
        rewards = "rewards.csv"
    with pytest.raises(InputError, match=message):
        optreward.evaluate(Corridor, rewards)


def test_the_cost_of_exploring_is_not_called_hard_learning():
    _, found = diagnoses(Corridor, {"g": REWARDS["guided"]}, settings={"learner.epsilon": 0.4})
    chances, steps, arrivals = np.eye(14)[1], 0, 0  # The pit comes first, and the goal last.
    for _ in range(40):
        steps += chances.sum()
        chances = np.convolve(chances, [0.18, 0.1, 0.72], "same")
        arrivals += chances[-1]
        chances[[0, -1]] = 0
    assert found["g"]["exploring_fitness"] == pytest.approx(3000 * arrivals / steps, rel=0.01)
    assert found["g"]["cause"] == "sound"
    assert "exploring is costly" in found["g"]["sentence"]


def test_agents_that_explore_more_safely_than_a_perfect_learner_are_explained():
    run, found = diagnoses("gymnasium:CliffWalking-v1", [(-0.1, -0.01, 100)], lifetimes=24)
    assert found[None]["exploring_fitness"] < run.candidates["mean"][0]
    assert "its policy does not allow for exploring" in found[None]["sentence"]


def test_no_cause_is_named_where_no_policy_earns_fitness():
    _, found = diagnoses(Corridor, {"bad": {"goal": -1}}, settings={"lifetime.episode": 5})
    assert found["bad"]["cause"] is None
    assert "no policy is fitter" in found["bad"]["sentence"]


def test_rewards_beyond_the_finalists_have_their_sentences_too():
    run, found = diagnoses(Corridor, {f"r{n}": {"goal": 1, "coin": n} for n in range(11)})
    page = (run.folder / "report.html").read_text("utf-8")
    assert len(found) == 11
    assert all(own["sentence"] in html.unescape(page) for own in found.values())


def test_a_stored_run_of_a_class_is_replayed_with_that_class():
    class Local(Corridor):
        pass

    folder = optreward.evaluate(Local, lifetimes=2).folder
    with pytest.raises(InputError, match="pass it again"):
        optreward.replay(folder)
    assert optreward.replay(folder, settings={"domain.name": Local}).exists()
    with pytest.raises(InputError, match="may only name code"):
        optreward.replay(folder, settings={"seed": 1})
