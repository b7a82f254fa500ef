"""Asking a folder for more, and setting out from earlier results."""

from pathlib import Path

import pytest

import optreward
from optreward import InputError
from tests.planted import REWARDS, Corridor

FIRST = {"reward.values": [0, 1], "search.lifetimes": 8, "search.confirm": 12, "search.explain": 4}
BRED = {
    "search.lifetimes": 6,
    "search.confirm": 6,
    "search.explain": 0,
    "search.total_lifetimes": 70,
}


def simulated(run):
    return run.record["attempts"][-1]["simulated"]


@pytest.mark.parametrize("method", ["exhaustive", "race"])
@pytest.mark.parametrize(
    "more",
    [{"reward.values.time": [-0.1, 0, 1]}, {"search.lifetimes": 16}, {"search.confirm": 30}],
)
def test_more_of_a_search_reuses_what_is_stored_and_equals_a_fresh_run(method, more):
    first = FIRST | {"search.method": method}
    optreward.search(Corridor, settings=first, out="run")
    grown = optreward.search(Corridor, settings=first | more, out="run")
    fresh = optreward.search(Corridor, settings=first | more)
    assert grown.summary == fresh.summary
    assert grown.candidates.equals(fresh.candidates)
    assert 0 < simulated(grown) <= simulated(fresh) - 32 * 2 * 3000
    with pytest.raises(InputError, match="may only grow"):
        optreward.search(Corridor, settings=first, out="run")
    assert optreward.load("run").summary == grown.summary


def test_an_evaluation_and_a_sweep_take_more_lifetimes():
    optreward.evaluate(Corridor, REWARDS, lifetimes=5, out="run")
    grown = optreward.evaluate(Corridor, REWARDS, lifetimes=8, out="run")
    assert grown.summary == optreward.evaluate(Corridor, REWARDS, lifetimes=8).summary
    assert simulated(grown) == 4 * 3 * 3000
    sweep = {"vary": {"domain.length": [3, 4]}, "rewards": REWARDS, "out": "sweep"}
    optreward.sweep(Corridor, **sweep, settings={"search.lifetimes": 30})
    optreward.sweep(Corridor, **sweep, settings={"search.lifetimes": 31})
    assert simulated(optreward.load("sweep/domain.length=3")) == 4 * 3000
    with pytest.raises(InputError, match="may only grow"):
        optreward.sweep(Corridor, **sweep)


@pytest.mark.parametrize("method", ["genetic", "cma", "bayes"])
@pytest.mark.parametrize("source", ["run", "folder", "file", "mapping"])
def test_a_search_starts_from_what_it_is_given(method, source):
    good = {"goal": 0.875, "coin": 0, "time": -0.0125, "forward": 0.25, "pit": -1}
    Path("good.csv").write_text(",".join(good) + "\n" + ",".join(map(str, good.values())))
    earlier = optreward.evaluate(Corridor, good, lifetimes=1, out="earlier")
    start = {"run": earlier, "folder": "earlier", "file": Path("good.csv"), "mapping": [good]}[
        source
    ]
    settings = BRED | {"search.method": method, "search.start": start, "search.scale": "linear"}
    run = optreward.search(Corridor, settings=settings, out="run")
    assert (run.candidates[list(good)] == list(good.values())).all(axis=1).any()
    assert run.best["fitness"]["mean"] > 0.9 * earlier.best["fitness"]["mean"]
    with pytest.raises(InputError, match=r"search\.start"):
        optreward.search(Corridor, settings=settings | {"search.start": {"goal": 1}}, out="run")


def test_starts_that_cannot_be_used_are_named(caplog):
    settings = BRED | {"search.method": "cma"}
    optreward.search(Corridor, settings=settings | {"search.start": {"goal": 5}}, out="run")
    assert "goal outside reward.bounds" in caplog.text
    for spec, start, message in [
        (Corridor, "nowhere", "no run or file"),
        ("foraging", "run", "has the terms goal"),
        (Corridor, {"gaol": 1}, "Did you mean 'goal'"),
    ]:
        with pytest.raises(InputError, match=message):
            optreward.search(spec, settings=settings | {"search.start": start})
    with pytest.raises(InputError, match=r"needs search\.method = 'bayes'"):
        optreward.search(Corridor, settings={"search.start": "run"})


@pytest.mark.parametrize("method", ["genetic", "cma"])
def test_there_are_as_many_founders_as_starts(method):
    starts = [{"goal": 1, "coin": n / 16} for n in range(12)]
    own = {"method": method, "start": starts, "founders": 4, "population": 4, "scale": "linear"}
    settings = BRED | {f"search.{key}": value for key, value in own.items()}
    run = optreward.search(Corridor, settings=settings | {"search.total_lifetimes": 200})
    assert {start["coin"] for start in starts} <= set(run.candidates["coin"])


def test_starts_that_a_search_cannot_afford_are_counted(caplog):
    starts = [{"goal": 1, "coin": n / 16} for n in range(12)]
    own = {"search.method": "bayes", "search.start": starts, "search.trials": 5}
    optreward.search(Corridor, settings=BRED | own)
    assert "Only the first 5 of the 12" in caplog.text
