"""An operation that is added to the table, and nowhere else, works with all the rest."""

import subprocess
import sys

ADDITION = """
from optreward.formulas import floats as xp
from optreward.formulas.operations import OPERATIONS, Operation


def hypot(x, y):
    return xp.sqrt(x * x + y * y)


OPERATIONS["hypot"] = Operation(2, hypot, draws=20, meaning="the length of a vector")
"""

CHECKS = """
import random

import gymnasium
import numpy as np
import pytest

import optreward
from optreward.formulas.evaluator import table_of
from optreward.formulas.parser import read
from optreward.formulas.printer import text_of
from optreward.formulas.stepwise import Stepwise
from optreward.formulas.vocabulary import FUNCTION_MEANINGS, Vocabulary
from optreward.reports.mathematics import as_mathematics
from optreward.rewards.formula_rows import FormulaRows
from optreward.rewards.formula_space import Alphabet, Formulas
from optreward.searches.variation import FormulaVariation

words = Vocabulary(["x", "y"], 2)
tree = read("HYPOT(x, y + 1) * 2", words, "")
assert text_of(tree) == "hypot(x, y + 1) * 2"
assert "<mi>hypot</mi>" in as_mathematics(tree)
assert FUNCTION_MEANINGS["hypot"] == "the length of a vector"
for text, hint in {"hypot(x)": "is hypot.x, y.", "hyopt(x, y)": "mean 'hypot'"}.items():
    with pytest.raises(optreward.InputError, match=hint):
        read(text, words, "")

given = np.array([[3.0, 5.0], [3.0, 11.0]])
assert table_of(tree, words.domain, given, {}, 1).tolist() == [[10, 26]]
assert Stepwise(tree).pay_all(dict(zip("xy", given))).tolist() == [10, 26]
env = optreward.Rewarded(gymnasium.make("CartPole-v1"), "hypot(3 * own, 4)")
env.reset(seed=0)
assert env.step(0)[1] == 5

rows = FormulaRows(words, 0, [], tree.size)
assert rows.tree(rows.spelling(tree)) == tree
x = words.leaves()["x"]
alphabet = Alphabet([x], 31, given, 100)
variation = FormulaVariation(Formulas(words, x, x, alphabet=alphabet), random.Random(0))
assert any(variation.part().has("hypot") for _ in range(100))
"""


def test_a_new_operation_is_read_printed_worked_out_paid_and_bred(tmp_path):
    script = tmp_path / "added.py"
    script.write_text(ADDITION + CHECKS)
    subprocess.run([sys.executable, script], check=True)
