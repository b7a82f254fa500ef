"""When the individuals of a file in the ALife format lived. It need not say."""

import numpy as np

from optreward.analysis.alife_ancestors import Family
from optreward.analysis.alife_cells import BLANK, INFINITE, Cells
from optreward.analysis.csv_rows import MAX_COUNT
from optreward.analysis.logs import NOBODY
from optreward.core.arrays import Floats, Integers


def times_of(cells: Cells, family: Family, cautions: set[str]) -> tuple[Floats, Floats]:
    """The times of birth, and those of death, which are NaN for the living and never below 0."""
    born = _numbers(cells, "origin_time", BLANK)
    is_dated = not np.isnan(born).all()
    if is_dated:
        born = _with_gaps_filled(born, family.parents, cautions)
        early = (family.parents != NOBODY) & (born < born[family.parents])
        cells.refuse("origin_time", early, "is before that of its ancestor")
    else:
        cautions.add("It has no origin_time, so a generation counts as one step.")
        born = family.generations.astype(float)
    died = _deaths(cells, family, born, is_dated, cautions)
    if (died < 0).any() or np.fmax(born, died).max() < 0:
        start = np.floor(born.min())
        cautions.add(f"It has lives that end before time 0, so steps count from {start:,.0f}.")
        return born - start, died - start
    return born, died


def _numbers(cells: Cells, name: str, missing: list[str]) -> Floats:
    if name not in cells:
        return np.full(len(cells), np.nan)
    cells.refuse_grouped(name)
    numbers = cells.numbers(name, missing)
    cells.refuse(name, abs(numbers) > MAX_COUNT, "is too large")
    return numbers


def _with_gaps_filled(born: Floats, parents: Integers, cautions: set[str]) -> Floats:
    undated = np.isnan(born)
    if not undated.any():
        return born
    cautions.add(
        "Some rows have no origin_time. Each gets that of its parent, or as a founder the earliest."
    )
    source = np.where(undated & (parents != NOBODY), parents, np.arange(len(born)))
    for _ in range(len(born).bit_length()):  # Each time, a row looks twice as far back.
        source = source[source]
    return np.where(undated, np.nanmin(born), born)[source]


def _deaths(
    cells: Cells, family: Family, born: Floats, is_dated: bool, cautions: set[str]
) -> Floats:
    last_child = np.full(len(born), np.nan)
    np.fmax.at(last_child, family.ancestors, born[family.children])
    if "destruction_time" not in cells:
        cautions.add("It does not say who is alive. Those without children are taken to be.")
        return np.asarray(np.maximum(born, last_child))
    died = _numbers(cells, "destruction_time", [*BLANK, *INFINITE])
    if not ((died < 0) & (died != -1)).any():  # Among other negative times, -1 is a time too.
        died = np.where(died == -1, np.nan, died)
    if not is_dated:  # Its times are not generations, so they tell only who has died.
        return np.where(np.isnan(died), np.nan, np.fmax(born, last_child))
    cells.refuse("destruction_time", died < born, "is before its origin_time")
    return died
