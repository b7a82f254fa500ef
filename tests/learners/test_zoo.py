"""Settings as Stable-Baselines3 and RL Zoo write them, on their way in and on their way back."""

import sys
import tomllib
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest

import optreward
from optreward import InputError
from optreward.kinds.registry import resolve
from optreward.spec.writer import as_toml
from tests.simulators.drift import Drift

ENTRY = {
    "policy": "MlpPolicy",
    "n_timesteps": 2e2,
    "n_envs": 2,
    "n_steps": 20,
    "n_epochs": 2,
    "gamma": 0.9,
    "normalize": "dict(norm_reward=False, clip_obs=5)",
    "learning_rate": "lin_7e-3",
    "clip_range": "lin_0.15",
    "use_sde": False,
    "policy_kwargs": """dict(
        log_std_init=-1.5, ortho_init=False, activation_fn=nn.ReLU,
        net_arch=dict(pi=[6], vf=[5, 4]),
    )""",
}
OPTIONS = {
    "norm_obs": True,
    "norm_reward": False,
    "clip_obs": 5,
    "clip_reward": 10,
    "epsilon": 1e-8,
}
FEW = {"lifetimes": 2, "confirm": 3, "explain": 1, "total_lifetimes": 90}


def spec_of(learner, **sections):
    return {"domain": {"name": Drift}, "learner": learner, **sections}


def resolved(learner, changes=None, **sections):
    spec = {"domain": {"name": "cart-pole"}, "learner": learner, **sections}
    return resolve(spec, changes).spec.resolved()


@pytest.fixture
def nn(monkeypatch):
    """It stands in for `torch.nn`."""
    module = ModuleType("torch.nn")
    for name in ("ReLU", "Tanh", "GELU"):
        setattr(module, name, type(name, (), {"__module__": "torch.nn.modules.activation"}))
    monkeypatch.setitem(sys.modules, "torch.nn", module)
    return module


@pytest.mark.parametrize("domain", ["cart-pole", "gymnasium:CartPole-v1"])
def test_an_entry_becomes_our_keys_and_its_saved_spec_reads_back(domain):
    experiment = resolve({"domain": {"name": domain}, "learner": ENTRY})
    spec = experiment.spec.resolved()
    expected = {
        "learning_rate": [7e-3],
        "learning_rate_schedule": ["linear"],
        "clip_range": [0.15],
        "clip_range_schedule": ["linear"],
        "clip_range_vf_schedule": ["constant"],
        "normalize": [OPTIONS],
        "net_arch": [{"pi": [6], "vf": [5, 4]}],
        "activation_fn": ["relu"],
        "log_std_init": [-1.5],
        "ortho_init": [False],
    }
    assert {key: spec["learner"][key] for key in expected} == expected
    assert spec["lifetime"]["steps"] == 200
    saved = tomllib.loads(as_toml(experiment.spec, experiment.space.terms))
    assert resolve(saved).spec.resolved() == spec


def test_text_tables_and_classes_mean_the_same(nn):
    expected = resolved({"net_arch": {"pi": [8], "vf": []}, "activation_fn": "relu"})
    for policy in (
        "{'net_arch': {'pi': (8,)}, 'activation_fn': torch.nn.ReLU}",
        " dict(net_arch=[dict(pi=[8], vf=[])], activation_fn=th.nn.ReLU, optimizer_kwargs=None)",
        {"net_arch": {"pi": [8]}, "activation_fn": "nn.ReLU"},
        {"net_arch": {"pi": (8,)}, "activation_fn": nn.ReLU},
    ):
        assert resolved({"policy_kwargs": policy}) == expected
    for theirs in (nn.GELU, type("ReLU", (), {})):
        with pytest.raises(InputError, match=r"activation_fn = <class .* have no others"):
            resolved({"policy_kwargs": {"activation_fn": theirs}})
    assert resolved({"name": "dqn", "train_freq": (8, "step")})["learner"]["train_freq"] == [8]


def test_a_change_wins_over_the_spec_in_either_spelling():
    ours = {"net_arch": [9], "learning_rate_schedule": "constant"}
    theirs = {"policy_kwargs": "dict(net_arch=[7])", "learning_rate": "lin_0.1", "n_timesteps": 70}
    spec = resolved(ours, {"learner": theirs}, lifetime={"steps": 90})
    assert spec == resolved(theirs)
    spec = resolved(theirs, {"learner": ours, "lifetime.steps": 90})
    assert spec == resolved(ours | {"learning_rate": 0.1}, lifetime={"steps": 90})
    assert resolved(theirs | {"net_arch": [7]}, lifetime={"steps": 70}) == resolved(theirs)


