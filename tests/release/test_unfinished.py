"""A run that an earlier version of results left unfinished is refused, and loses nothing."""

import tarfile
from pathlib import Path

import pytest

import optreward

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


@pytest.mark.parametrize("name", RESUMES)
def test_it_is_refused_and_left_as_it_is(name):
    with tarfile.open(Path(__file__).parent / "unfinished/0.1.0.tar.xz") as archive:
        archive.extractall(filter="data")
    before = {path: path.read_bytes() for path in Path(name).rglob("*.*")}
    with pytest.raises(optreward.InputError, match="version of results is 1, not"):
        RESUMES[name]()
    assert before == {path: path.read_bytes() for path in Path(name).rglob("*.*")}
