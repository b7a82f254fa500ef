"""The table of operations, which all that reads, prints, works out or breeds a formula goes by.

To add one, write what it computes in `arithmetic.py`, and add a row to the table.
"""

import ast
from enum import IntEnum
from typing import NamedTuple

from optreward.formulas import arithmetic
from optreward.formulas.arithmetic import Arithmetic


class Binding(IntEnum):
    """How tightly an operation holds together without brackets, as in Python."""

    CHOICE = 0
    OR = 1
    AND = 2
    NOT = 3
    COMPARISON = 4
    SUM = 5
    PRODUCT = 6
    SIGN = 7
    POWER = 8
    CALL = 9


class Operation(NamedTuple):
    operands: int
    arithmetic: Arithmetic | None
    """None for those that only say where a number is taken from."""
    binding: Binding = Binding.CALL
    syntax: type[ast.AST] | None = None
    """The operator of Python's that stands for it. One without any is called by its name."""
    form: str = ""
    """How it is printed, if neither as a call nor with its name between two operands."""
    sign: str = ""
    """How it is set as mathematics, if not by its name."""
    draws: int = 1
    """How often `program` draws it. With 0, children only inherit it."""
    takes_more: bool = False
    """Whether a call may have more arguments, which it then joins from the left."""
    usage: str = ""
    """For an error about its arguments, if there is more to say than their number."""
    meaning: str = ""
    """For reports, unless all readers know it."""


def _comparison(
    compare: Arithmetic, syntax: type[ast.AST], sign: str = "", draws: int = 0
) -> Operation:
    return Operation(2, compare, Binding.COMPARISON, syntax, sign=sign, draws=draws)


MINUS = "\N{MINUS SIGN}"

OPERATIONS: dict[str, Operation] = {
    "+": Operation(2, arithmetic.add, Binding.SUM, ast.Add),
    "-": Operation(2, arithmetic.subtract, Binding.SUM, ast.Sub, sign=MINUS),
    "*": Operation(
        2, arithmetic.multiply, Binding.PRODUCT, ast.Mult, sign="\N{MIDDLE DOT}", draws=2
    ),
    "/": Operation(2, arithmetic.divide, Binding.PRODUCT, ast.Div),
    "//": Operation(2, arithmetic.floor_divide, Binding.PRODUCT, ast.FloorDiv, draws=0),
    "%": Operation(2, arithmetic.remainder, Binding.PRODUCT, ast.Mod, sign="mod", draws=0),
    "**": Operation(2, arithmetic.power, Binding.POWER, ast.Pow, draws=0),
    "min": Operation(2, arithmetic.minimum, takes_more=True),
    "max": Operation(2, arithmetic.maximum, takes_more=True),
    "<": _comparison(arithmetic.less, ast.Lt),
    "<=": _comparison(arithmetic.at_most, ast.LtE, "\N{LESS-THAN OR EQUAL TO}"),
    ">": _comparison(arithmetic.greater, ast.Gt, draws=1),
    ">=": _comparison(arithmetic.at_least, ast.GtE, "\N{GREATER-THAN OR EQUAL TO}"),
    "==": _comparison(arithmetic.equal, ast.Eq, "="),
    "!=": _comparison(arithmetic.unequal, ast.NotEq, "\N{NOT EQUAL TO}"),
    "and": Operation(2, arithmetic.both, Binding.AND, ast.And, draws=0),
    "or": Operation(2, arithmetic.either, Binding.OR, ast.Or, draws=0),
    "not": Operation(1, arithmetic.denial, Binding.NOT, ast.Not, form="not {}", draws=0),
    "if": Operation(3, arithmetic.choice, Binding.CHOICE, ast.IfExp, form="{1} if {0} else {2}"),
    "negate": Operation(1, arithmetic.negate, Binding.SIGN, ast.USub, form="-{}", sign=MINUS),
    "abs": Operation(1, arithmetic.absolute),
    "square": Operation(1, arithmetic.square, Binding.POWER, form="{} ** 2"),
    "exp": Operation(1, arithmetic.exp),
    "log": Operation(1, arithmetic.log),
    "log10": Operation(1, arithmetic.log10, draws=0),
    "sqrt": Operation(1, arithmetic.sqrt),
    "sin": Operation(1, arithmetic.sin, draws=0),
    "cos": Operation(1, arithmetic.cos, draws=0),
    "tanh": Operation(1, arithmetic.tanh),
    "clip": Operation(
        3,
        arithmetic.clip,
        draws=0,
        usage="clip(x, low, high). For one limit, write max(x, low) or min(x, high)",
        meaning="a number, kept between a lower and an upper limit",
    ),
    "before": Operation(
        1, None, draws=0, meaning="the value of something in the state that the step left"
    ),
    "previous": Operation(
        1,
        None,
        usage="previous(x), which looks one step back",
        meaning="what something was a step earlier",
    ),
    "average": Operation(
        2,
        arithmetic.average,
        usage="average(x, rate), a running average over steps",
        meaning="a running average, with the rate at which it moves",
    ),
}


def bred() -> list[str]:
    """The operations that `program` builds with, each as many times as it has `draws`."""
    return [name for name, operation in OPERATIONS.items() for _ in range(operation.draws)]
