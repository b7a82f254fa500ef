"""Why each reward of an evaluation did as it did, in a sentence or two."""

from collections.abc import Mapping, Sequence
from typing import Any

from optreward.planning import causes, comparisons
from optreward.reports import wording
from optreward.reports.figures import name_of
from optreward.reports.wording import number

_EXCEEDED = {
    causes.EXPLORING: "because their random actions take them off the policy that it pays best",
    causes.TIES: "because it pays fitter policies just as well, and they happen to find those",
    causes.UNLEARNED: "because they have not learned the policy that it pays best",
}

Candidate = Mapping[str, Any]


def sentence(candidates: Sequence[Candidate], place: int, ceiling: float | None) -> str:
    candidate = candidates[place]
    name = name_of(candidates, place)
    if not candidate.get("name"):
        name = name.capitalize()
    diagnosis = candidate["diagnosis"]
    if candidate["diverged"] and diagnosis["cause"] != causes.MISALIGNED:
        return f"{name} has no fitness, since its lifetimes diverged or failed."
    if diagnosis.get("unsolved") == comparisons.UNSOLVED:
        return f"{name} {_compared(candidates, place)}"
    if diagnosis["cause"] is None:
        why = diagnosis.get("unsolved", "this kind of problem cannot be solved")
        return f"{name} reaches {_reached(candidate)}. No cause is named, since {why}."
    if diagnosis["cause"] == causes.MISALIGNED:
        verdict = _misaligned(diagnosis, ceiling)
    elif diagnosis["cause"] == causes.SOUND:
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
    """The verdict in a domain that cannot be solved, which comes from comparing the rewards."""
    diagnosis = candidates[place]["diagnosis"]
    reached = _reached(candidates[place])
    if "compared_with" not in diagnosis:
        ahead = _fittest_ahead(candidates, place)
        if ahead is not None:
            return f"reaches {reached}. {_undecided(candidates, place, ahead)}"
        return (
            f"reaches {reached}. No cause is named, since {diagnosis['unsolved']}, and there is no "
            "reward here that does better to compare it with."
        )
    other = name_of(candidates, diagnosis["compared_with"])
    if diagnosis["cause"] == causes.HARD:
        return (
            f"seems hard to learn: an episode of the fitter agents of {other} would have earned "
            "more of this reward than one of its own did."
        )
    if diagnosis["cause"] == causes.MISALIGNED:
        return (
            f"seems misaligned: it would pay the fitter agents of {other} no more for an episode "
            f"than it pays its own. {_temptation(diagnosis['temptation'], 'They')}"
        )
    trails = f"reaches {reached}, and trails {other}."
    if "lifetimes_needed" not in diagnosis:
        return (
            f"{trails} No cause is named, since it would pay those agents more than its own in "
            "some lifetimes, and less in others."
        )
    needed = wording.count(diagnosis["lifetimes_needed"], "lifetime")
    return (
        f"{trails} Whether it would pay those agents more than its own, and so the cause, is "
        f"undecided. About {needed} would decide it."
    )


def _misaligned(diagnosis: Mapping[str, Any], ceiling: float | None) -> str:
    who = "a perfect learner" if "exceeded_by" in diagnosis else "even a perfect learner"
    verdict = (
        f"is misaligned: {who} would reach only {number(diagnosis['optimal_fitness'])}, where "
        f"{number(ceiling)} is possible."
    )
    if diagnosis["temptation"]:
        verdict += f" {_temptation(diagnosis['temptation'], 'It would')}"
    return verdict


