"""From text to a tree, by Python's parser and a list of what is allowed. Nothing is ever run."""

import ast
import re
import warnings
from collections.abc import Iterable
from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple, NoReturn

from optreward.core.errors import InputError, quote, suggest
from optreward.formulas.trees import FUNCTIONS, LARGEST, NUMBER, Tree, apply, number
from optreward.formulas.vocabulary import Vocabulary

MAX_CHARACTERS, MAX_SIZE, MAX_DEPTH = 50_000, 1000, 100
SHOWN = 36  # characters on either side of a fault
MAX_SUGGESTED = 60

_OPERATIONS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.USub: "negate",
    ast.Not: "not",
    ast.And: "and",
    ast.Or: "or",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}
_HINTS = {
    ast.BitXor: "Write a power with **.",
    ast.BitAnd: "Write `and`.",
    ast.BitOr: "Write `or`.",
    ast.Tuple: "Write numbers with points, as in 0.5.",
    ast.Attribute: "Write a name by itself, as in exp(x) or energy.",
}
_SLIPS = {
    r"(?<![<>=!])=(?!=)": "Write only what is paid, with no = in front. To compare, write ==.",
    r"\|": "Write abs(x) for the size of x.",
    r"(?<![\w.])\d+,0\d+": "Write numbers with points, as in 0.05.",
    r"(?<![\w.])[\d.]++ *+(?!(?:if|else|and|or)\b|e[-+]?\d)[^\W\d]": "To multiply, write *.",
}
"""What is most often behind text that Python's parser refuses."""
_OTHER_NAMES = {"ln": "Write log.", "pow": "Write **."} | dict.fromkeys(
    ("if", "where"), "Write `x if condition else y`."
)
_ALLOWED = (
    "A formula has numbers, names, + - * / // % **, comparisons, `and`, `or`, `not`, "
    f"`x if condition else y`, and the functions {', '.join(FUNCTIONS)}."
)
_TYPESET = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{MULTIPLICATION SIGN}\N{MIDDLE DOT}", "--**")


def read(text: str, vocabulary: Vocabulary, where: str) -> Tree:
    """Any fault is an InputError that starts with `where`, and points at the place."""
    return _Reader(text, vocabulary, where).tree()


class _Read(NamedTuple):
    tree: Tree
    size: int = 1
    depth: int = 1


