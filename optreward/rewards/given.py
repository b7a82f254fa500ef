"""Rewards that a user gives: typed, in Python, or in a CSV file as a spreadsheet saves it."""

import io
import itertools
import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from optreward.core.errors import InputError, nearest, quote, refuse_past
from optreward.core.sheets import TITLE_LINES, find_header, plain_name, rows

MAX_REWARDS = 1_000_000
MAX_BYTES = 256_000_000

_SCORES = ("mean", "sd", "n", "low", "high", "rank")  # of a table that a run gave
_NUMBER = re.compile(r"[+-]?(?:[0-9]+([.,])?[0-9]*|([.,])[0-9]+)(?:[eE][+-]?[0-9]+)?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")


class Given(NamedTuple):
    """Unchecked values by column, and where each row came from."""

    columns: Mapping[str, Sequence[Any]]
    source: str
    places: Sequence[Any]

    def place(self, row: int) -> str:
        return f"{self.source} {self.places[row]}"


def from_values(reward: Any, terms: Sequence[str]) -> Given:
    """One reward: "V,V,...", a sequence in the order of the terms, or a mapping by name."""
    if hasattr(reward, "keys"):
        return Given({key: [value] for key, value in reward.items()}, "Reward", [quote(reward)])
    if isinstance(reward, str):
        values = reward.strip("()[] ").replace("\N{MINUS SIGN}", "-").split(",")
    else:
        values = list(reward) if hasattr(reward, "__iter__") else [reward]
    if isinstance(reward, str) and reward.lower().endswith(".csv"):
        raise InputError(f"Reward {quote(reward)} is a file. Give it with --rewards, or as a Path.")
    if len(values) != len(terms):
        raise InputError(
            f"Reward {quote(reward)} has {len(values)} value(s), but the domain has {len(terms)} "
            f"terms. Give one for each, in this order: {', '.join(terms)}."
        )
    return from_values(dict(zip(terms, values, strict=True)), terms)._replace(
        places=[quote(reward)]
    )


def match_columns(
    names: Sequence[str], terms: Sequence[str], settings: Sequence[str], where: str
) -> dict[str, int]:
    """The place of each term, and of each learner setting that has one, among `names`."""
    known = {_plain(name): name for name in (*terms, *settings)}
    places: dict[str, int] = {}
    for place, name in enumerate(names):
        if key := known.get(_plain(name)):
            if key in places:
                raise InputError(f"{where}: two columns are named {key!r}. Remove one.")
            places[key] = place
    others = [name for name in names if _plain(name) not in known]
    for name in others:
        guess = nearest(_plain(name), (key for key in known.values() if key not in places), 0.75)
        if guess:
            raise InputError(f"{where}: unknown column {quote(name)}. Did you mean {guess!r}?")
    if missing := [term for term in terms if term not in places]:
        raise InputError(
            f"{where}: no column for {', '.join(missing)}. Give one for each term: "
            f"{', '.join(terms)}."
        )
    if ignored := [name for name in others if name and name not in _SCORES]:
        logging.getLogger(__name__).warning("%s: ignoring the columns %s.", where, quote(ignored))
    return places


def read_csv(path: Path, terms: Sequence[str], settings: Sequence[str]) -> Given:
    """A column for each term, and maybe for learner settings. Other columns are ignored."""
    try:
        refuse_past(MAX_BYTES, path.stat().st_size, f"The bytes in {path}", "Split the file.")
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"Cannot read the rewards file {path}: {error.strerror}.") from None
    if not (found := find_header(path, text, terms)):
        raise InputError(
            f"{path} has no header in its first {TITLE_LINES} lines. Save it as CSV in UTF-8, "
            f"with a column named after each term: {', '.join(terms)}."
        )
    separator, header_line, header = found
    places = match_columns(header, terms, settings, f"{path}, line {header_line}")

    columns: dict[str, list[Any]] = {key: [] for key in places}
    lines = []
    body = itertools.islice(io.StringIO(text), header_line, None)
    for line, cells in rows(path, body, separator, header_line):
        if not any(cells) or cells == header:
            continue
        if any(cells[len(header) :]) or (separator == "," and len(cells) < len(header)):
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells under {len(header)} column names, in "
                f"{quote(separator.join(cells))}. Give each row a cell for each column, and put "
                "decimal commas in quotes or write points."
            )
        lines.append(line)
        refuse_past(MAX_REWARDS, len(lines), f"The rewards in {path}", "Split the file.")
        for key, place in places.items():
            columns[key].append(cells[place] if place < len(cells) else "")
    if not lines:
        raise InputError(f"{path} has no rewards under its header. Add a row for each.")
    given = Given(columns, f"{path}, line", lines)
    return given._replace(columns=_with_points(given, separator))


def _plain(name: str) -> str:
    return plain_name(name).removeprefix("learner.")


def _with_points(given: Given, separator: str) -> dict[str, list[str]]:
    """Cells with decimal commas made points, unless a mark might separate thousands."""
    columns = {
        key: [cell.replace("\N{MINUS SIGN}", "-").casefold() for cell in cells]
        for key, cells in given.columns.items()
    }
    marks = set()
    doubtful: dict[str, tuple[str, int, str]] = {}
    for key, cells in columns.items():
        for row, cell in enumerate(cells):
            if (number := _NUMBER.fullmatch(cell)) and (mark := number[1] or number[2]):
                cells[row] = cell.replace(",", ".")
                if _MAYBE_THOUSANDS.fullmatch(cell):
                    doubtful.setdefault(mark, (key, row, cell))
                else:
                    marks.add(mark)
    decimal = marks or ({"."} if separator != ";" else set())
    for mark, (key, row, cell) in doubtful.items():
        if decimal != {mark}:
            raise InputError(
                f"{given.place(row)}: {key} = {cell!r} is ambiguous, as {mark!r} may separate "
                f"thousands. Write {cell.replace(mark, '')} or {cell}0."
            )
    return columns
