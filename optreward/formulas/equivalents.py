"""How a formula writes what Python, NumPy and PyTorch write in other ways.

Each entry is an identity. Whatever has no entry gets no advice, however alike another name looks.
"""

import ast
import copy
import math
from collections.abc import Callable

LONGEST = 300  # characters of a call that is rewritten, and of what it becomes

_LIBRARIES = ("math", "np", "numpy", "jnp", "jax.numpy", "torch", "th", "tf", "tf.math")
_NUMBERS = {"pi": math.pi, "e": math.e, "tau": math.tau}
_LIMITS = {"min": 1, "a_min": 1, "max": 2, "a_max": 2}
"""The keywords of `clip`, each with its place among the arguments."""

_ALIKE = ("abs", "exp", "log", "log10", "sqrt", "square", "sin", "cos", "tanh")
_FORMS = {
    **{(name, 1): f"{name}(x)" for name in _ALIKE},
    **{(name, 1): "abs(x)" for name in ("fabs", "absolute")},
    **{(name, 2): "x ** y" for name in ("pow", "power")},
    **{(name, 2): "max(x, y)" for name in ("maximum", "fmax", "clamp_min")},
    **{(name, 2): "min(x, y)" for name in ("minimum", "fmin", "clamp_max")},
    ("ln", 1): "log(x)",
    ("log2", 1): "log(x) / log(2)",
    ("log1p", 1): "log(1 + x)",
    ("exp2", 1): "2 ** x",
    ("expm1", 1): "exp(x) - 1",
    ("tan", 1): "sin(x) / cos(x)",
    ("sinh", 1): "(exp(x) - exp(-x)) / 2",
    ("cosh", 1): "(exp(x) + exp(-x)) / 2",
    ("sigmoid", 1): "1 / (1 + exp(-x))",
    ("relu", 1): "max(x, 0)",
    ("sign", 1): "(x > 0) - (x < 0)",
    ("floor", 1): "x // 1",
    ("ceil", 1): "-(-x // 1)",
    ("float", 1): "x",
    ("hypot", 2): "sqrt(x ** 2 + y ** 2)",
    ("mod", 2): "x % y",
}
"""By the name and the number of arguments. They hold for methods too, whose x is their object."""


def equivalent(node: ast.expr, is_known: Callable[[str], bool]) -> ast.AST | None:
    """Of a call or a library's constant, with any others within it rewritten too.

    `is_known` tells whether a name is one of the formula's numbers.
    """
    if node.end_col_offset is None or node.end_col_offset - node.col_offset > LONGEST:
        return None
    rewriter = _Rewriter(is_known)
    if rewriter.rewritten(node) is None:
        return None
    try:
        return rewriter.visit(copy.deepcopy(node))
    except (_TooLong, RecursionError):
        return None


def is_library_constant(word: str) -> bool:
    """Whether it is one such as np.pi."""
    library, _, name = word.rpartition(".")
    return library in _LIBRARIES and name in (*_NUMBERS, "inf")


def is_no_limit(node: ast.expr) -> bool:
    """Whether it is None, or a library's infinity of either sign."""
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        node = node.operand
    match node:
        case ast.Constant(None) | ast.Attribute(ast.Name(), "inf"):
            return True
        case ast.Call(ast.Name("float"), [ast.Constant("inf" | "-inf")]):
            return True
    return False


class _TooLong(Exception):
    """Some forms repeat their argument, so nested ones double at each level."""


class _Rewriter(ast.NodeTransformer):
    def __init__(self, is_known: Callable[[str], bool]) -> None:
        self.is_known = is_known

    def visit(self, node: ast.AST) -> ast.AST:
        node = self.generic_visit(node)
        if (rewritten := self.rewritten(node)) is None:
            return node
        if len(ast.unparse(rewritten)) > LONGEST:
            raise _TooLong
        return rewritten

    def _library(self, node: ast.expr) -> str | None:
        if not isinstance(node, ast.Name | ast.Attribute):
            return None
        name = ast.unparse(node)
        return name if name in _LIBRARIES and not self.is_known(name) else None

    def _is_number(self, node: ast.expr) -> bool:
        """Whether it is one, and not some module or object whose methods may mean anything."""
        if isinstance(node, ast.Name):
            return self.is_known(node.id)
        return not isinstance(node, ast.Attribute)

    def rewritten(self, node: ast.AST) -> ast.expr | None:
        """At its top level alone."""
        match node:
            case ast.Attribute(owner, name) if name in _NUMBERS and self._library(owner):
                return ast.Constant(_NUMBERS[name])
            case ast.Call(ast.Name(name), arguments, keywords):
                return _of_function(name.casefold(), arguments, keywords, "math")
            case ast.Call(ast.Attribute(owner, name), arguments, keywords):
                if library := self._library(owner):
                    return _of_function(name, arguments, keywords, library)
                if self._is_number(owner):
                    return _of_method(name, [owner, *arguments], keywords)
        return None


def _of_function(
    name: str, arguments: list[ast.expr], keywords: list[ast.keyword], library: str
) -> ast.expr | None:
    if name in ("where", "if") and len(arguments) == 3 and not keywords:
        return _filled("y if x else z", arguments)
    if name == "log" and len(arguments) == 2 and not keywords and library == "math":
        return _filled("log(x) / log(y)", arguments)
    return _of_method(name, arguments, keywords)


def _of_method(
    name: str, arguments: list[ast.expr], keywords: list[ast.keyword]
) -> ast.expr | None:
    if name in ("clip", "clamp", "clip_by_value"):
        return _of_clip(arguments, keywords)
    form = _FORMS.get((name, len(arguments)))
    return _filled(form, arguments) if form and not keywords else None


def _of_clip(arguments: list[ast.expr], keywords: list[ast.keyword]) -> ast.expr | None:
    given = dict(enumerate(arguments))
    for keyword in keywords:
        place = _LIMITS.get(keyword.arg or "")
        if place is None or place in given:
            return None
        given[place] = keyword.value
    # With one limit that has no name, it is not sure which is meant.
    if len(arguments) not in (1, 2, 3) or (len(arguments) < 3 and not keywords):
        return None
    x, low, high = (given.get(place, ast.Constant(None)) for place in range(3))
    has_high = not is_no_limit(high)
    if is_no_limit(low):
        form = "min(x, z)" if has_high else "x"
    else:
        form = "clip(x, y, z)" if has_high else "max(x, y)"
    return _filled(form, [x, low, high])


def _filled(form: str, arguments: list[ast.expr]) -> ast.expr | None:
    """The form, with these for x, y and z."""
    for argument in arguments:
        is_text = isinstance(argument, ast.Constant) and isinstance(argument.value, str)
        if is_text or isinstance(argument, ast.Starred | ast.List | ast.Tuple):
            return None
    values = dict(zip("xyz", arguments, strict=False))

    class Filler(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return values.get(node.id, node)

    found: ast.expr = Filler().visit(ast.parse(form, mode="eval").body)
    return found
