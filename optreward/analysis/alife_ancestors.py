"""Who descends from whom in a file in the ALife format. Individuals are told by their rows."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from optreward.analysis.alife_cells import BLANK, Cells, is_among, unquoted, without_zero_fraction
from optreward.analysis.logs import NOBODY
from optreward.core.arrays import Integers

_ITEM = r"""('[^']*'|"[^"]*"|[^\s,;]+)[\s,;]*"""
_NUMPY = r"np\.\w+\(([^)]*)\)"  # as in np.int64(3)
_APART = "\x1f"  # ASCII's separator of units


class Family(NamedTuple):
    parents: Integers
    """For each individual, its first ancestor that has a row, or NOBODY."""
    mates: Integers
    """Its second, or the one in the column `mate`."""
    generations: Integers
    children: Integers
    ancestors: Integers
    """With `children`, every pair of a child and one of its ancestors."""


def family_of(cells: Cells, cautions: set[str]) -> Family:
    cells.refuse("id", pc.equal(cells["id"], ""), "is no name")
    cells.refuse("id", pd.Series(cells["id"].to_pandas()).duplicated(), "is used twice")
    if "ancestor_list" in cells:
        blank = pc.equal(cells["ancestor_list"], "")
        cells.refuse("ancestor_list", blank, "is blank, where a founder has [none]")
    column = "ancestor_list" if "ancestor_list" in cells else "ancestor_id"
    children, ancestors = _pairs(cells, column, cautions)
    parents = _first_of_each(children, ancestors, len(cells))
    if "mate" in cells:
        more_children, mates = _pairs(cells, "mate", cautions)
        children = np.append(children, more_children)
        ancestors = np.append(ancestors, mates)
    others = ancestors != parents[children]  # One that is its own mate has one child, not two.
    mates = _first_of_each(children[others], ancestors[others], len(cells))
    (born,) = np.nonzero(parents != NOBODY)
    further = np.unique(children[others] * len(cells) + ancestors[others])
    children = np.append(born, further // len(cells))
    ancestors = np.append(parents[born], further % len(cells))
    return Family(parents, mates, _generations(cells, parents), children, ancestors)


def _pairs(cells: Cells, column: str, cautions: set[str]) -> tuple[Integers, Integers]:
    """Each child beside each ancestor that it lists and that has a row, in the file's order."""
    ids = cells["id"]
    listed = cells[column]
    in_brackets = pc.match_substring_regex(listed, r"^[\[(].*[\])]$")
    inside = pc.if_else(in_brackets, pc.utf8_slice_codeunits(listed, 1, -1), listed)
    inside = pc.utf8_trim_whitespace(inside)
    single = _rows_of(unquoted(inside), ids)  # Its id may hold spaces or commas.
    (rest,) = np.nonzero(single == NOBODY)
    several = pc.replace_substring_regex(inside.take(rest), _NUMPY, r"\1")
    marked = pc.replace_substring_regex(several, _ITEM, rf"\1{_APART}")
    lists = pc.split_pattern(marked, _APART)
    names = unquoted(lists.flatten())
    rows = _rows_of(names, ids)
    if ((rows == NOBODY) & ~is_among(without_zero_fraction(names), [*BLANK, "-1"])).any():
        cautions.add("Some ancestors have no row, so their children count as founders.")
    children = np.append(np.arange(len(ids)), rest[pc.list_parent_indices(lists).to_numpy()])
    ancestors = np.append(single, rows)
    known = (ancestors != NOBODY) & (ancestors != children)
    return children[known], ancestors[known]


def _rows_of(names: pa.Array, ids: pa.Array) -> Integers:
    """The row of each name, or NOBODY. Whole numbers match however written, as 7.0 and 007 do."""
    rows: Integers = pc.index_in(names, ids).fill_null(NOBODY).to_numpy().astype(np.int64)
    (unknown,) = np.nonzero(rows == NOBODY)
    unknown = unknown[~is_among(names.take(unknown), BLANK)]
    if len(unknown):
        again = pc.index_in(_as_numbers(names.take(unknown)), _as_numbers(ids))
        rows[unknown] = again.fill_null(NOBODY).to_numpy()
    return rows


def _as_numbers(names: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(without_zero_fraction(names), r"^0+([0-9]+)$", r"\1")


def _first_of_each(children: Integers, ancestors: Integers, count: int) -> Integers:
    """For each of so many individuals, the first ancestor that it is paired with, or NOBODY."""
    first = np.full(count, NOBODY)
    rows, places = np.unique(children, return_index=True)
    first[rows] = ancestors[places]
    return first


def _generations(cells: Cells, parents: Integers) -> Integers:
    """Each individual's depth, found by doubling the distance that each row looks back."""
    depths: Integers = (parents != NOBODY).astype(np.int64)
    above = parents.copy()
    for _ in range(len(parents).bit_length() + 1):
        climbing = np.flatnonzero(above != NOBODY)
        depths[climbing] += depths[above[climbing]]
        above[climbing] = above[above[climbing]]
    cells.refuse("id", above != NOBODY, "has ancestors that descend from one another")
    return depths
