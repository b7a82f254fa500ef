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
        look(rows := as_arrays(piece()))
        rows = {name: rows[name] for name in kept}
        deaths = rows["died"][rows["died"] != NOBODY]
        held = {name: np.append(held.get(name, own[:0]), own) for name, own in rows.items()}
        # Those not yet read died, and so were born, no later than these.
        if len(deaths) and not log.is_one_piece:
            order = held["id"].argsort(kind="stable")
            older = np.count_nonzero(held["born"] <= deaths.min())
            yield {name: own[order[older:]] for name, own in held.items()}
            held = {name: own[order[:older]] for name, own in held.items()}
    yield {name: own[held["id"].argsort()] for name, own in held.items()}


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
    flags = [f"{gene}_from_mate" for gene in lines if gene]
    columns = [
        "parent",
        *(["mate", *flags] if flags else []),
        *(name for own in lines.values() for name in own),
    ]
    wanted = dict.fromkeys(lines, agent)
    found: dict[str | None, list[pd.DataFrame]] = {gene: [] for gene in lines}
    for rows in youngest_first(log, columns):
        if not len(ids := rows["id"]):
            continue
        for gene, own in lines.items():
            donors, place, line = rows["parent"], places_in(ids), []
            if gene:
                donors = np.where(rows[f"{gene}_from_mate"], rows["mate"], donors)
            while 0 <= (at := place(wanted[gene])) < len(ids) and ids.item(at) == wanted[gene]:
                line.append(at)
                wanted[gene] = donors.item(at)
            if line:
                found[gene].append(pd.DataFrame({name: rows[name][line[::-1]] for name in own}))
        if agent != NOBODY and set(wanted.values()) == {NOBODY}:
            return {gene: pd.concat(own[::-1], ignore_index=True) for gene, own in found.items()}
    raise InputError(f"{log.name} has no individual with the id {agent}.")


def last_step(log: Log) -> int:
    if log.steps is not None:
        return log.steps
    pieces = (as_arrays(piece()) for piece in log.pieces(["born", "died"]))
    return max(int(column.max(initial=0)) for rows in pieces for column in rows.values())


def ancestry(log: Log) -> Ancestry:
    """Each individual hands its parent the number of its descendants alive at each sampled step."""
    check_parents(log)
    last = last_step(log)
    early = np.geomspace(1, max(last, 1), SAMPLES)  # Most founders' lines end soon.
    steps = np.unique(np.append(np.linspace(0, last, SAMPLES + 1), early).round().clip(0, last))
    steps = steps.astype(np.int64)
    changes = np.zeros(len(steps) + 1, np.int64)

    def spans(rows: Rows) -> tuple[NDArray[Any], NDArray[Any]]:
        ends = np.where(rows["died"] == NOBODY, len(steps), steps.searchsorted(rows["died"]))
        return steps.searchsorted(rows["born"]), ends

    def count(rows: Rows) -> None:
        starts, ends = (np.bincount(each, minlength=len(changes)) for each in spans(rows))
        changes[:] += starts - ends

    carried: dict[int, NDArray[np.int32]] = {}
    founders: dict[int, NDArray[np.int32]] = {}
    common: dict[int, tuple[int, int, int]] = {}
    generations = np.zeros(len(steps))
    for rows in youngest_first(log, ["parent", "generation"], count):
        if not len(rows["id"]):
            continue
        alive, first, (starts, ends) = changes.cumsum()[:-1], int(rows["id"][0]), spans(rows)
        unmet = np.where(alive > 0, alive, -1)
        unmet[list(common)] = -1
        for at in np.flatnonzero(starts < ends).tolist():
            own = carried.setdefault(rows["id"].item(at), np.zeros(len(steps), np.int32))
            own[starts[at] : ends[at]] += 1
            generations[starts[at] : ends[at]] += rows["generation"][at]
        queue = sorted(-agent for agent in carried if agent >= first)
        place = places_in(rows["id"])
        while queue:
            agent = -heapq.heappop(queue)
            own, at = carried.pop(agent), place(agent)
            for sample in (own == unmet).nonzero()[0].tolist():
                common[sample] = agent, rows["born"].item(at), rows["generation"].item(at)
                unmet[sample] = -1
            if (parent := rows["parent"].item(at)) == NOBODY:
                founders[agent] = own
            elif parent in carried:
                carried[parent] += own
            else:
                carried[parent] = own
                if parent >= first:
                    heapq.heappush(queue, -parent)
    return _tables(steps, changes.cumsum()[:-1], generations, founders, common)


def _tables(
    steps: NDArray[np.int64],
    alive: NDArray[np.int64],
    generations: NDArray[np.float64],
    founders: dict[int, NDArray[np.int32]],
    common: dict[int, tuple[int, int, int]],
) -> Ancestry:
    ids = np.array(sorted(founders), np.int64)
    descendants = np.array([founders[each] for each in ids]).reshape(len(ids), len(steps)).T
    samples, lines = descendants.nonzero()
    shares = {
        "step": steps[samples],
        "founder": ids[lines],
        "descendants": descendants[samples, lines],
        "share": descendants[samples, lines] / alive[samples],
    }
    met = pd.DataFrame(list(common.values()), list(common), ["id", "born", "generation"], "Int64")
    met = met.reindex(range(len(steps)))
    ancestors = {
        "step": steps,
        "alive": alive,
        "founders": np.count_nonzero(descendants, axis=1),
        "ancestor": met["id"],
        "steps_back": steps - met["born"],
        "generations_back": (generations / np.maximum(alive, 1) - met["generation"]).astype(float),
    }
    return Ancestry(pd.DataFrame(ancestors)[alive > 0], pd.DataFrame(shares))
