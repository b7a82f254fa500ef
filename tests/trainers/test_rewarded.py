import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from optreward import InputError, Rewarded

REWARD = {"own": 2, "push": -1, "gain": 0.5, "last": 10}


class Counter(gymnasium.Env):
    """It counts up by its action, in one array, until it reaches its `end`."""

    observation_space = gymnasium.spaces.Box(0, 99, (1,))
    action_space = gymnasium.spaces.Discrete(3)

    def __init__(self, end=4):
        self.end, self.count = end, np.zeros(1, np.float32)

    def reset(self, *, seed=None, options=None):
        self.count = np.zeros(1, np.float32)
        return self.count, {}

    def step(self, action):
        self.count += action
        ended = bool(self.count[0] >= self.end)
        info = {"push": float(action), "note": "text"} | ({"last": True} if ended else {})
        return self.count, 1.0, ended, False, info


def gain(before, action, after, info):
    return {"gain": after**2 - before**2}


def test_it_pays_the_weighted_sum_and_totals_each_term_over_an_episode():
    env = Rewarded(Counter(), REWARD, terms=gain)
    for _ in range(2):
        env.reset()
        steps = [env.step(action) for action in (1, 2, 1)]
        assert [step[1] for step in steps] == [2 - 1 + 0.5, 2 - 2 + 4, 2 - 1 + 3.5 + 10]
        assert steps[0][4]["terms"] == {"own": 1, "push": 1, "gain": 1, "last": 0}
        assert steps[-1][4]["terms"] == {"own": 3, "push": 4, "gain": 16, "last": 1}


@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_vector_pays_as_its_members_would(mode):
    def vector(wrap):
        makers = [lambda end=end: wrap(Counter(end)) for end in (2, 5, 7)]
        return SyncVectorEnv(makers, autoreset_mode=mode)

    outside = Rewarded(vector(gymnasium.wrappers.OrderEnforcing), REWARD, gain)
    inside = vector(lambda env: Rewarded(env, REWARD, gain))
    assert isinstance(outside, gymnasium.vector.VectorEnv)
    for env in (outside, inside):
        env.reset()
    for actions in np.random.default_rng(0).integers(3, size=(30, 3)):
        (_, paid, ended, _, info), (_, expected, _, _, told) = (
            env.step(actions) for env in (outside, inside)
        )
        assert paid.tolist() == expected.tolist()
        if ended.any():
            for term, totals in told.get("final_info", told)["terms"].items():
                assert info["terms"][term][ended].tolist() == totals[ended].tolist()
            for env in (outside, inside) if mode == AutoresetMode.DISABLED else ():
                env.reset(options={"reset_mask": ended})


@pytest.mark.parametrize("make", [Counter, lambda: SyncVectorEnv([Counter])])
def test_a_term_that_never_appears_is_an_error_that_lists_those_that_do(make):
    def play(env):
        env.reset()
        for _ in range(2):
            env.step(np.array([2]) if hasattr(env, "num_envs") else 2)

    with pytest.raises(
        InputError, match=r"'psuh' never.*are: last, own, push\. Did you mean 'push'"
    ):
        play(Rewarded(make(), {"psuh": 0}))
    play(Rewarded(make(), {"goal": 1}, rare=["goal"]))
    for reward, terms, words in (
        ({"note": 1}, None, "not a number"),
        ({"own": 1}, lambda *_: 3, "a mapping by term"),
        ([1, 2], None, "number for each term"),
    ):
        with pytest.raises(InputError, match=words):
            play(Rewarded(make(), reward, terms))


def test_it_passes_gymnasiums_own_check():
    from gymnasium.utils.env_checker import check_env

    with pytest.warns(UserWarning, match="different from the unwrapped"):
        check_env(Rewarded(gymnasium.make("MountainCar-v0"), {"own": 2}), skip_render_check=True)
