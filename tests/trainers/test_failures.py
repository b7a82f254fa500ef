import os
import signal
import subprocess
from pathlib import Path

import pytest

import optreward
from tests.execution.cluster import marked, marking
from tests.support import OPTREWARD, unix, wait_for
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
    run = evaluate(rewards, {"trainer.timeout": 2}, lifetimes=1)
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
    best, own = run.summary["best"], run.lifetimes.query("candidate == 'best'")
    assert abs(best["reward"]["a"] - 0.7) < 0.25
    assert 0 < best["failed"] == own["failed"].sum()
    assert (
        own["fitness"][own["failed"]] <= run.trainings.query("purpose == 'choose'")["fitness"].min()
    ).all()
    assert f"Best failed in {best['failed']} of its 9" in (run.folder / "report.html").read_text()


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
    run = evaluate([[0, 0], [1, 0], [2, 0]], {"trainer.timeout": 5}, lifetimes=1)
    fine, crash, hang = run.trainings.sort_values("a")["failure"]
    assert not fine and "time limit" in hang
    assert ("status" if os.name == "nt" else "SIGSEGV") in crash
