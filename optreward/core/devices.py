"""The devices that can live lifetimes, and the count of what a card did in one call."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import NamedTuple

from optreward.core.errors import InputError

CPU, CUDA = "cpu", "cuda"
OR_THE_CPU = "Or use --device cpu."


class NoCardError(InputError):
    """This process cannot reach a card."""


@contextmanager
def living_again() -> Iterator[None]:
    """Around a lifetime that must go as it went before, so that the CPU is no way out."""
    try:
        yield
    except NoCardError:
        raise NoCardError(
            'This lifetime has device = "cuda", and a CPU would round it into another one. Use a '
            "machine where nvidia-smi lists a GPU, and install optreward[cuda] there."
        ) from None


def is_simulated() -> bool:
    """Whether the CPU is to imitate a card."""
    return os.environ.get("NUMBA_ENABLE_CUDASIM", "0") not in ("", "0")


def on_the_cpu(what: str) -> str:
    """A sentence about what a card was not given, such as "Small rounds"."""
    return f"{what} run on the CPU, even with --device cuda."


class Width(NamedTuple):
    """How many lifetimes a card takes at a time."""

    fewest: int
    """Any fewer are quicker on the CPU."""
    most: int


@dataclass
class CardWork:
    steps: int = 0
    left_to_cpu: str = ""
    """What the card was not given, such as "Small rounds"."""


_work: ContextVar[CardWork | None] = ContextVar("what the card did", default=None)


@contextmanager
def counting_card_work() -> Iterator[CardWork]:
    work = CardWork()
    token = _work.set(work)
    try:
        yield work
    finally:
        _work.reset(token)


def card_work() -> CardWork:
    """That of the call under way, to be added to. If nobody counts, it is thrown away."""
    return _work.get() or CardWork()
