"""From text to a tree, by Python's parser and the table of operations. Nothing is ever run."""

import ast
from collections.abc import Collection, Iterable
from functools import reduce
from itertools import pairwise
from typing import NamedTuple, NoReturn

from optreward.core.errors import quote
from optreward.formulas import hints
from optreward.formulas.arithmetic import LARGEST
from optreward.formulas.equivalents import equivalent, is_library_constant, is_no_limit
from optreward.formulas.hints import CALLS
from optreward.formulas.operations import OPERATIONS
from optreward.formulas.source import MAX_DEPTH, TOO_DEEP, Source, name_of
from optreward.formulas.trees import BEFORE, NUMBER, Tree, apply, number
from optreward.formulas.vocabulary import OF_AGENT, Vocabulary

MAX_SIZE = 1000

_BY_SYNTAX = {operation.syntax: name for name, operation in OPERATIONS.items()}


def read(text: str, vocabulary: Vocabulary, where: str) -> Tree:
    """Any fault is an InputError that starts with `where`, and points at the place."""
    return _Reader(text, vocabulary, where).tree()


def other_names(text: str, known: Collection[str], where: str) -> list[str]:
    """The names in a formula that are neither known nor the agent's, from left to right.

    Where a world cannot list its terms beforehand, these are taken for terms.
    """
    parsed = Source(text, where, lambda word: not is_library_constant(word)).parsed()
    nodes = list(ast.walk(parsed))
    not_numbers = {node.func for node in nodes if isinstance(node, ast.Call)}
    not_numbers |= {node.value for node in nodes if isinstance(node, ast.Attribute)}
    names = [node for node in nodes if isinstance(node, ast.Name) and node not in not_numbers]
    names.sort(key=lambda node: node.col_offset)
    taken = {name.casefold() for name in (*known, *OF_AGENT, *hints.NUMBERS)}
    return [name for name in dict.fromkeys(map(name_of, names)) if name.casefold() not in taken]


class _Measured(NamedTuple):
    tree: Tree
    size: int = 1
    depth: int = 1


