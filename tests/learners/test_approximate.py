"""The learners with networks or tiles, against their plain twins and against finite differences."""

from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

import optreward
from optreward.engine.cpu.networks import environment_steps
from optreward.engine.cpu.networks.agents import Agent
from optreward.engine.cpu.networks.life import SAMPLES
from optreward.kinds.registry import resolve
from optreward.workflows.one_candidate import one_candidate
from tests.learners import twin_approximate as twins
from tests.simulators.drift import Drift, Glide
from tests.support import plan_of

PPO = {"name": "deep-ppo", "net_arch": [4, 3], "n_envs": 3, "n_steps": 11, "batch_size": 16}
PPO |= {"n_epochs": 2, "learning_rate": 0.02, "gamma": 0.9, "gae_lambda": 0.8}
DQN = {"name": "dqn", "net_arch": [6], "n_envs": 2, "learning_starts": 9, "train_freq": 3}
DQN |= {"batch_size": 10, "learning_rate": 0.01, "target_update_interval": 10, "gamma": 0.9}

CLIPPED = {"clip_obs": 1.2, "clip_reward": 0.8, "epsilon": 0.01}
CURIOUS = {
    "recency": 1.5,
    "action_recency": -0.8,
    "novelty": -2,
    "action_novelty": 1.2,
    "surprise": 0.4,
}
FALLING = {"learning_rate": "lin_0.04", "clip_range": "lin_0.1", "clip_range_vf": "lin_0.1"}


class Levers(Glide):
    """`planned` makes its two numbers a choice among 3 and a choice among 4."""

    def push(self, action):
        return action[0] - 1.0, action[1] - 1.5


def planned(domain, learner, steps, curiosity=()):
    """`curiosity` has the weight of each feature of history that the reward adds."""
    spec = {"domain": {"name": domain}, "learner": learner, "lifetime": {"steps": steps}}
    reward = (1.5, -0.7)
    if curiosity:
        weights = {"own": 1.5, "east": -0.7, **curiosity}
        reward = " + ".join(f"{weight} * {name}" for name, weight in weights.items())
    experiment, candidate, _ = one_candidate(spec, reward, None, relived=False)
    plan = plan_of(experiment, candidate, "test", 3, recorded=True)
    if domain is not Levers:
        return plan
    dynamics = plan.habitat.dynamics
    spaces = replace(dynamics.spaces, limits=None, parts=(3, 4), first_choices=(0, 0))
    kept = {key: getattr(dynamics, key) for key in ("row", "open", "interpret")}
    levers = SimpleNamespace(spaces=spaces, **kept)
    return plan._replace(habitat=plan.habitat._replace(dynamics=levers))


def in_hungry_thirsty(learner, steps):
    experiment = resolve("hungry-thirsty", {"learner": learner, "lifetime.steps": steps})
    (candidate,) = experiment.space.with_settings(np.array([[-1.5, -0.5, 0.5, 1.5]]))
    return plan_of(experiment, candidate, "test", 3)


def born(plan):
    agent = Agent(plan)
    agent.session = plan.habitat.dynamics.open(agent.rows, None)
    agent.clock["address"] = agent.session.address
    agent.clock["shared"] = agent.session.shared
    environment_steps.begin(agent.life)
    agent.program.be_born(agent.life, agent.program.mind)
    return agent


def learn(agent, turns=10**9):
    return agent.program.live(agent.life, agent.program.mind, turns)


def taken(agent):
    return agent.snapshots["action"][: agent.plan.schedule.steps, 0]


def assert_ppo_equals_its_twin(plan, curiosity=()):
    agent = born(plan)
    twin = twins.Ppo(plan, agent.program.mind, curiosity)
    first_weights = twin.weights.copy()
    learn(agent)
    twin.live()
    assert np.allclose(taken(agent), twin.actions, atol=1e-3)
    assert np.allclose(agent.program.mind.actor.weights, twin.weights, atol=1e-3)
    assert abs(twin.weights - first_weights).max() > 0.05
    assert bool(twin.cut_short) == ("target_kl" in plan.settings)
    assert {1, 2} <= set(agent.life.notes["status"]), "both endings were met"


def assert_dqn_equals_its_twin(plan, curiosity=()):
    agent = born(plan)
    twin = twins.Dqn(plan, agent.program.mind, curiosity)
    first_weights = twin.weights.copy()
    learn(agent)
    twin.live()
    assert np.array_equal(taken(agent), twin.actions)
    assert np.allclose(agent.program.mind.online.weights, twin.weights, atol=1e-3)
    assert abs(twin.weights - first_weights).max() > 0.05


