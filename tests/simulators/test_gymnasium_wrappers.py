"""The environment that is stepped is the user's own, whatever wraps it and whatever it keeps."""

import threading
import time
from collections import deque
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.envs.classic_control import CartPoleEnv
from gymnasium.envs.registration import EnvSpec

import optreward
from optreward import InputError
from optreward.engine.cpu.networks import agents
from optreward.interop.comparison import hold_the_same
from optreward.interop.maker import Maker
from optreward.problems.interface import Unit
from optreward.simulators.dynamics import RESET, STEP
from tests.support import assert_parts_agree, study

SMALL = {
    "learner": {"name": "dqn", "net_arch": [8], "n_envs": 2},
    "lifetime.steps": 400,
    "lifetime.tests": 2,
}


@pytest.fixture
def register(monkeypatch):
    def register(entry_point, **arguments):
        monkeypatch.setitem(
            gymnasium.registry, "Mine-v0", EnvSpec("Mine-v0", entry_point, **arguments)
        )
        return "gymnasium:Mine-v0"

    return register


def pole(**options):
    return gymnasium.make("CartPole-v1", **options)


def penalised(scale=1):
    env = pole(max_episode_steps=9)
    return wrappers.TransformReward(
        env, lambda reward: -scale * reward / env.spec.max_episode_steps
    )


class Twice(gymnasium.Wrapper):
    """Its episode is two of the inner environment's."""

    def reset(self, *, seed=None, options=None):
        self.is_second = False
        return self.env.reset(seed=seed)

    def step(self, action):
        observation, reward, terminated, truncated, info = self.env.step(action)
        if (terminated or truncated) and not self.is_second:
            self.is_second = True
            return self.env.reset()[0], reward, False, False, info
        return observation, reward, terminated, truncated, info


TIMED = {"additional_wrappers": (wrappers.TimeAwareObservation.wrapper_spec(normalize_time=True),)}


@pytest.mark.parametrize(
    ("entry_point", "registered", "options", "limit"),
    [
        (penalised, {}, {}, 9),
        (penalised, {"kwargs": {"scale": 2}, "max_episode_steps": 5}, {}, 5),
        (penalised, {"kwargs": {"scale": 2}}, {"scale": 3, "max_episode_steps": 4}, 4),
        (lambda: wrappers.TimeAwareObservation(pole()), {}, {}, 500),
        (CartPoleEnv, {"max_episode_steps": 7, **TIMED}, {}, 7),
        (CartPoleEnv, {"max_episode_steps": 7, **TIMED}, {"max_episode_steps": 11}, 11),
        (CartPoleEnv, {"max_episode_steps": 7}, {"max_episode_steps": -1}, 1000),
        (lambda: Twice(pole(max_episode_steps=4)), {}, {}, 1000),
    ],
)
def test_its_episodes_are_those_of_gymnasiums_make(
    register, entry_point, registered, options, limit
):
    spec = {"domain": {"name": register(entry_point, **registered), "options": options}}
    assert study(spec).lifetime.episode == limit
    ours, theirs = optreward.as_gymnasium(spec, {"own": 1}), gymnasium.make("Mine-v0", **options)
    dice = np.random.default_rng(0)
    for seed in range(3):
        observation, _ = ours.reset(seed=seed)
        assert np.array_equal(observation, theirs.reset(seed=ours._key >> 32)[0].astype("f4"))
        ended = False
        while not ended:
            action = int(dice.integers(2))
            observation, *outcome, _ = ours.step(action)
            expected, *expected_outcome, _ = theirs.step(action)
            assert np.array_equal(observation, expected.astype("f4"))
            assert outcome[:2] == expected_outcome[:2]
            ended = any(outcome[1:])
            assert ended == any(expected_outcome[1:])


def test_a_worker_makes_inner_environments_and_wrappers_that_it_never_registered(monkeypatch):
    monkeypatch.setattr(gymnasium.envs.registration, "registry", dict(gymnasium.registry))
    Path("layers.py").write_text(
        "import gymnasium\n"
        "from gymnasium.envs.classic_control import CartPoleEnv\n"
        "class Inner(CartPoleEnv):\n    pass\n"
        "class Tenfold(gymnasium.RewardWrapper):\n"
        "    def reward(self, reward):\n        return 10 * reward\n"
        "def outer():\n    return gymnasium.make('layers:Inner-v0')\n"
        "gymnasium.register('Inner-v0', 'layers:Inner', max_episode_steps=3,\n"
        "    additional_wrappers=(Tenfold.wrapper_spec(),))\n"
        "gymnasium.register('Outer-v0', 'layers:outer')\n"
    )
    run = optreward.evaluate("gymnasium:layers:Outer-v0", lifetimes=2, settings=SMALL, workers=1)
    assert run.summary["candidates"][0]["fitness"]["mean"] == 30


class Hidden(CartPoleEnv, gymnasium.utils.EzPickle):
    """What it keeps is in no pickle, and shows only after more episodes than a trial has."""

    def __init__(self):
        CartPoleEnv.__init__(self)
        gymnasium.utils.EzPickle.__init__(self)
        self.episodes = 0

    def reset(self, *, seed=None, options=None):
        self.episodes += 1
        return super().reset(seed=seed)

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward + (self.episodes > 10), *rest


class Opaque(CartPoleEnv):
    """It keeps its count where it cannot be read, as a physics engine might."""

    def __init__(self):
        super().__init__()
        self.drifts = (0.001 * episode for episode in range(10**6))

    def reset(self, *, seed=None, options=None):
        observation, info = super().reset(seed=seed)
        self.state = self.state + next(self.drifts)
        return observation, info


