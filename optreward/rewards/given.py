"""Rewards that a user gives: typed, in Python, or in a CSV file as a spreadsheet saves it."""

import dataclasses
import io
import itertools
import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from optreward.core.errors import InputError, nearest, quote, refuse_past
from optreward.core.sheets import (
    TITLE_LINES,
    as_text,
    check_width,
    find_header,
    is_filler,
    plain_name,
    read_text,
    rows,
)
from optreward.estimation.estimates import COLUMNS
from optreward.estimation.goals import PREFIX
from optreward.rewards.formula_space import FORMULA
from optreward.rewards.summaries import kinds_named, summaries

MAX_REWARDS = 1_000_000
SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods")
NAME = "name"
"""The column that names rewards."""

_SCORES = (*COLUMNS, "rank", "feasible")  # of a table that a run gave
_NUMBER = re.compile(r"[+-]?(?:[0-9]+([.,])?[0-9]*|([.,])[0-9]+)(?:[eE][+-]?[0-9]+)?")
_WRITTEN = re.compile(rf"(.*?[,;])?\s*{FORMULA}\s*=(.*)", re.S)
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")


class Given(NamedTuple):
    """Unchecked values by column, and where each row came from."""

    columns: Mapping[str, Sequence[Any]]
    source: str
    places: Sequence[Any]

    def place(self, row: int) -> str:
        return f"{self.source} {self.places[row]}"


def from_values(reward: Any, terms: Sequence[str]) -> Given:
    """One reward: "V,V,..." or a sequence in the order of the terms; "TERM=V,..." or a mapping.

    A text may also be a formula, or end with "formula=...".
    """
    if isinstance(reward, set | frozenset):
        raise InputError(
            f"Reward {quote(reward)} is a set, which has no order. Give a list in the order of the "
            f"terms, or a mapping by term: {', '.join(terms)}."
        )
    if fields := _fields(reward, terms):
        return from_values(fields, terms)
    if hasattr(reward, "keys"):
        return Given({key: [value] for key, value in reward.items()}, "Reward", [quote(reward)])
    if isinstance(reward, str) and (written := _WRITTEN.fullmatch(reward)) and FORMULA not in terms:
        rest = _assignments(written[1]) if written[1] else {}
        return from_values(rest | {FORMULA: written[2]}, terms)._replace(places=[quote(reward)])
    if isinstance(reward, str) and is_formula(reward) and FORMULA not in terms:
        return from_values({FORMULA: reward}, terms)._replace(places=[quote(reward)])
    if isinstance(reward, str) and "=" in reward and not reward.lower().endswith(SUFFIXES):
        return from_values(_assignments(reward), terms)._replace(places=[quote(reward)])
    if isinstance(reward, str):
        values = reward.strip("()[] ").replace("\N{MINUS SIGN}", "-").split(",")
    else:
        values = list(reward) if hasattr(reward, "__iter__") else [reward]
    if isinstance(reward, str) and reward.lower().endswith(SUFFIXES):
        raise InputError(f"Reward {quote(reward)} is a file. Give it with --rewards, or as a Path.")
    if len(values) != len(terms):
        raise InputError(
            f"Reward {quote(reward)} has {len(values)} value(s), but the domain has {len(terms)} "
            f"terms. Give one for each, in this order: {', '.join(terms)}."
        )
    return from_values(dict(zip(terms, values, strict=True)), terms)._replace(
        places=[quote(reward)]
    )


def is_formula(text: Any) -> bool:
    """Whether it is text that names something, and is no file, list of values or assignment."""
    if not isinstance(text, str) or text.lower().endswith(SUFFIXES):
        return False
    outside_calls = re.sub(r"(?<=\w)\(.*\)", "", text)  # An = within one names an argument.
    assigns = re.search("(?<![<>=!])=(?!=)", outside_calls)
    listed = "," in text.strip(" ([").partition("(")[0] or assigns
    return not listed and bool(re.search(r"(?<![\w.])(?!(?:nan|inf)\b)[^\W\d]", text, re.I))


def _assignments(text: str) -> dict[str, str]:
    pairs = [part.partition("=") for part in re.split("[,;]", text.strip("{} ,;"))]
    found = {key.strip(): value.strip().replace("\N{MINUS SIGN}", "-") for key, _, value in pairs}
    if len(found) < len(pairs) or not all(equals for _, equals, _ in pairs):
        raise InputError(
            f"Reward {quote(text)} must name each of its terms once, with points in its numbers: "
            "name=bold,goal=1,step=-0.1."
        )
    return found


