"""A table of a report: raw numbers for CSV, and the same in words for a page, terminal or LaTeX."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

import pandas as pd

from optreward.estimation.goals import PREFIX
from optreward.reports.wording import number, warning

_NAMES = ("id", "log", "ancestor", "founder", "parent", "mate", "replicate", "of", "candidate")
"""Columns of numbers that only name something."""

P_VALUES = {
    "p": "p-value",
    "p_holm": "p-value, corrected",
    "mann_whitney_holm": "p-value (Mann-Whitney), corrected",
    "log_rank_holm": "p-value (log-rank), corrected",
}
"""Headings for the columns of tests."""

_DASH = re.compile(r"(?<![^\s(])-(?![^\s)])")

MAX_ROWS = 20  # in the terminal


class Brief(NamedTuple):
    """A table as the terminal shows it."""

    headings: list[str]
    rows: list[list[str]]
    title: str = ""
    worded: int = 1
    """How many columns, from the left, hold words and not numbers."""
    total: int | None = None
    """The row that stands out, below a line."""


@dataclass
class Sheet:
    name: str
    """What its file is called."""
    title: str
    table: pd.DataFrame
    """A column X is shown with its interval if `X_low` and `X_high` follow it, and `X_warning`."""
    note: str = ""
    shared: Sequence[str] = ()
    """Columns that are the same in every row, and may be left out for room."""
    links: Sequence[str] = ()
    """The page to which each row's first cell leads."""
    headings: Mapping[str, str] = field(default_factory=dict)
    """What a reader sees in place of some columns' names."""
    dash: str = ""
    """A sentence on what an empty cell means, for a table that has one."""

    def full_note(self) -> str:
        _, rows = self.cells()
        has_dash = any(_DASH.search(cell) for row in rows for cell in row)
        return f"{self.note} {self.dash if has_dash else ''}".strip()

    def to_dict(self) -> dict[str, Any]:
        table = self.table.astype(object).where(self.table.notna(), None)
        return {
            "name": self.name,
            "title": self.title,
            "note": self.note,
            "headings": dict(self.headings),
            "dash": self.dash,
            "table": table.to_dict("list"),
        }

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return cls(**{**data, "table": pd.DataFrame(data["table"])})

    def brief(self, columns: str = ".") -> Brief:
        """Its first rows, in the columns whose names match."""
        kept = self.table.filter(regex=columns).head(2 * MAX_ROWS)
        headings, rows = replace(self, table=kept).cells()
        title = self.title
        if len(kept) < len(self.table):
            title += f": the first {len(kept)} rows"
        return Brief([re.sub("[_.]", "\n", heading) for heading in headings], rows, title)

    def cells(self) -> tuple[list[str], list[list[str]]]:
        """Headings and rows."""
        names = list(map(str, self.table))
        ranged = [name for name in names if {f"{name}_low", f"{name}_high"} <= set(names)]
        ends = {f"{name}_{end}" for name in ranged for end in ("low", "high", "warning")}
        shown = [name for name in names if name not in ends]

        def cell(row: dict[Any, Any], name: str) -> str:
            text = words(row[name], grouped=name not in _NAMES)
            if name in ranged:
                low, high = words(row[f"{name}_low"]), words(row[f"{name}_high"])
                caveat = warning({"warning": row.get(f"{name}_warning")})
                if low != "-" or high != "-":
                    text += f" ({low} to {high}{caveat})"
            return text

        rows = self.table.astype(object).to_dict("records")
        headings = [self.headings.get(name, name) for name in shown]
        return headings, [[cell(row, name) for name in shown] for row in rows]


def words(value: Any, grouped: bool = True) -> str:
    if pd.isna(value):
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:,}" if grouped else str(value)
    return number(float(value)) if isinstance(value, Real) else str(value)


def flattened(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """A table of a summary's rows. An estimate gives three columns, and a reward one a term."""

    def flat(row: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        for key, value in row.items():
            if key in ("reward", "learner"):
                yield from value.items()
            elif key == "measures":
                yield from ((PREFIX + name, each["mean"]) for name, each in value.items())
            elif isinstance(value, dict):
                yield key, value["mean"]
                for end in ("low", "high", "warning"):
                    if end in value:
                        yield f"{key}_{end}", value[end]
            else:
                yield key, value

    return pd.DataFrame([dict(flat(row)) for row in rows])
