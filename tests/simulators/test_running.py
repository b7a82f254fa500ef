"""Searches, histories and policies in a simulator."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import optreward
from optreward import InputError, RunError
from optreward.engine.cpu.networks import agents
from optreward.problems.interface import Unit
from optreward.searches.interface import methods
from tests.simulators.drift import Drift, Glide
from tests.support import OPTREWARD, ROOT, assert_parts_agree, flags, study, wait_for

SMALL = {"net_arch": [8], "learning_rate": 0.01}
LEARNERS = {
    "deep-ppo": {"name": "deep-ppo", **SMALL, "n_steps": 25, "n_envs": 2, "n_epochs": 2},
    "dqn": {"name": "dqn", **SMALL, "learning_starts": 20, "target_update_interval": 20},
    "tile-q": {"name": "tile-q", "tiles": 3},
}
NORMALIZED = {"normalize": {"clip_obs": 1.5}, "learning_rate_schedule": "linear"}
EVERY = [(Drift, learner) for learner in LEARNERS.values()] + [(Glide, LEARNERS["deep-ppo"])]
EVERY += [(Drift, LEARNERS[name] | NORMALIZED) for name in ("deep-ppo", "dqn")]
FEW = {"lifetimes": 3, "confirm": 5, "explain": 2, "total_lifetimes": 120}

every_learner = pytest.mark.parametrize(
    ("domain", "learner"), EVERY, ids=[*LEARNERS, "gaussian", "normalized ppo", "normalized dqn"]
)


def spec_of(domain=Drift, learner=LEARNERS["tile-q"], **sections):
    return {"domain": {"name": domain}, "learner": learner, "search": FEW, **sections}


@every_learner
def test_every_split_and_interruption_gives_the_same_bits(domain, learner, monkeypatch):
    monkeypatch.setattr(agents, "RESUMING_SHARE", 1000)
    made = study(spec_of(domain, learner | {"gamma": [0.5, 0.9]}))
    whole = Unit(made.space.with_settings(np.eye(2)), "packing", range(3, 6), detailed=True)
    expected = made.problem.run(whole, 10**12).arrays
    assert len(np.unique(expected["fitness"])) > 6
    assert made.problem.run(whole, 1).continuation.state[2], "it stops inside a lifetime"
    assert_parts_agree(
        made.problem, whole, expected, ([3], range(3), 10**12), ([0, 2], range(1, 3), 1)
    )


@pytest.mark.parametrize("method", sorted(methods().keys() - {"structure", "program"}))
def test_every_search_tunes_the_learner_and_confirms_beside_both_controls(method):
    learner = LEARNERS["deep-ppo"] | {"net_arch": [[4], [5, 3]], "n_steps": [10, 50]}
    spec = spec_of(learner=learner, reward={"values": {"own": [0, 1]}, "bounds": {"own": [0, 1]}})
    total = {"search.total_lifetimes": 200, "lifetime.steps": 100}
    run = optreward.search(spec, settings={"search.method": method, **total})
    assert list(run.finalists.index) == ["best", "shifted", "baseline"]
    assert set(run.candidates["net_arch"]) == {"[4]", "[5, 3]"}
    assert set(run.candidates["n_steps"]) == {10, 50}
    assert run.summary["best"]["learner"]["net_arch"] in learner["net_arch"]
    assert run.summary["best"]["reward"]["east"] == 0, "it keeps the baseline's value"
    for name, fitness in run.lifetimes.query("lifetime == 2")[["candidate", "fitness"]].to_numpy():
        assert optreward.history(run, name, lifetime=2)["fitness"].sum() == pytest.approx(fitness)
    again = optreward.evaluate(spec, run, settings=total)
    assert (
        again.summary["candidates"][0]["learner"]["net_arch"]
        == run.summary["best"]["learner"]["net_arch"]
    )


@every_learner
def test_the_kept_policy_acts_as_its_agent_did_in_its_tests(domain, learner):
    run = optreward.search(spec_of(domain, learner), settings={"search.total_lifetimes": 50})
    kept = run.summary["kept_policy"]
    assert kept["fitness"] == run.lifetimes.query("candidate == 'best'")["fitness"].median()
    tests = optreward.history(run, lifetime=kept["lifetime"]).query("testing")
    taken = np.stack(tests["action"]) if domain is Glide else tests["action"].cat.codes
    with np.load(run.folder / "policy.npz", allow_pickle=False) as arrays:
        stored = optreward.Policy(arrays)
    for policy in (stored, run.policy, optreward.policy(run, lifetime=kept["lifetime"])):
        assert np.allclose(policy(np.stack(tests["observation"])), taken, atol=1e-4)
        assert np.allclose(policy(tests["observation"].iloc[0]), np.asarray(taken)[0], atol=1e-4)
    with pytest.raises(InputError, match="flat, with 3 number"):
        stored([1, 2])
    assert "Learning curves" in (run.folder / "report.html").read_text("utf-8")


def test_a_history_holds_what_was_paid_and_counted():
    spec = spec_of(learner=LEARNERS["dqn"] | {"n_envs": 3, "reward_shift": -0.25})
    spec |= {
        "lifetime": {"score": "life", "bins": 4},
        "fitness": {"weights": {"fall": -2, "own": 1}},
    }
    run, steps = optreward.evaluate(spec, (2, 3)), optreward.history(spec, (2, 3), lifetime=1)
    paid = 2 * steps["term_own"] + 3 * steps["term_east"] - 0.25
    assert np.allclose(steps["reward"], paid, atol=1e-6)
    assert np.allclose(steps["fitness"], steps["term_own"] - 2 * steps["fall"])
    assert (steps["terminated"] == steps["fall"]).all()
    assert (steps["truncated"] == (steps["state_age"] == 6) & ~steps["terminated"]).all()
    steps["episodes"] = steps["terminated"] | steps["truncated"]
    columns = ["fitness", "fall", "term_east", "episodes"]
    binned = steps[columns].groupby(steps.index // 75).sum().astype(float)
    assert np.allclose(run.events.query("lifetime == 1")[columns], binned)
    late = optreward.history(spec, (2, 3), settings={"reward.delayed": True})
    ended = late["terminated"] | late["truncated"]
    sums = (
        (2 * late["term_own"] + 3 * late["term_east"] - 0.25)
        .groupby([late["copy"], late["episode"]])
        .cumsum()
    )
    assert np.allclose(late["reward"], sums * ended, atol=1e-5)


@pytest.mark.parametrize("score", ["life", "final"])
def test_a_fitness_of_counts_or_of_the_history_sees_the_steps_that_are_scored(score):
    def fitness(**section):
        run = optreward.evaluate(spec_of(fitness=section, lifetime={"score": score}), (1, 0))
        return run.lifetimes["fitness"].to_numpy()

    falls = fitness(weights={"fall": 1, "east": 2})
    counted = fitness(counts=lambda counts: (counts["fall"] + 2 * counts["term_east"]).sum(axis=1))
    assert np.allclose(counted, falls)
    assert np.allclose(fitness(history=lambda steps: steps["fitness"].sum()), fitness())


def test_candidates_meet_the_same_chances():
    first, second = (optreward.history(spec_of(), reward) for reward in [(1, 0), (-1, 1)])
    starts = [
        np.stack(steps.query("testing").groupby("episode")["observation"].first())
        for steps in (first, second)
    ]
    assert np.array_equal(*starts)
    assert len(np.unique(starts[0], axis=0)) == 10
    assert not first["action"].equals(second["action"])


def test_as_gymnasium_pays_the_reward():
    env = optreward.as_gymnasium(Glide, (2, -1), settings={"learner.reward_shift": 0.5})
    env.reset(seed=1)
    for _ in range(7):
        _, reward, terminated, truncated, info = env.step([0, 0])
        assert reward == pytest.approx(2 * info["terms"]["own"] - info["terms"]["east"] + 0.5)
        assert info["fitness"] == info["terms"]["own"]
    assert (terminated, truncated) == (False, True)


@every_learner
def test_a_diverged_learner_is_reported_and_never_ranked(domain, learner):
    spec = spec_of(domain, learner, reward={"values": {"own": [1, 3e38]}})
    run = optreward.search(spec, settings={"search.method": "exhaustive"})
    assert run.summary["diverged"] == 1
    assert run.summary["best"]["reward"]["own"] == 1
    assert np.isnan(run.candidates["rank"][1])
    with pytest.raises(RunError, match="diverged"):
        optreward.policy(spec, (3e38, 0))


@pytest.mark.parametrize("name", ["deep-ppo", "dqn"])
def test_a_huge_learning_rate_diverges(name):
    learner = LEARNERS[name] | {"learning_rate": 1e4, "net_arch": [8, 8], "activation_fn": "relu"}
    run = optreward.evaluate(spec_of(learner=learner))
    assert run.summary["candidates"][0]["diverged"]
    assert "diverged" in (run.folder / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("preset", "settings", "message"),
    [
        ("cart-pole", {"learner.net_arch": [10**6]}, "upper limit of 2,048"),
        ("cart-pole", {"learner.net_arch": [8] * 9}, "at most 8"),
        ("cart-pole", {"learner.net_arch": {"qf": [8]}}, "only pi, vf"),
        ("cart-pole", {"learner.n_envs": 10**6}, "upper limit of 4,096"),
        (
            "cart-pole",
            {"learner.n_steps": [8, 10**7], "learner.n_envs": 99, "lifetime.steps": 10**9},
            "bytes that one lifetime needs",
        ),
        (
            "acrobot",
            {"learner": {"name": "dqn", "buffer_size": 10**9}, "lifetime.steps": 10**9},
            "bytes that one lifetime",
        ),
        ("cart-pole", {"lifetime.tests": 10**6}, "upper limit of 100,000"),
        ("cart-pole", {"learner.name": "sarsa"}, "needs a table of states"),
        ("cart-pole", {"learner.alpha": 0.1}, "or 'tile-q'"),
        ("cart-pole", {"reward.paid_on": "departure"}, "is for tabular domains"),
        ("cart-pole", {"search.method": "structure"}, "needs reward machines"),
        ("cart-pole", {"reward.baseline": {"angel": 1}}, "Did you mean 'angle'"),
        ("cart-pole", {"domain.ranges": {"spinn": [0, 1]}}, "Did you mean 'spin'"),
        ("cart-pole", {"lifetime.score": "life", "lifetime.tests": 3}, "has no effect"),
        ("pendulum", {"learner.name": "tile-q"}, "are continuous"),
    ],
)
def test_what_cannot_be_run_is_refused_at_once(preset, settings, message):
    with pytest.raises(InputError, match=message):
        optreward.search(preset, settings=settings)
    assert not Path("runs").exists()


def test_a_class_from_a_cell_works_resumes_and_notices_an_edit():
    def cell(name, old="", new=""):
        names = {"__name__": "__main__"}
        source = (ROOT / "tests/simulators/drift.py").read_text().replace(old, new)
        exec(compile(source, name, "exec"), names)
        return spec_of(names["Drift"])

    run = optreward.evaluate(cell("<cell 1>"), out="run")
    assert run.summary == optreward.evaluate(spec_of()).summary
    again = optreward.evaluate(cell("<cell 7>", "import math", "# Moved.\nimport math"), out="run")
    assert again.record["attempts"][-1]["simulated"] == 0
    with pytest.raises(InputError, match="simulator's hash"):
        optreward.evaluate(cell("<cell 8>", "age / 7", "age / 8"), out="run")
    with pytest.raises(InputError, match="pass it again"):
        optreward.history(optreward.load("run"))
    assert optreward.history(optreward.load("run"), settings={"domain.name": Drift}).equals(
        optreward.history(run)
    )


def test_a_killed_run_resumes_inside_its_one_lifetime():
    settings = {"learner.name": "tile-q", "lifetime.steps": 15_000_000, "lifetime.score": "life"}
    words = ["evaluate", "mountain-car", "--lifetimes", "1", *flags(settings), "--out", "run"]
    with subprocess.Popen([*OPTREWARD, *words], stderr=subprocess.DEVNULL) as process:
        wait_for(lambda: next(Path().glob("run/parts/*.npz"), None))
        process.kill()
    run = optreward.evaluate("mountain-car", lifetimes=1, settings=settings, out="run")
    assert 0 < run.record["attempts"][-1]["simulated"] < 15_000_000
    whole = optreward.evaluate("mountain-car", lifetimes=1, settings=settings)
    assert run.events.equals(whole.events)


SAME_BITS = """
import hashlib, optreward
for spec, learner in [
    ("pendulum", {"net_arch": [70, 20], "n_steps": 100, "n_envs": 3, "batch_size": 90}),
    ("acrobot", {"name": "dqn", "net_arch": [40]}),
    ("acrobot", {"name": "tile-q"}),
]:
    policy = optreward.policy(spec, settings={"learner": learner, "lifetime.steps": 900})
    print(hashlib.sha256(b"".join(array.tobytes() for array in policy.arrays.values())).hexdigest())
"""


def test_a_processor_without_vectors_or_fused_arithmetic_gives_the_same_bits(capsys):
    plain = {**os.environ, "NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    there = subprocess.run(
        [sys.executable, "-c", SAME_BITS], env=plain, capture_output=True, text=True, check=True
    )
    exec(SAME_BITS, {})
    assert capsys.readouterr().out == there.stdout


def test_an_action_that_is_compared_with_its_name_is_caught():
    class Named(Drift):
        def push(self, action):
            return 1.0 * (action == "east"), 0.0

    with pytest.raises(InputError, match="compared with 'east', but it is a number"):
        optreward.evaluate(Named, lifetimes=1)


def test_tiles_refuse_a_declared_range_that_is_never_met(caplog):
    class Far(Drift):
        observations = Drift.observations | {"y": (50, 60)}

    settings = {"learner": LEARNERS["tile-q"], "search": FEW | {"trials": 3}}
    with pytest.raises(InputError, match=r"y went from .* never within its range"):
        optreward.search(Far, settings=settings)
    optreward.search(Far, settings=settings | {"domain.ranges": {"y": [40, 60]}})
    assert not caplog.text
