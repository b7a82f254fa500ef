"""A formula's meaning in plain Python, straight from its text."""

import ast
import math
import operator

PLAIN = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: lambda x, y: math.floor(x / y),
    ast.Mod: lambda x, y: x - math.floor(x / y) * y,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
    ast.Not: operator.not_,
    ast.And: lambda *conditions: all(conditions),
    ast.Or: lambda *conditions: any(conditions),
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    **{"min": min, "max": max, "abs": abs},
    **{name: getattr(math, name) for name in ("log", "log10", "sqrt", "sin", "cos", "tanh")},
    "clip": lambda x, low, high: min(max(x, low), high),
    "exp": lambda x: math.exp(min(x, 99)),
}


def guarded(function, *operands):
    try:
        result = float(function(*operands))
    except (ZeroDivisionError, ValueError):
        return 0.0
    return 0.0 if abs(result) < 1e-30 else min(max(result, -1e30), 1e30)


class Formula:
    def __init__(self, text):
        self.root = ast.parse(text, mode="eval").body
        self.memory = {}

    def __call__(self, names, learns=True, left=None):
        """`left` has the names' values in the state that the step left."""
        self.names = names
        self.learns = learns
        self.left = left
        return guarded(float, self.value(self.root))

    def value(self, node):
        match node:
            case ast.Constant(number):
                return number
            case ast.Name(name):
                return float(self.names[name])
            case ast.UnaryOp(sign, operand):
                return guarded(PLAIN[type(sign)], self.value(operand))
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
                return guarded(PLAIN[type(sign)], self.value(left), self.value(right))
            case ast.BoolOp(sign, operands):
                return guarded(PLAIN[type(sign)], *map(self.value, operands))
            case ast.IfExp(test, body, otherwise):
                test, body, otherwise = map(self.value, (test, body, otherwise))
                return body if test else otherwise
        if node.func.id == "before":
            return Formula(ast.unparse(node.args[0]))(self.left)
        operands = list(map(self.value, node.args))
        kept = self.memory.get(node, 0.0)
        if node.func.id == "previous":
            self.memory[node] = operands[0] if self.learns else kept
            return kept
        if node.func.id == "average":
            rate = min(max(operands[1], 0), 1) * self.learns
            self.memory[node] = guarded(float, kept + (operands[0] - kept) * rate)
            return self.memory[node]
        return guarded(PLAIN[node.func.id], *operands)
