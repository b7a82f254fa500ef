"""The workers' part of a large race: blocks of candidates, raced against leaders that are given.

A row of these digests is the number of a block of places in the shuffled grid. What becomes of a
block depends only on it and on the leaders, so a worker may race any number of blocks together.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from optreward.core.arrays import Arrays, Flags, Floats, Integers
from optreward.core.hashes import short_hash
from optreward.problems.digests import MIN_COST, Digest
from optreward.problems.interface import Reply, Unit, reply_to
from optreward.problems.pieces import Piece, Progress, blocks, work_through
from optreward.rewards.grid import Shuffled
from optreward.searches.margins import Margins, best_few
from optreward.searches.rounds import stretches

FIELDS = np.dtype(
    [
        (name, float)
        for name in ("place", "n", "score", "raced", "diverged", "lifetimes", "least", "most")
    ]
)
"""Of a block: its best candidate, with the lifetimes behind that one's score, and then its totals.

The place is -1 where the block has no such candidate."""

MOST_EACH = 8
"""Only so many of a block go on that they would have lived this many lifetimes for each of it."""

TOGETHER = 16  # blocks, whose few survivors then fill the lanes
TOGETHER_COST = 2_000_000_000  # or as many as take so long, a few seconds


def as_records(results: Floats) -> Any:
    """`results[row, 0, field]`, with fields by name."""
    return results.view(FIELDS)[:, 0, 0]


def staying(block: int, lifetimes: int) -> int:
    """The most candidates of a block that go on to so many lifetimes."""
    return min(block, max(1, block * MOST_EACH // lifetimes))


@dataclass(frozen=True)
class _OfBlocks(Digest):
    shuffled: Shuffled
    block: int
    """The places in one."""
    margins: Margins

    fields = len(FIELDS.descr)

    def lifetimes_in(self, results: Floats) -> int:
        return int(as_records(results)["lifetimes"].sum())

    def ends_in(self, results: Floats) -> Floats:
        records = as_records(results)
        return np.append(records["least"], records["most"])

    def blank(self, unit: Unit) -> Arrays:
        arrays = super().blank(unit)
        records = as_records(arrays["fitness"])
        records["place"] = -1
        records["least"] = np.nan
        records["most"] = np.nan
        return arrays

    def _named(self, what: str, *facts: Any) -> str:
        grid = self.shuffled.grid
        layout = grid.groups, grid.values, grid.order, self.shuffled.start, self.block
        content = repr((layout, facts)).encode() + grid.settings.tobytes()
        return f"{self.margins.deal.purpose}, {what} {short_hash(content)}"

    def _places(self, numbers: Integers) -> Integers:
        return self.shuffled.allowed(
            (numbers[:, None] * self.block + np.arange(self.block)).ravel()
        )

    def _live(self, places: Integers, lifetimes: range, allowance: int, state: Any) -> Progress:
        candidates = self.shuffled.candidates(places)
        unit = Unit(candidates, self.margins.deal.purpose, lifetimes, state=state)
        reply = self.problem.run(unit, max(allowance, 1))
        spent = reply.steps * max(self.problem.cost, MIN_COST) // self.problem.steps
        return Progress(
            reply.steps, spent, reply.arrays, reply.continuation and reply.continuation.state
        )


def _count(arrays: Arrays, rows: Integers, lived: Arrays) -> Flags:
    """Add lifetimes to the totals of their candidates' rows. Gives which did not diverge."""
    records = as_records(arrays["fitness"])
    fitness = lived["fitness"]
    is_sound = ~np.isnan(fitness).any(axis=1)
    np.add.at(arrays["steps"][:, 0], rows, lived["steps"].sum(axis=1))
    np.add.at(records["lifetimes"], rows, fitness.shape[1])
    np.add.at(records["diverged"], rows, ~is_sound)
    np.fmin.at(records["least"], rows, np.fmin.reduce(fitness, axis=1))
    np.fmax.at(records["most"], rows, np.fmax.reduce(fitness, axis=1))
    return np.asarray(is_sound)


class _Field(NamedTuple):
    """The candidates that are still in."""

    places: Integers
    rows: Integers
    """Of their blocks, in the unit."""
    fitness: Floats  # [candidate, lifetime], in the order in which those were lived

    def take(self, kept: Any) -> "_Field":
        return _Field(self.places[kept], self.rows[kept], self.fitness[kept])


