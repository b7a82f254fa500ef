"""A search or an evaluation, on a page, in tables and in the terminal."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from optreward.reports import (
    controls,
    diagnoses,
    figures,
    formula_section,
    machines,
    policies,
    trainings,
    wording,
)
from optreward.reports.findings import of_run
from optreward.reports.sheets import MAX_ROWS, Brief, Sheet, flattened
from optreward.runs import StoredRun

MAX_TERMS = 16  # beyond which the page leaves out those that are 0


def findings(run: StoredRun) -> list[str]:
    notes = controls.undertuned(run) + wording.gains(run) + controls.unseen(run)
    notes += formula_section.findings(run) + of_run(run)
    return notes + (trainings.findings(run) if run.has("trainings") else [])


def lead(run: StoredRun) -> list[str]:
    if "best" not in run.summary:
        return _leader(run)
    return _winner(run) + controls.headline(run)


def _winner(run: StoredRun) -> list[str]:
    summary = run.summary
    reached = wording.in_units(run, summary["best"]["fitness"]["mean"])
    notes = [f"Agents that learn from the best reward found reach a mean fitness of {reached}."]
    strongest = controls.strongest(run)
    for name in dict.fromkeys([strongest, "baseline"] if strongest else []):
        if not wording.is_winner(run, name):
            fitness, what = wording.mean(summary[name]["fitness"]), wording.control(run, name)
            notes.append(
                f"They reach {fitness} under {what}."
                if name == "baseline"
                else f"The strongest control is {what} ({name}), under which they reach {fitness}."
            )
    return notes


def _leader(run: StoredRun) -> list[str]:
    candidates = run.summary["candidates"]
    sound = [number for number, own in enumerate(candidates) if not own["diverged"]]
    if not sound:
        return ["No reward has a fitness, since its lifetimes diverged or failed."]
    first = candidates.index(run.best)
    name, reached = (
        figures.name_of(candidates, first),
        wording.in_units(run, candidates[first]["fitness"]["mean"]),
    )
    if len(candidates) == 1:
        notes = [f"Agents that learn from this reward reach a mean fitness of {reached}."]
    else:
        notes = [
            f"Of {len(candidates):,} rewards, {name} did best, with a mean fitness of {reached}."
        ]
    gaps = (candidates[first].get("diagnosis") or {}).get("differences")
    if gaps and (level := [n for n in sound if n != first and _is_open(gaps[n])]):
        names = [figures.name_of(candidates, number) for number in level]
        rivals = wording.listing(names, "or") if len(names) < 5 else f"{len(names)} of the others"
        nearest = min((gaps[number] for number in level), key=lambda gap: abs(gap["mean"]))
        notes.append(f"Whether {name} is better than {rivals} is undecided.")
        notes.append(wording.would_decide(nearest))
    return notes


def _is_open(gap: dict[str, Any]) -> bool:
    """Undecided, and not that of a reward that was given twice."""
    return wording.is_undecided(gap) and not gap["low"] == gap["high"] == 0


def content(run: StoredRun) -> dict[str, Any]:
    labels = figures.labels(run)
    counted = run.has("events") and len(run.events)
    searched = "best" in run.summary
    colours = {key: colour for key, _, colour in figures.coloured(labels)}
    rerun = (
        "optreward search spec.toml"
        if searched
        else "optreward evaluate spec.toml --rewards rewards.csv"
    )
    averaged = run.record["spec"].get("lifetime", {}).get("score") == "episodes"
    episodic = averaged or wording.is_stepped(run)
    terms = run.record["terms"]
    paid = [term for term in terms if len(terms) <= MAX_TERMS or run.finalists[term].ne(0).any()]
    return {
        "means": figures.means(run),
        "verdicts": controls.headline(run) if searched else [],
        "findings": findings(run),
        "causes": [] if searched else diagnoses.sentences(run, labels),
        "evidence": [] if searched else diagnoses.table(run, labels),
        "differences": [] if searched else diagnoses.differences(run, labels),
        "trainings": trainings.content(run, labels) if run.has("trainings") else None,
        "labels": labels,
        "formulas": formula_section.content(run, labels) if wording.has_formulas(run) else None,
        "why": (why := run.summary.get("explanation")),
        "unseen": _unseen(why and why["other_environments"]),
        "progress": why and figures.progress(run),
        "importance": why and figures.importance(run),
        "worth": why and figures.worth(run),
        "colours": colours,
        "finalists": run.finalists.to_dict("index"),
        "columns": [*paid, *wording.varied_settings(run)],
        "unpaid": len(terms) - len(paid),
        "learned": _adapted(run),
        "searched": searched,
        "growth": figures.growth(run, labels) if counted and not averaged else None,
        "learning": figures.learning(run, labels) if counted and episodic else None,
        "averaged": averaged,
        "pace": figures.pace(run, labels) if counted and "pace" in run.events else None,
        "machines": _machines(run) if run.has("machines") else None,
        "followed": run.events["lifetime"].max() + 1 if counted else 0,
        "histogram": figures.histogram(run, labels),
        "spread": figures.spread(run),
        "most_environments": figures.MAX_ENVIRONMENTS,
        "landscapes": figures.landscapes(run),
        "policies": [
            own
            | {
                "drawn": policies.panels(own, colours[own["candidate"]]),
                "name": labels[own["candidate"]],
            }
            for own in run.document("policies")
        ],
        "replayed": counted and "lifetime" in run.record["spec"],
        "rerun": None if run.record.get("python_only") else rerun,
        "spec": wording.spec_text(run),
    }


def _adapted(run: StoredRun) -> dict[str, list[str]]:
    """For a learner that adapts its reward: a table's rows that say what it changed."""
    terms = [term for term in run.record["terms"] if f"learned_{term}" in run.lifetimes]
    if not terms:
        return {}
    finalists, rows = run.finalists, {}
    kinds = {"terms": "its terms", "table": "a table by observation and action"}
    rows["what adapts during life"] = [
        kinds[own] if rate else "nothing"
        for own, rate in zip(finalists["adapts"], finalists["alpha"], strict=True)
    ]
    for term in terms:
        means = run.lifetimes.groupby("candidate", sort=False)[f"learned_{term}"].mean()
        if (moved := (abs(means - finalists[term]) > 1e-12)[finalists.index]).any():
            cells = [
                wording.number(means[key]) if moved[key] else "unchanged" for key in finalists.index
            ]
            rows[f"{term} at the end of life, mean"] = cells
    return rows


