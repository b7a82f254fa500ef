"""`ask` and `tell`."""

import io
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import optreward
from optreward.runs.trainings import Trainings, stored
from tests.cli.in_process import command
from tests.trainers import robots
from tests.trainers.robots import BASELINE, true_energy, true_fitness


@pytest.fixture(autouse=True)
def external(in_a_scratch_folder):
    robots.write("external = true", total=44)


def ask(n=8, **settings):
    return optreward.ask("robot.toml", n, out="run", settings=settings)


def trained(asked):
    results = [robots.result(row, row["seed"]) for row in asked.to_dict("records")]
    return pd.concat([asked, pd.DataFrame(results, asked.index)], axis=1)


def finished(change=lambda results: results, **settings):
    for _ in range(60):
        asked = ask(**settings)
        if asked.empty:
            return optreward.load("run")
        optreward.tell("run", change(trained(asked)))
    raise AssertionError("It never ended.")


def test_it_ends_in_a_confirmed_winner_and_a_report():
    assert list(ask().columns) == ["id", "seed", *BASELINE]
    run = finished(lambda results: results.iloc[::-1])
    assert true_fitness(run.best["reward"]) > 0.87
    assert run.summary["lifetimes"] <= 44
    assert run.best["fitness"]["n"] >= 5
    assert "energy" in run.best["measures"]
    assert Path("run/report.html").exists()
    assert ask().empty
    assert optreward.load("run").summary == run.summary


def test_it_keeps_a_limit():
    run = finished(**{"fitness.subject_to": "energy <= 170"})
    assert run.summary["feasible"]
    assert true_energy(run.best["reward"]) <= 170


@pytest.mark.parametrize("method", ["bayes", "cma", "race"])
def test_other_methods_work_by_hand_too(method):
    assert finished(**{"search.method": method}).best["fitness"]["mean"] > 0.7


def test_asking_again_before_telling_gives_other_trainings():
    first, second = ask(5), ask(3)
    both = pd.concat([first, second])
    assert len(both) == 8
    assert both["id"].is_unique
    assert not both.duplicated(list(BASELINE)).any()


def test_results_that_never_come_and_failures_do_not_stop_it():
    def unreliable(results):
        results = results[results["id"] % 7 != 3]
        return results.assign(fitness=results["fitness"].where(results["id"] % 11 != 5))

    run = finished(unreliable)
    assert true_fitness(run.best["reward"]) > 0.86
    assert (run.trainings["failure"] != "").any()


def test_telling_twice_stores_once_and_a_changed_result_is_refused():
    results = trained(ask(4))
    assert optreward.tell("run", results[:2]) == 2
    assert optreward.tell("run", results) == 2
    assert optreward.tell("run", results) == 0
    with pytest.raises(optreward.InputError, match="was told before"):
        optreward.tell("run", results.assign(fitness=5.0))
    assert len(stored(Path("run"))) == 4


def test_a_failure_may_be_told_again_with_its_fitness():
    results = trained(ask(4))
    optreward.tell("run", results.assign(fitness=None))
    assert optreward.tell("run", results) == 4
    assert not (finished().trainings["failure"] != "").any()


def test_processes_that_tell_at_once_lose_nothing():
    results = trained(ask(24))
    script = (
        "import optreward, pandas, sys\n"
        "for row in pandas.read_csv(sys.argv[1]).to_dict('records'): optreward.tell('run', row)"
    )
    results[:16].to_csv("a.csv", index=False)
    results[8:].to_csv("b.csv", index=False)
    tellers = [subprocess.Popen([sys.executable, "-c", script, f"{name}.csv"]) for name in "ab"]
    assert [teller.wait() for teller in tellers] == [0, 0]
    assert sorted(record["id"] for record in stored(Path("run"))) == list(results["id"])


def test_the_commands_speak_csv_as_people_save_it():
    asked = command("ask", "robot.toml", "4", "--out", "run")
    results = trained(pd.read_csv(io.StringIO(asked.stdout)))
    text = results.rename(columns=str.upper).to_csv(index=False, sep=";", decimal=",")
    Path("results.csv").write_text(f"\ufeffMonday\n\n{text}\n", encoding="utf-8")
    assert "Stored 4 new" in command("tell", "run", "results.csv").stdout
    told = {record["id"]: record["fitness"] for record in stored(Path("run"))}
    assert told == pytest.approx(dict(zip(results["id"], results["fitness"], strict=True)))
    assert command("ask", "run").stdout.splitlines()[1].startswith("5,")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,fitness\n1,0.5\n99,0.5\n", "line 3: this run has given no training with the id '99'"),
        ("id,score\n1,0.5\n", "no column 'fitness'"),
        ("id,fitness\n1,0.5\n2,50%\n", "'50%' is not a number"),
        ("id,seed,fitness\n1,7,0.5\n", "has the seed"),
    ],
)
def test_a_wrong_file_exits_2_and_stores_nothing(text, cause):
    ask(4)
    Path("results.csv").write_text(text)
    done = command("tell", "run", "results.csv")
    assert done.returncode == 2
    assert cause in " ".join(done.stderr.split())
    assert not stored(Path("run"))


def test_other_numbers_for_an_id_are_refused_unless_they_correct_it():
    spec = {"trainer": {"external": True, "baseline": {"a": 1}}}
    told = optreward.ask(spec, 1, out="typo").assign(fitness=1.0, energy=1900)
    optreward.tell("typo", told)
    with pytest.raises(optreward.InputError, match=r"the energy 1900.0 and not 190.0.*--correct"):
        optreward.tell("typo", told.assign(energy=190))
    assert optreward.tell("typo", told.assign(energy=190), correct=True) == 1
    (record,) = Trainings(Path("typo")).by_key.values()
    assert record["numbers"] == {"energy": 190}


def test_the_spec_does_not_undo_a_total_that_was_raised():
    spec = {"trainer": {"external": True, "baseline": {"a": 1}}, "search": {"total_lifetimes": 30}}
    optreward.ask(spec, 1, settings={"search.total_lifetimes": 40}, out="raised")
    with pytest.raises(optreward.InputError, match="total_lifetimes = 40"):
        optreward.ask(spec, 1, out="raised")


def test_a_measure_of_the_goal_must_be_told():
    results = trained(ask(4, **{"fitness.subject_to": "energy <= 170"}))
    with pytest.raises(optreward.InputError, match="no measure 'energy'"):
        optreward.tell("run", results.drop(columns="energy"))


def test_search_and_ask_each_refuse_the_others_spec():
    with pytest.raises(optreward.InputError, match="optreward ask"):
        robots.search()
    robots.write()
    with pytest.raises(optreward.InputError, match=r"trainer\.external"):
        ask()
