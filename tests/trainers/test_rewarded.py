import copy

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import Autoreset
from gymnasium.wrappers.vector import DictInfoToList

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


class Told(gymnasium.Wrapper):
    """Its reward and its info are functions of the action."""

    def __init__(self, info=lambda action: {}, reward=lambda action: 1.0):
        super().__init__(Counter())
        self.info, self.reward = info, reward

    def step(self, action):
        observation, _, terminated, truncated, _ = self.env.step(action)
        return observation, self.reward(action), terminated, truncated, self.info(action)


def episode(env):
    env.reset()
    return [env.step(2) for _ in range(2)]


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("nothing", [0, False, np.float32(0), np.zeros((), int)])
def test_a_vector_keeps_numbers_that_its_first_members_type_cannot_hold(mode, nothing):
    def info(action):
        amount = 0.3 * action if action else nothing
        return {"pace": amount, "parts": {"pace": amount}}

    vector = SyncVectorEnv([lambda: Told(info)] * 2, autoreset_mode=mode)
    env = copy.deepcopy(Rewarded(vector, {"pace": 1, "parts.pace": 1}))
    env.reset()
    for _ in range(2):
        assert env.step(np.array([0, 2]))[1].tolist() == [0, 1.2]


def test_a_vector_may_give_its_info_as_a_list():
    env = Rewarded(DictInfoToList(SyncVectorEnv([Counter] * 2)), {"push": 3})
    env.reset()
    _, paid, _, _, infos = env.step(np.array([1, 2]))
    assert paid.tolist() == [3, 6]
    assert [info["terms"]["push"] for info in infos] == [1, 2]


@pytest.mark.parametrize("inside", [False, True])
def test_a_step_that_only_resets_pays_nothing_and_restarts_the_totals(inside):
    def wrap(env):
        return Rewarded(env, REWARD, gain)

    env = Autoreset(wrap(Counter())) if inside else wrap(Autoreset(Counter()))
    first = episode(env)
    _, paid, _, _, info = env.step(2)
    assert paid == 0
    assert not any(info.get("terms", {}).values())
    assert [env.step(2)[1:] for _ in range(2)] == [step[1:] for step in first]


def test_dots_lead_into_nested_info_and_a_bare_name_is_refused():
    def make():
        return Told(lambda action: {"parts": {"pace": 0.5, "legs": [1, 4]}, "a.b": 10})

    reward = {"parts.pace": 3, "parts.legs.1": 1, "a.b": 1}
    assert episode(Rewarded(make(), reward))[0][1] == 15.5
    for rare in ([], ["pace"]):
        with pytest.raises(InputError, match=r'info\["parts"\]\["pace"\].*parts\.pace') as caught:
            episode(Rewarded(make(), {"pace": 3}, rare=rare))
        assert "rare" not in str(caught.value)
    with pytest.raises(InputError, match=r"as in 'parts\.pace'"):
        episode(Rewarded(make(), {"parts": 3}))


def test_the_totals_of_a_rewarded_beneath_are_not_taken_for_a_rare_term():
    inner = Rewarded(Counter(), {"own": 1, "goal": 5}, rare=["goal"])
    assert episode(Rewarded(inner, {"own": 2, "goal": 1}, rare=["goal"]))[-1][1] == 2


def test_a_reward_that_is_a_vector_is_paid_by_its_numbers():
    def make():
        return Told(lambda action: {"depth": 3}, lambda action: np.array([4.0, -1.0]))

    assert episode(Rewarded(make(), {"depth": 2}))[0][1] == 6
    *_, (_, paid, _, _, info) = episode(Rewarded(make(), {"own.0": 1, "own.1": 10}))
    assert (paid, info["terms"]) == (-6, {"own.0": 8, "own.1": -2})
    with pytest.raises(InputError, match=r"not a number.*'own\.0'"):
        episode(Rewarded(make(), {"own": 1}))


class Goal(Counter):
    def compute_reward(self, achieved_goal, desired_goal, info):
        return (achieved_goal == desired_goal).all(-1).astype(np.float32)


def test_hindsight_replay_is_paid_with_the_weights_or_refused():
    def relabelled(env, keeps_info=True):
        infos = [step[4] if keeps_info else {} for step in episode(env)]
        compute_reward = gymnasium.Wrapper(env).get_wrapper_attr("compute_reward")
        achieved, desired = np.array([[2], [4]]), np.array([[4], [4]])
        paid = compute_reward(achieved, desired, np.array(infos))
        assert compute_reward(achieved[1], desired[1], infos[1]) == paid[1]
        return paid.tolist()

    reward = {"own": 10, "push": -1, "last": 0.5}
    goal_free = ["push", "last"]
    assert relabelled(Rewarded(Goal(), {"own": 10, "push": 0}), keeps_info=False) == [0, 10]
    assert relabelled(Rewarded(Goal(), reward, goal_free=goal_free)) == [-2, 8.5]
    with pytest.raises(InputError, match=r"goal_free=\['last'\]"):
        relabelled(Rewarded(Goal(), reward, goal_free="push"))
    with pytest.raises(InputError, match=r"no info.*copy_info_dict"):
        relabelled(Rewarded(Goal(), reward, goal_free=goal_free), keeps_info=False)
    with pytest.raises(InputError, match="terms function gives a term of that name"):
        relabelled(Rewarded(Goal(), {"own": 1}, lambda *step: {"own": 2}))
    assert not Rewarded(Counter(), reward).has_wrapper_attr("compute_reward")
