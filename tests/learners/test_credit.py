"""Returns, TD errors and advantages: as functions, and as the kernels use them."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import optreward
from optreward import InputError, gae, returns, td_errors
from optreward.problems.interface import Unit
from tests.support import TANGLE, study

DOMAINS = """
from optreward import Domain, Outcome

class Bandit(Domain):
    "Three copies of each of three arms make nine actions, for which kernels are compiled already."

    actions = tuple(arm + copy for copy in "123" for arm in "abc")
    terms = events = ("a", "b", "c")
    fitness = fitness_reward = {"a": 1}
    ends: bool = True

    def starts(self, environment):
        return [0]

    def step(self, environment, state, action, phase):
        yield Outcome(1, 0, [action[0]], action[0], terminal=self.ends)

class Walk(Bandit):
    def step(self, environment, state, action, phase):
        for after in (state - 1, state + 1):
            term = "a" if after == 3 else "b"
            yield Outcome(0.5, after, [term], term, terminal=abs(after) == 3)
"""
BANDIT, WALK = ({"domain": {"name": f"bandits.py:{name}"}} for name in ("Bandit", "Walk"))
CRITICS = ["actor-critic", "ppo"]


@pytest.fixture(autouse=True)
def domains(in_a_scratch_folder):
    Path("bandits.py").write_text(DOMAINS)


def test_the_worked_softmax_case():
    """The other copies of the arms are as good as never taken."""
    made = study(BANDIT, {"learner": {"name": "reinforce", "baseline": False}})
    unit = Unit(made.space.with_settings(np.array([[1.0, 0, 0]])), "", range(32))
    backend, batch = made.problem.batch(unit)

    def rows_of(table):
        return table.reshape(32, 2, -1)[:, 1, :9]

    state = backend.live(batch, 1, None).state
    start = np.array([0.2, 0.7, 0.1, *[1e-13] * 6])
    rows_of(state["agents.chances"])[:] = start
    rows_of(state["agents.logits"])[:] = np.log(start)
    after = rows_of(backend.live(batch, 1, state).state["agents.chances"])[:, :3]
    took_the_first = after[:, 0] > 0.21
    assert 0 < took_the_first.sum() < 16
    assert abs(after[took_the_first] - [0.22374, 0.67402, 0.10224]).max() < 6e-6


@given(st.integers(0, 2**32), st.floats(0, 1))
def test_gae_is_the_td_error_at_0_and_the_return_less_the_value_at_1(seed, gamma):
    generator = np.random.default_rng(seed)
    rewards, values, later = generator.normal(size=(3, 2, 30))
    terminated, truncated = generator.random((2, 2, 30)) < 0.15
    later[:, :-1] = np.where(truncated[:, :-1], later[:, :-1], values[:, 1:])
    ends = {"gamma": gamma, "terminated": terminated, "truncated": truncated}
    errors = td_errors(rewards, values, later, gamma=gamma, terminated=terminated)
    assert gae(rewards, values, later, lam=0, **ends) == pytest.approx(errors)
    whole = returns(rewards, next_values=later, **ends)
    assert gae(rewards, values, later, lam=1, **ends) == pytest.approx(whole - values)


def test_the_functions_on_a_case_worked_by_hand():
    given = {"gamma": 0.5, "next_values": 8}
    assert returns([1, 2, 4], gamma=0.5).tolist() == [3, 4, 4]
    assert returns([1, 2, 4], terminated=[0, 1, 0], **given).tolist() == [2, 2, 8]
    assert returns([1, 2, 4], truncated=[0, 1, 0], **given).tolist() == [4, 6, 8]
    assert gae([1, 2], [1, 0], [0, 4], gamma=0.5, lam=0.5).tolist() == [1, 4]
    with pytest.raises(InputError, match=r"shape \(2,\).*\(3,\)"):
        td_errors([1, 2], [0, 0, 0], 0, gamma=1)
    with pytest.raises(InputError, match="None is no array"):
        returns([1, 2], gamma=1, terminated=None)
    with pytest.raises(InputError, match="one for each reward"):
        returns([[1, 1], [1, 1]], gamma=1, next_values=[10, 20])
    with pytest.raises(InputError, match=r"lam = 1\.5"):
        gae([1], 0, 0, gamma=1, lam=1.5)


def test_the_kernels_advantages_are_those_of_the_function():
    learner = {"name": "actor-critic", "batch": 300, "gamma": 0.9, "lam": 0.8}
    steps = optreward.history(TANGLE, settings={"learner": learner, "lifetime.episode": 9})
    ends = {name: steps[name] for name in ("terminated", "truncated")}
    assert all(map(any, ends.values()))
    expected = gae(steps["reward"], 0, 0, gamma=0.9, lam=0.8, **ends)  # V is 0 until the update.
    assert steps["advantage"].to_numpy() == pytest.approx(expected, abs=1e-5)


def test_a_baseline_keeps_the_expected_gradient_and_lowers_its_variance():
    gradients = {}
    for baseline in (False, True):
        learner = {"name": "reinforce", "alpha": 0, "baseline": baseline}
        steps = optreward.history(BANDIT, (5, 4, 4.5), settings={"learner": learner})[200:]
        scores = np.eye(3)[steps["action"].cat.codes % 3] - 1 / 3  # summed over the copies
        gradients[baseline] = scores * steps["advantage"].to_numpy()[:, None]
    for samples in gradients.values():
        error = samples.std(axis=0) / np.sqrt(len(samples))
        assert (abs(samples.mean(axis=0) - [1 / 6, -1 / 6, 0]) < 3.5 * error).all()
    assert (gradients[True].var(axis=0) < gradients[False].var(axis=0) / 50).all()


@pytest.mark.parametrize("learner", [*CRITICS, "reinforce", "sarsa"])
def test_the_critic_converges_to_the_exact_values(learner):
    rates = {"alpha": 0.002} if learner == "sarsa" else {"alpha": 0, "critic_alpha": 0.001}
    settings = {"learner": {"name": learner, "gamma": 1, **rates}, "lifetime.steps": 300_000}
    steps = optreward.history(WALK, settings=settings)[200_000:]
    values = steps.groupby("state")["value"].mean()
    assert values.tolist() == pytest.approx(np.arange(1, 6) / 6, abs=0.03)


@pytest.mark.parametrize("learner", [*CRITICS, "q-learning", "sarsa", "reinforce"])
def test_a_time_limit_bootstraps_and_a_terminal_state_does_not(learner):
    settings = {"learner": {"name": learner, "gamma": 0.5}, "lifetime.episode": 1}
    settings["lifetime.steps"] = 5000
    terminal, timed = (
        optreward.history(BANDIT, (1, 1, 1), settings={**settings, "domain.ends": ends}).iloc[-1]
        for ends in (True, False)
    )
    assert terminal["terminated"] and timed["truncated"]
    expected = (1, 1 if learner == "reinforce" else 2)  # Monte Carlo returns never bootstrap.
    assert (terminal["value"], timed["value"]) == pytest.approx(expected, abs=0.01)


def test_the_kl_penalty_changes_the_policy_but_never_counts_as_fitness():
    settings = {"learner": {"name": "ppo", "kl": 1, "alpha": 0.005}, "lifetime.steps": 20_000}
    steps = optreward.history(BANDIT, settings=settings)
    assert (steps["fitness"] == steps["a"]).all()
    assert abs(steps["reward"] - steps["a"]).mean() > 0.3
    assert steps["a"][10_000:].mean() == pytest.approx(np.e / (np.e + 2), abs=0.02)
    run = optreward.evaluate(BANDIT, lifetimes=1, settings=settings)
    assert run.candidates["mean"][0] == steps["a"].sum()


def test_ppo_with_one_epoch_is_actor_critic_and_its_clip_holds_the_policy_back():
    def shares(**learner):
        settings = {"learner": {"alpha": 0.001, "batch": 100, **learner}, "lifetime.steps": 400}
        return optreward.evaluate(BANDIT, lifetimes=200, settings=settings).candidates["mean"] / 400

    assert shares(name="ppo", epochs=1)[0] == shares(name="actor-critic")[0]
    clipped, free = shares(name="ppo", epochs=200, clip=[0.1, 100], gamma=0)
    assert 0.34 < clipped < 0.42 and free > 0.7


def test_delayed_reward_is_the_episodes_sum_and_needs_episodes():
    settings = {"reward.delayed": True, "lifetime.episode": 7, "lifetime.steps": 200}
    steps = optreward.history(WALK, (3, 0.5, 0), settings=settings)
    last = steps["terminated"] | steps["truncated"]
    owed = (3 * steps["a"] + 0.5 * steps["b"]).groupby(steps["episode"]).sum()
    assert steps["reward"][last].tolist() == owed.tolist()
    assert not steps["reward"][~last].any()
    with pytest.raises(InputError, match=r"Set lifetime\.episode"):
        optreward.evaluate("hungry-thirsty", settings={"reward.delayed": True})
    for learner in ("pgrd", "crm"):
        with pytest.raises(InputError, match=r"cannot use reward\.delayed"):
            optreward.evaluate("office", settings={"reward.delayed": True, "learner.name": learner})
