"""Running snippets of code both in Python and compiled. One simulator holds many, as compiling is
slow, and no trial is made, so each is met as a branch that a trial never took."""

import itertools
import math
import re
import textwrap
from pathlib import Path

import numpy as np

from optreward import InputError
from optreward.compiler.comparison import difference
from optreward.compiler.python_copy import Fields
from optreward.simulators.compiled_simulator import CompiledSimulator
from optreward.simulators.dynamics import STEP

HEAD = """\
import math
import numpy as np
import optreward

TABLE = (3, -1, 4)
BYTES = np.array([100, 3, 250], np.uint8)

def twice(value):
    return value + value

def countdown(n):
    return 0 if n == 0 else 1 + countdown(n - 1)
"""
SIMULATOR = """
class Bench(optreward.Simulator):
    state = {{
        "case": int, "i": int, "j": int, "x": float, "y": float, "on": bool, "n": int, "z": float,
        "cells": (int, 4), "pos": (float, 3), "vel": (float, 3), "grid": (int, 2, 3),
    }}
    actions = ("only",)
    observations = {{"nothing": (0, 1)}}
    def reset(self, state, random):
        pass
    def observe(self, state):
        return 0.0
    def step(self, state, action, terms, events, random):
{calls}
"""
PARAMETERS = "i, j, x, y, on, cells, pos, grid"
WHOLE = [0, 1, -1, 2, 3, -2, 4, -4, 5, 7, 63, 64, 70, 2**31, 2**53 + 1, 2**62, 2**63 - 1, -(2**63)]
SMALL = WHOLE[:10]
FLOATS = [0.0, 1.0, -1.0, 0.5, -2.5, 0.15, 3.0, 1e-9, 800.0, 2.0**63, -1e300, math.inf, math.nan]


class Bench:
    """A snippet sees `state`, its fields i, j, x, y and on as variables, and the arrays by name."""

    def __init__(self, snippets, file="snippets.py", top=""):
        self.snippets, self.lines, source = list(snippets), [], HEAD + top
        for number, snippet in enumerate(self.snippets):
            source += f"\ndef case_{number}(state, {PARAMETERS}):\n"
            first = source.count("\n") + 1
            source += textwrap.indent(snippet, "    ") + "\n"
            self.lines.append(range(first, source.count("\n") + 1))
        fields = re.sub(r"(\w+)", r"state.\1", PARAMETERS)
        calls = [
            f"        if state.case == {number}: case_{number}(state, {fields})"
            for number in range(len(self.snippets))
        ]
        source += SIMULATOR.format(calls="\n".join(calls))
        Path(file).write_text(source)
        names = self.names = {"__name__": "snippets"}
        exec(compile(source, str(Path(file).resolve()), "exec"), names)
        self.program = CompiledSimulator(names["Bench"]())
        self.rows = np.zeros(1, self.program.row)
        self.session = self.program.open(self.rows, None)

    def start(self, number, fields):
        self.rows[:] = np.zeros(1, self.program.row)
        state = self.rows["state"]["now"]
        usual = {"cells": [5, -3, 0, 2], "pos": [0.5, -1.5, 2], "grid": [[1, 2, 3], [4, 5, 6]]}
        for name, value in (usual | fields | {"case": number}).items():
            state[name] = value
        return state

    def in_python(self, number, **fields):
        """The state that follows, or the error."""
        state = self.start(number, fields).copy()
        try:
            with np.errstate(all="ignore"):
                self.program.code.in_python.step(Fields("state", state), 0, None, None, None)
        except Exception as error:
            return error
        return state

    def as_written(self, number, **fields):
        """The state that follows from the snippet itself, with its constants as they were made."""
        state = self.start(number, fields).copy()
        self.names["Bench"].step(None, Fields("state", state), 0, None, None, None)
        return state

    def compiled(self, number, **fields):
        state = self.start(number, fields)
        try:
            self.session.ask(STEP, 0, 0)
        except InputError as error:
            return error
        return state.copy()

    def fault(self, number, **fields):
        """What is wrong, unless compiled code gives what Python gives or stops with the line."""
        found = self.compiled(number, **fields)
        if isinstance(found, InputError):
            line = int(re.search(r"snippets.py, line (\d+)", str(found))[1])
            is_named = line in self.lines[number] or line <= HEAD.count("\n")
            return None if is_named else f"another line is named: {found}"
        expected = self.in_python(number, **fields)
        if isinstance(expected, Exception):
            return f"it goes on where Python raises {expected!r}"
        return difference("state", expected, found)


def random_fields(generator):
    """Half of the time all are ordinary, so that long snippets come to their end."""
    whole, floats = (SMALL, FLOATS[:7]) if generator.random() < 0.5 else (WHOLE, FLOATS)
    fields = {name: generator.choice(whole) for name in "ij"}
    fields |= {name: generator.choice(floats) for name in "xy"}
    fields["cells"], fields["pos"] = generator.choices(whole, k=4), generator.choices(floats, k=3)
    return fields | {"on": generator.random() < 0.5}


def faults(bench, generator, tries):
    """One for each snippet that has any."""
    found = {}
    for number, _ in itertools.product(range(len(bench.snippets)), range(tries)):
        fields = random_fields(generator)
        if fault := bench.fault(number, **fields):
            found.setdefault(bench.snippets[number], (fields, fault))
    return found
