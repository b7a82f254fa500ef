"""Looking at a run that is going or was stopped, and finishing it early."""

import json
import platform
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import optreward
from optreward import InputError
from optreward.execution.scheduler import Scheduler
from optreward.runs import status
from optreward.workflows import bulletin
from optreward.workflows.evolve import EvolvingWorlds
from tests.support import OPTREWARD, SMALL, command, unix, wait_for
from tests.trainers import hills

HELD = """
if len(Path("calls.txt").read_text().splitlines()) > 12:
    while Path("..", "hold").exists():
        time.sleep(0.02)
if a < 0.05 < b:
    raise ValueError("<b>fell</b>")
return hill
"""
GRID = ["--set", "search.method=exhaustive", "--set", "search.lifetimes=1"]
GRID += ["--set", "reward.values={a=[0, 0.3, 0.5, 0.7, 0.9, 1], b=[-0.5, 0, 0.5, 1]}"]
GRID += ["--set", "trainer.retries=0", "--set", "search.total_lifetimes=60"]


@pytest.fixture
def project(monkeypatch):
    Path("hold").touch()
    Path("project").mkdir()
    monkeypatch.chdir("project")
    hills.write(HELD)


@contextmanager
def held_search(*flags):
    """It has ended twelve trainings, and its status says so."""
    words = [*OPTREWARD, "search", "hill.toml", "--out=run", "--workers=1", *flags]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as own:
        try:
            wait_for(lambda: status.as_written(Path("run")).get("ranked") == 12)
            wait_for(lambda: optreward.status("run")["leaders"])
            yield own
        finally:
            own.kill()


