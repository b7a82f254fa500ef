"""`Rewarded` pays formulas: memories, clocks and counts, alone, in vectors and in hindsight."""

import copy
import pickle
import subprocess
import sys
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv

import optreward
from optreward import InputError, Life, Rewarded
from tests.formulas.twin import Formula
from tests.support import KEY_AND_DOOR, unix
from tests.trainers.test_rewarded import Counter, Goal, Told, episode, gain


def played(env, actions):
    env.reset()
    paid = []
    for action in actions:
        _, reward, terminated, truncated, _ = env.step(action)
        paid.append(reward)
        if terminated or truncated:
            env.reset()
    return paid


def test_a_formula_is_paid_as_its_plain_twin_pays_it():
    text = "own - push * progress + previous(last) + average(gain, 0.25) / (1 + episode_step) + age"
    actions = np.random.default_rng(0).integers(3, size=40).tolist()
    twin = Formula(text)
    expected = []
    count = episode_step = 0
    for age, action in enumerate(actions):
        ends = count + action >= 4
        names = {"own": 1, "push": action, "last": ends, "gain": (count + action) ** 2 - count**2}
        clocks = {"age": age, "progress": min(age / 32, 1), "episode_step": episode_step}
        expected.append(twin(names | clocks))
        count = 0 if ends else count + action
        episode_step = 0 if ends else episode_step + 1
    assert played(Rewarded(Counter(), text, gain, steps=32, copies=1), actions) == expected
    assert played(Rewarded(Counter(), Life(text, steps=32).reward, gain), actions) == expected


@pytest.mark.parametrize(
    "reward",
    [
        "2 * own - push",
        {"own": 2, "push": -1},
        {"formula": "k * own - push", "k": 2},
        {"formula": "k * own - push", "reward": {"k": 2}, "learner": {}, "fitness": {"mean": 1}},
        {"reward": {"own": 2, "push": -1}, "learner": {}, "fitness": {"mean": 1}},
    ],
)
def test_each_form_of_one_reward_pays_the_same(reward):
    assert played(Rewarded(Counter(), reward), [0, 1, 2]) == [2, 1, 0]
    life = Life(reward)
    assert life.formula == "2 * own - push"
    for given in (life.reward, life.reward.copy(), pickle.loads(pickle.dumps(life.reward))):
        assert played(Rewarded(Counter(), given), [0, 1, 2]) == [2, 1, 0]


def test_a_run_gives_its_winner_its_steps_and_the_terms_that_hide_an_input():
    run = SimpleNamespace(
        best={"formula": "age + progress", "reward": {}},
        record={"spec": {"lifetime": {"steps": 8}}, "about": {"inputs": ["age"]}},
    )
    env = Rewarded(Told(lambda action: {"age": 10}), run, copies=2)
    assert played(env, [0, 0, 0]) == [10, 10.25, 10.5]
    run.record["spec"]["reward"] = {"delayed": True}
    with pytest.raises(InputError, match="is delayed"):
        Rewarded(Counter(), run)


def test_a_trainer_that_looks_for_a_weight_is_told_that_the_reward_is_a_formula():
    with pytest.raises(KeyError, match="which is the formula 'own'"):
        Life("own").reward["own"]


def test_a_term_is_found_by_its_path_or_by_its_spelling_in_a_formula():
    def make():
        return Told(lambda action: {"parts": {"pace": 0.5, "legs": [1, 4]}, "cost/ctrl": 10})

    *_, (_, paid, _, _, info) = episode(Rewarded(make(), "parts.pace * parts.legs.1 - cost_ctrl"))
    assert paid == -8
    assert info["terms"] == {"parts.pace": 1, "parts.legs.1": 8, "cost_ctrl": 20, "own": 2}
    assert played(Rewarded(make(), "parts_pace"), [0]) == [0.5]
    with pytest.raises(InputError, match="may stand for 'a/b' or for 'a-b'"):
        played(Rewarded(Told(lambda action: {"a/b": 1, "a-b": 2}), "a_b"), [0])


def test_a_name_that_both_info_and_the_agent_have_is_not_guessed():
    def paid(reward):
        return played(Rewarded(Told(lambda action: {"episode_step": 7}), reward), [0, 0])

    with pytest.raises(InputError, match="may be the agent's input or the term"):
        paid("episode_step")
    assert paid({"formula": "episode_step", "terms": ["episode_step"]}) == [7, 7]
    assert paid({"formula": "episode_step", "terms": []}) == [0, 1]


@pytest.mark.parametrize(
    ("reward", "options", "words"),
    [
        ("own - q", {}, "'q' cannot be used, since only a learner knows it"),
        ("surprise", {}, "only a learner knows it"),
        ("before(push)", {}, r"terms function .* previous\(push\)"),
        ("novelty", {}, "observations are Box.* not discrete"),
        ("progress", {}, "steps=100_000"),
        ("progress", {"steps": 10}, "copies=8"),
        ("age", {"copies": 0}, "whole number above 0"),
        ("own + psuh", {}, "Did you mean 'push'"),
        ("np.exp(own)", {}, r"Write exp\(own\)"),
        (dict(Life("own").reward), {}, "life.reward itself"),
        ({"reward": {"own": 1}, "learner": {"reward_shift": 1}}, {}, "reward_shift"),
    ],
)
def test_what_it_cannot_pay_is_refused_with_the_reason(reward, options, words):
    with pytest.raises(InputError, match=words):
        episode(Rewarded(Counter(), reward, **options))


