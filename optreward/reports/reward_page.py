"""All that templates/rewards.html shows of a search or an evaluation."""

from typing import Any

from optreward.reports import (
    diagnosis_tables,
    facts,
    figures,
    formula_section,
    machines,
    measures,
    own_words,
    policies,
    rewards,
    search_figures,
    trainings,
    unseen,
    winner_text,
    wording,
)
from optreward.reports.figures import Labels
from optreward.runs import StoredRun

MAX_TERMS = 16  # beyond which the page leaves out those that are 0

Content = dict[str, Any]
"""Some of the template's variables."""


def content(run: StoredRun) -> Content:
    labels = figures.labels(run)
    colours = {key: colour for key, _, colour in figures.coloured(labels)}
    return {
        "labels": labels,
        "colours": colours,
        "row_meanings": _row_meanings(run),
        "findings": rewards.findings(run),
        **_finalists(run),
        "measures": measures.content(run),
        "trainings": trainings.content(run, labels) if facts.has_trainer(run) else None,
        "formulas": formula_section.content(run, labels) if facts.has_formulas(run) else None,
        **(_of_search(run) if facts.is_search(run) else _of_evaluation(run, labels)),
        **_curves(run, labels),
        "machines": _machines(run) if run.has("machines") else None,
        "histogram": figures.histogram(run, labels),
        "spread": figures.spread(run),
        "most_environments": figures.MAX_ENVIRONMENTS,
        "most_specks": figures.MAX_SPECKS if figures.thins_specks(run) else None,
        "landscapes": search_figures.landscapes(run),
        "policies": _policies(run, labels, colours),
        "rerun": _rerun(run),
        "spec": facts.spec_text(run),
    }


def _row_meanings(run: StoredRun) -> dict[str, str]:
    """By the headings of the tables' rows."""
    terms = own_words.of_terms(run.record)
    meanings = own_words.of_measures(run.record) | terms
    for term, meaning in terms.items():
        meanings |= dict.fromkeys([f"amount of {term}", f"reward from {term}"], meaning)
    for name, meaning in own_words.of_measures(run.record).items():
        meanings[f"mean {name}"] = meaning
    return meanings


def _finalists(run: StoredRun) -> Content:
    terms = run.record["terms"]
    paid = terms
    if len(terms) > MAX_TERMS:
        paid = [term for term in terms if run.finalists[term].ne(0).any()]
    return {
        "means": figures.means(run),
        "finalists": run.finalists.to_dict("index"),
        "columns": [*paid, *facts.varied_settings(run)],
        "unpaid": len(terms) - len(paid),
        "learned": _adapted(run),
    }


def _of_search(run: StoredRun) -> Content:
    return {
        "searched": True,
        "to_paste": {
            "json": winner_text.as_json(run),
            "command": winner_text.as_command(run),
            "python": winner_text.as_python(run),
        },
        "causes": [],
        "evidence": [],
        "differences": [],
        "explanation": run.summary["explanation"],
        "unseen": unseen.rows(run),
        "progress": search_figures.progress(run),
        "importance": search_figures.importance(run),
        "worth": search_figures.worth(run),
    }


def _of_evaluation(run: StoredRun, labels: Labels) -> Content:
    return {
        "searched": False,
        "to_paste": None,
        "causes": diagnosis_tables.sentences(run, labels),
        "evidence": diagnosis_tables.evidence(run, labels),
        "differences": diagnosis_tables.differences(run, labels),
        "explanation": None,
    }


def _curves(run: StoredRun, labels: Labels) -> Content:
    """The charts over a lifetime, which need the run to have `followed` some lifetimes' events."""
    averaged = facts.scoring(run) == "episodes"
    curves: Content = {
        "averaged": averaged,
        "scored_at_the_end": facts.scoring(run) == "final",
        "followed": 0,
        "growth": None,
        "learning": None,
        "pace": None,
        "replayed": False,
    }
    if not run.has("events") or not len(run.events):
        return curves
    curves["followed"] = run.events["lifetime"].max() + 1
    curves["replayed"] = "lifetime" in run.record["spec"]
    if not averaged:
        curves["growth"] = figures.growth(run, labels)
    if averaged or facts.is_stepped(run):
        curves["learning"] = figures.learning(run, labels)
    if "pace" in run.events:
        curves["pace"] = figures.pace(run, labels)
    return curves


def _adapted(run: StoredRun) -> dict[str, list[str]]:
    """For a learner that adapts its reward: a table's rows that say what it changed."""
    terms = [term for term in run.record["terms"] if f"learned_{term}" in run.lifetimes]
    if not terms:
        return {}
    finalists = run.finalists
    meanings = {"terms": "its terms", "table": "a table by observation and action"}
    rows = {
        "what adapts during life": [
            meanings[adapts] if alpha else "nothing"
            for adapts, alpha in zip(finalists["adapts"], finalists["alpha"], strict=True)
        ]
    }
    for term in terms:
        means = run.lifetimes.groupby("candidate", sort=False)[f"learned_{term}"].mean()
        moved = abs(means - finalists[term]) > 1e-12
        if moved[finalists.index].any():
            rows[f"{term} at the end of life, mean"] = [
                wording.number(means[key]) if moved[key] else "unchanged" for key in finalists.index
            ]
    return rows


def _machines(run: StoredRun) -> Content:
    """The first finalist's machines, unless they are the tasks' own, and then the tasks'."""
    stored = run.document("machines")
    tasks = stored.pop("tasks")
    finalist, its_machines = stored.popitem()
    titled = {}
    if its_machines != tasks:
        owner = "Best" if finalist == "best" else f"Candidate {finalist}"
        for number, machine in enumerate(its_machines, 1):
            titled[f"{owner}, task {number}"] = machine
    for number, machine in enumerate(tasks, 1):
        titled[f"Task {number}"] = machine
    diagrams = {title: machines.diagram(machine, title) for title, machine in titled.items()}
    meanings = run.record.get("about", {}).get("labels", {})
    return {
        "key": machines.key(titled.values(), meanings, stepped=facts.is_stepped(run)),
        "drawn": [diagram for diagram in diagrams.values() if diagram],
        "has_ends": any(titled[title]["terminal"] for title in titled if diagrams[title]),
        "written": {title: titled[title]["text"] for title in titled if not diagrams[title]},
    }


def _policies(run: StoredRun, labels: Labels, colours: dict[Any, str]) -> list[Content]:
    shown = []
    for policy in run.document("policies"):
        finalist = policy["candidate"]
        panels = policies.panels(policy, colours[finalist])
        shown.append(
            policy
            | {"drawn": panels, "name": labels[finalist], "undrawn": policies.undrawn(policy)}
        )
    return shown


def _rerun(run: StoredRun) -> str | None:
    if run.record.get("python_only"):
        return None
    if facts.is_search(run):
        return "optreward search spec.toml"
    return "optreward evaluate spec.toml --rewards rewards.csv"
