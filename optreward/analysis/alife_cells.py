"""The cells of a file in the ALife format, as text and as numbers."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import ArrayLike, NDArray

from optreward.analysis.csv_rows import MAX_WEIGHT
from optreward.core.arrays import Floats
from optreward.core.errors import InputError, quote, refuse_past
from optreward.core.sheets import Header, plain_name

MAX_ROWS = 20_000_000
BLANK = ["", "none", "na", "nan", "null", "n/a", "#n/a", "<na>"]
INFINITE = ["inf", "+inf", "infinity", "+infinity"]

_NUMBER = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?$"
_QUOTE = "['\"\u2018\u2019\u201c\u201d]"  # straight or curly
_WHOLE = r"^(-?[0-9]+)(?:[.,]0+)?$"


def is_among(cells: pa.Array, words: Sequence[str]) -> NDArray[np.bool_]:
    """Whether each cell is one of some words, in any letter case."""
    return np.asarray(pc.is_in(pc.utf8_lower(cells), pa.array(words, pa.string())))


def unquoted(cells: pa.Array) -> pa.Array:
    """Names without the quotes around them, or the one before by which spreadsheets mark text."""
    inside = pc.replace_substring_regex(cells, f"^{_QUOTE}(.*){_QUOTE}$", r"\1")
    return pc.replace_substring_regex(inside, "^'", "")


def without_zero_fraction(cells: pa.Array) -> pa.Array:
    """Cells with 3 for 3.0, which is how pandas writes a column that has blanks."""
    return pc.replace_substring_regex(cells, _WHOLE, r"\1")


class Cells:
    """Some columns as text, by their plain names, without the empty rows."""

    def __init__(self, path: Path, header: Header, wanted: Sequence[str], most: int = 0) -> None:
        """Read the `wanted` columns. With `most` above 0, stop at about so many rows."""
        self.path = path
        self.separator = header.separator
        names = map(plain_name, header.names)
        names_by_place = {str(place): name for place, name in enumerate(names) if name in wanted}
        table = _read(path, header, list(names_by_place), most)
        columns = {
            name: pc.utf8_trim_whitespace(table[place].combine_chunks())
            for place, name in names_by_place.items()
        }
        has_text = [np.asarray(pc.not_equal(column, "")) for column in columns.values()]
        filled = np.any(has_text, axis=0)
        self._columns = {name: column.filter(filled) for name, column in columns.items()}
        self._columns["id"] = unquoted(self["id"])
        if pc.all(pc.match_substring_regex(self["id"], _WHOLE)).as_py():
            self._columns["id"] = without_zero_fraction(self["id"])

    def __getitem__(self, name: str) -> pa.Array:
        return self._columns[name]

    def __contains__(self, name: str) -> bool:
        return name in self._columns

    def __len__(self) -> int:
        return len(self["id"])

    def refuse(self, name: str, faulty: ArrayLike, reason: str, mend: str = "Mend it.") -> None:
        """Raise an error about the first of a column's `faulty` cells, if there is one."""
        rows = np.flatnonzero(np.asarray(faulty))
        if not len(rows):
            return
        cell = quote(self[name][int(rows[0])].as_py())
        agent = quote(self["id"][int(rows[0])].as_py())
        raise InputError(f"{self.path}, in the row of id {agent}: {name} = {cell} {reason}. {mend}")

    def _decimal(self, name: str) -> pa.Array:
        """A column in lower case, with plain minus signs and decimal points."""
        cells = pc.replace_substring(pc.utf8_lower(self[name]), "\N{MINUS SIGN}", "-")
        return cells if self.separator == "," else pc.replace_substring(cells, ",", ".")

    def gaps(self, name: str) -> NDArray[np.bool_]:
        """Whether each cell says that there is no finite number."""
        return is_among(self[name], [*BLANK, *INFINITE, "-inf", "-infinity", "-nan"])

    def is_numeric(self, name: str) -> bool:
        """Whether most cells are numbers. The others are then refused, not the column dropped."""
        cells = pc.replace_substring(self._decimal(name), ",", ".")
        numbers = np.count_nonzero(np.asarray(pc.match_substring_regex(cells, _NUMBER)))
        return bool(2 * numbers > np.count_nonzero(~self.gaps(name)))

    def refuse_grouped(self, name: str) -> None:
        """Where commas part no cells, 1.200 or 1,200 may be 1200, unless other cells show not."""
        cells = self[name]
        if self.separator == ",":
            return
        marks = "[.,]" if self.separator == ";" else ","
        grouped = pc.match_substring_regex(cells, f"^-?[1-9][0-9]{{0,2}}{marks}[0-9]{{3}}$")
        telling = pc.match_substring_regex(cells, f"{marks}|[0-9]{{4}}")
        if not pc.any(pc.and_not(telling, grouped)).as_py():
            mend = "Write thousands without one, or add a 0 to the end of a fraction."
            self.refuse(name, grouped, "may have a thousands separator", mend)

    def numbers(self, name: str, missing: Sequence[str] = ()) -> Floats:
        """A column's numbers, with NaN for the words that say that one is `missing`."""
        cells = self._decimal(name)
        absent = pc.is_in(cells, pa.array(missing, pa.string()))
        faulty = pc.invert(pc.or_(absent, pc.match_substring_regex(cells, _NUMBER)))
        self.refuse(name, faulty, "is not a number such as -0.25")
        numbers: Floats = pc.if_else(absent, "nan", cells).cast(pa.float64()).to_numpy()
        self.refuse(name, abs(numbers) > MAX_WEIGHT, f"is past the limit of +-{MAX_WEIGHT:g}")
        return numbers


def _read(path: Path, header: Header, places: list[str], most: int) -> pa.Table:
    """The text of the columns at some places, which are numbers written out."""
    text_types = dict.fromkeys(places, pa.string())
    every_place = [str(place) for place in range(len(header.names))]
    batches = []
    rows = 0
    try:
        for batch in pyarrow.csv.open_csv(
            path,
            pyarrow.csv.ReadOptions(skip_rows=header.line, column_names=every_place),
            pyarrow.csv.ParseOptions(
                delimiter=header.separator,
                newlines_in_values=True,
                invalid_row_handler=_skip_if_empty,
            ),
            pyarrow.csv.ConvertOptions(column_types=text_types, include_columns=places),
        ):
            batches.append(batch)
            rows += len(batch)
            refuse_past(MAX_ROWS, rows, f"{path}: the rows", "Prune it.")
            if 0 < most <= rows:
                break
    except (pa.ArrowInvalid, OSError) as error:
        raise InputError(
            f"Cannot read {path}: {error}. It needs rows under its header, and quotes around a "
            "list of several ancestors."
        ) from None
    return pa.Table.from_batches(batches, pa.schema(text_types))


def _skip_if_empty(row: pyarrow.csv.InvalidRow) -> str:
    return "error" if re.search(r"\w", row.text) else "skip"
