"""An unfinished run in words and tables, the same on the page and in the terminal."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

import pandas as pd

from optreward.reports import wording
from optreward.reports.links import from_here
from optreward.reports.sheets import Brief, Sheet, words
from optreward.reports.wording import count
from optreward.runs import StoredRun
from optreward.runs.records import has_worlds, holds_runs, is_trained_by_hand, read_record

BRIEF = 100  # characters of a candidate, in a line of progress
SHOWN_LEADERS = 5  # in the terminal
SHOWN_WORLDS = 500
OF_A_WORLD = ["strategy", "replicate", "state", "steps", "agents", "carnivores", "births"]


def in_words(candidate: Mapping[str, Any], record: Mapping[str, Any]) -> str:
    """Without the learner's settings that have the run's one value."""
    given = record["spec"].get("learner", {})
    settings = candidate["learner"].items()
    values = {key: value for key, value in settings if given.get(key) not in (value, [value])}
    if "machines" in candidate:
        whole = [f"machines with {count(candidate['machines'].count('RewardFunction('), 'edge')}"]
    elif "formula" in candidate:
        whole = [candidate["formula"]]
    else:
        whole = []
        values = candidate["reward"] | values
    text = ", ".join([*map(str, whole), *wording.assignments(values)])
    named = f"{candidate['name']} ({text})" if candidate.get("name") else text
    return "".join(letter if letter.isprintable() else " " for letter in named)


def _record_of(run: StoredRun) -> Mapping[str, Any]:
    """That of the run whose leaders it shows."""
    current = run.so_far.get("current")
    return read_record(run.folder / current) if current else run.record


def _scored(candidate: Mapping[str, Any]) -> str:
    fitness = candidate["fitness"]
    if not fitness["n"]:
        return "the search's own suggestion, not yet trained"
    return f"fitness {wording.mean(fitness)} in {count(fitness['n'], 'lifetime')}"


def leader_in_brief(candidate: Mapping[str, Any], record: Mapping[str, Any]) -> str:
    text = wording.shortened(in_words(candidate, record), BRIEF)
    return f"leader, unconfirmed: {text} ({_scored(candidate)})"


def leader_sentence(run: StoredRun) -> list[str]:
    if not run.so_far["leaders"]:
        return []
    leader = run.so_far["leaders"][0]
    text = in_words(leader, _record_of(run))
    sentences = [f"The leader, which is unconfirmed, is {text} ({_scored(leader)})."]
    if not leader.get("feasible", True):
        sentences.append("It does not keep the limits so far.")
    return sentences


def lead(run: StoredRun) -> list[str]:
    so_far = run.so_far
    sentences = [_state(run), *_progress(so_far), *leader_sentence(run)]
    if "worlds" in so_far:
        states = Counter(world["state"] for world in so_far["worlds"])
        parts = [f"{states[state]:,} {state}" for state in ("lasted", "died out", "unfinished")]
        sentences.append(f"Of the worlds that have begun, {wording.listing(parts)}.")
    elif not so_far["leaders"] and run.record["command"] in ("search", "evaluate"):
        sentences.append("It has no leader yet.")
    if so_far["failed"]:
        sentences.append(f"So far {count(so_far['failed'], 'training')} failed.")
    return sentences


def _state(run: StoredRun) -> str:
    if run.so_far["writing"]:
        return "This run is unfinished and still going, so all that it shows is unconfirmed."
    if is_trained_by_hand(run.record):
        return "This run is unfinished and waits for results, so all that it shows is unconfirmed."
    return "This run is unfinished and nothing is writing to it. All that it shows is unconfirmed."


def _progress(so_far: Mapping[str, Any]) -> list[str]:
    if not so_far["updated"]:
        return []
    when = f"{datetime.fromisoformat(so_far['updated']).astimezone():%Y-%m-%d %H:%M:%S}"
    who = f"its run {so_far['current']}" if "current" in so_far else "it"
    text = f"At {when} {who} was {so_far['stage']}"
    if so_far["done"] is not None:
        text += f", and about {so_far['done']:.0%} of the work was done"
    if so_far["seconds_left"] is not None:
        left = timedelta(seconds=round(so_far["seconds_left"]))
        text += f", with about {left} left at that pace"
    return [f"{text}."]


def findings(run: StoredRun) -> list[str]:
    notes = []
    so_far = run.so_far
    if holds_runs(run.record):
        ended = sum(each["finished"] for each in so_far["runs"])
        planned = f" of {so_far['planned_runs']:,}" if so_far["planned_runs"] else ""
        notes.append(f"It has finished {ended:,}{planned} run(s).")
    if len(so_far["leaders"]) > 1:
        notes.append(
            "The leaders are in the order in which the search would choose, which also weighs how "
            "much is known of each. Their scores tend to flatter them, since they lead by them."
        )
    if so_far.get("by_plain_mean"):
        notes.append(
            "The search has not ranked these trainings yet, so the leaders are those with the "
            "highest mean fitness, whatever any limits say."
        )
    elif so_far.get("unranked"):
        notes.append(f"The leaders do not yet allow for the last {so_far['unranked']:,} result(s).")
    return notes + _what_next(run)


def _what_next(run: StoredRun) -> list[str]:
    folder = from_here(run.folder)
    notes = []
    if is_trained_by_hand(run.record):
        notes.append(f"`optreward ask {folder}` gives the trainings that it still needs.")
    elif not run.so_far["writing"]:
        notes.append(f"To resume it, repeat its command with --out {folder}.")
    if run.so_far["finishing"]:
        notes.append("It has been asked to stop choosing, and to confirm its leader.")
    elif run.record["command"] == "search" and run.so_far["leaders"]:
        notes.append(f"`optreward finish {folder}` stops choosing, and confirms the leader.")
    return notes


def about(run: StoredRun) -> list[str]:
    told = run.record.get("about", {})
    return [
        told[key] for key in ("domain", "fitness") if key in told and not has_worlds(run.record)
    ]


def sheets(run: StoredRun) -> list[Sheet]:
    so_far = run.so_far
    found = []
    if so_far["leaders"]:
        table = run.leaders.rename(columns=_as_fitness(run.leaders))
        found.append(Sheet("unconfirmed-leaders", "The leaders, unconfirmed", table))
    if so_far["failures"]:
        record = _record_of(run)
        rows = [
            {"candidate": in_words(each, record), "failure": each["failure"], "output": each["log"]}
            for each in so_far["failures"]
        ]
        found.append(Sheet("failures-so-far", "The latest failures", pd.DataFrame(rows)))
    if so_far.get("worlds"):
        table = pd.DataFrame(so_far["worlds"][:SHOWN_WORLDS], columns=OF_A_WORLD)
        cut = f": the first {SHOWN_WORLDS}" if len(so_far["worlds"]) > SHOWN_WORLDS else ""
        found.append(Sheet("worlds-so-far", f"The worlds so far{cut}", table))
    if runs := so_far.get("runs"):
        links = [f"{each['run']}/report.html" for each in runs]
        found.append(Sheet("runs-so-far", "Its runs so far", pd.DataFrame(runs), links=links))
    return found


def _as_fitness(table: pd.DataFrame) -> dict[str, str]:
    """A sheet shows an interval beside its mean, unless a user's term has one of these names."""
    names = {"mean": "fitness", "low": "fitness_low", "high": "fitness_high", "n": "lifetimes"}
    return {} if set(names.values()) & set(table) else names