def assert_tile_q_equals_its_twin(plan, curiosity=()):
    agent = born(plan)
    weights = agent.policy()["tile_weights"]
    actions = twins.tile_q(plan, agent.program.tiling, weights, curiosity)
    learn(agent)
    assert np.array_equal(taken(agent), actions)
    assert np.allclose(agent.policy()["tile_weights"], weights, rtol=0, atol=1e-7)


@pytest.mark.parametrize(
    ("domain", "changes"),
    [
        (Drift, {"ent_coef": 0.1, "clip_range": 0.05}),
        (Drift, {"activation_fn": "relu", "ortho_init": False, "target_kl": 0.0005}),
        (Glide, {"ent_coef": 0.05, "log_std_init": -0.4, "clip_range_vf": 0.05}),
        (Glide, {"normalize_advantage": False, "max_grad_norm": 50, "net_arch": []}),
        (Drift, {"normalize": True, "net_arch": {"pi": [3], "vf": [17, 2]}}),
        (Glide, {"normalize": CLIPPED, "net_arch": {"pi": [5, 2], "vf": []}}),
        (Drift, {"normalize": {"norm_obs": False}, **FALLING}),
        (Levers, {"normalize": {"norm_reward": False}, "ent_coef": 0.1}),
    ],
)
def test_deep_ppo_equals_its_twin(domain, changes):
    assert_ppo_equals_its_twin(planned(domain, PPO | changes, 110))


@pytest.mark.parametrize(
    "changes",
    [
        {"exploration_fraction": 0.6},
        {"n_steps": 3, "buffer_size": 31, "tau": 0.3, "gradient_steps": 2, "activation_fn": "tanh"},
        {"normalize": True, "learning_rate": "lin_0.02", "exploration_fraction": 0.6},
        {"normalize": CLIPPED, "n_steps": 2},
    ],
)
def test_dqn_equals_its_twin(changes):
    assert_dqn_equals_its_twin(planned(Drift, DQN | changes, 121))


@pytest.mark.parametrize(
    "changes",
    [
        {"tilings": 11, "tiles": 3, "alpha": 0.5},
        {"traces": "accumulating", "lam": 0.1, "max_tiles": 50, "q_init": 2},
        {"ties": "random", "q_noise": 0, "lam": 1, "gamma": 1, "tilings": 1},
    ],
)
def test_tile_q_equals_its_twin(changes):
    assert_tile_q_equals_its_twin(planned(Drift, {"name": "tile-q"} | changes, 600))


@pytest.mark.parametrize(
    ("domain", "changes", "curiosity"),
    [
        (Drift, {}, CURIOUS),
        (Drift, {"normalize": True}, CURIOUS),
        (Glide, {}, {"recency": 1.5, "novelty": -2, "surprise": 0.4}),
    ],
)
def test_a_curious_deep_ppo_equals_its_twin(domain, changes, curiosity):
    assert_ppo_equals_its_twin(planned(domain, PPO | changes, 110, curiosity), curiosity)


@pytest.mark.parametrize("changes", [{}, {"normalize": True}])
def test_a_curious_dqn_equals_its_twin(changes):
    assert_dqn_equals_its_twin(planned(Drift, DQN | changes, 121, CURIOUS), CURIOUS)


def test_a_curious_tile_q_equals_its_twin():
    assert_tile_q_equals_its_twin(planned(Drift, {"name": "tile-q"}, 600, CURIOUS), CURIOUS)


def assert_gradient(loss, weights, places, mean):
    """Adam's first mean is a tenth of the gradient."""
    generator = np.random.default_rng(1)
    for part in np.array_split(np.array(places), 12):
        direction = np.zeros(len(weights))
        direction[part] = generator.normal(size=len(part))
        expected = twins.slope(loss, weights, direction)
        scale = abs(10 * mean * direction).sum()
        assert 10 * mean @ direction == pytest.approx(expected, abs=1e-3 * scale + 1e-7)