def _machines(run: StoredRun) -> dict[str, Any]:
    """The first finalist's, unless they are the tasks' own, and then those."""
    stored = run.document("machines")
    tasks, (name, first) = stored.pop("tasks"), stored.popitem()
    groups = {f"{'Best' if name == 'best' else f'Candidate {name}'}, task": first, "Task": tasks}
    titled = {
        f"{title} {number}": each
        for title, own in groups.items()
        for number, each in enumerate(own, 1)
        if own is tasks or own != tasks
    }
    drawn = {title: machines.diagram(each, title) for title, each in titled.items()}
    return {
        "key": machines.key(titled.values(), run.record.get("about", {}).get("labels", {})),
        "drawn": [sketch for sketch in drawn.values() if sketch],
        "written": {title: each["text"] for title, each in titled.items() if not drawn[title]},
    }


def sheets(run: StoredRun) -> list[Sheet]:
    ends = {"mean": "fitness", "low": "fitness_low", "high": "fitness_high"}
    ends["interval_warning"] = "fitness_warning"
    found = [Sheet("finalists", "Fitness", run.finalists.reset_index().rename(columns=ends))]
    why = run.summary.get("explanation") or {}
    tables = {
        "terms": [{"term": term, **each} for term, each in why.get("terms", {}).items()],
        "other_environments": _unseen(why.get("other_environments")),
        "rivals": why.get("rivals", {}).get("candidates"),
        **{name: why.get(name) for name in ("environments", "settings", "parts")},
        "front": [
            {key: own[key] for key in ("size", "formula", "fitness")}
            for own in why.get("front", ())
        ],
    }
    found += [Sheet(name, name, flattened(rows)) for name, rows in tables.items() if rows]
    if diagnosed := diagnoses.sheet(run):
        found.append(diagnosed)
    if run.has("trainings") and (numbers := trainings.numbers(run)):
        found.append(numbers)
    varied = {*wording.varied_settings(run), *run.record["terms"]}
    shared = [key for key in run.record["spec"].get("learner", ()) if key not in varied]
    return [replace(sheet, shared=shared) for sheet in found]


def _unseen(found: dict[str, Any] | None) -> list[dict[str, Any]]:
    """A row for each finalist, in the environments that the search never saw."""
    if not found:
        return []
    gains = controls.unseen_gains(found)
    rows = [{"candidate": "best", "fitness": found["best"]}]
    return rows + [
        {"candidate": name, "fitness": found[name], "gain": gains[name]} for name in gains
    ]


def of_search(run: StoredRun) -> tuple[list[Brief], list[str]]:
    table, varied = run.finalists, wording.varied_settings(run)
    rows = [[name, *map(wording.value, table[name])] for name in [*run.record["terms"], *varied]]
    total, scores = len(rows), table.to_dict("records")
    rows += [
        ["fitness", *map(wording.mean, scores)],
        ["95% interval", *map(wording.interval, scores)],
    ]
    if "merit" in table:
        rows.append(["merit", *map(wording.merit, scores)])
    notes = [*controls.headline(run, _way_to_spec(run)), *wording.about(run)[-1:], *findings(run)]
    if wording.has_formulas(run):
        texts = {name: formula_section.written(run.summary[name]) for name in table.index[:-1]}
        notes = [f"The formula of {name} is {text}" for name, text in texts.items()] + notes
    if saved := sorted(path.name for path in run.folder.glob("best-*.txt")):
        notes.append(f"Its machines are in the run's {', '.join(saved)}.")
    return [Brief(["", *table.index], rows, total=total)], notes


def _way_to_spec(run: StoredRun) -> str:
    path = run.folder / "spec.toml"
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def of_evaluation(run: StoredRun) -> tuple[list[Brief], list[str]]:
    table, varied = run.candidates, wording.varied_settings(run)
    notes = [
        *_leader(run)[1:],
        *diagnoses.sentences(run, figures.labels(run)),
        *wording.about(run)[-1:],
        *findings(run),
    ]
    if len(table) > MAX_ROWS:
        notes.insert(0, f"These are the best of {len(table):,}; --json prints all.")
        table = table.iloc[run.finalists.index]
    scores = {"fitness": wording.mean, "95% interval": wording.interval}
    if "merit" in table:
        scores["merit"] = wording.merit
    written, candidates = wording.has_formulas(run), run.summary["candidates"]
    rows = [
        [
            f"{number} {candidates[number].get('name', '')}".rstrip(),
            formula_section.written(candidates[number])
            if written
            else ", ".join(wording.value(row[term]) for term in run.record["terms"]),
            *(wording.value(row[key]) for key in varied),
            *(words(row) for words in scores.values()),
        ]
        for number, row in table.to_dict("index").items()
    ]
    reward = "formula" if written else ", ".join(run.record["terms"])
    return [Brief(["#", reward, *varied, *scores], rows, worded=2)], notes
