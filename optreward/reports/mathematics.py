"""A formula as MathML, which browsers set without any script."""

from markupsafe import Markup

from optreward.formulas import trees
from optreward.formulas.operations import MINUS, OPERATIONS, Binding
from optreward.formulas.printer import digits, needs_brackets
from optreward.formulas.trees import FUNCTIONS, NUMBER, Tree

_CONDITIONS = [
    name
    for name, operation in OPERATIONS.items()
    if Binding.OR <= operation.binding <= Binding.COMPARISON
]
_SPACED = '<mo lspace="0.3em" rspace="0.3em">{}</mo>'


def _sign(operation: str) -> str:
    return OPERATIONS[operation].sign or operation


def _element(name: str, *children: str) -> Markup:
    return Markup("<{0}>{1}</{0}>").format(name, Markup().join(children))


def _fenced(left: str, inner: Markup, right: str) -> Markup:
    """Something in brackets, which grow only around what is tall, since some fonts overdo it."""
    tall = "<mfrac>" in inner or "<mtable>" in inner
    bracket = Markup('<mo stretchy="{}">{{}}</mo>').format(str(tall).lower())
    return _element("mrow", bracket.format(left), inner, bracket.format(right))


def _operand(tree: Tree, place: int) -> Markup:
    """An operand, in brackets if it needs them. Conditions and a product's factors do not."""
    inner = tree.operands[place]
    is_factor = tree.operation == "*" and inner.operation in ("*", "/")
    stands_bare = is_factor or inner.operation in _CONDITIONS
    if inner.operation == "%" or (needs_brackets(tree, place) and not stands_bare):
        return _fenced("(", _typeset(inner), ")")
    return _typeset(inner)


def _typeset(tree: Tree, as_truth: bool = False) -> Markup:
    """A condition that counts as 1 or 0 stands in square brackets, unless it is `as_truth`."""
    operation = tree.operation
    operands = tree.operands
    if operation == NUMBER:
        return _element("mn", digits(tree.leaf).replace("-", MINUS))
    if not operands:
        return _element("mi", tree.leaf)
    if operation in _CONDITIONS:
        return _condition(tree) if as_truth else _fenced("[", _condition(tree), "]")
    if operation == "if":
        return _cases(*operands)
    if operation == "/":
        return _element("mfrac", *map(_typeset, operands))
    if operation == "//":
        fraction = _element("mfrac", *map(_typeset, operands))
        return _fenced("\N{LEFT FLOOR}", fraction, "\N{RIGHT FLOOR}")
    if operation == "**":
        return _element("msup", _operand(tree, 0), _typeset(operands[1]))
    if operation == "square":
        return _element("msup", _operand(tree, 0), _element("mn", "2"))
    if operation == "abs":
        return _fenced("|", _typeset(operands[0]), "|")
    if operation == "sqrt":
        return _element("msqrt", _typeset(operands[0]))
    if operation in FUNCTIONS:
        return _call(tree)
    sides = [_operand(tree, place) for place in range(len(operands))]
    return _joined(sides, _element("mo", _sign(operation)))


def _joined(sides: list[Markup], sign: Markup) -> Markup:
    """A sign between two operands, or before a single one."""
    return _element("mrow", *sides[:-1], sign, sides[-1])


def _condition(tree: Tree) -> Markup:
    is_logical = tree.operation not in trees.COMPARISONS
    sides = [
        _typeset(operand, as_truth=is_logical and not needs_brackets(tree, place))
        for place, operand in enumerate(tree.operands)
    ]
    return _joined(sides, Markup(_SPACED).format(_sign(tree.operation)))


def _cases(condition: Tree, then: Tree, otherwise: Tree) -> Markup:
    def case(value: Tree, when: Markup) -> Markup:
        return _element("mtr", _element("mtd", _typeset(value)), _element("mtd", when))

    word = _element("mtext", "if\N{NO-BREAK SPACE}")
    first = case(then, _element("mrow", word, _typeset(condition, as_truth=True)))
    second = case(otherwise, _element("mtext", "otherwise"))
    return _element("mrow", _element("mo", "{"), _element("mtable", first, second))


def _call(tree: Tree) -> Markup:
    if tree.operation == "log10":
        name = _element("msub", _element("mi", "log"), _element("mn", "10"))
    else:
        name = _element("mi", tree.operation)
    arguments = _element("mrow", _element("mo", ",").join(map(_typeset, tree.operands)))
    return _element("mrow", name, _fenced("(", arguments, ")"))


def as_mathematics(tree: Tree) -> Markup:
    """Each part is an element of its own, so that a long formula can break between lines."""
    pieces = []
    while tree.operation in ("+", "-"):
        sign = Markup(_SPACED).format(_sign(tree.operation))
        pieces.append(sign + _operand(tree, 1))
        tree = tree.operands[0]
    pieces.append(_typeset(tree))
    return Markup("<wbr>").join(
        Markup('<math displaystyle="true">{}</math>').format(piece) for piece in reversed(pieces)
    )
