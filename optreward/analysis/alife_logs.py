"""A phylogeny in the ALife data standard, as a log. It is CSV, maybe gzipped.

Its rows may be in any order, and do not count their offspring. So it is held in memory while read.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from optreward.analysis.csv_layout import MAX_CHANNELS
from optreward.analysis.csv_rows import MAX_COUNT, MAX_WEIGHT
from optreward.analysis.logs import NEUTRAL, NOBODY, Log, Piece
from optreward.core.errors import InputError, quote, refuse_past
from optreward.core.sheets import Header, plain_name

MAX_ROWS = 20_000_000
ANCESTORS = "ancestor_list", "ancestor_id"
STANDARD = ("id", *ANCESTORS, "origin_time", "destruction_time")
FACTS = ("id", "name", "parent", "born", "died", "lifespan", "generation", "offspring", "censored")

_OURS = "mate", "offspring"
_NOT_GENES = (
    *(*STANDARD, *FACTS, *_OURS, "cause", "score", "log", "index", "replicate"),
    *("num_orgs", "tot_orgs", "num_offspring", "total_offspring", "depth"),  # phylotrackpy's
)
_BLANK = ["", "none", "na", "nan", "null", "n/a", "#n/a", "<na>"]
_NUMBER = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?$"
_SAMPLE = 1000  # rows, which tell the columns of numbers from the others


def is_phylogeny(header: Header | None) -> bool:
    names = set(map(plain_name, header.names if header else ()))
    return "id" in names and not names.isdisjoint(ANCESTORS)


@dataclass
class PhylogenyLog(Log):
    header: Header
    is_one_piece = True

    def pieces(self, columns: Sequence[str], backwards: bool = False) -> Iterator[Piece]:
        yield lambda: self._table(columns)

    def id_of(self, name: int) -> int:
        table = self._table(["id", "name"])
        if (row := pc.index(table["name"], str(name)).as_py()) < 0:
            raise InputError(f"{self.name} has no individual with the id {name}.")
        return int(table["id"][row].as_py())

    def _table(self, wanted: Sequence[str]) -> pa.Table:
        genes = [name for name in self.genes if name in wanted]
        sheet = _Sheet(Path(self.source), self.header, [*STANDARD, *_OURS, *map(plain_name, genes)])
        names = sheet.cells["id"]
        parents, mates = self._ancestors(sheet)
        generations = _generations(sheet, parents)
        born, died = self._times(sheet, generations, parents, mates)
        offspring = np.bincount(np.append(parents, mates) + 1, minlength=len(names) + 1)[1:]
        if "offspring" in sheet.cells:
            offspring = _checked(sheet, "offspring", sheet.numbers("offspring"))
            sheet.refuse("offspring", offspring % 1, "is not a whole number")
        ids = self._ids(names, parents, generations)
        last = max(born.max(initial=0), died.max(initial=0))
        lifespans = np.where(died == NOBODY, last, died) - born
        if (born % 1).any() or (died % 1).any():
            self.cautions.add(
                "Its times have fractions. Lifespans and rates keep them, but trees and "
                "stretches of time go by whole steps."
            )
        else:
            lifespans = lifespans.astype(np.int64)
        columns = {
            "id": ids,
            "name": names,
            "parent": pa.array(ids[parents], mask=parents == NOBODY),
            "born": born.astype(np.int64),
            "died": pa.array(died.astype(np.int64), mask=died == NOBODY),
            "lifespan": lifespans,
            "generation": generations,
            "offspring": offspring.astype(np.int64),
            "censored": died == NOBODY,
            **{gene: sheet.numbers(plain_name(gene)) for gene in genes},
        }
        return pa.table(columns).select(wanted).take(ids.argsort())

    def _ancestors(self, sheet: "_Sheet") -> tuple[Any, Any]:
        """The rows of each one's first ancestor, and of its second or its mate."""
        cells, names = sheet.cells, sheet.cells["id"]
        sheet.refuse("id", pd.Series(names.to_pandas()).duplicated(), "is used twice")
        sheet.refuse("id", pc.equal(names, ""), "is no name")
        if "ancestor_list" in cells:
            blank = pc.equal(cells["ancestor_list"], "")
            sheet.refuse("ancestor_list", blank, "is blank, where a founder has [none]")
        listed = cells[next(name for name in ANCESTORS if name in cells)]
        parts = pc.extract_regex(
            listed, r"^[\[(\s'\"]*(?P<a>[^\])\s,;'\"]*)[\s,;'\"]*(?P<b>[^\])\s,;'\"]*)"
        )
        found = []
        for own in (parts.field("a"), cells.get("mate", parts.field("b"))):
            own = _as_names(own)
            rows = pc.index_in(own, names).fill_null(NOBODY).to_numpy().astype(np.int64)
            if ((rows == NOBODY) & ~np.asarray(pc.is_in(own, pa.array([*_BLANK, "-1"])))).any():
                self.cautions.add(
                    "Some ancestors have no row, so their children count as founders."
                )
            found.append(np.where(rows == np.arange(len(rows)), NOBODY, rows))
        return found[0], found[1]

    def _times(
        self, sheet: "_Sheet", generations: Any, parents: Any, mates: Any
    ) -> tuple[Any, Any]:
        """Of each birth and death. The living have NOBODY for the second."""
        born = generations
        if "origin_time" in sheet.cells:
            born = _checked(sheet, "origin_time", sheet.numbers("origin_time"))
            early = (parents != NOBODY) & (born < born[parents])
            sheet.refuse("origin_time", early, "is before that of its ancestor")
        else:
            self.cautions.add("It has no origin_time, so a generation counts as one step.")
        last_child = np.full(len(born), NOBODY, born.dtype)
        for ancestors in (parents, mates):
            np.maximum.at(last_child, ancestors[ancestors != NOBODY], born[ancestors != NOBODY])
        if "destruction_time" not in sheet.cells:
            self.cautions.add(
                "It does not say who is alive. Those without children are taken to be."
            )
            return born, np.where(last_child == NOBODY, NOBODY, np.maximum(born, last_child))
        ends = sheet.numbers("destruction_time", [*_BLANK, "inf", "infinity", "-1", "-1.0"])
        if "origin_time" in sheet.cells:
            sheet.refuse("destruction_time", ends < born, "is before its origin_time")
            died = _checked(sheet, "destruction_time", ends)
        else:  # Its times are not generations, so they tell only who has died.
            died = np.maximum(born, last_child)
        return born, np.where(np.isnan(ends), NOBODY, died)

    def _ids(self, names: Any, parents: Any, generations: Any) -> Any:
        if pc.all(pc.match_substring_regex(names, "^(0|[1-9][0-9]{0,17})$")).as_py():
            ids = names.cast(pa.int64()).to_numpy()
            if (ids[parents] < ids)[parents != NOBODY].all():
                return ids
        self.cautions.add(
            "Its ids are not whole numbers that rise from parent to child. So individuals are "
            "numbered anew from 0, by generation and then by row. The column `name` keeps the "
            "file's ids."
        )
        return generations.argsort(kind="stable").argsort()