@pytest.mark.parametrize("domain", [Drift, Glide, Levers])
@pytest.mark.parametrize("layers", [[70, 33, 17], [64, 64], {"pi": [20, 40], "vf": [35, 5, 18]}])
def test_the_gradient_of_a_wide_ppo_matches_finite_differences(domain, layers):
    learner = PPO | {"net_arch": layers, "n_envs": 75, "n_steps": 2, "batch_size": 150}
    learner |= {"clip_range": 0.04, "ent_coef": 0.3, "max_grad_norm": 1e9}
    plan = planned(domain, learner, 150)
    agent = born(plan)
    learn(agent, 2)
    mind = agent.program.mind
    mind.actor.weights[:] += np.random.default_rng(0).normal(0, 0.05, len(mind.actor.weights))
    twin = twins.Ppo(plan, mind)
    log_probs, values, advantages = (
        mind.samples[name][:150].astype(float) for name in ("log_prob", "value", "advantage")
    )
    batch = mind.observations[:150], mind.actions[:150], log_probs, values, advantages
    ratios = np.exp(twin.policy(twin.weights, *batch[:2])[0] - log_probs)
    assert 0.02 < np.mean(abs(ratios - 1) > 0.04) < 0.98, "some samples are clipped"
    learn(agent, 1)
    assert_gradient(partial(twin.loss, batch), twin.weights, twin.places, mind.adam.mean)


def test_the_gradient_on_one_hot_observations_matches_finite_differences():
    learner = DQN | {"net_arch": [20, 40], "batch_size": 100, "max_grad_norm": 1e9}
    plan = in_hungry_thirsty(learner | {"learning_starts": 199}, 75_000)
    agent = born(plan)
    mind = agent.program.mind
    twin = twins.Dqn(plan, mind)
    learn(agent, 103)
    steps = zip(mind.observations, mind.transitions[:204], mind.next_observations, strict=False)
    twin.buffer = [
        twins.Transition(step["reward"], step["status"], seen, step["action"], reached)
        for seen, step, reached in steps
    ]
    batch = twin.batch(twins.draw(plan.key, 0, SAMPLES))
    assert mind.progress["updates"] == 1
    assert_gradient(partial(twin.loss, batch), twin.weights, twin.places, mind.adam.mean)


@pytest.mark.parametrize("layers", [[], {"pi": [40], "vf": [3, 3]}], ids=["linear", "separate"])
def test_the_padding_of_one_network_takes_no_gradient_from_the_other(layers):
    """It would lengthen the gradient, which is then clipped too much."""
    plan = in_hungry_thirsty(PPO | {"net_arch": layers}, 99)
    agent = Agent(plan)
    agent.live(np.inf, None)
    mind = agent.program.mind
    moved = np.flatnonzero(abs(mind.adam.mean) > 1e-20)
    assert len(moved)
    assert set(moved) <= set(twins.Ppo(plan, mind).places)


def test_weights_start_as_in_stable_baselines():
    arrays = born(planned(Drift, PPO | {"net_arch": [40, 24]}, 1)).policy()
    first, second, last = (arrays[f"weights_{layer}"] for layer in range(3))
    assert np.allclose(first.T @ first, 2 * np.eye(3), atol=1e-5)
    assert np.allclose(second @ second.T, 2 * np.eye(24), atol=1e-5)
    assert np.allclose(last @ last.T, 1e-4 * np.eye(5), atol=1e-9)
    assert not arrays["biases_1"].any()
    arrays = born(planned(Drift, DQN | {"net_arch": [100, 100]}, 1)).policy()
    for array in (arrays["weights_1"], arrays["biases_1"]):
        assert abs(array).max() < 0.1
        assert array.std() == pytest.approx(0.1 / 3**0.5, rel=3 / array.size**0.5)


class Plain(optreward.Simulator):
    """Each step pays 1. Only `ends` tells a termination from the time limit."""

    ends: bool = False

    state = {"age": int}
    actions = ("wait", "linger")
    observations = {"nothing": (0, 2)}

    def reset(self, state, random):
        state.age = 0

    def step(self, state, action, terms, events, random):
        state.age += 1
        terms.own = 1
        return self.ends

    def observe(self, state):
        return 1


@pytest.mark.parametrize("learner", [PPO, DQN, {"name": "tile-q"}], ids=lambda given: given["name"])
@pytest.mark.parametrize(("ends", "value"), [(False, 1 / (1 - 0.75)), (True, 1)])
def test_a_time_limit_bootstraps_and_a_termination_does_not(learner, ends, value):
    spec = {"domain": {"name": Plain, "ends": ends}, "learner": learner | {"gamma": 0.75}}
    spec["lifetime"] = {"steps": 6600, "episode": 1, "score": "life"}
    steps = optreward.history(spec)
    assert (steps["terminated"] == ends).all()
    assert (steps["truncated"] != ends).all()
    assert steps["value"].iloc[-30:].median() == pytest.approx(value, rel=0.05)
