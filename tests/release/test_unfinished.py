"""Runs that an earlier release left unfinished resume, wherever their results are still right.

With that release's optreward on the path, this writes an archive of them:

python tests/release/test_unfinished.py NEW.tar.xz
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

ARCHIVES = sorted(Path(__file__).with_name("unfinished").glob("*.tar.xz"))

COIN = """
from optreward import Domain, Outcome

class Coin(Domain):
    actions, terms, events = ("rest", "toss"), ("win", "loss"), ("win",)
    fitness = fitness_reward = {"win": 1}
    weight: float = 1

    def all_environments(self):
        return {0.3: 1, 0.6: self.weight}

    def starts(self, environment):
        return [0]

    def step(self, environment, state, action, phase):
        chance = environment * (action == "toss")
        yield Outcome(chance, 0, ["win"], "win")
        yield Outcome(1 - chance, 0, term={"loss": action == "toss"})

def squared(counts):
    return counts["win"].sum(axis=1) ** 2
"""
FEW = {"lifetime.steps": 500, "lifetime.bins": 2, "search.lifetimes": 12, "search.confirm": 12}
GRID = {**FEW, "search.method": "exhaustive", "reward.values": [-0.1, 1], "search.explain": 2}
OWN = {"domain": {"name": "coin.py:Coin"}}
WORLDS = {"evolution.replicates": 2, "domain.width": 20, "domain.height": 20, "domain.agents": 20}
RUNS = {
    "search": ("hungry-thirsty", {**GRID, "domain.size": 4, "domain.environments": [1, 2]}),
    "machines": ("office", {**GRID, "domain.tasks": "coffee"}),
    "own code": (OWN, {**GRID, "fitness.counts": "coin.py:squared"}),
    "ecology": ("ecology", {"evolution.steps": 20, "search.budget": 2000, "search.confirm": 4}),
    "unequal weights": (OWN, {**GRID, "domain.weight": 3}),
}


def search(name, out):
    spec, settings = RUNS[name]
    return optreward.search(spec, settings=settings, out=out)


def evolve(steps, out):
    return optreward.evolve(settings={**WORLDS, "evolution.steps": steps}, out=out)


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name)
def unpacked(request, in_a_scratch_folder):
    with tarfile.open(request.param) as archive:
        archive.extractall(filter="data")


@pytest.mark.parametrize("name", ["search", "machines", "own code", "ecology"])
def test_a_search_reuses_its_lifetimes_and_ends_as_a_fresh_one(unpacked, name):
    resumed, fresh = search(name, name), search(name, "fresh")
    assert resumed.summary == fresh.summary
    assert (
        0 < resumed.record["attempts"][-1]["simulated"] < fresh.record["attempts"][0]["simulated"]
    )


def test_worlds_go_on(unpacked):
    resumed, fresh = evolve(60, "evolve"), evolve(60, "fresh")
    assert resumed.summary == fresh.summary and resumed.lineage.equals(fresh.lineage)
    assert resumed.record["attempts"][-1]["simulated"] == 2 * 30


def test_lifetimes_that_are_now_dealt_differently_are_refused(unpacked):
    with pytest.raises(optreward.InputError, match="version of results is 0, not"):
        search("unequal weights", "unequal weights")


def make(archive):
    """Each search is cut back to what it held when it had chosen its winner."""
    Path("coin.py").write_text(COIN)
    for folder in [search(name, name).folder for name in RUNS] + [evolve(30, "evolve").folder]:
        late = [
            p
            for p in folder.glob("parts/**/*.parquet")
            if "confirm" in set(pd.read_parquet(p)["purpose"])
        ]
        for path in [*late, *folder.glob("*.*")]:
            if path.name != "run.json":
                path.unlink()
        record = json.loads((folder / "run.json").read_text().replace(f"{Path.cwd()}/", ""))
        record["attempts"][0]["machine"] |= {"host": "", "system": "Linux"}
        (folder / "run.json").write_text(json.dumps(record))
    shutil.make_archive(str(archive).removesuffix(".tar.xz"), "xztar")


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        make(target)
