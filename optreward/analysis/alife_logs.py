"""A phylogeny in the ALife data standard, as a log. It is CSV, maybe gzipped.

Its rows may be in any order, and do not count their offspring. So it is held in memory while read.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from optreward.analysis.alife_ancestors import Family, family_of
from optreward.analysis.alife_cells import Cells
from optreward.analysis.alife_times import times_of
from optreward.analysis.csv_layout import MAX_CHANNELS
from optreward.analysis.csv_rows import MAX_COUNT
from optreward.analysis.logs import NEUTRAL, NOBODY, Log, Piece
from optreward.core.arrays import Integers
from optreward.core.errors import InputError, quote, refuse_past
from optreward.core.sheets import Header, plain_name

ANCESTORS = "ancestor_list", "ancestor_id"
STANDARD = ("id", *ANCESTORS, "origin_time", "destruction_time")
FACTS = ("id", "name", "parent", "born", "died", "lifespan", "generation", "offspring", "censored")

_OURS = "mate", "offspring"
_EXPORTED = "generation", "cause", "score"
"""With `offspring`, what our own exports hold besides genes."""
_PHYLOTRACKPY = "num_orgs", "tot_orgs", "num_offspring", "total_offspring", "depth"
_NOT_GENES = (*STANDARD, *_OURS, *_PHYLOTRACKPY, "generation", "index", "replicate")
_TAKEN = (*FACTS, "log", "of")  # by the columns of our tables
_SAMPLE = 1000  # rows, which tell the columns of numbers from the others


def is_phylogeny(header: Header | None) -> bool:
    names = set(map(plain_name, header.names if header else ()))
    return "id" in names and not names.isdisjoint(ANCESTORS)


@dataclass
class PhylogenyLog(Log):
    """Besides its `columns`, it has the standard's own, with the file's ids and exact times."""

    header: Header
    is_one_piece = True

    def pieces(self, columns: Sequence[str], backwards: bool = False) -> Iterator[Piece]:
        yield lambda: self.table(columns)

    def id_of(self, name: int | str) -> int:
        table = self.table(["id", "name"])
        row = pc.index(table["name"], str(name)).as_py()
        if row < 0:
            raise InputError(f"{self.name} has no individual with the id {name}.")
        return int(table["id"][row].as_py())

    def names_of(self, ids: Sequence[int]) -> list[str]:
        table = self.table(["id", "name"])
        rows = table["id"].to_numpy().searchsorted(np.array(ids, np.int64))
        return list(table["name"].take(rows).to_pylist())

    def table(self, wanted: Sequence[str]) -> pa.Table:
        """Some columns, in order of id."""
        genes = [name for name in self.genes if name in wanted]
        cells = Cells(Path(self.source), self.header, [*STANDARD, *_OURS, *map(plain_name, genes)])
        names = cells["id"]
        family = family_of(cells, self.cautions)
        born, died = times_of(cells, family, self.cautions)
        living = np.isnan(died)
        ends = np.where(living, np.fmax(born, died).max(), died)
        lifespans = ends - born
        if (born % 1).any() or (ends % 1).any():
            self.cautions.add(
                "Its times have fractions. Lifespans, rates and exports keep them, but the "
                "report's trees and stretches of time go by whole steps."
            )
        else:
            lifespans = lifespans.astype(np.int64)
        ids = self._ids(names, family)
        columns = {
            "id": ids,
            "name": names,
            "parent": pa.array(ids[family.parents], mask=family.parents == NOBODY),
            "born": np.floor(born).astype(np.int64),
            "died": pa.array(ends.astype(np.int64), mask=living),
            "lifespan": lifespans,
            "generation": family.generations,
            "offspring": _offspring(cells, family),
            "censored": living,
            "ancestor_id": names.take(pa.array(family.parents, mask=family.parents == NOBODY)),
            "mate": names.take(pa.array(family.mates, mask=family.mates == NOBODY)),
            "origin_time": born,
            "destruction_time": np.where(living, np.inf, died),
            **{gene: cells.numbers(plain_name(gene)) for gene in genes},
        }
        return pa.table(columns).select(wanted).take(ids.argsort())

    def _ids(self, names: pa.Array, family: Family) -> Integers:
        """The file's ids if they rise from parent to child, or else new ones that do."""
        if pc.all(pc.match_substring_regex(names, "^(0|[1-9][0-9]{0,17})$")).as_py():
            ids: Integers = names.cast(pa.int64()).to_numpy()
            if (ids[family.parents] < ids)[family.parents != NOBODY].all():
                return ids
        self.is_renumbered = True
        self.cautions.add(
            "Its ids are not whole numbers that rise from parent to child. So individuals are "
            "numbered anew from 0, by generation and then by row. The column `name` keeps the "
            "file's ids."
        )
        return family.generations.argsort(kind="stable").argsort()