@dataclass(frozen=True)
class Heats(_OfBlocks):
    """A block's best is the one that lasted longest, at least the first round, with its mean."""

    leaders: Floats  # [candidate, lifetime], the best first
    order: list[int]
    """In which the lifetimes are lived."""
    stops: list[int]
    """After so many of them, candidates are dropped."""
    first_round: int
    expected: int
    """Lifetimes for a block."""

    @property
    def each(self) -> int:
        return self.expected

    @property
    def lanes(self) -> int:
        return min(max(TOGETHER_COST // self.cost, 1), TOGETHER)

    @property
    def name(self) -> str:
        leaders = short_hash(self.leaders.tobytes())
        return self._named("heats", leaders, self.order, self.stops, self.margins.risk)

    @cached_property
    def _legs(self) -> list[range]:
        """The runs of consecutive lifetimes, none of which passes a stop."""
        steps = np.split(np.array(self.order), self.stops[:-1])
        return [leg for step in steps for leg in stretches(step)]

    def run(self, unit: Unit, steps: int) -> Reply:
        done, field, earlier, inner = unit.state or self._start(unit)
        field = _Field(*field)
        arrays = {name: array.copy() for name, array in earlier.items()}  # It may be run twice.
        simulated = 0
        spent = 0
        for number, leg in enumerate(self._legs[done:], done):
            if not len(field.places):
                break
            if spent >= steps:
                state = number, tuple(field), arrays, None
                return reply_to(unit, Progress(simulated, spent, state=state))
            progress = self._live(field.places, leg, steps - spent, inner)
            inner = None
            simulated += progress.steps
            spent += progress.spent
            if progress.arrays is None:
                state = number, tuple(field), arrays, progress.state
                return reply_to(unit, Progress(simulated, spent, state=state))
            is_sound = _count(arrays, field.rows, progress.arrays)
            fitness = np.hstack([field.fitness, progress.arrays["fitness"]])
            field = field._replace(fitness=fitness).take(is_sound)
            if fitness.shape[1] in self.stops and len(field.places):
                field = self._judged(field, as_records(arrays["fitness"]))
        return Reply(simulated, arrays)

    def _start(self, unit: Unit) -> tuple[int, _Field, Arrays, None]:
        numbers = unit.candidates[:, 0].astype(np.int64)
        places = self._places(numbers)
        rows = numbers.searchsorted(places // self.block)
        arrays = self.blank(unit)
        as_records(arrays["fitness"])["raced"] = np.bincount(rows, minlength=len(numbers))
        return 0, _Field(places, rows, np.zeros((len(places), 0))), arrays, None

    def _judged(self, field: _Field, records: Any) -> _Field:
        """Note each block's best, and give those that go on."""
        count = field.fitness.shape[1]
        lived = self.order[:count]
        size = max(count, self.first_round)
        shares = self.margins.shares(size)[lived]
        scores = (field.fitness * shares).sum(axis=1)
        order = np.lexsort((field.places, -scores, field.rows))
        field = field.take(order)
        scores = scores[order]
        if count >= self.first_round:
            rows, firsts = np.unique(field.rows, return_index=True)
            records["place"][rows] = field.places[firsts]
            records["n"][rows] = count
            records["score"][rows] = scores[firsts]
        if count == self.stops[-1]:
            return field

        if len(self.leaders):
            field = field.take(self._are_close(field.fitness, scores, lived, size))
        ranks = np.arange(len(field.rows)) - field.rows.searchsorted(field.rows)
        return field.take(ranks < staying(self.block, self.stops[self.stops.index(count) + 1]))

    def _are_close(self, fitness: Floats, scores: Floats, lived: list[int], size: int) -> Flags:
        best = best_few(self.leaders[:, :size])
        if len(lived) < size:
            return self.margins.could_catch_up(fitness, scores, best, lived)
        gaps = (best[0] * self.margins.shares(size)).sum() - scores
        return ~self.margins.trail(fitness.take(np.argsort(lived), axis=1), gaps, best[0], best)


@dataclass(frozen=True)
class Spells(_OfBlocks):
    """For the audit: each block lives one of some stretches of lifetimes, in turn.

    Its best is the one with the highest score, which is that stretch's part of a mean.
    """

    lifetimes: int
    count: int
    """Of the stretches."""
    expected: int

    @property
    def each(self) -> int:
        return self.expected

    @property
    def name(self) -> str:
        return self._named("audit", self.lifetimes, self.count)

    def run(self, unit: Unit, steps: int) -> Reply:
        def work(piece: Piece, allowance: int, state: Any) -> Progress:
            return self._spell(
                replace(unit, candidates=unit.candidates[piece.rows]), allowance, state
            )

        pieces: Iterator[Piece] = blocks(np.arange(len(unit.candidates)), 1)
        return reply_to(unit, work_through(pieces, work, self.blank(unit), steps, unit.state))

    def _spell(self, unit: Unit, allowance: int, state: Any) -> Progress:
        numbers = unit.candidates[:, 0].astype(np.int64)
        places = self._places(numbers)
        arrays = self.blank(unit)
        if not len(places):
            return Progress(0, 0, arrays)
        stretch = stretch_of(int(numbers[0]), self.lifetimes, self.count)
        progress = self._live(places, stretch, allowance, state)
        if progress.arrays is None:
            return progress
        is_sound = _count(arrays, np.zeros(len(places), np.int64), progress.arrays)
        records = as_records(arrays["fitness"])
        records["raced"] = len(places)
        if is_sound.any():
            shares = self.margins.shares(self.lifetimes)[stretch.start : stretch.stop]
            parts_of_means = (progress.arrays["fitness"] * shares).sum(axis=1)
            best = np.nanargmax(parts_of_means)
            records["place"] = places[best]
            records["n"] = len(stretch)
            records["score"] = parts_of_means[best]
        return progress._replace(arrays=arrays)


def stretch_of(block: int, lifetimes: int, count: int) -> range:
    turn = block % count
    return range(turn * lifetimes // count, (turn + 1) * lifetimes // count)
