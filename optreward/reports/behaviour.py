"""What the agents of a finalist do, in words."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from optreward.machines.wiring import TASK_EVENTS
from optreward.reports import facts, figures, measures, own_words, wording
from optreward.reports.wording import MAX_NAMED, count, listing, number
from optreward.runs import StoredRun
from optreward.simulators.histories import TALLIED
from optreward.simulators.machine_dynamics import TASK_PAY

AMOUNT = "term_"  # begins the name of a term's sum, among a simulator's measures
NOTABLE = 0.02  # the share of its time that an agent spends at a landmark
MOST = 0.5  # of the lifetimes
_, TASK_FAILED = TASK_EVENTS

_SPANS = {"final": "a test episode", "test-episodes": "the test episodes of a life"}


def sentences(run: StoredRun, key: Any, rival: str | None) -> list[str]:
    """Of one finalist, beside any control that is its `rival`."""
    by_finalist = {
        finalist: {
            name: each["mean"] for name, each in measured.items() if each["mean"] is not None
        }
        for finalist, measured in measures.of_finalists(run).items()
    }
    means = by_finalist.get(key, {})
    names = _telling(run, means)
    if not names:
        return _places(run, key)
    told = [_on_average(run, {name: means[name] for name in names})]
    if rival and all(name in by_finalist[rival] for name in names):
        others = listing([number(by_finalist[rival][name]) for name in names])
        verb = "that is" if len(names) == 1 else "those are"
        told.append(f"Under the control {rival} {verb} {others}.")
    return told + shortfalls(run, key, "of its") + _places(run, key)


def _events(run: StoredRun, names: Any) -> list[str]:
    """Those of some measures that count what an agent does."""
    if facts.has_trainer(run) or facts.is_ecology(run):
        return []
    amounts = [name for name in names if name.startswith(AMOUNT)] if facts.is_stepped(run) else []
    return [name for name in names if name not in (*TALLIED, TASK_PAY, *amounts)]


def _telling(run: StoredRun, means: Mapping[str, float]) -> list[str]:
    """The measures that say what the agents do: its events, if any of them happened."""
    if facts.is_ecology(run):
        return [name for name in ("survival", "births") if name in means]
    if facts.has_trainer(run):
        names = dict.fromkeys([*facts.goal(run).measures, *means])
        return [name for name in names if name in means][:MAX_NAMED]
    sums = [name for name in means if name.startswith(AMOUNT) and name != f"{AMOUNT}own"]
    events = _events(run, means)
    return (events if any(means[name] for name in events) else sums or events)[:MAX_NAMED]


def _on_average(run: StoredRun, means: Mapping[str, float]) -> str:
    if facts.is_ecology(run):
        steps, births = map(number, means.values())
        return f"On average its worlds last {steps} steps, and have {births} births."
    meanings = own_words.meanings(run.record)
    if facts.has_trainer(run):
        given = [
            f"{number(mean)} for {own_words.named(name, meanings)}" for name, mean in means.items()
        ]
        return f"On average its trainings give {listing(given)}."
    span = _SPANS.get(facts.scoring(run) or "", "a life")
    if not _events(run, means):
        sums = [
            f"{number(mean)} for {own_words.named(name.removeprefix(AMOUNT), meanings)}"
            for name, mean in means.items()
        ]
        return f"On average the steps of {span} add up to {listing(sums)}."
    done = [
        f"{own_words.named(name, meanings)} {wording.times(mean)}" for name, mean in means.items()
    ]
    return f"What its agents do in {span}, on average: {listing(done)}."


def shortfalls(run: StoredRun, key: Any, whose: str) -> list[str]:
    """What most of a finalist's agents never did, or else that most of them scored the least."""
    meanings = own_words.meanings(run.record, "events")
    told = []
    if run.has("events") and len(run.events):
        events = [name for name in measures.of_finalists(run)[key] if name != TASK_FAILED]
        lived = run.events[run.events["candidate"] == key].dropna(subset="fitness")
        counted = [event for event in _events(run, events) if event in lived]
        totals = lived.groupby("lifetime")[counted].sum()
        for event, never in (totals == 0).sum().head(MAX_NAMED).items():
            if len(totals) > 1 and never >= MOST * len(totals):
                told.append(
                    f"In {never:,} {whose} {count(len(totals), 'lifetime')}, "
                    f"{own_words.named(str(event), meanings)} never happened during learning."
                )
    return told or _at_the_bottom(run, key, whose)


def _at_the_bottom(run: StoredRun, key: Any, whose: str) -> list[str]:
    every = run.lifetimes["fitness"]
    fitness = every[run.lifetimes["candidate"] == key]
    lowest = int((fitness == every.min()).sum())
    if every.min() == every.max() or lowest < max(2, MOST * len(fitness)):
        return []
    return [
        f"In {lowest:,} {whose} {count(len(fitness), 'lifetime')} the fitness was "
        f"{number(every.min())}, which is the lowest of any here."
    ]


def of_the_others(run: StoredRun, best: Any) -> list[str]:
    """The shortfalls of the finalists that the story is not about."""
    notes = []
    for key, label in figures.labels(run).items():
        is_told = key == best or (facts.is_search(run) and facts.is_winner(run, key))
        if not is_told and (told := shortfalls(run, key, f"of {label}'s")):
            notes.append(" ".join(told))
    return notes


def _places(run: StoredRun, key: Any) -> list[str]:
    """How much of its time the agent whose policy is drawn spends at each landmark."""
    policy = facts.policy_of(run, key)
    if not policy:
        return []
    letters = run.record.get("about", {}).get("labels", {}) if run.has("machines") else {}
    names = {(mark["x"], mark["y"]): mark["name"] for mark in policy["landmarks"]}
    shares: Counter[str] = Counter()
    for cells in policy["panels"].values():
        for cell in cells:
            if name := names.get((cell["x"], cell["y"])):
                shares[letters.get(name, name)] += cell["share"]
    spent = [
        f"{share:.0%} at {name}"
        for name, share in shares.most_common(MAX_NAMED)
        if share >= NOTABLE
    ]
    if not spent:
        return []
    spent[0] = spent[0].replace(" at ", " of its time at ", 1)
    return [f"By the end of its life, a typical agent spends {listing(spent)}."]
