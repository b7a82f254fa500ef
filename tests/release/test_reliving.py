"""What an earlier release stored is lived again only if it still goes the same way."""

import json
from pathlib import Path

import pandas as pd
import pytest

import optreward
from optreward.runs import upgrades
from tests.ecology.worlds import SMALL_RUN
from tests.support import PUBLISHED, SMALL


def as_an_earlier_release(folder, seed, version=upgrades.SAME_LIFETIMES):
    """Another seed stands for a mend that changed what lifetimes give."""
    path = Path(folder, "run.json")
    record = json.loads(path.read_text())
    record["identity"] |= {upgrades.KEY: version, "seed": seed}
    record["spec"]["seed"] = seed
    path.write_text(json.dumps(record))
    return optreward.load(folder)


def test_a_lifetime_is_compared_with_the_stored_fitness():
    run = optreward.evaluate("hungry-thirsty", [PUBLISHED], lifetimes=2, settings=SMALL, out="run")
    steps = optreward.history(as_an_earlier_release("run", 0))
    assert steps["fitness"].sum() == run.lifetimes["fitness"][0]
    with pytest.raises(optreward.InputError, match="now go another way"):
        optreward.history(as_an_earlier_release("run", 1))


def test_a_world_is_compared_with_the_stored_series(monkeypatch):
    optreward.evolve(settings=SMALL_RUN, out="run")
    version = upgrades.RESULTS
    monkeypatch.setattr(upgrades, "RESULTS", version + 1)
    assert optreward.replay(as_an_earlier_release("run", 0, version), steps=200).is_file()
    with pytest.raises(optreward.InputError, match="now goes another way"):
        optreward.replay(as_an_earlier_release("run", 1, version), steps=200)


def test_the_very_lifetime_that_is_asked_for_is_compared_also_under_a_fitness_function():
    settings = SMALL | {"fitness.history": len}
    optreward.evaluate("hungry-thirsty", [PUBLISHED], lifetimes=2, settings=settings, out="run")
    events = pd.read_parquet("run/events.parquet")
    events.loc[events.index[-1], "meal"] += 1
    events.to_parquet("run/events.parquet")
    run = as_an_earlier_release("run", 0)
    assert len(optreward.history(run, lifetime=0)) == SMALL["lifetime.steps"]
    with pytest.raises(optreward.InputError, match="now go another way"):
        optreward.history(run, lifetime=1)