class Global(CartPoleEnv):
    def reset(self, *, seed=None, options=None):
        np.random.seed(seed)
        return super().reset(seed=seed)

    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, np.random.random(), *rest


def normalised():
    return wrappers.NormalizeReward(wrappers.NormalizeObservation(pole()))


@pytest.mark.parametrize("entry_point", [normalised, Hidden, Opaque, Global, penalised])
def test_a_lifetime_is_the_same_however_often_it_is_asked_to_pause(
    register, entry_point, monkeypatch
):
    monkeypatch.setattr(agents, "RESUMING_SHARE", 1)
    made = study(register(entry_point, max_episode_steps=12), SMALL)
    whole = Unit(made.space.with_settings(np.ones((1, 1))), "pausing", range(2), detailed=True)
    expected = made.problem.run(whole, 10**12).arrays
    assert_parts_agree(made.problem, whole, expected, ([0], range(2), 1))


def test_a_lifetime_pauses_only_while_new_environments_would_be_the_same(register):
    def pauses(entry_point):
        dynamics = study(register(entry_point), SMALL).stepped.dynamics
        session = dynamics.open(np.zeros(1, dynamics.row), None)
        found = []
        for luck in range(2):
            session.ask(RESET, 0, luck << 32)
            session.ask(STEP, 0, 0)
            found.append(session.saved() is not None)
        return found

    assert pauses(penalised) == [True, True]
    assert pauses(normalised) == pauses(Hidden) == [True, False]
    assert pauses(Opaque) == [False, False]


def test_what_an_environment_keeps_lasts_its_life_in_a_run_and_in_its_history(register):
    name = register(Hidden, max_episode_steps=5)
    settings = {"learner": SMALL["learner"], "lifetime.steps": 400, "lifetime.score": "life"}
    run = optreward.evaluate(name, lifetimes=2, settings=settings)
    steps = optreward.history(run, lifetime=1)
    assert (steps["term_own"] == 1 + (steps["episode"] >= 10)).all()
    assert steps["fitness"].sum() == run.lifetimes["fitness"][1] == 700


class Slotted:
    __slots__ = ("count",)

    def __init__(self, count):
        self.count = count


@pytest.mark.parametrize(
    "holding",
    [
        lambda x: [{"deep": (np.full(3, x),)}],
        lambda x: lambda: x,
        lambda x: Slotted(x),
        lambda x: Slotted(x).__init__,
        lambda x: np.array([None, x]),
        lambda x: deque([x]),
        lambda x: {x},
        np.random.default_rng,
    ],
)
def test_states_are_compared_all_the_way_down(holding):
    assert hold_the_same(holding(1), holding(1))
    assert not hold_the_same(holding(1), holding(2))


def test_state_that_cannot_be_seen_is_not_taken_to_be_the_same():
    assert not hold_the_same([threading.Lock()], [threading.Lock()])


def test_copies_that_share_their_state_are_refused(register):
    class Shared(CartPoleEnv):
        ticks = np.zeros(1)

        def reset(self, *, seed=None, options=None):
            self.ticks[:] = 0
            return super().reset(seed=seed)

        def step(self, action):
            self.ticks += 1
            observation, _, *rest = super().step(action)
            return observation, self.ticks[0], *rest

    with pytest.raises(InputError, match="share nothing that changes"):
        study(register(Shared))
    env = CartPoleEnv()
    with pytest.raises(InputError, match="the same object each time"):
        Maker(register(lambda: gymnasium.Wrapper(env)), {})


@pytest.mark.parametrize("method", ["__init__", "reset", "step", "close"])
@pytest.mark.parametrize("error", [AssertionError, TypeError, SystemExit])
def test_an_error_is_named_with_the_users_line(register, method, error):
    def fail(self, *arguments, **options):
        raise error

    line = fail.__code__.co_firstlineno + 1
    with pytest.raises(InputError, match=rf"{error.__name__}.*_wrappers\.py, line {line}\)"):
        study(register(type("Failing", (CartPoleEnv,), {method: fail})))


class Telling(CartPoleEnv):
    def step(self, action):
        *outcome, _ = super().step(action)
        info = {"effort": np.array([action]), "parts": {"pace": 0.5}, "legs": np.array([1, 4])}
        return *outcome, info | {"hits": [0] * action, "seconds": time.perf_counter()}


def test_terms_may_be_arrays_or_nested_but_must_repeat(register, caplog):
    name = register(Telling)
    assert study(name).space.terms == ["own", "effort"]
    assert "other numbers for 'seconds'" in caplog.text
    spec = {
        "domain": {"name": name},
        "reward": {"bounds": {"parts.pace": [0, 4], "legs.1": [0, 1]}},
    }
    env = optreward.as_gymnasium(spec, {"own": 0, "parts.pace": 3, "legs.1": 1})
    env.reset(seed=0)
    assert env.step(0)[1] == 5.5
    for key, term, message in (
        ("term_names", "pace", r"name the term 'parts\.pace'"),
        ("rare", "pace", r"name the term 'parts\.pace'"),
        ("term_names", "legs", r"as in 'legs\.0'"),
        ("term_names", "seconds", "no lifetime could be repeated"),
    ):
        with pytest.raises(InputError, match=message):
            study({"domain": {"name": name, key: term}})


def test_a_reward_that_is_a_vector_is_refused_with_the_way_out(register):
    name = register(lambda: wrappers.TransformReward(pole(), lambda reward: np.full(2, reward)))
    with pytest.raises(InputError, match=r"not one number.*LinearReward"):
        study(name)
