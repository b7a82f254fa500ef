"""A claim is a range, fixed before any run. Its verdict is where a measured interval lies."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from optreward.core.estimates import Estimates
from optreward.reports.charts import Chart
from optreward.reports.sheets import Sheet
from optreward.runs import Run


class Range(NamedTuple):
    low: float
    high: float = math.inf

    def verdict(self, low: float, high: float) -> str:
        """The verdict on an interval. An unknown one (NaN) is inconclusive.

        The range's ends are not part of it, so a ratio of exactly 1 is not "above 1".
        """
        if self.low < low and high < self.high:
            return "reproduced"
        return "differs" if high <= self.low or self.high <= low else "inconclusive"


MORE = Range(1)
FAR_MORE = Range(1.5)
NO_DIFFERENCE = Range(0.8, 1.25)
SAME_SHARE = Range(-15, 15)  # points
MOST = Range(50)  # per cent
POSITIVE = Range(0)


@dataclass(frozen=True)
class Claim:
    claim: str
    published: str
    measure: str
    """What was measured, in words."""
    measured: Estimates
    """One estimate, or several that must all lie in the range. The lowest is reported, or the
    highest where the range has only a top."""
    range: Range
    unit: str = "x"
    note: str = ""
    """What else was found, such as the winning reward."""
    evidence: tuple[str, ...] = ()
    """The names of the runs that it was measured on."""

    def row(self, paper: str, unpublished: str) -> dict[str, Any]:
        """The claim as a summary holds it."""
        ends = zip(self.measured.low, self.measured.high, strict=True)
        verdicts = {self.range.verdict(*interval) for interval in ends}
        verdict = next(v for v in ("differs", "inconclusive", "reproduced") if v in verdicts)
        worst = (self.measured.mean * (-1 if self.range.low == -math.inf else 1)).argmin()
        row = self.measured.rows()[worst]
        shown = {key: row[key] if _finite(row[key]) else None for key in ("mean", "low", "high")}
        mean, low, high = map(_words, shown.values())
        interval = f"{low} to {high}"
        measured = "not measurable" if mean == "?" else f"{mean}{self.unit} ({interval})"
        return {
            "paper": paper,
            "claim": self.claim,
            "published": self.published,
            "measured": f"{measured}; {self.note}" if self.note else measured,
            "verdict": verdict,
            "measure": self.measure,
            "evidence": [f"{paper}/{name}" for name in self.evidence],
            "estimate": shown,
            "range": [end if _finite(end) else None for end in self.range],
            "unpublished": unpublished if verdict == "differs" else "",
        }


def _words(number: float | None) -> str:
    if number is None:
        return "?"
    return f"{number:,.0f}" if abs(number) >= 1000 else f"{number:.4g}"


def _finite(number: float | None) -> bool:
    return number is not None and math.isfinite(number)


@dataclass
class Findings:
    """What testing a paper gave."""

    method: str = ""
    claims: list[Claim] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    sheets: list[Sheet] = field(default_factory=list)
    policies: list[dict[str, Any]] = field(default_factory=list)

    def add(self, runs: Iterable[Run | str], *claims: Claim) -> None:
        """Some claims, with the runs that they were measured on, or those runs' names."""
        names = tuple(run if isinstance(run, str) else run.folder.name for run in runs)
        self.claims += [replace(claim, evidence=names) for claim in claims]
