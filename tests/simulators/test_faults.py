"""What a user sees when a simulator cannot be run."""

import textwrap
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import optreward
from optreward import InputError
from optreward.simulators.cart_pole import CartPole
from optreward.simulators.dynamics import RESET
from tests.learners.twin_approximate import Copy
from tests.support import plan_of, study

SOURCE = """\
import math
import numpy as np
import optreward
{top}
class Mine(optreward.Simulator):
    gain: float = 2.0
    state = {{"x": float, "age": int, "cells": (int, 4)}}
    actions = ("less", "more")
    defaults = {{"lifetime": {{"episode": 20, "steps": 3000}}, "learner": {{"name": "dqn"}}}}
    {declared}
    def reset(self, state, random):
        state.x = random.uniform(-1, 1)
    def observe(self, state):
        return {seen}
    def step(self, state, action, terms, events, random):
        state.age += 1
{step}
"""


def spec_of(step="terms.own = action", top="", declared="", seen="state.x"):
    step = textwrap.indent(step, " " * 8)
    Path("mine.py").write_text(SOURCE.format(step=step, top=top, declared=declared, seen=seen))
    return {"domain": {"name": "mine.py:Mine"}, "search": {"lifetimes": 1}}


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ({"step": "state.cells[3 + action] = 1"}, r"IndexError at mine.py, line 17 \(`state.cells"),
        ({"step": "terms.owm = 1"}, "line 17.*no `owm` in `terms`. Did you mean 'own'"),
        ({"step": "state.x = self.gian"}, "line 17.*no setting, constant or method `gian`"),
        ({"step": "self.gain += 1"}, "line 17.*Keep what changes in `state`"),
        ({"step": "global n\nn = 1"}, "line 18.*Keep what changes in `state`"),
        ({"step": "SEEN[0] = 1", "top": "SEEN = np.zeros(2)"}, "line 17.*read-only"),
        ({"step": "state.age = 0.5"}, "line 17.*`age` cannot hold 0.5"),
        ({"step": "state.x = 1 / action"}, "ZeroDivisionError at mine.py, line 17"),
        ({"step": "state.x = np.random.rand()"}, "line 17.*does not follow the run's seed"),
        ({"step": "state.x = roll()", "top": "from random import random as roll"}, "line 17.*seed"),
        ({"step": "state.x = DICE.random()", "top": "DICE = np.random.default_rng()"}, "seed"),
        ({"step": "super().observe(state)"}, r"line 17.*Parent.step\(self"),
        ({"step": "return state.x, 1.0, False"}, "must give only whether the episode"),
        ({"step": "return 1.0"}, "line 17.*set what is paid in `terms`"),
        ({"seen": "state.cells[: 1 + state.age % 2]"}, "gave 2 number.*where 1 were"),
        ({"seen": "{'x': state.x}"}, "must give numbers"),
        ({"seen": "math.inf"}, r"line 14 \(`return math.inf`\): observe gave inf"),
        ({"declared": "observations = {'a': (0, 1), 'b': (0, 1)}"}, "one for each of `observ"),
        ({"declared": "actions = 2"}, "actions = 2 must be names"),
        ({"declared": "actions = {'push': (1, -1)}"}, "a lowest and a highest"),
        ({"declared": "state = {'x': 0.0}"}, "a type for each name"),
        ({"declared": "state = {'x': (bool, 3)}"}, "let 'x' hold int"),
        ({"declared": "state = {'x': (int, 9999, 9999)}"}, "past the limit of 1,000,000"),
        ({"declared": "terms = 'own'"}, "terms = 'own' must be a tuple"),
        ({"declared": "terms = ('goal',)"}, "`fitness` names 'own', which is no term or event"),
        ({"declared": "events = ('win',); fitness = {'win': 1}"}, "declare `fitness_reward`"),
        ({"declared": "terms = ('own', 'rank')"}, "'rank', which is the name of a column"),
        ({"declared": "terms = ('own', 'gamma')"}, "name of a learner setting"),
        ({"declared": "defaults = {}"}, "needs episodes. Set lifetime.episode"),
        # Python runs these, and Numba does not.
        (
            {"step": "state.x = COSTS['a']", "top": "COSTS = {'a': 1}"},
            "line 17.*cannot use `COSTS`",
        ),
        ({"step": "y = np.ones(2) if action else 1\nstate.x = np.sum(y)"}, "line 1[78].*two types"),
        (
            {
                "declared": "def down(self, n): return 0 if n < 1 else self.down(n - 1)",
                "step": "state.x = self.down(action)",
            },
            "line 10.*cannot call itself",
        ),
        ({"step": "import math"}, "line 17.*Move the import"),
        ({"step": "state.x = math.fsum((1.0, 2.0))"}, "line 17.*cannot use `fsum`"),
        ({"step": "state.x = (1, 2.5)[action]"}, "line 17.*one type"),
        (
            {"step": "state.x = half(2)", "top": "def half(x): return np.fmax.reduce([x, 1]) / 2"},
            r"line 4 \(`def half",
        ),
    ],
)
def test_a_fault_is_named_before_any_work(code, message):
    with pytest.raises(InputError, match=message) as caught:
        optreward.evaluate(spec_of(**code))
    assert len(str(caught.value)) < 400
    assert not Path("runs").exists()


