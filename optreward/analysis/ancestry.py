"""Who descends from whom, read from the end of a log to its start.

A parent is alive when its child is born. So, going back in time, only the rows of those then
alive have to be held, and memory follows the population, not the length of the log.
"""

import heapq
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from optreward.analysis.logs import NOBODY, Log, as_arrays
from optreward.core.arrays import Integers
from optreward.core.errors import InputError

SAMPLES = 20

Rows = Mapping[str, NDArray[Any]]


class Ancestry(NamedTuple):
    common_ancestors: pd.DataFrame
    """For each `step`: those `alive`, the `founders` whose lines they are on, and their latest
    common `ancestor`, with the steps and generations back to its birth. Null if there is none."""
    founders: pd.DataFrame
    """step, founder, its living `descendants` (itself included), and their `share` of all."""


def youngest_first(
    log: Log,
    columns: Sequence[str],
    look: Callable[[Rows], None] = lambda rows: None,
    looked_at: Sequence[str] = (),
) -> Iterator[Rows]:
    """Runs of ids, each in rising order. `look` sees every row as it is read, with more columns."""
    held: Rows = {}
    kept = list(dict.fromkeys(["id", "born", "died", *columns]))
    for piece in log.pieces(list(dict.fromkeys([*kept, *looked_at])), backwards=True):
        rows = as_arrays(piece())
        look(rows)
        if held:
            held = {name: np.append(held[name], rows[name]) for name in kept}
        else:
            held = {name: rows[name] for name in kept}
        # Those not yet read died, and so were born, no later than these died.
        deaths = rows["died"][rows["died"] != NOBODY]
        if len(deaths) and not log.is_one_piece:
            order = held["id"].argsort(kind="stable")
            older = np.count_nonzero(held["born"] <= deaths.min())
            yield _taken(held, order[older:])
            held = _taken(held, order[:older])
    yield _taken(held, held["id"].argsort())


def _taken(rows: Rows, places: NDArray[np.intp]) -> Rows:
    return {name: column[places] for name, column in rows.items()}


def places_in(ids: NDArray[Any]) -> Callable[[int], int]:
    """Where each of some rising ids stands among them."""
    first = ids.item(0)
    if ids.item(-1) - first == len(ids) - 1:
        return lambda agent: agent - first
    return lambda agent: int(ids.searchsorted(agent))


def check_parents(log: Log) -> None:
    if "parent" not in log.columns:
        raise InputError(
            f"{log.source} names no parents, so it has no ancestry. That needs a run folder, "
            "or a file in the ALife format."
        )


def lines_of_descent(
    log: Log, agent: int, lines: Mapping[str | None, Sequence[str]]
) -> dict[str | None, pd.DataFrame]:
    """Some columns of an agent's ancestors, from the founder down to the agent itself.

    The line of None goes through parents. That of a gene goes through whoever passed it on.
    """
    check_parents(log)
    needed = ["parent"]
    for gene, columns in lines.items():
        if gene:
            needed += ["mate", f"{gene}_from_mate"]
        needed += columns
    reached = dict.fromkeys(lines, agent)
    stretches: dict[str | None, list[pd.DataFrame]] = {gene: [] for gene in lines}
    for rows in youngest_first(log, needed):
        if not len(rows["id"]):
            continue
        for gene, columns in lines.items():
            places, reached[gene] = _climb(rows, reached[gene], gene)
            if places:
                stretch = pd.DataFrame({name: rows[name][places[::-1]] for name in columns})
                stretches[gene].append(stretch)
        if agent != NOBODY and set(reached.values()) == {NOBODY}:
            return {gene: pd.concat(stretches[gene][::-1], ignore_index=True) for gene in lines}
    raise InputError(f"{log.name} has no individual with the id {agent}.")


def _climb(rows: Rows, agent: int, gene: str | None) -> tuple[list[int], int]:
    """The places of an agent and its ancestors among some rows, and the first one beyond them."""
    ids = rows["id"]
    donors = rows["parent"]
    if gene:
        donors = np.where(rows[f"{gene}_from_mate"], rows["mate"], donors)
    place_of = places_in(ids)
    places: list[int] = []
    while True:
        place = place_of(agent)
        if not 0 <= place < len(ids) or ids.item(place) != agent:
            return places, agent
        places.append(place)
        agent = donors.item(place)


def last_step(log: Log) -> int:
    if log.steps is not None:
        return log.steps
    pieces = (as_arrays(piece()) for piece in log.pieces(["born", "died"]))
    return max(int(column.max(initial=0)) for rows in pieces for column in rows.values())


