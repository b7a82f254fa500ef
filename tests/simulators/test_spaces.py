import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import optreward
from optreward import InputError
from optreward.interop.spaces import Translator


def translator(part):
    return Translator("Mine", spaces.Dict(at=spaces.Discrete(3), part=part), spaces.Discrete(2))


def test_words_are_left_out_of_an_observation_but_measurements_never_are():
    assert translator(spaces.Sequence(spaces.Discrete(9))).left_out == ["part"]
    for part in (spaces.Sequence(spaces.Box(0, 1)), spaces.Graph(spaces.Box(0, 1), None)):
        with pytest.raises(InputError, match=r"'part' .* would not see them"):
            translator(part)


class Echo(gymnasium.Env):
    """It shows -2, -1 or 0, and pays for actions whose numbers are near 1 more than that."""

    observation_space = spaces.Discrete(3, start=-2)

    def __init__(self, actions):
        self.action_space = ACTIONS[actions]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown = int(self.np_random.integers(-2, 1))
        return self.shown, {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.shown, -float(np.abs(action - (self.shown + 1.0)).sum()), True, False, {}


ACTIONS = {
    "one": spaces.Discrete(3, start=-1),
    "several": spaces.MultiDiscrete([[3, 5], [4, 3]], start=[[-1, -2], [-1, -1]], dtype=np.int8),
    "switches": spaces.MultiBinary(2),
    "numbers": spaces.Box(-1, 1, (2, 1)),
}
PPO = {"n_envs": 8, "n_steps": 8, "n_epochs": 4, "learning_rate": 0.01, "net_arch": [8]}


@pytest.fixture
def echo(monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("Echo-v0", Echo, max_episode_steps=1)
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    return lambda actions, learner: {
        "domain": {"name": "gymnasium:Echo-v0", "options": {"actions": actions}},
        "lifetime": {"steps": 2560},
        "learner": learner,
    }


@pytest.mark.parametrize(
    ("actions", "learner"),
    [
        *((actions, PPO) for actions in ACTIONS),
        ("one", {"name": "dqn", "net_arch": [8], "learning_rate": 0.01}),
        ("one", {"name": "tile-q"}),
    ],
)
def test_policies_histories_and_exports_use_the_environments_own_numbers(echo, actions, learner):
    spec = echo(actions, learner)
    policy = optreward.policy(spec)
    space = ACTIONS[actions]
    for shown in (-2, -1, 0):
        best = np.full(space.shape, max(shown + 1, 0 if actions == "switches" else -1))
        assert np.shape(policy(shown)) == space.shape
        assert np.allclose(policy(shown), best, atol=0.25)
    with pytest.raises(InputError, match="from -2 to 0, but it was given 1"):
        policy(1)

    tests = optreward.history(spec).query("testing")
    assert set(tests["observation"]) == {-2, -1, 0}
    taken = np.array(tests["action"].tolist(), float).reshape(-1, *space.shape)
    assert np.allclose(policy(tests["observation"]), taken, atol=1e-4)

    env = optreward.as_gymnasium(spec)
    assert env.observation_space == Echo.observation_space
    for seed in range(5):
        shown, _ = env.reset(seed=seed)
        action = policy(shown)
        assert env.action_space.contains(action)
        assert env.step(action)[1] == pytest.approx(-np.abs(action - (shown + 1.0)).sum())


def test_a_formula_reads_an_observation_as_the_environment_gave_it(echo):
    steps = optreward.history(echo("one", {"name": "tile-q"}), "10 * observation")
    assert set(steps["reward"]) == {-20, -10, 0}


@pytest.mark.parametrize("name", ["dqn", "tile-q"])
def test_only_ppo_takes_actions_with_several_parts(echo, name):
    with pytest.raises(InputError, match=r"have several parts\. Use 'deep-ppo'"):
        optreward.evaluate(echo("several", {"name": name}))
