"""A formula as text, which reads back as the same tree."""

from optreward.formulas.operations import OPERATIONS, Binding
from optreward.formulas.trees import NUMBER, Tree

_CHAINING = (Binding.OR, Binding.AND, Binding.NOT, Binding.SUM, Binding.PRODUCT)
"""The first operand of these may bind as they do, and need no brackets: a - b + c."""


def binding(tree: Tree) -> Binding:
    if tree.operands:
        return OPERATIONS[tree.operation].binding
    if tree.operation == NUMBER and tree.leaf < 0:
        return Binding.SIGN
    return Binding.CALL


def needs_brackets(tree: Tree, place: int) -> bool:
    """Whether an operation's operand at this place does."""
    outer = binding(tree)
    inner = binding(tree.operands[place])
    if outer == Binding.CALL:
        return False
    if place == 0 and outer in _CHAINING:
        return inner < outer
    return inner <= outer


def digits(value: float) -> str:
    return repr(value).removesuffix(".0")


def text_of(tree: Tree) -> str:
    if tree.operation == NUMBER:
        return digits(tree.leaf)
    if not tree.operands:
        return str(tree.leaf)
    texts = [
        f"({text_of(operand)})" if needs_brackets(tree, place) else text_of(operand)
        for place, operand in enumerate(tree.operands)
    ]
    operation = OPERATIONS[tree.operation]
    if operation.form:
        return operation.form.format(*texts)
    if operation.binding == Binding.CALL:
        return f"{tree.operation}({', '.join(texts)})"
    return f" {tree.operation} ".join(texts)
