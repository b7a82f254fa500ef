"""A claim is a range, fixed before any run. Its verdict is where a measured interval lies."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from optreward.analysis.means import Sample
from optreward.estimation.estimates import Estimates
from optreward.estimation.intervals import lifetimes_to_show
from optreward.reports.charts import Chart
from optreward.reports.claims import TOO_SHORT
from optreward.reports.sheets import Sheet
from optreward.reports.wording import listing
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

    def in_words(self, unit: str) -> str:
        if self.high == math.inf:
            return f"above {amount(self.low)}{unit}"
        if self.low == -math.inf:
            return f"below {amount(self.high)}{unit}"
        return f"{amount(self.low)} to {amount(self.high)}{unit}"


def about(figure: float, error: float = 0) -> Range:
    """For a published number: 15% either way, or twice its standard `error` if that is wider."""
    reach = max(0.15 * figure, 2 * np.nan_to_num(error))
    return Range(figure - reach, figure + reach)


class Source(NamedTuple):
    """What the source says of a claim, in our words."""

    says: str
    figure: str = ""
    """Any number that it gives, which holds for the lengths that the claim `needs`."""
    is_ours: bool = False
    """Whether the source never made the claim."""


def ours(says: str = "") -> Source:
    """For a claim of our own, with anything that the source says near it."""
    return Source(says, is_ours=True)


class Quantities(NamedTuple):
    """What a claim's figure is worked out from."""

    counted: str = ""
    """What they are, as a column's heading."""
    estimates: Mapping[str, Estimates] = {}

    @classmethod
    def of(cls, counted: str, samples: Mapping[str, Sample]) -> Self:
        return cls(counted, {name: sample.mean() for name, sample in samples.items()})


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

OURS = "This claim is ours, and the source never made it."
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
    source: Source
    measure: str
    """What was measured, in words."""
    measured: Estimates
    """One estimate, or several that must all lie in the range. The one that is least within it
    is reported."""
    range: Range
    unit: str = "x"
    note: str = ""
    """What else was found, such as the winning reward."""
    quantities: Quantities = field(default_factory=Quantities)
    chart: Chart | None = None
    evidence: tuple[str, ...] = ()
    """The names of the runs that it was measured on."""
    needs: tuple[Length, ...] = ()
    sample: str = "lifetimes"
    """What the estimate's `n` counts."""

    @classmethod
    def of_ratio(
        cls,
        claim: str,
        source: Source,
        measure: str,
        counted: str,
        samples: Mapping[str, Sample],
        claimed: Range,
        **more: Any,
    ) -> Self:
        """About the mean of the first of two `samples`, over that of the second."""
        above, below = samples.values()
        quantities = Quantities.of(counted, samples)
        return cls(
            claim, source, measure, above.over(below), claimed, quantities=quantities, **more
        )

    @classmethod
    def of_difference(
        cls,
        claim: str,
        source: Source,
        measure: str,
        counted: str,
        samples: Mapping[str, Sample],
        unit: str,
        claimed: Range = POSITIVE,
        **more: Any,
    ) -> Self:
        """About the mean of the first of two `samples`, less that of the second."""
        first, second = samples.values()
        quantities = Quantities.of(counted, samples)
        measured = first.minus(second).mean()
        return cls(claim, source, measure, measured, claimed, unit, quantities=quantities, **more)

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

    def _said(self, with_figure: bool) -> str:
        says, figure, is_ours = self.source
        if is_ours:
            return f"{OURS} {says}".rstrip()
        if not figure:
            return says
        lengths = listing([f"{need.of} of {need.needed:,} steps" for need in self.needs])
        if with_figure:
            return f"{says} It gives {figure}, for {lengths}.".lstrip()
        return f"{says} Its figure is for {lengths}, so it is not set beside ours.".lstrip()

    def row(self, paper: str, unpublished: str) -> dict[str, Any]:
        """The claim as a summary holds it."""
        verdict, reason = self.judged()
        with np.errstate(invalid="ignore"):  # A ratio may be as endless as its range.
            margins = np.fmin(
                self.measured.mean - self.range.low, self.range.high - self.measured.mean
            )
        worst = self.measured.take([margins.argmin()])
        measured = _in_words(worst, self.unit)
        is_as_long = all(need.steps == need.needed for need in self.needs)
        quantities = [
            {"name": name, "measured": _in_words(estimate, ""), **_ends(estimate)}
            for name, estimate in self.quantities.estimates.items()
        ]
        lengths = dict.fromkeys(f"{need.of} of {need.steps:,} steps" for need in self.needs)
        return {
            "paper": paper,
            "claim": self.claim,
            "ours": self.source.is_ours,
            "says": self._said(with_figure=True),
            "published": self._said(with_figure=is_as_long),
            "published_figure": self.source.figure if is_as_long else "",
            "our_range": self.range.in_words(self.unit),
            "measured": f"{measured}; {self.note}" if self.note else measured,
            "length": listing(list(lengths)),
            "sample": f"{int(worst.n[0]):,} {self.sample}" if worst.n[0] else "",
            "verdict": verdict,
            "reason": reason,
            "measure": self.measure,
            "counted": self.quantities.counted,
            "quantities": quantities,
            "chart": self.chart.title if self.chart else None,
            "evidence": [f"{paper}/{name}" for name in self.evidence],
            "estimate": _ends(worst),
            "range": [end if _finite(end) else None for end in self.range],
            "unpublished": unpublished if verdict == "differs" and not self.source.is_ours else "",
        }


def _ends(estimate: Estimates) -> dict[str, float | None]:
    (row,) = estimate.rows()
    return {key: row[key] if _finite(row[key]) else None for key in ("mean", "low", "high")}


def _in_words(estimate: Estimates, unit: str) -> str:
    (row,) = estimate.rows()
    mean, low, high = row["mean"], row["low"], row["high"]
    if mean == math.inf and low:
        return f"at least {amount(low)}{unit}"
    if mean is None or math.isinf(mean):
        return "not measurable"
    if low is None or high is None or low == high:
        return f"{amount(mean)}{unit}"
    ends = "or more" if high == math.inf else f"to {amount(high)}"
    return f"{amount(mean)}{unit} ({amount(low)} {ends})"


def amount(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 1000 else f"{number:.4g}"


def _finite(number: float | None) -> bool:
    return number is not None and math.isfinite(number)


@dataclass
class Findings:
    """What testing a paper gave."""

    claims: list[Claim] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    """Those that belong to no one claim."""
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
