"""Limits and trade-offs on counts of events, in each kind of problem that has our own learners."""

from pathlib import Path

import pytest

import optreward
from tests.cli.in_process import command
from tests.release.test_results import BRED, ERRAND, SMALL_ROOMS, STEPPED, WORLDS
from tests.support import SMALL


def events_of(run):
    return run.events.groupby(["candidate", "lifetime"], observed=True).sum(numeric_only=True)


def test_a_finalists_measures_are_the_means_of_its_events():
    run = optreward.search("hungry-thirsty", settings=SMALL | {"domain.environments": [0]})
    counts = events_of(run).loc["best"]
    for name, estimate in run.best["measures"].items():
        assert estimate["mean"] == pytest.approx(counts[name].mean())
    assert run.best["measures"]
    assert run.summary["feasible"]
    assert run.summary["front"] is None


@pytest.mark.parametrize("method", ["race", "exhaustive", "cma"])
def test_a_limit_changes_the_winner_of_a_gridworld(method):
    settings = SMALL | {"search.method": method}
    free = optreward.search("hungry-thirsty", settings=settings).best
    bound = 0.6 * free["measures"]["quench"]["mean"]
    limited = settings | {"fitness.subject_to": f"quench <= {bound}"}
    run = optreward.search("hungry-thirsty", settings=limited)
    assert run.summary["feasible"]
    assert run.best["measures"]["quench"]["mean"] <= bound
    assert not run.candidates["feasible"].all()


OTHERS = {
    "a simulator": ("mountain-car", STEPPED, "term_speed"),
    "the ecology": ("ecology", WORLDS | {"search.budget": 8000}, "births"),
    "formulas": (
        "hungry-thirsty",
        BRED | SMALL_ROOMS | {"search.method": "program", "search.founders": 40},
        "quench",
    ),
    "machines": ("office", BRED | ERRAND | {"search.method": "structure"}, "task_failed"),
}


@pytest.mark.parametrize(("spec", "settings", "measure"), OTHERS.values(), ids=OTHERS)
def test_every_kind_says_when_nothing_keeps_a_limit(spec, settings, measure):
    run = optreward.search(spec, settings=settings | {"fitness.subject_to": f"{measure} <= -1"})
    assert run.summary["feasible"] is False
    finalists = run.finalists[f"measure_{measure}"]
    assert finalists["best"] == pytest.approx(run.best["measures"][measure]["mean"])
    assert finalists["best"] <= finalists["baseline"]


@pytest.mark.parametrize(("spec", "settings", "measure"), OTHERS.values(), ids=OTHERS)
def test_every_kind_gives_a_front_that_rises(spec, settings, measure):
    run = optreward.search(spec, settings=settings | {"fitness.trade_off": measure})
    front = run.summary["front"]
    assert front
    for means in (
        [each["measures"][measure]["mean"] for each in front],
        [each["fitness"]["mean"] for each in front],
    ):
        assert means == sorted(set(means))


def test_a_sweep_varies_a_limit():
    limits = ["quench <= 1e9", "quench <= -1"]
    run = optreward.sweep("hungry-thirsty", {"fitness.subject_to": limits}, settings=SMALL)
    inner = [optreward.load(run.folder / name) for name in run.sweep["run"].unique()]
    assert [each.summary["feasible"] for each in inner] == [True, False]
    assert list(run.sweep.query("candidate == 'best'")["feasible"]) == [True, False]
    assert (
        "No reward was found that keeps the limits at" in (run.folder / "report.html").read_text()
    )


def test_a_gridworld_gives_a_front():
    run = optreward.search("hungry-thirsty", settings=SMALL | {"fitness.trade_off": "quench"})
    quenches = [each["measures"]["quench"]["mean"] for each in run.summary["front"]]
    assert len(quenches) > 1
    assert quenches == sorted(quenches)
    assert "The front of fitness against quench" in (run.folder / "report.html").read_text()


def test_an_evaluations_best_keeps_the_limits():
    rewards = [[-0.05, -0.01, 1, 0.5], [0, 0, 0, 0], [1, 0, 0, 0]]
    free = optreward.evaluate("hungry-thirsty", rewards, settings=SMALL, lifetimes=24)
    bound = 0.9 * free.best["measures"]["meal"]["mean"]
    settings = SMALL | {"fitness.subject_to": f"meal <= {bound}"}
    run = optreward.evaluate("hungry-thirsty", rewards, settings=settings, lifetimes=24)
    assert run.best["reward"] != free.best["reward"]
    assert run.best["feasible"]


def test_an_unknown_event_is_refused_before_any_work():
    done = command("search", "hungry-thirsty", "--set", "fitness.subject_to=quenches<=3")
    assert done.returncode == 2
    assert "Did you mean 'quench'" in done.stderr
    assert not Path("runs").exists()
