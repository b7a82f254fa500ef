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
from optreward.core.arrays import Floats, Integers
from optreward.numerics import streams
from optreward.numerics.kernels import Kernel, inlined
from optreward.numerics.mutations import student
from optreward.numerics.streams import HALF, draw, fraction

MAX_LINES = 4_000_000  # at once. With more, the draws take several passes.
INHERITANCE, MUTATION, DEAL = range(3)  # slots of a random stream

LINE = np.dtype([("at", "i8"), ("draw", "i4"), ("copies", "i4"), ("next", "i8")])
"""`at` is an individual's id. `next` is another line that has reached it, or NOBODY."""


Lines = NDArray[Any]
"""Records of the type `LINE`."""


class Dropped(NamedTuple):
    genes: list[str]
    shifts: Floats  # [gene]
    nulls: Floats  # [gene, draw]


@inlined
def _arrive(lines: Lines, number: int, latest: Integers, place: int) -> None:
    """Add a line to those that have reached the individual at `place`."""
    lines[number].next = latest[place]
    latest[place] = number


@inlined
def _merge(lines: Lines, number: int, first_of_draw: Integers) -> None:
    """Of the lines at one individual, listed from `number`, join those of the same draw."""
    while number != NOBODY:
        line = lines[number]
        if first_of_draw[line.draw] == NOBODY:
            first_of_draw[line.draw] = number
        else:
            lines[first_of_draw[line.draw]].copies += line.copies
            line.copies = 0
        number = line.next


def _climb(
    first_id: int,
    parents: Integers,  # [individual]
    mates: Integers,
    lines: Lines,
    latest: Integers,  # [individual] the last line to reach it
    first_of_draw: Integers,  # [draw] the line that the next of this draw would join
    mutations: Floats,  # [draw] their sum over all the survivors' copies
    key: np.uint64,
    law: tuple[float, float, float],
    first_draw: int,
) -> None:
    """Take lines through the individuals from `first_id` on, to a founder or an earlier id.

    A line that joins another is left with no copies.
    """
    crossover, mutation, degrees = law
    for number in range(len(lines)):
        if lines[number].at >= first_id:
            _arrive(lines, number, latest, lines[number].at - first_id)
    for child in range(len(parents) - 1, -1, -1):
        _merge(lines, latest[child], first_of_draw)
        following = latest[child]
        while following != NOBODY:
            number = following
            line = lines[number]
            following = line.next
            first_of_draw[line.draw] = NOBODY
            if not line.copies or parents[child] == NOBODY:
                continue
            stream = draw(key, first_id + child, INHERITANCE)
            bits = draw(stream, first_draw + line.draw, INHERITANCE)
            if fraction(bits >> HALF) < mutation:
                size = student(draw(stream, first_draw + line.draw, MUTATION), degrees)
                mutations[line.draw] += line.copies * size
            if mates[child] != NOBODY and fraction(bits) < crossover:
                line.at = mates[child]
            else:
                line.at = parents[child]
            if line.at >= first_id:
                _arrive(lines, number, latest, line.at - first_id)


climb = Kernel(_climb)


def drop(log: Log, draws: int) -> Dropped | None:
    """For each logged gene, its shift and those of so many draws. None if no one survived."""
    heredity = log.heredity
    assert heredity
    if not heredity.survivors:
        return None
    size = max(1, MAX_LINES // max(heredity.survivors, heredity.founders))
    passes = [range(first, min(first + size, draws)) for first in range(0, draws, size)]
    parts = [_drop(log, heredity, some_draws) for some_draws in passes]
    return parts[0]._replace(nulls=np.hstack([part.nulls for part in parts]))


def _drop(log: Log, heredity: Heredity, draws: range) -> Dropped:
    genes = list(heredity.mutation_sds)
    key = np.uint64(heredity.key)
    law = float(heredity.crossover), float(heredity.mutation), float(heredity.degrees)
    founders = np.zeros((heredity.founders, len(genes)))
    survivors_sums = np.zeros(len(genes))

    def note_real_genes(rows: Rows) -> None:
        founding = np.flatnonzero(rows["parent"] == NOBODY)
        surviving = np.flatnonzero(rows["died"] == NOBODY)
        for column, gene in enumerate(genes):
            founders[rows["id"][founding], column] = rows[gene][founding]
            survivors_sums[column] += rows[gene][surviving].sum(dtype=float)

    lines = np.zeros(0, LINE)
    mutations = np.zeros(len(draws))
    for rows in youngest_first(log, ["parent", "mate"], note_real_genes, genes):
        ids = rows["id"]
        if not len(ids):
            continue
        survivors = ids[rows["died"] == NOBODY]
        new_lines = np.ones((len(survivors), len(draws)), LINE)
        new_lines["at"] = survivors[:, None]
        new_lines["draw"] = np.arange(len(draws))
        lines = np.append(lines, new_lines)
        latest = np.full(len(ids), NOBODY)
        first_of_draw = np.full(len(draws), NOBODY)
        climb(
            int(ids[0]),
            rows["parent"],
            rows["mate"],
            lines,
            latest,
            first_of_draw,
            mutations,
            key,
            law,
            draws.start,
        )
        lines = lines[lines["copies"] > 0]

    # Each draw deals the founders' real values among them in another order.
    deals = streams.draws(streams.draws(key, draws, DEAL)[:, None], np.arange(len(founders)), DEAL)
    dealt = deals.argsort(axis=1)[lines["draw"], lines["at"]]
    inherited = [
        np.bincount(lines["draw"], lines["copies"] * values[dealt], len(draws))
        for values in founders.T
    ]
    sds = np.array(list(heredity.mutation_sds.values()))
    null_means = (inherited + sds[:, None] * mutations) / heredity.survivors
    start = founders.mean(axis=0)
    return Dropped(genes, survivors_sums / heredity.survivors - start, null_means - start[:, None])
