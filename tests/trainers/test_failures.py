import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

import optreward
from tests.execution.cluster import marked, marking
from tests.support import OPTREWARD, command, unix, wait_for
from tests.trainers.hills import calls, evaluate, search, write

HANG = "subprocess.Popen(['sleep', '600'], start_new_session=True); time.sleep(600)"


@unix
def test_each_kind_of_failure_is_kept_with_its_cause_and_the_rest_go_on(monkeypatch):
    write(f"""
        if a == 1: raise ValueError("<b>bad</b>" + chr(0xDC80))
        if a == 2: __import__("ctypes").string_at(0)
        if a == 3: return float("nan")
        if a == 4: {HANG}
        if a == 5: os.kill(os.getpid(), signal.SIGKILL)
        if a == 6: sys.exit(0)
        return hill
    """)
    for key, value in (mark := marking()).items():
        monkeypatch.setenv(key, value)
    rewards = [[a, 0] for a in (1, 2, 3, 4, 5, 6, *(n / 10 for n in range(9)))]
    run = evaluate(rewards, {"trainer.timeout": 2, "trainer.retries": 0}, lifetimes=1)
    failed = run.trainings.set_index("a").loc[range(1, 7)]
    causes = ["ValueError", "SIGSEGV", "nan", "time limit", "memory", "SystemExit"]
    assert all(map(str.__contains__, failed["failure"], causes))
    assert all("train.py" in told for told in failed["traceback"][:2])
    assert run.summary["failed"] == 6
    assert [c["fitness"]["mean"] is None for c in run.summary["candidates"]] == [1] * 6 + [0] * 9
    assert "&lt;b&gt;bad" in (run.folder / "report.html").read_text()
    assert not marked(mark["OPTREWARD_TEST"])


@pytest.mark.parametrize("method", ["bayes", "race", "exhaustive", "genetic"])
def test_a_candidate_cannot_win_by_failing_where_it_would_score_badly(method):
    write("return -6 - a if a < 0.5 else 1 / (life.seed % 2)")
    grid = {"reward.bounds": {}, "reward.values": {"a": [0, 0.2, 0.4, 0.8, 1], "b": 0}}
    settings = grid | {"search.method": method, "search.lifetimes": 9, "search.total_lifetimes": 70}
    run = search(settings)
    assert run.summary["best"]["reward"]["a"] == 0
    assert run.summary["failed"] == run.candidates["failed"].sum() > 0
    known = search(settings | {"trainer.failed_fitness": -2}, out="known")
    assert known.summary["best"]["reward"]["a"] > 0.5


@pytest.mark.parametrize("method", ["bayes", "race", "exhaustive"])
def test_a_search_ends_with_a_good_winner_although_some_seeds_fail_for_all(method):
    write("return hill + 0 / (life.seed % 3)")
    settings = {"search.method": method, "search.total_lifetimes": 150, "search.confirm": 9}
    run = search(settings)
    best = run.summary["best"]
    assert abs(best["reward"]["a"] - 0.7) < 0.25
    assert best["failed"] == 0 < (run.trainings["failure"] != "").sum()
    true = 5 - 10 * (best["reward"]["a"] - 0.7) ** 2 - best["reward"]["b"] ** 2
    assert best["fitness"]["mean"] == pytest.approx(true, abs=0.1)  # Three standard errors.
    assert "look like chance" in page(run)


def page(run):
    return " ".join((run.folder / "report.html").read_text().split())


@unix
def test_lost_nodes_change_no_result_and_their_retries_are_counted_apart():
    write("""
        *earlier, this = os.popen("cat calls.txt").readlines()
        if os.path.exists("flaky") and len(earlier) % 9 == 8 and this not in earlier:
            raise MemoryError("node lost")
        return hill
    """)
    steady = search(workers=1, out="steady").summary
    Path("flaky").touch()
    Path("calls.txt").unlink()
    run = search(workers=1)
    assert run.summary == steady | {"retries": len(calls()) - steady["lifetimes"]}
    assert (
        len(calls()) == len(run.trainings) > steady["lifetimes"] == run.trainings["counted"].sum()
    )
    assert f"Trying again took {run.summary['retries']} trainings, on top of" in page(run)
    assert "look like chance" in page(run)


RISKY = "return hill / (random.Random(f'{life.seed} {a} {b}').random() > 0.1 + 0.5 * (a > 0.6))"


def test_retries_depend_neither_on_workers_nor_on_interruptions():
    write(RISKY)
    whole = search(workers=3, out="whole")
    assert {"check", "choose", "confirm"} == set(whole.trainings["purpose"])
    summary = search(workers=1).summary
    assert summary == whole.summary
    for part in sorted(Path("run/parts").iterdir())[::3]:
        part.unlink()
    resumed = search(workers=2)
    assert resumed.summary == summary
    timeless = [run.trainings.drop(columns=["seconds", "log"]) for run in (resumed, whole)]
    assert timeless[0].equals(timeless[1])


def test_without_retries_the_total_is_a_limit_on_calls():
    write("return hill / (random.Random(f'{life.seed} {a} {b}').random() > 0.15)")
    run = search({"trainer.retries": 0}, workers=1)
    assert len(calls()) == run.summary["lifetimes"] <= 44
    assert run.summary["failed"] == (run.trainings["failure"] != "").sum() > 0


