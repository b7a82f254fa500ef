"""The closing output: small tables that a person can read."""

import re
from collections.abc import Mapping
from typing import Any

from rich import box
from rich.console import Console, JustifyMethod
from rich.table import Table

from optreward.reports import plans
from optreward.reports.faults import drawing
from optreward.reports.links import from_here
from optreward.reports.sheets import Brief
from optreward.reports.views import view_of
from optreward.runs import StoredRun
from optreward.runs.files import as_json

WHOLE_NAME = 24  # characters, up to which the name of a term is never folded


def print_run(run: StoredRun) -> None:
    """Print a run's story, tables and notes. If they cannot be made, its summary stands in."""
    console = _console()
    text = None
    with drawing("The closing tables"):
        view = view_of(run)
        text = _as_text([], view.lead(run), console) + _as_text(*view.brief(run), console)
    console.file.write(as_json(run.so_far or run.summary) if text is None else text)
    folder = from_here(run.folder)
    page = folder / "report.html"
    console.print(f"Report: {page}" if page.is_file() else f"Results: {folder}", soft_wrap=True)


def print_plan(plan: Mapping[str, Any]) -> None:
    console = _console()
    console.file.write(_as_text(*plans.brief(plan), console))


def _console() -> Console:
    return Console(markup=False, highlight=False, emoji=False)


def _as_text(tables: list[Brief], notes: list[str], console: Console) -> str:
    with console.capture() as captured:
        for table in tables:
            console.print(_table(table))
        for note in notes:  # A command must stay on one line, to be copied.
            console.print(_printable(note), soft_wrap=note.startswith("optreward "))
    return captured.get()


def _printable(text: str) -> str:
    """Text without control characters, so that users' names cannot steer the terminal."""
    return re.sub("[\0-\x08\x0b-\x1f\x7f-\x9f]", "?", text)


def _table(brief: Brief) -> Table:
    table = Table(
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        collapse_padding=True,
        title=brief.title,
        title_justify="left",
    )
    if brief.worded == len(brief.headings):
        table.leading = 1  # Sentences need room between rows.
    for place, heading in enumerate(brief.headings):
        justify: JustifyMethod = "left" if place < brief.worded else "right"
        table.add_column(_printable(heading), justify=justify, overflow="fold")
    names = [row[0] for row in brief.rows]
    if brief.total is not None and max(map(len, names)) <= WHOLE_NAME:
        table.columns[0].no_wrap = True
    for place, row in enumerate(brief.rows):
        if place == brief.total:
            table.add_section()
        table.add_row(*map(_printable, row), style="bold" if place == brief.total else None)
    return table
