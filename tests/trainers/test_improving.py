"""A search that is given only a baseline, with limits, a trade-off or earlier trainings."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import optreward
from optreward.kinds.registry import resolve
from tests.cli.in_process import command
from tests.support import unix
from tests.trainers import hills, robots
from tests.trainers.robots import BASELINE, true_energy, true_fitness

pytestmark = unix


def experiment(baseline=BASELINE, **sections):
    return resolve({"trainer": {"function": print, "baseline": baseline}, **sections})


def test_a_baseline_names_the_terms_and_their_ranges():
    space = experiment().space
    assert list(space.terms) == list(BASELINE)
    assert list(map(tuple, space.bounds)) == [(0.1, 10), (-1e-4, -1e-6), (0.0125, 1.25)]
    assert tuple(experiment(reward={"spread": 2}).space.bounds[1]) == (-2e-5, -5e-6)


def test_the_default_method_follows_what_the_spec_gives():
    assert experiment().search.method == "refine"
    few = {"bounds": {name: [-1, 1] for name in BASELINE}}
    assert experiment(reward=few).search.method == "bayes"
    many = {"bounds": {f"t{at}": [-1, 1] for at in range(12)}}
    assert experiment({"t0": 1}, reward=many).search.method == "refine"


def test_a_term_at_zero_stays_there_with_a_warning_unless_it_has_bounds(caplog):
    assert tuple(experiment({"track": 1, "spare": 0}).space.bounds[1]) == (0, 0)
    assert "reward.bounds.spare" in caplog.text
    space = experiment({"track": 1, "spare": 0}, reward={"bounds": {"spare": [-1, 1]}}).space
    assert tuple(space.bounds[1]) == (-1, 1)


def test_a_baseline_that_misspells_a_bounded_term_is_refused():
    with pytest.raises(optreward.InputError, match="Did you mean 'torques'"):
        experiment({"track": 1, "torque": -1e-5}, reward={"bounds": {"torques": [-1, 0]}})


def test_it_starts_at_the_baseline_keeps_each_sign_and_improves():
    robots.write()
    run = robots.search()
    tried = run.trainings[list(BASELINE)]
    assert BASELINE in tried[:4].to_dict("records")
    assert (tried / pd.Series(BASELINE)).stack().between(0.0999, 10.001).all()
    assert true_fitness(run.best["reward"]) > 0.88 > true_fitness(BASELINE) + 0.07
    shares = run.summary["explanation"]["importance"]
    assert shares["track"] > 5 * shares["air"]
    assert len(hills.calls()) <= 50

    energy = run.best["measures"]["energy"]
    assert energy["low"] <= true_energy(run.best["reward"]) <= energy["high"]
    assert "mean-fitness-by-mean-energy" in run.figures
    (file,) = optreward.export(run, "json", out="exported")
    assert json.loads(file.read_text()) == {"reward": run.best["reward"]}


def test_zero_terms_wide_bounds_and_settings_mix_with_a_baseline():
    robots.write()
    settings = {
        "trainer.baseline": BASELINE | {"spare": 0, "rate": 1e-3, "kind": "relu"},
        "reward.bounds": {"spare": [-1, 1], "track": [0.001, 1000]},
        "learner.rate": [1e-4, 1e-2],
        "learner.kind": ["relu", "tanh"],
    }
    run = robots.search(settings)
    assert run.trainings["spare"].min() < 0 < run.trainings["spare"].max()
    assert set(run.trainings["kind"]) == {"relu", "tanh"}
    assert run.trainings["rate"].nunique() > 10
    assert true_fitness(run.best["reward"]) > 0.86


def test_workers_change_nothing_though_trainings_end_in_any_order():
    robots.write(total=30)
    sleep = "time.sleep(life.seed % 3 * life.reward['air'] / 9)"
    slow = "import time\n" + robots.TRAINER.replace("return result(", f"{sleep}; return result(")
    Path("robot.py").write_text(slow)
    assert robots.search(out="one").summary == robots.search(out="two", workers=2).summary


def test_the_winner_keeps_a_limit_that_the_fittest_breaks():
    robots.write(total=60)
    run = robots.search({"fitness.subject_to": "energy <= 170"})
    assert run.summary["feasible"]
    assert true_energy(run.best["reward"]) <= 170
    assert true_fitness(run.best["reward"]) > 0.84
    assert "the winner keeps the limit energy &lt;= 170" in Path("run/report.html").read_text()


def test_a_baseline_that_breaks_the_limit_does_not_win_by_its_fitness():
    robots.write()
    run = robots.search({"fitness.subject_to": "energy <= 120"})
    assert true_energy(run.best["reward"]) <= 120
    assert run.best["fitness"]["mean"] < run.summary["baseline"]["fitness"]["mean"]
    assert not run.summary["baseline"]["feasible"]
    assert "A control beat" not in Path("run/report.html").read_text()


def test_if_nothing_keeps_the_limits_it_says_so_and_shows_the_nearest():
    robots.write()
    done = command("search", "robot.toml", "--out", "run", "--set", "fitness.subject_to=energy<10")
    summary = optreward.load("run").summary
    assert done.returncode == 0
    assert "No reward was found that keeps the limits" in " ".join(done.stdout.split())
    assert not summary["feasible"]
    assert true_energy(summary["best"]["reward"]) < 110


@pytest.mark.parametrize("sign", [1, -1])
def test_a_front_is_confirmed_and_goes_from_the_cheapest_to_the_fittest(sign):
    robots.write(total=80)
    run = robots.search({"fitness.trade_off": "energy" if sign > 0 else "-energy"})
    front = run.summary["front"]
    costs = [sign * each["measures"]["energy"]["mean"] for each in front]
    gains = [each["fitness"]["mean"] for each in front]
    assert len(front) >= 3
    assert costs == sorted(costs)
    assert gains == sorted(gains)
    assert costs[-1] - costs[0] > 40
    confirming = run.trainings.query("purpose == 'confirm'")
    for each in front:
        own = confirming[(confirming[list(BASELINE)] == pd.Series(each["reward"])).all(axis=1)]
        assert own["fitness"].mean() == pytest.approx(each["fitness"]["mean"])
    assert "trade_off.csv" in [file.name for file in optreward.export(run, out="exported")]


def test_an_infinite_measure_breaks_its_limit():
    hills.write("return {'fitness': hill, 'cost': float('inf') if life.seed % 2 else 0}")
    run = hills.evaluate(settings={"fitness.subject_to": "cost <= 1"}, lifetimes=8)
    assert not run.summary["candidates"][0]["feasible"]


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("fitness.subject_to=enrgy<=3", "no measure 'enrgy'. Did you mean 'energy'"),
        ("fitness.trade_off=falls", "no measure 'falls'"),
        ("fitness.subject_to=energy=3", "should be a measure, <= or >="),
        ("fitness.subject_to=energy<=180J", "should be a measure, <= or >="),
        ("search.evidence=gone.csv", "there is no run or file"),
    ],
)
def test_bad_goals_exit_2_with_the_cause(setting, cause):
    robots.write()
    done = command("search", "robot.toml", "--workers", "1", "--set", setting)
    assert done.returncode == 2
    assert cause in " ".join(done.stderr.split())
    assert len(hills.calls()) < 10


def earlier(count=40):
    rng = np.random.default_rng(0)
    rewards = pd.DataFrame(pd.Series(BASELINE).to_dict() for _ in range(count))
    rewards = (rewards * 10 ** rng.uniform(-1, 1, rewards.shape)).map(lambda x: float(f"{x:.4g}"))
    results = pd.DataFrame(robots.result(row, 0) for row in rewards.to_dict("records"))
    return pd.concat([rewards, results], axis=1)


def test_evidence_chooses_a_winner_and_is_neither_repeated_nor_used_to_confirm():
    robots.write(total=14)
    table = earlier()
    table.to_csv("earlier.csv", index=False)
    run = robots.search({"search.evidence": "earlier.csv"})
    assert run.summary["evidence"] == 40
    assert true_fitness(run.best["reward"]) > 0.89
    choosing = run.trainings.query("purpose == 'choose'")
    assert choosing.merge(table, on=list(BASELINE)).empty
    assert run.best["fitness"]["n"] == len(run.lifetimes.query("candidate == 'best'")) == 5
    assert len(hills.calls()) == len(run.trainings) <= 14


def test_evidence_is_read_as_people_save_it():
    robots.write(total=14)
    table = earlier(12)
    table.to_csv("clean.csv", index=False)
    text = table.rename(columns=str.title).iloc[:, ::-1].to_csv(index=False, sep=";", decimal=",")
    Path("saved.csv").write_text(f"\ufeffMy trainings\n\n{text};;;;\n", encoding="utf-8")
    clean = robots.search({"search.evidence": "clean.csv"}, out="clean")
    assert robots.search({"search.evidence": "saved.csv"}, out="saved").summary == clean.summary


def test_evidence_without_a_term_is_refused_by_name():
    robots.write()
    earlier(5).rename(columns={"torques": "torque"}).to_csv("earlier.csv", index=False)
    with pytest.raises(optreward.InputError, match=r"no column 'torques'.*Is 'torque' meant"):
        robots.search({"search.evidence": "earlier.csv"})
    assert not hills.calls()


def test_a_run_as_evidence_shares_no_seed_with_the_confirmation():
    robots.write(total=24)
    first = robots.search(out="first")
    second = robots.search({"search.evidence": "first"}, out="second")
    assert second.summary["evidence"] == len(first.trainings)
    assert not set(first.trainings["seed"]) & set(second.trainings["seed"])


def test_a_resume_refuses_changed_evidence():
    robots.write(total=14)
    earlier(8).to_csv("earlier.csv", index=False)
    robots.search({"search.evidence": "earlier.csv"})
    earlier(9).to_csv("earlier.csv", index=False)
    with pytest.raises(optreward.InputError, match=r"search\.evidence"):
        robots.search({"search.evidence": "earlier.csv"})


def test_a_larger_total_and_the_stored_spec_reuse_every_training():
    robots.write(total=30)
    first = robots.search()
    calls = len(hills.calls())
    assert optreward.search("run/spec.toml", out="run", workers=1).summary == first.summary
    assert len(hills.calls()) == calls
    robots.search({"search.total_lifetimes": 45})
    assert len(set(hills.calls())) == len(hills.calls()) < calls + 30
