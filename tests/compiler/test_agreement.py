"""Compiled code gives what Python gives, or stops with the user's line, where no trial went."""

import math
import os
import random
import subprocess
import sys

import pytest

from optreward import InputError
from optreward.compiler.comparison import difference
from tests.compiler import programs
from tests.compiler.bench import Bench, faults, random_fields
from tests.support import ROOT

AGREE = {
    "state.z = 10 ** -i": {"i": 2},
    "state.n = i**j + (i >> 70)": {"i": -3, "j": 5},
    "state.n = (x > 0) + twice(on) - (not on)": {"x": 1, "on": True},
    "state.on = ~(pos[0] > 0)": {},
    "state.n = x": {"x": 3.0},
    "state.n = grid.flat[i]\ngrid.flat[j] = 9": {"i": -1, "j": -6},
    "state.vel = pos * 2\nstate.cells = (1, 2, i, 4)\nstate.grid = 7": {},
    "state.pos += state.pos\npos[1:] += pos[:-1]": {},
    "pos[0] = math.inf\nstate.z = min(1.0, x)": {"x": math.nan},
    "state.z = round(x, 1)": {"x": 0.15},
    "state.n = int(BYTES[1]) - int(BYTES[2])": {},
    "try:\n    state.z = math.sqrt(x)\nexcept Exception:\n    state.z = 7": {"x": -1},
    "state.n = sorted([(k % 2, k) for k in range(40)], key=lambda pair: pair[0])[9][1]": {},
    "state.n = countdown(i)": {"i": 300},
    "items = [i]\nmaybe = items if on else None\nstate.n = maybe is items": {"on": True},
}
STOP = {
    "state.n = i**j": ({"i": 10, "j": -1}, "negative power"),
    "state.z = i * i": ({"i": 2**32}, "outgrows 64 bits"),
    "state.z = i << j": ({"i": 1, "j": 63}, "outgrows 64 bits"),
    "state.z = abs(i)": ({"i": -(2**63)}, "outgrows 64 bits"),
    "state.n = BYTES[0] + BYTES[2]": ({}, "outgrows its NumPy type"),
    "state.n += x": ({"x": 0.5}, "`n` cannot hold 0.5"),
    "state.on = i": ({"i": 2}, "`on` cannot hold 2"),
    "cells[0] += x": ({"x": 0.5}, "not whole"),
    "cells[1:] = pos": ({}, "not whole"),
    "state.z = x": ({"x": math.inf}, "no finite number"),
    "state.n = int(x)": ({"x": math.nan}, "ValueError"),
    "state.on = math.sqrt(x) > 0": ({"x": -1}, "math domain error"),
    "state.on = math.exp(x) > 0": ({"x": 800}, "OverflowError"),
    "state.on = x**y > 0": ({"x": -1, "y": 0.5}, "complex"),
    "if on:\n    late = 1\nstate.n = late": ({"on": False}, "UnboundLocalError"),
    "state.n = grid.flat[i]": ({"i": 10**8}, "IndexError"),
    "state.n = cells[np.array([i])][0]": ({"i": 4}, "IndexError"),
    "state.n = np.take(grid, i, axis=1)[0]": ({"i": 3}, "IndexError"),
    "grid[i, :] = 0": ({"i": 2}, "IndexError"),
    "state.vel = pos[:i]": ({"i": 2}, "could not broadcast"),
    "try:\n    state.n = i * i // i\nexcept Exception:\n    pass": ({"i": 2**40}, "64 bits"),
    "state.n = countdown(i)": ({"i": -1}, "RecursionError"),
}


def test_random_programs_give_the_same_or_stop_with_their_line():
    generator = random.Random(0)
    bench = Bench(programs.snippet(generator) for _ in range(20))
    assert faults(bench, generator, 100) == {}
    ends = [bench.compiled(number % 20, **random_fields(generator)) for number in range(400)]
    assert {isinstance(end, InputError) for end in ends} == {True, False}


def test_ordinary_code_gives_what_python_gives():
    bench = Bench(AGREE)
    for number, (snippet, fields) in enumerate(AGREE.items()):
        found = bench.compiled(number, **fields)
        assert not isinstance(found, InputError), snippet
        assert difference(snippet, bench.in_python(number, **fields), found) is None


def test_what_would_differ_stops_with_its_line_and_its_cause():
    bench = Bench(STOP)
    for number, (snippet, (fields, words)) in enumerate(STOP.items()):
        assert words in str(bench.compiled(number, **fields)), snippet
        assert bench.fault(number, **fields) is None, snippet


@pytest.mark.parametrize(
    ("snippet", "words"),
    [
        ("state.n = ~(x > 0)", "Write `not`"),
        ("state.n = (cells[0] > 0) + on", r"Put int\(...\) around it"),
        ("state.n = twice(1) is i", "Write `==`"),
        ("for state.n in {i, j}: pass", r"sorted\(...\)"),
        ("state.z = np.partition(pos, 1)[0]", "`partition` is not known to give"),
        ("state.pos, state.vel = state.vel, state.pos", r"Add .copy\(\)"),
        ("state.z = pos", "`z` holds one number"),
        ("state.on = i == 'left'", "compares a number with text"),
        ("cells /= 2", "does not support"),
    ],
)
def test_what_cannot_agree_is_refused_with_its_line(snippet, words):
    with pytest.raises(InputError, match=words) as caught:
        Bench([snippet])
    assert f"(`{snippet}`)" in str(caught.value)


def test_a_stop_names_the_line_that_it_has_now_and_not_when_it_was_compiled():
    def named(snippet):
        return str(Bench([snippet]).compiled(0, i=2**40))

    assert "line 15 (`state.n = i * i`)" in named("state.n = i * i")
    assert "line 16 (`state.n = i * i`)" in named("# A comment.\nstate.n = i * i")


CIRCLE = """
def is_even(n):
    return True if n == 0 else is_odd(n - 1)

def is_odd(n):
    return False if n == 0 else is_even(n - 1)
"""


def test_functions_may_call_each_other_in_a_circle_and_print(capfd):
    bench = Bench(["state.on = is_even(i)\nprint('at', pos[0])"], top=CIRCLE)
    assert [bench.compiled(0, i=number)["on"] for number in (6, 7)] == [True, False]
    assert capfd.readouterr().out == 2 * "at 0.5\n"


def test_code_that_recurses_runs_in_a_second_process_too():
    program = (
        "from tests.compiler.bench import Bench\n"
        f"bench = Bench(['state.on = is_even(countdown(i))'], top={CIRCLE!r})\n"
        "assert bench.compiled(0, i=6)['on']"
    )
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    for _ in range(2):
        subprocess.run([sys.executable, "-c", program], env=env, check=True)
