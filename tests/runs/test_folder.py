import errno
import json
import os
import shutil
from pathlib import Path

import filelock
import pytest

import optreward
from optreward import InputError, RunError
from optreward.execution import encoder
from optreward.runs import upgrades
from tests import support
from tests.support import ROOT

SMALL = support.SMALL | {"domain.environments": [0, 1], "lifetime.steps": 300, "lifetime.bins": 3}


def search(out="run", **settings):
    return optreward.search("hungry-thirsty", settings=SMALL | settings, out=out)


def simulated(run):
    return run.record["attempts"][-1]["simulated"]


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_finished_run_is_recalled_not_simulated_again():
    first = search()
    assert simulated(first) == first.summary["steps"]
    again = search(**{"search.budget": 10**12})
    assert (again.summary, simulated(again)) == (first.summary, 0)


@pytest.mark.parametrize(
    "damage", [lambda b: b[:99], lambda b: b[:99] + bytes([b[99] ^ 1]) + b[100:]]
)
def test_a_damaged_part_is_named_and_recomputed(damage, caplog):
    expected = search().summary
    part = min(Path("run/parts").iterdir())
    part.write_bytes(damage(part.read_bytes()))
    again = search()
    assert part.name in caplog.text
    assert again.summary == expected
    assert 0 < simulated(again) < expected["steps"]


def test_a_disk_that_fills_at_any_write_loses_nothing(monkeypatch):
    expected, fsync, writes = search("unbroken").summary, os.fsync, []
    room = 0

    def filling(file):
        writes.append(file)
        if len(writes) > room:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        fsync(file)

    for room in range(13):
        writes.clear()
        with monkeypatch.context() as patch, pytest.raises(RunError, match="No space") as caught:
            patch.setattr(os, "fsync", filling)
            search(f"run-{room}")
        assert search(caught.value.folder).summary == expected


def test_another_run_is_refused_and_nothing_changes(monkeypatch):
    search()
    before = contents("run")
    with pytest.raises(InputError, match="its seed is 0, not 1"):
        search(seed=1)
    with pytest.raises(InputError, match="its command is 'search'"):
        optreward.evaluate("hungry-thirsty", settings=SMALL, out="run")
    with filelock.FileLock("run/.lock"), pytest.raises(InputError, match="Another process"):
        search()
    monkeypatch.setattr(upgrades, "RESULTS", upgrades.RESULTS + 1)
    with pytest.raises(InputError, match="version of results"):
        search()
    assert contents("run").items() - before.items() == set()
    assert optreward.report("run").is_file()


def test_a_changed_domain_file_makes_another_run():
    shutil.copy(ROOT / "domains/key_and_door.py", "mine.py")
    spec = {"domain": {"name": "mine.py:KeyAndDoor"}, "lifetime": {"steps": 100}}
    optreward.evaluate(spec, out="run")
    Path("mine.py").write_text(Path("mine.py").read_text().replace("(3, 2)", "(3, 1)"))
    with pytest.raises(InputError, match="KeyAndDoor, hash"):
        optreward.evaluate(spec, out="run")


def test_a_folder_or_file_of_the_users_is_left_alone():
    Path("mine").mkdir()
    Path("mine/thesis.tex").write_text("dear")
    for out, words in (("mine", "thesis.tex"), ("mine/thesis.tex", "is a file")):
        with pytest.raises(InputError, match=words):
            search(out)
    assert contents("mine") == {Path("mine/thesis.tex"): b"dear"}


def test_runs_without_a_folder_each_get_a_new_one():
    assert search(None).folder != search(None).folder
    assert len(list(Path("runs").iterdir())) == 2


def test_an_unfinished_run_has_no_winner_and_a_newer_one_does_not_open():
    record = search().record
    Path("run/summary.json").unlink()
    with pytest.raises(InputError, match="unfinished"):
        _ = optreward.load("run").best
    Path("run/run.json").write_text(json.dumps({**record, "format": 99}))
    with pytest.raises(InputError, match="Upgrade"):
        optreward.load("run")


def test_files_that_a_user_adds_to_a_run_outlast_running_it_again():
    worlds = {"evolution.steps": 30, "evolution.replicates": 2}
    commands = [
        lambda: optreward.evolve(settings=worlds, out="worlds"),
        lambda: optreward.analyse("worlds", ancestry=not Path("analysis").exists(), out="analysis"),
        lambda: optreward.search("hungry-thirsty", settings=SMALL, out="search"),
    ]
    for call in commands:
        call()
    names = ("mine.parquet", "end-of-year.parquet", "9999999998-9999999999-mine.parquet")
    users_files = [
        folder / name
        for folder in map(Path, ("worlds/lineage/ERL-0", "analysis", "search/parts"))
        for name in names
    ]
    for path in users_files:
        path.write_text("mine")
    for call in commands:
        call()
    assert [path.read_text() for path in users_files] == ["mine"] * 9
    assert not Path("analysis/founders.parquet").exists()


def test_a_runs_own_spec_and_rewards_keep_a_users_notes_when_they_are_its_input():
    optreward.evaluate("hungry-thirsty", settings=SMALL, out="run")
    files = Path("run/spec.toml"), Path("run/rewards.csv")
    edited = ["# My notes\n" + path.read_text() for path in files]
    for path, text in zip(files, edited, strict=True):
        path.write_text(text)
    optreward.evaluate(*files, out="run")
    assert [path.read_text() for path in files] == edited


def test_parts_that_workers_encoded_are_recalled(monkeypatch):
    expected = search("plain").summary
    monkeypatch.setattr(encoder, "OWN_PART", 1)
    assert search().summary == expected
    assert len(contents("run/parts")) > len(contents("plain/parts"))
    again = search()
    assert (again.summary, simulated(again)) == (expected, 0)


@pytest.mark.filterwarnings("ignore:.*flock")
def test_a_lock_that_a_kill_left_on_a_disk_without_flock_is_named(monkeypatch):
    def lacking(*_):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

    expected = search("plain").summary
    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", lacking)
    Path("run").mkdir()
    Path("run/.lock").write_text("4321\nnode-17\n")
    with pytest.raises(InputError, match=r"process 4321 on node-17.* delete run.\.lock"):
        search()
    Path("run/.lock").unlink()
    assert search().summary == expected