def content(run: StoredRun) -> dict[str, Any]:
    notes = findings(run)
    if run.so_far["writing"]:
        notes.append(
            "This page renews itself. If the time above stands still for long, the run may have "
            "been killed, which `optreward status` would show."
        )
    return {
        "heading": "Unfinished:",
        "findings": notes,
        "sheets": sheets(run),
        "charts": {},
        "rerun": None,
        "is_going": run.so_far["writing"],
    }


def _in_brief(leader: Mapping[str, Any], record: Mapping[str, Any]) -> list[str]:
    fitness = leader["fitness"]
    return [
        wording.shortened(in_words(leader, record), BRIEF),
        wording.with_interval(fitness) if fitness["n"] else "-",
        f"{fitness['n']:,}",
        *(wording.number(each["mean"]) for each in leader.get("measures", {}).values()),
    ]


def brief(run: StoredRun) -> tuple[list[Brief], list[str]]:
    tables = [sheet.brief() for sheet in sheets(run) if sheet.name != "unconfirmed-leaders"]
    if leaders := run.so_far["leaders"][:SHOWN_LEADERS]:
        record = _record_of(run)
        rows = [_in_brief(each, record) for each in leaders]
        headings = [
            "candidate",
            "fitness (95% interval)",
            "lifetimes",
            *leaders[0].get("measures", ()),
        ]
        if any("feasible" in each for each in leaders):
            headings.append("keeps the limits")
            for row, each in zip(rows, leaders, strict=True):
                row.append(words(each.get("feasible")))
        tables.insert(0, Brief(headings, rows, "The leaders, unconfirmed"))
    return tables, findings(run)
