"""What several test modules use."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from optreward.kinds.registry import resolve
from optreward.problems.interface import Unit

ROOT = Path(__file__).parent.parent
KEY_AND_DOOR = {"domain": {"name": f"{ROOT}/domains/key_and_door.py:KeyAndDoor"}}
TANGLE = {"domain": {"name": f"{ROOT}/tests/tangle.py:Tangle"}}
TERMS = ["hungry_thirsty", "hungry_quenched", "fed_thirsty", "fed_quenched"]
PUBLISHED = (-0.05, -0.01, 1, 0.5)

SMALL = {
    "domain.size": 4,
    "lifetime.steps": 3000,
    "reward.values": [-0.1, 0, 1],
    "search.method": "exhaustive",
    "search.lifetimes": 24,
    "search.confirm": 48,
}
"""A Hungry-Thirsty search that takes a fraction of a second, and in which agents still learn."""

OPTREWARD = [sys.executable, "-m", "optreward"]

unix = pytest.mark.skipif(os.name == "nt", reason="it uses Unix's signals or programs")


def study(spec, settings=None):
    """An experiment whose domain has been enumerated."""
    experiment = resolve(spec, settings)
    assert experiment.problem
    return experiment


def plan_of(experiment, candidate, purpose, lifetime, recorded=False):
    """All that one lifetime of a learner with networks or tiles depends on."""
    unit = Unit(candidate[None], purpose, range(lifetime, lifetime + 1))
    backend, batch = experiment.problem.batch(unit, experiment.problem.steps if recorded else 0)
    return backend.plan(batch, 0, 0)


def assert_parts_agree(problem, whole, expected, *parts):
    """Each (rows, columns, steps a call) of a unit gives its own part of the whole's arrays."""
    for rows, columns, steps in parts:
        unit = whole.part(np.array(rows), columns)
        while (reply := problem.run(unit, steps)).continuation:
            unit = reply.continuation
        for name, array in reply.arrays.items():
            assert np.array_equal(array, expected[name][np.ix_(rows, columns)]), name


def flags(settings):
    return [word for key, v in settings.items() for word in ("--set", f"{key}={json.dumps(v)}")]


def command(*words, env=None, **options):
    """Run `optreward` as a user does."""
    return subprocess.run(
        [*OPTREWARD, *map(str, words)],
        capture_output=True,
        text=True,
        env={**os.environ, **(env or {})},
        **options,
    )


def summary_of(*words, **options):
    done = command(*words, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return found


def scores(run):
    """An evaluation's candidates without diagnoses and measures, which only a few can have."""
    return [own | {"diagnosis": None, "measures": None} for own in run.summary["candidates"]]
