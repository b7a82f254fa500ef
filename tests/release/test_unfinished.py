"""A run that an earlier version of results left unfinished is refused, and loses nothing."""

import json
import tarfile
from pathlib import Path

import pytest

import optreward
from optreward.runs import upgrades

FEW = {"lifetime.steps": 500, "lifetime.bins": 2, "search.lifetimes": 12, "search.confirm": 12}
GRID = {**FEW, "search.method": "exhaustive", "reward.values": [-0.1, 1], "search.explain": 2}
WORLDS = {"evolution.replicates": 2, "domain.width": 20, "domain.height": 20, "domain.agents": 20}
RESUMES = {
    "search": lambda: optreward.search(
        "hungry-thirsty",
        settings={**GRID, "domain.size": 4, "domain.environments": [1, 2]},
        out="search",
    ),
    "evolve": lambda: optreward.evolve(settings={**WORLDS, "evolution.steps": 60}, out="evolve"),
}


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", RESUMES)
def test_it_is_refused_and_left_as_it_is(name):
    with tarfile.open(Path(__file__).parent / "unfinished/0.1.0.tar.xz") as archive:
        archive.extractall(filter="data")
    before = contents(name)
    advice = r"version of results is 1, not .* To finish it, .* that made it \(0\.1\.0\)"
    with pytest.raises(optreward.InputError, match=advice):
        RESUMES[name]()
    assert contents(name) == before


def test_a_sweep_of_such_runs_is_not_extended_and_still_opens():
    def sweep(*slips):
        vary = {"domain.slip": list(slips)}
        return optreward.sweep("hungry-thirsty", vary, command="evaluate", settings=FEW, out="run")

    summary = sweep(0, 0.1).summary
    for path in Path("run").glob("*/run.json"):
        record = json.loads(path.read_text())
        record["identity"][upgrades.KEY] -= 1
        path.write_text(json.dumps(record))
    before = contents("run")
    with pytest.raises(optreward.InputError, match="It still opens"):
        sweep(0.2, 0, 0.1)
    assert contents("run") == before
    assert optreward.load("run").summary == summary
