"""Why each reward of an evaluation did as it did, in sentences and in tables."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from optreward.planning import causes, comparisons
from optreward.reports import wording
from optreward.reports.figures import Labels, name_of
from optreward.reports.sheets import Sheet
from optreward.reports.wording import number
from optreward.runs import StoredRun

MAX_ROWS = 24  # of terms, and of events

Rows = list[tuple[str, list[str]]]
"""Each row's heading, and a cell for each finalist."""


_EXCEEDED = {
    causes.EXPLORING: "because their random actions take them off the policy that it pays best",
    causes.TIES: "because it pays fitter policies just as well, and they happen to find those",
    causes.UNLEARNED: "because they have not learned the policy that it pays best",
}

Candidate = Mapping[str, Any]


def sentence(candidates: Sequence[Candidate], place: int, ceiling: float | None) -> str:
    candidate, name = candidates[place], name_of(candidates, place)
    name = name if candidate.get("name") else name.capitalize()
    found = candidate["diagnosis"]
    if candidate["diverged"] and found["cause"] != causes.MISALIGNED:
        return f"{name} has no fitness, since its lifetimes diverged or failed."
    if found.get("unsolved") == comparisons.UNSOLVED:
        return f"{name} {_compared(candidates, place)}"
    if found["cause"] is None:
        why = found.get("unsolved", "this kind of problem cannot be solved")
        return f"{name} reaches {_reached(candidate)}. No cause is named, since {why}."
    if found["cause"] == causes.MISALIGNED:
        verdict = _misaligned(found, ceiling)
    elif found["cause"] == causes.SOUND:
        verdict = _sound(candidate)
    else:
        verdict = _aligned(candidates, place, ceiling)
    return f"{name} {verdict}{_exceeded(candidate)}"


def _reached(candidate: Candidate) -> str:
    return wording.mean(candidate["fitness"])


def _fittest_ahead(candidates: Sequence[Candidate], place: int) -> int | None:
    """The fittest candidate, if it is fitter on average than this one."""
    gaps = [gap["mean"] or 0 for gap in candidates[place]["diagnosis"]["differences"]]
    return gaps.index(min(gaps)) if min(gaps) < 0 else None


def _undecided(candidates: Sequence[Candidate], place: int, other: int) -> str:
    gap = candidates[place]["diagnosis"]["differences"][other]
    return (
        f"Whether it trails {name_of(candidates, other)}, at {_reached(candidates[other])}, is "
        f"undecided. {wording.would_decide(gap)}"
    )


def _compared(candidates: Sequence[Candidate], place: int) -> str:
    """In a domain that cannot be solved."""
    found, reached = candidates[place]["diagnosis"], _reached(candidates[place])
    if "compared_with" not in found:
        if (ahead := _fittest_ahead(candidates, place)) is not None:
            return f"reaches {reached}. {_undecided(candidates, place, ahead)}"
        return (
            f"reaches {reached}. No cause is named, since {found['unsolved']}, and there is no "
            "reward here that does better to compare it with."
        )
    other = name_of(candidates, found["compared_with"])
    if found["cause"] == causes.HARD:
        return (
            f"seems hard to learn: an episode of the fitter agents of {other} would have earned "
            "more of this reward than one of its own did."
        )
    if found["cause"] == causes.MISALIGNED:
        return (
            f"seems misaligned: it would pay the fitter agents of {other} no more for an episode "
            f"than it pays its own. {_temptation(found['temptation'], 'They')}"
        )
    trails = f"reaches {reached}, and trails {other}."
    if "lifetimes_needed" not in found:
        return (
            f"{trails} No cause is named, since it would pay those agents more than its own in "
            "some lifetimes, and less in others."
        )
    return (
        f"{trails} Whether it would pay those agents more than its own, and so the cause, is "
        f"undecided. About {wording.count(found['lifetimes_needed'], 'lifetime')} would decide it."
    )


