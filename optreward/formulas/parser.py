"""From text to a tree, by Python's parser and a list of what is allowed. Nothing is ever run."""

import ast
import re
import warnings
from collections.abc import Iterable
from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple, NoReturn

from optreward.core.errors import InputError, quote
from optreward.formulas import hints
from optreward.formulas.equivalents import equivalent, is_no_limit
from optreward.formulas.hints import CALLS
from optreward.formulas.trees import BEFORE, LARGEST, NUMBER, Tree, apply, number
from optreward.formulas.vocabulary import Vocabulary

MAX_CHARACTERS, MAX_SIZE, MAX_DEPTH = 50_000, 1000, 100
SHOWN = 36  # characters on either side of a fault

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
            for slip, mend in hints.SLIPS.items():
                if found := re.search(slip, self.text, re.I):
                    self.fail(found.start(), len(found[0]), f"this cannot be read. {mend}")
            cause = re.split(r"\. |; ", error.msg)[0]  # Without Python's own advice.
            self.fail(start, 1, f"this cannot be read ({cause}). {hints.ALLOWED}")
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
                return self._called(node, self._function(node), each(arguments))
        self._forbid(node, node)

    def _forbid(self, node: Any, what: Any) -> NoReturn:
        shown = quote(ast.get_source_segment(self.text, node))
        mend = hints.FOR_SYNTAX.get(type(what), hints.ALLOWED)
        if isinstance(node, ast.Attribute | ast.Subscript):
            mend = f"Each input has a name of its own. Choose from: {hints.listed(self._names())}."
        self.blame(node, f"{shown} is not allowed. {self._rewriting(node) or mend}")

    def _rewriting(self, node: Any) -> str | None:
        """Advice that can take the node's place, whatever stands around it."""
        if (found := equivalent(node, self._is_known)) is None:
            return None
        is_whole = ast.get_source_segment(self.text, node) == self.text
        if is_whole or isinstance(found, ast.Call | ast.Name | ast.Constant):
            return f"Write {ast.unparse(found)}."
        return f"Write ({ast.unparse(found)})."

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

    def _is_known(self, name: str) -> bool:
        return any(name.casefold() == known.casefold() for known in self.leaves)

    def _names(self) -> list[str]:
        return list(dict.fromkeys([*self.vocabulary.constants, *self.leaves]))

    def _named(self, node: ast.Name) -> Tree:
        if node.id in self.leaves:
            return self.leaves[node.id]
        word = node.id.casefold()
        if len(alike := [own for name, own in self.leaves.items() if name.casefold() == word]) == 1:
            return alike[0]
        if word in self.vocabulary.lacking:
            self.blame(node, f"{node.id!r} cannot be used, since {self.vocabulary.lacking[word]}.")
        if word in CALLS:
            mend = (
                f"Write {word}(...), or for an input, choose from: {hints.listed(self._names())}."
            )
            self.blame(node, f"{node.id!r} is a function. {mend}")
        mend = hints.among(node.id, self._names())
        other = hints.NUMBERS.get(word, "A number to be searched goes in reward.constants.")
        self.blame(node, f"unknown name {quote(node.id)}. {mend} {other}")

    def _function(self, call: Any) -> str:
        name: str = call.func.id.casefold()
        if name not in CALLS:
            mend = hints.among(name, CALLS)
            if self._is_known(name):
                mend = f"It is the name of a number. To multiply, write *. {hints.ALLOWED}"
            mend = self._rewriting(call) or mend
            self.blame(call.func, f"unknown function {quote(call.func.id)}. {mend}")
        wanted, given, more = CALLS[name], len(call.args), name in ("min", "max")
        is_open = name == "clip" and any(map(is_no_limit, call.args))
        if call.keywords or is_open or given < wanted or (given > wanted and not more):
            usage = f"The function is {hints.SIGNATURES.get(name, f'{name}(x)')}."
            if call.keywords:
                usage += " Arguments have no names."
            self.blame(call, f"these arguments do not fit. {self._rewriting(call) or usage}")
        return name

    def _called(self, call: Any, name: str, operands: list[_Read]) -> _Read:
        last = operands[-1].tree
        if name == "average" and last.operation == NUMBER and not 0 <= last.leaf <= 1:
            mend = "To average over about 100 steps, write 0.01."
            self.blame(call.args[1], f"a rate must be from 0 to 1. {mend}")
        if name == BEFORE:
            for node in last.nodes():
                if what := self.vocabulary.stateless(node):
                    self.blame(call, hints.for_stateless(node, what, self.vocabulary))
        if name in ("min", "max"):
            return reduce(lambda *pair: self._applied(call, name, *pair), operands)
        return self._applied(call, name, *operands)