def test_an_entry_wins_over_a_domains_defaults_which_may_be_one_too():
    class Tuned(Drift):
        defaults = Drift.defaults | {
            "learner": {"learning_rate": "lin_0.1", "policy_kwargs": {"net_arch": [3]}}
        }

    usual = resolve(Tuned).spec.resolved()["learner"]
    assert (usual["learning_rate_schedule"], usual["net_arch"]) == (["linear"], [[3]])
    spec = resolve(Tuned, {"learner": {"learning_rate": 0.2, "n_timesteps": 5}}).spec.resolved()
    assert spec["learner"]["learning_rate_schedule"] == ["constant"]
    assert spec["lifetime"]["steps"] == 5
    tabular = resolve("hungry-thirsty", {"learner": {"name": "dqn", "n_timesteps": 1e3}})
    assert tabular.spec.resolved()["lifetime"]["steps"] == 1000


def test_a_trainer_gets_an_entry_as_it_is():
    spec = {"trainer": {"function": lambda life: 0}, "reward": {"values": {"own": 1}}}
    learner = resolve(spec, {"learner": ENTRY | {"name": "dqn"}}).spec.resolved()["learner"]
    assert {key: learner[key][0] for key in ENTRY} == ENTRY


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        ({"use_sde": True, "sde_sample_freq": 4}, r"learner\.use_sde = True .*gSDE"),
        ({"policy": "CnnPolicy"}, r"learner\.policy = 'CnnPolicy' .* flat observations"),
        ({"frame_stack": 4}, r"learner\.frame_stack = 4 .* no wrappers"),
        ({"env_wrapper": ["a.Wrapper"]}, r"learner\.env_wrapper"),
        ({"policy_kwargs": "dict(optimizer_class=th.optim.SGD)"}, "optimizer_class .* by Adam"),
        ({"policy_kwargs": "dict(n_critics=2)"}, "the key 'n_critics'"),
        ({"policy_kwargs": "dict(activation_fn=nn.ELU)"}, r"'nn\.ELU' .* no others"),
        ({"policy_kwargs": "dict(net_arch=[8, dict(pi=[8])])"}, "share no layers"),
        ({"policy_kwargs": "dict(net_arch=[open('made', 'w')])"}, "would have to be run"),
        ({"policy_kwargs": "dict(net_arch=[8], net_arch=[9])"}, "needs a name"),
        ({"policy_kwargs": "dict(**others)"}, "needs a name"),
        ({"policy_kwargs": "dict(net_arch=[8]"}, "not valid Python"),
        ({"policy_kwargs": "-" * 1900 + "1"}, "policy_kwargs"),
        ({"policy_kwargs": "[8]"}, "should be one table"),
        ({"policy_kwargs": {"net_arch": [8]}, "net_arch": [9]}, "disagree: they set learner.net"),
        ({"n_timesteps": 100}, r"n_timesteps and lifetime\.steps disagree"),
        ({"learning_rate": "lin_1", "learning_rate_schedule": "constant"}, "disagree"),
        ({"learning_rate": "cos_0.1"}, "no other schedules"),
        ({"learning_rate": lambda remaining: remaining}, "no other schedules"),
        ({"learning_rate": "lin_nan"}, "finite number"),
        ({"learning_rate": ["lin_0.1", 0.2]}, "each value is tried under each schedule"),
        ({"normalize": {"training": False}}, "no key 'training'"),
        (
            {"name": "dqn", "policy_kwargs": {"ortho_init": False}},
            "needs learner.name = 'deep-ppo'",
        ),
        ({"name": "dqn", "net_arch": {"pi": [8]}}, "write one list"),
        ({"name": "dqn", "train_freq": [1, "episode"]}, "not episodes"),
        ({"name": "tile-q", "normalize": True}, "needs learner.name = 'deep-ppo' or 'dqn'"),
    ],
)
def test_what_we_cannot_do_is_refused_by_name(learner, message):
    with pytest.raises(InputError, match=message):
        resolved(learner, lifetime={"steps": 200})
    assert not Path("made").exists()


def test_categories_are_not_normalised_but_their_rewards_may_be():
    settings = {"learner.name": "dqn", "lifetime.steps": 200}
    with pytest.raises(InputError, match="norm_obs = false"):
        optreward.search("hungry-thirsty", settings=settings | {"learner.normalize": [False, True]})
    settings["learner.normalize"] = {"norm_obs": False}
    assert len(optreward.history("hungry-thirsty", settings=settings)) == 200


