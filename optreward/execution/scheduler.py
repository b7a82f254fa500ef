"""Getting candidates scored: recall what is stored, split the rest into units, and gather."""

import functools
import itertools
import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from optreward.core.arrays import Arrays, Flags, Floats, Integers
from optreward.core.devices import Width
from optreward.estimation.goals import Goal
from optreward.execution.dispatcher import Dispatcher, Work
from optreward.execution.encoder import Encoding
from optreward.execution.interface import Executor, cards_of
from optreward.execution.progress import Meter
from optreward.execution.scheduling import Scheduling
from optreward.execution.spot_check import Relived, check_recalled
from optreward.problems.digests import Averaged, Digest
from optreward.problems.interface import Problem, Reply, Unit, gaps, width_of
from optreward.runs.parts import Parts
from optreward.searches.interface import Arrived, Proposal

UNIT_STEPS = 60_000_000  # about a quarter of a second, which Ctrl-C may have to wait for
MAX_UNIT_LIFETIMES = 1 << 15
UNITS_A_ROUND = 4  # for each worker, so that all finish at about the same time
UNIT_OVERHEAD = 300_000  # steps that take as long as the driver's own work on a unit
WORKERS_AT_EASE = 50  # with more, units grow in proportion, so that no more arrive a second
MAX_BYTES_IN_FLIGHT = 256_000_000
SWAMPING = 256  # workers, from which a driver leaves to them all that it can
BYTES_A_WORKER = 1 << 20  # more in flight, for each: two of the largest units


_TOLD = {"fitness", "scored"}


def unit_steps(executor: Executor) -> int:
    return UNIT_STEPS * max(executor.workers, WORKERS_AT_EASE) // WORKERS_AT_EASE


