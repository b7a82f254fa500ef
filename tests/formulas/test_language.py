"""Reading, printing and working out formulas."""

import hashlib
import math
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from optreward import InputError
from optreward.formulas import trees
from optreward.formulas.evaluator import CompiledFormula, table_of
from optreward.formulas.parser import other_names, read
from optreward.formulas.printer import text_of
from optreward.formulas.stepwise import Stepwise
from optreward.formulas.trees import OPERANDS, apply, number
from optreward.formulas.vocabulary import Vocabulary, dotted_identifier, input_names
from optreward.reports.mathematics import as_mathematics
from optreward.rewards.formula_rows import FormulaRows
from tests.formulas.twin import Formula

WORDS = Vocabulary(["meal", "x", "y"], 1, {"q": "this learner has none"})
LEAVES = st.sampled_from([WORDS.leaves()[name] for name in "xy"])


def has_meaning(tree):
    return tree.operation != "before" or not any(map(WORDS.stateless, tree.operands[0].nodes()))


def formulas(operations, numbers):
    def grown(inner):
        nodes = st.sampled_from(sorted(operations)).flatmap(
            lambda name: st.tuples(*[inner] * OPERANDS[name]).map(lambda args: apply(name, *args))
        )
        return nodes.filter(has_meaning)

    return st.recursive(LEAVES | numbers.map(number), grown, max_leaves=12)


ANY = formulas(OPERANDS, st.floats(-1e30, 1e30) | st.sampled_from([0, 1, -1, 2]))
EXACT = formulas(
    OPERANDS.keys() - {"exp", "log", "log10", "sin", "cos", "tanh", "**"},
    st.sampled_from([0, 1, -1, 2, 0.3, -1e20]),
)
STEPS = np.random.default_rng(0).choice([0, 1, -1, 0.25, 3, -7.5], (12, 6))
"""The inputs of each step, and then those of the state that it left."""


def in_lanes(tree, x):
    return table_of(tree, WORDS.domain, np.array([0 * x, x, 0 * x]), {}, 1)[0]


def in_floats(tree, x):
    formula = Stepwise(tree)
    return np.array([formula.pay({"x": each}, {}) for each in x.tolist()])


def in_arrays(tree, x):
    return np.broadcast_to(Stepwise(tree).pay_all({"x": x}), x.shape)


def pay(text, x=0.0):
    """What it pays [way, x] in each way of working it out."""
    tree = read(text, WORDS, "")
    return np.array([way(tree, np.atleast_1d(x)) for way in (in_lanes, in_floats, in_arrays)])


def paid_in_turn(tree):
    payer = CompiledFormula(tree, WORDS.domain)
    return [payer(step[:, None], {})[0] for step in STEPS]


@settings(max_examples=300)
@given(ANY)
def test_a_printed_or_spelt_formula_reads_back_as_the_same(tree):
    assert read(text_of(tree), WORDS, "") == tree
    layout = FormulaRows(WORDS, 0, [], tree.size + 2)
    assert layout.tree(layout.spelling(tree)) == tree
    page = ElementTree.fromstring(f"<p>{as_mathematics(tree).replace('<wbr>', '')}</p>")
    assert set(tree.leaves(trees.DOMAIN)) <= {name.text for name in page.iter("mi")}


@settings(max_examples=300)
@given(EXACT)
def test_the_interpreter_pays_what_plain_python_does_and_so_do_tidied_parts(tree):
    twin = Formula(text_of(tree))
    known = [twin({"x": x, "y": y}, left={"x": x0, "y": y0}) for _, x, y, _, x0, y0 in STEPS]
    assert paid_in_turn(tree) == known == paid_in_turn(trees.tidied(tree))
    if not tree.has(trees.BEFORE):
        formula = Stepwise(tree)
        assert [formula.pay({"x": x, "y": y}, {}) for x, y in STEPS[:, 1:3].tolist()] == known
    parts = np.array([paid_in_turn(part) for part in trees.parts_of(tree)])
    if abs(parts).max() < 1e29:
        assert parts.sum(axis=0) == pytest.approx(known, abs=1e-12 * abs(parts).max())