def _misaligned(found: Mapping[str, Any], ceiling: float | None) -> str:
    told = f" {_temptation(found['temptation'], 'It would')}" if found["temptation"] else ""
    who = "a perfect learner" if "exceeded_by" in found else "even a perfect learner"
    return (
        f"is misaligned: {who} would reach only {number(found['optimal_fitness'])}, where "
        f"{number(ceiling)} is possible.{told}"
    )


def _aligned(candidates: Sequence[Candidate], place: int, ceiling: float | None) -> str:
    """Of a reward whose agents fall short of its optimal policy."""
    candidate = candidates[place]
    found = candidate["diagnosis"]
    both = (
        f"a perfect learner would reach {number(found['optimal_fitness'])} under it, and these "
        f"agents reach {_reached(candidate)}"
    )
    if found["cause"] == causes.HARD:
        other = found["compared_with"]
        return (
            f"is hard to learn: {both}, where those of {name_of(candidates, other)} reach "
            f"{_reached(candidates[other])}."
        )
    ahead = _fittest_ahead(candidates, place)
    if sum(not each["diverged"] for each in candidates) == 1:
        beside = "To see whether another reward is easier to learn, evaluate them together."
    elif ahead is None:
        beside = "No reward here does better."
    elif wording.is_undecided(found["differences"][ahead]):
        beside = _undecided(candidates, place, ahead)
    else:
        beside = f"That is close to the {_reached(candidates[ahead])} of the best reward here."
    verdict = f"asks for the right thing: {both}"
    if ceiling is not None and causes.falls_short(
        found["optimal_fitness"], found["floor"], ceiling
    ):
        verdict = f"asks for the right thing only in part: {number(ceiling)} is possible, {both}"
    return f"{verdict}.{_matched(candidate)} {beside}"


def _sound(candidate: Candidate) -> str:
    found, fitness = candidate["diagnosis"], candidate["fitness"]
    optimal = number(found["optimal_fitness"])
    beats = fitness["low"] is not None and fitness["low"] > found["constant_fitness"]
    verdict = "works" if beats else "asks for the right thing"
    if "exploring_fitness" in found:
        safer = ""
        if found["exploring_fitness"] < fitness["mean"] <= found["optimal_fitness"]:
            safer = " They can do better than that, since its policy does not allow for exploring."
        return (
            f"{verdict}, but exploring is costly: its agents reach {_reached(candidate)}. A "
            f"perfect learner would reach {optimal}, or {number(found['exploring_fitness'])} if it "
            f"acted at random as often as they do (epsilon = {candidate['learner']['epsilon']:g})."
            f"{safer}{_matched(candidate)}"
        )
    return (
        f"{verdict}: its agents reach {_reached(candidate)}, and a perfect learner would reach "
        f"{optimal}.{_matched(candidate)}"
    )


def _matched(candidate: Candidate) -> str:
    """A further sentence, if a constant action does as well as its agents."""
    found = candidate["diagnosis"]
    if candidate["fitness"]["mean"] > found["constant_fitness"]:
        return ""
    return (
        f" Always taking the action {found['constant_action']!r} would do at least as well, with "
        f"{number(found['constant_fitness'])}."
    )


def _exceeded(candidate: Candidate) -> str:
    """A further sentence, if its agents are fitter than a perfect learner."""
    found, low = candidate["diagnosis"], candidate["fitness"]["low"]
    if "exceeded_by" not in found:
        return ""
    more = f" Its agents reach more than a perfect learner, {_reached(candidate)},"
    why = _EXCEEDED[found["exceeded_by"]]
    if low is None or low <= found["optimal_fitness"]:
        return f"{more} by chance or {why}."
    return f"{more} {why}."


