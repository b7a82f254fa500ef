"""The tables of a search or an evaluation, for `export` and for the terminal."""

from dataclasses import replace
from typing import Any

from optreward.estimation.goals import PREFIX
from optreward.processes.outputs import command_line
from optreward.reports import (
    diagnosis_tables,
    facts,
    figures,
    formula_section,
    measures,
    rewards,
    unseen,
    wording,
)
from optreward.reports.links import from_here
from optreward.reports.sheets import MAX_ROWS, Brief, Sheet, flattened
from optreward.rewards.reward import MACHINE, TASK
from optreward.rewards.settings import FEATURES
from optreward.runs import StoredRun

MAX_UNNAMED = 8  # terms whose values are listed in a row, under one heading

_FITNESS_COLUMNS = {
    "mean": "fitness",
    "low": "fitness_low",
    "high": "fitness_high",
    "interval_warning": "fitness_warning",
}


def sheets(run: StoredRun) -> list[Sheet]:
    finalists = run.finalists.reset_index().rename(columns=_FITNESS_COLUMNS)
    found = [Sheet("finalists", "Fitness", finalists)]
    for name, rows in _explanation_rows(run).items():
        if rows:
            found.append(Sheet(name, name, flattened(rows)))
    if diagnoses := diagnosis_tables.sheet(run):
        found.append(diagnoses)
    found += filter(None, [measures.sheet(run), measures.front_sheet(run)])
    searched = facts.searched_columns(run)
    shared = [key for key in run.record["spec"].get("learner", ()) if key not in searched]
    return [replace(sheet, shared=shared) for sheet in found]


def _explanation_rows(run: StoredRun) -> dict[str, list[dict[str, Any]] | None]:
    explanation = run.summary.get("explanation") or {}
    return {
        "terms": [{"term": name, **term} for name, term in explanation.get("terms", {}).items()],
        "other_environments": unseen.rows(run),
        "rivals": explanation.get("rivals", {}).get("candidates"),
        "environments": explanation.get("environments"),
        "settings": explanation.get("settings"),
        "parts": explanation.get("parts"),
        "front": [
            {key: candidate[key] for key in ("size", "formula", "fitness")}
            for candidate in explanation.get("front", ())
        ],
    }


def of_search(run: StoredRun) -> tuple[list[Brief], list[str]]:
    """The terminal's table, with a column for each finalist, and its notes."""
    finalists = run.finalists
    rows = [[name, *map(wording.value, finalists[name])] for name in facts.searched_columns(run)]
    fitness_row = len(rows)
    scores = finalists.to_dict("records")
    rows.append(["fitness", *map(wording.mean, scores)])
    rows.append(["95% interval", *map(wording.interval, scores)])
    if "merit" in finalists:
        rows.append(["merit", *map(wording.merit, scores)])
    rows += [[heading, *cells] for heading, cells in measures.rows_of_the_goal(run).items()]
    tables = [Brief(["", *finalists.index], rows, total=fitness_row)]
    if front := measures.front_sheet(run):
        tables.append(replace(front, table=front.table.iloc[:, :7]).brief())

    notes = []
    if facts.has_formulas(run):
        for name in finalists.index.drop(["best", "baseline"], errors="ignore"):
            notes.append(f"The formula of {name} is {formula_section.written(run.summary[name])}")
    notes += rewards.verdicts(run, str(from_here(run.folder / "spec.toml")))
    notes += facts.about(run)[-1:]
    notes += rewards.findings(run)
    if saved := sorted(path.name for path in run.folder.glob("best-*.txt")):
        notes.append(_about_machines(run, saved))
    return tables, notes


def _about_machines(run: StoredRun, files: list[str]) -> str:
    """Where the winner's machines are saved, and what of its reward they leave out."""
    best = run.summary["best"]
    has = {
        "its formula": best.get("formula", TASK.leaf) not in (TASK.leaf, MACHINE.leaf),
        "its features of history": any(best["reward"].get(name) for name in FEATURES),
        "its reward_shift": best["learner"].get("reward_shift"),
        "its shaping": best["learner"].get("shaping"),
    }
    saved = f"Its machines are in the run's {', '.join(files)}"
    if left_out := [part for part, is_there in has.items() if is_there]:
        return (
            f"{saved}, without {wording.listing(left_out)}. For the whole reward, use "
            f"{command_line(['--from', str(from_here(run.folder))])}."
        )
    return f"{saved}."


def of_evaluation(run: StoredRun) -> tuple[list[Brief], list[str]]:
    """The terminal's table, with a row for each candidate, and its notes."""
    table = run.candidates
    notes = []
    if len(table) > MAX_ROWS:
        notes.append(f"These are the best of {len(table):,}; --json prints all.")
        table = table.iloc[run.finalists.index]
    notes += rewards.verdicts(run)
    notes += diagnosis_tables.sentences(run, figures.labels(run))
    notes += facts.about(run)[-1:]
    notes += rewards.findings(run)

    terms = run.record["terms"]
    varied = facts.varied_settings(run)
    scores = {"fitness": wording.mean, "95% interval": wording.interval}
    if "merit" in table:
        scores["merit"] = wording.merit
    of_trainer = measures.of_finalists(run) if facts.has_trainer(run) else {}
    measured = (
        [] if of_trainer else [name for name in facts.goal(run).measures if PREFIX + name in table]
    )
    rows = []
    for place, row in table.to_dict("index").items():
        candidate = run.summary["candidates"][place]
        cells = [f"{place} {candidate.get('name', '')}".rstrip()]
        if facts.has_formulas(run):
            cells.append(formula_section.written(candidate))
        elif len(terms) > MAX_UNNAMED:
            cells.append(
                "\n".join(wording.assignments({term: row[term] for term in terms if row[term]}))
            )
        else:
            cells.append(", ".join(wording.value(row[term]) for term in terms))
        cells += [wording.value(row[key]) for key in varied]
        cells += [in_words(row) for in_words in scores.values()]
        cells += [wording.number(row[PREFIX + name]) for name in measured]
        rows.append(cells)
    reward_heading = "reward" if len(terms) > MAX_UNNAMED else ", ".join(terms)
    if facts.has_formulas(run):
        reward_heading = "formula"
    headings = ["#", reward_heading, *varied, *scores, *(f"mean {name}" for name in measured)]
    tables = [Brief(headings, rows, worded=2)]
    if of_trainer and (of_measures := measures.sheet(run)):
        tables.append(of_measures.brief())
    return tables, notes
