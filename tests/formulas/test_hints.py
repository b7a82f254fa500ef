"""What the reader advises keeps the meaning of what was written."""

import math
import re

import numpy as np
import pytest

import optreward
from optreward import InputError
from optreward.formulas.evaluator import table_of
from optreward.formulas.parser import read
from optreward.formulas.vocabulary import Vocabulary

WORDS = Vocabulary(["meal", "fall", "x", "y", "fed", "vel_xy", "joint12", "top_speed"], 1, events=1)
X, Y = np.random.default_rng(0).uniform(-3, 3, (2, 50))


def refusal(text, words=WORDS):
    with pytest.raises(InputError) as caught:
        read(text, words, "")
    return str(caught.value)


def followed(text):
    """With the advice in place of what it points at, or of the call that starts there."""
    message, line, marks = refusal(text).splitlines()
    start, end = marks.index("^"), len(marks)
    while line[end : end + 1] == "(" or line[start:end].count("(") > line[start:end].count(")"):
        end += 1
    return line[:start] + re.search(r"\. Write (.*)\.$", message)[1] + line[end:]


def pay(text):
    given = np.zeros((len(WORDS.domain), len(X)))
    given[2:4] = X, Y
    return table_of(read(text, WORDS, ""), WORDS.domain, given, {}, 1)[0]


OF_NUMPY = [
    *(f"np.{name}(x - y)" for name in ("abs", "fabs", "absolute", "exp", "square", "sign")),
    *(f"np.{name}(x - y)" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")),
    *(f"np.{name}(x - y)" for name in ("floor", "ceil", "exp2", "expm1")),
    *(f"np.{name}(x + 4)" for name in ("log", "log2", "log10", "log1p", "sqrt")),
    *(f"np.{name}(x + 4, -y)" for name in ("power", "maximum", "fmax", "minimum", "fmin")),
    *(f"np.{name}(x + 4, -y)" for name in ("hypot", "mod")),
    *("np.where(x > 0, y, 2)", "np.clip(x, -1, y)", "np.clip(x, None, 1)", "x.clip(-1, 1)"),
    *("np.clip(x, a_max=1, a_min=0)", "(x - 0.2).clip(min=0.)", "x.clip(max=y)"),
    *("np.clip(x, -np.inf, 1)", "x.clip(0, float('inf'))", "np.pi", "np.e"),
    "np.exp(-np.square(np.tan(x * np.pi)) / 9)",
]


@pytest.mark.parametrize(
    ("text", "known"),
    [
        *((text, text) for text in OF_NUMPY),
        ("math.log(x + 4, 3)", "np.log(x + 4) / np.log(3)"),
        ("log(x + 4, 3)", "np.log(x + 4) / np.log(3)"),
        ("ln(x + 4)", "np.log(x + 4)"),
        ("log2(x + 4)", "np.log2(x + 4)"),
        ("pow(-x, 2)", "x ** 2"),
        ("IF(x > 0, y, 2)", "np.where(x > 0, y, 2)"),
        ("clamp(x, -1, 1)", "x.clip(-1, 1)"),
        ("clip(x, 0, None)", "x.clip(0, None)"),
        ("clip(x, max=1)", "x.clip(None, 1)"),
        ("torch.clamp(x, min=0.5)", "x.clip(0.5, None)"),
        ("x.clamp_max(1)", "x.clip(None, 1)"),
        ("x.abs().pow(3)", "abs(x) ** 3"),
        ("(x > 0).float()", "x > 0"),
        ("torch.sigmoid(x)", "(1 + np.tanh(x / 2)) / 2"),
        ("relu(x)", "x * (x > 0)"),
    ],
)
def test_following_the_advice_gives_what_numpy_does(text, known):
    values = eval(known, {"np": np, "math": math, "x": X, "y": Y}) + 0.0
    assert pay(followed(text)) == pytest.approx(values, rel=1e-9)
    within = f"1 / (9 - 0.1 / {text} ** 3)"
    with np.errstate(divide="ignore"):
        expected = 1 / (9 - np.where(abs(values**3) < 1e-30, 0, 0.1 / values**3))
    assert pay(followed(within)) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        *(f"{name}(x)" for name in ("sum", "norm", "mean", "avg", "asin", "atan", "acos", "atanh")),
        *(f"{name}(x)" for name in ("sinc", "round", "sqr", "log3", "lg", "prev", "after", "cot")),
        *("np.max(x, 0)", "np.average(x, 0.5)", "np.log(x, y)", "np.linalg.norm(x)", "x.max(0)"),
        *("x.where(y > 0, 1)", "self.clip(x, 0, 1)", "x.clip(1)", "pow(x, 2, 3)", "np.abs([x, y])"),
        *("previous(x, 2)", "np.exp(x, out=y)", "old.x", "x[-1]", "sqrt(x, 3)"),
        *("unfed", "fed_", "next_x", "prev_x", "meals", "vel_yx", "joint21", "joint1_2", "speed"),
        "tan(" * 40 + "x" + ")" * 40,
    ],
)
def test_what_has_no_equivalent_is_answered_with_no_look_alike(text):
    assert not re.search("Did you mean|Write", refusal(text))


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("mael", "Did you mean 'meal'"),
        ("topspeed", "Did you mean 'top_speed'"),
        ("sqtr(x)", "Did you mean 'sqrt'"),
        ("x =< 1", "Write <=."),
        ("x => 1", "write >=."),
        ("x ~= 1", "write !=."),
        ("x && y", "Write `and`."),
        ("x || y", "write `or`."),
        ("!x", "write (not x)"),
        ("x -= 1", "assigns nothing"),
        ("1,000 * x", "a thousand as 1000"),
        ("(x > 0) ^ (y > 0)", "but not both with !="),
        ("2 * pi", "write 3.141592653589793"),
    ],
)
def test_a_slip_is_answered_with_what_it_stands_for(text, advice):
    assert advice in refusal(text)


def test_a_users_name_is_not_taken_for_a_library():
    assert "Write sin(th)." in refusal("th.sin()", Vocabulary(["th"], 1))


def test_a_call_with_a_named_argument_is_read_as_a_formula():
    with pytest.raises(InputError, match=r"Write max\(meal - 0.2, 0.0\)"):
        optreward.evaluate("hungry-thirsty", "(meal - 0.2).clip(min=0.)")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("before(x + meal)", "'meal' is a term, .* the state's x, y, .* previous\\(meal\\)"),
        ("before(fall)", "'fall' is an event"),
        ("before(1 if q else x)", "'q' is an input of the agent"),
        ("before(episode_step)", "no value in a state"),
        ("before(2 * before(x))", r"write previous\(before\(x\)\)"),
        ("before(previous(x))", "previous remembers steps"),
        ("before(average(x, 0.1))", "average remembers steps"),
    ],
)
def test_before_refuses_what_has_no_value_in_a_state(text, message):
    assert re.search(message, refusal(text))
