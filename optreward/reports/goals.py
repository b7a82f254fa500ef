"""What a run found about its limits and its trade-off, in sentences."""

from collections.abc import Mapping
from typing import Any

from optreward.estimation.goals import Limit
from optreward.reports import facts, measures, wording
from optreward.reports.figures import name_of
from optreward.reports.wording import count, listing
from optreward.runs import StoredRun
from optreward.runs.records import merit_of

Candidate = Mapping[str, Any]
"""As a summary holds it."""


def _amount(candidate: Candidate, limit: Limit) -> wording.Estimate:
    amount: wording.Estimate = candidate.get("measures", {}).get(limit.measure, measures.UNKNOWN)
    return amount


def _amounts(candidate: Candidate, limits: list[Limit]) -> str:
    """Such as "a mean energy of 171 (165 to 177)"."""
    phrases = {}
    for limit in limits:
        amount = _amount(candidate, limit)
        phrases[limit.measure] = (
            f"no value for {limit.measure}"
            if amount["mean"] is None
            else f"a mean {limit.measure} of {wording.with_interval(amount)}"
        )
    return listing(list(phrases.values()))


def _is_kept_at(limit: Limit, amount: float | None) -> bool:
    return amount is not None and bool(limit.excess(amount) <= 0)


def _broken(run: StoredRun, candidate: Candidate) -> list[Limit]:
    limits = facts.goal(run).limits
    return [limit for limit in limits if not _is_kept_at(limit, _amount(candidate, limit)["mean"])]


def _named(limits: list[Limit]) -> str:
    return f"the limit{'s' if len(limits) > 1 else ''} {listing(list(map(str, limits)))}"


def breaking(run: StoredRun, candidate: Candidate) -> str:
    """Such as "breaks the limit energy <= 180, with a mean energy of 200 (190 to 210)"."""
    broken = _broken(run, candidate)
    return f"breaks {_named(broken)}, with {_amounts(candidate, broken)}"


def of_the_winner(run: StoredRun) -> list[str]:
    """Whether a search's winner keeps the limits, and what any front spans."""
    limits = list(facts.goal(run).limits)
    best = run.summary["best"]
    notes = []
    unknown = [limit.measure for limit in limits if _amount(best, limit)["mean"] is None]
    if unknown:
        notes.append(
            f"None of the winner's fresh lifetimes gave {listing(sorted(set(unknown)), 'or')}, so "
            "it is not known to keep the limits. Have the trainer give every limited measure."
        )
    elif limits and not run.summary["feasible"]:
        notes.append(
            "No reward was found that keeps the limits on fresh lifetimes. The winner is only the "
            f"nearest, and it {breaking(run, best)}. Loosen fitness.subject_to, widen the ranges, "
            "or give the search more lifetimes."
        )
    elif limits:
        notes.append(
            f"On fresh lifetimes the winner keeps {_named(limits)}, with {_amounts(best, limits)}."
            + _doubt(run, best)
        )
    return notes + _front(run)


def _doubt(run: StoredRun, candidate: Candidate) -> str:
    doubtful = []
    for limit in facts.goal(run).limits:
        worst = _amount(candidate, limit)["high" if limit.sign > 0 else "low"]
        if worst is not None and not _is_kept_at(limit, worst):
            doubtful.append(limit)
    if not doubtful:
        return ""
    return (
        f" The interval reaches past {_named(doubtful)}, so the true mean may lie beyond. "
        f"{facts.to_draw_more(run, 'confirm')}"
    )


def _front(run: StoredRun) -> list[str]:
    trade_off = facts.goal(run).trade_off
    front = run.summary.get("front")
    if not (trade_off and front):
        return []
    name = trade_off.measure
    cheapest, fittest = (
        f"{wording.mean(end['fitness'])} with {name} at {wording.mean(end['measures'][name])}"
        for end in (front[0], front[-1])
    )
    note = (
        f"The front of fitness against {name} has {count(len(front), 'reward')}. It goes from a "
        f"fitness of {cheapest}, to {fittest}."
    )
    if len(front) == 1:
        note = f"No trade-off was found: one reward is best in both fitness and {name}."
    if merit_of(front[-1]) > merit_of(run.summary["best"]):
        note += (
            " Its fittest scored more than the winner, which was picked before these lifetimes. "
            "Being the highest of several flatters a score, so that may be chance."
        )
    return [note]


def of_an_evaluation(run: StoredRun) -> list[str]:
    """Which of its candidates keep the limits."""
    limits = list(facts.goal(run).limits)
    candidates = run.summary["candidates"]
    if not limits:
        return []
    if len(candidates) == 1 and candidates[0]["feasible"]:
        return [f"It keeps {_named(limits)}, with {_amounts(candidates[0], limits)}."]
    if len(candidates) == 1:
        return [f"It {breaking(run, candidates[0])}."]
    kept = [name_of(candidates, at) for at, each in enumerate(candidates) if each["feasible"]]
    if not kept:
        return [f"None of them keeps {_named(limits)}."]
    if len(kept) == len(candidates):
        return [f"All of them keep {_named(limits)}."]
    verb = "keeps" if len(kept) == 1 else "keep"
    return [f"Only {wording.few(kept)} {verb} {_named(limits)}, so the others rank behind."]


def findings(run: StoredRun) -> list[str]:
    if not facts.is_search(run):
        return []
    notes = []
    for candidate in run.summary.get("rejected", ()):
        notes.append(
            f"Another of the search's best had a fitness of {wording.mean(candidate['fitness'])} "
            f"on fresh lifetimes, but it {breaking(run, candidate)}."
        )
    best = run.summary["best"]
    lifetimes = best["fitness"]["n"]
    for name in facts.goal(run).measures:
        given = best["measures"].get(name, {}).get("n", 0)
        if 0 < given < lifetimes:
            notes.append(
                f"Only {given:,} of the winner's {count(lifetimes, 'fresh lifetime')} gave {name}, "
                "so its mean is over those alone."
            )
    return notes
