"""A run's report: one HTML file with no scripts and nothing to fetch."""

import re
import shlex
from typing import Any

import jinja2

from optreward.reports import (
    controls,
    evolution,
    evolution_figures,
    figures,
    lineages,
    machines,
    sweeps,
    wording,
)
from optreward.reports.charts import COLOURS, Chart
from optreward.reports.sheets import Sheet
from optreward.runs import Run

_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def _legible(value: Any) -> Any:
    """Users' names may hold characters that no XML file can, even escaped."""
    if isinstance(value, str) and _NOT_XML.search(value):
        return type(value)(_NOT_XML.sub("\N{REPLACEMENT CHARACTER}", value))
    return value


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("optreward.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=_legible,
    trim_blocks=True,
    lstrip_blocks=True,
)


def content(run: Run) -> tuple[str, dict[str, Any]]:
    """The name of a run's template, and what fills it."""
    pages = {
        "reproduce": ("claims", _claims),
        "evolve": ("evolution", _evolution),
        "analyse": ("tables", _lineages),
        "sweep": ("tables", _sweep),
    }
    page, fill = pages.get(run.record["command"], ("rewards", _rewards))
    return f"{page}.html", fill(run)


def render(run: Run) -> str:
    page, filling = content(run)
    return TEMPLATES.get_template(page).render(
        record=run.record, summary=run.summary, wording=wording, **filling
    )


def _spec(run: Run) -> str:
    spec = run.folder / "spec.toml"
    return spec.read_text(encoding="utf-8") if spec.exists() else ""


def _evolution(run: Run) -> dict[str, Any]:
    return {
        "findings": evolution.findings(run),
        "overview": evolution.overview(run),
        "survival": evolution_figures.survival(run),
        "strategies": {
            strategy: evolution_figures.of_strategy(run, strategy)
            for strategy in run.summary["strategies"]
        },
        "rerun": "optreward evolve spec.toml",
        "spec": _spec(run),
    }


def _lineages(run: Run) -> dict[str, Any]:
    return {
        "heading": "The lineage of",
        "findings": [*lineages.findings(run), *run.record["cautions"]],
        "sheets": lineages.sheets(run),
        "charts": lineages.charts(run),
        "rerun": shlex.join(run.record["rerun"]),
    }


def _sweep(run: Run) -> dict[str, Any]:
    return {
        "heading": "A sweep of",
        "findings": sweeps.findings(run),
        "sheets": {"comparison": sweeps.sheet(run)},
        "charts": {"comparison": sweeps.charts(run)},
        "rerun": None,
    }


def _rewards(run: Run) -> dict[str, Any]:
    labels = figures.labels(run)
    growth = figures.growth(run, labels) if len(run.events) else None
    rerun = ["optreward", run.record["command"], "spec.toml"]
    rerun += ["--rewards", "rewards.csv"] * (run.record["command"] == "evaluate")
    return {
        "findings": wording.findings(run),
        "headline": controls.headline(run),
        "baseline": wording.baseline(run),
        "labels": labels,
        "why": (why := run.summary.get("explanation")),
        "progress": why and figures.progress(run),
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
        "growth": growth,
        "pace": figures.pace(run, labels) if "pace" in run.events else None,
        "machines": _machines(run) if run.record["spec"]["domain"].get("tasks") else [],
        "followed": run.events["lifetime"].max() + 1,
        "histogram": figures.histogram(run, labels),
        "spread": figures.spread(run),
        "most_environments": figures.MAX_ENVIRONMENTS,
        "landscapes": figures.landscapes(run),
        "policies": run.document("policies"),
        "rerun": None if run.record.get("python_only") else shlex.join(rerun),
        "spec": _spec(run),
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


def _claims(run: Run) -> dict[str, Any]:
    papers = run.document("papers")
    for paper in papers:
        paper["charts"] = list(map(Chart.from_dict, paper["charts"]))
        paper["sheets"] = list(map(Sheet.from_dict, paper["sheets"]))
    rerun = shlex.join(run.record["rerun"])
    return {"findings": wording.findings(run), "papers": papers, "rerun": rerun}
