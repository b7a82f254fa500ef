"""`before` reads the state that a step left, wherever a formula runs."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pytest

import optreward
from optreward import Domain, InputError, Outcome
from optreward.kinds.registry import resolve
from optreward.kinds.search_defaults import for_search
from optreward.problems.interface import Unit
from optreward.workflows.given import gather
from optreward.workflows.starts import set_starts
from tests.simulators.drift import Drift
from tests.support import TANGLE, assert_parts_agree, study

NETWORKS = [
    {"name": "tile-q"},
    {"name": "dqn", "n_envs": 3, "net_arch": [8]},
    {"name": "deep-ppo", "n_envs": 3, "n_steps": 10, "net_arch": [8]},
]
TABLES = [{"name": name} for name in ("q-learning", "sarsa", "reinforce", "actor-critic", "ppo")]


def named(learner):
    return learner["name"]


class Slope(Domain):
    """Its first state is never reached again."""

    foot: int = 0

    actions = ("climb", "rest")
    terms = ("top",)
    events = ("tops",)
    fitness = {"tops": 1}
    fitness_reward = {"top": 1}
    defaults = {"lifetime": {"steps": 400, "episode": 6}}

    def starts(self, environment):
        return [0]

    def step(self, environment, height, action, phase):
        height = max(1, height + (action == "climb"))
        is_top = height == 4
        yield Outcome(1, height, ["tops"] * is_top, {"top": is_top}, terminal=is_top)

    def variables(self, height):
        return {"height": height or self.foot, "sin": height % 2}


class Far(Drift):
    def variables(self, state):
        return {"far": abs(state.place[0])}


@pytest.mark.parametrize("learner", TABLES + NETWORKS, ids=named)
@pytest.mark.parametrize("stepwise", ["", " + 0 * age"])
def test_a_tabular_domain_pays_for_the_state_left(learner, stepwise):
    """It has several starts, phases and environments, hidden states, and both kinds of end."""
    score = "final" if learner in NETWORKS else "test-episodes"
    settings = {"learner": learner, "lifetime.episode": 4, "lifetime.score": score}
    settings["domain.ending"] = 0.2
    text = "before(square(level) + 100 * odd)" + stepwise
    steps = optreward.history(TANGLE, text, settings=settings)
    state = steps["state"].astype(float)
    assert steps["reward"].tolist() == ((state / 2) ** 2 + 100 * (state % 2)).tolist()
    assert all(steps[column].any() for column in ("terminated", "truncated", "testing"))


def test_on_departure_a_variable_is_already_that_of_the_state_left():
    settings = {"reward.paid_on": "departure", "lifetime.steps": 200}
    steps = optreward.history("hungry-thirsty", "1 + x - before(x)", settings=settings)
    assert set(steps["reward"]) == {1}


def test_shaping_is_a_table_that_the_diagnosis_can_solve():
    rewards = {"potential": "top + 0.99 * height * (height < 4) - before(height)"}
    rewards["lingering"] = "top + before(height) * (height == before(height))"
    run = optreward.evaluate(Slope, rewards, lifetimes=8)
    potential, lingering = (each["diagnosis"] for each in run.summary["candidates"])
    assert potential["optimal_fitness"] == pytest.approx(100, rel=0.01)
    assert lingering["optimal_fitness"] < 70
    assert "state that the step left" in optreward.report(run).read_text("utf-8")
    env = optreward.as_gymnasium(Slope, "10 * before(height) + height")
    assert env.unwrapped.P[0][0] == [(1, 1, 1, False)]


def test_only_the_variables_that_are_read_divide_the_kinds_of_step():
    def kinds(text):
        return len(gather(study(Slope, {}), text, ()).experiment.tables.features)

    assert [kinds(f"top + {text}") for text in ("0", "before(sin)", "before(height)")] == [2, 5, 7]


def test_a_variable_of_a_state_that_is_only_left_belongs_to_the_run(monkeypatch):
    run = optreward.evaluate(Slope, "before(height)", lifetimes=1, out="run")
    monkeypatch.setattr(Slope, "variables", lambda self, at: {"height": at or 9, "sin": at % 2})
    with pytest.raises(InputError, match="holds another run"):
        optreward.evaluate(Slope, "before(height)", lifetimes=1, out="run")
    with pytest.raises(InputError, match="variables have changed"):
        optreward.history(run)


def test_names_of_functions_serve_as_variables_and_constants_up_to_the_report():
    reward = {"formula": "top + cos * sin + before * log10(before(height))"}
    reward["constants"] = ["cos", "before"]
    run = optreward.evaluate(Slope, [0.5, 2], lifetimes=2, settings={"reward": reward})
    page = optreward.report(run).read_text("utf-8")
    assert "<mi>sin</mi>" in page
    assert "<msub><mi>log</mi><mn>10</mn></msub>" in page
    assert optreward.history(run)["reward"][0] == 0.5


@pytest.mark.parametrize("learner", NETWORKS, ids=named)
def test_a_simulator_pays_each_copy_for_the_state_that_it_left(learner):
    text = "before(far + 10 * y + 100 * age) + y"
    steps = optreward.history(Far, text, settings={"learner": learner})
    place, seen, reached = (
        np.stack(steps[column]) for column in ("state_place", "observation", "next_observation")
    )
    known = abs(place[:, 0]) + 10 * seen[:, 1] + 100 * steps["state_age"] + reached[:, 1]
    assert steps["reward"].tolist() == pytest.approx(known.tolist(), rel=1e-6, abs=1e-6)
    assert all(steps[column].any() for column in ("terminated", "truncated", "testing"))


@pytest.mark.parametrize("learner", NETWORKS, ids=named)
def test_a_stopped_lifetime_goes_on_with_the_same_pay(learner):
    made, rows, _ = gather(study(Far, {"learner": learner}), "own + before(far) - far", ())
    whole = Unit(rows, "evaluate", range(2), detailed=True)
    expected = made.problem.run(whole, 10**12).arrays
    assert_parts_agree(made.problem, whole, expected, ([0], range(2), 1))


def test_a_gymnasium_environment_pays_for_the_observation_left():
    settings = {"learner": NETWORKS[1], "lifetime.steps": 150, "lifetime.tests": 1}
    name = resolve("gymnasium:CartPole-v1", settings).inputs().of_state[2]
    steps = optreward.history("gymnasium:CartPole-v1", f"before({name})", settings=settings)
    assert steps["reward"].tolist() == np.stack(steps["observation"])[:, 2].tolist()
    assert steps["terminated"].sum() > 1


@pytest.mark.parametrize(
    ("spec", "text"), [(Far, "y - before(y)"), (Slope, "height - before(height) + 0 * age")]
)
def test_an_exported_drop_sums_to_the_whole_episodes(spec, text):
    env = optreward.as_gymnasium(spec, text)
    for seed in (0, None, None):
        first, _ = env.reset(seed=seed)
        paid = [env.step(1) for _ in range(2)]
        rise = np.atleast_1d(paid[-1][0] - first)[int(spec is Far)]
        assert paid[0][1] + paid[1][1] == pytest.approx(rise, rel=1e-6)


@pytest.mark.parametrize(("spec", "far"), [(Far, "far"), (Drift, "-x")])
def test_an_exported_simulator_leaves_the_state_that_it_was_given(spec, far):
    env = optreward.as_gymnasium(spec, f"before({far} + 10 * y + 100 * age)")
    env.reset(seed=0)
    env.state.place = np.array([-0.25, 0.5])
    env.state.age = 2
    assert env.step(1)[1] == 205.25


def test_a_program_that_starts_from_before_pays_it_and_breeds_formulas_that_read_back():
    Path("idea.csv").write_text("formula\ntop + 0.5 * (height - before(height * (1 + sin)))\n")
    search = {"method": "program", "start": ["idea.csv"], "inputs": ["top", "q", "sin"]}
    made = for_search(resolve(Slope, {"search": search}))
    set_starts(made, None)
    (start,) = made.space.starts
    assert made.history(start, "evaluate", 0)["reward"][0] == 0.5
    genome = made.search.genome(made.space)
    genome.founders(4, np.random.default_rng(0))
    texts = made.space.decode(np.array([genome.child(start, start)[0] for _ in range(200)]))
    bred = [text for text in texts["formula"] if "before" in text]
    assert len(set(bred)) > 50
    assert len(gather(study(Slope, {}), bred, ()).candidates) == len(bred)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize(
    ("spec", "text"),
    [
        (Far, "wind + before(far) + average(own, 0.1)"),
        ("gymnasium:CartPole-v1", "average(own, 0.1)"),
        (TANGLE, "before(level) + average(x, 0.1) + novelty"),
    ],
)
def test_a_copy_of_an_exported_environment_goes_on_as_the_original(spec, text, duplicate):
    def advance(env, is_over):
        return env.reset() if is_over else env.step(1)

    env, is_over, ends = optreward.as_gymnasium(spec, text), False, 0
    env.reset(seed=1)
    other = duplicate(env)
    while ends < 3:
        found = advance(other, is_over)
        np.testing.assert_equal(found, advance(env, is_over))
        is_over = any(found[2:4])
        ends += is_over
        other = duplicate(other)
