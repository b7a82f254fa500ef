"""Trouble that is not the trainer's is never stored as its failure, and its own harms no one."""

import subprocess
import sys
from pathlib import Path

import pytest

import optreward
from tests.support import OPTREWARD, command
from tests.trainers.hills import calls, evaluate, write

linux = pytest.mark.skipif(sys.platform != "linux", reason="it uses Linux's devices or processes")


@linux
def test_a_full_disk_stops_the_run_and_the_resume_has_no_failure(monkeypatch):
    write("""
        if "FULL" in os.environ and len(open("calls.txt").readlines()) > 1:
            Path("/dev/full").write_text("weights")
        return hill
    """)
    monkeypatch.setenv("FULL", "")
    with pytest.raises(optreward.RunError, match=r"No space left.*does not count") as stopped:
        evaluate(workers=1)
    assert stopped.value.resumes
    monkeypatch.delenv("FULL")
    assert evaluate(workers=1).trainings["failure"].tolist() == [""] * 3
    assert len(calls()) == 4


@linux
def test_a_full_disk_is_noticed_where_the_trainer_does_not_say_why_it_failed():
    Path("disk").mkdir()
    mount = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=1m none disk && exec "$@"', "sh"]
    if subprocess.run([*mount, "true"], capture_output=True).returncode:
        pytest.skip("no small disk can be mounted here")
    write("os.system(f'head -c 2000000 /dev/zero > {life.folder}/model 2>&-'); os._exit(1)")
    words = ["evaluate", "hill.toml", "--workers", "1", "--out", "disk/run"]
    done = subprocess.run([*mount, *OPTREWARD, *words], capture_output=True, text=True)
    assert done.returncode == 1
    assert "does not count as its failure" in done.stderr and "To resume" in done.stderr


@linux
@pytest.mark.parametrize("victim", ["os.getppid()", "psutil.Process().parent().ppid()"])
def test_a_training_whose_worker_is_lost_is_run_again_and_never_blamed(victim):
    write(f"""
        import psutil
        if len(open("calls.txt").readlines()) < 5:
            os.kill({victim}, signal.SIGKILL)
            if "psutil" in {victim!r}:
                time.sleep(600)
        return hill
    """)
    settings = {"trainer.retries": 0}
    with pytest.raises(optreward.RunError, match="lost 3 times"):
        evaluate(None, settings, lifetimes=1)
    assert evaluate(None, settings, lifetimes=1).trainings["failure"].tolist() == [""]
    assert len(calls()) == 5


@linux
def test_a_trainer_may_remove_its_folder_however_it_ends():
    write("""
        print("tidying")
        __import__("shutil").rmtree(life.folder)
        if a == 1: os.abort()
        if a == 2: time.sleep(600)
        return hill
    """)
    settings = {"trainer.timeout": 3, "trainer.retries": 0}
    run = evaluate([[0, 0], [1, 0], [2, 0]], settings, lifetimes=1)
    fine, crash, hang = run.trainings.sort_values("a").itertuples()
    assert (run.folder / fine.log / "output.log").read_text() == "tidying\n"
    assert not fine.failure and "tidying" in crash.traceback and "time limit" in hang.failure


@pytest.mark.parametrize("end", ["raise ValueError(text)", "print(text); os._exit(1)"])
def test_escape_codes_in_a_failure_do_not_reach_the_terminal(end):
    write(f"text = chr(27) + '[31mred' + chr(27) + ']0;title' + chr(7)\n{end}")
    done = command("evaluate", "hill.toml", "--lifetimes", "1", "--set", "trainer.retries=0")
    assert r"red\x1b]0;title\x07" in done.stderr
    assert not {"\x1b", "\x07"} & set(done.stderr + done.stdout)
