"""A formula's text: what Python's parser makes of it, and errors that point into it."""

import ast
import re
import warnings
from collections.abc import Callable
from typing import NoReturn

from optreward.core.errors import InputError
from optreward.formulas import hints

MAX_CHARACTERS = 50_000
MAX_DEPTH = 100
SHOWN = 36  # characters on either side of a fault
TOO_DEEP = f"the formula is nested past the limit of {MAX_DEPTH} levels of depth. Simplify it."

_TYPESET = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{MULTIPLICATION SIGN}\N{MIDDLE DOT}", "--**")
_DOTTED = re.compile(r"(?<![\w.])[^\W\d]\w*+(?:\.\w++)++(?! *\()")
_INNER_DOT = "\N{MIDDLE DOT}"
"""Python takes it for a part of a name. Any that the user wrote have become stars."""


def name_of(node: ast.Name) -> str:
    return node.id.replace(_INNER_DOT, ".")


class Source:
    def __init__(self, text: str, where: str, is_name: Callable[[str], bool]) -> None:
        """`is_name` tells whether a word with dots in it is one name. Errors start with `where`."""
        self.where = where
        uncommented = re.sub("#[^\r\n]*", "", text[: 2 * MAX_CHARACTERS])
        self.text = re.sub(r"\s", " ", uncommented).translate(_TYPESET).strip()
        if len(text) > MAX_CHARACTERS:
            self.fail(MAX_CHARACTERS, 1, f"it is past the limit of {MAX_CHARACTERS:,} characters.")

        def as_one_word(found: re.Match[str]) -> str:
            return found[0].replace(".", _INNER_DOT) if is_name(found[0]) else found[0]

        self._python = _DOTTED.sub(as_one_word, self.text)

    def parsed(self) -> ast.expr:
        if not self.text:
            self.fail(0, 1, "the formula is empty.")
        for at, letter in enumerate(self.text):
            if not letter.isprintable():
                self.fail(at, 1, f"{letter!r} is not allowed. Remove it.")
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(self._python, mode="eval").body
        except SyntaxError as error:
            self._refuse_syntax(error)
        except (RecursionError, MemoryError):
            self.fail(0, len(self.text), TOO_DEEP)

    def _refuse_syntax(self, error: SyntaxError) -> NoReturn:
        start = error.offset - 1 if error.offset else len(self.text)
        if "too many nested" in error.msg:
            self.fail(start, 1, TOO_DEEP)
        for slip, mend in hints.SLIPS.items():
            if found := re.search(slip, self.text, re.I):
                self.fail(found.start(), len(found[0]), f"this cannot be read. {mend}")
        cause = re.split(r"\. |; ", error.msg)[0]  # Without Python's own advice.
        self.fail(start, 1, f"this cannot be read ({cause}). {hints.ALLOWED}")

    def _span(self, node: ast.expr) -> tuple[int, int]:
        """In characters, where Python counts bytes."""
        encoded = self._python.encode()
        start = len(encoded[: node.col_offset].decode())
        end = len(encoded[: node.end_col_offset].decode())
        return start, end

    def text_at(self, node: ast.expr) -> str:
        start, end = self._span(node)
        return self.text[start:end]

    def unparsed(self, node: ast.AST) -> str:
        return ast.unparse(node).replace(_INNER_DOT, ".")

    def blame(self, node: ast.expr, fault: str) -> NoReturn:
        start, end = self._span(node)
        self.fail(start, end - start, fault)

    def fail(self, start: int, length: int, fault: str) -> NoReturn:
        start = max(0, min(start, len(self.text)))
        first = max(0, start - SHOWN)
        last = start + 2 * SHOWN
        lead = self.text[first:start]
        if first > 0:
            lead = f"...{lead}"
        line = lead + self.text[start:last]
        if last < len(self.text):
            line += "..."
        line = "".join(letter if letter.isprintable() else "?" for letter in line)
        marks = " " * len(lead) + "^" * max(1, min(length, 2 * SHOWN))
        raise InputError(f"{self.where}, column {start + 1}: {fault}\n  {line}\n  {marks}")
