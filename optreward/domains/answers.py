"""Checking what a domain's methods give, and naming the place of whatever goes wrong in them."""

import itertools
import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Real
from typing import Any

import numpy as np

from optreward.core.errors import InputError, quote, refuse_past, suggest
from optreward.core.settings import MAX_VALUE
from optreward.domains.interface import Domain, Weighted
from optreward.usercode.loader import line_of, source_file


def checked_variables(domain: Domain, state: Hashable, names: Sequence[str]) -> tuple[float, ...]:
    given = domain.variables(state)
    if given.keys() != set(names):
        raise InputError(
            f"variables() gave the names {quote(list(given))} for {quote(state)}, but "
            f"{quote(list(names))} for another state. They must always be the same."
        )
    for name, value in given.items():
        if not isinstance(value, Real | np.bool_) or not abs(float(value)) <= MAX_VALUE:
            raise InputError(f"the variable {name!r} is {quote(value)}, not a finite number.")
    return tuple(float(given[name]) for name in names)


@contextmanager
def blamed(domain: Domain, where: object) -> Iterator[None]:
    """Turn whatever goes wrong in a domain's code into a message that says where."""
    try:
        yield
    except Exception as error:
        cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        line = line_of(error, source_file(domain.name))
        raise InputError(f"Domain {type(domain).__name__}, {where}: {cause}{line}") from error


def amounts_by_name(given: Mapping[str, float], names: Sequence[str], what: str) -> list[float]:
    """The amount of each of these names, which is 0 if it is not given."""
    for name, amount in given.items():
        if name not in names:
            raise InputError(f"unknown {what} {quote(name)}. {suggest(name, names)}")
        if not math.isfinite(amount):
            raise InputError(f"{what} {name!r} has the amount {amount}. It must be finite.")
    return [given.get(name, 0) for name in names]


def with_weights(given: Weighted, what: str, limit: int) -> dict[Any, float]:
    """Each thing with its share of the weight. Things that have none are left out."""
    if isinstance(given, str | bytes) or hasattr(given, "_fields"):
        raise InputError(f"the {what} are {quote(given)}, which is one thing. Put it in a list.")
    if isinstance(given, set | frozenset):
        given = sorted(given, key=repr)  # A set's order differs from one process to the next.
    pairs = given.items() if isinstance(given, Mapping) else zip(given, itertools.repeat(1.0))
    weights: dict[Any, float] = {}
    for count, (item, weight) in enumerate(pairs, 1):
        refuse_past(limit, count, f"the number of {what}", "Give fewer.")
        if not 0 <= weight < math.inf:
            raise InputError(f"one of the {what}, {quote(item)}, has the weight {weight}.")
        if weight:
            weights[item] = weights.get(item, 0) + weight
    if not weights:
        raise InputError(f"there are no {what}.")
    total = sum(weights.values())
    return {item: weight / total for item, weight in weights.items()}