def ancestry(log: Log) -> Ancestry:
    check_parents(log)
    descendants = _Descendants(_sampled_steps(last_step(log)))
    for rows in youngest_first(log, ["parent", "generation"], look=descendants.count_lives):
        if len(rows["id"]):
            descendants.hand_up(rows)
    return descendants.tables()


def _sampled_steps(last: int) -> Integers:
    even = np.linspace(0, last, SAMPLES + 1)
    early = np.geomspace(1, max(last, 1), SAMPLES)  # Most founders' lines end soon.
    return np.unique(np.append(even, early).round().clip(0, last)).astype(np.int64)


class _Descendants:
    """Each individual hands its parent the number of its descendants alive at each sampled step."""

    def __init__(self, steps: Integers) -> None:
        self.steps = steps
        self.changes = np.zeros(len(steps) + 1, np.int64)  # in the number alive, at each sample
        self.generations = np.zeros(len(steps))  # summed over those alive
        self.carried: dict[int, NDArray[np.int32]] = {}  # by id, its descendants at each sample
        self.founders: dict[int, NDArray[np.int32]] = {}
        self.common: dict[int, tuple[int, int, int]] = {}  # by sample: id, born and generation

    @property
    def alive(self) -> Integers:
        return self.changes.cumsum()[:-1]

    def _spans(self, rows: Rows) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The first sample at which each individual is alive, and the first after its death."""
        died = rows["died"]
        ends = np.where(died == NOBODY, len(self.steps), self.steps.searchsorted(died))
        return self.steps.searchsorted(rows["born"]), ends

    def count_lives(self, rows: Rows) -> None:
        starts, ends = self._spans(rows)
        self.changes += np.bincount(starts, minlength=len(self.changes))
        self.changes -= np.bincount(ends, minlength=len(self.changes))

    def hand_up(self, rows: Rows) -> None:
        """Take a run of ids from the youngest to the oldest."""
        self._add_selves(rows)
        # How many descendants make a common ancestor, at each sample that still lacks one.
        needed = np.where(self.alive > 0, self.alive, -1)
        needed[list(self.common)] = -1
        first = int(rows["id"][0])
        place_of = places_in(rows["id"])
        queue = sorted(-agent for agent in self.carried if agent >= first)
        while queue:
            agent = -heapq.heappop(queue)
            place = place_of(agent)
            counts = self.carried.pop(agent)
            for sample in (counts == needed).nonzero()[0].tolist():
                born = rows["born"].item(place)
                self.common[sample] = agent, born, rows["generation"].item(place)
                needed[sample] = -1
            parent = rows["parent"].item(place)
            if parent == NOBODY:
                self.founders[agent] = counts
            elif parent in self.carried:
                self.carried[parent] += counts
            else:
                self.carried[parent] = counts
                if parent >= first:
                    heapq.heappush(queue, -parent)

    def _add_selves(self, rows: Rows) -> None:
        """Each individual counts among its own descendants, while it is alive."""
        starts, ends = self._spans(rows)
        for place in np.flatnonzero(starts < ends).tolist():
            life = slice(starts[place], ends[place])
            nobody = np.zeros(len(self.steps), np.int32)
            self.carried.setdefault(rows["id"].item(place), nobody)[life] += 1
            self.generations[life] += rows["generation"][place]

    def tables(self) -> Ancestry:
        steps = self.steps
        alive = self.alive
        ids = np.array(sorted(self.founders), np.int64)
        by_founder = np.array([self.founders[founder] for founder in ids])
        descendants = by_founder.reshape(len(ids), len(steps)).T
        samples, lines = descendants.nonzero()
        shares = {
            "step": steps[samples],
            "founder": ids[lines],
            "descendants": descendants[samples, lines],
            "share": descendants[samples, lines] / alive[samples],
        }
        common = pd.DataFrame(
            list(self.common.values()),
            index=list(self.common),
            columns=["id", "born", "generation"],
            dtype="Int64",
        ).reindex(range(len(steps)))
        mean_generation = self.generations / np.maximum(alive, 1)
        ancestors = {
            "step": steps,
            "alive": alive,
            "founders": np.count_nonzero(descendants, axis=1),
            "ancestor": common["id"],
            "steps_back": steps - common["born"],
            "generations_back": (mean_generation - common["generation"]).astype(float),
        }
        return Ancestry(pd.DataFrame(ancestors)[alive > 0], pd.DataFrame(shares))
