"""With a table, a card gives the CPU's bits."""

import numpy as np
import pytest

import optreward
from optreward.card import jobs
from optreward.core.devices import counting_card_work
from optreward.engine.cuda import tables
from optreward.execution.scheduler import Scheduler
from optreward.kinds.registry import resolve
from optreward.problems.interface import Unit, run_whole
from tests.cli.in_process import command
from tests.support import SMALL, assert_parts_agree, flags
from tests.tangle import Tangle

GRIDWORLDS = "boxes-constant", "boxes-step", "craft", "food-grid", "foraging", "hungry-thirsty"
GRIDWORLDS += ("office",)
LEARNERS = {"learner.alpha": [0.1, 0.7], "learner.ties": ["first", "random"], "learner.q_noise": 0}


def on_card(run):
    return [attempt["device_steps"] for attempt in run.record["attempts"]]


def both(spec, settings, rewards=3, lifetimes=5):
    """The problem on a card, a detailed unit, and the CPU's results for that."""
    experiment = resolve(spec, settings)
    values = np.random.default_rng(0).uniform(-1, 1, (rewards, len(experiment.space.terms)))
    unit = Unit(experiment.space.with_settings(values), "test", range(lifetimes), detailed=True)
    problem = resolve(spec, settings | {"device": "cuda"}).problem
    return problem, unit, run_whole(experiment.problem, unit)


def assert_equal_on_card(problem, unit, expected):
    with counting_card_work() as work:
        found = run_whole(problem, unit)
    assert work.steps == expected["steps"].sum()
    for name, array in expected.items():
        assert np.array_equal(found[name], array, equal_nan=True), name


@pytest.mark.parametrize("preset", GRIDWORLDS)
def test_a_summary_is_the_cpus_in_every_built_in_domain(preset, scale):
    settings = {"learner.name": "q-learning", "lifetime.steps": 3000 * min(scale, 25)}
    runs = [
        optreward.evaluate(preset, lifetimes=13 * scale, settings=settings, device=device)
        for device in ("cpu", "cuda")
    ]
    assert runs[0].summary == runs[1].summary
    assert runs[0].events.equals(runs[1].events)
    assert [*on_card(runs[0]), *on_card(runs[1])] == [0, runs[0].summary["steps"]]


@pytest.mark.parametrize("is_shared", [True, False])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"domain.few_probabilities": True, "domain.ending": 0},
        {"lifetime.episode": 7, "lifetime.score": "episodes"},
        {"lifetime.episode": 9, "lifetime.score": "test-episodes"},
        {"lifetime.episode": 9, "lifetime.score": "final", "lifetime.tests": 3},
        {"learner.q_init": 1e30, "learner.gamma": 1, "learner.q_noise": 1e30},
    ],
    ids=str,
)
def test_every_result_is_the_cpus_wherever_the_tables_lie(settings, is_shared, scale, monkeypatch):
    """The domain has phases, unequal environments, hidden states and outcomes without bands."""
    monkeypatch.setattr(tables, "FEWEST_THREADS", 1 if is_shared else 10**9)
    problem, unit, expected = both(Tangle, LEARNERS | settings, lifetimes=5 * scale)
    assert problem.backend.is_shared == is_shared
    assert_equal_on_card(problem, unit, expected)


def test_machines_with_shaping_and_a_pace_give_the_cpus_results(scale, backwards):
    settings = {"domain.tasks": "coffee", "lifetime.steps": 20_000}
    settings |= {"learner.epsilon": 1, "lifetime.window": 5, "learner.shaping": [False, True]}
    problem, unit, expected = both("office", settings, rewards=12, lifetimes=3 * scale)
    assert expected["pace"].any()
    backwards()
    assert_equal_on_card(problem, unit, expected)


@pytest.mark.parametrize("is_shared", [True, False])
def test_lifetimes_can_stop_after_any_step(is_shared, monkeypatch):
    monkeypatch.setattr(tables, "FEWEST_THREADS", 1 if is_shared else 10**9)
    settings = {"lifetime.episode": 9, "lifetime.score": "test-episodes", "lifetime.steps": 130}
    problem, unit, expected = both(Tangle, settings, rewards=11, lifetimes=10)
    assert problem.run(unit, 1).continuation
    assert_parts_agree(problem, unit, expected, (range(11), range(10), 1), ([2], range(3, 5), 1))


