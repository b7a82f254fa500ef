"""A formula as text, which reads back as the same tree."""

from optreward.formulas.trees import COMPARISONS, FUNCTIONS, NUMBER, Tree

_LEVELS = (
    *(("if",), ("or",), ("and",), ("not",), COMPARISONS, ("+", "-")),
    *(("*", "/", "//", "%"), ("negate",), ("**", "square")),
)
_BINDING = {operation: level for level, own in enumerate(_LEVELS) for operation in own}


def binding(tree: Tree) -> int:
    """How tightly it holds together without brackets, as in Python."""
    if tree.operation == NUMBER and tree.leaf < 0:
        return _BINDING["negate"]
    return _BINDING.get(tree.operation, len(_LEVELS))


def needs_brackets(tree: Tree, place: int) -> bool:
    """Whether an operation's operand at this place does."""
    if tree.operation in FUNCTIONS:
        return False
    own, outer = binding(tree.operands[place]), binding(tree)
    chains = place == 0 and tree.operation not in (*COMPARISONS, "**", "square", "if", "negate")
    return own < outer or (own == outer and not chains)


def digits(value: float) -> str:
    return repr(value).removesuffix(".0")


def text_of(tree: Tree) -> str:
    operation = tree.operation
    if not tree.operands:
        return digits(tree.leaf) if operation == NUMBER else str(tree.leaf)
    texts = [
        f"({text_of(own)})" if needs_brackets(tree, place) else text_of(own)
        for place, own in enumerate(tree.operands)
    ]
    if operation in FUNCTIONS:
        return f"{operation}({', '.join(texts)})"
    forms = {"if": "{1} if {0} else {2}", "negate": "-{}", "not": "not {}", "square": "{} ** 2"}
    return forms.get(operation, f"{{}} {operation} {{}}").format(*texts)