def _fields(record: Any, terms: Sequence[str]) -> dict[str, Any]:
    """Of a named tuple, a dataclass or a NumPy record, if any of its fields is named as a term."""
    if dataclasses.is_dataclass(record) and not isinstance(record, type):
        return dataclasses.asdict(record)
    names = getattr(record, "_fields", None) or getattr(getattr(record, "dtype", 0), "names", None)
    if names and set(map(_plain, names)) & set(map(_plain, terms)):
        return dict(zip(names, record, strict=True))
    return {}


def match_columns(
    names: Sequence[str], terms: Sequence[str], settings: Sequence[str], where: str
) -> dict[str, int]:
    """The place among `names` of each term and learner setting that has one."""
    wanted = [*terms, *settings, NAME, FORMULA]
    known = {_plain(name): name for name in reversed(wanted)}
    exact = {name.strip(): name for name in wanted} | {as_text(name): name for name in wanted}
    exact |= {name: name for name in wanted}
    places: dict[str, int] = {}
    for place, name in enumerate(names):
        if key := exact.get(name) or known.get(_plain(name)):
            if key in places:
                raise InputError(f"{where}: two columns are named {key!r}. Remove one.")
            places[key] = place
    others = [name for place, name in enumerate(names) if place not in places.values()]
    sought = [*terms, *settings] + [FORMULA] * places.keys().isdisjoint(terms)
    for name in itertools.filterfalse(_is_a_score, others):
        guess = nearest(_plain(name), (k for k in sought if k not in places), 0.75)
        if guess:
            raise InputError(f"{where}: unknown column {quote(name)}. Did you mean {guess!r}?")
    ignored = [name for name in others if name and not _is_a_score(name)]
    missing = [term for term in terms if term not in places and FORMULA not in places]
    if not terms and FORMULA not in places and ignored:
        raise InputError(
            f"{where}: {quote(ignored[0])} is no term, as reward.constants lists none."
        )
    if missing and (ignored or len(missing) == len(terms)):
        unknown = f", and {quote(ignored[0])} is no term" if ignored else ""
        rule = "nothing else is unknown" if ignored else "at least one is given"
        raise InputError(
            f"{where}: no column for {', '.join(missing)}{unknown}. The terms are "
            f"{', '.join(terms)}. One that is left out counts as 0, if {rule}."
        )
    if ignored:
        logging.getLogger(__name__).warning("%s: ignoring the columns %s.", where, quote(ignored))
    return places


def _is_a_score(name: str) -> bool:
    return name in _SCORES or name.startswith(PREFIX)


def read_csv(path: Path, terms: Sequence[str], settings: Sequence[str]) -> Given:
    """Columns for terms, and maybe for learner settings. A missing term, or an empty cell, is 0."""
    text = read_text(path, "the rewards file")
    # A formula below its header may be nothing but a term's name.
    headers = filter(None, (find_header(path, text, names) for names in (terms, [FORMULA])))
    if not (found := min(headers, key=lambda header: header.line, default=None)):
        raise InputError(
            f"{path} has no header in its first {TITLE_LINES} lines. Save it as CSV in UTF-8, "
            f"with a column named {FORMULA}"
            + (f", or one named after each term: {', '.join(terms)}." if terms else ".")
        )
    separator, header_line, header = found
    places = match_columns(header, terms, settings, f"{path}, line {header_line}")

    columns: dict[str, list[Any]] = {key: [] for key in places}
    present = [term for term in terms if term in places]
    lines: list[int] = []
    labels: list[str] = []
    written = places.get(FORMULA) if FORMULA not in terms else None
    if (missing := [term for term in terms if term not in places]) and written is None:
        logging.getLogger(__name__).warning(
            "%s has no column for %s, so 0 is used.", path, ", ".join(missing)
        )
    body = io.StringIO(text).readlines()[header_line:]
    for line, cells in rows(path, body, separator, header_line):
        if is_filler(cells, found):
            continue
        if written is not None and separator == ",":
            cells = _whole_formula(cells, written)
            if _may_be_cut_short(cells, header, places, body[line - header_line - 1]):
                raise InputError(
                    f"{path}, line {line}: the comma between {quote(cells[written])} and "
                    f"{quote(cells[written + 1])} may be a decimal one. If it is, write a point. "
                    "If it is not, put the formula in quotes."
                )
        elif written is not None and separator == ";" and written < len(cells):
            _refuse_decimal_comma(cells[written], f"{path}, line {line}")
        check_width(f"{path}, line {line}", cells, found)
        lines.append(line)
        labels.append(label_of(cells, places.get(NAME) if NAME not in terms else None))
        refuse_past(MAX_REWARDS, len(lines), f"The rewards in {path}", "Split the file.")
        for key, place in places.items():
            columns[key].append(cells[place] if place < len(cells) else "")
    if not lines:
        raise InputError(f"{path} has no rewards under its header. Add a row for each.")
    names = {
        key: [re.sub("^'(?=[=+@-])", "", cell) for cell in columns.pop(key)]
        for key in (NAME, FORMULA)
        if key in columns.keys() - terms
    }
    given = Given(columns, f"{path}, line", lines)
    given = given._replace(columns=with_points(given, separator) | names)
    if present and not any(names.get(FORMULA, ())):
        given = _without_summaries(given, present, labels)
    _fill_with_zeros(given, present, path)
    return given


