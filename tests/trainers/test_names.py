"""Terms and settings that would never reach the trainer."""

import sys

import pytest

import optreward
from optreward import InputError
from optreward.kinds.registry import resolve

FUNCTION = {
    "trainer": {"function": print},
    "reward": {"bounds": {"speed": [0, 1]}},
    "learner": {"noise": 1, "noise_2": 2, "LR": 1, "policy_kwargs": {"net_arch": 64}},
}


def commanded(*words, **sections):
    spec = {"reward": {"bounds": {"a": [0, 1]}}, **sections}
    trainer = {"command": [sys.executable, "-c", "print(1)", *words], **spec.get("trainer", {})}
    return spec | {"trainer": trainer}


@pytest.mark.parametrize(
    ("key", "meant"),
    [
        ("learner.nosie", "learner.noise"),
        ("learner.lr", "learner.LR"),
        ("learner.policy_kwargs.net_arhc", "learner.policy_kwargs.net_arch"),
        ("reward.bounds.sped", "reward.bounds.speed"),
        ("reward.values.sped", "reward.values.speed"),
    ],
)
def test_a_new_name_that_resembles_one_of_the_specs_is_refused(key, meant):
    with pytest.raises(InputError, match=rf"no {key}\. Did you mean {meant}\?"):
        resolve(FUNCTION, {key: [0, 1]})


@pytest.mark.parametrize(
    "key",
    ["learner.noise", "learner.rate", "learner.policy_kwargs.net_arch", "reward.values.speed"],
)
def test_a_known_or_an_unlike_name_is_taken(key):
    assert key.split(".")[-1] in str(resolve(FUNCTION, {key: 0.5}).spec.resolved())


def test_a_name_that_the_command_has_is_no_misspelling():
    spec = commanded("{a}", "{beta1}", "{beta2}", learner={"beta1": 0.9})
    assert resolve(spec, {"learner.beta2": 0.99}).space.choices["beta2"] == [0.99]


@pytest.mark.parametrize(
    ("spec", "settings", "words"),
    [
        (commanded("{seed}"), {}, "told a, which is searched"),
        (commanded("{{a}}"), {}, "told a, which is searched"),
        (commanded(reward={"values": {"a": [1, 2]}}), {}, "told a, which is searched"),
        (commanded("{a}", learner={"k": ["x", "y"]}), {}, "told k, which is searched"),
        (commanded("{a}", learner={"k": 1}), {"learner.k": 2}, "told k, which this run changes"),
        (commanded("{a}"), {"learner.k": 2}, "told k, which this run changes"),
        (commanded(reward={"values": {"a": 1}}), {"reward.values.a": 2}, "this run changes"),
        (commanded(reward={"values": {"a": 1}}, trainer={"baseline": {}}), {}, "baseline differs"),
    ],
)
def test_a_command_that_is_never_told_what_varies_is_refused(spec, settings, words):
    with pytest.raises(InputError, match=words):
        optreward.search(spec, settings=settings)


@pytest.mark.parametrize(
    "spec",
    [
        commanded("--a={a:.2f}"),
        commanded("{a}", learner={"k": 1, "word": "x", "table": {"size": 1}, "flag": True}),
        commanded("{a}", reward={"bounds": {"a": [0, 1], "b": [0, 1]}, "tie": [["a", "b"]]}),
        commanded(reward={"values": {"a": 1}}, trainer={"baseline": {"a": 1}}),
    ],
)
def test_what_is_fixed_or_tied_needs_no_placeholder(spec):
    reward = dict.fromkeys(resolve(spec).space.terms, 1)
    run = optreward.evaluate(spec, reward, lifetimes=1, workers=1)
    again = optreward.evaluate(run.folder / "spec.toml", run.folder / "rewards.csv", workers=1)
    assert run.candidates["mean"].tolist() == again.candidates["mean"].tolist() == [1]


@pytest.mark.parametrize("reward", [{"a": 1, "b": 2}, {"a": 1, "b": 1, "k": 5}])
def test_a_given_reward_cannot_change_what_the_command_is_not_told(reward):
    spec = commanded("{a}", reward={"values": {"a": 1, "b": 1}}, learner={"k": 4})
    with pytest.raises(InputError, match="would have no effect"):
        optreward.evaluate(spec, reward)