class _Reader:
    def __init__(self, text: str, vocabulary: Vocabulary, where: str) -> None:
        self.vocabulary = vocabulary
        self.leaves = vocabulary.readable()
        self.source = Source(text, where, self._is_known)

    def tree(self) -> Tree:
        return self._read(self.source.parsed(), 1).tree

    def _read(self, node: ast.expr, level: int) -> _Measured:
        def each(nodes: Iterable[ast.expr]) -> list[_Measured]:
            return [self._read(inner, level + 1) for inner in nodes]

        if level > MAX_DEPTH + 1:  # A number's minus is a level for the parser alone.
            self.source.blame(node, TOO_DEEP)
        match node:
            case ast.Constant(int() | float() as value):
                if abs(value) > LARGEST:
                    self.source.blame(node, f"this number is past the limit of {LARGEST:g}.")
                return _Measured(number(value))
            case ast.Name():
                return _Measured(self._named(node))
            case ast.UnaryOp(ast.UAdd(), operand):
                return self._read(operand, level + 1)
            case ast.UnaryOp(sign, operand):
                return self._applied(node, self._operation(node, sign), each([operand]))
            case ast.BinOp(left, sign, right):
                return self._applied(node, self._operation(node, sign), each([left, right]))
            case ast.BoolOp(sign, values):
                return self._joined(node, self._operation(node, sign), each(values))
            case ast.Compare(left, signs, others):
                tests = []
                for comparison, pair in zip(signs, pairwise(each([left, *others])), strict=True):
                    tests.append(self._applied(node, self._operation(node, comparison), list(pair)))
                return self._joined(node, "and", tests)
            case ast.IfExp(test, body, otherwise):
                return self._applied(node, "if", each([test, body, otherwise]))
            case ast.Call(ast.Name() as function, arguments):
                return self._called(node, self._function(node, function), each(arguments))
        self._forbid(node, node)

    def _forbid(self, node: ast.expr, syntax: ast.AST) -> NoReturn:
        mend = hints.FOR_SYNTAX.get(type(syntax), hints.ALLOWED)
        if isinstance(node, ast.Attribute | ast.Subscript):
            mend = f"Each input has a name of its own. Choose from: {hints.listed(self._names())}."
        shown = quote(self.source.text_at(node))
        self.source.blame(node, f"{shown} is not allowed. {self._rewriting(node) or mend}")

    def _rewriting(self, node: ast.expr) -> str | None:
        """Advice that can take the node's place, whatever stands around it."""
        found = equivalent(node, lambda name: self._is_known(name_of(ast.Name(name))))
        if found is None:
            return None
        is_whole = self.source.text_at(node) == self.source.text
        if is_whole or isinstance(found, ast.Call | ast.Name | ast.Constant):
            return f"Write {self.source.unparsed(found)}."
        return f"Write ({self.source.unparsed(found)})."

    def _operation(self, node: ast.expr, sign: ast.AST) -> str:
        if type(sign) not in _BY_SYNTAX:
            self._forbid(node, sign)
        return _BY_SYNTAX[type(sign)]

    def _joined(self, node: ast.expr, operation: str, operands: list[_Measured]) -> _Measured:
        return reduce(lambda left, right: self._applied(node, operation, [left, right]), operands)

    def _applied(self, node: ast.expr, operation: str, operands: list[_Measured]) -> _Measured:
        tree = apply(operation, *(operand.tree for operand in operands))
        kept = operands[: len(tree.operands)]
        size = 1 + sum(operand.size for operand in kept)
        depth = 1 + max((operand.depth for operand in kept), default=0)
        if size > MAX_SIZE:
            fault = f"its size is past the limit of {MAX_SIZE:,} nodes. Simplify it."
            self.source.blame(node, fault)
        if depth > MAX_DEPTH:
            self.source.blame(node, TOO_DEEP)
        return _Measured(tree, size, depth)

    def _is_known(self, name: str) -> bool:
        return any(name.casefold() == known.casefold() for known in self.leaves)

    def _names(self) -> list[str]:
        return list(dict.fromkeys([*self.vocabulary.constants, *self.leaves]))

    def _named(self, node: ast.Name) -> Tree:
        name = name_of(node)
        if name in self.leaves:
            return self.leaves[name]
        word = name.casefold()
        alike = [leaf for known, leaf in self.leaves.items() if known.casefold() == word]
        if len(alike) == 1:
            return alike[0]
        if word in self.vocabulary.lacking:
            fault = f"{name!r} cannot be used, since {self.vocabulary.lacking[word]}."
        elif word in CALLS:
            fault = (
                f"{name!r} is a function. Write {word}(...), or for an input, choose from: "
                f"{hints.listed(self._names())}."
            )
        else:
            other = hints.NUMBERS.get(word, self.vocabulary.for_unknown)
            fault = f"unknown name {quote(name)}. {hints.among(name, self._names())} {other}"
        self.source.blame(node, fault)

    def _function(self, call: ast.Call, function: ast.Name) -> str:
        name = function.id.casefold()
        if name not in CALLS:
            mend = hints.among(name, CALLS)
            if self._is_known(name):
                mend = f"It is the name of a number. To multiply, write *. {hints.ALLOWED}"
            mend = self._rewriting(call) or mend
            self.source.blame(function, f"unknown function {quote(function.id)}. {mend}")
        operation = OPERATIONS[name]
        extra = len(call.args) - operation.operands
        fits = extra == 0 or (extra > 0 and operation.takes_more)
        is_open = name == "clip" and any(map(is_no_limit, call.args))
        if call.keywords or is_open or not fits:
            usage = f"The function is {hints.usage_of(name)}."
            if call.keywords:
                usage += " Arguments have no names."
            self.source.blame(call, f"these arguments do not fit. {self._rewriting(call) or usage}")
        return name

    def _called(self, call: ast.Call, name: str, operands: list[_Measured]) -> _Measured:
        last = operands[-1].tree
        if name == "average" and last.operation == NUMBER and not 0 <= last.leaf <= 1:
            mend = "To average over about 100 steps, write 0.01."
            self.source.blame(call.args[1], f"a rate must be from 0 to 1. {mend}")
        if name == BEFORE:
            for node in last.nodes():
                if what := self.vocabulary.stateless(node):
                    self.source.blame(call, hints.for_stateless(node, what, self.vocabulary))
        if OPERATIONS[name].takes_more:
            return self._joined(call, name, operands)
        return self._applied(call, name, operands)
