"""A formula as MathML, which browsers set without any script."""

from markupsafe import Markup

from optreward.formulas import trees
from optreward.formulas.printer import digits, needs_brackets
from optreward.formulas.trees import FUNCTIONS, NUMBER, Tree

MINUS = "\N{MINUS SIGN}"
_SIGNS = {
    **{"-": MINUS, "*": "\N{MIDDLE DOT}", "%": "mod", "<=": "\N{LESS-THAN OR EQUAL TO}"},
    **{">=": "\N{GREATER-THAN OR EQUAL TO}", "==": "=", "!=": "\N{NOT EQUAL TO}"},
}
_CONDITIONS = (*trees.COMPARISONS, "and", "or", "not")
_SPACED = '<mo lspace="0.3em" rspace="0.3em">{}</mo>'


def _element(name: str, *children: str) -> Markup:
    return Markup("<{0}>{1}</{0}>").format(name, Markup().join(children))


def _fenced(left: str, inner: Markup, right: str) -> Markup:
    """Brackets grow only around what is tall, since some fonts overdo it."""
    tall = "<mfrac>" in inner or "<mtable>" in inner
    bracket = Markup('<mo stretchy="{}">{{}}</mo>').format(str(tall).lower())
    return _element("mrow", bracket.format(left), inner, bracket.format(right))


def _operand(tree: Tree, place: int) -> Markup:
    """Conditions have brackets of their own, and the factors of a product need none."""
    inner = tree.operands[place]
    plain = inner.operation in _CONDITIONS or (
        tree.operation == "*" and inner.operation in ("*", "/")
    )
    if inner.operation == "%" or (needs_brackets(tree, place) and not plain):
        return _fenced("(", _set(inner), ")")
    return _set(inner)


def _set(tree: Tree, truth: bool = False) -> Markup:
    """A condition that counts as 1 or 0 stands in square brackets, unless its `truth` is wanted."""
    operation, operands = tree.operation, tree.operands
    if operation == NUMBER:
        return _element("mn", digits(tree.leaf).replace("-", MINUS))
    if not operands:
        return _element("mi", tree.leaf)
    if operation in _CONDITIONS:
        logical = operation not in trees.COMPARISONS
        sides = [
            _set(own, logical and not needs_brackets(tree, at)) for at, own in enumerate(operands)
        ]
        sign = Markup(_SPACED).format(_SIGNS.get(operation, operation))
        row = _element("mrow", *sides[:-1], sign, sides[-1])
        return row if truth else _fenced("[", row, "]")
    if operation == "if":
        when = _element("mrow", _element("mtext", "if\N{NO-BREAK SPACE}"), _set(operands[0], True))
        cases = (_set(operands[1]), when), (_set(operands[2]), _element("mtext", "otherwise"))
        rows = (_element("mtr", *(_element("mtd", cell) for cell in case)) for case in cases)
        return _element("mrow", _element("mo", "{"), _element("mtable", *rows))
    if operation in ("/", "//"):
        fraction = _element("mfrac", *map(_set, operands))
        return (
            fraction if operation == "/" else _fenced("\N{LEFT FLOOR}", fraction, "\N{RIGHT FLOOR}")
        )
    if operation in ("**", "square"):
        power = _set(operands[1] if operation == "**" else trees.number(2))
        return _element("msup", _operand(tree, 0), power)
    if operation in ("abs", "sqrt"):
        inner = _set(operands[0])
        return _fenced("|", inner, "|") if operation == "abs" else _element("msqrt", inner)
    if operation in FUNCTIONS:
        inner = _element("mrow", _element("mo", ",").join(map(_set, operands)))
        name = _element("mi", operation)
        if operation == "log10":
            name = _element("msub", _element("mi", "log"), _element("mn", "10"))
        return _element("mrow", name, _fenced("(", inner, ")"))
    sides = [_operand(tree, place) for place in range(len(operands))]
    sign = _element("mo", _SIGNS.get("-" if operation == "negate" else operation, operation))
    return _element("mrow", *sides[:-1], sign, sides[-1])


def as_mathematics(tree: Tree) -> Markup:
    """Each part is an element of its own, so that a long formula can break between lines."""
    pieces = []
    while tree.operation in ("+", "-"):
        sign = Markup(_SPACED).format(_SIGNS.get(tree.operation, "+"))
        pieces.append(sign + _operand(tree, 1))
        tree = tree.operands[0]
    pieces.append(_set(tree))
    return Markup("<wbr>").join(
        Markup('<math displaystyle="true">{}</math>').format(own) for own in reversed(pieces)
    )