def test_a_reward_that_often_fails_is_not_given_the_fitness_of_its_survivors():
    write("return 100 / (life.seed % 2) if a else 95")
    run = evaluate([[0, 0], [1, 0]], lifetimes=10, workers=1)
    assert [each["fitness"]["mean"] for each in run.summary["candidates"]] == [95, None]
    assert run.best["reward"]["a"] == 0
    assert "so no fitness is given for it. Those that finished scored 100 on average." in page(run)
    known = evaluate([[0, 0], [1, 0]], {"trainer.failed_fitness": 0}, lifetimes=10, workers=1)
    risky = known.summary["candidates"][1]
    assert risky["fitness"]["mean"] == pytest.approx(100 - 10 * risky["failed"])
    assert risky["failed"] == run.summary["candidates"][1]["failed"] > 0
    ranged = evaluate([[0, 0], [1, 0]], {"fitness.range": [0, 100]}, lifetimes=10, out="ranged")
    assert ranged.summary["candidates"][1]["fitness"]["mean"] == risky["fitness"]["mean"]
    assert "the lowest that fitness.range allows" in page(ranged)


def test_a_search_states_each_cause_of_failures_and_counts_those_of_a_risky_baseline():
    write("return hill / (b < 0.5 and (a > 0.3 or life.seed % 2))")
    settings = {"search.method": "exhaustive", "search.lifetimes": 4, "search.confirm": 10}
    run = search(settings | {"search.total_lifetimes": 130})
    assert re.search(r"had b at 0.5 or above.*Of the rest, \d+ had a at 0.25 or below", page(run))
    lifetimes = run.lifetimes.query("candidate == 'baseline'")
    odd = run.trainings["seed"][lifetimes["training"]] % 2
    assert run.summary["baseline"]["failed"] == (odd == 0).sum() > 0
    assert (lifetimes["fitness"][lifetimes["failed"]] == run.summary["failed_fitness"]).all()


def test_the_terminal_and_the_report_say_which_values_the_failures_share():
    write("return hill / (b < 0.6)")
    done = command("search", "hill.toml", "--out", "run", "--workers", "1")
    run = optreward.load("run")
    failed = run.trainings["failure"] != ""
    words = re.search(rf"All {failed.sum()} had b at (\S+) or above", page(run))
    assert words[0] in " ".join(done.stdout.split())
    assert ((run.trainings["b"] >= float(words[1])) == failed).all()
    assert "on top of the run's lifetimes" in done.stderr


def test_a_search_whose_first_few_fail_for_their_rewards_goes_further_when_it_resumes():
    write("return hill / (len(os.listdir('run/logs')) > 13)")
    with pytest.raises(optreward.RunError, match=r"(?s)first 6.*resume as it is"):
        search(workers=1)
    assert search(workers=1).summary["best"]["fitness"]["mean"] > 3


def test_if_the_first_few_all_fail_it_stops_and_goes_on_once_the_code_is_mended():
    write("return hil")
    with pytest.raises(optreward.RunError, match=r"(?s)first 6.*train.py.*return hil.*NameError"):
        search(workers=1)
    assert len(calls()) == 6
    write()
    assert search().summary["failed"] == 0


def test_failures_that_come_at_once_do_not_outvote_lifetimes_that_are_still_training():
    write("return 1 / 0 if a else time.sleep(1) or hill")
    run = evaluate([[0, 0], [1, 0]], lifetimes=8, workers=8)
    assert run.candidates["failed"].tolist() == [0, 8]


@unix
@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
@pytest.mark.parametrize("kind", ["function", "command"])
def test_a_stop_leaves_no_process_and_counts_as_no_failure(kind, stop):
    write(HANG)
    words = [*OPTREWARD, "search", "hill.toml", "--out", "run", "--workers", "2"]
    if kind == "command":
        shell = ["sh", "-c", "setsid sleep 600 & sleep 600", "{a}", "{b}", "{seed}"]
        Path("hill.toml").write_text(
            Path("hill.toml")
            .read_text()
            .replace('function = "train.py:train"', f"command = {shell}")
        )
    mark = marking()
    with subprocess.Popen(words, env=os.environ | mark, stderr=subprocess.PIPE) as driver:
        wait_for(
            lambda: [p.info["name"] for p in marked(mark["OPTREWARD_TEST"])].count("sleep") >= 2
        )
        driver.send_signal(signal.Signals[stop])
        message = driver.communicate()[1]
    if stop == "SIGINT":
        assert (driver.returncode, b"To resume" in message) == (130, True)
        assert not marked(mark["OPTREWARD_TEST"])
    wait_for(lambda: not marked(mark["OPTREWARD_TEST"]))
    assert not list(Path("run/parts").iterdir())


def test_a_crash_and_a_hang_are_failures_on_any_system():
    write("""
        if a == 1: __import__("faulthandler")._sigsegv()
        if a == 2: time.sleep(600)
        return hill
    """)
    settings = {"trainer.timeout": 5, "trainer.retries": 0}
    run = evaluate([[0, 0], [1, 0], [2, 0]], settings, lifetimes=1)
    fine, crash, hang = run.trainings.sort_values("a")["failure"]
    assert not fine and "time limit" in hang
    assert ("status" if os.name == "nt" else "SIGSEGV") in crash
