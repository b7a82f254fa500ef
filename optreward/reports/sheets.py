"""A table of a report: raw numbers for CSV, and the same in words for a page, terminal or LaTeX."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

import pandas as pd

from optreward.reports.wording import number, warning

_NAMES = ("id", "log", "ancestor", "founder", "parent", "mate", "replicate", "of", "candidate")
"""Columns of numbers that only name something."""


@dataclass
class Sheet:
    name: str
    """Of its file."""
    title: str
    table: pd.DataFrame
    """A column X is shown with its interval if `X_low` and `X_high` follow it, and `X_warning`."""
    note: str = ""

    def to_dict(self) -> dict[str, Any]:
        table = self.table.astype(object).where(self.table.notna(), None)
        return {**vars(self), "table": table.to_dict("list")}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return cls(**{**data, "table": pd.DataFrame(data["table"])})

    def cells(self) -> tuple[list[str], list[list[str]]]:
        """Headings and rows."""
        names = list(map(str, self.table))
        ranged = [name for name in names if {f"{name}_low", f"{name}_high"} <= set(names)]
        ends = {f"{name}_{end}" for name in ranged for end in ("low", "high", "warning")}
        shown = [name for name in names if name not in ends]

        def cell(row: dict[Any, Any], name: str) -> str:
            text = words(row[name], grouped=name not in _NAMES)
            if name in ranged:
                low, high = (words(row[f"{name}_{end}"]) for end in ("low", "high"))
                caveat = warning({"warning": row.get(f"{name}_warning")})
                text += "" if low == high == "-" else f" ({low} to {high}{caveat})"
            return text

        rows = self.table.astype(object).to_dict("records")
        return shown, [[cell(row, name) for name in shown] for row in rows]


def words(value: Any, grouped: bool = True) -> str:
    if pd.isna(value):
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:,}" if grouped else str(value)
    return number(float(value)) if isinstance(value, Real) else str(value)
