"""A run's report: one HTML file with no scripts and nothing to fetch."""

import re
from pathlib import Path
from typing import Any

import jinja2

from optreward.reports import wording
from optreward.reports.views import view_of
from optreward.runs import Run
from optreward.runs.files import write_whole, writing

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


def write_report(run: Run) -> Path:
    """Write report.html from a run's stored tables."""
    view, path = view_of(run), run.folder / "report.html"
    common = {"record": run.record, "summary": run.summary, "wording": wording}
    page = TEMPLATES.get_template(view.template).render(**common, **view.content(run))
    with writing(path):
        write_whole(path, page)
    return path
