"""A claim is a range, fixed before any run. Its verdict is where a measured interval lies."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from optreward.estimation.estimates import Estimates
from optreward.estimation.intervals import lifetimes_to_show
from optreward.reports.charts import Chart
from optreward.reports.claims import TOO_SHORT
from optreward.reports.sheets import Sheet
from optreward.runs import StoredRun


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


class Length(NamedTuple):
    """How long a study's lives or worlds were, and how long a claim needs them to be."""

    of: str
    steps: int
    needed: int
    exactly: bool = False
    """Whether longer ones will not do either, as for a score that was published for one length."""

    def objection(self) -> str:
        if self.steps == self.needed or (self.steps > self.needed and not self.exactly):
            return ""
        fault = TOO_SHORT if self.steps < self.needed else "The study is too long"
        return (
            f"{fault}: the claim needs {self.of} of {self.needed:,} steps, and "
            f"these had {self.steps:,}."
        )


MORE = Range(1)
FAR_MORE = Range(1.5)
NO_DIFFERENCE = Range(0.8, 1.25)
AS_GOOD = Range(NO_DIFFERENCE.low)
SAME_SHARE = Range(-15, 15)  # points
MOST = Range(50)  # per cent
POSITIVE = Range(0)

HOPELESS = 1000  # A sample that must grow by more than this factor is not worth naming.


class _Judgement(NamedTuple):
    verdict: str
    reason: str = ""
    needed: float = 0
    """The size of the sample that would decide."""
    is_against: bool = False
    """Whether the mean lies outside the range."""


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
    needs: tuple[Length, ...] = ()
    sample: str = "lifetimes"
    """What the estimate's `n` counts."""

    def judged(self) -> tuple[str, str]:
        """The verdict, and the reason if it is inconclusive."""
        for length in self.needs:
            if objection := length.objection():
                return "inconclusive", objection
        parts = [self.measured.take([place]) for place in range(len(self.measured.mean))]
        judgements = [self._judged(part) for part in parts]
        if any(judgement.verdict == "differs" for judgement in judgements):
            return "differs", ""
        undecided = [judgement for judgement in judgements if judgement.verdict == "inconclusive"]
        if not undecided:
            return "reproduced", ""
        # One part is enough to refute the claim, but it takes all to bear it out.
        if against := [judgement for judgement in undecided if judgement.is_against]:
            return "inconclusive", min(against, key=lambda judgement: judgement.needed).reason
        return "inconclusive", max(undecided, key=lambda judgement: judgement.needed).reason

    def _judged(self, part: Estimates) -> _Judgement:
        mean, low, high = float(part.mean[0]), float(part.low[0]), float(part.high[0])
        if part.sd[0] == 0 or low == high:
            reason = (
                f"All the {self.sample} gave the same, as when a thing is compared with itself."
            )
            return _Judgement("inconclusive", reason, math.inf)
        if math.isnan(mean) or math.isnan(low) or math.isnan(high):
            return _Judgement("inconclusive", f"These {self.sample} give no interval.", math.inf)
        verdict = self.range.verdict(low, high)
        if verdict != "inconclusive":
            return _Judgement(verdict)
        within = [end for end in self.range if math.isfinite(end) and low <= end <= high]
        end = min(within or self.range, key=lambda end: abs(end - mean))
        reach = mean - low if end < mean else high - mean
        if not math.isfinite(reach):
            reason = f"It needs more {self.sample}, and these are too few to say how many."
            return _Judgement(verdict, reason, math.inf)
        size = int(part.n[0])
        sd = float(np.nan_to_num(part.sd[0], nan=math.inf))  # Then all of the reach is noise.
        needed = lifetimes_to_show(end - mean, reach, sd, size) if reach else math.inf
        if needed > HOPELESS * size:
            reason = f"It lies so near the range's end that more {self.sample} may not decide it."
        else:
            reason = f"About {needed:,} {self.sample} would decide it."
        is_within = self.range.low < mean < self.range.high
        return _Judgement(verdict, reason, needed, is_against=not is_within)

    def _in_words(self, mean: float | None, low: float | None, high: float | None) -> str:
        if mean == math.inf and low:
            return f"at least {_words(low)}{self.unit}"
        if mean is None or math.isinf(mean):
            return "not measurable"
        if low is None or high is None or low == high:
            return f"{_words(mean)}{self.unit}"
        ends = "or more" if high == math.inf else f"to {_words(high)}"
        return f"{_words(mean)}{self.unit} ({_words(low)} {ends})"

    def row(self, paper: str, unpublished: str) -> dict[str, Any]:
        """The claim as a summary holds it."""
        verdict, reason = self.judged()
        if self.range.low == -math.inf:
            worst = self.measured.mean.argmax()
        else:
            worst = self.measured.mean.argmin()
        row = self.measured.rows()[worst]
        shown = {key: row[key] if _finite(row[key]) else None for key in ("mean", "low", "high")}
        measured = self._in_words(row["mean"], row["low"], row["high"])
        return {
            "paper": paper,
            "claim": self.claim,
            "published": self.published,
            "measured": f"{measured}; {self.note}" if self.note else measured,
            "verdict": verdict,
            "reason": reason,
            "measure": self.measure,
            "evidence": [f"{paper}/{name}" for name in self.evidence],
            "estimate": shown,
            "range": [end if _finite(end) else None for end in self.range],
            "unpublished": unpublished if verdict == "differs" else "",
        }


def _words(number: float) -> str:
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

    def add(
        self,
        runs: Iterable[StoredRun | str],
        *claims: Claim,
        needs: Sequence[Length],
        sample: str = "lifetimes",
    ) -> None:
        """Some claims, with the runs that they were measured on, or those runs' names."""
        names = tuple(run if isinstance(run, str) else run.folder.name for run in runs)
        self.claims += [
            replace(claim, evidence=names, needs=tuple(needs), sample=sample) for claim in claims
        ]
