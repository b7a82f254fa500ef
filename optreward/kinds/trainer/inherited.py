"""The trainings that an earlier release stored, as evidence for today's search.

A search that has changed would propose other candidates, and never ask for those trainings. They
stay the same however often the run resumes, so a search that begins with them goes the same way.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple, Self

import numpy as np

from optreward.core.arrays import Floats
from optreward.core.errors import InputError
from optreward.kinds.interface import CHOOSE, CONFIRM
from optreward.rewards.space import Space
from optreward.runs import upgrades
from optreward.runs.trainings import Record, key_of
from optreward.searches.interface import Lived, Scores


def is_inherited(record: Record) -> bool:
    return record.get(upgrades.KEY) != upgrades.RESULTS


class Inheritance(NamedTuple):
    choosing: tuple[Lived, ...] = ()
    confirming: tuple[Lived, ...] = ()

    @classmethod
    def of(cls, records: Iterable[Record], space: Space) -> Self:
        inherited = list(filter(is_inherited, records))
        return cls(
            choosing=tuple(_lifetimes(inherited, CHOOSE, space)),
            confirming=tuple(_lifetimes(inherited, CONFIRM, space)),
        )

    def with_its_pick_first(self, found: Scores) -> Scores:
        """For a search that has learned nothing new. Another pick would need more trainings."""
        confirmed = {lived.candidate.tobytes() for lived in self.confirming}
        is_behind = [found.candidates[row].tobytes() not in confirmed for row in found.ranking]
        return found._replace(ranking=found.ranking[np.argsort(is_behind, kind="stable")])


def _lifetimes(records: list[Record], purpose: str, space: Space) -> Iterator[Lived]:
    for record in records:
        if record["purpose"] != purpose:
            continue
        with suppress(KeyError, InputError):  # It is no candidate of this space.
            row = _row_of(record, space)
            (candidate,) = space.describe(row[None])
            if key_of(purpose, record["lifetime"], candidate) == record["key"]:  # It is no retry.
                yield Lived(row, record["lifetime"])


def _row_of(record: Record, space: Space) -> Floats:
    row = [record["reward"][term] for term in space.terms]
    for key in space.choices:
        row += space.encode(key, [space.checked(key, record["learner"][key])])
    return np.array(row, float)