def files(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def chosen(run):
    return (run.trainings["purpose"] == "choose").sum()


@unix
def test_a_going_run_and_a_killed_one_show_their_leaders_and_failures(project):
    with held_search(*GRID) as driver:
        trainings = optreward.load("run").trainings
        best = trainings.loc[trainings["fitness"].idxmax()]
        wait_for(lambda: optreward.load("run").leaders["mean"][0] == best["fitness"])
        going = optreward.status("run")
        assert going["writing"] and not going["finished"] and not going["confirmed"]
        assert going["leaders"][0]["reward"] == {"a": best["a"], "b": best["b"]}
        assert going["failed"] == trainings["fitness"].isna().sum() > 0
        assert "fell" in going["failures"][0]["failure"]
        assert 0 < going["done"] < 1 and going["seconds_left"] > 0
        page = optreward.report("run").read_text()
        assert 'http-equiv="refresh"' in page and "unconfirmed" in page and "<b>fell" not in page
        driver.kill()
        driver.wait()

    before = files("run")
    shown = command("status", "run").stdout
    assert "nothing is writing" in " ".join(shown.split()) and "fell" in shown
    assert json.loads(command("status", "run", "--json").stdout)["leaders"] == going["leaders"]
    run = optreward.load("run")
    assert not run.finished and "unconfirmed" in run._repr_html_()
    with pytest.raises(InputError, match="unfinished"):
        optreward.evaluate("hill.toml", run)
    exported = {path.name: path for path in optreward.export("run", out="../exported")}
    assert files("run") == before
    assert pd.read_csv(exported["unconfirmed-leaders.csv"])["a"][0] == best["a"]
    assert json.loads(exported["unconfirmed-leader.json"].read_text())["confirmed"] is False
    assert len(pd.read_csv(exported["trainings.csv"])) == 12
    assert "refresh" not in optreward.report("run").read_text()

    Path("run", status.FILE).unlink()  # As an earlier release leaves a run.
    assert optreward.load("run").leaders["mean"][0] == best["fitness"]


@unix
@pytest.mark.parametrize("flags", [GRID, []], ids=["exhaustive", "bayes"])
def test_ctrl_c_names_the_leader_which_finish_confirms_and_the_search_can_go_on(project, flags):
    with held_search(*flags) as driver:
        driver.send_signal(signal.SIGINT)
        assert "The leader, which is unconfirmed, is a = " in driver.communicate()[1]
    leader = optreward.status("run")["leaders"][0]
    Path("../hold").unlink()
    run = optreward.finish("run", workers=1)
    assert run.best["reward"] == leader["reward"] and run.best["fitness"]["n"] == 4
    assert run.summary["cut_short"] and chosen(run) <= 12 + run.summary["retries"]
    assert "ended early" in Path("run/report.html").read_text()
    assert not Path("run", status.FILE).exists() and optreward.status("run")["confirmed"]
    calls = hills.calls()
    assert optreward.finish("run").summary == run.summary and hills.calls() == calls

    search = ["search", "hill.toml", "--workers=1", "--json", *flags]
    extended = json.loads(command(*search, "--out=run").stdout)
    assert not extended["cut_short"] and extended == json.loads(command(*search).stdout)


@unix
def test_a_going_search_finishes_itself_when_asked(project):
    with held_search(*GRID) as driver:
        with subprocess.Popen(
            [*OPTREWARD, "finish", "run", "--json"], stdout=subprocess.PIPE
        ) as own:
            wait_for(lambda: optreward.status("run")["stage"] == "confirming")
            Path("../hold").unlink()
            summary = json.loads(own.communicate()[0])
        assert driver.wait() == 0
    run = optreward.load("run")
    assert summary == run.summary and summary["cut_short"] and chosen(run) == 12
    assert len(run.record["attempts"]) == 1 and not Path("run/finish.json").exists()


def stop_after(monkeypatch, owner, method, calls):
    """Ctrl-C comes after so many calls, in the next run only."""
    usual = getattr(owner, method)
    left = iter(range(calls - 1))

    def stopping(*arguments):
        result = usual(*arguments)
        if next(left, None) is None:
            monkeypatch.setattr(owner, method, usual)
            raise KeyboardInterrupt
        return result

    monkeypatch.setattr(owner, method, stopping)


METHODS = {
    "exhaustive": {},
    "race": {"reward.values": [-1, -0.1, 0, 0.1, 1]},
    "cma": {"search.generations": 6},
    "bayes": {"search.trials": 40},
    "program": {"search.generations": 3, "search.founders": 16, "search.population": 8},
}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("in_controls", [False, True])
def test_watching_changes_no_result_and_any_search_can_be_finished_early(
    method, in_controls, monkeypatch
):
    settings = SMALL | {"search.method": method} | METHODS[method]
    if method not in ("exhaustive", "race"):
        del settings["reward.values"]

    def search(out):
        return optreward.search("hungry-thirsty", settings=settings, out=out, workers=1)

    monkeypatch.setattr("optreward.execution.scheduler.UNIT_STEPS", 400_000)
    with monkeypatch.context() as patch:
        patch.setattr(bulletin.Bulletin, "follow", lambda *_: None)
        unwatched = search("unwatched")

    usual = bulletin.Bulletin._show
    shown = []

    def show(own, leaders):
        usual(own, leaders)
        if leaders and ("name" in leaders[0]) == in_controls and not shown:
            shown.append(leaders)
            raise KeyboardInterrupt

    monkeypatch.setattr(bulletin.Pace, "is_due", True)
    monkeypatch.setattr(bulletin.Bulletin, "_write_page", lambda *_: None)
    monkeypatch.setattr(bulletin.Bulletin, "_show", show)
    with pytest.raises(KeyboardInterrupt):
        search("run")
    assert len(optreward.load("run").leaders)
    finished = optreward.finish("run")
    assert finished.summary["cut_short"] and finished.summary["steps"] < unwatched.summary["steps"]
    assert finished.best["fitness"]["n"] == 48
    assert finished.summary["controls_cut_short"] == in_controls
    assert search("run").summary == unwatched.summary
    assert in_controls or search("watched").summary == unwatched.summary


def test_a_search_with_no_leader_and_other_runs_cannot_be_finished(monkeypatch):
    stop_after(monkeypatch, Scheduler, "_recalled", 1)
    with pytest.raises(KeyboardInterrupt):
        optreward.search("hungry-thirsty", settings=SMALL, out="run")
    with pytest.raises(InputError, match="no leader"):
        optreward.finish("run")
    assert optreward.load("run").leaders.empty and not list(Path("run/parts").iterdir())

    stop_after(monkeypatch, Scheduler, "_on_reply", 1)
    with pytest.raises(KeyboardInterrupt):
        optreward.evaluate("hungry-thirsty", settings=SMALL, out="scored", workers=1)
    assert len(optreward.load("scored").leaders) == 1
    with pytest.raises(InputError, match="for a search"):
        optreward.finish("scored")


def test_a_function_from_python_must_be_given_again(monkeypatch):
    from optreward.kinds.trainer.launcher import Launcher

    def train(life):
        return life.reward["a"]

    spec = {"trainer": {"function": train}, "reward": {"bounds": {"a": [0, 1]}}}
    stop_after(monkeypatch, Launcher, "_on_reply", 5)
    with pytest.raises(KeyboardInterrupt):
        optreward.search(spec, settings={"search.confirm": 2}, out="run", workers=1)
    with pytest.raises(InputError, match=r"trainer\.function"):
        optreward.finish("run")
    run = optreward.finish("run", settings={"trainer.function": train}, workers=1)
    assert chosen(run) == 5


def test_by_hand_ask_gives_only_what_confirms_once_it_is_finished():
    spec = {"trainer": {"external": True, "baseline": {"a": 1, "b": 2}}, "search": {"confirm": 3}}

    def tell(asked):
        optreward.tell("run", asked.assign(fitness=asked["a"]))

    first = optreward.ask(spec, 10, out="run")
    with pytest.raises(InputError, match="no leader"):
        optreward.finish("run")
    tell(first[:8])
    assert optreward.load("run").leaders["a"][0] == first["a"][:8].max()
    assert optreward.status("run")["done"] > 0.05
    assert optreward.finish("run").so_far["finishing"]
    tell(first[8:])  # They come too late to choose.
    while not (asked := optreward.ask("run", 100)).empty:
        tell(asked)
    run = optreward.load("run")
    assert run.summary["cut_short"] and chosen(run) <= 8 and run.summary["lifetimes"] < 25
    assert optreward.ask("run").empty
    assert not optreward.ask("run", settings={"search.total_lifetimes": 200}).empty


def test_a_suggestion_that_was_never_trained_has_neither_diverged_nor_broken_a_limit():
    baseline = dict.fromkeys("abcdefgh", 1.0)
    spec = {
        "trainer": {"external": True, "baseline": baseline},
        "fitness": {"subject_to": "use <= 9"},
    }
    asked = optreward.ask(spec, 24, out="run")
    optreward.tell("run", asked.assign(fitness=np.log(asked["a"] * asked["b"]), use=asked["a"]))
    optreward.ask("run")
    leader = optreward.status("run")["leaders"][0]
    assert leader["fitness"]["n"] == 0 and not leader["diverged"] and "feasible" not in leader
    assert "not yet trained" in " ".join(command("status", "run").stdout.split())


def test_worlds_so_far_are_shown_also_for_a_sweep(monkeypatch):
    settings = {"evolution.steps": 300, "evolution.replicates": 3, "evolution.strategies": "E"}
    stop_after(monkeypatch, EvolvingWorlds, "_on_reply", 5)
    with pytest.raises(KeyboardInterrupt):
        optreward.sweep("ecology", {"seed": [1, 2, 3]}, settings=settings, out="all", workers=1)
    so_far = optreward.status("all")
    assert [each["finished"] for each in so_far["runs"]] == [True, False]
    assert so_far["current"] == "seed=2" and 1 / 3 < so_far["done"] < 2 / 3
    assert "seed=2" in Path("all/report.html").read_text() and not so_far["writing"]

    run = optreward.load("all/seed=2")
    ended = run.replicates.query("state != 'unfinished'")
    whole = optreward.evolve(settings=settings | {"seed": 2}).replicates
    assert len(ended) == 2 and len(whole.merge(ended)) == 2
    assert run.series["step"].max() > 0
    assert "worlds-so-far.csv" in [path.name for path in optreward.export(run)]


def test_a_driver_on_another_host_is_taken_to_write_while_its_bulletins_come(monkeypatch):
    stop_after(monkeypatch, Scheduler, "_on_reply", 1)
    with pytest.raises(KeyboardInterrupt):
        optreward.search("hungry-thirsty", settings=SMALL, out="run")
    record = json.loads(Path("run/run.json").read_text())
    del record["attempts"][-1]["seconds"]
    Path("run/run.json").write_text(json.dumps(record))
    Path("run", status.FILE).write_text(json.dumps(status.as_written(Path("run")) | {"writing": 1}))
    assert not optreward.status("run")["writing"]
    monkeypatch.setattr(platform, "node", lambda: "another")
    assert optreward.status("run")["writing"]
    later = time.time() + 2 * status.OVERDUE
    monkeypatch.setattr(time, "time", lambda: later)
    assert not optreward.status("run")["writing"]