def _aligned(candidates: Sequence[Candidate], place: int, ceiling: float | None) -> str:
    """The verdict on a reward whose agents fall short of its optimal policy."""
    candidate = candidates[place]
    diagnosis = candidate["diagnosis"]
    comparison = (
        f"a perfect learner would reach {number(diagnosis['optimal_fitness'])} under it, and these "
        f"agents reach {_reached(candidate)}"
    )
    if diagnosis["cause"] == causes.HARD:
        other = diagnosis["compared_with"]
        return (
            f"is hard to learn: {comparison}, where those of {name_of(candidates, other)} reach "
            f"{_reached(candidates[other])}."
        )
    ahead = _fittest_ahead(candidates, place)
    if sum(not other["diverged"] for other in candidates) == 1:
        beside = "To see whether another reward is easier to learn, evaluate them together."
    elif ahead is None:
        beside = "No reward here does better."
    elif wording.is_undecided(diagnosis["differences"][ahead]):
        beside = _undecided(candidates, place, ahead)
    else:
        beside = f"That is close to the {_reached(candidates[ahead])} of the best reward here."
    optimal = diagnosis["optimal_fitness"]
    if ceiling is not None and causes.falls_short(optimal, diagnosis["floor"], ceiling):
        verdict = (
            f"asks for the right thing only in part: {number(ceiling)} is possible, {comparison}"
        )
    else:
        verdict = f"asks for the right thing: {comparison}"
    return f"{verdict}.{_matched(candidate)} {beside}"


def _sound(candidate: Candidate) -> str:
    diagnosis = candidate["diagnosis"]
    fitness = candidate["fitness"]
    optimal = number(diagnosis["optimal_fitness"])
    beats = fitness["low"] is not None and fitness["low"] > diagnosis["constant_fitness"]
    verdict = "works" if beats else "asks for the right thing"
    if "exploring_fitness" in diagnosis:
        exploring = diagnosis["exploring_fitness"]
        safer = ""
        if exploring < fitness["mean"] <= diagnosis["optimal_fitness"]:
            safer = " They can do better than that, since its policy does not allow for exploring."
        return (
            f"{verdict}, but exploring is costly: its agents reach {_reached(candidate)}. A "
            f"perfect learner would reach {optimal}, or {number(exploring)} if it "
            f"acted at random as often as they do (epsilon = {candidate['learner']['epsilon']:g})."
            f"{safer}{_matched(candidate)}"
        )
    return (
        f"{verdict}: its agents reach {_reached(candidate)}, and a perfect learner would reach "
        f"{optimal}.{_matched(candidate)}"
    )


def _matched(candidate: Candidate) -> str:
    """A further sentence, if a constant action does as well as its agents."""
    diagnosis = candidate["diagnosis"]
    if candidate["fitness"]["mean"] > diagnosis["constant_fitness"]:
        return ""
    return (
        f" Always taking the action {diagnosis['constant_action']!r} would do at least as well, "
        f"with {number(diagnosis['constant_fitness'])}."
    )


def _exceeded(candidate: Candidate) -> str:
    """A further sentence, if its agents are fitter than a perfect learner."""
    diagnosis = candidate["diagnosis"]
    if "exceeded_by" not in diagnosis:
        return ""
    more = f" Its agents reach more than a perfect learner, {_reached(candidate)},"
    why = _EXCEEDED[diagnosis["exceeded_by"]]
    low = candidate["fitness"]["low"]
    if low is None or low <= diagnosis["optimal_fitness"]:
        return f"{more} by chance or {why}."
    return f"{more} {why}."


def _temptation(temptation: Mapping[str, Any], who: str) -> str:
    """A sentence on what a misaligned reward tempts its agents to do."""
    way = temptation["way"]
    if way == causes.DISCOUNT:
        gamma = temptation["gamma"]
        return f"The cause is gamma = {gamma:g}, which makes any learner short-sighted."
    if way == causes.INDIFFERENT:
        return "The reward does not tell fit behaviour from unfit."
    term = temptation["term"]
    event = temptation["event"]
    if way == causes.EARLY_END:
        how = f" by {event}," if event else ""
        when = f"after about {wording.count(round(temptation['steps']), 'step')}"
        why = f"to collect {term}" if temptation["pays"] else f"to avoid paying for {term}"
        return f"{who} seek an early end to each episode,{how} {when}, {why}."
    if way == causes.LOOP:
        piling = f", piling up {event}" if event else ""
        return f"{who} keep to a loop that pays {term}{piling}."
    piling = f", piling up {event}," if event else ""
    return f"{who} hold back{piling} to avoid paying for {term}."
