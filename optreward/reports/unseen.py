"""How the finalists of a search did in the environments that it left out."""

from collections.abc import Mapping
from typing import Any

from optreward.reports import facts
from optreward.reports.wording import Estimate, is_undecided, listing, with_interval, would_decide
from optreward.runs import StoredRun


def _scores(run: StoredRun) -> Mapping[str, Any] | None:
    explanation = run.summary.get("explanation") or {}
    scores: Mapping[str, Any] | None = explanation.get("other_environments")
    return scores


def _gains(scores: Mapping[str, Any]) -> dict[str, Estimate]:
    """The winner's gain over each control. Releases up to 0.2 scored only the baseline there."""
    return dict(scores.get("gain_over") or {"baseline": scores["gain"]})


def rows(run: StoredRun) -> list[dict[str, Any]]:
    """A table's row for each finalist."""
    scores = _scores(run)
    if not scores:
        return []
    controls = [
        {"candidate": name, "fitness": scores[name], "gain": gain}
        for name, gain in _gains(scores).items()
    ]
    return [{"candidate": "best", "fitness": scores["best"]}, *controls]


def findings(run: StoredRun) -> list[str]:
    scores = _scores(run)
    if not scores:
        return []
    gains = _gains(scores)
    fitness = "; ".join(f"{name} {with_interval(scores[name])}" for name in ["best", *gains])
    sentences = [f"In the environments that the search never saw, the fitness is: {fitness}."]

    compared = [
        name for name in gains if gains[name]["mean"] is not None and not facts.is_winner(run, name)
    ]
    level = [name for name in compared if is_undecided(gains[name])]
    worse = [name for name in compared if name not in level and gains[name]["mean"] > 0]
    better = [name for name in compared if name not in level and gains[name]["mean"] < 0]
    if worse:
        sentences.append(f"There the winner beats {listing(worse)}.")
    if better:
        sentences.append(f"There the winner loses to {listing(better)}.")
    if level:
        nearest = min((gains[name] for name in level), key=lambda gain: abs(gain["mean"]))
        sentences.append(f"Against {listing(level)} it is undecided. {would_decide(nearest)}")
    return [" ".join(sentences)]
