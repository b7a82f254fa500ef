"""The cells of a file in the ALife format, as text and as numbers."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from optreward.analysis.csv_rows import MAX_WEIGHT
from optreward.core.errors import InputError, quote, refuse_past
from optreward.core.sheets import Header, plain_name

MAX_ROWS = 20_000_000
BLANK = ["", "none", "na", "nan", "null", "n/a", "#n/a", "<na>"]
INFINITE = ["inf", "+inf", "infinity", "+infinity"]

_NUMBER = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?$"
_QUOTE = "['\"\u2018\u2019\u201c\u201d]"  # straight or curly
_WHOLE = r"^(-?[0-9]+)(?:[.,]0+)?$"


def is_among(cells: Any, words: Sequence[str]) -> Any:
    """Whether each cell is one of some words, in any letter case."""
    return np.asarray(pc.is_in(pc.utf8_lower(cells), pa.array(words, pa.string())))


def unquoted(cells: Any) -> Any:
    """Without the quotes around a name, or the one before it by which spreadsheets mark text."""
    inside = pc.replace_substring_regex(cells, f"^{_QUOTE}(.*){_QUOTE}$", r"\1")
    return pc.replace_substring_regex(inside, "^'", "")


def without_zero_fraction(cells: Any) -> Any:
    """A column with blanks comes back from pandas with 3.0 for 3."""
    return pc.replace_substring_regex(cells, _WHOLE, r"\1")


class Cells:
    """Some columns as text, by their plain names, without the empty rows."""

    def __init__(self, path: Path, header: Header, wanted: Sequence[str], most: int = 0) -> None:
        self.path = path
        self.separator = header.separator
        names = list(map(plain_name, header.names))
        places = {str(at): name for at, name in enumerate(names) if name in wanted}
        batches, rows = [], 0
        try:
            for batch in pyarrow.csv.open_csv(
                path,
                pyarrow.csv.ReadOptions(
                    skip_rows=header.line, column_names=list(map(str, range(len(names))))
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=header.separator,
                    newlines_in_values=True,
                    invalid_row_handler=_skip_if_empty,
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
            name: pc.utf8_trim_whitespace(table[place].combine_chunks())
            for place, name in places.items()
        }
        has_text = [np.asarray(pc.not_equal(column, "")) for column in cells.values()]
        filled = np.any(has_text, axis=0)
        self._columns = {name: column.filter(filled) for name, column in cells.items()}
        self._columns["id"] = unquoted(self["id"])
        if pc.all(pc.match_substring_regex(self["id"], _WHOLE)).as_py():
            self._columns["id"] = without_zero_fraction(self["id"])

    def __getitem__(self, name: str) -> Any:
        return self._columns[name]

    def __contains__(self, name: str) -> bool:
        return name in self._columns

    def __len__(self) -> int:
        return len(self["id"])

    def refuse(self, name: str, faulty: Any, reason: str, mend: str = "Mend it.") -> None:
        if len(rows := np.flatnonzero(np.asarray(faulty))):
            self._refuse(name, int(rows[0]), reason, mend)

    def _refuse(self, name: str, row: int, reason: str, mend: str) -> NoReturn:
        cell, agent = (quote(self[key][row].as_py()) for key in (name, "id"))
        raise InputError(f"{self.path}, in the row of id {agent}: {name} = {cell} {reason}. {mend}")

    def _decimal(self, name: str) -> Any:
        cells = pc.replace_substring(pc.utf8_lower(self[name]), "\N{MINUS SIGN}", "-")
        return cells if self.separator == "," else pc.replace_substring(cells, ",", ".")

    def gaps(self, name: str) -> Any:
        """Whether each cell says that there is no finite number."""
        return is_among(self[name], [*BLANK, *INFINITE, "-inf", "-infinity", "-nan"])

    def is_numeric(self, name: str) -> bool:
        """Mostly, so that a few faulty cells are refused, and their column is not left out."""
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

    def numbers(self, name: str, missing: Sequence[str] = ()) -> Any:
        """With NaN for the words that say that a number is `missing`."""
        cells = self._decimal(name)
        absent = pc.is_in(cells, pa.array(missing, pa.string()))
        faulty = pc.invert(pc.or_(absent, pc.match_substring_regex(cells, _NUMBER)))
        self.refuse(name, faulty, "is not a number such as -0.25")
        numbers = pc.if_else(absent, "nan", cells).cast(pa.float64()).to_numpy()
        self.refuse(name, abs(numbers) > MAX_WEIGHT, f"is past the limit of +-{MAX_WEIGHT:g}")
        return numbers


def _skip_if_empty(row: Any) -> str:
    return "error" if re.search(r"\w", row.text) else "skip"
