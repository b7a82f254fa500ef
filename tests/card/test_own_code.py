"""A user's simulator runs on a card as it is written, with all its checks."""

from pathlib import Path

import numpy as np
import pytest

import optreward
from optreward.card import ptx
from optreward.kinds.registry import resolve

SOURCE = """import math
import numpy as np
from optreward import Simulator


def halved(n):
    return 0 if n < 1 else 1 + halved(n // 2)


class Mine(Simulator):
    state = {{"on": bool, "x": float, "visits": (int, 5), "steps": int, "v": (float, 2)}}
    actions = ("left", "right")
    defaults = {{"lifetime": {{"episode": 30, "steps": 3000, "tests": 1}}}}

    def reset(self, state, random):
        state.x = random.normal(0, 0.1)

    def step(self, state, action, terms, events, random):
        state.steps += 1
        state.x += 0.1 * (action - 0.5)
        {line}
        return abs(state.x) > 2

    def observe(self, state):
        return np.array([state.x, state.steps % 2])

    def variables(self, state):
        return {{"x": state.x}}
"""
LINE = SOURCE.splitlines().index("        {line}") + 1
SETTINGS = {"learner.net_arch": [8], "learner.learning_rate": 0, "learner.n_epochs": 1}
BUSY = """turned = math.atan2(state.x, 0.3) + 2.0 ** state.x + state.x % 0.3 + math.hypot(1, 2)
        places = [k * state.x for k in range(40)]
        for k in range(2000):
            turned += (np.zeros(20) + k).sum() * 1e-9
        state.visits[int(abs(state.x)) % 5] += 1
        state.v = 0.5 * state.v + np.array([state.x, action])
        state.v[:] = state.v[::-1]
        turned += np.linalg.norm(state.v) + (np.ones((3, 2)) * state.v).sum(axis=-1)[1]
        terms.own = turned + sum(places) + math.log10(1 + state.visits.sum())"""


def written(line):
    Path("mine.py").write_text(SOURCE.format(line=line))
    return {"domain": {"name": "mine.py:Mine"}}


def evaluate(spec, device="cuda", **settings):
    return optreward.evaluate(spec, lifetimes=2, settings=SETTINGS | settings, device=device)


def test_arrays_lists_and_the_functions_of_math_give_what_they_give_on_the_cpu():
    spec = written(BUSY)
    brief = {"lifetime.steps": 200}
    cpu, card = (evaluate(spec, device, **brief).lifetimes for device in ("cpu", "cuda"))
    assert np.allclose(card["fitness"], cpu["fitness"], rtol=1e-12) and cpu["fitness"].all()


def test_an_index_that_goes_wrong_late_in_life_is_named_with_its_line():
    spec = written("state.visits[state.steps // 590] += 1")
    with pytest.raises(optreward.InputError, match=rf"IndexError at mine.py, line {LINE}\b"):
        evaluate(spec)


def test_an_array_of_the_wrong_shape_late_in_life_is_named_with_its_line():
    spec = written("state.v[:] = np.ones(2 + state.steps // 2900)")
    with pytest.raises(optreward.InputError, match=rf"ValueError at mine.py, line {LINE}\b"):
        evaluate(spec)


def test_arrays_that_outgrow_a_threads_memory_are_refused_with_their_line():
    spec = written("terms.own = np.ones(5000 + action).sum()")
    with pytest.raises(optreward.InputError, match=rf"line {LINE}\b.* 32,768 bytes"):
        evaluate(spec)


@pytest.mark.parametrize(
    ("line", "number"),
    [
        ("terms.own = {0: 1.0, 1: state.x}[action]", LINE),
        ("terms.own = np.dot(np.ones((2, 2)), np.ones(2) * state.x)[0]", LINE),
        ("print(state.x) if state.steps < 0 else None", LINE),
        ("terms.own = halved(state.steps)", 7),
    ],
)
def test_what_no_card_can_do_is_refused_with_its_line_before_any_work(line, number, tmp_path):
    with pytest.raises(
        optreward.InputError, match=rf"cannot run on a GPU,.* at mine.py, line {number}\b"
    ):
        evaluate(written(line))
    assert not (tmp_path / "runs").exists()


def test_one_refusal_names_every_such_line():
    with pytest.raises(optreward.InputError, match=rf"line {LINE}\b.* line {LINE + 2}\b"):
        evaluate(written("a = state.v @ state.v\n        a += 1\n        terms.own = {1: a}[1]"))


def test_the_examples_that_come_with_the_manual_can_run_on_a_card():
    from tests.support import ROOT

    simulator = resolve(ROOT / "searches/locked-room.toml").stepped.dynamics
    assert not ptx.sites_of_what_is_lacking(simulator.for_a_card())
