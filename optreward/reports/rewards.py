"""A search or an evaluation, on a page, in tables and in the terminal."""

from dataclasses import replace
from typing import Any

from optreward.reports import controls, figures, machines, trainings, wording
from optreward.reports.charts import COLOURS
from optreward.reports.sheets import MAX_ROWS, Brief, Sheet, flattened
from optreward.runs import Run


def findings(run: Run) -> list[str]:
    return wording.findings(run) + (trainings.findings(run) if run.has("trainings") else [])


def content(run: Run) -> dict[str, Any]:
    labels = figures.labels(run)
    counted = run.has("events") and len(run.events)
    searched = "best" in run.summary
    rerun = (
        "optreward search spec.toml"
        if searched
        else "optreward evaluate spec.toml --rewards rewards.csv"
    )
    return {
        "findings": findings(run),
        "trainings": trainings.content(run, labels) if run.has("trainings") else None,
        "headline": controls.headline(run),
        "baseline": wording.baseline(run),
        "labels": labels,
        "why": (why := run.summary.get("explanation")),
        "progress": why and figures.progress(run),
        "importance": why and figures.importance(run),
        "worth": why and figures.worth(run),
        "colours": dict(zip(labels, COLOURS, strict=False)),
        "finalists": run.finalists.to_dict("index"),
        "columns": [*run.record["terms"], *wording.varied_settings(run)],
        "learned": {
            term: run.lifetimes.groupby("candidate", sort=False)[f"learned_{term}"].mean().round(12)
            for term in run.record["terms"]
            if f"learned_{term}" in run.lifetimes
        },
        "means": figures.means(run),
        "searched": searched,
        "growth": figures.growth(run, labels) if counted else None,
        "learning": figures.learning(run, labels) if counted and wording.is_stepped(run) else None,
        "pace": figures.pace(run, labels) if counted and "pace" in run.events else None,
        "machines": _machines(run) if run.has("machines") else [],
        "followed": run.events["lifetime"].max() + 1 if counted else 0,
        "histogram": figures.histogram(run, labels),
        "spread": figures.spread(run),
        "most_environments": figures.MAX_ENVIRONMENTS,
        "landscapes": figures.landscapes(run),
        "policies": run.document("policies"),
        "rerun": None if run.record.get("python_only") else rerun,
        "spec": wording.spec_text(run),
    }


def _machines(run: Run) -> list[list[dict[str, Any]]]:
    """The first finalist's, unless they are the tasks' own, and then those."""
    stored = run.document("machines")
    tasks, (name, first) = stored.pop("tasks"), stored.popitem()
    groups = {f"{'Best' if name == 'best' else f'Candidate {name}'}, task": first, "Task": tasks}
    return [
        [machines.diagram(each, f"{title} {number}") for number, each in enumerate(own, 1)]
        for title, own in groups.items()
        if own is tasks or own != tasks
    ]


def sheets(run: Run) -> list[Sheet]:
    ends = {"mean": "fitness", "low": "fitness_low", "high": "fitness_high"}
    ends["interval_warning"] = "fitness_warning"
    found = [Sheet("finalists", "Fitness", run.finalists.reset_index().rename(columns=ends))]
    why = run.summary.get("explanation") or {}
    tables = {
        "terms": [{"term": term, **each} for term, each in why.get("terms", {}).items()],
        "rivals": why.get("rivals", {}).get("candidates"),
        **{name: why.get(name) for name in ("environments", "settings")},
    }
    found += [Sheet(name, name, flattened(rows)) for name, rows in tables.items() if rows]
    if run.has("trainings") and (numbers := trainings.numbers(run)):
        found.append(numbers)
    varied = {*wording.varied_settings(run), *run.record["terms"]}
    shared = [key for key in run.record["spec"].get("learner", ()) if key not in varied]
    return [replace(sheet, shared=shared) for sheet in found]


def of_search(run: Run) -> tuple[list[Brief], list[str]]:
    table, varied = run.finalists, wording.varied_settings(run)
    rows = [[name, *map(wording.value, table[name])] for name in [*run.record["terms"], *varied]]
    total, scores = len(rows), table.to_dict("records")
    rows += [
        ["fitness", *map(wording.mean, scores)],
        ["95% interval", *map(wording.interval, scores)],
    ]
    if "merit" in table:
        rows.append(["merit", *map(wording.merit, scores)])
    notes = [*controls.headline(run), *findings(run)]
    if saved := sorted(path.name for path in run.folder.glob("best-*.txt")):
        notes.append(f"Its machines are in the run's {', '.join(saved)}.")
    return [Brief(["", *table.index], rows, total=total)], notes


def of_evaluation(run: Run) -> tuple[list[Brief], list[str]]:
    table, notes, varied = run.candidates, findings(run), wording.varied_settings(run)
    if len(table) > MAX_ROWS:
        notes.insert(0, f"These are the best of {len(table):,}; --json prints all.")
        table = table.iloc[run.finalists.index]
    scores = {"fitness": wording.mean, "95% interval": wording.interval}
    if "merit" in table:
        scores["merit"] = wording.merit
    rows = [
        [
            f"{number} {run.summary['candidates'][number].get('name', '')}".rstrip(),
            ", ".join(wording.value(row[term]) for term in run.record["terms"]),
            *(wording.value(row[key]) for key in varied),
            *(words(row) for words in scores.values()),
        ]
        for number, row in table.to_dict("index").items()
    ]
    return [Brief(["#", ", ".join(run.record["terms"]), *varied, *scores], rows, worded=2)], notes
