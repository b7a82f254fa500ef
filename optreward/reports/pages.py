"""A run's report: one HTML file with no scripts and nothing to fetch."""

import shlex
from typing import Any

import jinja2

from optreward.reports import figures, wording
from optreward.reports.charts import COLOURS, Chart
from optreward.runs import Run

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("optreward.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(run: Run) -> str:
    command = run.record["command"]
    page = "claims.html" if command == "reproduce" else "rewards.html"
    content = _claims(run) if command == "reproduce" else _rewards(run)
    return _TEMPLATES.get_template(page).render(
        record=run.record,
        summary=run.summary,
        findings=wording.findings(run),
        wording=wording,
        **content,
    )


def _rewards(run: Run) -> dict[str, Any]:
    labels = figures.labels(run)
    growth = figures.growth(run, labels) if len(run.events) else None
    rerun = ["optreward", run.record["command"], "spec.toml"]
    rerun += ["--rewards", "rewards.csv"] * (run.record["command"] == "evaluate")
    spec = run.folder / "spec.toml"
    return {
        "labels": labels,
        "why": (why := run.summary.get("explanation")),
        "progress": why and figures.progress(run),
        "worth": why and figures.worth(run),
        "colours": dict(zip(labels, COLOURS, strict=False)),
        "finalists": run.finalists.to_dict("index"),
        "columns": [*run.record["terms"], *wording.varied_settings(run)],
        "means": figures.means(run),
        "growth": growth,
        "followed": run.events["lifetime"].max() + 1,
        "histogram": figures.histogram(run, labels),
        "spread": figures.spread(run),
        "most_environments": figures.MAX_ENVIRONMENTS,
        "landscapes": figures.landscapes(run),
        "policies": run.document("policies"),
        "rerun": shlex.join(rerun),
        "spec": spec.read_text(encoding="utf-8") if spec.exists() else "",
    }


def _claims(run: Run) -> dict[str, Any]:
    papers = run.document("papers")
    for paper in papers:
        paper["charts"] = list(map(Chart.from_dict, paper["charts"]))
    return {"papers": papers, "rerun": shlex.join(run.record["rerun"])}