def _checked(sheet: "_Sheet", name: str, numbers: Any) -> Any:
    sheet.refuse(name, (numbers < 0) | (numbers > MAX_COUNT), "is negative, or too large")
    return numbers


def _as_names(cells: Any) -> Any:
    """A column with blanks comes back from pandas with 3.0 for 3."""
    return pc.replace_substring_regex(cells, r"^(-?[0-9]+)[.,]0+$", r"\1")


def _generations(sheet: "_Sheet", parents: Any) -> Any:
    """By doubling the distance that each row looks back."""
    depths, above = (parents != NOBODY).astype(np.int64), parents.copy()
    for _ in range(len(parents).bit_length() + 1):
        climbing = np.flatnonzero(above != NOBODY)
        depths[climbing] += depths[above[climbing]]
        above[climbing] = above[above[climbing]]
    sheet.refuse("id", above != NOBODY, "has ancestors that descend from one another")
    return depths


class _Sheet:
    """Some columns as text in lower case, by their plain names, without the empty rows."""

    def __init__(self, path: Path, header: Header, wanted: Sequence[str], most: int = 0) -> None:
        self.path, self.separator, names = (
            path,
            header.separator,
            list(map(plain_name, header.names)),
        )
        places = {str(at): name for at, name in enumerate(names) if name in wanted}
        batches, rows = [], 0
        try:
            for batch in pyarrow.csv.open_csv(
                path,
                pyarrow.csv.ReadOptions(
                    skip_rows=header.line, column_names=list(map(str, range(len(names))))
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=header.separator, invalid_row_handler=_skip_if_empty
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(places, pa.string()), include_columns=list(places)
                ),
            ):
                batches.append(batch)
                refuse_past(MAX_ROWS, rows := rows + len(batch), f"{path}: the rows", "Prune it.")
                if 0 < most <= rows:
                    break
        except (pa.ArrowInvalid, OSError) as error:
            raise InputError(
                f"Cannot read {path}: {error}. It needs rows under its header, and quotes around a "
                "list of several ancestors."
            ) from None
        table = pa.Table.from_batches(batches, pa.schema(dict.fromkeys(places, pa.string())))
        cells = {
            name: pc.utf8_lower(pc.utf8_trim_whitespace(table[place].combine_chunks()))
            for place, name in places.items()
        }
        filled = np.any([np.asarray(pc.not_equal(own, "")) for own in cells.values()], axis=0)
        self.cells = {name: own.filter(filled) for name, own in cells.items()}
        self.cells["id"] = _as_names(self.cells["id"])

    def refuse(self, name: str, faulty: Any, reason: str) -> None:
        if len(rows := np.flatnonzero(np.asarray(faulty))):
            self._refuse(name, int(rows[0]), reason)

    def _refuse(self, name: str, row: int, reason: str) -> NoReturn:
        cell, agent = (quote(self.cells[key][row].as_py()) for key in (name, "id"))
        raise InputError(
            f"{self.path}, in the row of id {agent}: {name} = {cell} {reason}. Mend it."
        )

    def _decimal(self, name: str) -> Any:
        cells = pc.replace_substring(self.cells[name], "\N{MINUS SIGN}", "-")
        return cells if self.separator == "," else pc.replace_substring(cells, ",", ".")

    def is_numeric(self, name: str) -> bool:
        """Mostly, so that a few faulty cells are refused, and their column is not left out."""
        cells = pc.replace_substring(self._decimal(name), ",", ".")
        return bool(np.mean(np.asarray(pc.match_substring_regex(cells, _NUMBER))) > 0.5)

    def numbers(self, name: str, missing: Sequence[str] = ()) -> Any:
        cells = self._decimal(name)
        absent = pc.is_in(cells, pa.array(missing, pa.string()))
        faulty = pc.invert(pc.or_(absent, pc.match_substring_regex(cells, _NUMBER)))
        self.refuse(name, faulty, "is not a number such as -0.25")
        numbers = pc.if_else(absent, "nan", cells).cast(pa.float64()).to_numpy()
        self.refuse(name, abs(numbers) > MAX_WEIGHT, f"is past the limit of +-{MAX_WEIGHT:g}")
        return numbers