def _temptation(found: Mapping[str, Any], who: str) -> str:
    if found["way"] == causes.DISCOUNT:
        return f"The cause is gamma = {found['gamma']:g}, which makes any learner short-sighted."
    if found["way"] == causes.INDIFFERENT:
        return "The reward does not tell fit behaviour from unfit."
    term, event = found["term"], found["event"]
    if found["way"] == causes.EARLY_END:
        by = f" by {event}," if event else ""
        why = f"to collect {term}" if found["pays"] else f"to avoid paying for {term}"
        when = f"after about {wording.count(round(found['steps']), 'step')}"
        return f"{who} seek an early end to each episode,{by} {when}, {why}."
    piling = f", piling up {event}" if event else ""
    if found["way"] == causes.LOOP:
        return f"{who} keep to a loop that pays {term}{piling}."
    return f"{who} hold back{piling and piling + ','} to avoid paying for {term}."


def _of(run: StoredRun, keys: Iterable[int]) -> list[dict[str, Any]]:
    found = [run.summary["candidates"][key].get("diagnosis") for key in keys]
    return found if all(found) else []


def sentences(run: StoredRun, labels: Labels) -> list[str]:
    """The finalists' come first. There are none unless they say more than the table does."""
    others = (key for key in range(len(run.summary["candidates"])) if key not in labels)
    found = _of(run, [*labels, *others])
    compared = len(found) > 1 and found[0].get("unsolved") == comparisons.UNSOLVED
    names_a_cause = any(diagnosis["cause"] for diagnosis in found)
    if compared or names_a_cause or wording.has_formulas(run):
        return [diagnosis["sentence"] for diagnosis in found]
    return []


def _repeats_fitness(run: StoredRun, event: str) -> bool:
    """Whether it is what fitness counts, but is known for only some of the lifetimes."""
    events = run.events
    partly = len(events) and events["lifetime"].max() + 1 < run.finalists["n"].iloc[0]
    return bool(partly and event in events and (events[event] == events["fitness"]).all())


def table(run: StoredRun, labels: Labels) -> Rows:
    found, rows = _of(run, labels), Rows()
    for key, heading in (("events", "{}"), ("earned", "reward from {}")):
        names = dict.fromkeys(name for own in found for name in own[key] or ())
        means = {name: [(own[key] or {}).get(name) for own in found] for name in names}
        shown = [name for name in names if key == "events" or any(means[name])]
        if key == "events":
            shown = [name for name in shown if not _repeats_fitness(run, name)]
        for name in shown[:MAX_ROWS]:
            words = re.sub("^term_", "amount of ", name) if key == "events" else name
            rows.append((heading.format(words), list(map(number, means[name]))))
    for key, heading in (
        ("optimal_fitness", "fitness of a perfect learner"),
        ("tau", "agreement with fitness (tau)"),
    ):
        if any(own[key] is not None for own in found):
            rows.append((heading, [number(own[key]) for own in found]))
    return rows


def differences(run: StoredRun, labels: Labels) -> Rows:
    """Each finalist's fitness less each other's."""
    if len(found := _of(run, labels)) < 2:
        return []

    def cell(own: dict[str, Any], other: int) -> str:
        gap = own["differences"][other]
        return "-" if gap["mean"] is None else wording.difference(gap)

    return [
        (
            f"less {label}",
            [
                "" if key == other else cell(own, other)
                for key, own in zip(labels, found, strict=True)
            ],
        )
        for other, label in labels.items()
    ]


def sheet(run: StoredRun) -> Sheet | None:
    """The diagnoses unrounded, with a row for each candidate."""
    rows = []
    for place, candidate in enumerate(run.summary.get("candidates", ())):
        if own := candidate.get("diagnosis"):
            row = {"candidate": place, "name": candidate.get("name", "")}
            row |= {key: own[key] for key in ("cause", "optimal_fitness", "tau")}
            for key in ("events", "earned"):
                row |= {f"{key}_{name}": mean for name, mean in (own[key] or {}).items()}
            rows.append(row)
    return (
        Sheet("diagnosis", "Diagnosis", pd.DataFrame(rows).dropna(axis=1, how="all"))
        if rows
        else None
    )
