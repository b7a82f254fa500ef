"""The opening of a search's or an evaluation's report, the same on the page and in the terminal.

It says what the best reward pays for, what its agents do, what it gains, and which learner it was.
"""

import math
from collections.abc import Mapping
from typing import Any

from optreward.reports import behaviour, controls, facts, formula_section, own_words, wording
from optreward.reports.figures import name_of
from optreward.reports.wording import MAX_NAMED, count, few, listing
from optreward.rewards.settings import SHIFT
from optreward.runs import StoredRun

MAX_RIVALS_NAMED = 4
MAX_CHANGES = 4  # to the user's own reward, that are named
MAIN_SETTINGS = ("alpha", "learning_rate", "rate", "epsilon", "gamma", "depth")
OF_REWARD = (SHIFT, "shaping")
"""The learner's settings that change the reward."""

Candidate = Mapping[str, Any]
"""As a summary holds it."""


def paragraphs(run: StoredRun) -> list[str]:
    told = _of_search(run) if facts.is_search(run) else _of_evaluation(run)
    return [" ".join(sentences) for sentences in told if sentences]


def best_key(run: StoredRun) -> Any:
    """Its name in the table of finalists. None if no candidate has a fitness."""
    if facts.is_search(run):
        return "best"
    candidates = run.summary["candidates"]
    has_one = any(not candidate["diverged"] for candidate in candidates)
    return candidates.index(run.best) if has_one else None


def _of_search(run: StoredRun) -> list[list[str]]:
    best = run.summary["best"]
    control = controls.winning(run)
    who = f"The winner, which is the control {control}," if control else "The winner"
    return [
        pays(run, best, who) + _changes(run),
        behaviour.sentences(run, "best", controls.rival(run)),
        _gains(run),
        _learner(run, best),
    ]


def _of_evaluation(run: StoredRun) -> list[list[str]]:
    key = best_key(run)
    if key is None:
        return [["No reward has a fitness, since its lifetimes diverged or failed."]]
    candidates = run.summary["candidates"]
    best = candidates[key]
    who = "The reward" if len(_rewards(run)) == 1 else "The best reward"
    return [
        _leader(run, key),
        pays(run, best, who),
        behaviour.sentences(run, key, None),
        _learner(run, best),
    ]


def pays(run: StoredRun, candidate: Candidate, who: str) -> list[str]:
    if "formula" in candidate:
        sentences = [f"{who} pays {formula_section.written(candidate)} on each step."]
        if meanings := formula_section.meanings(run, [candidate]):
            defined = "; ".join(f"{name} is {meaning}" for name, meaning in meanings.items())
            sentences.append(f"Here {defined}.")
    elif "machines" in candidate and not controls.winning(run):
        arrows = sum(len(machine["edges"]) for machine in run.document("machines")["best"])
        sentences = [f"{who} has reward machines of its own, with {count(arrows, 'arrow')} in all."]
    else:
        sentences = _pays_by_term(run, candidate["reward"], who)
    if shift := candidate["learner"].get(SHIFT):
        sentences.append(f"It also adds {wording.value(shift)} to every step's reward.")
    if candidate["learner"].get("shaping") and not facts.has_trainer(run):
        sentences.append("It also has the automated shaping of its machines.")
    return sentences


def _pays_by_term(run: StoredRun, reward: Mapping[str, float], who: str) -> list[str]:
    if not reward:
        return []
    meanings = own_words.of_terms(run.record)

    def told(sign: int) -> str:
        phrases = []
        for term in sorted(reward, key=lambda term: -abs(reward[term])):
            if sign * reward[term] > 0:
                value = wording.number(reward[term])
                phrases.append(
                    f"{meanings[term]} ({term} = {value})"
                    if term in meanings
                    else f"{term} ({value})"
                )
        if len(phrases) > MAX_NAMED:
            phrases[MAX_NAMED:] = [count(len(phrases) - MAX_NAMED, "other term")]
        # A meaning may hold an "and" of its own.
        *first, last = phrases or [""]
        return ", for ".join(first) + f", and for {last}" if first else last

    paid, charged = told(1), told(-1)
    if paid and charged:
        return [f"{who} pays for {paid}.", f"It charges for {charged}."]
    if paid or charged:
        return [f"{who} {'pays' if paid else 'only charges'} for {paid or charged}."]
    return [f"{who} pays nothing for any term."]


def _changes(run: StoredRun) -> list[str]:
    """How the winner departs from a reward of the user's own, the largest factor first."""
    best, baseline = run.summary["best"], run.summary["baseline"]
    if not (facts.has_own_baseline(run) and baseline and baseline["reward"]):
        return []
    before = baseline["reward"]
    after = {
        term: value for term, value in best["reward"].items() if before.get(term, value) != value
    }

    def factor(term: str) -> float:
        is_scaled = before[term] * after[term] > 0
        return abs(math.log(after[term] / before[term])) if is_scaled else math.inf

    changed = sorted(after, key=factor, reverse=True)
    phrases = [
        f"{term} from {wording.number(before[term])} to {wording.number(after[term])}"
        for term in changed[:MAX_CHANGES]
    ]
    if not phrases:
        return []
    most = " most" if len(changed) > MAX_CHANGES else ""
    return [f"Of your own reward it changes{most} {listing(phrases)}."]