class _Reader:
    def __init__(self, text: str, vocabulary: Vocabulary, where: str) -> None:
        self.where, self.vocabulary, self.leaves = where, vocabulary, vocabulary.leaves()
        uncommented = re.sub("#[^\r\n]*", "", text[: 2 * MAX_CHARACTERS])
        self.text = re.sub(r"\s", " ", uncommented).translate(_TYPESET).strip()
        if len(text) > MAX_CHARACTERS:
            self.fail(MAX_CHARACTERS, 1, f"it is past the limit of {MAX_CHARACTERS:,} characters.")

    def fail(self, start: int, length: int, fault: str) -> NoReturn:
        start = max(0, min(start, len(self.text)))
        first, last = max(0, start - SHOWN), start + 2 * SHOWN
        before = "..." * (first > 0) + self.text[first:start]
        line = before + self.text[start:last] + "..." * (last < len(self.text))
        line = "".join(letter if letter.isprintable() else "?" for letter in line)
        marks = " " * len(before) + "^" * max(1, min(length, 2 * SHOWN))
        raise InputError(f"{self.where}, column {start + 1}: {fault}\n  {line}\n  {marks}")

    def blame(self, node: Any, fault: str) -> NoReturn:
        start, end = (
            len(self.text.encode()[:offset].decode())
            for offset in (node.col_offset, node.end_col_offset)
        )
        self.fail(start, end - start, fault)

    def tree(self) -> Tree:
        if not self.text:
            self.fail(0, 1, "the formula is empty.")
        if odd := next((letter for letter in self.text if not letter.isprintable()), None):
            self.fail(self.text.index(odd), 1, f"{odd!r} is not allowed. Remove it.")
        try:
            with warnings.catch_warnings(action="ignore"):
                parsed = ast.parse(self.text, mode="eval")
        except SyntaxError as error:
            start = error.offset - 1 if error.offset else len(self.text)
            if "too many nested" in error.msg:
                self.fail(start, 1, self._too_deep())
            for slip, mend in _SLIPS.items():
                if found := re.search(slip, self.text, re.I):
                    self.fail(found.start(), len(found[0]), f"this cannot be read. {mend}")
            self.fail(start, 1, f"this cannot be read ({error.msg.partition('. ')[0]}). {_ALLOWED}")
        except (RecursionError, MemoryError):
            self.fail(0, len(self.text), self._too_deep())
        return self._read(parsed.body, 1).tree

    def _too_deep(self) -> str:
        return f"the formula is nested past the limit of {MAX_DEPTH} levels of depth. Simplify it."

    def _read(self, node: Any, level: int) -> _Read:
        def each(nodes: Iterable[Any]) -> list[_Read]:
            return [self._read(own, level + 1) for own in nodes]

        def joined(operation: str, operands: list[_Read]) -> _Read:
            return reduce(lambda *pair: self._applied(node, operation, *pair), operands)

        if level > MAX_DEPTH + 1:  # A number's minus is a level for the parser alone.
            self.blame(node, self._too_deep())
        match node:
            case ast.Constant(int() | float() as value):
                if abs(value) > LARGEST:
                    self.blame(node, f"this number is past the limit of {LARGEST:g}.")
                return _Read(number(value))
            case ast.Name():
                return _Read(self._named(node))
            case ast.UnaryOp(ast.UAdd(), operand):
                return each([operand])[0]
            case ast.UnaryOp(sign, operand):
                return self._applied(node, self._operation(node, sign), *each([operand]))
            case ast.BinOp(left, sign, right):
                return joined(self._operation(node, sign), each([left, right]))
            case ast.BoolOp(sign, values):
                return joined(self._operation(node, sign), each(values))
            case ast.Compare(left, signs, others):
                pairs = zip(signs, pairwise(each([left, *others])), strict=True)
                tests = [joined(self._operation(node, sign), list(pair)) for sign, pair in pairs]
                return joined("and", tests)
            case ast.IfExp(test, body, otherwise):
                return self._applied(node, "if", *each([test, body, otherwise]))
            case ast.Call(ast.Name(), arguments):
                name, operands = self._function(node), each(arguments)
                rate = operands[-1].tree
                if name == "average" and rate.operation == NUMBER and not 0 <= rate.leaf <= 1:
                    mend = "To average over about 100 steps, write 0.01."
                    self.blame(arguments[1], f"a rate must be from 0 to 1. {mend}")
                many = len(operands) > 1
                return joined(name, operands) if many else self._applied(node, name, *operands)
        self._forbid(node, node.func if isinstance(node, ast.Call) else node)

    def _forbid(self, node: Any, what: Any) -> NoReturn:
        shown = quote(ast.get_source_segment(self.text, node))
        self.blame(node, f"{shown} is not allowed. {_HINTS.get(type(what), _ALLOWED)}")

    def _operation(self, node: Any, sign: Any) -> str:
        if type(sign) not in _OPERATIONS:
            self._forbid(node, sign)
        return _OPERATIONS[type(sign)]

    def _applied(self, node: Any, operation: str, *operands: _Read) -> _Read:
        tree = apply(operation, *(own.tree for own in operands))
        kept = operands[: len(tree.operands)]
        size, depth = 1 + sum(o.size for o in kept), 1 + max((o.depth for o in kept), default=0)
        if size > MAX_SIZE:
            self.blame(node, f"its size is past the limit of {MAX_SIZE:,} nodes. Simplify it.")
        if depth > MAX_DEPTH:
            self.blame(node, self._too_deep())
        return _Read(tree, size, depth)

    def _named(self, node: ast.Name) -> Tree:
        if node.id in self.leaves:
            return self.leaves[node.id]
        word = node.id.casefold()
        if len(alike := [own for name, own in self.leaves.items() if name.casefold() == word]) == 1:
            return alike[0]
        if word in self.vocabulary.lacking:
            self.blame(node, f"{node.id!r} cannot be used, since {self.vocabulary.lacking[word]}.")
        if word in FUNCTIONS:
            self.blame(node, f"{node.id!r} is a function. Write {word}(...).")
        known = [*self.vocabulary.constants, *self.leaves]
        mend = suggest(node.id, list(dict.fromkeys(known))[:MAX_SUGGESTED])
        mend += " A number to be searched goes in reward.constants."
        self.blame(node, f"unknown name {quote(node.id)}. {mend}")

    def _function(self, call: Any) -> str:
        name: str = call.func.id.casefold()
        if name not in FUNCTIONS:
            mend = "To multiply, write *." if name in self.leaves else suggest(name, FUNCTIONS)
            mend = _OTHER_NAMES.get(name, mend)
            self.blame(call.func, f"unknown function {quote(call.func.id)}. {mend}")
        wanted, given, more = FUNCTIONS[name], len(call.args), name in ("min", "max")
        if call.keywords or given < wanted or (given > wanted and not more):
            usage = {"average": "x, rate", "min": "x, y", "max": "x, y"}.get(name, "x")
            self.blame(call, f"these arguments do not fit. Write {name}({usage}).")
        return name