def units_in(steps: int, workers: int) -> int:
    """The number of units in which a round of so many steps ends soonest.

    Each one more costs the driver its overhead, and shortens the wait for the last to finish.
    """
    best = 1 + math.isqrt(steps * (workers - 1) // (2 * workers * UNIT_OVERHEAD))
    return best if best < workers else workers * min(best // workers, UNITS_A_ROUND)


def _tiles_for_cards(
    rows: Integers, columns: range, width: Width, cards: int
) -> Iterator[tuple[Integers, range]]:
    """Even ones, as few as give each card one. They are tall, as a lifetime's jobs share edges."""
    cells = len(rows) * len(columns)
    size = min(width.most, max(width.fewest, math.ceil(cells / cards)))
    for some_rows in np.array_split(rows, math.ceil(len(rows) / size)):
        count = math.ceil(len(columns) / (size // len(some_rows)))
        ends = np.arange(count + 1) * len(columns) // count
        for left, right in itertools.pairwise(ends.tolist()):
            yield some_rows, columns[left:right]


@dataclass
class _Request:
    """The results of one unit that was asked for, as far as they are known."""

    problem: Problem
    unit: Unit
    arrays: Arrays
    known: Flags  # [candidate, lifetime]
    waiting: int = 0
    """The number of its tiles that have not ended."""

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.arrays.values())


@dataclass
class _Tile:
    """The part of a request that one worker has, and the steps that it has taken."""

    request: _Request
    unit: Unit
    rows: Integers
    columns: range
    steps: int = 0


class Scheduler(Scheduling):
    """For cheap lifetimes, of which a unit holds many."""

    def __init__(
        self,
        executor: Executor,
        parts: Parts,
        meter: Meter,
        relived: Relived | None = None,
        measures: Sequence[str] = (),
    ) -> None:
        super().__init__(executor, meter)
        self.measures = measures
        self.parts = parts
        self.relived = relived
        self._dispatcher = Dispatcher(executor, self._after_waiting)
        self._checked_purposes: set[str] = set()
        self._runners: dict[int, Encoding] = {}
        self._requests: deque[_Request] = deque()
        self._unrequested: deque[tuple[Problem, Unit]] = deque()
        """These two have what `score` has yet to answer."""

    def flush(self) -> None:
        self.parts.flush()

    def measures_of(self, arrays: Arrays) -> dict[str, Floats]:
        if "scored" not in arrays:
            return {}
        scored = np.where(np.isnan(arrays["fitness"][..., None]), np.nan, arrays["scored"])
        return dict(zip(self.measures, np.moveaxis(scored, -1, 0), strict=False))

    def prefers_digests(self, units: Sequence[Unit]) -> bool:
        return self.executor.workers >= SWAMPING and not any(map(self.parts.has_some_of, units))

    def score(self, problem: Problem, units: Sequence[Unit]) -> Iterator[Arrays]:
        total = sum(len(unit.candidates) * len(unit.lifetimes) for unit in units)
        if self.variant:
            units = [replace(unit, variant=unit.variant + self.variant) for unit in units]
        self._unrequested = deque((problem, unit) for unit in units)
        requests = self._requests = deque()
        held_bytes = 0
        while self._unrequested:
            request = self._recalled(*self._unrequested.popleft())
            requests.append(request)
            self._start_the_rest(request, total)
            held_bytes += request.nbytes
            most_bytes = MAX_BYTES_IN_FLIGHT + BYTES_A_WORKER * self.executor.workers
            while requests and (held_bytes > most_bytes or not requests[0].waiting):
                held_bytes -= requests[0].nbytes
                yield self._first_completed()
        while requests:
            yield self._first_completed()

    def _first_completed(self) -> Arrays:
        request = self._requests[0]
        self._dispatcher.wait_until(lambda: request.waiting == 0)
        self._requests.popleft()
        self._count(request)
        self.meet_measures(self.measures_of(request.arrays))
        return request.arrays

    def _count(self, request: _Request) -> None:
        problem = request.problem
        self.steps += int(request.arrays["steps"].sum())
        if not isinstance(problem, Digest):
            self.lifetimes += int(request.known.sum())
            return
        is_known = request.known[:, 0]
        lifetimes = problem.lifetimes_in(request.arrays["fitness"][is_known])
        self.lifetimes += lifetimes
        unforeseen = lifetimes - int(is_known.sum()) * problem.each
        self.meter.advance(skipped=unforeseen * problem.problem.steps)

    def arrived(self, goal: Goal | None) -> list[Arrived]:
        return [each for request in self._requests for each in self._arrived_of(request, goal)]

    def _arrived_of(self, request: _Request, goal: Goal | None) -> Iterator[Arrived]:
        """First the candidates that have all their lifetimes."""
        is_whole = np.asarray(request.known.all(axis=1))
        pieces = [(np.flatnonzero(is_whole), range(request.known.shape[1]))]
        pieces += gaps(~request.known | is_whole[:, None])
        for rows, columns in pieces:
            if not len(rows):
                continue
            cells = rows, slice(columns.start, columns.stop)
            told = {key: request.arrays[key][cells] for key in request.arrays.keys() & _TOLD}
            part = request.unit.part(rows, columns)
            problem = request.problem
            lifetimes = problem.lifetimes if isinstance(problem, Averaged) else part.lifetimes
            yield Arrived(Proposal(part.candidates, lifetimes), self.as_results(told, goal))

    def give_up_the_round(self, goal: Goal | None) -> list[Arrived]:
        self._dispatcher.drop_pending()
        while self._unrequested and self.parts.has_some_of(self._unrequested[0][1]):
            self._requests.append(self._recalled(*self._unrequested.popleft()))
        arrived = self.arrived(goal)
        while self._requests:
            self._count(self._requests.popleft())
        return arrived

    def _recalled(self, problem: Problem, unit: Unit) -> _Request:
        arrays = problem.blank(unit)
        known = self.parts.recall(unit, arrays)
        request = _Request(problem, unit, arrays, known)
        if self.relived and known.any() and unit.purpose not in self._checked_purposes:
            self._checked_purposes.add(unit.purpose)
            check_recalled(self.relived, problem, unit, request.arrays["fitness"], known)
        self.meter.advance(skipped=int(known.sum()) * problem.steps)
        return request

    def _start_the_rest(self, request: _Request, total: int) -> None:
        if request.known.all():
            return
        self.ending.check()
        problem = request.problem
        unit = request.unit
        known = request.known.copy()
        for part, saved in list(self.parts.checkpoints.within(unit, known)):
            self.meter.advance(skipped=saved.steps)
            self._start(_Tile(request, part, saved.rows, saved.columns, saved.steps), saved.state)
        for rows, columns in gaps(known):
            for tile_rows, tile_columns in self._tiles(problem, rows, columns, total):
                part = unit.part(tile_rows, tile_columns)
                self._start(_Tile(request, part, tile_rows, tile_columns))

    def _start(self, tile: _Tile, state: Any = None) -> None:
        tile.request.waiting += 1
        unit = replace(tile.unit, state=state)
        # A unit that is a little longer than planned then still ends in one call.
        self._dispatcher.submit(self._work(tile, unit, 2 * unit_steps(self.executor)))

    def _work(self, tile: _Tile, unit: Unit, steps: int) -> Work:
        problem = tile.request.problem
        runner = self._runners.setdefault(id(problem), Encoding(problem))
        return Work(runner, unit, steps, functools.partial(self._on_reply, tile))

    def _tiles(
        self, problem: Problem, rows: Integers, columns: range, total: int
    ) -> Iterator[tuple[Integers, range]]:
        """Units that fill the lanes, are short, and share `total` lifetimes among all workers."""
        width = width_of(problem)
        if width and len(rows) * len(columns) >= width.fewest:
            yield from _tiles_for_cards(rows, columns, width, cards_of(self.executor))
            return
        lanes = problem.lanes
        workers = self.executor.workers or WORKERS_AT_EASE  # If there are none, some may yet join.
        share = math.ceil(total / units_in(total * problem.cost, workers) / lanes)
        most = min(unit_steps(self.executor) // problem.cost, MAX_UNIT_LIFETIMES) // lanes
        size = lanes * max(1, min(share, most))
        across = min(len(columns), size // min(len(rows), lanes))
        height = max(lanes, size // across // lanes * lanes)
        if most < share:  # A few more rows in each cost less than a unit for what is left over.
            height = math.ceil(len(rows) / max(1, round(len(rows) / height)) / lanes) * lanes
        for top in range(0, len(rows), height):
            for left in range(0, len(columns), across):
                yield rows[top : top + height], columns[left : left + across]

    def _on_reply(self, tile: _Tile, reply: Reply) -> Work | None:
        tile.steps += reply.steps
        unlived = 0
        if reply.arrays is not None:
            self._store(tile, reply.arrays, reply.part)
            lived = reply.arrays["steps"]  # Worlds that die out are shorter than planned.
            unlived = lived.size * tile.request.problem.steps - int(lived.sum())
        if reply.continuation is not None:
            self.parts.checkpoints.note(tile.unit, reply.continuation.state, tile.steps)
        self.meter.note(reply.card_work)
        self.meter.advance(reply.steps, skipped=unlived)
        if reply.continuation is None:
            tile.request.waiting -= 1
            return None
        return self._work(tile, reply.continuation, unit_steps(self.executor))

    def _store(self, tile: _Tile, arrays: Arrays, encoded: bytes | None) -> None:
        cells = tile.rows, slice(tile.columns.start, tile.columns.stop)
        for name, array in arrays.items():
            tile.request.arrays[name][cells] = array
        tile.request.known[cells] = True
        self.parts.add(tile.unit, arrays, encoded)
        self.parts.checkpoints.drop(tile.unit)

    def _after_waiting(self) -> None:
        self.parts.flush_if_due()
        self.meter.advance()
        if any(request.waiting for request in self._requests):
            self.ending.check()
