"""PPO on a card, against its plain twin and against the CPU."""

import time

import numpy as np
import pytest

import optreward
from optreward.card import jobs
from optreward.core.devices import NoCardError
from optreward.engine.cpu.networks.agents import Agent
from optreward.kinds.registry import resolve
from optreward.problems.interface import Unit, run_whole
from tests.learners import twin_approximate as twins
from tests.learners.test_approximate import CLIPPED, FALLING, PPO, born, taken
from tests.simulators.drift import Drift, Glide
from tests.support import assert_parts_agree

BRIEF = {"lifetime.steps": 600, "lifetime.tests": 2, "learner.learning_rate": 1e-3}
BRIEF |= {"learner.n_envs": 4, "learner.n_steps": 50, "learner.batch_size": 90}
BRIEF |= {"learner.n_epochs": 2}


def on_card(spec, settings, rewards=1, lifetimes=1):
    experiment = resolve(spec, settings | {"device": "cuda"})
    values = np.random.default_rng(0).uniform(-1, 1, (rewards, len(experiment.space.terms)))
    unit = Unit(experiment.space.with_settings(values), "test", range(lifetimes), detailed=True)
    return experiment.problem, unit


@pytest.mark.parametrize(
    ("domain", "changes"),
    [
        (Drift, {"ent_coef": 0.1, "clip_range": 0.05}),
        (Drift, {"activation_fn": "relu", "ortho_init": False, "target_kl": 0.0005}),
        (Drift, {"net_arch": [8, 8], "n_envs": 6, "learning_rate": 0.01}),  # in tiles
        (Drift, {"normalize": True, "net_arch": {"pi": [3], "vf": [17, 2]}}),
        (Drift, {"normalize": {"norm_obs": False}, **FALLING}),
        (Glide, {"ent_coef": 0.05, "log_std_init": -0.4, "clip_range_vf": 0.05}),
        (Glide, {"normalize_advantage": False, "max_grad_norm": 50, "net_arch": []}),
        (Glide, {"normalize": CLIPPED, "net_arch": {"pi": [8, 2], "vf": []}}),
    ],
)
def test_its_weights_follow_the_gradients_of_the_plain_twin(domain, changes):
    """The twin takes its gradients by finite differences."""
    problem, unit = on_card(domain, {"learner": PPO | changes, "lifetime.steps": 112})
    backend, batch = problem.batch(unit, problem.steps)
    plan = backend.cpu.plan(batch, 0, 0)
    twin = twins.Ppo(plan, born(plan).program.mind)
    first_weights = twin.weights.copy()
    twin.live()
    agent = Agent(plan)
    _, state = backend.live_agents([agent], 10**12, None, time.monotonic())
    assert state is None and abs(twin.weights - first_weights).max() > 0.03
    assert np.allclose(taken(agent), twin.actions, atol=1e-3)
    assert np.allclose(agent.program.mind.actor.weights, twin.weights, atol=1e-3)
    assert bool(twin.cut_short) == ("target_kl" in plan.settings)


@pytest.mark.parametrize("preset", ["acrobot", "cart-pole", "mountain-car", "pendulum"])
def test_a_few_updates_give_the_cpus_policy_to_rounding_in_every_built_in_simulator(preset):
    policies = [
        optreward.policy(preset, settings=BRIEF | {"device": device}).arrays
        for device in ("cpu", "cuda")
    ]
    for name in ("weights_0", "weights_1", "weights_2", "biases_1"):
        assert np.allclose(policies[0][name], policies[1][name], atol=2e-5)
    assert abs(policies[1]["biases_1"]).max() > 1e-3


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"lifetime.score": "life", "learner.n_envs": 131, "learner.normalize": True},
        {"lifetime.score": "episodes", "lifetime.episode": 20},
        {"lifetime.score": "test-episodes", "lifetime.episode": 20, "reward.delayed": True},
    ],
    ids=str,
)
def test_agents_that_learn_nothing_are_counted_and_scored_as_on_the_cpu(settings):
    settings = {"lifetime.steps": 703, "learner.n_envs": 3, "learner.learning_rate": 0} | settings
    problem, unit = on_card(Drift, settings, rewards=2, lifetimes=3)
    found = run_whole(problem, unit)
    expected = run_whole(resolve(Drift, settings).problem, unit)
    assert np.ptp(expected["fitness"]) > 0
    for name, array in expected.items():
        assert np.allclose(found[name], array, rtol=1e-12), name


def test_a_lifetime_depends_on_no_order_of_threads_other_lifetimes_or_pauses(backwards):
    settings = BRIEF | {"learner.net_arch": [[64, 64], [24]], "learner.n_envs": [4, 70]}
    problem, unit = on_card(Glide, settings | {"learner.normalize": True}, lifetimes=2)
    expected = run_whole(problem, unit)
    backwards()
    whole = range(4), range(2), 10**12
    assert problem.run(unit, 1).continuation
    assert_parts_agree(problem, unit, expected, whole, ([3], range(1, 2), 1))