def _skip_if_empty(row: Any) -> str:
    return "error" if re.search(r"\w", row.text) else "skip"


def of_file(path: Path, header: Header) -> Log:
    names = list(map(plain_name, header.names))
    for name in filter(None, names):
        if names.count(name) > 1:
            raise InputError(
                f"{path}, line {header.line}: two columns are named {name!r}. Remove one."
            )
    others = {
        plain: name.removeprefix("'")
        for plain, name in zip(names, header.names, strict=True)
        if plain not in _NOT_GENES and not re.fullmatch(r"(unnamed:_\d+)?", plain)
    }
    sample = _Sheet(path, header, ["id", *others], _SAMPLE)
    if not len(sample.cells["id"]):
        raise InputError(f"{path} has no rows under its header.")
    genes = [
        NEUTRAL if plain == NEUTRAL else name
        for plain, name in others.items()
        if sample.is_numeric(plain)
    ]
    refuse_past(MAX_CHANNELS, len(genes), f"{path}: the columns of numbers", "Keep fewer.")
    channels = [gene for gene in genes if gene != NEUTRAL]
    log = PhylogenyLog(str(path), None, 0, channels, [*FACTS, *genes], None, header)
    log.no_heredity = "the ALife format does not say how genes mutate"
    if words := [name for plain, name in others.items() if not sample.is_numeric(plain)]:
        log.cautions.add(f"The columns {quote(words)} do not hold numbers, and are ignored.")
    return log
