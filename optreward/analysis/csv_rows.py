"""From whole lines of a CSV log to a table.

Arrow reads a block that is clean. Any other is read cell by cell, which also understands what
spreadsheets do to numbers, and can name the line at fault.
"""

import io
import math
import re
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from optreward.analysis.csv_layout import FACTS, CsvLayout
from optreward.core.errors import InputError, quote
from optreward.core.sheets import rows

MAX_WEIGHT = 1e100  # so that sums of squares are finite
MAX_COUNT = 2**53
EITHER_END = 1  # step, by which lifespans differ between ways of counting them

_TRUE = ("true", "1", "1.0", "yes", "t", "y", "wahr", "vrai", "verdadero", "vero", "waar")
_FALSE = ("false", "0", "0.0", "no", "f", "n", "falsch", "faux", "falso", "onwaar")
_UNKNOWN = ("", "na", "nan", "none", "null", "n/a", "#n/a", "<na>", "-1", "-1.0")
_NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?")
_GAPS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_GROUPED = {
    decimal: re.compile(f"[1-9][0-9]{{0,2}}(?:[{other}{_GAPS}][0-9]{{3}})+(?:[{decimal}]0*)?")
    for decimal, other in (".,", ",.")
}
_COUNTS = [name for name in FACTS.values() if name not in ("id", "censored")]

Columns = dict[str, Any]


def parse(layout: CsvLayout, block: bytes, before: int, cautions: set[str]) -> pa.Table:
    """The rows of a block that has so many lines `before` it. This may add to `cautions`."""
    columns = None
    with suppress(pa.ArrowInvalid):
        columns = _at_once(layout, block)
    if columns is None:
        columns = _cell_by_cell(layout, block, before, cautions)
    censored = columns["censored"].astype(bool)
    columns["died"] = np.where(censored, 0, columns["died"])
    counts = {name: columns[name].astype(np.int64) for name in _COUNTS}
    died = pa.array(counts["died"], mask=censored)
    return pa.table(
        {
            **columns,
            **counts,
            "id": _ids(columns["id"], layout.decimal),
            "died": died,
            "censored": censored,
        }
    )


def _is_at_odds(lives: Columns) -> Any:
    """Whether a life that has ended has another length than its lifespan. It takes arrays too."""
    excess = lives["born"] + lives["lifespan"] - lives["died"]
    return (lives["censored"] == 0) & (abs(excess) > EITHER_END)


def _ids(names: pa.Array, decimal: str) -> pa.Array:
    """An id is only a name. They stay text unless all are whole numbers."""
    with suppress(pa.ArrowInvalid):
        return names.cast(pa.int64())
    numbers = []
    for name in names:
        numbers.append(_value("generation", name.as_py().strip(), decimal))
        if math.isnan(numbers[-1]):
            return pc.utf8_trim_whitespace(names)
    return pa.array(np.array(numbers, np.int64))


def _at_once(layout: CsvLayout, block: bytes) -> Columns | None:
    """The columns as Arrow reads them, or None if any cell needs a closer look."""
    types = {str(place): pa.float64() for place in layout.places.values()}
    types[str(layout.places["censored"])] = pa.bool_()
    types[str(layout.places["id"])] = pa.string()
    table = pyarrow.csv.read_csv(
        pa.BufferReader(block),
        pyarrow.csv.ReadOptions(
            column_names=[str(place) for place in range(len(layout.header.names))],
            use_threads=False,
            block_size=len(block) + 1,
        ),
        pyarrow.csv.ParseOptions(delimiter=layout.header.separator),
        pyarrow.csv.ConvertOptions(
            column_types=types, include_columns=list(types), decimal_point=layout.decimal
        ),
    ).rename_columns(list(layout.places))
    if any(table[name].null_count for name in layout.places if name != "died"):
        return None
    if pc.any(pc.equal(table["id"], "")).as_py():
        return None
    columns = {name: table[name].to_numpy() for name in layout.places if name != "id"}
    columns["died"] = np.where(columns["censored"], 0, columns["died"])
    for name, values in columns.items():
        low, high = (0, MAX_COUNT) if name in _COUNTS else (-MAX_WEIGHT, MAX_WEIGHT)
        if not (low <= float(values.min(initial=0)) and float(values.max(initial=0)) <= high):
            return None
    whole = all(np.array_equal(columns[name], np.floor(columns[name])) for name in _COUNTS)
    if not whole or _is_at_odds(columns).any():
        return None
    return {"id": table["id"], **columns}


def _cell_by_cell(layout: CsvLayout, block: bytes, before: int, cautions: set[str]) -> Columns:
    separator, _, names = layout.header
    lines = io.StringIO(block.decode(errors="replace").replace("\N{BYTE ORDER MARK}", ""), None)
    values = []
    ids = []
    for line, cells in rows(layout.path, lines, separator, before):
        where = f"{layout.path}, line {line}"
        if cells == names:
            cautions.add("It has a second header. Logs that are joined in one file count as one.")
        if not any(cells) or cells == names:
            continue
        if any(cells[len(names) :]) or len(cells) <= max(layout.places.values()):
            raise InputError(
                f"{where}: {len(cells)} cells under {len(names)} column names, in "
                f"{quote(separator.join(cells))}. Mend or remove the line."
            )
        row = {
            name: _value(name, cells[place], layout.decimal)
            for name, place in layout.places.items()
        }
        ids.append(cells[layout.places["id"]])
        row["id"] = 0 if ids[-1] else math.nan
        if row["censored"] == 1 and cells[layout.places["died"]].casefold() in _UNKNOWN:
            row["died"] = 0
        for name, place in layout.places.items():
            if math.isnan(row[name]):
                raise InputError(
                    f"{where}: {names[place]} = {quote(cells[place])} is not "
                    f"{_kind(name, layout.decimal)}. Mend or remove the line."
                )
        if _is_at_odds(row):
            raise InputError(
                f"{where}: lifespan = {row['lifespan']:.0f}, but from born_step to death_step is "
                f"{row['died'] - row['born']:.0f} steps. Mend whichever is wrong."
            )
        values.append(list(row.values()))
    by_column = np.array(values, float).reshape(-1, len(layout.places)).T.copy()
    return {**dict(zip(layout.places, by_column, strict=True)), "id": pa.array(ids, pa.string())}


def _value(name: str, cell: str, decimal: str) -> float:
    """The number in a cell of the column `name`, or NaN if it cannot be used."""
    cell = cell.casefold().replace("\N{MINUS SIGN}", "-")
    if name == "censored":
        if cell in _TRUE:
            return 1.0
        return 0.0 if cell in _FALSE else math.nan
    if name in _COUNTS and _GROUPED[decimal].fullmatch(cell):
        cell = re.sub("[^0-9]", "", cell.partition(decimal)[0])
    if decimal == ",":
        cell = cell.translate(str.maketrans(".,", ",."))
    number = float(cell) if _NUMBER.fullmatch(cell) else math.nan
    if name in _COUNTS:
        return number if 0 <= number <= MAX_COUNT and number.is_integer() else math.nan
    return number if abs(number) <= MAX_WEIGHT else math.nan


def _kind(name: str, decimal: str) -> str:
    """What the cells of a column must be."""
    if name == "id":
        return "a name"
    if name == "censored":
        return "True or False"
    if name in _COUNTS:
        return "a whole number of 0 or more"
    return f"a number such as -0{decimal}25, within the limit of +-{MAX_WEIGHT:g}"
