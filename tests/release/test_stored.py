"""Runs as earlier releases stored them must always open. Never replace an archive; add one.

python -m tests.release.test_stored NEW.tar.xz
"""

import json
import shutil
import sys
import tarfile
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import optreward
from optreward.runs import upgrades
from tests.cli.in_process import command
from tests.ecology.worlds import FOODS, SMALL_RUN
from tests.support import PUBLISHED, ROOT, SMALL
from tests.trainers import hills

ARCHIVES = {path.name: path for path in sorted(Path(__file__).parent.glob("*.tar.xz"))}


def unpack(archive):
    with tarfile.open(ARCHIVES[archive]) as files:
        files.extractall(filter="data")
    return json.loads(Path("contents.json").read_text())


def kinds_in(archive):
    with tarfile.open(ARCHIVES[archive]) as files:
        return json.load(files.extractfile("./contents.json"))


@pytest.fixture(params=ARCHIVES)
def unpacked(request, in_a_scratch_folder):
    return unpack(request.param)


def contents(run):
    """Each table's rows, and the sum of each column of numbers."""
    names = [path.stem for path in run.folder.glob("*.parquet")] + run.record.get("tables", [])
    tables = {name: run.table(name) for name in sorted(names)}
    return {
        name: {"rows": len(table), **table.select_dtypes("number").astype(float).sum().to_dict()}
        for name, table in tables.items()
    }


@pytest.mark.parametrize(("archive", "kind"), [(a, k) for a in ARCHIVES for k in kinds_in(a)])
def test_it_opens_whole_and_can_be_reported_and_exported(archive, kind):
    unpacked, run = unpack(archive), optreward.load(kind)
    assert contents(run) == {name: pytest.approx(stored) for name, stored in unpacked[kind].items()}
    assert "<svg" in optreward.report(run).read_text("utf-8")
    assert {path.suffix for path in optreward.export(run)} - {".json"} == {".csv", ".tex", ".svg"}


def test_it_feeds_new_work(unpacked):
    then = optreward.load("analyse").summary
    assert optreward.analyse("evolve").summary["channels"] == {
        name: pytest.approx(stored) for name, stored in then["channels"].items()
    }
    assert optreward.analyse("search").summary["lifetimes"] == unpacked["search"]["lineage"]["rows"]
    assert optreward.replay("evolve").stat().st_size > 10_000
    (exported,) = optreward.export("evolve", "alife", replicate=0)
    assert len(pd.read_csv(exported)) > 100
    best = optreward.load("search")
    if upgrades.has_same_lifetimes(best.record["identity"]):
        assert optreward.history(best)["fitness"].sum() == best.lifetimes["fitness"][0]
    else:
        with pytest.raises(optreward.InputError, match="version of results has changed"):
            optreward.history(best)
    again = optreward.evaluate("search/spec.toml", best).summary["candidates"][0]
    assert again["reward"] == best.summary["best"]["reward"]
    assert optreward.Machine.read("machines/best-1.txt").edges


@pytest.mark.parametrize("archive", [name for name in ARCHIVES if "simulator" in kinds_in(name)])
def test_runs_of_users_code_feed_new_work(archive):
    unpack(archive)
    assert optreward.load("simulator").policy(np.zeros(4)) in (0, 1)
    assert optreward.analyse("rules").summary["selection"]
    with pytest.raises(optreward.InputError, match=r"--set trainer\.function="):
        optreward.evaluate("trainer/spec.toml")
    for name, code in {"trainer": {"trainer.function": "train.py:train"}, "formula": {}}.items():
        best = optreward.load(name)
        again = optreward.evaluate(f"{name}/spec.toml", best, lifetimes=2, settings=code)
        assert again.summary["candidates"][0]["reward"] == best.summary["best"]["reward"]


@pytest.mark.parametrize("words", [["report"], ["export"], ["analyse"], ["evolve", "--out"]])
def test_a_newer_format_is_refused_and_left_as_it_is(unpacked, words):
    record = Path("evolve/run.json")
    record.write_text(json.dumps({"format": 2, "all": "else may change"}))
    before = {path: path.read_bytes() for path in Path("evolve").rglob("*.*")}
    done = command(*words, "evolve")
    assert (done.returncode, "format 2" in done.stderr) == (2, True), done.stderr
    assert "Upgrade optreward" in done.stderr
    assert before == {path: path.read_bytes() for path in Path("evolve").rglob("*.*")}


def make_with_users_code(small, few, bred):
    hills.write("life.report(life.steps, hill)\nreturn hill")
    hills.search(out="trainer")
    stepped = {"lifetime.steps": 1024, "search.total_lifetimes": 30, "learner.net_arch": [8]}
    optreward.search("cart-pole", settings=stepped | few | {"search.lifetimes": 2}, out="simulator")
    drive = {"reward.formula": "meal + a * (meal - q)", "reward.constants": "a"}
    optreward.search("hungry-thirsty", settings=SMALL | few | drive, out="formula")
    evolved = {"search.method": "program", "search.founders": 24}
    optreward.search("hungry-thirsty", settings=small | bred | evolved, out="program")
    shutil.copy(ROOT / "domains/sharing.py", ".")
    rules = {
        "domain.rules": "sharing.py",
        "domain.foods": FOODS,
        "domain.evolved_rewards": ["husk"],
    }
    optreward.evolve(settings=SMALL_RUN | rules, out="rules")
    optreward.contest(
        "ecology", [{"meal": 1}, {"meal": -1}], worlds=4, settings=SMALL_RUN, out="contest"
    )


def make(archive):
    few = {"search.lifetimes": 4, "search.confirm": 4, "lifetime.bins": 5}
    bred = {"search.generations": 2, "search.population": 4, **few}
    small = {key: value for key, value in SMALL.items() if key != "reward.values"}
    genetic = {**small, **bred, "search.method": "genetic"}
    optreward.search("hungry-thirsty", settings=genetic, out="search")
    office = {"domain.tasks": "coffee", "lifetime.steps": 2000, "search.method": "structure"}
    optreward.search("office", settings={**office, **bred}, out="machines")
    optreward.evaluate("hungry-thirsty", [PUBLISHED], settings=small | few, out="evaluate")
    optreward.evolve(settings={**SMALL_RUN, "evolution.frames": 20}, out="evolve")
    optreward.analyse("evolve", ancestry=True, out="analyse")
    options = {"command": "evaluate", "settings": small | few}
    optreward.sweep("hungry-thirsty", {"domain.slip": [0, 0.1]}, **options, out="sweep")
    brief = {"evolution.steps": 50, "evolution.replicates": 2}
    optreward.reproduce("ackley-littman-1991", parts="reinforce", settings=brief, out="reproduce")
    make_with_users_code(small, few, bred)
    runs = sorted(path.parent.name for path in Path().glob("*/run.json"))
    Path("contents.json").write_text(json.dumps({k: contents(optreward.load(k)) for k in runs}))
    for path in Path().rglob("run.json"):  # They need not say where they were made.
        record = json.loads(path.read_text())
        for attempt in record["attempts"]:
            attempt["machine"] |= {"host": "", "system": "Linux"}
        path.write_text(json.dumps(record))
    for path in [*Path().rglob("report.html"), *Path().rglob("*.json"), *Path().rglob("*.toml")]:
        text = path.read_text("utf-8").replace(f"{Path.cwd()}/", "").replace(str(Path.cwd()), ".")
        path.unlink() if path.suffix == ".html" else path.write_text(text, "utf-8")
    shutil.make_archive(str(archive).removesuffix(".tar.xz"), "xztar")


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        make(target)
