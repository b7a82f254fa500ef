"""CSV text as spreadsheets save it: any separator or letter case, and a title above the header."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from optreward.core.errors import InputError, quote, refuse_past

MAX_BYTES = 256_000_000
TITLE_LINES = 100  # how far down the header may stand
WRAPPED = 40  # the most lines of a header whose names hold line breaks

_SEPARATORS = ",;\t|"
_NOT_TEXT = {
    (b"PK\x03\x04",): "a spreadsheet's own file (such as .xlsx or .ods) or a zip archive",
    (b"\xd0\xcf\x11\xe0",): "a spreadsheet's own file (such as .xls)",
    (b"PAR1",): "a Parquet file",
    (b"\xff\xfe", b"\xfe\xff"): "text in UTF-16",
}


class Header(NamedTuple):
    separator: str
    line: int
    names: list[str]


def plain_name(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().removeprefix("'").casefold())


def as_text(cell: str) -> str:
    """The cell, marked as text if a spreadsheet would take it for a formula."""
    return f"'{cell}" if re.match(r"\s*[=+@-]|[\t\r]", cell) else cell


def check_is_text(path: Path) -> None:
    """Refuse, by its first bytes, a file that is commonly mistaken for CSV."""
    with path.open("rb") as file:
        start = file.read(4)
    for signature, kind in _NOT_TEXT.items():
        if start.startswith(signature):
            raise InputError(f"{path} is {kind}. Save it as CSV in UTF-8.")


def read_text(path: Path, what: str) -> str:
    """A small file, whole. `what` are words such as "the rewards file"."""
    try:
        refuse_past(MAX_BYTES, path.stat().st_size, f"The bytes in {path}", "Split the file.")
        check_is_text(path)
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"Cannot read {what} {path}: {error.strerror}.") from None


def is_filler(cells: list[str], header: Header) -> bool:
    """An empty row, the header again, or the fence with which a chat ends a table."""
    return not any(cells) or cells in (header.names, ["```"])


def check_width(where: str, cells: list[str], header: Header) -> None:
    width = len(header.names)
    if any(cells[width:]) or (header.separator == "," and len(cells) < width):
        raise InputError(
            f"{where}: {len(cells)} cells under {width} column names, in "
            f"{quote(header.separator.join(cells))}. Give each row a cell for each column, and put "
            "decimal commas in quotes or write points."
        )


def rows(
    path: Path, lines: Iterable[str], separator: str, before: int = 0
) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number and cells. So many lines of the file come `before` these."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=False)
    try:
        for cells in reader:
            yield before + reader.line_num, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise InputError(f"{path}, line {before + reader.line_num}: {error}.") from None


def find_header(path: Path, text: str, wanted: Iterable[str]) -> Header | None:
    """The first line that has the most of the `wanted` names, if any has one."""
    names = set(map(plain_name, wanted))
    most = 0
    found = None
    lines = list(itertools.islice(io.StringIO(text), TITLE_LINES + WRAPPED))
    for before, line in enumerate(lines[:TITLE_LINES]):
        record = "".join(lines[before : before + WRAPPED])[: csv.field_size_limit()]
        for separator in sorted(_SEPARATORS, key=line.count, reverse=True):
            number, cells = next(rows(path, io.StringIO(record), separator, before), (0, []))
            named = len(names.intersection(map(plain_name, cells)))
            if named > most:
                most = named
                found = Header(separator, number, cells)
        if most == len(names):
            break
    return found
