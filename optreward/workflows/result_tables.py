"""Tables of trainings that were done elsewhere: a row for each, with its fitness and measures."""

import io
import math
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from optreward.core import sheets
from optreward.core.arrays import Floats
from optreward.core.errors import InputError, nearest, quote, refuse_past
from optreward.core.sheets import plain_name
from optreward.estimation.goals import FITNESS, PREFIX
from optreward.rewards.given import Given, label_of, last_stands_apart, with_points
from optreward.rewards.summaries import summaries
from optreward.trainers.life import number

MAX_ROWS = 100_000
NOTHING = {
    "",
    "-",
    "nan",
    "na",
    "n/a",
    "#n/a",
    "<na>",
    "null",
    "none",
    "failed",
    "crashed",
    "error",
}
"""The ways of writing that there is no number."""
_PREFIXES = (PREFIX, "own_")  # A run's table of trainings has the second.


class ResultTable:
    """Columns are found whatever their letter case, spaces and dashes."""

    def __init__(
        self,
        names: Sequence[str],
        rows: list[list[Any]],
        source: str,
        lines: Sequence[int],
        separator: str = "",
    ) -> None:
        """With a `separator`, the cells are text from a file."""
        self.names = list(names)
        self.source = source
        self._rows = rows
        self._lines = lines
        self._separator = separator

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def _where(self) -> str:
        return f"{self.source}, {'line' if self._separator else 'row'}"

    def place(self, row: int) -> str:
        return f"{self._where} {self._lines[row]}"

    def _column(self, name: str) -> int | None:
        places = [at for at, other in enumerate(self.names) if other == name] or [
            at
            for at, other in enumerate(self.names)
            if plain_name(other).removeprefix("learner.") == plain_name(name)
        ]
        if len(places) > 1:
            raise InputError(f"{self.source}: two columns are named {name!r}. Remove one.")
        return places[0] if places else None

    def has(self, name: str) -> bool:
        return self._column(name) is not None

    def require(self, names: Collection[str], why: str = "") -> None:
        taken = {self._column(name) for name in names}
        others = {plain_name(name): name for at, name in enumerate(self.names) if at not in taken}
        for name in names:
            if not self.has(name):
                guess = others.get(nearest(plain_name(name), others, 0.75) or "")
                mend = f"Is {guess!r} meant for it? " if guess else ""
                raise InputError(
                    f"{self.source} has no column {name!r}{why}. {mend}Its columns are: "
                    f"{', '.join(filter(None, self.names))}."
                )

    def cells(self, name: str) -> list[Any]:
        column = self._column(name)
        return [row[column] for row in self._rows] if column is not None else []

    @cached_property
    def _telling_cells(self) -> list[str]:
        """Those that show which mark is the file's decimal one."""
        return [cell for row in self._rows for cell in row if _shows_its_mark(cell)]

    def _with_points(self, name: str) -> Sequence[Any]:
        if not self._separator:
            return self.cells(name)
        given = Given({name: self.cells(name), "": self._telling_cells}, self._where, self._lines)
        return with_points(given, self._separator)[name]

    def numbers(self, name: str) -> Floats:
        """NaN where a cell is empty."""
        numbers = []
        for row, cell in enumerate(self._with_points(name)):
            found = _number(cell)
            if found is None:
                raise InputError(
                    f"{self.place(row)}: {name} = {quote(self.cells(name)[row])} is not a number. "
                    "Write one without a unit, or leave it empty."
                )
            numbers.append(found)
        return np.array(numbers, float)

    def measures(self, wanted: Collection[str], apart_from: Collection[str]) -> dict[str, Floats]:
        """Every other column of numbers. Those that are `wanted` must hold nothing else."""
        taken = {self._column(name) for name in (FITNESS, *apart_from)}
        spellings = {plain_name(name): name for name in wanted}
        found = {}
        for at, column in enumerate(self.names):
            if at in taken or not column or column.startswith("Unnamed:"):
                continue
            plain = plain_name(column)
            bare = next(
                (plain.removeprefix(each) for each in _PREFIXES if plain.startswith(each)), ""
            )
            name = spellings.get(plain) or spellings.get(bare) or column.removeprefix(PREFIX)
            try:
                amounts = self.numbers(column)
            except InputError:
                if name in wanted:
                    raise
                continue
            if name in wanted or not np.isnan(amounts).all():
                found[name] = amounts
        return found


def _shows_its_mark(cell: str) -> bool:
    whole, mark, fraction = cell.lstrip("+-").replace(",", ".").partition(".")
    return bool(mark) and whole.isdigit() and (whole == "0" or len(fraction) != 3)


def _number(cell: Any) -> float | None:
    if isinstance(cell, str):
        if cell.strip().casefold() in NOTHING:
            return math.nan
        try:
            return float({"true": "1", "false": "0"}.get(cell.casefold(), cell))
        except ValueError:
            return None
    return math.nan if cell is None or cell is pd.NA else number(cell)


def read_results(
    given: Any, required: Sequence[str], what: str, more: Sequence[str] = ()
) -> ResultTable:
    """A file's header is the line with most of the `required` names and of some `more`."""
    if isinstance(given, str | Path):
        table = _from_file(Path(given).expanduser(), [*required, *more], what)
    else:
        table = _from_python(given, what)
    if len(table):
        table.require(required)
    return table


def _from_python(given: Any, what: str) -> ResultTable:
    if isinstance(given, pd.Series):
        given = given.to_dict()
    if isinstance(given, Mapping) and all(np.ndim(value) == 0 for value in given.values()):
        given = [given]
    try:
        frame = pd.DataFrame(given)
    except (TypeError, ValueError):
        raise InputError(
            f"Give {what} as a DataFrame, a list of mappings or a CSV file, not {quote(given)}."
        ) from None
    if frame.index.name is not None and frame.index.name not in frame:
        frame = frame.reset_index()
    refuse_past(MAX_ROWS, len(frame), f"The rows of {what}", "Give fewer.")
    rows = frame.astype(object).to_numpy().tolist()
    return ResultTable(list(map(str, frame.columns)), rows, "The table", range(len(rows)))


def _from_file(path: Path, names: Sequence[str], what: str) -> ResultTable:
    text = sheets.read_text(path, what)
    header = sheets.find_header(path, text, names)
    if header is None:
        raise InputError(
            f"{path} has no header in its first {sheets.TITLE_LINES} lines. Save it as CSV in "
            f"UTF-8, with the columns {', '.join(names)}."
        )
    width = len(header.names)
    rows = []
    lines = []
    body = io.StringIO(text).readlines()[header.line :]
    for line, cells in sheets.rows(path, body, header.separator, header.line):
        if not sheets.is_filler(cells, header):
            sheets.check_width(f"{path}, line {line}", cells, header)
            missing = [""] * (width - len(cells))
            rows.append(cells[:width] + missing)
            lines.append(line)
            refuse_past(MAX_ROWS, len(rows), f"The rows of {path}", "Split the file.")
    names = [name.removeprefix("'") for name in header.names]
    table = ResultTable(names, rows, str(path), lines, header.separator)
    if not (rows and table.has(FITNESS)):
        return table
    labels = [label_of(cells, None) for cells in rows]
    fitness = [[cell.replace(",", ".")] for cell in table.cells(FITNESS)]
    skipped = summaries(fitness, labels, last_stands_apart(labels, lines))
    kept = [row for row in range(len(rows)) if row not in skipped]
    return ResultTable(
        names,
        [rows[row] for row in kept],
        str(path),
        [lines[row] for row in kept],
        header.separator,
    )