def test_it_counts_visits_as_our_own_environments_do():
    text = "novelty + 2 * action_novelty + 4 * recency + 8 * action_recency + visits"
    settings = {"domain.slip": 0, "domain.environments": 1}
    ours = optreward.as_gymnasium(KEY_AND_DOOR, text, settings=settings)
    bare = optreward.as_gymnasium(KEY_AND_DOOR, settings=settings)
    actions = np.random.default_rng(0).integers(4, size=300).tolist()
    for env in (ours, bare):
        env.reset(seed=0)
    assert played(Rewarded(bare, text), actions) == played(ours, actions)


def test_observations_of_several_whole_numbers_are_counted():
    env = Rewarded(gymnasium.make("Blackjack-v1"), "action_novelty")
    paid = []
    for seed in (0, 1, 0):
        env.reset(seed=seed)
        paid.append(env.step(0)[1])
    assert paid == [1, 1, 1 / np.sqrt(2)]


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_each_member_of_a_vector_has_its_own_memories_and_visits(mode):
    text = "own + episode_step + previous(action_novelty) - average(recency, 0.5)"

    def vector(wrap):
        env = SyncVectorEnv(
            [lambda: wrap(gymnasium.make("FrozenLake-v1"))] * 3, autoreset_mode=mode
        )
        env.reset(seed=0)
        return env

    outside = Rewarded(vector(lambda env: env), text)
    outside.reset(seed=0)
    inside = vector(lambda env: Rewarded(env, text))
    for actions in np.random.default_rng(0).integers(4, size=(60, 3)):
        assert outside.step(actions)[1].tolist() == inside.step(actions)[1].tolist()


def progress_in(vector, steps):
    vector.reset()
    return [vector.step(np.ones(vector.num_envs, int))[1].tolist() for _ in range(steps)]


@pytest.mark.parametrize("how", ["around", "within", pytest.param("in processes", marks=unix)])
def test_progress_counts_the_steps_of_every_member(how):
    life = Life("progress", steps=60)
    pickled = pickle.dumps(life.reward)
    makers = [lambda end=end: Rewarded(Counter(end), pickle.loads(pickled)) for end in (1, 3, 99)]
    mode = AutoresetMode.SAME_STEP
    if how == "around":
        vector = Rewarded(SyncVectorEnv([Counter] * 3, autoreset_mode=mode), life.reward)
    elif how == "within":
        vector = SyncVectorEnv(makers, autoreset_mode=mode)
    else:
        vector = AsyncVectorEnv(makers, context="fork", autoreset_mode=mode)
    assert progress_in(vector, 25) == [[min(step / 20, 1)] * 3 for step in range(25)]
    vector.close()
    life.reward.ledger.check_counting(life.steps)


def test_members_keep_step_even_if_some_spend_every_other_turn_on_a_reset():
    life = Life("progress", steps=80)
    makers = [lambda end=end: Rewarded(Counter(end), life.reward) for end in (1, 99)]
    paid = progress_in(SyncVectorEnv(makers), 40)
    assert [longer for _, longer in paid] == [step / 40 for step in range(40)]


def test_an_environment_that_only_tests_the_agent_does_not_move_progress():
    life = Life("progress", steps=100)
    training = [Rewarded(Counter(), life.reward) for _ in range(2)]
    testing = copy.deepcopy(training[0])
    paid = []
    for step in range(50):
        if step % 10 == 0:
            played(testing, [1] * 30)
        paid += [env.step(0)[1] for env in training]
    assert paid == [step // 2 / 50 for step in range(100)]
    life.reward.ledger.check_counting(life.steps)


def test_copies_that_take_turns_are_found_out_unless_their_number_is_given():
    def last_progress(life, **options):
        envs = [Rewarded(Counter(), life.reward, **options) for _ in range(4)]
        paid = [played(env, [1] * 25) for env in envs]
        life.reward.ledger.check_counting(life.steps)
        return paid[-1][-1]

    with pytest.raises(InputError, match=r"took 100, but did not step together.*copies=8"):
        last_progress(Life("progress", steps=100))
    assert last_progress(Life("progress", steps=100), copies=4) == 0.96


def test_a_life_leaves_no_file_and_a_copy_that_outlives_it_says_so():
    life = Life("age")
    folder = life.reward.ledger.folder
    pickled = pickle.dumps(life.reward)
    del life
    assert not folder.exists()
    with pytest.raises(InputError, match="has ended or is on another machine"):
        played(Rewarded(Counter(), pickle.loads(pickled)), [0])


def test_hindsight_pays_the_goal_anew_and_the_past_as_it_was():
    def relabelled(text):
        env = Rewarded(Goal(), text, goal_free=["push"], steps=4, copies=1)
        infos = [step[4] for step in episode(env)]
        return env.compute_reward(np.array([[2], [4]]), np.array([[4], [4]]), infos).tolist()

    assert relabelled("exp(own) * progress + previous(push) * own + push") == [2, np.e / 4 + 4]
    with pytest.raises(InputError, match=r"cannot know what average\(own, 0.5\)"):
        relabelled("own - average(own, 0.5)")
    with pytest.raises(InputError, match=r"goal_free=\['last'\]"):
        relabelled("own + previous(last)")


def test_no_formula_makes_a_users_process_load_numba():
    script = (
        "import sys, gymnasium, optreward\n"
        "life = optreward.Life('tanh(own) * progress + novelty')\n"
        "env = optreward.Rewarded(gymnasium.make('Taxi'), life.reward)\n"
        "env.reset(), env.step(0)\n"
        "assert not {'numba', 'pandas', 'pydantic'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