def test_a_fault_that_only_a_trained_agent_meets_names_its_line():
    step = "state.cells[0] = (state.cells[0] + 1) * action\nterms.own = action\n"
    spec = spec_of(step + "state.cells[1 + state.cells[0] // 12] = 1")
    with pytest.raises(InputError, match=r"IndexError at mine.py, line 19.*index 4"):
        optreward.evaluate(spec, settings={"learner.learning_rate": 0.01}, out="run")
    assert Path("run").exists(), "the trial did not meet it"


def test_the_trial_names_the_line_and_the_field_at_which_python_and_compiled_code_part():
    # NumPy adds these in pairs and Numba in a row, so only NumPy's rounding errors cancel.
    step = "total = np.full(10, 0.1).sum()\nstate.x = total >= 1\nterms.own = action"
    with pytest.raises(InputError, match=r"step made state.x 1.0 in Python and 0.0 in.* line 18"):
        optreward.evaluate(spec_of(step))


def test_variables_are_written_after_a_reset_too():
    declared = "def variables(self, state): return {'double': 2 * state.x}"
    env = optreward.as_gymnasium(spec_of(declared=declared))
    env.reset(seed=0)
    rows = np.zeros(1, env.dynamics.row)
    for ask in (env.dynamics.open(rows, None).ask, partial(env.dynamics.interpret, rows)):
        rows[:] = np.zeros_like(rows)
        ask(RESET, 1, 0)
        assert rows["state"]["variables"][0] == 2 * rows["state"]["now"]["x"] != 0


def test_plain_python_of_many_sorts_compiles_and_equals_the_interpreter():
    Path("shapes.py").write_text("SIDES = [3, 4.5]\ndef area(x, by=2):\n    return x * by\n")
    spec = spec_of(
        top="import shapes, numba\nfrom math import tanh\ntwice = numba.njit(lambda x: 2 * x)",
        declared="maze: list[str] = ['#.', '.#']\n"
        "    @property\n    def half(self): return self.gain / 2\n"
        "    def push(self, x, by=1.0): return np.clip(x + by, -3, 3)",
        step="state.cells[:] = np.arange(4)\nrandom.shuffle(state.cells)\n"
        "state.x = self.push(state.x, by=random.choice((-1.0, 1.0))) * self.half\n"
        "terms.own = shapes.area(shapes.SIDES[action], by=3) + twice(tanh(state.x))\n"
        "terms.own += (self.maze[action][random.integers(2)] == '#') + np.sin(state.cells).sum()",
        seen="state.x, state.cells, (state.age > 3, abs(state.age))",
    )
    made = study(spec, {"lifetime.steps": 50})
    (candidate,) = made.space.with_settings(made.baseline[None])
    steps, twin = (
        made.history(candidate, "test", 0)[:50],
        Copy(plan_of(made, candidate, "test", 0), 0),
    )
    for step in steps.itertuples():
        assert step.observation == pytest.approx(twin.seen)
        assert step.reward == pytest.approx(twin.step(("less", "more").index(step.action))[0])


def test_an_instance_in_place_of_its_class_is_named():
    with pytest.raises(optreward.InputError, match="Give the class CartPole itself"):
        optreward.evaluate(CartPole())
