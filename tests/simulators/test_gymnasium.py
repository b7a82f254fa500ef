"""Gymnasium's environments, stepped in Python under the compiled learners."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import optreward
from optreward import InputError
from optreward.engine.cpu.networks import agents
from optreward.problems.interface import Unit
from tests.support import assert_parts_agree, study

DQN = {"name": "dqn", "net_arch": [8], "n_envs": 2}


class Corridor(gymnasium.Env):
    def __init__(self, seen="box", done="discrete", fault=""):
        self.seen, self.fault = seen, fault
        self.observation_space = {
            "box": spaces.Box(0, 9, (1, 2)),
            "discrete": spaces.Discrete(10, start=5),
            "mixed": spaces.Dict(at=spaces.Discrete(10), words=spaces.Sequence(spaces.Discrete(2))),
            "image": spaces.Dict(view=spaces.Box(0, 255, (3, 64, 64), np.uint8)),
            "graph": spaces.Sequence(spaces.Discrete(2)),
            "huge": spaces.Box(0, 1, (10**5,)),
        }[seen]
        self.action_space = {
            "discrete": spaces.Discrete(3, start=-1),
            "box": spaces.Box(-1, 1, (1, 1)),
            "several": spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 1)]),
        }[done]

    def observe(self):
        box = np.float32([[self.at, np.nan if self.fault == "nan" else 0]])
        return {"box": box, "discrete": self.at + 5, "mixed": {"at": self.at, "words": ()}}[
            self.seen
        ]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at = int(self.np_random.integers(3))
        return self.observe(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        luck = np.random.default_rng() if self.fault == "dice" else self.np_random
        self.at = int(np.clip(self.at + round(float(np.sum(action))) * (luck.random() < 0.9), 0, 9))
        if self.fault == "raise":
            raise KeyError("lost")
        info = {"place": self.at, "note": "text"} | ({"prize": 1} if self.at == 9 else {})
        return self.observe(), -1.0, self.at == 9, False, info


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("Corridor-v0", Corridor, max_episode_steps=12)
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)


def spec_of(learner=DQN, domain=(), **options):
    domain = {"name": "gymnasium:Corridor-v0", "options": options, **dict(domain)}
    return {"domain": domain, "learner": learner, "lifetime": {"steps": 400, "tests": 3}}


def test_a_search_runs_on_processes_with_terms_from_info_and_from_a_function():
    def terms(before, action, after, info):
        return {"progress": after[0, 0] - before[0, 0]}

    spec = spec_of({"name": "tile-q", "alpha": 0.5}, {"terms": terms, "rare": "prize"})
    spec["reward"] = {"values": {"own": [0], "progress": [-1, 1], "place": [0]}}
    spec["search"] = {"method": "exhaustive", "lifetimes": 2, "confirm": 4, "explain": 0}
    run = optreward.search(spec, workers=1)
    assert run.summary["best"]["reward"] == {"own": 0, "progress": 1, "place": 0, "prize": 0}
    assert run.summary["best"]["fitness"]["mean"] > -11
    steps = optreward.history(run, lifetime=3)
    assert steps["fitness"].sum() == pytest.approx(run.lifetimes["fitness"][3])
    before, after = (np.stack(steps[name])[:, 0] for name in ("observation", "next_observation"))
    assert (steps["term_progress"] == after - before).all()
    assert (steps["term_place"] == after).all()
    assert (steps["term_prize"] == steps["terminated"]).all()
    assert steps.groupby(["copy", "episode"]).size().max() == 12


@pytest.mark.parametrize(
    "spec",
    [
        spec_of(seen="discrete"),
        spec_of(seen="mixed"),
        spec_of({"n_steps": 30, "n_envs": 3, "net_arch": [8]}, done="box"),
    ],
)
def test_a_lifetime_resumes_in_new_environments(spec, monkeypatch):
    monkeypatch.setattr(agents, "RESUMING_SHARE", 10)
    made = study(spec)
    assert made.space.terms == ["own", "place"]
    whole = Unit(made.space.with_settings(np.eye(2)), "packing", range(2), detailed=True)
    assert made.problem.run(whole, 1).continuation.state[2]
    expected = made.problem.run(whole, 10**12).arrays
    assert_parts_agree(made.problem, whole, expected, ([1], range(2), 1))


def test_gymnasiums_own_cart_pole_is_learned():
    learner = {"n_steps": 256, "n_envs": 2, "learning_rate": 0.002, "net_arch": [16]}
    policy = optreward.policy(
        "gymnasium:CartPole-v1",
        settings={"learner": learner, "lifetime.steps": 8192, "lifetime.tests": 1},
    )
    env, steps = gymnasium.make("CartPole-v1"), 0
    for seed in range(3):
        (seen, _), ended = env.reset(seed=seed), False
        while not ended:
            seen, _, *endings, _ = env.step(policy(seen))
            steps, ended = steps + 1, any(endings)
    assert steps > 3 * 100  # At random it lasts about 22.


def test_a_table_is_used_unless_the_learner_needs_none():
    lake = "gymnasium:FrozenLake-v1"
    assert study(lake).space.terms == ["step_0", "end_0", "end_1"]
    assert study(lake, {"learner.name": "dqn"}).space.terms == ["own", "prob"]
    assert (
        study(lake, {"learner.name": "dqn", "domain.state_terms": False}).space.terms[0] == "step_0"
    )


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (spec_of(seen="image"), "shows images.*trainer"),
        (spec_of(seen="graph"), "cannot be made flat"),
        (spec_of(seen="huge"), "past the limit of 10,000"),
        (spec_of(done="several"), "only Discrete, MultiDiscrete or"),
        (spec_of(fault="dice"), "does not follow its seed"),
        (spec_of(fault="nan"), "gave nan for observation_1"),
        (spec_of(fault="raise"), r"KeyError\('lost'\) \(test_gymnasium.py, line"),
        (spec_of(domain={"term_names": "plaice"}), "never appeared.*Did you mean 'place'"),
        (spec_of(domain={"terms": ["place"]}), "goes in domain.term_names"),
        (spec_of(domain={"terms": lambda *step: 1.0}), "should give a mapping"),
        (
            {"domain": {"name": "gymnasium:CartPole-v1"}, "learner": {"name": "tile-q"}},
            "domain.ranges",
        ),
    ],
)
def test_what_cannot_be_stepped_is_refused(spec, message):
    with pytest.raises(InputError, match=message):
        optreward.evaluate(spec)


def test_an_exported_environment_counts_visits_as_rewarded_does():
    text = "novelty + 2 * action_novelty + 4 * recency + 8 * action_recency"
    spec = {"domain": {"name": "gymnasium:Blackjack-v1"}, "learner": {"name": "dqn"}}
    exported = optreward.as_gymnasium(spec, text)
    whole_numbers = gymnasium.spaces.Box(0, 1, exported.observation_space.shape, np.int8)
    bare = gymnasium.wrappers.TransformObservation(
        optreward.as_gymnasium(spec), lambda seen: seen.astype(np.int8), whole_numbers
    )
    paid = []
    for env in (exported, optreward.Rewarded(bare, text)):
        env.reset(seed=0)
        paid.append([])
        for action in np.random.default_rng(0).integers(2, size=300).tolist():
            _, reward, terminated, truncated, _ = env.step(action)
            paid[-1].append(reward)
            if terminated or truncated:
                env.reset()
    assert paid[0] == paid[1]
    assert len(set(paid[0])) > 50