@pytest.mark.parametrize("name", ["deep-ppo", "dqn"])
def test_normalising_changes_neither_fitness_nor_its_statistics_in_tests(name):
    learner = {"name": name, "normalize": True, "n_envs": 3, "net_arch": [4]}
    spec = spec_of(learner)
    steps = optreward.history(spec, (100, 0))
    assert np.allclose(steps["reward"], 100 * steps["term_own"])
    assert np.allclose(steps["raw_fitness"], steps["term_own"])
    few, many = (
        optreward.policy(spec, (100, 0), settings={"lifetime.tests": tests}) for tests in (1, 30)
    )
    seen = np.stack(steps.query("not testing")["observation"])
    assert np.allclose(few.arrays["running_deviation"], seen.std(axis=0), rtol=0.05)
    for key in ("running_mean", "running_deviation"):
        assert np.array_equal(few.arrays[key], many.arrays[key])


def test_the_new_settings_are_searched_and_the_winner_is_used_again(nn):
    lists = {
        "normalize": [True, "dict(norm_reward=False, clip_obs=5)"],
        "learning_rate": [7e-3, "lin_7e-3"],
        "policy_kwargs": {"net_arch": [[3], {"pi": [4], "vf": [2]}]},
    }
    spec = spec_of(ENTRY | lists, search=FEW, reward={"bounds": {"own": [0, 1]}})
    run = optreward.search(spec)
    for key in ("normalize", "learning_rate_schedule", "net_arch"):
        assert run.candidates[key].nunique() == 2
    winner = run.summary["best"]["learner"]
    fitness = run.lifetimes.query("candidate == 'best'")["fitness"].iloc[0]
    assert optreward.history(run)["fitness"].sum() == pytest.approx(fitness)
    (again,) = optreward.evaluate(spec, run).summary["candidates"]
    assert winner.items() >= again["learner"].items()
    other = {"learner.policy_kwargs": "dict(net_arch=[2])", "learner.learning_rate": "lin_0.1"}
    (changed,) = optreward.evaluate(spec, run, settings=other).summary["candidates"]
    assert changed["learner"]["net_arch"] == [2]
    assert changed["learner"]["learning_rate_schedule"] == "linear"
    arguments = optreward.as_stable_baselines(run.folder)
    assert arguments["kwargs"]["policy_kwargs"]["net_arch"] == winner["net_arch"]
    assert arguments["reward"] == run.summary["best"]["reward"]
    assert optreward.as_stable_baselines(run, "baseline")["reward"] == {"own": 1, "east": 0}


def test_they_are_swept():
    vary = {
        "learner.normalize": [False, {"clip_obs": 1}],
        "learner.learning_rate": [0.1, "lin_0.1"],
    }
    run = optreward.sweep(spec_of(ENTRY, search={"lifetimes": 2}), vary, command="evaluate")
    assert run.sweep["fitness"].nunique() == 4


def test_an_entry_comes_back_as_arguments(nn):
    run = optreward.evaluate(spec_of(ENTRY | {"reward_shift": 0.5}), (2, -1), lifetimes=1)
    arguments = optreward.as_stable_baselines(run)
    kwargs = arguments.pop("kwargs")
    assert arguments == {
        "algorithm": "PPO",
        "n_envs": 2,
        "normalize": OPTIONS | {"gamma": 0.9},
        "total_timesteps": 200,
        "reward": {"own": 2, "east": -1},
        "reward_shift": 0.5,
    }
    for key, start in {"learning_rate": 7e-3, "clip_range": 0.15}.items():
        assert list(map(kwargs.pop(key), [1, 0.5, -0.1])) == [start, start / 2, 0]
    assert kwargs == {
        "policy": "MlpPolicy",
        **{"n_steps": 20, "n_epochs": 2, "gamma": 0.9, "batch_size": 64, "gae_lambda": 0.95},
        **{"max_grad_norm": 0.5, "normalize_advantage": True, "ent_coef": 0, "vf_coef": 0.5},
        "policy_kwargs": {
            "net_arch": {"pi": [6], "vf": [5, 4]},
            "activation_fn": nn.ReLU,
            "log_std_init": -1.5,
            "ortho_init": False,
        },
    }


def test_what_cannot_come_back_is_not_given(nn, monkeypatch):
    run = optreward.evaluate(spec_of({"name": "dqn"}), "own - abs(east)", lifetimes=1)
    arguments = optreward.as_stable_baselines(run)
    assert [arguments[key] for key in ("algorithm", "normalize", "reward")] == ["DQN", None, None]
    assert arguments["kwargs"]["policy_kwargs"] == {"net_arch": [64, 64], "activation_fn": nn.ReLU}
    with pytest.raises(InputError, match="only 'deep-ppo' and 'dqn'"):
        optreward.as_stable_baselines(optreward.evaluate(spec_of({"name": "tile-q"}), lifetimes=1))
    monkeypatch.setitem(sys.modules, "torch.nn", None)
    with pytest.raises(InputError, match="pip install stable-baselines3"):
        optreward.as_stable_baselines(run)
