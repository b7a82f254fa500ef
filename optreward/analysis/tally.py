"""All that one pass keeps of some lifetimes. Its size does not depend on their number."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optreward.analysis.moments import Moments, merged
from optreward.core.errors import refuse_past

STRETCHES = 20
MAX_STRETCHES = 1000
CHAMPIONS = 10
ROWS = 1 << 15  # at a time

FACTS = ("id", "generation", "born", "lifespan", "offspring", "censored")

RowChoice = slice | NDArray[np.intp]


class TallySettings(NamedTuple):
    genes: Sequence[str]
    with_censored: bool = True
    stretch: int | None = None

    def width(self, last: int) -> int:
        """The steps in a stretch. Each of 1, 5, 10, 50, ... divides the next, so they merge."""
        if self.stretch:
            needed = -(-last // self.stretch)
            refuse_past(MAX_STRETCHES, needed, "The stretches of time", "Use a longer --stretch.")
            return self.stretch
        widths = (size * 10**power for power in itertools.count() for size in (1, 5))
        return int(next(width for width in widths if last <= STRETCHES * width))


@dataclass
class Tally:
    """Moments of the genes, of offspring and of offspring a step, and the champions."""

    width: int = 1
    stretches: dict[int, Moments] = field(default_factory=dict)
    """By the stretch in which a lifetime ends: number 0 goes up to step `width`, inclusive."""
    founders: Moments | None = None
    censored: int = 0
    champions: list[dict[str, Any]] = field(default_factory=list)

    @property
    def whole(self) -> Moments | None:
        return merged(*self.stretches.values())

    def widen(self, width: int) -> None:
        if width > self.width:
            narrow = self.stretches
            factor = width // self.width
            self.width = width
            self.stretches = {}
            for number, moments in narrow.items():
                self._add(number // factor, moments)

    def add(self, other: "Tally") -> None:
        self.widen(other.width)
        for number, moments in other.stretches.items():
            self._add(number // (self.width // other.width), moments)
        self.founders = merged(self.founders, other.founders)
        self.censored += other.censored
        self.champions = sorted(
            self.champions + other.champions,
            key=lambda row: (-row["offspring"], row.get("log", 0), *_by_id(row["id"])),
        )[:CHAMPIONS]

    def _add(self, number: int, moments: Moments) -> None:
        self.stretches[number] = merged(self.stretches.get(number), moments) or moments


def _by_id(name: int | str) -> tuple[bool, int | str]:
    return isinstance(name, str), name


def tally(settings: TallySettings, rows: Mapping[str, NDArray[Any]]) -> Tally:
    censored = int(np.count_nonzero(rows["censored"]))
    if censored and not settings.with_censored:
        rows = {name: column[~rows["censored"]] for name, column in rows.items()}
    if not len(rows["id"]):
        return Tally(censored=censored)
    ends = np.add(rows["born"], rows["lifespan"], dtype=np.int64, casting="unsafe")
    found = Tally(
        settings.width(int(ends.max())), censored=censored, champions=_champions(settings, rows)
    )
    for number, which in _by_stretch(ends, found.width):
        found._add(number, _moments(settings, rows, which))
    founders = np.flatnonzero(rows["generation"] == 0)
    if len(founders):
        found.founders = _moments(settings, rows, founders)
    return found


def _by_stretch(ends: NDArray[Any], width: int) -> Iterator[tuple[int, RowChoice]]:
    """Some rows at a time, with their stretch. They are slices if the log is in order of death."""
    order = None
    if (ends[1:] < ends[:-1]).any():
        order = np.argsort(ends, kind="stable")
        ends = ends[order]
    cuts = ends.searchsorted(np.arange(width, ends[-1], width), side="right")
    for number, (start, stop) in enumerate(itertools.pairwise([0, *cuts.tolist(), len(ends)])):
        for first in range(start, stop, ROWS):
            some = slice(first, min(first + ROWS, stop))
            yield number, some if order is None else order[some]


def _moments(
    settings: TallySettings, rows: Mapping[str, NDArray[Any]], which: RowChoice
) -> Moments:
    offspring = rows["offspring"][which]
    others = np.empty((2, len(offspring)))
    others[0] = offspring
    np.divide(others[0], np.maximum(rows["lifespan"][which], 1), out=others[1])
    genes = np.array([rows[gene][which] for gene in settings.genes]).reshape(-1, len(offspring))
    return Moments.of(genes, others)


def _champions(settings: TallySettings, rows: Mapping[str, NDArray[Any]]) -> list[dict[str, Any]]:
    offspring = rows["offspring"]
    # The best of some rows are a floor for the best of all.
    floor = np.sort(offspring[:4096])[-CHAMPIONS:][0]
    able = np.flatnonzero(offspring >= floor)
    ranks_of_ids = rows["id"][able].argsort().argsort()
    best = able[np.lexsort((ranks_of_ids, -offspring[able]))[:CHAMPIONS]]
    columns = {name: rows[name][best].tolist() for name in (*FACTS, *settings.genes)}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
