"""The closing output: a small table that a person can read."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from optreward.reports import controls, evolution, lineages, sweeps, wording
from optreward.reports.sheets import Sheet
from optreward.runs import Run

MAX_ROWS = 20

_ANALYSIS = {
    "channels": "(?<!_low)(?<!_high)$",
    "survival": ".",
    "comparisons": "first|second|outlives|hazard_ratio$|holm",
    "common_ancestors": ".",
    "descent": "^(log|of|id|generation|born|offspring)$",
}
"""The columns of each table that fit a terminal."""


def print_run(run: Run) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    builders = {"search": _search, "evaluate": _evaluate, "evolve": _evolve, "reproduce": _claims}
    if run.record["command"] == "analyse":
        notes = lineages.findings(run)
        console.print(*_analysis(run))
    elif run.record["command"] == "sweep":
        notes = sweeps.findings(run)
        console.print(_sheet(sweeps.sheet(run, brief=True), "."))
    else:
        notes = builders[run.record["command"]](run, table := _table())
        console.print(table)
    for note in notes:
        console.print(note)
    page = run.folder / "report.html"
    with suppress(ValueError):
        page = page.relative_to(Path.cwd())
    console.print(f"Report: {page}", soft_wrap=True)


def _table(title: str | None = None) -> Table:
    return Table(box=box.SIMPLE_HEAD, pad_edge=False, title=title, title_justify="left")


def _analysis(run: Run) -> Iterator[Table]:
    sheets = lineages.sheets(run)
    return (_sheet(sheet, _ANALYSIS[name]) for name, sheet in sheets.items() if name in _ANALYSIS)


def _sheet(sheet: Sheet, columns: str) -> Table:
    kept = sheet.table.filter(regex=columns).head(MAX_ROWS * 2)
    headings, rows = replace(sheet, table=kept).cells()
    table = _table(sheet.title + f": the first {len(kept)} rows" * (len(kept) < len(sheet.table)))
    for place, heading in enumerate(headings):
        side: Any = "right" if place else "left"
        table.add_column(re.sub("[_.]", "\n", heading), justify=side, overflow="fold")
    for row in rows:
        table.add_row(*row)
    return table


def _search(run: Run, table: Table) -> list[str]:
    names = list(run.finalists.index)
    chosen = [run.summary[name] for name in names]
    table.add_column("", overflow="fold")
    for name in names:
        table.add_column(name, justify="right", overflow="fold")
    for term in run.record["terms"]:
        table.add_row(term, *map(wording.value, run.finalists[term]))
    for key in wording.varied_settings(run):
        table.add_row(key, *(wording.value(each["learner"][key]) for each in chosen))
    table.add_section()
    table.add_row("fitness", *(wording.mean(each["fitness"]) for each in chosen), style="bold")
    table.add_row("95% interval", *(wording.interval(each["fitness"]) for each in chosen))
    if "merit" in run.finalists:
        table.add_row("merit", *map(wording.merit, run.finalists.to_dict("records")))
    saved = sorted(path.name for path in run.folder.glob("best-*.txt"))
    notes = [*controls.headline(run), *wording.findings(run)]
    if saved:
        notes.append(f"Its machines are in the run's {', '.join(saved)}.")
    return notes


def _evaluate(run: Run, table: Table) -> list[str]:
    candidates = dict(enumerate(run.summary["candidates"]))
    notes = wording.findings(run)
    if len(candidates) > MAX_ROWS:
        notes.insert(0, f"These are the best of {len(candidates):,}; --json prints all.")
        candidates = {number: candidates[number] for number in run.finalists.index}
    varied, ranked = wording.varied_settings(run), "merit" in run.candidates
    table.add_column("#", overflow="fold")
    table.add_column(", ".join(run.record["terms"]), overflow="fold", max_width=34)
    for heading in (*varied, "fitness", "95% interval", *["merit"] * ranked):
        table.add_column(heading, justify="right", overflow="fold")
    for number, each in candidates.items():
        table.add_row(
            f"{number} {each.get('name', '')}".rstrip(),
            ", ".join(map(wording.value, each["reward"].values())),
            *(wording.value(each["learner"][key]) for key in varied),
            wording.mean(each["fitness"]),
            wording.interval(each["fitness"]),
            *([wording.merit(run.candidates.iloc[number].to_dict())] if ranked else []),
        )
    return notes


def _evolve(run: Run, table: Table) -> list[str]:
    headings, rows = evolution.overview(run)
    for heading in headings:
        table.add_column(heading, justify="right", overflow="fold")
    for row in rows:
        table.add_row(*row)
    return evolution.findings(run)


def _claims(run: Run, table: Table) -> list[str]:
    table.leading = 1
    several = len({claim["paper"] for claim in run.summary["claims"]}) > 1
    for heading in ("claim", "published", "measured", "verdict"):
        table.add_column(heading, overflow="fold", no_wrap=heading == "verdict")
    for claim in run.summary["claims"]:
        title = f"{claim['paper']}: {claim['claim']}" if several else claim["claim"]
        table.add_row(title, claim["published"], claim["measured"], claim["verdict"])
    return wording.findings(run)
