"""Gymnasium's environments as domains, and our domains as its environments."""

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.envs.toy_text.frozen_lake import FrozenLakeEnv
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers import ClipReward, RecordEpisodeStatistics, TimeLimit

import optreward
from optreward import InputError
from tests.support import KEY_AND_DOOR, ROOT, SMALL, TANGLE, study


def spec_of(name, **domain):
    return {"domain": {"name": f"gymnasium:{name}", **domain}}


def best_policy(env, price, limit):
    """[steps left, state]: for reward less a price a step, from Gymnasium's own table."""
    table = env.unwrapped.P
    outcomes = [
        (state, action, *outcome)
        for state, row in table.items()
        for action, listed in row.items()
        for outcome in listed
    ]
    state, action, chance, reached, reward, ends = map(np.array, zip(*outcomes, strict=True))
    values = np.zeros(env.observation_space.n)
    policy = []
    for _ in range(limit):
        worth = np.zeros((len(values), env.action_space.n))
        np.add.at(worth, (state, action), chance * (reward - price + values[reached] * ~ends))
        values = worth.max(axis=1)
        policy.append(worth.argmax(axis=1).tolist())
    return policy


def episode(env, policy, seed):
    """Its return and its length."""
    state, _ = env.reset(seed=seed)
    rewards = []
    for actions in reversed(policy):
        state, reward, terminated, _, _ = env.step(actions[state])
        rewards.append(reward)
        if terminated:
            break
    return sum(rewards), len(rewards)


@pytest.mark.parametrize("name", ["FrozenLake-v1", "FrozenLake8x8-v1", "Taxi", "CliffWalking-v1"])
def test_the_ceiling_is_what_the_optimal_policy_earns_in_gymnasium(name):
    made, env = study(spec_of(name), {"lifetime.score": "life"}), gymnasium.make(name)
    assert made.lifetime.episode == env.spec.max_episode_steps
    rate, limit = made.ceiling().value / 75_000, env.spec.max_episode_steps or 100
    policy = best_policy(env, rate, limit)
    episodes = np.array([episode(env.unwrapped, policy, seed) for seed in range(3000)])
    excess = episodes[:, 0] - rate * episodes[:, 1]
    assert abs(excess.mean()) <= 3.5 * excess.std() / np.sqrt(len(excess)) + 1e-9


@pytest.mark.parametrize("name", ["FrozenLake8x8-v1", "Taxi", "CliffWalkingSlippery-v1"])
def test_by_default_the_ceiling_is_the_best_return_in_gymnasium(name):
    made = study(spec_of(name))
    limit = made.lifetime.episode
    env = gymnasium.make(name, max_episode_steps=limit)
    policy = best_policy(env, 0, limit)
    returns = np.array([episode(env.unwrapped, policy, seed)[0] for seed in range(1000)])
    assert abs(returns.mean() - made.ceiling().value) <= 3.5 * returns.std() / np.sqrt(1000)


def test_terms_are_the_pairs_of_reward_and_ending():
    assert study(spec_of("Taxi")).space.terms == ["step_minus_10", "step_minus_1", "end_20"]
    lake = spec_of("FrozenLake-v1", options={"desc": ["SF", "HG"]}, state_terms=True)
    assert study(lake).space.terms[:5] == ["step_0", "end_0", "end_1", "at_0", "at_1"]


def test_a_searched_reward_beats_frozen_lakes_own_and_goes_back_to_gymnasium():
    run = optreward.search(ROOT / "searches/frozen-lake.toml", settings={"search.confirm": 120})
    assert run.summary["gain_over"]["baseline"]["low"] > 0
    env = optreward.as_gymnasium(run)
    paid = {each[2] for row in env.P.values() for listed in row.values() for each in listed}
    assert paid == set(run.summary["best"]["reward"].values())


class Doubled(FrozenLakeEnv):
    def step(self, action):
        state, reward, *rest = super().step(action)
        return state, 2 * reward - 1, *rest


class Secret(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(2)


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        (spec_of("CartPole-v1"), "its observations are Box"),
        (spec_of("Blackjack-v1"), "its observations are Tuple"),
        (spec_of("Secret-v0"), "no transition table"),
        (spec_of("Doubled-v0"), "which its table lacks"),
        (spec_of("Taxi", options={"fickle_passenger": True}), "fickle"),
        (spec_of("FrozenLak-v1"), "Did you mean: `FrozenLake`"),
        (spec_of("FrozenLake-v1", options={"slippery": False}), "slippery"),
        (spec_of("FrozenLake-v1", options={"is_slippery": "False"}), "Write true or false"),
    ],
)
def test_others_are_refused_with_the_reason(spec, reason, monkeypatch):
    for kind in (Doubled, Secret):
        registered = EnvSpec(f"{kind.__name__}-v0", kind)
        monkeypatch.setitem(gymnasium.registry, registered.id, registered)
    with pytest.raises(InputError, match=reason):
        optreward.evaluate(spec, settings={"learner.name": "q-learning"})


def calm_lake(kind=FrozenLakeEnv):
    return kind(map_name="8x8", is_slippery=False)


def changed_lake(**methods):
    return lambda: calm_lake(type("Lake", (FrozenLakeEnv,), methods))


def richer_goal(self, action):
    state, reward, *rest = FrozenLakeEnv.step(self, action)
    return state, 5 * reward, *rest