def _offspring(cells: Cells, family: Family) -> Integers:
    """Each individual's number of children, as the file states it or else by counting."""
    if "offspring" not in cells or not cells.is_numeric("offspring"):
        return np.bincount(family.ancestors, minlength=len(cells)).astype(np.int64)
    counts = cells.numbers("offspring")
    faulty = (counts < 0) | (counts > MAX_COUNT) | (counts % 1 > 0)
    cells.refuse("offspring", faulty, "is not a whole number of 0 or more")
    return counts.astype(np.int64)


def _possible_genes(header: Header) -> dict[str, str]:
    """By its plain name, the written name of each column that has no standard meaning."""
    written = {plain_name(name): name.removeprefix("'") for name in header.names}
    not_genes = set(_NOT_GENES)
    if "generation" in written and "offspring" in written:
        not_genes.update(_EXPORTED)
    return {
        plain: name
        for plain, name in written.items()
        if plain not in not_genes and not re.fullmatch(r"(unnamed:_\d+)?", plain)
    }


def of_file(path: Path, header: Header) -> Log:
    names = list(map(plain_name, header.names))
    for name in filter(None, names):
        if names.count(name) > 1:
            raise InputError(
                f"{path}, line {header.line}: two columns are named {name!r}. Remove one."
            )
    others = _possible_genes(header)
    taken = [others.pop(plain) for plain in _TAKEN if plain in others]
    sample = Cells(path, header, ["id", *others], _SAMPLE)
    if not len(sample):
        raise InputError(f"{path} has no rows under its header.")
    numeric = [plain for plain in others if sample.is_numeric(plain)]
    refuse_past(MAX_CHANNELS, len(numeric), f"{path}: the columns of numbers", "Keep fewer.")
    cells = Cells(path, header, ["id", *numeric])
    gaps = {plain: np.flatnonzero(cells.gaps(plain)) for plain in numeric}
    whole = [plain for plain in numeric if not len(gaps[plain])]
    genes = [NEUTRAL if plain == NEUTRAL else others[plain] for plain in whole]
    channels = [gene for gene in genes if gene != NEUTRAL]
    log = PhylogenyLog(
        source=str(path),
        strategy=None,
        replicate=0,
        channels=channels,
        columns=[*FACTS, *genes],
        steps=None,
        header=header,
        no_heredity="the ALife format does not say how genes mutate",
    )
    if words := [name for plain, name in others.items() if plain not in numeric]:
        log.cautions.add(f"The columns {quote(words)} do not hold numbers, and are ignored.")
    if taken:
        log.cautions.add(
            f"The columns {quote(taken)} have names that the analysis uses itself, and are "
            "ignored. Rename any that is a gene."
        )
    for plain, rows in gaps.items():
        if len(rows):
            first = cells["id"][rows[0]].as_py()
            log.cautions.add(
                f"The column {quote(others[plain])} is ignored, since {len(rows):,} row(s) have no "
                f"finite number in it. The first is that of id {quote(first)}."
            )
    return log