def test_it_learns_to_balance_a_pole_as_well_as_on_the_cpu(scale):
    settings = {"lifetime.steps": 20_480, "lifetime.tests": 3, "learner.learning_rate": 1e-3}
    settings |= {"learner.n_envs": 8, "learner.n_steps": 128, "learner.batch_size": 256}
    settings |= {"learner.n_epochs": 4}
    cpu, card = (
        optreward.evaluate("cart-pole", lifetimes=4 * scale, settings=settings, device=device)
        for device in ("cpu", "cuda")
    )
    assert card.record["attempts"][0]["device_steps"] == card.summary["steps"]
    gaps = card.lifetimes["fitness"] - cpu.lifetimes["fitness"]
    assert card.best["fitness"]["mean"] > 150 and abs(gaps.mean()) <= 4 * gaps.sem()


def test_the_device_is_part_of_a_search_which_keeps_its_policy_and_its_history(monkeypatch):
    effort = {"search.total_lifetimes": 40, "search.confirm": 3, "search.explain": 0}
    settings = BRIEF | effort | {"search.trial_lifetimes": 2, "search.lifetimes": 2}
    run = optreward.search("cart-pole", settings=settings, device="cuda", out="run")
    assert run.record["attempts"][0]["device_steps"] == run.summary["steps"]
    assert 'device = "cuda"' in (run.folder / "spec.toml").read_text()
    kept = run.summary["kept_policy"]
    steps = optreward.history(run, lifetime=kept["lifetime"])
    assert steps["fitness"].sum() == pytest.approx(kept["fitness"])
    tests = steps.query("testing")
    assert (run.policy(np.stack(tests["observation"])) == tests["action"].cat.codes).all()
    assert (run.folder / "replay-winner.html").is_file()
    with pytest.raises(optreward.InputError, match="its device is 'cuda', not 'cpu'"):
        optreward.search("cart-pole", settings=settings, out="run")
    optreward.evaluate("cart-pole", lifetimes=1, settings=BRIEF, out="on-cpu")
    with pytest.raises(optreward.InputError, match="its device is 'cpu', not 'cuda'"):
        optreward.evaluate("cart-pole", lifetimes=1, settings=BRIEF, out="on-cpu", device="cuda")

    def no_card():
        raise NoCardError("Or use --device cpu.")

    monkeypatch.setattr("optreward.engine.cuda.networks.the_card", no_card)
    for again in (optreward.history, optreward.policy):
        with pytest.raises(optreward.InputError, match="would round it into another"):
            again(run)


def test_a_plan_says_what_would_be_left_to_the_cpu():
    plan = optreward.plan("cart-pole", settings={"device": "cuda", "learner.name": "dqn"})
    assert plan["device"] == "cpu" and "even with --device cuda" in " ".join(plan["notes"])


def test_a_search_on_a_card_has_rounds_of_hundreds_of_lifetimes():
    def round_of(**settings):
        search = resolve("mountain-car", settings).search
        return search.batch * search.trial_lifetimes

    assert round_of(device="cuda") > 200 and round_of() < 30
    assert round_of(device="cuda", **{"learner.name": "dqn"}) == round_of()


def test_a_learner_that_blows_up_is_counted_as_diverged():
    problem, unit = on_card(Glide, BRIEF | {"learner.learning_rate": 1e20})
    assert np.isnan(run_whole(problem, unit)["fitness"]).all()


def test_networks_that_are_too_large_are_refused_before_any_work(tmp_path):
    settings = {"learner.net_arch": [256, 256]}
    with pytest.raises(optreward.InputError, match=r"shared memory .* smaller layers"):
        optreward.evaluate("cart-pole", settings=settings, device="cuda", out="run")
    assert not (tmp_path / "run").exists()


def test_a_formula_that_needs_code_is_left_to_the_cpu(caplog):
    formulas = ["own - 2 * east", "own * east"]
    run = optreward.evaluate(Drift, formulas, lifetimes=2, settings=BRIEF, device="cuda")
    assert 0 < run.record["attempts"][0]["device_steps"] < run.summary["steps"]
    assert caplog.text.count("run on the CPU, even with --device cuda") == 1


@pytest.mark.parametrize(
    ("spoilt", "words"), [("snapshots", "the simulator's"), ("mean", "first gradient")]
)
def test_a_card_that_is_wrong_by_a_thousandth_stops_the_run(spoilt, words, monkeypatch):
    from optreward.engine.cuda.networks import CardNetworkBackend

    live_agents = CardNetworkBackend.live_agents

    def faulty(backend, agents, *arguments):
        found = live_agents(backend, agents, *arguments)
        arrays = {
            "snapshots": agents[0].snapshots["amounts"],
            "mean": agents[0].program.mind.adam.mean,
        }
        arrays[spoilt] *= 1.001
        return found

    monkeypatch.setattr(CardNetworkBackend, "live_agents", faulty)
    with pytest.raises(optreward.RunError, match=f"disagreed on .*{words}"):
        optreward.evaluate(Drift, lifetimes=1, settings=BRIEF, device="cuda")


def test_too_little_memory_is_said_so(monkeypatch):
    monkeypatch.setattr(jobs.the_card(), "memory", 1000)
    with pytest.raises(optreward.InputError, match="MB of the GPU's memory"):
        optreward.evaluate(Drift, lifetimes=1, settings=BRIEF, device="cuda")