def impatient(self, action):
    state, reward, terminated, _, info = FrozenLakeEnv.step(self, action)
    return state, reward, terminated, state == 3, info


def elsewhere(self, *, seed=None, options=None):
    FrozenLakeEnv.reset(self, seed=seed)
    self.s = 1
    return 1, {}


class Grippy(FrozenLakeEnv):
    """Every outcome is in its table, but the one that is meant comes too often."""

    def step(self, action):
        chosen = self.np_random.choice(3, p=[0.2, 0.6, 0.2])
        outcomes = self.P[self.s][action]
        _, self.s, reward, terminated = outcomes[chosen % len(outcomes)]
        return self.s, reward, terminated, False, {}


@pytest.mark.parametrize(
    ("entry_point", "reason"),
    [
        (changed_lake(step=richer_goal), r"gave \(63, 5.0, True\), which its table lacks"),
        (changed_lake(step=impatient), "cut an episode short"),
        (changed_lake(reset=elsewhere), "started in state 1"),
        (changed_lake(step=lambda *_: 1 / 0), r"ZeroDivisionError.*test_gymnasium.py, line"),
        (Grippy, "its table's chance is 0.333"),
        (lambda: ClipReward(calm_lake(), 0, 0.5), "what the wrapper ClipReward does"),
    ],
)
def test_a_table_that_is_not_the_whole_environment_is_refused(entry_point, reason, monkeypatch):
    monkeypatch.setitem(gymnasium.registry, "Lake-v0", EnvSpec("Lake-v0", entry_point))
    with pytest.raises(InputError, match=reason):
        study(spec_of("Lake-v0"), {"learner.name": "q-learning"})


def test_under_a_wrapper_it_is_stepped_unless_that_only_watches_or_limits(monkeypatch):
    def made(wrap):
        def entry_point():
            env = wrap(gymnasium.make("FrozenLake-v1"))
            assert env.spec  # Once this has been read, it is also the outer environment's.
            return env

        monkeypatch.setitem(gymnasium.registry, "Lake-v0", EnvSpec("Lake-v0", entry_point))
        return study(spec_of("Lake-v0"))

    assert made(lambda env: ClipReward(env, 0, 0.5)).space.terms == ["own", "prob"]
    watched = made(lambda env: TimeLimit(RecordEpisodeStatistics(env), 300))
    assert watched.space.terms == ["step_0", "end_0", "end_1"]
    assert watched.lifetime.episode == 100


@pytest.mark.parametrize("delayed", [False, True])
def test_an_exported_environment_pays_what_our_own_learner_got(delayed):
    past = ["recency", "action_recency", "novelty", "action_novelty"]
    settings = {"domain.slip": 0, "domain.environments": 1, "lifetime.steps": 600}
    settings |= {"reward.features": past, "reward.delayed": delayed, "learner.epsilon": 0.5}
    reward = (-0.01, 0.3, 1, -0.5, 0.1, 0.2, 0.4, -0.3)
    steps = optreward.history(KEY_AND_DOOR, reward, settings=settings)
    env = optreward.as_gymnasium(KEY_AND_DOOR, reward, settings=settings)
    check_env(env, skip_render_check=True)
    seen, _ = env.reset(seed=0)
    for step in steps[:-1].itertuples():
        assert env.observations[seen] == step.state
        seen, *outcome, info = env.step(env.actions.index(step.action))
        expected = [pytest.approx(step.reward, abs=1e-4), step.terminated, step.truncated]
        assert (outcome, info["events"]["fall"]) == (expected, step.fall)
        seen = env.reset()[0] if any(outcome[1:]) else seen
    assert steps["terminated"].any()
    assert not hasattr(env, "P")


def test_an_exported_environment_has_the_domains_chances_and_phases():
    settings = {"domain.environments": 1, "learner.epsilon": 1, "domain.ending": 0}
    ours = optreward.evaluate(TANGLE, lifetimes=4000, settings=settings).candidates.iloc[0]
    env, sums = optreward.as_gymnasium(TANGLE, settings=settings), []
    for seed, actions in enumerate(np.random.default_rng(0).integers(9, size=(200, 300))):
        env.reset(seed=seed)
        sums.append(sum(env.step(action)[1] for action in actions))
    assert abs(np.mean(sums) - ours["mean"]) < 3.5 * ours["sd"] / np.sqrt(200)


def test_what_cannot_be_exported_or_replayed_is_refused():
    run = optreward.evaluate("hungry-thirsty", settings=SMALL)
    calls = {
        "no environment 12": lambda: optreward.as_gymnasium("hungry-thirsty", environment=12),
        "for tabular domains": lambda: optreward.as_gymnasium("ecology"),
        "'surprise'": lambda: optreward.as_gymnasium(
            "foraging", (1, 0, 1), settings={"learner.name": "ppo", "reward.features": "surprise"}
        ),
        "no candidate 'worst'": lambda: optreward.history(run, "worst"),
        "2 candidates": lambda: optreward.history("foraging", settings={"learner.depth": [1, 2]}),
        "past a limit": lambda: optreward.history(run, lifetime=-1),
        "past the limit": lambda: optreward.history(run, settings={"lifetime.steps": 10**8}),
    }
    for message, call in calls.items():
        with pytest.raises(InputError, match=message):
            call()
