"""Gene dropping (MacCluer et al. 1986): what drift alone does to a gene on one log's pedigree.

Each *draw* sends an imaginary gene down the pedigree that really happened. The founders get the
real gene's values in a random order. Each child takes it from its mate with the chance of
crossover, and then mutates. Its *shift* is the survivors' mean less the founders'.

That is worked out from the end. Each survivor's copy is a *line* that climbs to the parent or the
mate, and lines that meet become one, with their weights added. A shift is then the weighted sum of
the mutations on the lines and of the founders that they reach. Lines soon merge, so most of a log
is never visited, and memory follows the number of survivors.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.analysis.ancestry import Rows, youngest_first
from optreward.analysis.logs import NOBODY, Heredity, Log
from optreward.core.arrays import Floats
from optreward.numerics import streams
from optreward.numerics.kernels import Kernel
from optreward.numerics.mutations import student
from optreward.numerics.streams import HALF, draw, fraction

MAX_LINES = 4_000_000  # at once. With more, the draws take several passes.
INHERITANCE, MUTATION, DEAL = range(3)  # slots of a random stream

LINE = np.dtype([("at", "i8"), ("draw", "i4"), ("copies", "i4"), ("next", "i8")])
"""`at` is an individual's id. `next` is another line that has reached it, or NOBODY."""


class Dropped(NamedTuple):
    genes: list[str]
    shifts: Floats  # [gene]
    nulls: Floats  # [gene, draw]


def _climb(
    first: int,
    parents: NDArray[np.int64],
    mates: NDArray[np.int64],
    lines: NDArray[Any],
    latest: NDArray[np.int64],  # [individual] the last line to reach it
    met: NDArray[np.int64],  # [draw] the line that the next of this draw would join
    mutations: Floats,  # [draw] their sum over all the survivors' copies
    key: Any,
    law: tuple[float, float, float],
    first_draw: int,
) -> None:
    """Take lines through the individuals from id `first` on, to a founder or an earlier id.

    One that joins another is left with no copies.
    """
    crossover, mutation, degrees = law
    for number in range(len(lines)):
        if lines[number].at >= first:
            lines[number].next, latest[lines[number].at - first] = (
                latest[lines[number].at - first],
                number,
            )
    for at in range(len(parents) - 1, -1, -1):
        number = latest[at]
        while number != NOBODY:
            line = lines[number]
            if met[line.draw] == NOBODY:
                met[line.draw] = number
            else:
                lines[met[line.draw]].copies += line.copies
                line.copies = 0
            number = line.next
        number = latest[at]
        while number != NOBODY:
            line, own = lines[number], number
            number, met[line.draw] = line.next, NOBODY
            if not line.copies or parents[at] == NOBODY:
                continue
            stream = draw(key, first + at, INHERITANCE)
            bits = draw(stream, first_draw + line.draw, INHERITANCE)
            if fraction(bits >> HALF) < mutation:
                size = student(draw(stream, first_draw + line.draw, MUTATION), degrees)
                mutations[line.draw] += line.copies * size
            line.at = (
                mates[at] if mates[at] != NOBODY and fraction(bits) < crossover else parents[at]
            )
            if line.at >= first:
                line.next, latest[line.at - first] = latest[line.at - first], own


climb = Kernel(_climb)


def drop(log: Log, draws: int) -> Dropped | None:
    """For each logged gene, its shift and those of so many draws. None if no one survived."""
    heredity = log.heredity
    assert heredity
    if not heredity.survivors:
        return None
    size = max(1, MAX_LINES // max(heredity.survivors, heredity.founders))
    parts = [_drop(log, heredity, range(draws)[at : at + size]) for at in range(0, draws, size)]
    return parts[0]._replace(nulls=np.hstack([part.nulls for part in parts]))


def _drop(log: Log, heredity: Heredity, draws: range) -> Dropped:
    genes, key = list(heredity.mutation_sds), np.uint64(heredity.key)
    law = float(heredity.crossover), float(heredity.mutation), float(heredity.degrees)
    lines, mutations = np.zeros(0, LINE), np.zeros(len(draws))
    founders, ends = np.zeros((heredity.founders, len(genes))), np.zeros(len(genes))

    def look(rows: Rows) -> None:
        starting, lasting = (np.flatnonzero(rows[name] == NOBODY) for name in ("parent", "died"))
        for at, gene in enumerate(genes):
            founders[rows["id"][starting], at] = rows[gene][starting]
            ends[at] += rows[gene][lasting].sum(dtype=float)

    for rows in youngest_first(log, ["parent", "mate"], look, genes):
        if not len(ids := rows["id"]):
            continue
        survivors = ids[rows["died"] == NOBODY]
        new = np.ones((len(survivors), len(draws)), LINE)
        new["at"], new["draw"] = survivors[:, None], np.arange(len(draws))
        lines = np.append(lines, new)
        empty = np.full(len(ids), NOBODY), np.full(len(draws), NOBODY)
        pedigree = int(ids[0]), rows["parent"], rows["mate"]
        climb(*pedigree, lines, *empty, mutations, key, law, draws.start)
        lines = lines[lines["copies"] > 0]

    deals = streams.draws(streams.draws(key, draws, DEAL)[:, None], np.arange(len(founders)), DEAL)
    dealt = deals.argsort(axis=1)[lines["draw"], lines["at"]]
    sums = [
        np.bincount(lines["draw"], lines["copies"] * own[dealt], len(draws)) for own in founders.T
    ]
    sds = np.array(list(heredity.mutation_sds.values()))
    nulls, start = (sums + sds[:, None] * mutations) / heredity.survivors, founders.mean(axis=0)
    return Dropped(genes, ends / heredity.survivors - start, nulls - start[:, None])