def _gains(run: StoredRun) -> list[str]:
    """The fitness of a search's winner, of its strongest control and of the baseline."""
    summary = run.summary
    reached = facts.in_units(run, summary["best"]["fitness"]["mean"])
    sentences = [f"Agents that learn from the best reward found reach a mean fitness of {reached}."]
    if not summary.get("feasible", True):
        sentences = [f"No reward keeps the limits. The nearest gives a mean fitness of {reached}."]
    rival = controls.rival(run)
    if rival and rival != "baseline":
        other = " other" if controls.winning(run) else ""
        sentences.append(
            f"The strongest{other} control is {facts.control(run, rival)} ({rival}), under which "
            f"they reach {wording.mean(summary[rival]['fitness'])}."
        )
        sentences.append(controls.verdict(summary["gain_over"][rival]))
    if summary["baseline"] and not facts.is_winner(run, "baseline"):
        fitness = wording.mean(summary["baseline"]["fitness"])
        sentences.append(f"Under {facts.baseline(run)}, agents reach {fitness}.")
        if rival == "baseline":
            sentences.append(controls.verdict(summary["gain_over"][rival]))
    return sentences


def _learner(run: StoredRun, candidate: Candidate) -> list[str]:
    settings = candidate["learner"]
    if facts.has_trainer(run):
        name = run.record["spec"].get("learner", {}).get("name")
        learner = f"{name}, in your own trainer" if name else "that of your own trainer"
        shown = list(settings)
        if not (name or shown):
            return []
    elif "learner" not in run.record["spec"]:
        return []
    else:
        learner = facts.learner(run.record)
        named = {*MAIN_SETTINGS, *facts.varied_settings(run)}.difference(OF_REWARD)
        shown = [key for key in settings if key in named]
    values = few(wording.assignments({key: settings[key] for key in shown}))
    return [f"The learner is {learner}{f', with {values}' if values else ''}."]


def _rewards(run: StoredRun) -> set[str]:
    """The different ones among an evaluation's candidates."""
    return {
        repr([each.get("formula"), each["reward"], *map(each["learner"].get, OF_REWARD)])
        for each in run.summary["candidates"]
    }


def _leader(run: StoredRun, best: int) -> list[str]:
    """Which candidate of an evaluation did best, and which others may be as good."""
    candidates = run.summary["candidates"]
    name = name_of(candidates, best)
    reached = facts.in_units(run, candidates[best]["fitness"]["mean"])
    if len(candidates) == 1:
        return [f"Agents that learn from this reward reach a mean fitness of {reached}."]
    scored = count(len(_rewards(run)), "reward")
    if len({repr(candidate["learner"]) for candidate in candidates}) > 1:
        varied = [key for key in facts.varied_settings(run) if key not in OF_REWARD]
        if varied:
            scored = (
                f"{count(len(candidates), 'candidate')}, which are {scored} at different values "
                f"of {few(varied)}"
            )
    return [
        f"Of {scored}, {name} did best, with a mean fitness of {reached}.",
        *_against_the_rest(run, best),
    ]


def _against_the_rest(run: StoredRun, best: int) -> list[str]:
    candidates = run.summary["candidates"]
    gaps = (candidates[best].get("diagnosis") or {}).get("differences")
    if not gaps:
        return []
    rivals = [
        place
        for place, candidate in enumerate(candidates)
        if not candidate["diverged"]
        and not gaps[place]["low"] == gaps[place]["high"] == 0  # itself, perhaps given twice
        and (candidate.get("feasible", True) or not candidates[best].get("feasible"))
    ]
    level = [place for place in rivals if wording.is_undecided(gaps[place])]
    if not level:
        nearest = min(rivals, key=lambda place: gaps[place]["mean"], default=None)
        if nearest is None or gaps[nearest]["mean"] < 0:  # It was not ranked by its mean.
            return []
        lead = wording.with_interval(gaps[nearest])
        return [f"That is {lead} more than the next best, {name_of(candidates, nearest)}."]
    if len(level) <= MAX_RIVALS_NAMED:
        others = listing([name_of(candidates, place) for place in level], "or")
    else:
        others = f"{len(level)} of the others"
    closest = min((gaps[place] for place in level), key=lambda gap: abs(gap["mean"]))
    return [
        f"Whether {name_of(candidates, best)} is better than {others} is undecided.",
        wording.would_decide(closest),
    ]
