"""Random snippets for `Bench`. `python -m tests.compiler.programs PROGRAMS SEED` tries many."""

import os
import random
import re
import sys
import tempfile
import textwrap

from optreward import InputError
from tests.compiler.bench import Bench, faults

# A capital in braces is replaced by one of its own forms: a whole number, a float, a bool of
# Python's, an index, or an array. Powers and shifts are kept small enough for Python to finish.
LEAVES = {
    "I": ["i", "j", "i", "j", "0", "1", "-1", "2", "3", "cells[1]", "state.n"],
    "F": ["x", "y", "x", "y", "0.5", "-2.0", "0.0", "pos[0]", "state.z"],
    "B": ["on", "(i < j)", "(x > 0)", "(i == y)"],
    "K": ["i", "j", "0", "-1", "(i % 3)", "(j % 5 - 2)"],
    "A": ["pos", "pos[::-1]", "state.vel"],
}
FORMS = {
    "I": [
        *(f"({{I}} {sign} {{I}})" for sign in ["+", "-", "*", "//", "%", "&", "|", "^", ">>"]),
        *("({I} << int({I}) % 80)", "({I} ** (int({I}) % 70 - 2))", "({I} ** 2)", "({I} ** 3)"),
        *("(-{I})", "(~{I})", "abs({I})", "min({I}, {I})", "max({I}, {I})", "twice({I})"),
        *("int({F})", "round({F})", "math.floor({F})", "math.ceil({F})", "math.trunc({F})"),
        *("({B} + {B})", "({I} * {B})", "({B} - {B})", "(-{B})", "({I} if {B} else {I})"),
        *("cells[{K}]", "grid[{K}, {K}]", "grid[{K}][{K}]", "grid.flat[{K}]", "TABLE[{K}]"),
        *("[{I}, {I}][{K}]", "divmod({I}, {I})[j]", "len(cells[{K} : {K}])", "({I} or {I})"),
        *("sum([{I}, {I}])", "int(BYTES[{K}])", "cells.take({K})", "grid[{K}, :][0]"),
    ],
    "F": [
        *(f"({{F}} {sign} {{F}})" for sign in ["+", "-", "*", "/", "//", "%", "**"]),
        *("({I} / {I})", "({F} * {I})", "({I} - {F})", "({F} ** 2)", "(10 ** -(int({I}) % 4))"),
        *("(-{F})", "abs({F})", "min({F}, {F})", "max({F}, {F}, {F})", "float({I})", "twice({F})"),
        *(f"math.{name}({{F}})" for name in ["sqrt", "log", "exp", "sin", "tanh", "asin", "log2"]),
        *("math.atan2({F}, {F})", "math.hypot({F}, {F})", "math.pow({F}, {F})", "round({F}, 1)"),
        *("np.sqrt({F})", "np.clip({F}, -1.0, 1.0)", "np.maximum({F}, {F})", "np.floor({F})"),
        *("({F} if {B} else {F})", "{A}[{K}]", "{A}.max()", "max({A})", "({F} and {F})"),
    ],
    "B": [
        *("bool({I} < {I})", "bool({F} >= {F})", "(int({I}) == float({F}))", "(not {F})"),
        *("({B} and {B})", "({B} | {B})", "({B} ^ {B})", "({I} in TABLE)", "math.isnan({F})"),
    ],
    "K": ["{I}"],
    "A": ["({A} * {F})", "({A} - {A})", "({A} / {A})", "np.abs({A})", "np.array([{F}, {F}, {F}])"],
}
STATEMENTS = [
    *("state.n = {I}", "state.z = {F}", "state.n += {I}", "state.z -= {F}", "state.n = {F}"),
    *("state.on = {B}", "state.on = {I}", "state.z = {I}", "state.n *= {F}"),
    *("i = int({I})", "x = float({F})"),
    *("cells[{K}] = {I}", "cells[{K}] += {F}", "cells[{K} :] = {F}", "pos[{K}] = {F}"),
    *("grid[{K}, :] = {I}", "grid[:, {K}] = {I}", "grid.flat[{K}] = {I}", "state.vel = {A}"),
    *("pos += {A}", "pos[1:] -= pos[: {K}]", "cells[np.array([{K}, 0])] = {I}"),
    "if {B}:\n{S}\nelse:\n{S}",
    "for j in range({I} % 3):\n{S}",
    "if {B}:\n    late = {I}\nstate.n = late",
    "for turn in range({I} % 2):\n{S}\nstate.n = turn",
    "mixed = {I} if {B} else {F}\nstate.z = mixed",
]


def _filled(form, generator, depth):
    def part(found):
        if found[1] == "S":
            simple = [statement for statement in STATEMENTS if "\n" not in statement]
            return textwrap.indent(_filled(generator.choice(simple), generator, depth), "    ")
        choices = FORMS if generator.random() < depth / 3 else LEAVES
        return _filled(generator.choice(choices[found[1]]), generator, depth - 1)

    return re.sub(r"\{(\w)\}", part, form)


def snippet(generator):
    count = generator.randint(1, 3)
    return "\n".join(_filled(generator.choice(STATEMENTS), generator, 2) for _ in range(count))


if __name__ == "__main__":
    programs, seed = map(int, sys.argv[1:])
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["OPTREWARD_CACHE"] = folder
        for number in range(seed, seed + programs):
            generator = random.Random(number)
            try:
                bench = Bench(snippet(generator) for _ in range(25))
            except InputError as error:
                print(f"Seed {number} is refused: {error}", flush=True)
                continue
            for text, (fields, fault) in faults(bench, generator, 200).items():
                print(f"Seed {number}: {fault}, for {fields}, in\n{text}\n", flush=True)
