"""Rows of a spreadsheet that sum up the others, such as their total or average, and are no rewards.

A row is one only if its numbers really are that summary, to the digits that it shows. So a reward
may be called "mean" or "max".
"""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal

import numpy as np

from optreward.core.arrays import Floats, Integers

MAX_SUSPECTS = 1000  # Each costs a pass over the file, so only the last so many are checked.

Statistic = Callable[[Floats], float]


def _sample_variance(values: Floats) -> float:
    return float(np.var(values, ddof=1)) if len(values) > 1 else 0.0


_KINDS: dict[str, tuple[str, list[Statistic]]] = {
    "total": (
        "(sub)?totals?|sums?|summe|gesamt|somm[ae]|s[ou]ma|totaal|totale|overall",
        [np.sum],
    ),
    "average": (
        "averages?|avg|means?|mittel(wert)?|durchschnitt|moyenne|promedio|m[eé]dia|gemiddelde|ø"
        "|overall",
        [np.mean],
    ),
    "median": ("m[eé]dian[ae]?|mediaan", [np.median]),
    "minimum": ("min|minimum", [np.min]),
    "maximum": ("max|maximum", [np.max]),
    "standard deviation": (
        "sd|st(d|d ?dev|dev)( [sp])?|standard deviation|standardabweichung",
        [np.std, lambda values: np.sqrt(_sample_variance(values))],
    ),
    "variance": ("var|variance", [np.var, _sample_variance]),
    "count": ("count|anzahl", [len]),
}
"""The words for each summary, and the ways of working it out."""

_BEFORE = "((grand|column|overall|arithmetic) )?"
_AFTER = r"( (of|over|the|all|above|rows?|rewards?|values?|weights?|n|\d+))*"
_LABELS = {kind: re.compile(f"{_BEFORE}({words}){_AFTER}") for kind, (words, _) in _KINDS.items()}
_ANY_LABEL = re.compile("|".join(label.pattern for label in _LABELS.values()))
_UNLABELLED = ["total", "average"]


def kinds_named(label: str) -> list[str]:
    """The summaries that a label such as "Average:" or "Total of all rewards" may stand for."""
    words = " ".join(re.findall(r"[^\W_]+", label.casefold()))
    if not _ANY_LABEL.fullmatch(words):
        return []
    return [kind for kind, pattern in _LABELS.items() if pattern.fullmatch(words)]


def summaries(
    rows: Sequence[Sequence[str]], labels: Sequence[str], last_stands_apart: bool
) -> dict[int, str]:
    """By the number of each row that sums up others, what it holds.

    `rows` are the cells of the terms. A last row that stands apart needs no label.
    """
    suspects = {at: kinds for at, label in enumerate(labels) if (kinds := kinds_named(label))}
    if last_stands_apart:
        suspects.setdefault(len(rows) - 1, _UNLABELLED)
    if not suspects:
        return {}
    values = np.array([[_number(cell) for cell in row] for row in rows])
    found: dict[int, str] = {}
    for at, kinds in list(suspects.items())[-MAX_SUSPECTS:]:
        for others in _sets_of_rows(at, len(rows), list(suspects), list(found)):
            for kind in kinds:
                if _holds(rows[at], values[others], kind):
                    found.setdefault(at, kind)
    return found


def _sets_of_rows(at: int, count: int, suspects: list[int], found: list[int]) -> list[Integers]:
    """What a row may sum up: all rewards, those above it, or those since the last summary."""
    numbers = np.arange(count)
    sets = []
    for left_out in (suspects, [*found, at]):  # A suspect may turn out to be a reward.
        rewards = np.setdiff1d(numbers, left_out)
        above = rewards[rewards < at]
        last = max((row for row in found if len(above) and row < above[-1]), default=-1)
        sets += [rewards, above, above[above > last]]
    return [rows for rows in sets if len(rows) > 1]


def _number(cell: str) -> float:
    try:
        number = float(cell)
    except ValueError:
        return np.nan
    return number if abs(number) < 1e100 else np.nan


def _rounding(cells: Sequence[str]) -> Floats:
    """Half of each number's last digit. A whole number is as fine as the finest of its row."""
    places = np.array([int(Decimal(cell).as_tuple().exponent) for cell in cells]).clip(-300, 0)
    finest = 0.5 * 10.0 ** places.min() if places.any() else 0
    return np.where(places < 0, 0.5 * 10.0**places, finest)


def _holds(cells: Sequence[str], others: Floats, kind: str) -> bool:
    """A spreadsheet leaves empty cells out of a summary, where we read them as 0."""
    shown = {at: cell for at, cell in enumerate(cells) if not np.isnan(_number(cell))}
    if not shown:
        return False
    given = np.array(list(map(_number, shown.values())))
    columns = others[:, list(shown)].T
    margins = _rounding(list(shown.values())) + 1e-9 * abs(given)
    filled = [column[~np.isnan(column)] for column in columns]
    for statistic in _KINDS[kind][1]:
        for read in (np.nan_to_num(columns), filled):
            exact = [statistic(column) if len(column) else 0.0 for column in read]
            if (abs(given - exact) <= margins).all():
                return True
    return False