def label_of(cells: list[str], name: int | None) -> str:
    """A row's name, or else its first cell of text."""
    if name is not None and name < len(cells) and cells[name]:
        return cells[name]
    return next((cell for cell in cells if cell[:1].isalpha()), "")


def _fill_with_zeros(given: Given, terms: Sequence[str], path: Path) -> None:
    """A row whose terms are all empty stays so, and is refused later."""
    columns: Any = given.columns
    filled = [columns[key] for key in (*terms, FORMULA) if key in columns]
    lines = []
    for row, line in enumerate(given.places):
        if any(cells[row] for cells in filled):
            for term in terms:
                if not columns[term][row]:
                    columns[term][row] = "0"
                    lines.append(line)
    if lines:
        logging.getLogger(__name__).warning(
            "%s has empty cells, the first on line %d, so 0 is used.", path, lines[0]
        )


def _whole_formula(cells: list[str], place: int) -> list[str]:
    """A comma between brackets belongs to the formula, even if that was typed without quotes."""
    end = place + 1
    unclosed = itertools.accumulate(cell.count("(") - cell.count(")") for cell in cells[place:])
    end += next((at for at, count in enumerate(unclosed) if count <= 0), 0)
    return [*cells[:place], ", ".join(cells[place:end]), *cells[end:]] if cells[place:] else cells


def _refuse_decimal_comma(formula: str, where: str) -> None:
    if re.search(r"\d,\d", formula):
        raise InputError(
            f"{where}: in {quote(formula)}, a comma between digits may be a decimal one. Write "
            "numbers with points, and a space after any other comma."
        )


def _may_be_cut_short(
    cells: list[str], header: list[str], places: Mapping[str, int], line: str
) -> bool:
    """A decimal comma without quotes puts the rest of a formula into the next cell."""
    place = places[FORMULA]
    formula, after = [*cells[place:], "", ""][:2]
    number = re.search(r"(?<![\w.])\d+$", formula)
    if not (number and after[:1].isdigit() and f"{number[0]},{after}" in line):
        return False
    if re.fullmatch(r"\d+\.\d+", after):
        return False
    if len(cells) != len(header):
        return True
    if _plain(header[place + 1]) in _SCORES:
        return False
    is_a_fraction = re.match(r"0\d", after) or re.search(r"[-+*/]\s*0$", formula)
    return bool(is_a_fraction) or place + 1 not in places.values()


def last_stands_apart(labels: list[str], lines: Sequence[int]) -> bool:
    """Whether it has no label, and either all the others have one or it alone follows a gap."""
    if len(lines) < 3 or labels[-1]:
        return False
    follows_a_gap = lines[-1] - lines[-2] > lines[-2] - lines[-3]
    return all(labels[:-1]) or follows_a_gap


def _without_summaries(given: Given, terms: Sequence[str], labels: list[str]) -> Given:
    """Skip the rows that hold totals, averages and the like."""
    warn = logging.getLogger(__name__).warning
    lines = given.places
    values = list(zip(*(given.columns[term] for term in terms), strict=True))
    found = summaries(values, labels, last_stands_apart(labels, lines))
    for row, label in enumerate(labels):
        if row in found:
            warn("%s holds the %s of other rows, and is skipped.", given.place(row), found[row])
        elif "total" in kinds_named(label) or "average" in kinds_named(label):
            warn(
                "%s is called %s, but is not that of other rows, so it is scored as a reward.",
                given.place(row),
                quote(label),
            )
    if not found:
        return given
    kept = [row for row in range(len(lines)) if row not in found]
    columns = {key: [cells[row] for row in kept] for key, cells in given.columns.items()}
    return Given(columns, given.source, [lines[row] for row in kept])


def _plain(name: str) -> str:
    return plain_name(str(name)).removeprefix("learner.")


def with_points(given: Given, separator: str) -> dict[str, list[str]]:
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