def test_a_formula_that_is_a_table_of_pay_runs_on_the_card_and_others_do_not(caplog):
    formulas = ["meal * (1 + x) - 0.01", "meal + 0.1 * novelty", "meal - q"]
    cpu, card = (
        optreward.evaluate("hungry-thirsty", formulas, settings=SMALL, device=device)
        for device in ("cpu", "cuda")
    )
    assert card.summary == cpu.summary
    assert on_card(card) == [cpu.summary["steps"] // 3]
    assert caplog.text.count("run on the CPU, even with --device cuda") == 1


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"learner.name": "sarsa"}, "The lifetimes of sarsa run on the CPU"),
        ({"reward.delayed": True, "lifetime.episode": 9}, "Delayed rewards run on the CPU"),
        ({"fitness.history": len}, "Lifetimes that fitness.history reads run on the CPU"),
    ],
)
def test_what_has_no_kernel_needs_no_card(settings, words, caplog, monkeypatch):
    monkeypatch.delattr(jobs, "_opened")
    run = optreward.evaluate("hungry-thirsty", settings=SMALL | settings, device="cuda")
    assert on_card(run) == [0] and caplog.text.count(words) == 1


def test_a_search_leaves_its_small_rounds_to_the_cpu_and_says_so_once(monkeypatch, caplog):
    monkeypatch.setattr(tables, "is_simulated", lambda: False)
    monkeypatch.setattr(tables, "FEWEST_JOBS", 512)
    run = optreward.search("hungry-thirsty", settings=SMALL, device="cuda")
    assert run.summary == optreward.search("hungry-thirsty", settings=SMALL).summary
    assert 81 * 24 * 3000 <= on_card(run)[0] < run.summary["steps"]
    assert caplog.text.count("Small rounds run on the CPU") == 1


@pytest.mark.parametrize("method", ["race", "genetic"])
def test_the_command_line_sends_every_round_to_a_simulated_card(method):
    settings = SMALL | {"search.method": method, "search.total_lifetimes": 3000}
    done = command("search", "hungry-thirsty", *flags(settings), "--device", "cuda", "--out", "run")
    assert done.returncode == 0, done.stderr
    run = optreward.load("run")
    assert run.summary == optreward.search("hungry-thirsty", settings=settings).summary
    assert on_card(run) == [run.record["attempts"][0]["simulated"]]


@pytest.mark.parametrize("devices", [("cpu", "cuda"), ("cuda", "cpu"), ("cuda", "cuda")])
def test_a_run_that_stops_within_lifetimes_resumes_on_either_device(devices, monkeypatch):
    expected = optreward.search("hungry-thirsty", settings=SMALL).summary
    on_reply = Scheduler._on_reply
    replies = []

    def stopping(scheduler, tile, reply):
        following = on_reply(scheduler, tile, reply)
        replies.append(reply)
        if len(replies) == 3:
            raise KeyboardInterrupt
        return following

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Scheduler, "_on_reply", stopping)
        patch.setattr("optreward.execution.scheduler.unit_steps", lambda _: 10_000)
        patch.setattr(tables, "COPYING_SECONDS", 0)
        patch.setattr(tables, "CORES", 1)
        optreward.search("hungry-thirsty", settings=SMALL, device=devices[0], out="run")
    assert any(reply.continuation for reply in replies)
    run = optreward.search("hungry-thirsty", settings=SMALL, device=devices[1], out="run")
    assert run.summary == expected
    assert [steps > 0 for steps in on_card(run)] == [device == "cuda" for device in devices]
    assert 'device = "cpu"' in (run.folder / "spec.toml").read_text()


def test_a_card_that_gives_one_other_bit_stops_the_run_before_it_begins(monkeypatch, tmp_path):
    fetch = jobs.Held.fetch

    def faulty(held, arrays):
        arrays = list(arrays)
        fetch(held, arrays)
        for array in arrays:
            if array.ndim == 3 and array.size:
                array.flat[-1] ^= 1

    monkeypatch.setattr(jobs.Held, "fetch", faulty)
    with pytest.raises(optreward.RunError, match="and the CPU disagreed on the counts"):
        optreward.search("hungry-thirsty", settings=SMALL, device="cuda", out="run")
    assert not (tmp_path / "run").exists()


def test_a_sweep_and_a_plan_know_the_device():
    vary = {"domain.slip": [0, 0.2]}
    run = optreward.sweep("hungry-thirsty", vary, command="evaluate", settings=SMALL, device="cuda")
    assert on_card(optreward.load(run.folder / "domain.slip=0.2")) == [24 * 3000]
    plan = optreward.plan("hungry-thirsty", settings=SMALL, device="cuda")
    assert plan["device"] == "cuda" and plan["core_seconds"] > 0
    assert plan["lifetimes"] == optreward.plan("hungry-thirsty", settings=SMALL)["lifetimes"]
    assert "GPU-seconds" in command("plan", "hungry-thirsty", *flags(SMALL), "--device=cuda").stdout
