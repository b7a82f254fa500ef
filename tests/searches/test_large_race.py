"""The race in which workers judge blocks. Here its threshold is lowered, to keep grids small."""

import numpy as np
import pandas as pd
import pytest

import optreward
from optreward.execution import scheduler
from optreward.kinds.registry import resolve
from optreward.rewards.grid import Shuffled
from optreward.searches import race
from tests.support import ROOT, SMALL, TERMS

VALUES = [-1, -0.3, -0.1, -0.03, 0, 0.1, 0.3, 1]
RACE = SMALL | {"search.method": "race", "reward.values": VALUES, "search.lifetimes": 96}
RACE |= {"search.explain": 0, "search.confirm": 480}


@pytest.fixture(autouse=True)
def small_is_large(monkeypatch):
    monkeypatch.setattr(race, "LARGE", 256)


def search(settings=None, **options):
    return optreward.search("hungry-thirsty", settings=RACE | (settings or {}), **options)


def test_it_finds_what_an_exhaustive_search_finds_for_far_less_and_counts_every_candidate():
    raced = search()
    whole = search({"search.method": "exhaustive"})
    assert raced.summary["searched"] == len(VALUES) ** 4
    assert raced.summary["unlisted"] + len(raced.candidates) >= len(VALUES) ** 4
    assert raced.summary["unlisted"] > 0 and raced.summary["steps"] < whole.summary["steps"] / 3
    assert raced.best["fitness"]["high"] > whole.best["fitness"]["mean"]
    both = raced.candidates.query("n == 96").merge(whole.candidates, on=TERMS)
    assert len(both) > 8 and np.allclose(both["mean_x"], both["mean_y"])
    assert "too large to list" in (raced.folder / "report.html").read_text()


def test_workers_units_and_resuming_change_nothing(monkeypatch):
    usual = search(workers=1)
    monkeypatch.setattr(scheduler, "UNIT_STEPS", 200_000)  # A block now takes several calls.
    assert search(workers=3, out="run").summary == usual.summary
    parts = sorted((usual.folder / "parts").glob("*.parquet"))
    for path in [*parts[::2], usual.folder / "summary.json"]:
        path.unlink()
    resumed = search(out=usual.folder)
    assert resumed.summary == optreward.load("run").summary
    pd.testing.assert_frame_equal(resumed.candidates, optreward.load("run").candidates)
    assert search(out="run").record["attempts"][-1]["simulated"] == 0


def test_it_keeps_an_order_and_a_budget():
    settings = {"reward.order": ["fed_thirsty <= fed_quenched"]}
    run = search(settings)
    assert run.summary["searched"] == len(resolve("hungry-thirsty", RACE | settings).space.grid())
    assert run.candidates.query("rank > 1").eval("fed_thirsty <= fed_quenched").all()
    limited = search({"search.lifetimes": 12, "search.total_lifetimes": 60_000})
    assert limited.summary["unlisted"] and limited.summary["steps"] <= 60_000 * 3000


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("domain", "better", "worse"), [("Lottery", "ticket", "coin"), ("Goldmine", "dig", "farm")]
)
def test_it_keeps_a_gain_that_is_rare(domain, better, worse, seed):
    count = {"Lottery": 13, "Goldmine": 46}[domain]
    spec = {
        "seed": seed,
        "domain": {"name": f"{ROOT}/tests/gambles.py:{domain}"},
        "reward": {"values": np.linspace(-1, 1, count).round(3).tolist()},
        "search": {"method": "race", "lifetimes": 2840, "explain": 0},
    }
    run = optreward.search(spec)
    assert run.summary["unlisted"] and run.best["reward"][better] >= run.best["reward"][worse]


@pytest.mark.parametrize("values", [[0, 1], [0, 1, 2], list(range(10))])
def test_a_shuffled_grid_has_each_candidate_once(values):
    space = resolve("hungry-thirsty", {"reward.values": values, "learner.alpha": [0.1, 0.2]}).space
    shuffled = Shuffled.of(space.numbered(), np.random.default_rng(0))
    rows = shuffled.candidates(np.arange(space.size))
    assert np.array_equal(np.unique(rows, axis=0), np.unique(space.grid(), axis=0))
