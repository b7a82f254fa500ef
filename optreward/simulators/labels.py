"""Reading what a simulator's method `labels` gives, in Python and in compiled code."""

from typing import Any

from numba import types
from numba.cpython.unicode import _get_code_point
from numba.extending import overload

from optreward.compiler.conversions import present
from optreward.core.errors import quote
from optreward.machines.label_bits import FIRST_CODE, LETTERS, bits_of

_LETTER_BITS = bits_of(LETTERS)


def label_bits(given: Any) -> int:
    """The bits of a string of letters, or of a collection of single letters. None has none."""
    if given is None:
        return 0
    is_collection = isinstance(given, str | tuple | list | set)
    if not is_collection or not all(isinstance(item, str) and item in LETTERS for item in given):
        raise TypeError(
            f'labels gave {quote(given)}. It must give single letters, as in "kd" or ("k", "d"), '
            'and "" if no label holds'
        )
    return bits_of(given)


def _bits_of_text(given):  # type: ignore[no-untyped-def]
    bits = 0
    for at in range(len(given)):
        place = _get_code_point(given, at) - FIRST_CODE
        if not (0 <= place < 63 and _LETTER_BITS >> place & 1):
            raise TypeError
        bits |= 1 << place
    return bits


def _bits_of_letters(given):  # type: ignore[no-untyped-def]
    bits = 0
    for letter in given:
        if len(letter) != 1:
            raise TypeError
        bits |= label_bits(letter)
    return bits


def _bits_unless_none(given):  # type: ignore[no-untyped-def]
    if given is None:
        return 0
    return label_bits(present(given))


@overload(label_bits)
def _typed_label_bits(given):  # type: ignore[no-untyped-def]
    if isinstance(given, types.NoneType) or given == types.Tuple(()):
        return lambda given: 0
    if isinstance(given, types.Optional):
        return _bits_unless_none
    if isinstance(types.unliteral(given), types.UnicodeType):
        return _bits_of_text
    return _bits_of_letters
