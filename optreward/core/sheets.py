"""CSV text as spreadsheets save it: any separator or letter case, and a title above the header."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from optreward.core.errors import InputError

TITLE_LINES = 100  # how far down the header may stand

_SEPARATORS = ",;\t|"


class Header(NamedTuple):
    separator: str
    line: int
    names: list[str]


def plain_name(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def as_text(cell: str) -> str:
    """Marked, if a spreadsheet would take it for a formula."""
    return f"'{cell}" if re.match(r"\s*[=+@-]|[\t\r]", cell) else cell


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
    most, found = 0, None
    for number, line in zip(range(1, TITLE_LINES + 1), io.StringIO(text), strict=False):
        for separator in sorted(_SEPARATORS, key=line.count, reverse=True):
            for _, cells in rows(path, [line[: csv.field_size_limit()]], separator, number - 1):
                if (named := len(names.intersection(map(plain_name, cells)))) > most:
                    most, found = named, Header(separator, number, cells)
        if most == len(names):
            break
    return found
