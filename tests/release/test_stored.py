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

import pandas as pd
import pytest

import optreward
from tests.ecology.worlds import SMALL_RUN
from tests.support import PUBLISHED, SMALL, command

KINDS = ("search", "machines", "evaluate", "evolve", "analyse", "sweep", "reproduce")
ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name)
def unpacked(request, in_a_scratch_folder):
    with tarfile.open(request.param) as archive:
        archive.extractall(filter="data")
    return json.loads(Path("contents.json").read_text())


def contents(run):
    """Each table's rows, and the sum of each column of numbers."""
    names = [path.stem for path in run.folder.glob("*.parquet")] + run.record.get("tables", [])
    tables = {name: run.table(name) for name in sorted(names)}
    return {
        name: {"rows": len(table), **table.select_dtypes("number").astype(float).sum().to_dict()}
        for name, table in tables.items()
    }


@pytest.mark.parametrize("kind", KINDS)
def test_it_opens_whole_and_can_be_reported_and_exported(unpacked, kind):
    run = optreward.load(kind)
    assert contents(run) == {name: pytest.approx(own) for name, own in unpacked[kind].items()}
    assert "<svg" in optreward.report(run).read_text("utf-8")
    assert {path.suffix for path in optreward.export(run)} == {".csv", ".tex", ".svg"}


def test_it_feeds_new_work(unpacked):
    then = optreward.load("analyse").summary
    assert optreward.analyse("evolve").summary["channels"] == {
        name: pytest.approx(own) for name, own in then["channels"].items()
    }
    assert optreward.analyse("search").summary["lifetimes"] == unpacked["search"]["lineage"]["rows"]
    assert optreward.replay("evolve").stat().st_size > 10_000
    (exported,) = optreward.export("evolve", "alife", replicate=0)
    assert len(pd.read_csv(exported)) > 100
    best = optreward.load("search")
    again = optreward.evaluate("search/spec.toml", best).summary["candidates"][0]
    assert again["reward"] == best.summary["best"]["reward"]
    assert optreward.Machine.read("machines/best-1.txt").edges


@pytest.mark.parametrize("words", [["report"], ["export"], ["analyse"], ["evolve", "--out"]])
def test_a_newer_format_is_refused_and_left_as_it_is(unpacked, words):
    record = Path("evolve/run.json")
    record.write_text(json.dumps({"format": 2, "all": "else may change"}))
    before = {path: path.read_bytes() for path in Path("evolve").rglob("*.*")}
    done = command(*words, "evolve")
    assert (done.returncode, "format 2" in done.stderr) == (2, True), done.stderr
    assert "Upgrade optreward" in done.stderr
    assert before == {path: path.read_bytes() for path in Path("evolve").rglob("*.*")}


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
    own = {"command": "evaluate", "settings": small | few}
    optreward.sweep("hungry-thirsty", {"domain.slip": [0, 0.1]}, **own, out="sweep")
    brief = {"evolution.steps": 50, "evolution.replicates": 2}
    optreward.reproduce("ackley-littman-1991", parts="reinforce", settings=brief, out="reproduce")
    Path("contents.json").write_text(json.dumps({k: contents(optreward.load(k)) for k in KINDS}))
    for path in Path().rglob("run.json"):  # They need not say where they were made.
        record = json.loads(path.read_text())
        for attempt in record["attempts"]:
            attempt["machine"] |= {"host": "", "system": "Linux"}
        path.write_text(json.dumps(record))
    for path in [*Path().rglob("report.html"), *Path().rglob("*.json")]:
        text = path.read_text("utf-8").replace(f"{Path.cwd()}/", "")
        path.unlink() if path.suffix == ".html" else path.write_text(text, "utf-8")
    shutil.make_archive(str(archive).removesuffix(".tar.xz"), "xztar")


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        make(target)
