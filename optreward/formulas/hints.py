"""What the reader advises. Advice must keep the meaning, so it names no look-alike.

Where a sign has several meanings in other languages, the advice says which one it is for.
"""

import ast
import math
from collections.abc import Iterable

from optreward.formulas.arithmetic import LARGEST
from optreward.formulas.operations import OPERATIONS
from optreward.formulas.trees import AGENT, BEFORE, DOMAIN, Tree
from optreward.formulas.vocabulary import Vocabulary

MAX_LISTED = 60
SHORTEST_SWAPPED = 4  # letters of a word. In a shorter one, such as xy, their order may matter.

CALLS = [name for name, operation in OPERATIONS.items() if operation.syntax is None]
"""The operations that are written as calls."""
ALLOWED = (
    "A formula has numbers, names, + - * / // % **, comparisons, `and`, `or`, `not`, "
    f"`x if condition else y`, and the functions {', '.join(CALLS)}."
)
_COMMAS = "A number has no comma: write a half as 0.5, with points, and a thousand as 1000."
_DENIAL = "To deny a condition x, write (not x)."
FOR_SYNTAX: dict[type, str] = {
    ast.BitXor: "Write a power with **, and one condition or the other but not both with !=.",
    ast.BitAnd: "To require two conditions, write `and`.",
    ast.BitOr: "To require either of two conditions, write `or`.",
    ast.Invert: _DENIAL,
    ast.Tuple: f"A formula gives one number. {_COMMAS}",
}
SLIPS = {
    r"=<": "Write <=.",
    r"(?<![<>=!])=>": "For at least, write >=.",
    r"<>|~=": "For unequal, write !=.",
    r"&&": "Write `and`.",
    r"(?<=[\w)]) *\|\|(?= *[\w(])": "To require either of two conditions, write `or`.",
    r"(?<![\w)])!(?!=)": _DENIAL,
    r"[-+*/]=": "Write all that is paid as one expression, which assigns nothing.",
    r"(?<![<>=!])=(?!=)": "Write only what is paid, with no = in front. To compare, write ==.",
    r"\|": "For the size of one number x, write abs(x).",
    r"(?<![\w.])\d+,0\d+": _COMMAS,
    r"(?<![\w.])[\d.]++ *+(?!(?:if|else|and|or)\b|e[-+]?\d)[^\W\d]": "To multiply, write *.",
}
"""What is most often behind text that Python's parser refuses."""
NUMBERS = {
    "pi": f"For the circle's number, write {math.pi}.",
    "\N{GREEK SMALL LETTER PI}": f"For the circle's number, write {math.pi}.",
    "inf": f"The largest number is {LARGEST:g}.",
    "e": "For Euler's number, write exp(1).",
}


def usage_of(function: str) -> str:
    operation = OPERATIONS[function]
    arguments = list("xyzw"[: operation.operands])
    if operation.takes_more:
        arguments.append("...")
    return operation.usage or f"{function}({', '.join(arguments)})"


def listed(names: Iterable[str]) -> str:
    every = list(names)
    text = ", ".join(every[:MAX_LISTED])
    return f"{text} and {len(every) - MAX_LISTED:,} more" if len(every) > MAX_LISTED else text


def among(word: str, names: Iterable[str]) -> str:
    """The mend for an unknown word: all the names, and first any that it is a mere slip for.

    A letter more or less can turn a name into its opposite, as `unfed` or `next_x` show. So a slip
    keeps all the letters: it only swaps two neighbours, or differs in its underscores.
    """
    every = list(names)
    meant = [name for name in every if _is_slip(word.casefold(), name.casefold())]
    choices = f"Choose from: {listed(every)}."
    return f"Did you mean {meant[0]!r}? {choices}" if len(meant) == 1 else choices


def _is_slip(word: str, name: str) -> bool:
    if len(word) != len(name):
        # An underscore at an end, or beside a digit, may mean something.
        letters = word.replace("_", "")
        is_plain = letters.isalpha() and word == word.strip("_")
        return is_plain and letters == name.replace("_", "")
    changed = [at for at in range(len(word)) if word[at] != name[at]]
    if len(changed) != 2 or changed[1] != changed[0] + 1:
        return False
    first, second = changed
    part = name.split("_")[name.count("_", 0, first)]
    is_swap = (word[first], word[second]) == (name[second], name[first])
    return is_swap and name[first : second + 1].isalpha() and len(part) >= SHORTEST_SWAPPED


def for_stateless(node: Tree, what: str, vocabulary: Vocabulary) -> str:
    """Why `before` cannot read a node, which is `what`, and what to write."""
    readable = vocabulary.without_state
    if vocabulary.of_state:
        readable = f"before can read constants, and the state's {listed(vocabulary.of_state)}."
    if node.operation == DOMAIN:
        return (
            f"{node.leaf!r} is {what}, which belongs to a step and has no value in a state. "
            f"{readable} For its amount in the step before, write previous({node.leaf})."
        )
    if node.operation == AGENT:
        return (
            f"{node.leaf!r} is {what}, which has no value in a state. {readable} For what it was "
            f"in the step before, write previous({node.leaf})."
        )
    if node.operation == BEFORE:
        return (
            "before cannot stand within before, since a state does not tell what came before it. "
            "For the state that the step before left, write previous(before(x))."
        )
    return (
        f"{node.operation} remembers steps, and so has no value in a state. Take it out of before, "
        "whose result it may be given."
    )