@given(ANY)
def test_every_result_is_finite(tree):
    assert all(abs(paid) <= 1e30 for paid in paid_in_turn(tree))
    if not tree.has(trees.BEFORE):
        formula = Stepwise(tree)
        assert all(
            abs(formula.pay({"x": x, "y": y}, {})) <= 1e30 for x, y in STEPS[:, 1:3].tolist()
        )


@pytest.mark.parametrize(
    ("text", "known"),
    [
        ("exp(x)", np.exp),
        ("tanh(x)", np.tanh),
        ("tanh(x / 1e9)", lambda x: np.tanh(x / 1e9)),
        ("log(abs(x) * 1e20)", lambda x: np.log(abs(x) * 1e20)),
        ("log(1 + x * x)", lambda x: np.log(1 + x * x)),
        ("log10(abs(x) * 1e20)", lambda x: np.log10(abs(x) * 1e20)),
        ("log10(abs(x))", lambda x: np.log10(abs(x))),
        ("sin(x)", np.sin),
        ("cos(x * 1000)", lambda x: np.cos(x * 1000)),
        ("sin(x // 20)", lambda x: np.sin(x // 20)),  # Neighbouring lanes are often equal.
        ("square(x)", np.square),
        ("clip(x, -3, 20)", lambda x: np.clip(x, -3, 20)),
        ("abs(x) ** 1.7", lambda x: abs(x) ** 1.7),
        ("x ** -5", lambda x: x**-5.0),
        ("(1 + x / 1000) ** 100", lambda x: (1 + x / 1000) ** 100),
    ],
)
def test_the_elementary_functions_are_right_to_the_last_places(text, known):
    x = np.random.default_rng(0).uniform(-60, 60, 5001)
    np.testing.assert_allclose(pay(text, x), [known(x)] * 3, rtol=1e-14, atol=0)


@pytest.mark.parametrize(
    ("text", "known"),
    [
        *((text, 0) for text in ("1 / x", "x / x", "1 // x", "1 % x", "log(x)", "log(-1)")),
        *((text, 0) for text in ("sqrt(-4)", "x ** -1", "(-8) ** 0.5", "1e-20 * 1e-20")),
        *((text, 1e30) for text in ("exp(1000)", "1e30 * 1e30", "1 / 1e-300", "1e20 ** 40")),
        *((text, 0) for text in ("log10(x)", "log10(-10)", "sin(x)", "sin(1e-31)")),
        ("cos(x)", 1),
        ("clip(0, 5, 3)", 3),
        ("abs(sin(1e30)) <= 1", 1),
        ("(-2) ** 1001", -1e30),
        ("exp(1000) - exp(2000)", 0),
        ("x ** 0", 1),
        ("3 ** 3", 27),
        ("-7 % 3", 2),
        ("-2 ** 2", -4),
        ("-1 < x <= 0 != 2", 1),
        ("2 and 3", 1),
        ("max(1, 5, 3) + True", 6),
        ("MAX(X, 2) \N{MINUS SIGN} 3 # a remark\n + 10", 9),
        ("exp(1)", pytest.approx(math.e, rel=1e-15)),
    ],
)
def test_each_edge_has_its_documented_meaning(text, known):
    assert pay(text).tolist() == [[known]] * 3


@pytest.mark.parametrize(
    ("text", "marked", "message"),
    [
        ("x + 2 * mael", "mael", "unknown name 'mael'. Did you mean 'meal'"),
        ("x + qs(é) + 1", "qs", "unknown function"),
        ("abs(x) + é + 1", "é", "unknown name"),
        ("x - q", "q", "since this learner has none"),
        ("1 + np.exp(x)", "np.exp(x)", r"Write exp\(x\)"),
        ("__import__('os')", "__import__", "unknown function"),
        ("y + x[0]", "x[0]", "not allowed"),
        ("x + (lambda: 1)", "lambda: 1", "not allowed"),
        ("x + 'text'", "'text'", "not allowed"),
        ("x + (y := 1)", "y := 1", "not allowed"),
        ("1 + (x ^ 2)", "x ^ 2", r"with \*\*"),
        ("0,5 * x", "0,5 * x", "with points"),
        ("x(1 - y)", "x", "To multiply"),
        ("1 + average(x)", "average(x)", r"average\(x, rate\)"),
        ("average(x, 100)", "100", "from 0 to 1"),
        ("x * 1e31", "1e31", "limit of 1e"),
        ("x + * y", "*", "cannot be read"),
        ("r = x - 1", "=", "only what is paid"),
        ("x - 0,01", "0,01", "with points"),
        ("1e3 - 0.1 x", "0.1 x", "To multiply"),
        ("ln(x)", "ln", "Write log"),
        ("x in y", "x in y", "not allowed"),
    ],
)
def test_a_fault_is_named_and_pointed_at(text, marked, message):
    with pytest.raises(InputError, match=message) as caught:
        read(text, WORDS, "here")
    _, line, marks = str(caught.value).splitlines()
    assert (
        "".join(letter for letter, mark in zip(line, marks, strict=False) if mark == "^") == marked
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("abs(" * 100 + "x" + ")" * 100, "100 levels"),
        ("(" * 300 + "x" + ")" * 300, "100 levels"),
        ("-" * 40_000 + "x", "100 levels"),
        ("x+" * 20_000 + "x", "100 levels"),
        ("+".join(["(" + "+".join("x" * 30) + ")"] * 20), "1,000 nodes"),
        ("0<(" * 40 + "x" + ")<1" * 40, "1,000 nodes"),
        ("x" + " " * 50_000, "50,000 characters"),
    ],
    ids=range(7),
)
def test_a_formula_past_a_limit_is_refused(text, message):
    with pytest.raises(InputError, match=f"limit of {message}"):
        read(text, WORDS, "")
    assert read("abs(" * 99 + "x" + ")" * 99, WORDS, "").depth == 100


def test_the_logarithm_of_a_power_of_ten_is_whole():
    decades = range(-30, 31)
    assert pay("log10(x)", [float(f"1e{n}") for n in decades]).tolist() == [list(decades)] * 3


def test_a_name_may_also_be_that_of_a_function():
    words = Vocabulary(["sin", "before", "square"], 1, constants=["clip"])
    tree = read("sin(sin) + before(before) * clip(clip, 0, square(square))", words, "")
    assert text_of(tree) == "sin(sin) + before(before) * clip(clip, 0, square ** 2)"
    assert tree.leaves(trees.DOMAIN) == ["sin", "before", "square"]


def test_a_row_spells_a_formula_as_stored_runs_do():
    def symbol(text):
        return 1 + int(hashlib.sha256(text.encode()).hexdigest()[:13], 16)

    nodes = ["- None", "previous None", "domain meal", "domain y"]
    row = FormulaRows(WORDS, 0, [], 5).spelling(read("previous(meal) - y", WORDS, ""))
    assert row[:6].tolist() == [0, *map(symbol, nodes), 0]


def test_progress_is_the_share_of_a_lifetime_that_has_been_lived():
    tree = trees.over_lifetime(read("8 * progress", WORDS, ""), 4)
    assert paid_in_turn(tree)[:6] == [0, 2, 4, 6, 8, 8]


def test_a_term_keeps_the_dots_of_its_path():
    names = list(map(dotted_identifier, ["parts.pace", "own.0", "cost/ctrl.left arm"]))
    assert names == ["parts.pace", "own.0", "cost_ctrl.left_arm"]
    text = "parts.pace * 0.5 - abs(own.0) * cost_ctrl.left_arm * progress * k"
    assert other_names(f"{text} + np.exp(np.pi)", ["k"], "") == names
    words = Vocabulary(names, 3, constants=["k"])
    assert text_of(read(text, words, "")) == text
    with pytest.raises(InputError, match=r"column 14: .* Write max\(own\.0, 0\)"):
        read("parts.pace + relu(own.0)", words, "")


def test_any_names_of_a_domain_can_be_read():
    names = input_names({"term": ["goal", "cost/ctrl", "2nd", "if", "age"], "event": ["goal"]})
    assert names == ["goal", "cost_ctrl", "_2nd", "if_", "age", "event_goal"]
    assert read("+".join(names), Vocabulary(names, 5), "").leaves(trees.DOMAIN) == names
