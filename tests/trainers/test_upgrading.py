"""Runs that release 0.2.0 stored go on from their trainings.

The archive is a project as that release left it. Its runs were made by the calls in `REPEAT`, and
those named "killed" were ended by SIGKILL. Its trainer notes each call in the file $CALLS.
"""

import json
import os
import sys
import tarfile
from pathlib import Path

import pytest

import optreward
from optreward.runs import upgrades
from optreward.runs.trainings import stored

ARCHIVE = Path(__file__).with_name("stored-by-0.2.0.tar.xz")
DAY = 86_400  # seconds


def search(name, settings=None):
    spec = name.partition("-")[0] + ".toml"
    return optreward.search(spec, settings=settings, out=f"runs/{name}", workers=1)


def evaluate(name, settings=None):
    return optreward.evaluate(
        "function.toml", lifetimes=2, settings=settings, out=f"runs/{name}", workers=1
    )


def sweep(name, settings=None):
    return optreward.sweep(
        "function.toml",
        {"lifetime.steps": [10, 20]},
        command="evaluate",
        settings={"search.lifetimes": 2, **(settings or {})},
        out=f"runs/{name}",
        workers=1,
    )


REPEAT = {
    "function-finished": search,
    "function-killed": search,
    "command-finished": search,
    "command-killed": search,
    "evaluation": evaluate,
    "sweep": sweep,
}


@pytest.fixture(autouse=True)
def project(in_a_scratch_folder, tmp_path, monkeypatch):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall("project", filter="data")
    monkeypatch.chdir("project")
    (tmp_path / "calls").touch()
    monkeypatch.setenv("CALLS", str(tmp_path / "calls"))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


def calls():
    lines = Path(os.environ["CALLS"]).read_text().splitlines()
    return [(float(a), float(b), int(seed)) for a, b, seed in map(str.split, lines)]


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def edit(name, text):
    """A day after it was written, whatever this machine's clock says."""
    later = Path(name).stat().st_mtime + DAY
    Path(name).write_text(text)
    os.utime(name, (later, later))


@pytest.mark.parametrize("name", ["function-killed", "command-killed"])
def test_a_killed_search_uses_every_training_and_repeats_none(name, monkeypatch):
    earlier = stored(Path("runs", name))
    run = search(name)
    assert {record["log"] for record in earlier} < set(run.trainings["log"])
    assert len(calls()) == len(run.trainings) - len(earlier)
    trained = {(each["reward"]["a"], each["reward"]["b"], each["seed"]) for each in earlier}
    assert not trained & set(calls())
    assert run.trainings.groupby(["purpose", "lifetime"])["seed"].nunique().max() == 1

    made = calls()
    assert (search(name).summary, calls()) == (run.summary, made)
    monkeypatch.setattr(upgrades, "RESULTS", upgrades.RESULTS + 1)
    assert (search(name).best, calls()) == (run.best, made)


@pytest.mark.parametrize("name", ["function-finished", "command-finished", "evaluation", "sweep"])
def test_a_finished_run_keeps_its_winner_and_its_results_stay(name, caplog):
    folder = Path("runs", name)
    earlier = optreward.load(folder).summary
    before = contents(folder)
    # This total leaves choosing less than it had. The search still uses all, and learns no more.
    settings = {"search.total_lifetimes": 30} if name == "function-finished" else None
    run = REPEAT[name](name, settings)
    assert not calls()
    assert "before-upgrade-1" in caplog.text
    assert set(before.values()) <= set(contents(folder).values())
    assert optreward.load(folder / "before-upgrade-1").summary == earlier
    if "best" in earlier:
        assert run.best["reward"] == earlier["best"]["reward"]
        assert run.summary["searched"] == earlier["searched"]
        assert "<svg" in optreward.report(folder / "before-upgrade-1").read_text("utf-8")


@pytest.mark.parametrize("name", ["function-killed", "command-killed", "function-finished"])
@pytest.mark.parametrize(
    ("file", "text"), [("hill.py", "def height(a, b, top): return a"), ("top.txt", "6")]
)
def test_a_changed_trainer_is_refused_and_nothing_is_touched(name, file, text):
    edit(file, text)
    before = contents("runs")
    with pytest.raises(optreward.InputError, match=f"from before {file} .*same_results"):
        search(name)
    assert (contents("runs"), calls()) == (before, [])


def test_the_user_may_vouch_for_an_edit_and_later_ones_are_still_noticed():
    edit("top.txt", "5.0")
    search("command-finished", {"same_results": True})
    assert not calls()
    edit("top.txt", "7")
    with pytest.raises(optreward.InputError, match=r"top\.txt changed"):
        search("command-finished")


@pytest.mark.parametrize(
    ("settings", "refusal"),
    [
        ({"seed": 1}, "its seed is 0, not 1"),
        ({"lifetime.steps": 5}, "its lifetime.steps is 100000, not 5"),
        ({"trainer.command": ["python", "-O", "train.py", "{a}", "{b}", "{seed}"]}, "the trainer"),
    ],
)
def test_another_run_is_still_refused(settings, refusal):
    before = contents("runs")
    with pytest.raises(optreward.InputError, match=refusal):
        search("command-killed", settings)
    assert contents("runs") == before


@pytest.mark.parametrize("name", ["function-killed", "sweep"])
def test_the_run_of_a_later_release_is_left_whole(name):
    for path in Path("runs", name).rglob("run.json"):
        record = json.loads(path.read_text())
        if upgrades.KEY in record["identity"]:
            record["identity"][upgrades.KEY] = upgrades.RESULTS + 1
            path.write_text(json.dumps(record))
    before = contents("runs")
    with pytest.raises(optreward.InputError, match=r"made it \(0\.2\.0\).*another --out"):
        REPEAT[name](name)
    assert contents("runs") == before
