"""Trying a Gymnasium environment at random: for the terms that it offers, and for its seed."""

import itertools
import logging
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from optreward.core.errors import InputError, quote, suggest
from optreward.interop import terms
from optreward.interop.gymnasium_dynamics import (
    UNSEEDED,
    LiveCopies,
    Stepping,
    global_generators_kept,
)
from optreward.interop.terms import MISSING, OWN
from optreward.numerics import streams
from optreward.simulators import dynamics
from optreward.simulators.dynamics import GOES_ON, RESET, STEP

STEPS = 600
LATER_EPISODES = 2  # so that even an environment with long episodes is reset
LATER_STEPS = 50
TIMED_STEPS = 20_000  # the most that are played to find a time limit
TIMED_EPISODES = 5


@dataclass
class _Play:
    """What came of the trial's seeds and actions in one new environment."""

    steps: list[bytes] = field(default_factory=list)
    numbers: dict[terms.Path, list[float]] = field(default_factory=lambda: {(OWN,): []})
    """Of each possible term, in order of meeting."""
    others: dict[str, Any] = field(default_factory=dict)
    """The names that stood for something else than a number on some step, with an example."""


class Trial:
    """A trial of two new environments, which must behave alike when they are played alike."""

    def __init__(self, stepping: Stepping, wanted: Collection[str]) -> None:
        """`wanted` are the terms that the spec names, which may lie anywhere in `info`."""
        first = _played(stepping, wanted, has_neighbour=False)
        second = _played(stepping, wanted, has_neighbour=True)
        if first.steps != second.steps:
            raise InputError(f"{stepping.maker.name} does not follow its seed. {UNSEEDED}")
        self._paths = list(first.numbers)
        self._others = first.others
        self._unsteady = {
            terms.name_of(path)
            for path, numbers in first.numbers.items()
            if not np.array_equal(numbers, second.numbers.get(path, []), equal_nan=True)
        }

    def usual_terms(self) -> list[str]:
        """Its own reward, and the numbers at the top of `info` or from the terms function."""
        names = [path[0] for path in self._paths if len(path) == 1 and isinstance(path[0], str)]
        names = [name for name in names if name not in self._others]
        if unsteady := [name for name in names if name in self._unsteady]:
            logging.getLogger(__name__).warning(
                "The same seed and actions gave other numbers for %s, so that is no term.",
                " and ".join(map(repr, unsteady)),
            )
        return [name for name in names if name not in unsteady]

    def check(self, term: str, is_rare: bool) -> None:
        met = list(dict.fromkeys(map(terms.name_of, self._paths)))
        if term in self._others:
            terms.amount_of(term, self._others[term])  # It raises the error.
        if term in self._unsteady:
            raise InputError(
                f"The term {term!r} differs between two episodes with the same seed and actions, "
                "so no lifetime could be repeated. Leave it out, or use a trainer."
            )
        if term not in met:
            terms.refuse_nested(term, self._paths)
        if term not in met and not is_rare:
            raise InputError(
                f"The term {term!r} never appeared in {STEPS} steps at random. "
                f"{suggest(term, met)} If it appears only now and then, add it to domain.rare."
            )


def _played(stepping: Stepping, wanted: Collection[str], has_neighbour: bool) -> _Play:
    """A neighbour is another copy that takes turns with it, as in a lifetime."""
    play = _Play()
    rows = np.zeros(2, stepping.row)
    with closing(stepping.open(rows, None)) as session:
        neighbour = _requests(session, rows, 1)
        for request in _requests(session, rows, 0):
            play.steps.append(rows["observation"][0].tobytes() + rows["amounts"][0].tobytes())
            if request == STEP:
                _note(play, session.offer, wanted)
            if has_neighbour and len(play.steps) < 2 * LATER_STEPS:
                with global_generators_kept():
                    next(neighbour)
    return play


def _requests(session: LiveCopies, rows: Any, copy: int) -> Iterator[int]:
    """Play the trial's episodes in one copy, and give each request once it is answered."""
    actions = dynamics.random_actions(session.stepping.spaces, STEPS)
    keys = iter(streams.keys(copy, "trial", np.arange(STEPS + LATER_EPISODES)).tolist())

    def episode(chosen: Any) -> Iterator[int]:
        session.ask(RESET, copy, next(keys))
        yield RESET
        for action in itertools.islice(chosen, session.stepping.maker.limit):
            rows["action"][copy] = action
            status = session.ask(STEP, copy, 0)
            if not np.isfinite(np.append(rows["amounts"][copy], rows["observation"][copy])).all():
                session.explain({"copy": copy})
            yield STEP
            if status != GOES_ON:
                break

    taken = 0
    while taken < STEPS:
        for request in episode(actions[taken:]):
            if request == STEP:
                taken += 1
            yield request
    for _ in range(LATER_EPISODES):
        yield from episode(actions[:LATER_STEPS])


def _note(play: _Play, offer: Any, wanted: Collection[str]) -> None:
    if not isinstance(offer, Mapping):
        raise InputError(f"The environment gave the info {quote(offer)}. It should be a dict.")
    found = dict(terms.leaves(offer))
    for name in wanted:
        value = terms.find(offer, name)
        if value is not MISSING:
            found[name,] = value
    for path, value in found.items():
        name = terms.name_of(path)
        # A list that has one element now may well have two later.
        if terms.is_number(value) and (name in wanted or not isinstance(value, list | tuple)):
            play.numbers.setdefault(path, []).append(terms.amount_of(name, value))
        else:
            play.others.setdefault(name, value)


def episode_lengths(stepping: Stepping) -> list[int]:
    """Of some episodes that random actions finished."""
    rows = np.zeros(1, stepping.row)
    keys = streams.keys(0, "trial", np.arange(TIMED_EPISODES)).tolist()
    lengths: list[int] = []
    age = 0
    with closing(stepping.open(rows, None)) as session:
        for action in dynamics.random_actions(stepping.spaces, TIMED_STEPS):
            if age == 0:
                session.ask(RESET, 0, keys[len(lengths)])
            rows["action"][0] = action
            age += 1
            if session.ask(STEP, 0, 0) != GOES_ON:
                lengths.append(age)
                age = 0
            if len(lengths) == TIMED_EPISODES:
                break
    return lengths
