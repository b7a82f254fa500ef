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
    draws: int = 0
    """How often the search method `program` draws it. With 0, children only inherit it.

    Any other number changes what every such search finds, and so the version of results.
    """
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
    "+": Operation(2, arithmetic.add, Binding.SUM, ast.Add, draws=1),
    "-": Operation(2, arithmetic.subtract, Binding.SUM, ast.Sub, sign=MINUS, draws=1),
    "*": Operation(
        2, arithmetic.multiply, Binding.PRODUCT, ast.Mult, sign="\N{MIDDLE DOT}", draws=2
    ),
    "/": Operation(2, arithmetic.divide, Binding.PRODUCT, ast.Div, draws=1),
    "//": Operation(2, arithmetic.floor_divide, Binding.PRODUCT, ast.FloorDiv),
    "%": Operation(2, arithmetic.remainder, Binding.PRODUCT, ast.Mod, sign="mod"),
    "**": Operation(2, arithmetic.power, Binding.POWER, ast.Pow),
    "min": Operation(2, arithmetic.minimum, draws=1, takes_more=True),
    "max": Operation(2, arithmetic.maximum, draws=1, takes_more=True),
    "<": _comparison(arithmetic.less, ast.Lt),
    "<=": _comparison(arithmetic.at_most, ast.LtE, "\N{LESS-THAN OR EQUAL TO}"),
    ">": _comparison(arithmetic.greater, ast.Gt, draws=1),
    ">=": _comparison(arithmetic.at_least, ast.GtE, "\N{GREATER-THAN OR EQUAL TO}"),
    "==": _comparison(arithmetic.equal, ast.Eq, "="),
    "!=": _comparison(arithmetic.unequal, ast.NotEq, "\N{NOT EQUAL TO}"),
    "and": Operation(2, arithmetic.both, Binding.AND, ast.And),
    "or": Operation(2, arithmetic.either, Binding.OR, ast.Or),
    "not": Operation(1, arithmetic.denial, Binding.NOT, ast.Not, form="not {}"),
    "if": Operation(
        3, arithmetic.choice, Binding.CHOICE, ast.IfExp, form="{1} if {0} else {2}", draws=1
    ),
    "negate": Operation(
        1, arithmetic.negate, Binding.SIGN, ast.USub, form="-{}", sign=MINUS, draws=1
    ),
    "abs": Operation(1, arithmetic.absolute, draws=1),
    "square": Operation(1, arithmetic.square, Binding.POWER, form="{} ** 2", draws=1),
    "exp": Operation(1, arithmetic.exp, draws=1),
    "log": Operation(1, arithmetic.log, draws=1),
    "log10": Operation(1, arithmetic.log10),
    "sqrt": Operation(1, arithmetic.sqrt, draws=1),
    "sin": Operation(1, arithmetic.sin),
    "cos": Operation(1, arithmetic.cos),
    "tanh": Operation(1, arithmetic.tanh, draws=1),
    "clip": Operation(
        3,
        arithmetic.clip,
        usage="clip(x, low, high). For one limit, write max(x, low) or min(x, high)",
        meaning="a number, kept between a lower and an upper limit",
    ),
    "before": Operation(1, None, meaning="the value of something in the state that the step left"),
    "previous": Operation(
        1,
        None,
        draws=1,
        usage="previous(x), which looks one step back",
        meaning="what something was a step earlier",
    ),
    "average": Operation(
        2,
        arithmetic.average,
        draws=1,
        usage="average(x, rate), a running average over steps",
        meaning="a running average, with the rate at which it moves",
    ),
}


def bred() -> list[str]:
    """What the search method `program` builds with: each operation, as often as its `draws`."""
    return [name for name, operation in OPERATIONS.items() for _ in range(operation.draws)]
