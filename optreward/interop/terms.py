"""Finding a term's amount in what a step of a Gymnasium environment gives.

A term is named by its key. What lies deeper is named by its path, with dots: `parts.pace` is
`info["parts"]["pace"]`, and `own.0` is the first number of a reward that is a vector.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from optreward.core.errors import InputError, quote

OWN = "own"
MISSING: Any = object()
MAX_DEPTH = 5  # of the mappings in `info` that are looked through, since one may hold itself

Terms = Callable[[Any, Any, Any, dict[str, Any]], Mapping[str, Any]]
Path = tuple[Any, ...]

_PLAIN = (float, int)


def is_number(value: Any) -> bool:
    """An array with one element counts."""
    if isinstance(value, _PLAIN):
        return True
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError):
        return False
    return array.size == 1 and array.dtype.kind in "biuf"


def offered(terms: Terms | None, step: tuple[Any, ...], reward: Any) -> dict[str, Any]:
    """All that could be a term of a step, which has the arguments of `terms`."""
    named = terms(*step) if terms else {}
    if type(named) is not dict and not isinstance(named, Mapping):  # The first test is quicker.
        raise InputError(
            f"The terms function gave {quote(named)}. It should give a mapping by term, such "
            'as {"speed": 0.1}.'
        )
    return {**step[-1], OWN: reward, **named}


def find(offer: Any, term: Any, default: Any = MISSING) -> Any:
    """What a term names in an offer, or the default if this step lacks it."""
    if isinstance(offer, dict | Mapping):
        if term in offer:
            return offer[term]
        if isinstance(term, str) and term.isdecimal() and int(term) in offer:
            return offer[int(term)]
    elif is_sequence(offer) and term.isdecimal() and int(term) < len(offer):
        return offer[int(term)]
    if isinstance(term, str) and "." in term:
        outer, _, last = term.rpartition(".")
        return find(find(offer, outer), last, default)
    return default


def is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def amount_of(term: str, value: Any) -> float:
    if isinstance(value, _PLAIN):
        return float(value)
    if is_number(value):
        return float(np.asarray(value).item())
    mend = ""
    if isinstance(value, Mapping) and value:
        mend = f" Name one of its parts as the term, as in '{term}.{next(iter(value))}'."
    elif is_sequence(value) and len(value):
        mend = f" Name one of its numbers as the term, as in '{term}.0'."
    raise InputError(f"The term {term!r} is {quote(value)} on a step, which is not a number.{mend}")


def leaves(offer: Mapping[Any, Any], outer: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each value that is no mapping, with the keys that lead to it."""
    for key, value in offer.items():
        if not isinstance(value, Mapping):
            yield (*outer, key), value
        elif len(outer) < MAX_DEPTH:
            yield from leaves(value, (*outer, key))


def name_of(path: Path) -> str:
    return ".".join(map(str, path))


def refuse_nested(term: str, paths: Iterable[Path]) -> None:
    """Refuse a term that was not met, if its name is the last key of one of these paths.

    To take that number instead would be a guess: it may as well be a total, or another agent's.
    """
    for path in paths:
        if len(path) > 1 and path[-1] == term:
            place = "".join(f'["{key}"]' if isinstance(key, str) else f"[{key}]" for key in path)
            raise InputError(
                f"The term {term!r} has not appeared, but info{place} has. To pay that, name the "
                f"term {name_of(path)!r}. Or let a terms function give {term!r} on every step."
            )
